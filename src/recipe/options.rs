//! Build options, parsed from text and joined again.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::words::Dialect;
use crate::common::system;

/// One option, with its argument if it takes one.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum BuildOption {
    /// `-I`: the folder, with any quotes removed.
    IncludeDir(String),
    /// `-D`: `NAME`, `NAME=VALUE` or `NAME(ARGS)=VALUE` as typed, quotes included.
    Define(String),
    /// `-U`: the name as typed.
    Undefine(String),
    /// Any other word as typed. `-include x.h` is two of these.
    Other(String),
}

impl BuildOption {
    pub fn is_include_dir(&self) -> bool {
        matches!(self, Self::IncludeDir(_))
    }

    /// Whether the next word names a header that is read before the source.
    pub fn forces_a_header(&self) -> bool {
        matches!(self, Self::Other(word) if matches!(word.trim_matches(['"', '\'']), "-include" | "-imacros"))
    }

    /// Whether a driver that ignores quotes would see a further option inside this one.
    pub fn hides_an_option(&self) -> bool {
        let (Self::Define(word) | Self::Undefine(word) | Self::Other(word)) = self else {
            return false;
        };
        word.split_whitespace().skip(1).any(|piece| {
            let flag = piece.strip_prefix('-').unwrap_or_default();
            piece.starts_with('@') || flag.starts_with(|c: char| c.is_alphabetic() || c == '-')
        })
    }
}

impl fmt::Display for BuildOption {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::IncludeDir(folder) if needs_quotes(folder) => write!(f, "-I \"{folder}\""),
            Self::IncludeDir(folder) => write!(f, "-I {folder}"),
            Self::Define(definition) => write!(f, "-D{definition}"),
            Self::Undefine(name) => write!(f, "-U{name}"),
            Self::Other(word) => f.write_str(word),
        }
    }
}

/// Whether some driver's option parser would split or alter this text.
pub(crate) fn needs_quotes(text: &str) -> bool {
    let special = |c: char| c.is_whitespace() || c == '"' || c == '\'';
    text.contains(special) || (!system::BACKSLASH_SEPARATES_FOLDERS && text.contains('\\'))
}

/// Splits an option string. `-D X` and `-DX` give the same result.
pub(crate) fn parse(text: &str) -> Vec<BuildOption> {
    let words = Dialect::OURS.split(text);
    let mut words = words.iter().map(String::as_str);
    let mut options = Vec::new();
    while let Some(word) = words.next() {
        let make: fn(&str) -> BuildOption = match word.get(..2) {
            Some("-I") => |folder| BuildOption::IncludeDir(folder_named(folder)),
            Some("-D") => |definition| BuildOption::Define(definition.to_owned()),
            Some("-U") => |name| BuildOption::Undefine(name.to_owned()),
            _ => {
                options.push(BuildOption::Other(word.to_owned()));
                continue;
            }
        };
        let attached = Some(&word[2..]).filter(|argument| !argument.is_empty());
        let argument = attached.or_else(|| words.next());
        options.push(argument.map_or_else(|| BuildOption::Other(word.to_owned()), make));
    }
    options
}

/// The options as one string, in their order.
pub(crate) fn join<'a>(options: impl IntoIterator<Item = &'a BuildOption>) -> String {
    let words: Vec<_> = options.into_iter().map(ToString::to_string).collect();
    words.join(" ")
}

/// The folder that the argument of `-I` names.
fn folder_named(word: &str) -> String {
    let single_quoted = word.strip_prefix('\'').and_then(|w| w.strip_suffix('\''));
    let folder = match single_quoted {
        Some(inner) => inner.to_owned(),
        None => word.replace('"', "").replace("\\ ", " "),
    };
    if folder.is_empty() {
        ".".into()
    } else {
        folder
    }
}

/// The macro that keeps our compiles apart in a driver's own cache, which can miss a header's
/// edit or a new compiler library and hand back old code.
pub(crate) const SALT_MACRO: &str = "CLSTASH_SALT";

pub(crate) fn salt_option(salt: &str) -> BuildOption {
    BuildOption::Define(format!("{SALT_MACRO}={salt}"))
}

#[cfg(test)]
mod tests {
    use super::BuildOption::*;
    use super::*;

    #[test]
    fn spacing_does_not_matter() {
        assert_eq!(parse("  -D N=4\t-I  a\r\n-w "), parse("-DN=4 -Ia -w"));
        assert_eq!(join(&parse("-D N=4  -Ia -w")), "-DN=4 -I a -w");
    }

    #[test]
    fn spacing_inside_quotes_is_kept() {
        assert_eq!(parse(r#"-DS="a  b""#), [Define(r#"S="a  b""#.into())]);
        assert_eq!(parse("-DC=' '"), [Define("C=' '".into())]);
    }

    #[test]
    fn folders_lose_their_quotes() {
        for text in [r#"-I "a b""#, r#"-I"a b""#, "-I 'a b'", "-I'a b'"] {
            assert_eq!(parse(text), [IncludeDir("a b".into())], "{text}");
        }
    }

    #[test]
    fn apostrophes_in_paths_are_letters() {
        let expected = [IncludeDir("/o'b/a".into()), IncludeDir("/o'b/c".into())];
        assert_eq!(parse("-I /o'b/a -I /o'b/c"), expected);
    }

    #[test]
    fn a_flag_without_its_argument_reaches_the_driver_as_typed() {
        assert_eq!(parse("-w -I"), [Other("-w".into()), Other("-I".into())]);
    }

    #[test]
    fn options_inside_quotes_are_noticed() {
        assert!(parse(r#"-DA="x -I b""#)[0].hides_an_option());
        assert!(!parse(r#"-DA="x - 1 -2""#)[0].hides_an_option());
    }
}
