//! Works out every name that a computed include may have.
//!
//! The operand is expanded once for each combination of its macros' definitions. Blanks end up
//! in names, so they are tracked by clang's rules.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::mem;

use super::definition::Definition;
use super::limits::{self, Budget, MAX_DEPTH, MAX_NAME};
use super::macros::Macros;
use super::outline::{Computed, Request, quoted_name};
use super::tokens::{Token, Tokens, stringify};
use super::unsettled;
use crate::common::outcome::Reason;

/// Adds the names to `found`. An expansion that is no name would fail the build, and adds none.
///
/// Each word that is looked up as a macro is added to `words`. The names hold only if the driver
/// defines none of those.
pub(super) fn names<'a>(
    computed: &'a Computed,
    macros: &Macros<'a>,
    budget: &mut Budget,
    found: &mut Vec<Request>,
    words: &mut BTreeSet<Vec<u8>>,
) -> Result<(), Reason> {
    let mut expander = Expander {
        macros,
        budget,
        words,
        choices: Vec::new(),
        chosen: BTreeMap::new(),
        active: Vec::new(),
    };
    loop {
        expander.budget.spend(computed.operand.len())?;
        let tokens = Tokens(&computed.operand).map(|token| expander.paid_for(token));
        let tokens = tokens.collect::<Result<_, _>>()?;
        if let Some((name, angled)) = header_name(&expander.expand(tokens)?)? {
            let next = computed.next;
            found.push(Request { name, angled, next });
        }
        if !expander.next_combination() {
            return Ok(());
        }
    }
}

fn header_name(tokens: &[Token]) -> Result<Option<(Vec<u8>, bool)>, Reason> {
    let (name, angled) = match tokens {
        [open, rest @ ..] if open.is("<") => {
            if rest.iter().rev().skip(1).any(|token| token.is(">")) {
                return Err(unsettled("has text after its name"));
            }
            let mut name = Vec::new();
            for token in rest {
                name.extend(token.spaced.then_some(b' '));
                name.extend_from_slice(&token.text);
            }
            (name.strip_suffix(b">").map(<[u8]>::to_vec), true)
        }
        [first, ..] => (quoted_name(&first.text).map(<[u8]>::to_vec), false),
        [] => (None, false),
    };
    if name.as_ref().is_some_and(|name| name.len() > MAX_NAME) {
        return Err(limits::past(format!(
            "gives a name of over {MAX_NAME} bytes"
        )));
    }
    Ok(name
        .filter(|name| !name.is_empty())
        .map(|name| (name, angled)))
}

/// Input still to be read, last item first.
type Pending<'a> = Vec<Item<'a>>;

enum Item<'a> {
    Token(Token<'a>),
    /// The end of the innermost active macro, which may leave a blank for the next token.
    End {
        spaced: bool,
    },
}

/// A run of tokens that is being expanded: the operand, or an argument of a call in the level
/// before. Levels are kept on the heap, since the app's thread may have a tiny stack.
struct Level<'a> {
    pending: Pending<'a>,
    output: Vec<Token<'a>>,
}

/// A use of a macro, which waits for its arguments to be expanded.
struct Call<'a> {
    name: &'a [u8],
    spaced: bool,
    definition: Definition<'a>,
    arguments: Vec<Vec<Token<'a>>>,
    /// The arguments that are still to be expanded, by index, last first.
    waiting: Vec<usize>,
    /// One for each place in the body that takes an expanded argument.
    expanded: VecDeque<Vec<Token<'a>>>,
}

impl<'a> Level<'a> {
    fn of(tokens: Vec<Token<'a>>) -> Self {
        Self {
            pending: tokens.into_iter().rev().map(Item::Token).collect(),
            output: Vec::new(),
        }
    }
}

struct Expander<'a, 'b> {
    macros: &'b Macros<'a>,
    budget: &'b mut Budget,
    words: &'b mut BTreeSet<Vec<u8>>,
    /// For each macro in the order met: the meaning taken, and how many it has.
    choices: Vec<(usize, usize)>,
    /// The meaning of each macro met so far in this combination.
    chosen: BTreeMap<&'a [u8], usize>,
    active: Vec<&'a [u8]>,
}

