//! A driver that nobody has described is identified by what its own libraries mention.
//!
//! To read a variable or open a file, a library must hold its name. So every variable, library,
//! program and configuration file that is named in the driver's libraries is signed.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use super::compiler::Compiler;
use crate::host::environment;
use crate::opencl::{Library, PlatformIdentity, find_library};

/// Variables that differ between hosts, jobs and users, and that no compiler's output follows.
const HARMLESS: &[&str] = &[
    "_",
    "BROWSER",
    "CI",
    "COLORTERM",
    "COLUMNS",
    "COMPUTERNAME",
    "DISPLAY",
    "EDITOR",
    "ENVIRONMENT",
    "HOME",
    "HOST",
    "HOSTNAME",
    "LANG",
    "LANGUAGE",
    "LINES",
    "LOGNAME",
    "MAIL",
    "MAKEFLAGS",
    "MAKELEVEL",
    "OLDPWD",
    "PAGER",
    "PATH",
    "PORT",
    "PROMPT",
    "PS1",
    "PWD",
    "PYTHONHASHSEED",
    "PYTHONPATH",
    "RANK",
    "SESSIONNAME",
    "SHELL",
    "SHLVL",
    "STY",
    "TEMP",
    "TERM",
    "TMP",
    "TMPDIR",
    "TMUX",
    "TZ",
    "USER",
    "USERNAME",
    "VISUAL",
    "WINDOW",
    "WINDOWID",
    "XAUTHORITY",
];
const HARMLESS_STARTS: &[&str] = &[
    "CLSTASH_",
    "DBUS_",
    "LC_",
    "LD_",
    "OCL_ICD_",
    "OMPI_",
    "OPENCL_LAYER",
    "PBS_",
    "PMI_",
    "PMIX_",
    "RUST_",
    "SLURM_",
    "SSH_",
    "WAYLAND_",
    "XDG_",
];
const HARMLESS_ENDS: &[&str] = &["_CACHE_DIR", "_CACHE_PATH", "_VISIBLE_DEVICES"];

/// Libraries that every program links. The system's release stands for them.
const RUNTIME: &[&str] = &[
    "ld-",
    "libOpenCL",
    "libX",
    "libc.",
    "libdl.",
    "libgcc_s.",
    "libm.",
    "libnss_",
    "libpthread.",
    "librt.",
    "libstdc++.",
    "libxcb",
];
/// Libraries that are signed but not searched: they are huge, and only do as they are told.
const PASSIVE: &[&str] = &["libLLVM", "libclang", "libz3", "libicu"];

const SETTINGS_ENDS: &[&str] = &[".cfg", ".conf", ".config", ".ini"];
const CODE_ENDS: &[&str] = &[".bc", ".dll", ".exe", ".pch", ".so", ".spv"];

/// A shorter word with an underscore is in any library by chance.
const SHORTEST_NAME: usize = 5;
/// A folder with more files than this is shared with other software.
const LARGEST_OWN_FOLDER: usize = 48;
/// The search ends after this many files.
const MOST_FILES: usize = 256;

/// The words in a library that could name a variable or a file, one on each line.
pub(crate) fn mentions_in(library: &Path) -> io::Result<String> {
    let (mut file, mut found) = (BufReader::new(File::open(library)?), BTreeSet::new());
    let mut bytes = Vec::new();
    // Each piece ends where a string does, so that no word is cut.
    while file.by_ref().take(1 << 20).read_to_end(&mut bytes)? > 0 {
        file.read_until(0, &mut bytes)?;
        let is_of_a_variable = |byte: u8| matches!(byte, b'A'..=b'Z' | b'0'..=b'9' | b'_');
        let variables = words_with(&bytes, b'_', is_of_a_variable);
        let is_of_a_path = |byte: u8| byte.is_ascii_alphanumeric() || b"/._+-".contains(&byte);
        let paths = [b'.', b'/'].map(|mark| words_with(&bytes, mark, is_of_a_path));
        found.extend(
            variables
                .filter(|word| word.len() >= SHORTEST_NAME)
                .map(String::from),
        );
        found.extend(
            paths
                .into_iter()
                .flatten()
                .filter(|word| could_be_a_file(word))
                .map(String::from),
        );
        bytes.clear();
    }
    Ok(found.into_iter().map(|word| word + "\n").collect())
}

