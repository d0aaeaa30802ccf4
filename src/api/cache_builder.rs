//! Settings that an app gives in code.

use std::ffi::OsStr;
use std::fmt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::common::report::LogLevel;
use crate::store::settings::{Finishing, Given, Mode, Settings, Value, spelling};

/// Sets up a [`Cache`](crate::Cache). What is set here outranks the variables, which outrank the config file.
///
/// ```
/// # let folder = tempfile::tempdir()?;
/// let cache = clstash::Cache::builder()
///     .dir(folder.path())
///     .max_size(500 << 20)
///     .try_build()?;
/// assert_eq!(cache.dir(), Some(folder.path()));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Default)]
#[must_use]
pub struct CacheBuilder {
    given: Vec<Given>,
    isolated: bool,
    bundles: Vec<&'static [u8]>,
    helper: Option<PathBuf>,
}

impl CacheBuilder {
    fn set(mut self, name: &str, value: Value) -> Self {
        self.given.push(Given {
            name: name.into(),
            value,
            origin: "builder".into(),
            base: PathBuf::new(),
        });
        self
    }

    /// Any setting, by its name in the config file and spelt as its variable takes it. An unknown
    /// name is a wrong setting, like a wrong value.
    ///
    /// ```
    /// let builder = clstash::Cache::builder().isolated();
    /// let cache = builder.clone().setting("mode", "read-only").try_build()?;
    /// assert_eq!(cache.mode(), clstash::Mode::ReadOnly);
    /// assert!(builder.setting("colour", "blue").try_build().is_err());
    /// # Ok::<(), clstash::Error>(())
    /// ```
    pub fn setting(self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.set(name, Value::Text(value.as_ref().into()))
    }

    /// The writable folder (`CLSTASH_DIR`). Unlike the default one, another user may own it.
    pub fn dir(self, dir: impl AsRef<Path>) -> Self {
        self.setting("dir", dir.as_ref())
    }

    /// Folders and bundle files that are read after the writable folder (`CLSTASH_READ_DIRS`).
    pub fn read_dirs(self, dirs: impl IntoIterator<Item = impl AsRef<Path>>) -> Self {
        let dirs = dirs.into_iter().map(|dir| dir.as_ref().into());
        self.set("read_dirs", Value::Items(dirs.collect()))
    }

    /// Adds a bundle that the app holds, as from `include_bytes!`, as a read-only tier.
    /// No bytes are no bundle, so a build script that finds no device can write an empty file.
    pub fn bundle(mut self, bytes: &'static [u8]) -> Self {
        self.bundles.extend((!bytes.is_empty()).then_some(bytes));
        self
    }

    /// Whether the cache is read and written (`CLSTASH_MODE`).
    pub fn mode(self, mode: Mode) -> Self {
        self.setting("mode", spelling(mode))
    }

    /// The size in bytes past which the least recently used entries go (`CLSTASH_MAX_SIZE`).
    pub fn max_size(self, bytes: u64) -> Self {
        self.setting("max_size", format!("{bytes}B"))
    }

    /// When entries are finished (`CLSTASH_FINISH`).
    pub fn finishing(self, when: Finishing) -> Self {
        self.setting("finish", spelling(when))
    }

    /// The most worker processes that compile ahead of the app, and threads that load ahead
    /// (`CLSTASH_JOBS`). With 0, nothing is done ahead.
    pub fn jobs(self, most: usize) -> Self {
        self.setting("jobs", most.to_string())
    }

    /// Whether NVIDIA's native code is made and loaded, or only its PTX (`CLSTASH_NATIVE_CODE`).
    pub fn native_code(self, allowed: bool) -> Self {
        self.setting("native_code", allowed.to_string())
    }

    /// Whether to cache on a driver that is known to be broken (`CLSTASH_BROKEN_DRIVERS`).
    pub fn broken_drivers(self, cached: bool) -> Self {
        self.setting("broken_drivers", cached.to_string())
    }

    /// How much is printed on standard error (`CLSTASH_LOG`).
    pub fn log(self, level: LogLevel) -> Self {
        self.setting("log", spelling(level))
    }

    /// The `s3://` or `http(s)://` address of a remote tier (`CLSTASH_REMOTE`). It needs the
    /// `http` or `s3` feature, and is read only if there is also a [`trust`](Self::trust).
    pub fn remote(self, address: impl AsRef<str>) -> Self {
        self.setting("remote", address.as_ref())
    }

    /// A fixed limit on how long builds wait for the remote, in all (`CLSTASH_REMOTE_TIMEOUT`).
    ///
    /// Without one, a silent remote costs a process a second, and a live one is waited for while
    /// its hits save more time than they take.
    ///
    /// A process has one such limit for all its programs. It covers signing in, the name lookup,
    /// redirects and the body. An answer that comes within a twentieth of it is free, and a hit
    /// gives back the compile time that it saved. Builds leave a remote that fails, or uses the
    /// time up, alone for 60 times as long. Uploads go on regardless, and the exit waits twice the
    /// limit for them at most.
    pub fn remote_timeout(self, timeout: Duration) -> Self {
        self.setting("remote_timeout", format!("{}s", timeout.as_secs_f64()))
    }

    /// The public keys whose remote entries and bundles are accepted, or `any` (`CLSTASH_TRUST`).
    pub fn trust(self, keys: impl fmt::Display) -> Self {
        self.setting("trust", keys.to_string())
    }

    /// The file of the key that signs what is pushed or exported (`CLSTASH_SIGNING_KEY`).
    pub fn signing_key(self, path: impl AsRef<Path>) -> Self {
        self.setting("signing_key", path.as_ref())
    }

    /// Names the `clstash` command, which must be of this release. Without this it is looked for on
    /// the `PATH`.
    ///
    /// The cache runs it as a worker process: to compile an app's programs ahead, and to make code
    /// that no launch has made, such as that of a named [shape](crate::ProgramBuilder::shape).
    pub fn helper(mut self, path: impl Into<PathBuf>) -> Self {
        self.helper = Some(path.into());
        self
    }

    /// Reads neither the `CLSTASH_` variables nor the config file.
    pub fn isolated(mut self) -> Self {
        self.isolated = true;
        self
    }

    /// The settings, and a message for each that is wrong.
    pub(super) fn into_settings(self) -> (Settings, Vec<String>) {
        let (mut settings, problems) = Settings::resolve(&self.given, self.isolated);
        (settings.bundles, settings.helper) = (self.bundles, self.helper);
        (settings, problems)
    }
}

// The values are left out, because a remote's address may hold a password.
impl fmt::Debug for CacheBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names: Vec<_> = self.given.iter().map(|given| &given.name).collect();
        f.debug_struct("CacheBuilder")
            .field("set", &names)
            .finish_non_exhaustive()
    }
}