impl<'a> Expander<'a, '_> {
    /// Steps the choices like an odometer. False once all were tried.
    fn next_combination(&mut self) -> bool {
        self.chosen.clear();
        self.active.clear();
        while let Some((taken, count)) = self.choices.pop() {
            if taken + 1 < count {
                self.choices.push((taken + 1, count));
                return true;
            }
        }
        false
    }

    fn paid_for(&mut self, token: Token<'a>) -> Result<Token<'a>, Reason> {
        self.budget.spend(token.text.len()).map(|()| token)
    }

    /// The macro that a token names in this combination.
    fn meaning(&mut self, token: &Token) -> Result<Option<(&'a [u8], Definition<'a>)>, Reason> {
        if token.frozen || !token.is_identifier() {
            return Ok(None);
        }
        if !self.words.contains(&*token.text) {
            self.words.insert(token.text.to_vec());
        }
        let Some((name, meanings)) = self.macros.get(&token.text) else {
            return Ok(None);
        };
        let met = self.chosen.len();
        let taken = *self.chosen.entry(name).or_insert_with(|| {
            if met == self.choices.len() {
                let count = meanings.definitions.len() + usize::from(!meanings.always_defined);
                self.choices.push((0, count));
            }
            self.choices[met].0
        });
        let Some(text) = meanings.definitions.get(taken) else {
            return Ok(None);
        };
        Ok(Some((name, Definition::parse(text, self.budget)?)))
    }

    fn read(&mut self, pending: &mut Pending<'a>) -> Option<Token<'a>> {
        let mut carried_blank = false;
        loop {
            match pending.pop()? {
                Item::End { spaced } => {
                    self.active.pop();
                    carried_blank |= spaced;
                }
                Item::Token(mut token) => {
                    token.spaced |= carried_blank;
                    token.frozen |= self.active.contains(&&*token.text);
                    return Some(token);
                }
            }
        }
    }

    fn expand(&mut self, tokens: Vec<Token<'a>>) -> Result<Vec<Token<'a>>, Reason> {
        let (mut level, mut outer) = (Level::of(tokens), Vec::<(Level, Call)>::new());
        loop {
            let mut call = match self.next_call(&mut level, outer.len())? {
                Some(call) => call,
                None => {
                    let Some((caller, mut call)) = outer.pop() else {
                        return Ok(level.output);
                    };
                    let argument = mem::replace(&mut level, caller).output;
                    call.expanded.push_back(argument);
                    call
                }
            };
            if let Some(index) = call.waiting.pop() {
                let argument = Level::of(self.copy(&call.arguments, index)?);
                outer.push((mem::replace(&mut level, argument), call));
                continue;
            }
            let (mut body, mut spaced) = self.substitute(&mut call)?;
            match body.first_mut() {
                Some(first) => first.spaced = call.spaced,
                None => spaced |= call.spaced,
            }
            self.active.push(call.name);
            level.pending.push(Item::End { spaced });
            let body = body.into_iter().rev();
            level.pending.extend(body.map(Item::Token));
        }
    }

    /// Moves tokens to the output up to the next use of a macro. `None` at the level's end.
    fn next_call(
        &mut self,
        level: &mut Level<'a>,
        depth: usize,
    ) -> Result<Option<Call<'a>>, Reason> {
        let Level { pending, output } = level;
        // Only a name in angle brackets goes on past its first token.
        while (depth > 0 || output.first().is_none_or(|first| first.is("<")))
            && let Some(token) = self.read(pending)
        {
            if depth + self.active.len() > MAX_DEPTH {
                return Err(limits::past(format!("nests macros over {MAX_DEPTH} deep")));
            }
            if output.last().is_some_and(|last| last.is("\\")) && is_escaped_letter(&token) {
                return Err(unsettled("has an escape in an identifier"));
            }
            let Some((name, definition)) = self.meaning(&token)? else {
                output.push(token);
                continue;
            };
            let arguments = match &definition.parameters {
                None => Vec::new(),
                Some(parameters) if opens_call(pending) => {
                    let most = if definition.variadic {
                        parameters.len()
                    } else {
                        usize::MAX
                    };
                    self.read_arguments(pending, most)
                }
                Some(_) => {
                    output.push(token);
                    continue;
                }
            };
            let lookups = definition.parameters.as_ref().map_or(0, Vec::len);
            self.budget.spend(lookups * definition.body.len())?;
            let places = (0..definition.body.len()).rev();
            return Ok(Some(Call {
                name,
                spaced: token.spaced,
                waiting: Vec::from_iter(places.filter_map(|at| expanded_at(&definition, at))),
                expanded: VecDeque::new(),
                definition,
                arguments,
            }));
        }
        Ok(None)
    }

    fn copy(
        &mut self,
        arguments: &[Vec<Token<'a>>],
        index: usize,
    ) -> Result<Vec<Token<'a>>, Reason> {
        let tokens = arguments.get(index).into_iter().flatten();
        tokens.map(|token| self.paid_for(token.clone())).collect()
    }

    /// Reads a bracketed list of at most `most` arguments: the last takes any further commas.
    fn read_arguments(&mut self, pending: &mut Pending<'a>, most: usize) -> Vec<Vec<Token<'a>>> {
        self.read(pending);
        let (mut arguments, mut current, mut depth) = (Vec::new(), Vec::new(), 0usize);
        while let Some(token) = self.read(pending) {
            match &*token.text {
                b")" if depth == 0 => break,
                b"," if depth == 0 && arguments.len() + 1 < most => {
                    arguments.push(mem::take(&mut current));
                    continue;
                }
                b"(" => depth += 1,
                b")" => depth -= 1,
                _ => {}
            }
            current.push(token);
        }
        arguments.push(current);
        arguments
    }

    /// The body with its arguments put in, and whether it ends in a blank.
    fn substitute(&mut self, call: &mut Call<'a>) -> Result<(Vec<Token<'a>>, bool), Reason> {
        let (definition, arguments) = (&call.definition, &call.arguments);
        let argument = |token: &Token| {
            let index = definition.parameter(token)?;
            Some(arguments.get(index).map_or(&[][..], Vec::as_slice))
        };
        let mut output: Vec<Token> = Vec::new();
        let (mut spaced, mut pasting, mut has_left_side) = (false, false, false);
        let mut body = definition.body.iter().enumerate().peekable();
        while let Some((index, token)) = body.next() {
            self.budget.spend(0)?;
            if token.is_paste() {
                pasting = true;
                continue;
            }
            spaced |= token.spaced && index > 0 && !pasting;
            let following = body.peek().map(|&(_, following)| following);
            let stringified = following
                .filter(|_| token.is_stringify())
                .and_then(argument);
            let piece = if let Some(tokens) = stringified {
                body.next();
                vec![stringify(tokens)]
            } else if expanded_at(definition, index).is_some() {
                call.expanded.pop_front().unwrap_or_default()
            } else if let Some(parameter) = definition.parameter(token) {
                self.copy(arguments, parameter)?
            } else if token.is("__VA_OPT__") {
                return Err(unsettled("uses __VA_OPT__"));
            } else {
                vec![token.clone()]
            };
            let joins = mem::take(&mut pasting).then_some(has_left_side);
            has_left_side = joins == Some(true) || !piece.is_empty();
            let mut piece = piece.into_iter();
            if let Some(left) = output.last_mut().filter(|_| joins == Some(true)) {
                if left.is(",") {
                    return Err(unsettled(
                        "pastes onto a comma, which compilers do differently",
                    ));
                }
                if let Some(right) = piece.next() {
                    self.budget.spend(left.text.len() + right.text.len())?;
                    left.text.to_mut().extend_from_slice(&right.text);
                    left.frozen = false;
                }
            } else if let Some(mut first) = piece.next() {
                first.spaced = mem::take(&mut spaced);
                output.push(self.paid_for(first)?);
            }
            output.extend(piece);
        }
        Ok((output, spaced))
    }
}

/// The parameter at this place in a body, unless `#` or `##` takes it as it was written.
fn expanded_at(definition: &Definition, at: usize) -> Option<usize> {
    let (before, after) = (definition.body[..at].last(), definition.body.get(at + 1));
    let is_operand = before.is_some_and(|token| token.is_paste() || token.is_stringify())
        || after.is_some_and(Token::is_paste);
    let parameter = definition.parameter(&definition.body[at]);
    parameter.filter(|_| !is_operand)
}

fn opens_call(pending: &Pending) -> bool {
    let next = pending.iter().rev().find_map(|item| match item {
        Item::Token(token) => Some(token),
        Item::End { .. } => None,
    });
    next.is_some_and(|token| token.is("("))
}

/// Whether the token, after a backslash, spells a character by its code, as in `\u00e9`.
fn is_escaped_letter(token: &Token) -> bool {
    matches!(*token.text, [b'u' | b'U', a, b, ..] if a.is_ascii_hexdigit() && b.is_ascii_hexdigit())
}
