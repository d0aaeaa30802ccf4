//! Where settings are read from.

use std::ffi::{OsStr, OsString};
use std::io;
use std::path::{Path, PathBuf};

use directories::ProjectDirs;
use toml::de::{DeTable, DeValue};

use super::Given;
use super::values::{self, NAMES};
use crate::common::system;
use crate::common::user_file::{line_number, syntax_help, user_file_text};
use crate::store::signing::Trust;

const PATHS: [&str; 3] = ["dir", "read_dirs", "signing_key"];

impl Given {
    /// From text as a variable holds it.
    pub fn from_text(name: &str, text: &OsStr, origin: String) -> Self {
        let words = match name {
            "read_dirs" => std::env::split_paths(text).map(Into::into).collect(),
            _ => vec![text.to_owned()],
        };
        Self::from_words(name, words, origin)
    }

    /// From one word, or one for each item of a list.
    fn from_words(name: &str, words: Vec<OsString>, origin: String) -> Self {
        let own = name.to_owned();
        Self::new(name, origin, move |settings: &mut _| {
            values::parse(settings, &own, &words)
        })
    }
}

/// `None` without a home. A service whose `HOME` was unset on purpose gets no cache, rather
/// than one in whatever home the password file names.
pub(super) fn user_folders() -> Option<ProjectDirs> {
    let is_absolute =
        |name| std::env::var_os(name).is_some_and(|path| Path::new(&path).is_absolute());
    let has_home =
        !system::HOME_IS_A_VARIABLE || is_absolute("HOME") || is_absolute("XDG_CACHE_HOME");
    has_home.then(|| ProjectDirs::from("", "", "clstash"))?
}

pub(super) fn variables() -> Vec<Given> {
    let read = |name: &'static str| {
        let origin = format!("CLSTASH_{}", name.to_ascii_uppercase());
        let text = std::env::var_os(&origin).filter(|text| !text.is_empty())?;
        Some(Given::from_text(name, &text, origin))
    };
    NAMES.into_iter().filter_map(read).collect()
}

pub(super) fn config_file(
    folders: Option<&ProjectDirs>,
    trust: &mut Option<Trust>,
    problems: &mut Vec<String>,
) -> Vec<Given> {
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
        Ok(text) => {
            let (known, given) = (problems.len(), parse_config(&path, &text, problems));
            // A mistake in the line that narrows the trust must not leave it wide.
            let is_lost = problems.len() > known && given.iter().all(|own| own.name != "trust");
            let sets_trust = |line: &str| {
                let name = line.split(['=', ':', '#']).next().unwrap_or_default();
                name.to_lowercase().contains("trust")
            };
            if is_lost && text.lines().any(sets_trust) {
                *trust = Some(Trust::keys([]));
            }
            return given;
        }
        Err(error) if named.is_none() && is_absent(&error) => {}
        Err(error) => problems.push(format!("cannot read {}: {error}", path.display())),
    }
    Vec::new()
}

fn parse_config(path: &Path, text: &str, problems: &mut Vec<String>) -> Vec<Given> {
    let place = |offset| {
        format!(
            "{}:{}",
            path.display(),
            line_number(text.as_bytes(), offset)
        )
    };
    let table = DeTable::parse(text)
        .map(|table| table.into_inner())
        .unwrap_or_else(|error| {
            let offset = error.span().map_or(0, |span| span.start);
            let help = syntax_help(text, &error);
            problems.push(format!("{}: {}; {help}", place(offset), error.message()));
            DeTable::default()
        });
    let mut given = Vec::new();
    for (key, value) in &table {
        let (origin, key) = (place(key.span().start), key.get_ref().replace('-', "_"));
        let Some(name) = NAMES.into_iter().find(|name| *name == key) else {
            let plain = key.to_lowercase().replace("clstash_", "");
            let nearest = NAMES
                .into_iter()
                .min_by_key(|name| strsim::levenshtein(name, &plain));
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
        if let Some(why) = items
            .iter()
            .find_map(|item| ambiguity(name, item.get_ref()))
        {
            problems.push(format!("{origin}: {name}: {why}"));
            continue;
        }
        let word = |item: &toml::Spanned<DeValue>| {
            let word = item.get_ref().as_str().unwrap_or(&text[item.span()]);
            match name {
                _ if PATHS.contains(&name) && !word.is_empty() => beside(path, word).into(),
                _ => word.into(),
            }
        };
        given.push(Given::from_words(
            name,
            items.into_iter().map(word).collect(),
            origin,
        ));
    }
    given
}

/// Why a value would be read as something that its writer hardly meant.
fn ambiguity(name: &str, value: &DeValue) -> Option<&'static str> {
    let is_list = |path: &str| {
        std::env::split_paths(path)
            .skip(1)
            .any(|part| part.is_absolute())
    };
    match value {
        DeValue::Integer(number) if name == "max_size" && number.as_str().len() <= 4 => {
            Some("a bare number is bytes; add a unit, as in \"2GiB\"")
        }
        _ if !PATHS.contains(&name) => None,
        DeValue::String(path) if path.contains(char::is_control) => {
            Some("a backslash starts an escape here; put the path in 'single quotes'")
        }
        DeValue::String(path) if path.starts_with(['$', '%']) => {
            Some("variables are not expanded; write the path out, or start it with ~/")
        }
        DeValue::String(path) if name == "read_dirs" && is_list(path) => {
            Some("write several folders as a list, as in [\"/a\", \"/b\"]")
        }
        DeValue::String(_) => None,
        _ => Some("expected a path in quotes"),
    }
}

/// No shell reads the file, so `~` is expanded here. Other paths start at the file's folder.
fn beside(config: &Path, path: &str) -> PathBuf {
    match (Path::new(path).strip_prefix("~"), std::env::home_dir()) {
        (Ok(rest), Some(home)) => home.join(rest),
        _ => config.with_file_name("").join(path),
    }
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    #[test]
    fn what_would_be_misread_is_refused_with_its_cause() {
        for (line, cause) in [
            ("max_size = 2", "add a unit"),
            ("dir = true", "a path in quotes"),
            ("dir = '$HOME/cache'", "not expanded"),
            (r#"dir = "C:\temp""#, "single quotes"),
            ("read_dirs = '/a:/b'", "as a list"),
            ("CLSTASH_MAX_SIZE = '1G'", "nearest is \"max_size\""),
            ("mode\u{a0}= 'off'", "not the plain one"),
            ("mode = “off”", "straight quotes"),
            ("mode = 'off'\rlog = 'info'", "line ends"),
            ("```toml", "remove the lines"),
        ] {
            let mut problems = Vec::new();
            let given = parse_config(Path::new("c"), &format!("\n{line}\n"), &mut problems);
            let problem = problems.concat();
            assert!(
                given.is_empty() && problem.starts_with("c:2: ") && problem.contains(cause),
                "{problem}"
            );
        }
    }
}
