//! What tells one compiler from another, beyond the driver's version text and its variables.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use crate::common::digest::Digest;
use crate::common::system::COMPILER_IS_FOUND_BY_PLACE;
use crate::opencl::Library;

/// The files that make up a driver's compiler. A driver's `describe_compiler` completes it.
#[derive(Default)]
pub(crate) struct Compiler {
    /// The driver's own library first, then its compiler's libraries, programs and built-ins.
    pub files: Vec<Library>,
    /// The lines of its configuration files, each with the file's name.
    pub settings: Vec<(String, String)>,
    /// The headers and bitcode that it reads unasked. They are checked beside the key.
    pub built_ins: Vec<PathBuf>,
    /// What could change its output and is not known here.
    pub doubt: Option<&'static str>,
}

impl Compiler {
    /// Starts from a driver's `libraries`, which should hold one of its `late` ones.
    pub fn new(libraries: Vec<Library>, late: &[&str]) -> Self {
        let is_late = |library: &Library| {
            let file = library
                .path
                .file_name()
                .unwrap_or_default()
                .to_string_lossy();
            late.iter()
                .any(|name| file.starts_with(name.trim_end_matches('*')))
        };
        let has_late =
            libraries.iter().any(is_late) || (COMPILER_IS_FOUND_BY_PLACE && libraries.len() > 1);
        let doubt = if libraries.is_empty() {
            Some("the driver's library was not found")
        } else if !late.is_empty() && !has_late {
            Some("the library that the driver compiles with was not found")
        } else {
            None
        };
        Self {
            files: libraries,
            settings: Vec::new(),
            built_ins: Vec::new(),
            doubt,
        }
    }

    /// The folder of the driver's own library, past any link to it.
    pub(super) fn folder(&self) -> Option<PathBuf> {
        let library = self.files.first()?.path.canonicalize().ok()?;
        library.parent().map(Path::to_path_buf)
    }

    /// Adds a file that is known by its content, and says whether it exists.
    pub(super) fn add_file(&mut self, path: PathBuf) -> bool {
        let exists = path.is_file();
        let build_id = None;
        self.files
            .extend(exists.then_some(Library { path, build_id }));
        exists
    }

    /// Adds the files in `folder` whose names `matters` picks to the built-ins.
    pub(super) fn add_built_ins(&mut self, folder: &Path, matters: impl Fn(&str) -> bool) {
        let files = fs::read_dir(folder).into_iter().flatten().flatten();
        let picked = files.filter(|file| matters(&file.file_name().to_string_lossy()));
        self.built_ins
            .extend(BTreeSet::from_iter(picked.map(|file| file.path())));
    }

    /// Adds the headers for OpenCL that lie in the resource folder of the clang which it links.
    pub(super) fn add_clangs_headers(&mut self) {
        let is_clang = |file: &&Library| file.path.to_string_lossy().contains("libclang-cpp");
        let Some(clang) = self
            .files
            .iter()
            .find(is_clang)
            .map(|file| file.path.clone())
        else {
            return;
        };
        let name = clang.file_name().unwrap_or_default().to_string_lossy();
        let release = name.split('.').nth(2).unwrap_or_default();
        let real = clang.canonicalize().unwrap_or_else(|_| clang.clone());
        let places = [
            real.with_file_name("clang"),
            format!("/usr/lib/llvm-{release}/lib/clang").into(),
            "/usr/lib/clang".into(),
        ];
        let is_of_release = |folder: &fs::DirEntry| {
            folder.file_name().to_string_lossy().split('.').next() == Some(release)
        };
        let mut folders = places.iter().flat_map(fs::read_dir).flatten().flatten();
        if let Some(folder) = folders.find(is_of_release) {
            let headers = ["include/opencl-c-base.h", "include/opencl-c.h"];
            self.built_ins
                .extend(headers.map(|name| folder.path().join(name)));
        }
    }

    /// Adds a configuration file that may hold secrets, by its digest.
    pub(super) fn add_private_settings(&mut self, path: &Path) {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let digest = Digest::of(fs::read(path).unwrap_or_default());
        self.settings.push((name.into(), format!("{digest:.32}")));
    }

    /// Adds those lines of a configuration file that `matters` picks.
    pub(super) fn add_settings(&mut self, path: &Path, matters: impl Fn(&Setting) -> bool) {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let picked = settings_in(path).into_iter().filter(matters);
        self.settings
            .extend(picked.map(|setting| (name.to_string(), setting.line)));
    }
}

/// A line of the form `name = value`.
pub(super) struct Setting {
    pub name: String,
    pub value: String,
    /// As written, since each driver has its own way with quotes, spaces and line ends.
    line: String,
}

/// All but the blank lines and comments of a file. One that we cannot read, the driver cannot.
pub(super) fn settings_in(path: &Path) -> Vec<Setting> {
    // Opening a pipe of that name would wait for ever.
    let bytes = path.is_file().then(|| fs::read(path).ok()).flatten();
    let lines = bytes
        .iter()
        .flat_map(|all| all.split(|byte| *byte == b'\n'));
    let setting = |line: &[u8]| {
        let text = String::from_utf8_lossy(line.trim_ascii());
        let (name, value) = text.split_once('=').unwrap_or((&text, ""));
        (!text.is_empty() && !text.starts_with('#')).then(|| Setting {
            name: name.trim().into(),
            value: value.trim().trim_matches('"').into(),
            line: line.escape_ascii().to_string(),
        })
    };
    lines.filter_map(setting).collect()
}
