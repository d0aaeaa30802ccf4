//! Macros that an app defines, kept from turning into options or further directives.

use crate::common::error::{Error, Result};
use crate::recipe::options::{BuildOption, needs_quotes};

pub(crate) struct Macro {
    /// The name, and the parameters if there are any.
    head: String,
    value: Option<String>,
}

impl Macro {
    pub fn new(head: &str, value: Option<&str>) -> Result<Self> {
        let (name, parameters) = head
            .trim()
            .split_at(head.trim().find('(').unwrap_or(head.trim().len()));
        let is_word = |c: char| c.is_alphanumeric() || c == '_';
        let is_name = name.chars().all(is_word) && name.starts_with(|c: char| !c.is_numeric());
        let list = parameters
            .strip_prefix('(')
            .and_then(|rest| rest.strip_suffix(')'));
        let is_list =
            list.is_some_and(|list| list.chars().all(|c| is_word(c) || ",. ".contains(c)));
        if !is_name || !(parameters.is_empty() || is_list) {
            return Err(Error::invalid(format!(
                "{head:?} is not the name of a macro"
            )));
        }
        if let Some(why) = value.and_then(would_spill) {
            return Err(Error::invalid(format!(
                "the value of the macro {name} {why}"
            )));
        }
        Ok(Self {
            head: format!("{name}{}", parameters.replace(' ', "")),
            value: value.map(|value| value.trim().to_owned()),
        })
    }

    pub fn name(&self) -> &str {
        self.head.split('(').next().unwrap_or_default()
    }

    /// As `-D`, unless some driver would split or alter it.
    pub fn as_option(&self) -> Option<BuildOption> {
        match &self.value {
            None => Some(BuildOption::Define(self.head.clone())),
            Some(value) if needs_quotes(value) => None,
            Some(value) => Some(BuildOption::Define(format!("{}={value}", self.head))),
        }
    }

    pub fn as_line(&self) -> String {
        format!(
            "#define {} {}\n",
            self.head,
            self.value.as_deref().unwrap_or("1")
        )
    }
}

/// How `value` would reach past its own line, if it would.
fn would_spill(value: &str) -> Option<&'static str> {
    if value.trim().contains(['\n', '\r', '\0']) {
        return Some("holds a line break or a NUL");
    }
    if ["\\", "??/"]
        .iter()
        .any(|splice| value.trim().ends_with(splice))
    {
        return Some("ends in a backslash");
    }
    let mut rest = value.as_bytes();
    loop {
        rest = match rest {
            [] | [b'/', b'/', ..] => return None,
            [b'/', b'*', comment @ ..] => match memchr::memmem::find(comment, b"*/") {
                Some(end) => &comment[end + 2..],
                None => return Some("opens a comment that it does not close"),
            },
            [quote @ (b'"' | b'\''), literal @ ..] => after_literal(literal, *quote),
            [_, others @ ..] => others,
        };
    }
}

fn after_literal(mut rest: &[u8], quote: u8) -> &[u8] {
    loop {
        rest = match rest {
            [] => return rest,
            [first, after @ ..] if *first == quote => return after,
            [b'\\', _, after @ ..] | [_, after @ ..] => after,
        };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_that_are_not_names_are_refused() {
        for head in ["", "A B", "A=1", "1A", "-w", "F(x", "F(x) y", "A\n#error"] {
            assert!(Macro::new(head, Some("1")).is_err(), "{head:?}");
        }
    }

    #[test]
    fn a_value_cannot_reach_past_its_line() {
        for value in ["1\n#error", "1 \\", "1 /* open", "a\0b"] {
            assert!(Macro::new("A", Some(value)).is_err(), "{value:?}");
        }
        for value in ["\"*/*\"", "1 /* closed */", "1 // /*", "7\n"] {
            assert!(Macro::new("A", Some(value)).is_ok(), "{value:?}");
        }
    }

    #[test]
    fn a_value_with_a_space_is_never_an_option() {
        let definition = Macro::new("F(x, y)", Some("x -DOTHER")).unwrap();
        assert_eq!(definition.as_option(), None);
        assert_eq!(definition.as_line(), "#define F(x,y) x -DOTHER\n");
    }
}
