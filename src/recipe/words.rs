//! Splits an option string into words, in any of the ways that drivers do.

use std::mem;

use crate::common::system;

/// One way to split options.
#[derive(Clone, Copy)]
pub(crate) struct Dialect {
    quotes: Quotes,
    marks: Marks,
    escapes: Escapes,
}

/// Which quotes hold a word together.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Quotes {
    None,
    Double,
    Both,
    /// Those that are closed again. An apostrophe must also start a value, unlike that in
    /// `/home/o'brien`.
    Paired,
}

/// What becomes of the quotation marks themselves.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Marks {
    Kept,
    Dropped,
    EndWord,
}

/// What a backslash does.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Escapes {
    Nothing,
    /// It is dropped, and the next character loses its meaning. Not so between apostrophes.
    Anything,
    /// Outside quotes it holds a space or a double quote in the word, and is kept.
    SpaceOrQuote,
}

impl Dialect {
    /// How clstash reads options. Every word stays as it was typed.
    pub const OURS: Self = Self {
        quotes: Quotes::Paired,
        marks: Marks::Kept,
        escapes: match system::BACKSLASH_SEPARATES_FOLDERS {
            true => Escapes::Nothing,
            false => Escapes::SpaceOrQuote,
        },
    };

    pub const SHELL: Self = Self {
        quotes: Quotes::Both,
        marks: Marks::Dropped,
        escapes: Escapes::Anything,
    };

    /// Every way that a driver may have.
    pub fn of_drivers() -> impl Iterator<Item = Self> {
        let all = [Quotes::None, Quotes::Double, Quotes::Both].map(|quotes| {
            [Marks::Kept, Marks::Dropped, Marks::EndWord].map(|marks| {
                [Escapes::Nothing, Escapes::Anything].map(|escapes| Self {
                    quotes,
                    marks,
                    escapes,
                })
            })
        });
        all.into_iter().flatten().flatten()
    }

    /// Whether it reads quotes, and leaves them out of the word that they hold together.
    pub fn drops_quotes(self) -> bool {
        self.quotes != Quotes::None && self.marks == Marks::Dropped
    }

    pub fn split(self, text: &str) -> Vec<String> {
        let (mut words, mut word, mut open) = (Vec::new(), String::new(), None);
        let mut characters = text.chars();
        while let Some(character) = characters.next() {
            let rest = characters.as_str();
            let is_mark = match open {
                Some(quote) => quote == character,
                None => self.opens_quote(character, &word, rest),
            };
            match (character, self.escapes) {
                _ if is_mark => {
                    open = open.xor(Some(character));
                    match self.marks {
                        Marks::Kept => word.push(character),
                        Marks::Dropped => {}
                        Marks::EndWord => words.push(mem::take(&mut word)),
                    }
                }
                ('\\', Escapes::Anything) if open != Some('\'') => word.extend(characters.next()),
                ('\\', Escapes::SpaceOrQuote) if open.is_none() && rest.starts_with([' ', '"']) => {
                    word.push(character);
                    word.extend(characters.next());
                }
                (' ' | '\t'..='\r', _) if open.is_none() => words.push(mem::take(&mut word)),
                _ => word.push(character),
            }
        }
        words.push(word);
        words.retain(|word| !word.is_empty());
        words
    }

    /// Whether `character`, which comes between `word` and `rest`, starts a quotation.
    fn opens_quote(self, character: char, word: &str, rest: &str) -> bool {
        let starts_value = || word.is_empty() || word.ends_with('=') || word == "-I";
        match (self.quotes, character) {
            (Quotes::Double | Quotes::Both, '"') | (Quotes::Both, '\'') => true,
            (Quotes::Paired, '"') => rest.contains('"'),
            (Quotes::Paired, '\'') => starts_value() && rest.contains('\''),
            _ => false,
        }
    }
}
