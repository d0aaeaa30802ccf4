//! What tells one compiler from another, beyond the driver's version text and its variables.

use std::fs;
use std::path::{Path, PathBuf};

use crate::common::system::COMPILER_IS_FOUND_BY_PLACE;
use crate::opencl::Library;

/// The files that make up a driver's compiler. A driver's `describe_compiler` completes it.
#[derive(Default)]
pub(crate) struct Compiler {
    /// The driver's own library first, then its compiler's libraries, programs and built-ins.
    pub files: Vec<Library>,
    /// The lines of its configuration files, each with the file's name.
    pub settings: Vec<(String, String)>,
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
