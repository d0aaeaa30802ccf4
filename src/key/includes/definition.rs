//! One macro's definition, as parameters and a body of tokens.

use super::limits::Budget;
use super::tokens::{Token, Tokens};
use crate::common::outcome::Reason;

pub(super) struct Definition<'a> {
    /// `None` for an object-like macro.
    pub parameters: Option<Vec<Token<'a>>>,
    /// Whether the last parameter takes all remaining arguments.
    pub variadic: bool,
    pub body: Vec<Token<'a>>,
}

impl<'a> Definition<'a> {
    /// Parses what follows the name. A malformed one would fail the build, so any result will do.
    pub fn parse(text: &'a [u8], budget: &mut Budget) -> Result<Self, Reason> {
        budget.spend(text.len())?;
        let mut tokens = Tokens(text);
        let mut variadic = false;
        let parameters = text.starts_with(b"(").then(|| {
            let mut names = Vec::new();
            let mut named = false;
            for mut token in tokens.by_ref().take_while(|token| !token.is(")")) {
                variadic = token.is("...");
                if variadic && !named {
                    token.text = b"__VA_ARGS__".into();
                }
                named = token.is_identifier();
                names.extend(named.then_some(token));
            }
            names
        });
        let body = tokens.map(|token| budget.spend(0).map(|()| token));
        Ok(Self {
            parameters,
            variadic,
            body: body.collect::<Result<_, _>>()?,
        })
    }

    pub fn parameter(&self, token: &Token) -> Option<usize> {
        let parameters = self.parameters.as_ref()?;
        parameters.iter().position(|name| name.text == token.text)
    }
}