/// The longest runs of bytes that `fit` and have `mark` among them.
fn words_with(mut bytes: &[u8], mark: u8, fits: fn(u8) -> bool) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let at = memchr::memchr(mark, bytes)?;
        let start = at
            - bytes[..at]
                .iter()
                .rev()
                .take_while(|byte| fits(**byte))
                .count();
        let end = at + bytes[at..].iter().take_while(|byte| fits(**byte)).count();
        let word = str::from_utf8(&bytes[start..end]).unwrap_or_default();
        bytes = &bytes[end..];
        Some(word)
    })
}

fn could_be_a_file(word: &str) -> bool {
    let has_end = || {
        SETTINGS_ENDS
            .iter()
            .chain(CODE_ENDS)
            .any(|end| word.ends_with(end))
    };
    word.len() > 5 && (has_end() || word.contains(".so.") || word.contains("/bin/"))
}

/// The variables that a driver could be reading.
#[derive(Default)]
pub(crate) struct PossibleVariables {
    /// The lines of [`mentions_in`] for all its libraries. Empty if none could be read.
    mentions: String,
    /// How its variables would begin if they were named after it.
    prefixes: Vec<String>,
}

impl PossibleVariables {
    pub fn includes(&self, name: &str) -> bool {
        let is_harmless = HARMLESS.contains(&name)
            || HARMLESS_STARTS.iter().any(|start| name.starts_with(start))
            || HARMLESS_ENDS.iter().any(|end| name.ends_with(end));
        // The start of a name can stand alone, as in `ACME_%s`.
        let is_a_start = |start: &str| {
            self.prefixes
                .iter()
                .any(|own| own.eq_ignore_ascii_case(start))
                || (start.len() >= SHORTEST_NAME && self.mentions.contains(&format!("\n{start}\n")))
        };
        // Other names look like any word in a library, so their absence cannot be shown.
        let is_searchable =
            name.contains('_') && name.len() >= SHORTEST_NAME && !self.mentions.is_empty();
        // Some languages store strings back to back, so a name may be a part of a longer word.
        !is_harmless
            && (!is_searchable
                || self.mentions.contains(name)
                || name
                    .match_indices('_')
                    .any(|(at, _)| is_a_start(&name[..=at])))
    }
}

/// Adds to `compiler` the files that its libraries mention, and gives the variables that they do.
/// `mentions` is [`mentions_in`], which the caller may answer from memory.
pub(crate) fn search(
    compiler: &mut Compiler,
    platform: &PlatformIdentity,
    mentions: impl Fn(&Library) -> String,
) -> PossibleVariables {
    let first_word = |text: &String| {
        Some(format!(
            "{}_",
            text.split(|c: char| !c.is_alphanumeric()).next()?
        ))
    };
    let mut possible = PossibleVariables {
        mentions: String::new(),
        prefixes: [&platform.name, &platform.vendor]
            .into_iter()
            .filter_map(first_word)
            .collect(),
    };
    let mut search = Search::beside(compiler);
    let (mut searched, mut followed) = (0, BTreeSet::new());
    // A variable may name a library or its folder, and that library may mention more variables.
    loop {
        while let Some(library) = search.compiler.files.get(searched).cloned() {
            searched += 1;
            if !starts_with_any(&library.path, PASSIVE) {
                let lines = mentions(&library);
                possible
                    .mentions
                    .extend([if lines.is_empty() { "" } else { "\n" }, &lines]);
                lines.lines().for_each(|word| search.add_mentioned(word));
            }
        }
        let values = super::variables(|name| possible.includes(name)).into_values();
        let new = Vec::from_iter(values.filter(|value| followed.insert(value.clone())));
        if new.is_empty() {
            return possible;
        }
        for path in new.iter().flat_map(std::env::split_paths) {
            if path.is_dir() {
                search
                    .folders
                    .extend([path.join("lib"), path.join("bin"), path]);
                possible
                    .mentions
                    .lines()
                    .for_each(|word| search.add_mentioned(word));
            } else if is_input(&path) {
                search.add(path);
            }
        }
    }
}

