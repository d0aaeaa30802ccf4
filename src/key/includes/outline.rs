//! What one text asks of the preprocessor, in all its branches.

use std::collections::BTreeSet;

use memchr::{memchr_iter, memchr2_iter, memmem};

use super::assembly::Assembly;
use super::builtins::Builtin;
use super::code::{Code, end_of_line, literal_length};
use super::limits::{self, MAX_LOOKUPS, MAX_NAME};
use super::tokens::{Tokens, is_ascii_word_byte, skip_blanks, split_word};
use super::{pasting, splice, unsettled};
use crate::common::outcome::Reason;

/// A header's name, and how it is searched for.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Request {
    pub name: Vec<u8>,
    pub angled: bool,
    /// `#include_next`, which goes on from where its own file was found.
    pub next: bool,
}

/// An include whose name comes from macros.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Computed {
    pub operand: Vec<u8>,
    pub next: bool,
}

/// What follows `#include`.
pub(super) enum Operand {
    Name(Request),
    Computed(Computed),
}

impl Operand {
    /// `None` if it is malformed, which fails the build wherever its branch is taken.
    pub fn parse(operand: &[u8], next: bool) -> Option<Self> {
        let operand = skip_blanks(operand);
        let (name, angled) = match operand {
            [] => return None,
            [b'"', ..] => (quoted_name(operand)?, false),
            [b'<', rest @ ..] => (&rest[..rest.iter().position(|&byte| byte == b'>')?], true),
            _ => {
                let operand = operand.to_vec();
                return Some(Self::Computed(Computed { operand, next }));
            }
        };
        let name = Some(name.to_vec()).filter(|name| !name.is_empty())?;
        Some(Self::Name(Request { name, angled, next }))
    }
}

#[derive(Default)]
pub(super) struct Outline {
    pub requests: BTreeSet<Request>,
    pub computed: BTreeSet<Computed>,
    /// What follows each `#define`, unparsed: few programs need it.
    pub defines: Lines,
    pub undefines: Lines,
    pub pragma_once: bool,
    pub imports: bool,
    pub uses_paths: bool,
    /// It has a word that `##` could make into the name of a builtin, such as `__TI`.
    pub starts_builtin: bool,
    pub assembly: Assembly,
    /// The reason's text is the rest of a sentence about the file, such as "uses `__TIME__`".
    pub doubt: Option<Reason>,
    tests_for_headers: bool,
}

/// Many short texts in one allocation.
#[derive(Default)]
pub(super) struct Lines(Vec<u8>);

impl Lines {
    fn push(&mut self, line: &[u8]) {
        let start = self.0.len();
        self.0.extend_from_slice(line);
        // Any newline is inside a comment.
        for newline in memchr_iter(b'\n', line) {
            self.0[start + newline] = b'\r';
        }
        self.0.push(b'\n');
    }

    /// The lines whose first word is `wanted`.
    pub fn about(&self, wanted: impl Fn(&[u8]) -> bool) -> Self {
        let mut kept = Self::default();
        let lines = self.iter().filter(|line| wanted(split_word(line).0));
        lines.for_each(|line| kept.push(line));
        kept
    }

    pub fn iter(&self) -> impl Iterator<Item = &[u8]> {
        let mut start = 0;
        memchr_iter(b'\n', &self.0)
            .map(move |end| &self.0[std::mem::replace(&mut start, end + 1)..end])
    }
}

impl Outline {
    pub fn of(text: &[u8], cplusplus: bool) -> Self {
        let mut outline = Self::default();
        splice::read_joined(text, |piece| {
            outline.read_builtins(piece);
            outline.read_directives(piece);
            if cplusplus && has_cplusplus_literal(piece) {
                outline.suspect(unsettled("has a raw string or a digit separator"));
            }
        });
        outline
    }

    fn suspect(&mut self, reason: Reason) {
        self.doubt.get_or_insert(reason);
    }

    /// Finds the names through which the clock, paths and other files reach a program.
    fn read_builtins(&mut self, text: &[u8]) {
        let mut code = Code::new(text);
        for start in memmem::find_iter(text, b"__") {
            if start > 0 && is_ascii_word_byte(text[start - 1]) {
                continue;
            }
            let word = text[start..]
                .split(|&byte| !is_ascii_word_byte(byte))
                .next();
            let word = word.unwrap_or_default();
            if !Builtin::may_start_with(word) || !code.holds(start) {
                continue;
            }
            match Builtin::named(word) {
                Some(Builtin::Clock | Builtin::EmbedTest) => {
                    self.suspect(unsettled(format!("uses {}", word.escape_ascii())));
                }
                Some(Builtin::Path) => self.uses_paths = true,
                Some(Builtin::HeaderTest) => self.tests_for_headers = true,
                Some(Builtin::Assembly) => {}
                None => self.starts_builtin = true,
            }
        }
        self.starts_builtin = self.starts_builtin || pasting::has_lone_underscore(text);
        self.assembly = self.assembly.max(Assembly::of(text));
        if self.assembly == Assembly::ReadsFiles {
            self.suspect(unsettled("uses the assembler's .include or .incbin"));
        }
    }

    fn read_directives(&mut self, text: &[u8]) {
        for line in directives(text) {
            self.read_directive(line);
            if self.requests.len() + self.computed.len() > MAX_LOOKUPS {
                return;
            }
        }
    }

