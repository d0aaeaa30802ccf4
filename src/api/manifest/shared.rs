//! The keys that may stand at the top of a manifest, for all programs, as well as in one.

use std::path::Path;

use super::document::{self, Mistake, Value, Word, nearest, words};
use super::macros::{self, Axis};
use super::paths;
use super::program::Settings;
use crate::api::DeviceSelector;
use crate::recipe::options::{self, BuildOption};
use crate::recipe::shape::Shape;

const SHARED_KEYS: [&str; 6] = [
    "include", "defines", "matrix", "options", "shapes", "devices",
];

/// The most macros in a matrix. It bounds the memory, since each program holds a value for each.
const MOST_AXES: usize = 64;

pub(super) const FILE_OR_SOURCES: &str =
    "write `file` for one program from each file, or `sources` to join the files into one program";

/// What the shared keys have said so far.
#[derive(Clone, Default)]
pub(super) struct Shared {
    pub settings: Settings,
    pub axes: Vec<Axis>,
}

impl Shared {
    /// Adds one key. `other_keys` are those that its table may have besides the shared ones.
    pub fn take(
        &mut self,
        key: Word,
        value: &Value,
        folder: &Path,
        other_keys: &[&str],
    ) -> Result<(), Mistake> {
        let settings = &mut self.settings;
        match key.text {
            "include" => {
                for word in words(value, "include = [\"include\"]")? {
                    settings
                        .include_dirs
                        .push(paths::include_dir(folder, word)?);
                }
            }
            "defines" => settings.defines.extend(macros::defines(value)?),
            "matrix" => {
                for axis in macros::matrix(value)? {
                    self.axes
                        .retain(|earlier| earlier[0].name() != axis[0].name());
                    self.axes.push(axis);
                    if self.axes.len() > MOST_AXES {
                        let problem = format!("the matrix is past its limit of {MOST_AXES} macros");
                        return Err(Mistake::new(
                            key.at,
                            problem,
                            "move those with one value to `defines`",
                        ));
                    }
                }
            }
            "options" => settings.options.extend(build_options(key, value, folder)?),
            "shapes" => {
                for shape in shapes(value)? {
                    settings
                        .shapes
                        .extend((!settings.shapes.contains(&shape)).then_some(shape));
                }
            }
            "devices" => {
                let example = "devices = [\"gpu\", \"pocl\"]";
                settings.devices = DeviceSelector::default();
                for word in words(value, example)? {
                    settings.devices =
                        std::mem::take(&mut settings.devices).or(parsed(word, example)?);
                }
            }
            _ => return Err(unknown_key(key, other_keys)),
        }
        Ok(())
    }
}

fn parsed<T: std::str::FromStr<Err = crate::Error>>(
    word: Word,
    example: &str,
) -> Result<T, Mistake> {
    let wrong = |error| Mistake::new(word.at, error, format_args!("write it as in {example}"));
    word.text.parse().map_err(wrong)
}

fn shapes(value: &Value) -> Result<Vec<Shape>, Mistake> {
    let (example, items) = ("shapes = [\"64\", \"16x16\"]", document::items(value));
    if matches!(items.len(), 2 | 3) && items.iter().all(|item| item.get_ref().is_integer()) {
        return Err(Mistake::new(
            value.span().start,
            "this is ambiguous: it may be one shape or several",
            format_args!("put each shape in quotes, as in {example}"),
        ));
    }
    let words = words(value, example)?.into_iter();
    words.map(|word| parsed(word, example)).collect()
}

/// A folder after `-I` starts at the manifest's, as every other path does.
fn build_options(key: Word, value: &Value, folder: &Path) -> Result<Vec<BuildOption>, Mistake> {
    let words = words(value, "options = \"-cl-mad-enable -w\"")?;
    let text = Vec::from_iter(words.iter().map(|word| word.text)).join(" ");
    if text.contains('\0') {
        return Err(Mistake::new(
            key.at,
            "the options hold a NUL character",
            "remove it",
        ));
    }
    let place = |option| match option {
        BuildOption::IncludeDir(text) => {
            let path = paths::include_dir(folder, Word { text: &text, ..key })?;
            Ok(BuildOption::IncludeDir(path.to_string_lossy().into_owned()))
        }
        option => Ok(option),
    };
    options::parse(&text).into_iter().map(place).collect()
}

fn unknown_key(key: Word, other_keys: &[&str]) -> Mistake {
    let known: Vec<_> = other_keys.iter().copied().chain(SHARED_KEYS).collect();
    let lowercase = key.text.to_lowercase();
    let meant = match lowercase.replace('-', "_").as_str() {
        "macro" | "macros" | "d" => Some("defines"),
        "flags" | "cflags" | "args" | "build_options" => Some("options"),
        "i" | "headers" | "include_dirs" | "include_paths" => Some("include"),
        "path" | "glob" | "pattern" | "src" => Some("file"),
        "kernel" | "kernels" => Some("program"),
        text => nearest(text, known.iter().copied()).filter(|own| strsim::jaro(own, text) > 0.75),
    };
    let help = match meant.filter(|meant| known.contains(meant)) {
        Some("file") if lowercase == "files" => FILE_OR_SOURCES.to_owned(),
        Some(meant) => format!("did you mean `{meant}`?"),
        None => format!("the keys here are {}", known.join(", ")),
    };
    Mistake::new(key.at, format_args!("there is no key `{}`", key.text), help)
}
