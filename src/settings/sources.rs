//! Where settings are read from.

use std::ffi::OsString;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use directories::ProjectDirs;
use toml::de::{DeTable, DeValue};

use super::values::NAMES;

/// A config file or a list of devices is a few lines long.
const MAX_FILE_SIZE: u64 = 1 << 20;

/// A value for a setting, not yet checked.
#[derive(Clone)]
pub(crate) struct Given {
    pub name: &'static str,
    /// One word, or one for each item of a list.
    pub value: Vec<OsString>,
    pub origin: String,
}

/// `None` without a home. A service whose `HOME` was unset on purpose gets no cache, rather
/// than one in whatever home the password file names.
pub(super) fn user_folders() -> Option<ProjectDirs> {
    let is_absolute =
        |name| std::env::var_os(name).is_some_and(|path| Path::new(&path).is_absolute());
    let has_home = cfg!(not(unix)) || is_absolute("HOME") || is_absolute("XDG_CACHE_HOME");
    has_home.then(|| ProjectDirs::from("", "", "clstash"))?
}

pub(super) fn variables() -> Vec<Given> {
    let read = |name: &'static str| {
        let origin = format!("CLSTASH_{}", name.to_ascii_uppercase());
        let text = std::env::var_os(&origin).filter(|text| !text.is_empty())?;
        let value = match name {
            "read_dirs" => std::env::split_paths(&text)
                .map(PathBuf::into_os_string)
                .collect(),
            _ => vec![text],
        };
        Some(Given {
            name,
            value,
            origin,
        })
    };
    NAMES.into_iter().filter_map(read).collect()
}

pub(super) fn config_file(folders: Option<&ProjectDirs>, problems: &mut Vec<String>) -> Vec<Given> {
    let named = std::env::var_os("CLSTASH_CONFIG").filter(|path| !path.is_empty());
    let usual = || Some(folders?.config_dir().join("config.toml"));
    let Some(path) = named.clone().map(PathBuf::from).or_else(usual) else {
        return Vec::new();
    };
    // Another user's home, as after `su`, has no config file of ours.
    use io::ErrorKind::{NotADirectory, NotFound, PermissionDenied};
    let is_absent = |error: &io::Error| match error.kind() {
        PermissionDenied => !path.exists(),
        kind => matches!(kind, NotFound | NotADirectory),
    };
    match user_file_text(&path) {
        Ok(text) => return parse_config(&path, &text, problems),
        Err(error) if named.is_none() && is_absent(&error) => {}
        Err(error) => problems.push(format!("cannot read {}: {error}", path.display())),
    }
    Vec::new()
}

/// The text of a small file that a person wrote.
pub(crate) fn user_file_text(path: &Path) -> io::Result<String> {
    let metadata = std::fs::metadata(path)?;
    if !metadata.is_file() || metadata.len() > MAX_FILE_SIZE {
        return Err(io::Error::other(
            "it is not a regular file of at most 1 MiB",
        ));
    }
    let mut text = String::new();
    std::fs::File::open(path)?.read_to_string(&mut text)?;
    Ok(text)
}

fn parse_config(path: &Path, text: &str, problems: &mut Vec<String>) -> Vec<Given> {
    let place = |offset: usize| {
        let line = memchr::memchr_iter(b'\n', &text.as_bytes()[..offset]).count() + 1;
        format!("{}:{line}", path.display())
    };
    let table = DeTable::parse(text)
        .map(|table| table.into_inner())
        .unwrap_or_else(|error| {
            let offset = error.span().map_or(0, |span| span.start);
            problems.push(format!("{}: {}", place(offset), error.message()));
            DeTable::default()
        });
    let mut given = Vec::new();
    for (key, value) in &table {
        let (origin, key) = (place(key.span().start), key.get_ref().replace('-', "_"));
        let Some(name) = NAMES.into_iter().find(|name| *name == key) else {
            let nearest = NAMES
                .into_iter()
                .min_by_key(|name| strsim::levenshtein(name, &key));
            let nearest = nearest.unwrap_or_default();
            problems.push(format!(
                "{origin}: there is no setting {key:?}; the nearest is {nearest:?}"
            ));
            continue;
        };
        let items = match value.get_ref() {
            DeValue::Array(items) => items.iter().collect(),
            _ => vec![value],
        };
        let word = |item: &toml::Spanned<DeValue>| {
            let word = item.get_ref().as_str().unwrap_or(&text[item.span()]);
            match name {
                "dir" | "read_dirs" | "signing_key" if !word.is_empty() => {
                    beside(path, word).into()
                }
                _ => word.into(),
            }
        };
        given.push(Given {
            name,
            value: items.into_iter().map(word).collect(),
            origin,
        });
    }
    given
}

/// No shell reads the file, so `~` is expanded here. Other paths start at the file's folder.
fn beside(config: &Path, path: &str) -> PathBuf {
    match (Path::new(path).strip_prefix("~"), std::env::home_dir()) {
        (Ok(rest), Some(home)) => home.join(rest),
        _ => config.with_file_name("").join(path),
    }
}
