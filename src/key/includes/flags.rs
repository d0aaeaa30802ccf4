//! What the build options mean to the preprocessor.

use std::collections::BTreeSet;
use std::path::PathBuf;

use super::outline::{Outline, Request};
use super::tokens::split_word;
use super::unsettled;
use crate::common::outcome::Reason;
use crate::recipe::options::BuildOption;
use crate::recipe::words::Dialect;

/// Starts of the options that read other files, move the search or change how text is lexed.
const UNFOLLOWED: &str = "@ -B -D -F -I -U -Wf, -Wp, -Xclang -Xpreprocessor -i -load -remap-file \
    -resource-dir -traditional -working-directory -chain-include -fembed-offload -fmodule \
    -fms-compatibility -fms-extensions -fno-dollars -fpass-plugin -fplugin -fprebuilt-module \
    -fprofile-instr-use -fprofile-instrument-use -fprofile-list -fprofile-sample-use \
    -fprofile-use -fsanitize-blacklist -fsanitize-ignorelist -mlink- -cxx-isystem --config \
    --define-macro --embed-dir --imacros --include --pre-include --sysroot --undefine-macro";

#[derive(Default)]
pub(super) struct Flags {
    pub folders: Vec<PathBuf>,
    /// Files named by `-include` and `-imacros`.
    pub forced: Vec<Request>,
    /// The `-D` and `-U` options, read as directives.
    pub macros: Vec<Outline>,
    /// The macros that `-D` defines on every driver.
    pub preset: BTreeSet<Vec<u8>>,
    pub cplusplus: bool,
    /// The code will name its files, for a debugger or profiler.
    pub has_debug_info: bool,
    pub doubt: Option<Reason>,
}

impl Flags {
    pub fn of<'a>(mut options: impl Iterator<Item = &'a BuildOption>) -> Self {
        let mut flags = Self::default();
        while let Some(option) = options.next() {
            match option {
                // `-I-` splits the search in two, and `=` stands for the driver's system root.
                BuildOption::IncludeDir(folder) if folder.starts_with(['-', '=']) => {
                    flags.cannot_follow(&format!("-I{folder}"));
                }
                BuildOption::IncludeDir(folder) if folder.is_empty() => flags.cannot_follow("-I"),
                BuildOption::IncludeDir(folder) => flags.folders.push(folder.into()),
                BuildOption::Define(text) => flags.read_define(text),
                BuildOption::Undefine(name) => flags.read_directive("undef", &unquote(name)),
                BuildOption::Other(word) => flags.read_word(&unquote(word), &mut options),
            }
        }
        flags
    }

    fn cannot_follow(&mut self, option: &str) {
        let text = format!("the option {option:.80} may bring in files that cannot be followed");
        self.doubt.get_or_insert(unsettled(text));
    }

    fn read_directive(&mut self, name: &str, operand: &str) {
        let line = format!("#{name} {operand}");
        let outline = Outline::of(line.as_bytes(), false);
        if let Some(Reason { cause, text }) = &outline.doubt {
            self.doubt
                .get_or_insert(Reason::new(*cause, format!("a -D option {text}")));
        }
        self.macros.push(outline);
    }

    /// Some drivers keep quotes, some drop them and some read them as a shell does.
    fn read_define(&mut self, text: &str) {
        let mut readings = vec![text.to_owned(), text.replace('"', ""), unquote(text)];
        readings.dedup();
        for reading in readings {
            let (name, value) = reading.split_once('=').unwrap_or((&reading, "1"));
            self.read_directive("define", &format!("{name} {value}"));
        }
        self.preset.insert(split_word(text.as_bytes()).0.to_vec());
    }

    fn read_word<'a>(&mut self, word: &str, rest: &mut impl Iterator<Item = &'a BuildOption>) {
        self.cplusplus |= word.contains("++");
        self.has_debug_info |= asks_for_debug_info(word);
        match word {
            "-include" | "-imacros" => match rest.next() {
                Some(BuildOption::Other(name)) if !name.starts_with('-') => {
                    self.forced
                        .extend([name.clone(), unquote(name)].map(|name| Request {
                            name: name.into_bytes(),
                            angled: false,
                            next: false,
                        }));
                }
                _ => self.cannot_follow(word),
            },
            // Intel's way to pass settings to its back end.
            "-igc_opts" => {}
            _ if UNFOLLOWED.split(' ').any(|start| word.starts_with(start)) => {
                self.cannot_follow(word);
            }
            _ => {}
        }
    }
}

fn asks_for_debug_info(word: &str) -> bool {
    let kinds = ["dwarf", "gdb", "line", "1", "2", "3"];
    let is_kind = |kind: &str| kind.is_empty() || kinds.iter().any(|own| kind.starts_with(own));
    word.strip_prefix("-g").is_some_and(is_kind)
        || word.ends_with("line-info")
        || matches!(word, "-lineinfo" | "-profiling")
}

/// A word as a shell would pass it on.
fn unquote(word: &str) -> String {
    Dialect::SHELL.split(word).join(" ")
}
