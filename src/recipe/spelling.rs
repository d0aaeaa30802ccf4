//! An app's options as it typed them, where drivers may read them differently than we do.
//!
//! Drivers disagree on quotes, backslashes and white space. PoCL 3 takes `-I"a"` for a folder with
//! quotes in its name, PoCL 7 for `a`. Such a text goes to the driver and into the key unchanged,
//! and headers are looked for in every folder that any reading of it names.

use std::collections::BTreeSet;

use super::options::needs_quotes;
use super::words::Dialect;

/// Whether the driver reads `text` as it reads the options that we parse from it.
pub(crate) fn is_usual(text: &str, reads_quoted_folders: bool) -> bool {
    let is_plain_folder = |word: &str| {
        let inner = word.strip_prefix('"').and_then(|w| w.strip_suffix('"'));
        match inner.filter(|inner| reads_quoted_folders && !inner.is_empty()) {
            Some(inner) => !needs_quotes(&inner.replace(' ', "")),
            None => !needs_quotes(word),
        }
    };
    let words = Dialect::OURS.split(text);
    !text.contains(|c: char| c != ' ' && (c.is_whitespace() || c.is_control()))
        && words.iter().all(|word| is_closed(word))
        && folders_in(&words).all(is_plain_folder)
}

/// Whether no quote or backslash in a word can reach past its end, so that the spaces after it
/// mean nothing.
fn is_closed(word: &str) -> bool {
    let text = format!("{word} .");
    let ends_with_dot =
        |dialect: Dialect| dialect.split(&text).last().is_some_and(|last| last == ".");
    !word.contains(['"', '\'', '\\'])
        || Dialect::of_drivers()
            .filter(|own| own.drops_quotes())
            .all(ends_with_dot)
}

/// Every folder that some driver may take `text` to name.
pub(crate) fn possible_folders(text: &str) -> BTreeSet<String> {
    let mut folders = BTreeSet::new();
    for dialect in Dialect::of_drivers() {
        folders.extend(folders_in(&dialect.split(text)).map(str::to_owned));
    }
    folders
}

/// `text` with `moved(folder)` for each `-I` folder. Quotes and all else stay as they were typed.
pub(crate) fn with_folders(text: &str, moved: impl Fn(&str) -> String) -> String {
    let (mut result, mut rest, mut is_folder) = (String::new(), text, false);
    for word in Dialect::OURS.split(text) {
        let (blanks, after) = rest.split_once(&word).unwrap_or((rest, ""));
        let argument = if is_folder {
            Some(&*word)
        } else {
            word.strip_prefix("-I")
        };
        let (flag, argument) = word.split_at(word.len() - argument.map_or(0, str::len));
        let folder = argument.trim_matches(['"', '\'']);
        result.extend([blanks, flag, &argument.replacen(folder, &moved(folder), 1)]);
        (rest, is_folder) = (after, !is_folder && word == "-I");
    }
    result + rest
}

fn folders_in(words: &[String]) -> impl Iterator<Item = &str> {
    let mut words = words.iter().map(String::as_str);
    std::iter::from_fn(move || {
        let attached = words.find_map(|word| word.strip_prefix("-I"))?;
        Some(attached)
            .filter(|a| !a.is_empty())
            .or_else(|| words.next())
    })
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
    fn only_the_folders_of_a_text_are_moved() {
        let moved = |folder: &str| folder.replacen('/', "/tree/", 1);
        assert_eq!(
            with_folders(" -DP=/a  -I\"/a b\"\t-I '/c' -I/d -Ie /f ", moved),
            " -DP=/a  -I\"/tree/a b\"\t-I '/tree/c' -I/tree/d -Ie /f "
        );
    }

    #[test]
    fn each_reading_of_a_folder_is_possible() {
        let folders = possible_folders(r#"-I"a b"c -I o'd -Ie"#);
        for folder in [r#""a"#, r#""a b"c"#, "a bc", "a b", "o'd", "od -Ie", "e"] {
            assert!(folders.contains(folder), "{folder} in {folders:?}");
        }
    }
}
