//! Tells code from comments and literals, in text whose lines are already joined.

use std::ops::Range;

use memchr::{memchr_iter, memchr2, memchr3};

/// Leaps from one comment or literal to the next. Positions must be asked about in order.
pub(super) struct Code<'a> {
    text: &'a [u8],
    /// The first comment or literal that ends after the last position asked about.
    inert: Range<usize>,
}

impl<'a> Code<'a> {
    pub fn new(text: &'a [u8]) -> Self {
        Self { text, inert: 0..0 }
    }

    /// The string literals of a text, with their quotes.
    pub fn strings(text: &[u8]) -> impl Iterator<Item = &[u8]> {
        let next =
            |last: &Range<usize>| Some(next_inert(text, last.end)).filter(|own| !own.is_empty());
        let all = std::iter::successors(Some(0..0), next).map(|range| &text[range]);
        all.filter(|inert| inert.starts_with(b"\""))
    }

    /// Whether the byte at a position lies outside all comments and literals.
    pub fn holds(&mut self, position: usize) -> bool {
        while self.inert.end <= position && self.inert.end < self.text.len() {
            self.inert = next_inert(self.text, self.inert.end);
        }
        !self.inert.contains(&position)
    }

    /// The end of the line that a position is on. A comment can carry a line on.
    pub fn line_end(&mut self, position: usize) -> usize {
        let mut end = end_of_line(self.text, position);
        while !self.holds(end) {
            end = end_of_line(self.text, self.inert.end);
        }
        end
    }
}

fn next_inert(text: &[u8], mut from: usize) -> Range<usize> {
    while let Some(offset) = memchr3(b'/', b'"', b'\'', &text[from..]) {
        let start = from + offset;
        let rest = &text[start..];
        match comment_length(rest).or_else(|| literal_length(rest)) {
            Some(length) => return start..start + length,
            None => from = start + 1,
        }
    }
    text.len()..text.len()
}

pub(super) fn end_of_line(text: &[u8], from: usize) -> usize {
    memchr2(b'\n', b'\r', &text[from..]).map_or(text.len(), |offset| from + offset)
}

/// The length of the comment that the text starts with.
pub(super) fn comment_length(text: &[u8]) -> Option<usize> {
    match text {
        [b'/', b'/', ..] => Some(end_of_line(text, 2)),
        [b'/', b'*', body @ ..] => {
            let close = memchr_iter(b'/', body).find(|&slash| body[..slash].ends_with(b"*"));
            Some(close.map_or(text.len(), |slash| slash + 3))
        }
        _ => None,
    }
}

/// The length of the literal that the text starts with. One left open ends with its line.
pub(super) fn literal_length(text: &[u8]) -> Option<usize> {
    let quote = *text.first().filter(|byte| b"\"'".contains(byte))?;
    let mut escaped = false;
    for (index, &byte) in text.iter().enumerate().skip(1) {
        match byte {
            b'\n' | b'\r' => return Some(index),
            _ if escaped => escaped = false,
            _ if byte == quote => return Some(index + 1),
            _ => escaped = byte == b'\\',
        }
    }
    Some(text.len())
}