    fn read_directive(&mut self, line: &[u8]) {
        let (name, rest) = split_word(line);
        match name {
            b"include" | b"__include_macros" => self.read_operand(rest, false),
            b"include_next" => self.read_operand(rest, true),
            b"import" => {
                self.imports = true;
                self.read_operand(rest, false);
            }
            b"embed" => self.suspect(unsettled("uses #embed")),
            b"if" | b"elif" if self.tests_for_headers => self.read_condition(rest),
            b"define" => self.read_define(rest),
            b"undef" => self.undefines.push(rest),
            b"warning" => self.read_message(rest),
            b"pragma" => match split_word(rest) {
                (b"once", _) => self.pragma_once = true,
                (b"mark", message) => self.read_message(message),
                (b"GCC" | b"clang", rest) => {
                    if let (b"dependency", operand) = split_word(rest) {
                        self.read_operand(operand, false);
                    }
                }
                _ => {}
            },
            _ => {}
        }
    }

    fn read_define(&mut self, rest: &[u8]) {
        self.defines.push(rest);
        let is_test = |text: &[u8]| text.starts_with(b"__has_include");
        if self.tests_for_headers && Tokens(rest).skip(1).any(|token| is_test(&token.text)) {
            self.suspect(unsettled("uses __has_include inside a macro"));
        }
    }

    /// A message has no comments where its branch is taken, and has them where it is skipped.
    fn read_message(&mut self, message: &[u8]) {
        if end_of_line(message, 0) < message.len() {
            self.suspect(unsettled("has a message that opens a comment"));
        }
    }

    fn read_operand(&mut self, operand: &[u8], next: bool) {
        let request = match Operand::parse(operand, next) {
            Some(Operand::Name(request)) => request,
            Some(Operand::Computed(computed)) => {
                self.computed.insert(computed);
                return;
            }
            None => return,
        };
        let (name, operand) = (&request.name, skip_blanks(operand));
        if name.len() > MAX_NAME {
            return self.suspect(limits::past(format!(
                "names a header in over {MAX_NAME} bytes"
            )));
        }
        // As with a message, where a comment starts would depend on the branch.
        let has = |text: &[u8], part: &str| memmem::find(text, part.as_bytes()).is_some();
        if request.angled && ["/*", "//", "'", "\""].iter().any(|part| has(name, part)) {
            let line = &operand[..end_of_line(operand, 0)];
            if has(line, "/*") || self.tests_for_headers {
                self.suspect(unsettled("has a header name that may open a comment"));
            }
        }
        self.requests.insert(request);
    }

    /// Takes each `__has_include` of a condition as an include.
    fn read_condition(&mut self, condition: &[u8]) {
        let mut tokens = Tokens(condition);
        // For each open bracket, whether it may hold a macro's arguments.
        let mut brackets = Vec::new();
        let (mut calls, mut after_name, mut after_defined) = (0, false, false);
        while let Some(token) = tokens.next() {
            match &*token.text {
                b"(" => {
                    brackets.push(after_name);
                    calls += usize::from(after_name);
                }
                b")" => calls -= usize::from(brackets.pop() == Some(true)),
                b"__has_include" | b"__has_include_next" if !after_defined => {
                    match bracketed(&mut tokens).filter(|_| calls == 0) {
                        Some(operand) => self.read_operand(operand, token.text.ends_with(b"next")),
                        None => return self.suspect(unsettled("passes __has_include to a macro")),
                    }
                }
                _ => {}
            }
            after_defined = token.is("defined") || (after_defined && token.is("("));
            after_name = token.is_identifier() && !after_defined;
        }
    }
}

/// Each directive of a text whose lines are joined, without its `#`.
///
/// Any `#` in code is taken to start a directive. One in mid-line does not, but is too rare to
/// matter, and this way nothing that a compiler may skip before a `#` can hide one.
pub(super) fn directives(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    let (mut code, mut line_end) = (Code::new(text), 0);
    memchr2_iter(b'#', b'%', text).filter_map(move |mark| {
        let start = match text[mark..] {
            [b'#', ..] => mark + 1,
            [b'%', b':', ..] => mark + 2,
            _ => return None,
        };
        (mark >= line_end && code.holds(mark)).then(|| {
            line_end = code.line_end(start);
            &text[start..line_end]
        })
    })
}

/// The name in the string that the text starts with. Backslashes in it are kept.
pub(super) fn quoted_name(text: &[u8]) -> Option<&[u8]> {
    text[..literal_length(text)?]
        .strip_prefix(b"\"")?
        .strip_suffix(b"\"")
}

/// Takes a bracketed list from the tokens, and gives what follows its opening bracket.
pub(super) fn bracketed<'a>(tokens: &mut Tokens<'a>) -> Option<&'a [u8]> {
    tokens.next().filter(|token| token.is("("))?;
    let inside = tokens.0;
    let mut depth = 1;
    while depth > 0 {
        let token = tokens.next()?;
        depth = depth + usize::from(token.is("(")) - usize::from(token.is(")"));
    }
    Some(&inside[..inside.len() - tokens.0.len() - 1])
}

/// Whether C++ may see a literal start or end where C does not.
fn has_cplusplus_literal(text: &[u8]) -> bool {
    let mut code = Code::new(text);
    memchr2_iter(b'"', b'\'', text).any(|quote| {
        matches!(
            text[..=quote],
            [.., b'R', b'"'] | [.., b'0'..=b'9' | b'a'..=b'f' | b'A'..=b'F', b'\'']
        ) && code.holds(quote - 1)
    })
}
