//! An app's options as it typed them, where drivers may read them differently than we do.
//!
//! Drivers disagree on quotes, backslashes and white space. PoCL 3 takes `-I"a"` for a folder with
//! quotes in its name, PoCL 7 for `a`. Such a text goes to the driver and into the key unchanged,
//! and headers are looked for in every folder that any reading of it names.

use std::collections::BTreeSet;

use super::options::{needs_quotes, words};

/// Whether the driver reads `text` as it reads the options that we parse from it.
#[cfg_attr(not(feature = "layer"), allow(dead_code))]
pub(crate) fn is_usual(text: &str, reads_quoted_folders: bool) -> bool {
    let is_plain_folder = |word: &str| {
        let inner = word.strip_prefix('"').and_then(|w| w.strip_suffix('"'));
        match inner.filter(|inner| reads_quoted_folders && !inner.is_empty()) {
            Some(inner) => !needs_quotes(&inner.replace(' ', "")),
            None => !needs_quotes(word),
        }
    };
    let words = Vec::from_iter(words(text));
    !text.contains(|c: char| c != ' ' && (c.is_whitespace() || c.is_control()))
        && words.iter().all(|word| is_closed(word))
        && folders_in(&words).all(is_plain_folder)
}

/// Whether no quote or backslash in a word can reach past its end, so that the spaces after it
/// mean nothing.
fn is_closed(word: &str) -> bool {
    let readings = ["\"", "\"'"].into_iter().flat_map(|quotes| {
        [false, true].map(|escapes| split(&format!("{word} ."), quotes, escapes, Some("")))
    });
    { readings }.all(|words| words.last().is_some_and(|last| last == "."))
}

/// Every folder that some driver may take `text` to name.
pub(crate) fn possible_folders(text: &str) -> BTreeSet<String> {
    let mut folders = BTreeSet::new();
    for quotes in ["", "\"", "\"'"] {
        for escapes in [false, true] {
            for instead in [None, Some(""), Some(" ")] {
                let words = split(text, quotes, escapes, instead);
                folders.extend(folders_in(&words).map(str::to_owned));
            }
        }
    }
    folders
}

fn folders_in(words: &[impl AsRef<str>]) -> impl Iterator<Item = &str> {
    let mut words = words.iter().map(AsRef::as_ref);
    std::iter::from_fn(move || {
        let attached = words.find_map(|word| word.strip_prefix("-I"))?;
        Some(attached)
            .filter(|a| !a.is_empty())
            .or_else(|| words.next())
    })
}

/// One way to split options: which `quotes` hold words together, whether a backslash `escapes`,
/// and what stands `instead` of each such quote, if it does not stay.
fn split(text: &str, quotes: &str, escapes: bool, instead: Option<&str>) -> Vec<String> {
    let (mut words, mut word, mut open) = (Vec::new(), String::new(), None);
    let mut characters = text.chars();
    while let Some(c) = characters.next() {
        let is_quote = open.map_or(quotes.contains(c), |open| open == c);
        if is_quote {
            open = open.xor(Some(c));
        }
        match (c, instead.filter(|_| is_quote)) {
            ('\\', _) if escapes && open != Some('\'') => word.extend(characters.next()),
            (_, Some("")) => {}
            (_, Some(_)) => words.push(std::mem::take(&mut word)),
            (' ' | '\t'..='\r', _) if open.is_none() => words.push(std::mem::take(&mut word)),
            _ => word.push(c),
        }
    }
    words.push(word);
    words.retain(|word| !word.is_empty());
    words
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_apps_commonly_type_is_usual() {
        for text in [
            "",
            "  -I /a/b -Ic -D N=4  -w ",
            r#"-DS="a  b" -D "T=1" -DC='c' -DQ=\"q\" -DP=a\b"#,
        ] {
            assert!(is_usual(text, false), "{text}");
        }
    }

    #[test]
    fn quoted_folders_are_usual_only_where_the_driver_reads_them() {
        for text in [r#"-I"a""#, r#"-w -I "a b""#] {
            assert!(is_usual(text, true) && !is_usual(text, false), "{text}");
        }
    }

    #[test]
    fn what_drivers_disagree_on_is_not() {
        for text in [
            "-w\t-DN",
            "-w\n",
            "-DA\x0b-w",
            "-I 'a'",
            r"-I a\ b",
            r#"-I"a"b"#,
            r#"-I """#,
            "-I o'b",
            "-DS=it's -w",
            r"-DP=a\",
            r#"-DS="a"#,
        ] {
            assert!(!is_usual(text, true), "{text}");
        }
    }

    #[test]
    fn each_reading_of_a_folder_is_possible() {
        let folders = possible_folders(r#"-I"a b"c -I o'd -Ie"#);
        for folder in [r#""a"#, r#""a b"c"#, "a bc", "a b", "o'd", "od -Ie", "e"] {
            assert!(folders.contains(folder), "{folder} in {folders:?}");
        }
    }
}
