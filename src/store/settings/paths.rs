//! Paths as people type them where no shell reads them: in a config file, a Dockerfile or a unit.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use super::Value;

/// The absolute path that `text` means.
pub(super) fn read_path(text: &OsStr, base: &Path) -> Result<PathBuf, String> {
    expand(text, base).map(|path| std::path::absolute(&path).unwrap_or(path))
}

/// A path that starts at the home folder if `text` starts with `~`, or else at `base`.
pub(super) fn expand(text: &OsStr, base: &Path) -> Result<PathBuf, String> {
    let typed = Path::new(text);
    if text.is_empty() {
        return Err("expected one path".into());
    }
    let (base, typed) = match typed.strip_prefix("~") {
        Ok(rest) => {
            let home = crate::host::environment::home_dir().filter(|home| home.is_absolute());
            (home.ok_or("there is no home folder for ~ to mean")?, rest)
        }
        Err(_) => (base.to_owned(), typed),
    };
    for part in typed.ancestors() {
        let name = part.file_name().unwrap_or_default().to_string_lossy();
        let is_first = part.parent() == Some(Path::new(""));
        // A folder that really has such a name is meant.
        if let Some(why) = mistake(&name, is_first).filter(|_| !base.join(part).exists()) {
            return Err(why.into());
        }
    }
    Ok(base.join(typed))
}

/// The paths of a list. Text holds them as `PATH` does, or as a list in the config file does.
pub(super) fn read_paths(value: &Value, base: &Path) -> Result<Vec<PathBuf>, String> {
    let items: Vec<OsString> = match value {
        Value::Items(items) => items.clone(),
        Value::Text(text) => match text.to_str().and_then(toml_list) {
            Some(items) => items.into_iter().map(Into::into).collect(),
            None => std::env::split_paths(text).map(Into::into).collect(),
        },
    };
    let named = items.iter().filter(|item| !item.is_empty());
    named.map(|item| read_path(item, base)).collect()
}

/// The text that [`read_paths`] reads as `paths`.
#[cfg(any(feature = "cli", feature = "layer"))]
pub(super) fn write_paths(paths: &[PathBuf]) -> Option<OsString> {
    // Only a list can hold a path that has the separator in it.
    let as_list = || Some(toml::Value::try_from(paths).ok()?.to_string().into());
    std::env::join_paths(paths).ok().or_else(as_list)
}

fn toml_list(text: &str) -> Option<Vec<String>> {
    text.parse::<toml::Value>().ok()?.try_into().ok()
}

/// Why hardly anybody would give a folder this name.
fn mistake(name: &str, is_first: bool) -> Option<&'static str> {
    let starts_variable =
        |rest: &str| rest.starts_with(|c: char| c.is_ascii_uppercase() || "{(".contains(c));
    let has_variable = name.split('$').skip(1).any(starts_variable)
        || name.split('%').skip(1).any(|inner| {
            let is_name = inner.len() > 2 && inner.chars().all(|c| c.is_ascii_uppercase());
            is_name && name.contains(&format!("%{inner}%"))
        });
    if has_variable || is_first && name.starts_with(['$', '%', '~']) {
        Some("variables and ~user are not expanded; write the path out, or start it with ~/")
    } else if is_first && name.starts_with(['"', '\'', '“', '‘']) {
        Some("the path starts with a quote; no shell has removed it, so leave the quotes out")
    } else if name.contains(char::is_control) {
        Some(
            "the path has a control character; save the file that sets it with LF line ends, and \
             in a config file put a path that has backslashes in 'single quotes'",
        )
    } else if name.ends_with([':', ';', ',']) {
        Some("expected one path; write several read_dirs as a list, as in [\"/a\", \"/b\"]")
    } else if name.trim() != name {
        Some("a name in the path starts or ends with a space")
    } else {
        None
    }
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    #[test]
    fn what_a_shell_should_have_changed_is_refused_unless_the_folder_exists() {
        let base = tempfile::tempdir().unwrap();
        let read = |text: &str| read_path(text.as_ref(), base.path());
        for (text, cause) in [
            ("$HOME/cache", "not expanded"),
            ("tmp/clstash-$USER", "not expanded"),
            ("scratch/${user}/cache", "not expanded"),
            ("users/%USERNAME%/cache", "not expanded"),
            ("~ada/cache", "not expanded"),
            ("\"/srv/cache\"", "quote"),
            ("srv/cache\r", "LF line ends"),
            ("a,/b", "as a list"),
            ("s3://bucket", "one path"),
            ("cache ", "space"),
        ] {
            assert!(read(text).unwrap_err().contains(cause), "{text}");
            std::fs::create_dir_all(base.path().join(text)).unwrap();
            assert_eq!(read(text), Ok(base.path().join(text)));
        }
        for text in ["a$b", "100%/x", "a%20b%C3%A9", "x/~y", "12:30/it's here"] {
            assert_eq!(read(text), Ok(base.path().join(text)));
        }
    }

    #[test]
    fn a_list_of_paths_survives_being_a_variable() {
        for paths in [["/a", "/b c"], ["/12:30/a", "/\"b\""]] {
            let paths = paths.map(PathBuf::from);
            let text = Value::Text(write_paths(&paths).unwrap());
            assert_eq!(read_paths(&text, Path::new("")).unwrap(), paths);
        }
    }
}
