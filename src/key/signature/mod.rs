//! The signature: readable text that holds all that can change a build's result.
//!
//! ```text
//! signature = line*
//! line      = tag [" " subject] " = " value "\n"
//! ```
//!
//! A backslash, a control character, and `=` in a subject are written `\xNN`, so no two lists
//! of fields give the same text. The key is the SHA-256 of the text.

mod explain;
mod field;
mod host;
mod machine;
mod source_change;

use std::fmt::Write;

pub(crate) use explain::{machine_change, nearest};
pub(crate) use field::Field;
pub(crate) use host::cpu_features;
pub(crate) use machine::machine_fields;
#[cfg(feature = "cli")]
pub use source_change::ONLY_NUMBERS;
pub(crate) use source_change::SourceChange;

use crate::common::digest::{Digest, Key};
use crate::recipe::{Input, Recipe};

/// The version of the signature and the archive. It changes only when their meaning does.
pub(crate) const FORMAT: u32 = 1;

/// The tags that describe the program rather than the machine that builds it.
const PROGRAM_TAGS: [&str; 5] = ["step", "option", "source", "constant", "include"];

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Signature {
    text: String,
    key: Key,
}

impl Signature {
    pub fn new(machine: &[Field], recipe: &Recipe, includes: &[Field], parts: &[Key]) -> Self {
        let format = Field::new("format", "", FORMAT.to_string());
        let program = program_fields(recipe, parts);
        let fields = [&format]
            .into_iter()
            .chain(machine)
            .chain(&program)
            .chain(includes);
        let mut text = String::with_capacity(4096);
        for Field {
            tag,
            subject,
            value,
        } in fields
        {
            text.push_str(tag);
            if !subject.is_empty() {
                text.push(' ');
                escape(&mut text, subject, b'=');
            }
            text.push_str(" = ");
            escape(&mut text, value, b'\\');
            text.push('\n');
        }
        Self::from_text(text)
    }

    pub fn from_text(text: String) -> Self {
        let key = Key::of(&text);
        Self { text, key }
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn key(&self) -> Key {
        self.key
    }

    pub fn fields(&self) -> impl Iterator<Item = Field> {
        self.text.lines().filter_map(|line| {
            let (head, value) = line.split_once(" = ")?;
            let (tag, subject) = head.split_once(' ').unwrap_or((head, ""));
            Some(Field::new(tag, unescape(subject), unescape(value)))
        })
    }

    /// The fields that say which platform, devices, compiler and OS this is for.
    pub fn machine(&self) -> Vec<Field> {
        let other =
            |tag: &str| PROGRAM_TAGS.contains(&tag) || matches!(tag, "part" | "format" | "binary");
        self.fields().filter(|field| !other(&field.tag)).collect()
    }

    /// Equal for all programs that are built on one machine.
    pub fn machine_digest(&self) -> Digest {
        machine_digest(&self.machine())
    }

    /// The digest of the source or the module, in hex. A link has none.
    pub fn source_digest(&self) -> Option<&str> {
        let line = self.text.lines().find(|line| line.starts_with("source "))?;
        line.rsplit(' ').next()
    }

    /// Whether it is that of a record, which is stored in an archive as an entry is.
    pub fn is_record(&self) -> bool {
        self.text.starts_with("record = ")
    }

    /// The variables that went into the key, each with its value.
    pub fn variables(&self) -> impl Iterator<Item = (String, String)> {
        let fields = self.fields().filter(|field| field.tag == "variable");
        fields.map(|field| (field.subject, field.value))
    }

    /// Equal for one program on any two machines, which is how a rebuild checks itself.
    pub fn program_digest(&self) -> Digest {
        Digest::of(self.program_lines())
    }

    /// The lines that do not depend on the machine.
    pub fn program_lines(&self) -> String {
        let lines = self.text.split_inclusive('\n');
        String::from_iter(lines.filter(|line| PROGRAM_TAGS.contains(&tag_of(line))))
    }

    /// The key that a program with these [lines](Self::program_lines) and `parts` has on this
    /// signature's machine.
    #[cfg(feature = "http")]
    pub fn key_with(&self, program_lines: &str, parts: &[Key]) -> Key {
        let lines = self.text.split_inclusive('\n');
        let machine = String::from_iter(lines.take_while(|line| tag_of(line) != "step"));
        let parts = String::from_iter(parts.iter().map(|key| format!("part = {key}\n")));
        Key::of([&machine, program_lines, &parts].concat())
    }
}

fn tag_of(line: &str) -> &str {
    line.split(' ').next().unwrap_or(line)
}

pub(crate) fn machine_digest(machine: &[Field]) -> Digest {
    Digest::of(format!("{machine:?}"))
}

fn program_fields(recipe: &Recipe, parts: &[Key]) -> Vec<Field> {
    let mut fields = vec![Field::new("step", "", recipe.step.name())];
    // What an include folder holds is in the include fields; where it lies does not matter.
    let options = recipe
        .options
        .iter()
        .filter(|option| !option.is_include_dir());
    fields.extend(options.map(|option| Field::new("option", "", option.to_string())));
    let typed = recipe.typed.iter();
    fields.extend(typed.map(|text| Field::new("option", "as typed", text.clone())));
    match &recipe.input {
        Input::Source { text, .. } => {
            fields.push(Field::new("source", "text", Digest::of(text).to_string()));
        }
        Input::Il { module, constants } => {
            fields.push(Field::new("source", "il", Digest::of(module).to_string()));
            let constant =
                |(id, value): (&u32, _)| Field::new("constant", id.to_string(), hex::encode(value));
            fields.extend(constants.iter().map(constant));
        }
        Input::Binaries(digest) => fields.push(Field::new("source", "binary", digest.to_string())),
        Input::Parts => fields.extend(
            parts
                .iter()
                .map(|key| Field::new("part", "", key.to_string())),
        ),
    }
    fields
}

fn escape(text: &mut String, raw: &str, also: u8) {
    let special = |byte: u8| byte.is_ascii_control() || byte == b'\\' || byte == also;
    let mut rest = raw;
    while let Some(at) = rest.bytes().position(special) {
        let _ = write!(text, "{}\\x{:02x}", &rest[..at], rest.as_bytes()[at]);
        rest = &rest[at + 1..];
    }
    text.push_str(rest);
}

fn unescape(text: &str) -> String {
    let mut pieces = text.split("\\x");
    let mut raw = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let (code, rest) = piece.split_at_checked(2).unwrap_or(("", piece));
        raw.extend(u8::from_str_radix(code, 16).map(char::from));
        raw.push_str(rest);
    }
    raw
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::recipe::{Embedded, Step};

