//! Preprocessing tokens of one directive.

use std::borrow::Cow;

use super::code::{comment_length, literal_length};

#[derive(Clone, Debug)]
pub(super) struct Token<'a> {
    pub text: Cow<'a, [u8]>,
    /// Whether a blank or a comment comes before it.
    pub spaced: bool,
    /// Met inside its own macro's expansion, and so never expanded again.
    pub frozen: bool,
}

impl Token<'_> {
    pub fn is(&self, text: &str) -> bool {
        *self.text == *text.as_bytes()
    }

    pub fn is_identifier(&self) -> bool {
        self.text.first().is_some_and(|byte| !byte.is_ascii_digit())
            && word_length(&self.text) == self.text.len()
    }

    pub fn is_literal(&self) -> bool {
        matches!(self.text.first(), Some(b'"' | b'\''))
    }

    pub fn is_stringify(&self) -> bool {
        self.is("#") || self.is("%:")
    }

    pub fn is_paste(&self) -> bool {
        self.is("##") || self.is("%:%:")
    }
}

/// Yields tokens. Operators that mean nothing to the preprocessor come one byte at a time.
#[derive(Clone)]
pub(super) struct Tokens<'a>(pub &'a [u8]);

impl<'a> Iterator for Tokens<'a> {
    type Item = Token<'a>;

    fn next(&mut self) -> Option<Token<'a>> {
        let rest = skip_blanks(self.0);
        let spaced = rest.len() < self.0.len();
        let length = match rest {
            [] => return None,
            [b'0'..=b'9', ..] | [b'.', b'0'..=b'9', ..] => number_length(rest),
            [b'%', b':', b'%', b':', ..] => 4,
            [b'.', b'.', b'.', ..] => 3,
            [b'#', b'#', ..] | [b'%', b':', ..] => 2,
            _ => literal_length(rest).unwrap_or_else(|| word_length(rest).max(1)),
        };
        self.0 = &rest[length..];
        Some(Token {
            text: Cow::Borrowed(&rest[..length]),
            spaced,
            frozen: false,
        })
    }
}

/// The `#` operator.
pub(super) fn stringify<'a>(tokens: &[Token]) -> Token<'a> {
    let mut text = vec![b'"'];
    for (index, token) in tokens.iter().enumerate() {
        text.extend((token.spaced && index > 0).then_some(b' '));
        for &byte in token.text.iter() {
            text.extend((token.is_literal() && b"\"\\".contains(&byte)).then_some(b'\\'));
            text.push(byte);
        }
    }
    text.push(b'"');
    Token {
        text: text.into(),
        spaced: false,
        frozen: false,
    }
}

/// The text after any blanks and comments.
pub(super) fn skip_blanks(mut text: &[u8]) -> &[u8] {
    while let Some(length) = blank_length(text).or_else(|| comment_length(text)) {
        text = &text[length..];
    }
    text
}

/// Splits off the word that follows any blanks and comments. It is empty if there is none.
pub(super) fn split_word(text: &[u8]) -> (&[u8], &[u8]) {
    let text = skip_blanks(text);
    text.split_at(word_length(text))
}

pub(super) fn is_ascii_word_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_' || byte == b'$'
}

/// Clang takes a NUL and Unicode's spaces for blanks, with a warning.
fn blank_length(text: &[u8]) -> Option<usize> {
    match text.first()? {
        b' ' | b'\t' | b'\x0b' | b'\x0c' | b'\0' => Some(1),
        0x80.. => {
            let head = text[..text.len().min(3)].utf8_chunks().next()?;
            let first = head.valid().chars().next()?;
            (first.is_whitespace() || first == '\u{180e}').then_some(first.len_utf8())
        }
        _ => None,
    }
}

fn word_length(text: &[u8]) -> usize {
    let ends_word = |&index: &usize| match text[index] {
        0x80.. => blank_length(&text[index..]).is_some(),
        byte => !is_ascii_word_byte(byte),
    };
    (0..text.len()).find(ends_word).unwrap_or(text.len())
}

/// A number swallows the letters, dots and exponent signs after it: `2d.h` is one token.
fn number_length(text: &[u8]) -> usize {
    let mut length = 1;
    loop {
        length += word_length(&text[length..]);
        match text[length - 1..] {
            [_, b'.', ..] | [b'e' | b'E' | b'p' | b'P', b'+' | b'-', ..] => length += 1,
            _ => return length,
        }
    }
}
