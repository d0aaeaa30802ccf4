//! Creating the folder, and deciding whether to trust it.

use std::fs::{self, Metadata};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering;

use super::layout::{TAG, VERSION};
use super::{At as _, Kind, Ownership, Store, StoreError, children, if_present, platform};

const TAG_TEXT: &str = "Signature: 8a477f597d28d172789f06886806bc55\n\
    # clstash keeps compiled OpenCL programs here. Backups can skip this folder.\n";

impl Store {
    /// Creates what is missing of the folder, and checks that it is trusted and writable.
    ///
    /// Nothing is remembered, so a folder that is deleted under a running app comes back.
    pub fn prepare(&self) -> Result<(), StoreError> {
        let layout = &self.layout;
        if !self.check_root()? {
            // Entries hold source text and options, so only their owner may enter a new folder.
            // What lies inside follows the umask, so that one `chmod` shares it.
            if let (Ownership::Named, Some(parent)) = (self.ownership, self.root().parent()) {
                platform::create_folders(parent, false).at("create", self.root())?;
            }
            platform::create_folders(self.root(), true).at("create", self.root())?;
            self.check_folder(self.root())?;
            self.ensure_folder(layout.version())?;
        }
        let temporaries = layout.temporaries();
        self.ensure_folder(&temporaries)?;
        platform::check_writable(&temporaries).at("write", self.root())?;
        for kind in [Kind::Entry, Kind::Pending, Kind::Note] {
            self.ensure_folder(&layout.folder(kind))?;
        }
        self.ensure_folder(&layout.locks())?;
        // The journal's folder comes last, so its absence means that the tag may be absent too.
        if !self.check_folder(&layout.journal())? {
            self.write_tag();
            self.ensure_folder(&layout.journal())?;
        }
        Ok(())
    }

    /// Creates the folder, if it is absent, for whomever the umask lets in.
    pub fn create_shared(&self) -> Result<(), StoreError> {
        platform::create_folders(self.root(), false).at("create", self.root())
    }

    /// The journal's folder, if the store's folder exists. The journal's own may still be absent.
    pub fn journal_folder(&self) -> Result<Option<PathBuf>, StoreError> {
        let exists =
            self.root_trusted.load(Ordering::Relaxed) || self.check_root()? || self.root().is_dir();
        Ok(exists.then(|| self.layout.journal()))
    }

    /// The tag tells backups to skip a folder, so it must not cover files that are not ours.
    fn write_tag(&self) {
        let is_ours = |name: &str| [VERSION, TAG, "lost+found"].contains(&name);
        let all_ours = children(self.root()).is_ok_and(|all| all.iter().all(|c| is_ours(&c.0)));
        let folder = if all_ours {
            self.root()
        } else {
            self.layout.version()
        };
        let tag = folder.join(TAG);
        if !tag.exists() {
            let _ = self.replace(&tag, TAG_TEXT.as_bytes());
        }
    }

    /// Whether the root and its version's folder exist. Fails if either is not trusted.
    pub(super) fn check_root(&self) -> Result<bool, StoreError> {
        let checked = self
            .check_folder(self.root())
            .and_then(|exists| Ok(exists && self.check_version()?));
        let trusted = matches!(checked, Ok(true));
        self.root_trusted.store(trusted, Ordering::Relaxed);
        checked
    }

    fn check_version(&self) -> Result<bool, StoreError> {
        let checked = self.check_folder(self.layout.version());
        checked.map_err(|error| match error {
            StoreError::Io { source, .. } if source.kind() == io::ErrorKind::PermissionDenied => {
                let cure = format!("{source}; its owner can share it with `chmod go+rx`");
                StoreError::Io {
                    action: "read",
                    path: self.root().to_owned(),
                    source: io::Error::new(source.kind(), cure),
                }
            }
            other => other,
        })
    }

    /// Whether a folder exists. Fails if it is something else, or is not trusted.
    pub(super) fn check_folder(&self, path: &Path) -> Result<bool, StoreError> {
        let Some(metadata) = if_present(fs::metadata(path)).at("read", path)? else {
            return Ok(false);
        };
        if !metadata.is_dir() {
            let error = io::Error::new(io::ErrorKind::NotADirectory, "it is not a folder");
            return Err(error).at("use", path);
        }
        self.check_trust(path, &metadata)?;
        Ok(true)
    }

    pub(super) fn ensure_folder(&self, path: &Path) -> Result<(), StoreError> {
        if !self.check_folder(path)? {
            platform::create_folder(path).at("create", path)?;
        }
        Ok(())
    }

    /// Binaries are native code: whoever can write here runs code in every app that reads here.
    pub(super) fn check_trust(&self, path: &Path, metadata: &Metadata) -> Result<(), StoreError> {
        let why = if platform::anyone_can_write(metadata) {
            "anyone can write to it (`chmod o-w` mends that)"
        } else if self.ownership == Ownership::Private && platform::is_foreign(metadata) {
            "another user owns it (name the cache folder in CLSTASH_DIR to use it anyway)"
        } else {
            return Ok(());
        };
        let path = path.to_owned();
        Err(StoreError::Untrusted { path, why })
    }
}
