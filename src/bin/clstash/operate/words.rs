//! How these commands word what they print.

use std::fmt::Display;

use bytesize::ByteSize;
use clstash::{EntryInfo, Key, OutcomeKind};
use console::Style;

use crate::output::{self, clean};

/// Enough digits to tell the keys of any real cache apart.
pub fn short(key: Key) -> String {
    format!("{key:.12}")
}

pub fn size(bytes: u64) -> String {
    ByteSize(bytes).to_string()
}

pub fn entries(count: usize) -> String {
    output::count(count, "entry")
}

/// An entry's key and name, as messages give them.
pub fn label(entry: &EntryInfo) -> String {
    format!("{}  {}", short(entry.key), clean(&entry.name))
        .trim_end()
        .to_owned()
}

/// `hit`, `miss`, `bypass` or `failed`, in its colour.
pub fn styled_outcome(kind: OutcomeKind, has_failed: bool) -> String {
    match has_failed {
        true => console::style("failed").red().bold().to_string(),
        false => output::outcome_style(kind).apply_to(kind).to_string(),
    }
}

/// A line of results that starts with a word, as cargo's do.
pub fn status(style: Style, word: &str, text: impl Display) {
    let word = style.bold().apply_to(format!("{word:>10}"));
    output::line(format_args!("{word}  {text}"));
}

/// A line such as `3 rebuilt, 1 failed`, without the counts that are zero.
pub fn tally(counts: &[(usize, &str)]) -> String {
    let counts = counts.iter().filter(|(count, _)| *count > 0);
    Vec::from_iter(counts.map(|(count, word)| format!("{count} {word}"))).join(", ")
}

/// One line of a list of facts. An empty one is left out.
pub fn fact(title: &str, value: impl Display) {
    let value = clean(value);
    if !value.is_empty() {
        let title = console::style(format!("{title:<12}")).bold();
        output::line(format_args!("{title}{value}"));
    }
}
