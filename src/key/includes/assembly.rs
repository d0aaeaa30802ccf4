//! Finds inline assembly that may tell the assembler to read a file.

use memchr::{memchr_iter, memmem};

use super::code::Code;
use super::tokens::{Token, Tokens, is_ascii_word_byte, split_word};

/// Assemblers take these in any case.
const DIRECTIVES: [&[u8]; 2] = [b".include", b".incbin"];
const KEYWORDS: [&[u8]; 3] = [b"asm", b"__asm", b"__asm__"];
const QUALIFIERS: [&str; 4] = ["volatile", "__volatile", "__volatile__", "inline"];

/// What is known of a text's inline assembly, from the least to the most worrying.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Assembly {
    /// There is none, or all of it is written out in literals and reads no file.
    #[default]
    Harmless,
    /// Some of it comes from macros, and so may come from anywhere in the program.
    Computed,
    ReadsFiles,
}

impl Assembly {
    pub fn of(text: &[u8]) -> Self {
        let mut code = Code::new(text);
        let statements = memmem::find_iter(text, b"asm").filter_map(|at| {
            let before = text[..at].iter().rev().take(3);
            let start = at - before.take_while(|&&byte| is_ascii_word_byte(byte)).count();
            let (word, rest) = split_word(&text[start..]);
            (KEYWORDS.contains(&word) && code.holds(at)).then_some(rest)
        });
        let judge = |rest| match written_template(rest) {
            Some(template) if has_directive(&template) => Self::ReadsFiles,
            Some(_) => Self::Harmless,
            None => Self::Computed,
        };
        statements.map(judge).max().unwrap_or_default()
    }
}

/// Whether macros could make a directive that reads a file out of something in this text: a
/// literal that holds its start, or a dot that `#` can turn into a literal.
pub(super) fn has_makings_of_directive(text: &[u8]) -> bool {
    let in_literal = |literal: &[u8]| {
        let content = content_of(literal);
        let is_separator = |byte: &u8| byte.is_ascii_whitespace() || b";:{".contains(byte);
        let last = content.rsplit(is_separator).next().unwrap_or_default();
        has_directive(&content)
            || (!last.is_empty() && DIRECTIVES.iter().any(|name| name.starts_with(last)))
    };
    let mut code = Code::new(text);
    Code::strings(text).any(in_literal)
        || memchr_iter(b'.', text).any(|at| may_start_directive(text, at) && code.holds(at))
}

/// Rules out the dots of C: in a number, an ellipsis, a member's access and a designator.
fn may_start_directive(text: &[u8], dot: usize) -> bool {
    let (word, rest) = split_word(&text[dot + 1..]);
    if (DIRECTIVES.iter()).any(|name| name[1..].eq_ignore_ascii_case(word)) {
        return true;
    }
    let follows_value = (text[..dot].trim_ascii_end().last())
        .is_some_and(|&byte| is_ascii_word_byte(byte) || b")].".contains(&byte));
    let is_number = word.first().is_some_and(u8::is_ascii_digit);
    !follows_value && !is_number && !matches!(rest.trim_ascii_start(), [b'=' | b'.' | b'[', ..])
}

/// The template of the statement whose keyword comes before `rest`, if it is only literals.
fn written_template(rest: &[u8]) -> Option<Vec<u8>> {
    let is_line_end = |token: &Token| token.is("\n") || token.is("\r");
    let mut tokens = Tokens(rest).filter(|token| !is_line_end(token));
    let is_qualifier = |token: &Token| QUALIFIERS.iter().any(|name| token.is(name));
    let opening = tokens.find(|token| !is_qualifier(token))?;
    let mut template = opening.is("(").then(Vec::new)?;
    loop {
        let token = tokens.next()?;
        match *token.text {
            [b'"', ..] => template.extend(content_of(&token.text)),
            [b':' | b')'] => return Some(template),
            _ => return None,
        }
    }
}

fn has_directive(content: &[u8]) -> bool {
    let has = |name: &&[u8]| content.windows(name.len()).any(|part| part == *name);
    DIRECTIVES.iter().any(has)
}

/// The bytes that a string literal stands for, in lower case. An escape that is not a number,
/// such as `\n`, becomes a blank.
fn content_of(literal: &[u8]) -> Vec<u8> {
    let mut rest = literal[1..].strip_suffix(b"\"").unwrap_or(&literal[1..]);
    let mut content = Vec::with_capacity(rest.len());
    while let Some((&first, tail)) = rest.split_first() {
        let (byte, tail) = match (first, tail) {
            (b'\\', [b'x', digits @ ..]) => split_number(digits, 16, usize::MAX),
            (b'\\', [b'0'..=b'7', ..]) => split_number(tail, 8, 3),
            (b'\\', [_, tail @ ..]) => (b' ', tail),
            _ => (first, tail),
        };
        content.push(byte.to_ascii_lowercase());
        rest = tail;
    }
    content
}

fn split_number(text: &[u8], radix: u8, most_digits: usize) -> (u8, &[u8]) {
    let digit = |&byte: &u8| char::from(byte).to_digit(radix.into());
    let digits = text.iter().take(most_digits).map_while(digit);
    let add = |value: u8, digit| value.wrapping_mul(radix).wrapping_add(digit as u8);
    (digits.clone().fold(0, add), &text[digits.count()..])
}
