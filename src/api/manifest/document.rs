//! The manifest as TOML: values that know their place, and mistakes that point at it.

use std::fmt::Display;
use std::path::Path;

use toml::Spanned;
use toml::de::{DeTable, DeValue};

use crate::common::error::Error;
use crate::common::report::printable;
use crate::common::user_file::syntax_help;

pub(super) type Value<'a> = Spanned<DeValue<'a>>;

/// A text of the manifest, and the offset where it starts.
#[derive(Clone, Copy)]
pub(super) struct Word<'a> {
    pub text: &'a str,
    pub at: usize,
}

pub(super) struct Mistake {
    at: usize,
    problem: String,
    help: String,
}

impl Mistake {
    pub fn new(at: usize, problem: impl Display, help: impl Display) -> Self {
        Self {
            at,
            problem: problem.to_string(),
            help: help.to_string(),
        }
    }

    pub fn into_error(self, path: &Path, text: &str) -> Error {
        const MOST_SHOWN: usize = 160;
        let before = &text.as_bytes()[..self.at.min(text.trim_end().len())];
        let number = memchr::memchr_iter(b'\n', before).count() + 1;
        let line = text.lines().nth(number - 1).unwrap_or_default();
        let line = line.trim_start_matches('\u{feff}').replace('\t', " ");
        let shown: String = line.trim().chars().take(MOST_SHOWN).collect();
        Error::invalid(format!(
            "{}:{number}: {}\n  {number} | {}\n  help: {}",
            path.display(),
            printable(&self.problem),
            printable(&shown),
            printable(&self.help),
        ))
    }
}

pub(super) fn parse(text: &str) -> Result<DeTable<'_>, Mistake> {
    let parsed = DeTable::parse(text).map_err(|error| {
        let at = error.span().map_or(0, |span| span.start);
        Mistake::new(at, error.message(), syntax_help(text, &error))
    });
    parsed.map(Spanned::into_inner)
}

/// The keys and values of `table` in the order written, which for macros is part of the key.
pub(super) fn in_order<'a>(table: &'a DeTable<'a>) -> Vec<(Word<'a>, &'a Value<'a>)> {
    let mut entries: Vec<_> = table
        .iter()
        .map(|(key, value)| {
            let (text, at) = (key.get_ref().as_ref(), key.span().start);
            (Word { text, at }, value)
        })
        .collect();
    entries.sort_by_key(|(key, _)| key.at);
    entries
}

/// The items of a list. Any other value stands for a list of itself.
pub(super) fn items<'a>(value: &'a Value<'a>) -> Vec<&'a Value<'a>> {
    match value.get_ref() {
        DeValue::Array(items) => items.iter().collect(),
        _ => vec![value],
    }
}

/// One text. A whole number counts as its digits, as in `devices = 0` or `shapes = 64`.
pub(super) fn word<'a>(value: &'a Value<'a>, example: &str) -> Result<Word<'a>, Mistake> {
    let text = match value.get_ref() {
        DeValue::String(text) => text,
        DeValue::Integer(number) if number.radix() == 10 => number.as_str(),
        _ => return Err(wrong_type(value, "a text in quotes", example)),
    };
    let at = value.span().start;
    Ok(Word { text, at })
}

/// One text, or a list of them.
pub(super) fn words<'a>(value: &'a Value<'a>, example: &str) -> Result<Vec<Word<'a>>, Mistake> {
    let items = items(value).into_iter();
    items.map(|item| word(item, example)).collect()
}

pub(super) fn wrong_type(value: &Value, wanted: &str, example: &str) -> Mistake {
    Mistake::new(
        value.span().start,
        format_args!("expected {wanted}, not this {}", value.get_ref().type_str()),
        format_args!("write it as in {example}"),
    )
}

pub(super) fn nearest<T: AsRef<str>>(text: &str, known: impl IntoIterator<Item = T>) -> Option<T> {
    // Comparing costs the product of the lengths, and no real name is longer.
    let text: String = text.to_lowercase().chars().take(255).collect();
    let distance = |name: &T| strsim::osa_distance(&text, &name.as_ref().to_lowercase());
    known.into_iter().min_by_key(distance)
}
