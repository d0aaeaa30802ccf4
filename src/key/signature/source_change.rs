//! How two versions of a source differ, in a few words.

use std::collections::HashSet;
use std::fmt;

/// How many characters of a long line are quoted, and how many of them come before the difference.
const QUOTED: usize = 64;
const BEFORE: usize = 24;

/// What a reason says of a change in numbers alone.
pub const ONLY_NUMBERS: &str = "only numbers differ";

/// It prints as `line 3: "#define N 4" → "#define N 8", and 2 more lines`.
pub(crate) struct SourceChange {
    /// How many lines differ.
    pub lines: usize,
    /// Whether only numbers differ, as when an app writes its input's size into its source.
    is_of_numbers: bool,
    first_line: usize,
    old: String,
    new: String,
}

impl SourceChange {
    /// `None` if the two have the same lines.
    pub fn between(old: &[u8], new: &[u8]) -> Option<Self> {
        let texts = [old, new].map(String::from_utf8_lossy);
        let [old_words, new_words] = texts.each_ref().map(|text| without_numbers(text));
        let is_of_numbers = old_words.eq(new_words);
        let [old, new] = texts
            .each_ref()
            .map(|text| Vec::from_iter(text.split('\n')));
        let first = (0..old.len().max(new.len())).find(|&at| old.get(at) != new.get(at))?;
        let only_in = |these: &[&str], others: &[&str]| {
            let others = HashSet::<_>::from_iter(others);
            these.iter().filter(|line| !others.contains(line)).count()
        };
        let [old_line, new_line] = [&old, &new].map(|lines| *lines.get(first).unwrap_or(&""));
        let same = old_line.chars().zip(new_line.chars());
        let same = same.take_while(|(a, b)| a == b).count();
        let fits = |line: &str| line.chars().count() <= QUOTED;
        let start = match fits(old_line) && fits(new_line) {
            true => 0,
            false => same.saturating_sub(BEFORE),
        };
        Some(Self {
            lines: only_in(&old, &new).max(only_in(&new, &old)).max(1),
            is_of_numbers,
            first_line: first + 1,
            old: excerpt(old_line, start),
            new: excerpt(new_line, start),
        })
    }
}

/// The words and signs of `text`, with `None` for each word that starts with a digit.
fn without_numbers(text: &str) -> impl Iterator<Item = (Option<&str>, &str)> {
    let ends_word = |c: char| !c.is_alphanumeric() && c != '_' && c != '.';
    text.split_inclusive(ends_word).map(move |piece| {
        let (word, sign) = piece.split_at(piece.trim_end_matches(ends_word).len());
        let is_number = word.starts_with(|c: char| c.is_ascii_digit());
        ((!is_number).then_some(word), sign)
    })
}

fn excerpt(line: &str, start: usize) -> String {
    let mut rest = line.chars().skip(start);
    let quoted = String::from_iter(rest.by_ref().take(QUOTED));
    let before = if start > 0 { "…" } else { "" };
    let after = if rest.next().is_some() { "…" } else { "" };
    format!("{before}{quoted}{after}")
}

impl fmt::Display for SourceChange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "line {}: {:?} → {:?}",
            self.first_line, self.old, self.new
        )?;
        match self.lines - 1 {
            0 => {}
            1 => write!(f, ", and 1 more line")?,
            more => write!(f, ", and {more} more lines")?,
        }
        match self.is_of_numbers {
            true => write!(f, " ({ONLY_NUMBERS})"),
            false => Ok(()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_difference_is_quoted_and_the_rest_are_counted() {
        let long = |middle| format!("{}{middle}{}", "é".repeat(99), "z".repeat(99));
        let cut = |middle| format!("…{}{middle}{}…", "é".repeat(24), "z".repeat(39));
        let both_cut = format!("line 1: {:?} → {:?}", cut("4"), cut("8"));
        for (old, new, words) in [
            (
                "a\nN 4\nb",
                "a\nN 8\nb",
                r#"line 2: "N 4" → "N 8" (only numbers differ)"#,
            ),
            (
                "x*0.5f;",
                "x*12.25f;",
                r#"line 1: "x*0.5f;" → "x*12.25f;" (only numbers differ)"#,
            ),
            ("float4 x", "float8 x", r#"line 1: "float4 x" → "float8 x""#),
            (
                "a\nb\nc",
                "x\nb\ny\nz",
                r#"line 1: "a" → "x", and 2 more lines"#,
            ),
            ("a", "a\nb", r#"line 2: "" → "b""#),
            ("a\nb", "a\r\nb", r#"line 1: "a" → "a\r""#),
            (&long("4"), &long("8"), &both_cut),
        ] {
            let change = SourceChange::between(old.as_bytes(), new.as_bytes());
            assert_eq!(change.unwrap().to_string(), words);
        }
    }
}