    fn recipe(options: &str) -> Recipe {
        Recipe {
            step: Step::Build,
            input: Input::Source {
                text: b"kernel void k() {}".as_slice().into(),
                embedded: Embedded::new(),
            },
            options: crate::recipe::options::parse(options),
            typed: None,
            quoted: None,
        }
    }

    fn key(options: &str) -> Key {
        Signature::new(&[], &recipe(options), &[], &[]).key()
    }

    #[test]
    fn the_order_of_options_counts_but_not_spacing_or_folders() {
        assert_eq!(key("-DA -DB"), key(" -D A  -I /some/where -DB"));
        assert_ne!(key("-DA -DB"), key("-DB -DA"));
    }

    #[cfg(feature = "http")]
    #[test]
    fn a_key_is_predicted_from_another_machines_lines() {
        let on = |device: &str, recipe: &Recipe, includes: &[Field], parts: &[Key]| {
            Signature::new(&[Field::new("device", "", device)], recipe, includes, parts)
        };
        let here = on("here", &recipe("-DOTHER"), &[], &[]);
        let link = Recipe {
            step: Step::Link,
            input: Input::Parts,
            ..recipe("-w")
        };
        let header = [Field::new("include", "a.h", "digest")];
        for (recipe, includes, parts) in [
            (recipe("-DA"), &header[..], &[][..]),
            (link, &[], &[key("-DA"), key("-DB")]),
        ] {
            let lines = on("there", &recipe, includes, &[key("")]).program_lines();
            let own = on("here", &recipe, includes, parts);
            assert_eq!(here.key_with(&lines, parts), own.key());
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn any_fields_read_back_as_written(pairs in prop::collection::vec(("[ =\\\\x0a\r\né]{0,8}", "[ =\\\\x0a\r\né]{0,8}"), 0..4)) {
            let machine: Vec<_> = pairs.into_iter().map(|(s, v)| Field::new("variable", s, v)).collect();
            prop_assert_eq!(Signature::new(&machine, &recipe(""), &[], &[]).machine(), machine);
        }
    }
}