/// Whether a file that a variable names is one that a driver would read, and not its log.
fn is_input(path: &Path) -> bool {
    let mut start = [0; 4];
    let read = |mut file: File| file.read_exact(&mut start);
    path.is_file()
        && (could_be_a_file(&path.to_string_lossy())
            || (File::open(path).and_then(read).is_ok()
                && matches!(&start, b"\x7fELF" | [b'#', b'!', ..] | [b'M', b'Z', ..])))
}

fn starts_with_any(path: &Path, starts: &[&str]) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    starts.iter().any(|start| name.starts_with(start))
}

struct Search<'a> {
    compiler: &'a mut Compiler,
    /// Where a file that is mentioned without its folder may lie.
    folders: Vec<PathBuf>,
    /// The real paths of the files that were added.
    seen: BTreeSet<PathBuf>,
}

impl<'a> Search<'a> {
    /// Starts with the libraries that lie beside the driver, if it has a folder of its own.
    fn beside(compiler: &'a mut Compiler) -> Self {
        let own = compiler.folder();
        let seen = compiler
            .files
            .iter()
            .flat_map(|file| file.path.canonicalize());
        let mut search = Self {
            folders: own
                .iter()
                .cloned()
                .chain([".".into(), "/etc".into()])
                .collect(),
            seen: seen.collect(),
            compiler,
        };
        let listed = own.iter().flat_map(std::fs::read_dir).flatten().flatten();
        let neighbours =
            BTreeSet::from_iter(listed.take(LARGEST_OWN_FOLDER + 1).map(|file| file.path()));
        if neighbours.len() <= LARGEST_OWN_FOLDER {
            let is_library = |path: &PathBuf| {
                path.file_name()
                    .is_some_and(|name| name.to_string_lossy().contains(".so"))
            };
            neighbours
                .into_iter()
                .filter(is_library)
                .for_each(|path| search.add(path));
        }
        search
    }

    fn add_mentioned(&mut self, word: &str) {
        if !could_be_a_file(word) {
            return;
        }
        // The word may be what is left of a format, such as `%s/lib/libacme.so`.
        let name = word.rsplit('/').next().unwrap_or(word);
        let rest = word.split_once('/').map_or(word, |(_, rest)| rest);
        let in_home = environment::home_dir().filter(|_| rest.starts_with('.'));
        let folders = self.folders.iter().chain(&in_home);
        let mut places = Vec::from_iter(
            folders.flat_map(|folder| [word, rest, name].map(|end| folder.join(end))),
        );
        places.dedup();
        if let Some(driver) = self.compiler.files.first().filter(|_| name.contains(".so")) {
            places.extend(find_library(name, &driver.path));
        }
        places.into_iter().for_each(|path| self.add(path));
    }

    fn add(&mut self, path: PathBuf) {
        // These two differ from one container to the next.
        let is_of_the_host = starts_with_any(&path, &["resolv.conf", "nsswitch.conf"]);
        if self.seen.len() < MOST_FILES
            && !is_of_the_host
            && !starts_with_any(&path, RUNTIME)
            && path.is_file()
            && File::open(&path).is_ok()
            && path.canonicalize().is_ok_and(|real| self.seen.insert(real))
        {
            match SETTINGS_ENDS
                .iter()
                .any(|end| path.to_string_lossy().ends_with(end))
            {
                true => self.compiler.add_private_settings(&path),
                false => self.compiler.files.push(Library::at(path)),
            }
        }
    }
}
