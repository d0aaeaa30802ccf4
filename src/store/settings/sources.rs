//! Where settings are read from.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};

use toml::Spanned;

use super::paths::expand;
use super::values::NAMES;
use super::{Given, MACHINE_CONFIG_FOLDER, Value};
use crate::common::user_file::{line_number, syntax_help, user_file_text};
use crate::host::environment;

const CONFIG_FILE: &str = "config.toml";

const PATHS: [&str; 3] = ["dir", "read_dirs", "signing_key"];

/// The settings whose default may do harm, each with a part of its name to look for.
const GUARDED: [(&str, &str); 3] = [
    ("trust", "trust"),
    ("max_size", "max"),
    ("max_size", "size"),
];

fn variable(name: &str) -> Option<(String, OsString)> {
    let variable = format!("CLSTASH_{}", name.to_ascii_uppercase());
    let text = environment::non_empty(&variable)?;
    Some((variable, text))
}

pub(super) fn variables() -> Vec<Given> {
    let given = |name: &str| {
        variable(name).map(|(origin, text)| Given {
            name: name.into(),
            value: Value::Text(text),
            origin,
            base: PathBuf::new(),
        })
    };
    NAMES.into_iter().filter_map(given).collect()
}

/// Those of our variables that hold paths, with the paths made absolute. A process that is given
/// these reads the same settings, whatever folder it changes to.
#[cfg(any(feature = "cli", feature = "layer"))]
pub fn absolute_path_variables() -> Vec<(String, OsString)> {
    use super::paths::{read_path, read_paths, write_paths};
    let absolute = |name: &str| {
        let ((variable, text), here) = (variable(name)?, Path::new(""));
        let text = match name {
            "read_dirs" => write_paths(&read_paths(&Value::Text(text), here).ok()?)?,
            _ => read_path(&text, here).ok()?.into(),
        };
        Some((variable, text))
    };
    let names = PATHS.into_iter().chain(["config", "layer"]);
    names.filter_map(absolute).collect()
}

/// What the config file says.
#[derive(Default)]
pub(super) struct Config {
    pub given: Vec<Given>,
    pub problems: Vec<String>,
    /// The guarded settings that a problem may have hidden.
    pub lost: Vec<&'static str>,
}

impl Config {
    fn unreadable(problem: String) -> Self {
        Self {
            given: Vec::new(),
            problems: vec![problem],
            lost: GUARDED.map(|(name, _)| name).into(),
        }
    }
}

pub(super) fn machine_config() -> Config {
    match cfg!(unix) {
        true => read_config(&Path::new(MACHINE_CONFIG_FOLDER).join(CONFIG_FILE), false),
        false => Config::default(),
    }
}

pub(super) fn user_config(folder: Option<&Path>) -> Config {
    let named = variable("config").map(|(_, text)| expand(&text, Path::new("")));
    match (named, folder) {
        (Some(Ok(path)), _) => read_config(&path, true),
        (Some(Err(why)), _) => Config::unreadable(format!("CLSTASH_CONFIG: {why}")),
        (None, Some(folder)) => read_config(&folder.join(CONFIG_FILE), false),
        (None, None) => Config::default(),
    }
}

fn read_config(path: &Path, must_exist: bool) -> Config {
    // Another user's home, as after `su`, has no config file of ours.
    use io::ErrorKind::{NotADirectory, NotFound, PermissionDenied};
    let is_absent = |error: &io::Error| match error.kind() {
        PermissionDenied => !path.exists(),
        kind => matches!(kind, NotFound | NotADirectory),
    };
    match user_file_text(path) {
        Ok(text) => parse_config(path, &text),
        Err(error) if !must_exist && is_absent(&error) => Config::default(),
        Err(error) => Config::unreadable(format!("cannot read {}: {error}", path.display())),
    }
}

/// Each line is read by itself, so that one wrong value does not cost the others.
fn parse_config(path: &Path, text: &str) -> Config {
    let place = |offset| {
        let line = line_number(text.as_bytes(), offset);
        format!("{}:{line}", path.display())
    };
    let mut config = Config::default();
    let table = toml::from_str::<BTreeMap<Spanned<String>, toml::Value>>(text);
    let table = table.unwrap_or_else(|error| {
        let place = place(error.span().map_or(0, |span| span.start));
        let (message, help) = (error.message(), syntax_help(text, &error));
        config.problems.push(format!("{place}: {message}; {help}"));
        BTreeMap::new()
    });
    for (key, value) in table {
        let (origin, name) = (place(key.span().start), key.get_ref().replace('-', "_"));
        match items(&name, value) {
            Ok(items) => config.given.push(Given {
                name,
                value: Value::Items(items),
                origin,
                base: path.with_file_name(""),
            }),
            Err(why) => config.problems.push(format!("{origin}: {why}")),
        }
    }
    if !config.problems.is_empty() {
        let keys = text.lines().filter_map(|l| l.split(['=', ':', '#']).next());
        let keys = keys.collect::<String>().to_lowercase();
        let mentioned = GUARDED.iter().filter(|(_, word)| keys.contains(word));
        config.lost = mentioned.map(|(name, _)| *name).collect();
    }
    config
}

/// The text of a value, or of each item of a list.
fn items(name: &str, value: toml::Value) -> Result<Vec<OsString>, String> {
    if !NAMES.contains(&name) {
        let plain = name.to_lowercase().replace("clstash_", "");
        let distance = |known: &&str| strsim::levenshtein(known, &plain);
        let nearest = NAMES.into_iter().min_by_key(distance).unwrap_or_default();
        return Err(format!(
            "there is no setting {name:?}; the nearest is {nearest:?}"
        ));
    }
    let text = |item| match item {
        toml::Value::String(text) => Ok(text.into()),
        _ if PATHS.contains(&name) => Err(format!("{name}: expected a path in quotes")),
        other => Ok(other.to_string().into()),
    };
    match value {
        toml::Value::Array(items) => items.into_iter().map(text).collect(),
        one => Ok(vec![text(one)?]),
    }
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;
    use crate::store::settings::Settings;

    #[test]
    fn what_would_be_misread_is_refused_with_its_cause() {
        for (line, cause) in [
            ("max_size = 2", "add a unit"),
            ("max_size = '2'", "add a unit"),
            ("max_size = 1.5", "add a unit"),
            ("jobs = -1", "whole number"),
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
            let config = parse_config(Path::new("c"), &format!("\n{line}\n"));
            let problem = [config.problems, Settings::resolve(&config.given, true).1];
            let problem = problem.concat().concat();
            assert!(
                problem.starts_with("c:2: ") && problem.contains(cause),
                "{line}: {problem}"
            );
        }
    }
}
