//! Works out whether `##` can join a program's words into a given name, such as `__TIME__`.
//!
//! Nothing is expanded. A word may be pasted if it stands in a call that leads to a `##`, or in
//! the body of a macro that such words name. A name may be made if those words can spell it.
//!
//! This reads every token, so it is done only for a program that has the first piece of a name.

use std::collections::BTreeSet;
use std::mem;

use memchr::memchr_iter;

use super::code::Code;
use super::definition::Definition;
use super::limits::Budget;
use super::tokens::{Token, Tokens, is_ascii_word_byte, split_word};
use crate::common::outcome::Reason;

type Words = BTreeSet<Vec<u8>>;

/// Stands among the words of a macro or call that pastes.
const PASTE: &[u8] = b"##";

/// The macros of a program, and the calls of them.
#[derive(Default)]
pub(super) struct Uses {
    /// Each definition's name, and the words of its body that are not parameters.
    macros: Vec<(Vec<u8>, Words)>,
    /// Each word outside all brackets, together with the words in the brackets after it. The flag
    /// says that it stands in a condition.
    calls: BTreeSet<(Words, bool)>,
    /// Set if brackets do not pair up, so that no call has a known end.
    is_unbalanced: bool,
}

/// The words that may be operands of `##`.
pub(super) struct Pieces(Words);

impl Uses {
    /// Adds what follows one `#define`.
    pub fn add_definition(&mut self, line: &[u8], budget: &mut Budget) -> Result<(), Reason> {
        let (name, text) = split_word(line);
        let definition = Definition::parse(text, budget)?;
        let (mut words, mut depth) = (Words::new(), 0_isize);
        for (index, token) in definition.body.iter().enumerate() {
            depth += isize::from(token.is("(")) - isize::from(token.is(")"));
            self.is_unbalanced |= depth < 0;
            if definition.parameter(token).is_none() {
                add_word(&mut words, token, definition.body.get(index + 1));
            }
        }
        self.is_unbalanced |= depth != 0;
        self.macros.push((name.to_vec(), words));
        Ok(())
    }

    /// Adds the calls in a text whose lines are joined. Its definitions are left out.
    pub fn add_calls(&mut self, text: &[u8], budget: &mut Budget) -> Result<(), Reason> {
        let mut tokens = Tokens(text).peekable();
        let (mut call, mut depth) = (<(Words, bool)>::default(), 0_usize);
        let mut in_condition = false;
        let ends_line = |token: &Token| token.is("\n") || token.is("\r");
        while let Some(token) = tokens.next() {
            let next = tokens.peek();
            let starts = |name| token.is_stringify() && next.is_some_and(|next| next.is(name));
            if starts("define") {
                tokens.find(ends_line);
                continue;
            }
            in_condition = starts("if") || starts("elif") || (in_condition && !ends_line(&token));
            if token.is_identifier() {
                budget.spend(0)?;
                if depth == 0 {
                    self.calls.insert(mem::take(&mut call));
                }
                call.1 |= in_condition;
            }
            add_word(&mut call.0, &token, next);
            self.is_unbalanced |= token.is(")") && depth == 0;
            depth = (depth + usize::from(token.is("("))).saturating_sub(usize::from(token.is(")")));
        }
        self.is_unbalanced |= depth > 0;
        self.calls.insert(call);
        Ok(())
    }

    /// The words that may be pasted: anywhere, or only while a condition is evaluated.
    pub fn pieces(&self, in_conditions: bool, budget: &mut Budget) -> Result<Pieces, Reason> {
        let mut pasters = Words::from([PASTE.to_vec()]);
        self.grow(&mut pasters, budget, |pasters, name, body| {
            if !body.is_disjoint(pasters) {
                pasters.insert(name.to_vec());
            }
        })?;
        let mut pieces = Words::new();
        for (words, in_condition) in &self.calls {
            let may_paste = self.is_unbalanced || !words.is_disjoint(&pasters);
            if may_paste && (*in_condition || !in_conditions) {
                pieces.extend(words.iter().cloned());
            }
        }
        self.grow(&mut pieces, budget, |pieces, name, body| {
            if !body.is_subset(pieces) && spells(name, |piece| pieces.contains(piece)) {
                pieces.extend(body.iter().cloned());
            }
        })?;
        Ok(Pieces(pieces))
    }

    /// Shows every macro to `add`, again and again until `words` stops growing.
    fn grow(
        &self,
        words: &mut Words,
        budget: &mut Budget,
        add: impl Fn(&mut Words, &[u8], &Words),
    ) -> Result<(), Reason> {
        loop {
            let known = words.len();
            for (name, body) in &self.macros {
                budget.spend(name.len())?;
                add(words, name, body);
            }
            if words.len() == known {
                return Ok(());
            }
        }
    }
}

impl Pieces {
    /// Whether two or more of them, joined, give `name`.
    pub fn can_make(&self, name: &str) -> bool {
        let is_piece = |piece: &[u8]| piece.len() < name.len() && self.0.contains(piece);
        spells(name.as_bytes(), is_piece)
    }
}

fn add_word(words: &mut Words, token: &Token, next: Option<&Token>) {
    // A call of a reserved name may be a call of a driver's macro that pastes.
    let calls_driver = matches!(*token.text, [b'_', b'_' | b'A'..=b'Z', ..])
        && !token.is("__attribute__")
        && next.is_some_and(|next| next.is("("));
    if token.is_paste() || calls_driver {
        words.insert(PASTE.to_vec());
    }
    if token.is_identifier() {
        words.insert(token.text.to_vec());
    }
}

/// Whether `name` can be cut into pieces. Digits are always at hand, as from `__LINE__`.
fn spells(name: &[u8], is_piece: impl Fn(&[u8]) -> bool) -> bool {
    let mut cuts = vec![0];
    for end in 1..=name.len() {
        let fits = |&start: &usize| name[start].is_ascii_digit() || is_piece(&name[start..end]);
        if cuts.iter().any(fits) {
            cuts.push(end);
        }
    }
    cuts.last() == Some(&name.len())
}

/// Whether the code has `_` as a word by itself, which is the shortest first piece of a builtin.
pub(super) fn has_lone_underscore(text: &[u8]) -> bool {
    const BLOCK: usize = 512;
    let mut code = Code::new(text);
    let is_in_word = |at: usize| text.get(at).copied().is_some_and(is_ascii_word_byte);
    (0..text.len()).step_by(BLOCK).any(|start| {
        let block = &text[start..];
        block
            .first_chunk::<{ BLOCK + 1 }>()
            .is_none_or(may_have_word_ending_in_underscore)
            && memchr_iter(b'_', &block[..block.len().min(BLOCK)])
                .map(|offset| start + offset)
                .any(|at| !is_in_word(at.wrapping_sub(1)) && !is_in_word(at + 1) && code.holds(at))
    })
}

/// Underscores are too many to stop at: hashcat has 84,000 for each kernel. This loop has no
/// branch, so that it compiles to vector instructions. Whatever can follow the left operand of
/// `##` is a byte below `0`, or is not ASCII.
fn may_have_word_ending_in_underscore<const N: usize>(block: &[u8; N]) -> bool {
    let (mut found, mut at) = (false, 0);
    while at < N - 1 {
        found |= (block[at] == b'_') & ((block[at + 1] as i8) < b'0' as i8);
        at += 1;
    }
    found
}
