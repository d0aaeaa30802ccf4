//! All that a compiler is given. The key and the build both derive from one `Recipe`.

pub(crate) mod kernel_info;
pub(crate) mod options;
pub(crate) mod shape;
pub(crate) mod spelling;
pub(crate) mod spirv;
pub(crate) mod words;

use std::collections::BTreeMap;
use std::path::{Component, Path};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::common::digest::Digest;
use crate::common::system;
use options::BuildOption;

const UNNAMED_SOURCE: &str = "program";
const UNNAMED_MODULE: &str = "SPIR-V module";

/// Headers that the app holds, by normalised relative name.
pub(crate) type Embedded = BTreeMap<String, Arc<[u8]>>;

/// Values of specialization constants, by id.
pub(crate) type Constants = BTreeMap<u32, Vec<u8>>;

#[derive(Clone, Debug)]
pub(crate) struct Recipe {
    pub step: Step,
    pub input: Input,
    pub options: Vec<BuildOption>,
    /// The text that the options came from, if it is [unusual](spelling). The driver then
    /// gets this, and it is part of the key.
    pub typed: Option<String>,
    /// The text that the options came from, if only its quoted folders would make it unusual on
    /// another driver. A rebuild for that driver needs it.
    pub quoted: Option<String>,
}

/// Which of `clBuildProgram`, `clCompileProgram` and `clLinkProgram` does the work.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Step {
    Build,
    Compile,
    Link,
}

#[derive(Clone, Debug)]
pub(crate) enum Input {
    Source {
        text: Arc<[u8]>,
        embedded: Embedded,
    },
    Il {
        module: Arc<[u8]>,
        constants: Constants,
    },
    /// Binaries that an app has kept, by their digest. The driver loads those itself.
    #[cfg_attr(not(feature = "layer"), allow(dead_code))]
    Binaries(Digest),
    /// The objects of a link, which travel beside the recipe because they are already built.
    Parts,
}

impl Step {
    pub fn name(self) -> &'static str {
        match self {
            Self::Build => "build",
            Self::Compile => "compile",
            Self::Link => "link",
        }
    }
}

impl Recipe {
    pub fn new(step: Step, input: Input, options: Vec<BuildOption>) -> Self {
        Self {
            step,
            input,
            options,
            typed: None,
            quoted: None,
        }
    }

    /// What the driver is given: `ours`, then the recipe's own options.
    pub fn options_after(&self, ours: &[BuildOption]) -> String {
        match &self.typed {
            Some(typed) if ours.is_empty() => typed.clone(),
            Some(typed) => format!("{} {typed}", options::join(ours)),
            None => options::join(ours.iter().chain(&self.options)),
        }
    }

    pub fn source(&self) -> Option<&[u8]> {
        match &self.input {
            Input::Source { text, .. } => Some(text),
            _ => None,
        }
    }

    /// False for compiled objects and libraries, which have no kernels to run.
    pub fn is_executable(&self) -> bool {
        let library =
            |o: &BuildOption| matches!(o, BuildOption::Other(w) if w == "-create-library");
        self.step != Step::Compile && !self.options.iter().any(library)
    }

    /// A name for a program that was given none: its first kernel's, going by the text alone.
    pub fn guess_name(&self) -> String {
        let text = self.source().unwrap_or_default();
        // Code that is shared with CUDA hides the keyword in a macro such as KERNEL or KERNEL_FQ.
        let first_after = |keyword: &'static [u8]| {
            memchr::memmem::find_iter(text, keyword).find_map(|at| {
                let nearby = &text[at..text.len().min(at + 256)];
                let mut words = nearby
                    .split(|&byte| !byte.is_ascii_alphanumeric() && byte != b'_')
                    .filter(|word| !word.is_empty());
                words
                    .next()
                    .filter(|word| *word == keyword || word.starts_with(b"KERNEL_"))?;
                words.by_ref().take(8).find(|word| word == b"void")?;
                words.next()
            })
        };
        match (
            first_after(b"kernel").or_else(|| first_after(b"KERNEL")),
            &self.input,
        ) {
            (Some(name), _) => String::from_utf8_lossy(name).into_owned(),
            (None, Input::Il { .. }) => UNNAMED_MODULE.into(),
            (None, _) => UNNAMED_SOURCE.into(),
        }
    }

    /// Whether [`guess_name`](Self::guess_name) gives `name` for want of a kernel's.
    pub fn is_placeholder_name(name: &str) -> bool {
        [UNNAMED_SOURCE, UNNAMED_MODULE].contains(&name)
    }
}

/// `name` with `.` and `..` resolved, or `None` if it could reach outside its folder.
pub(crate) fn embedded_name(name: &str) -> Option<String> {
    let mut parts = Vec::new();
    for component in Path::new(name).components() {
        match component {
            Component::Normal(part) => parts.push(part.to_str()?),
            Component::CurDir => {}
            Component::ParentDir => _ = parts.pop()?,
            Component::RootDir | Component::Prefix(_) => return None,
        }
    }
    let is_special = |letter| letter == '\0' || (letter == ':' && system::COLON_IS_SPECIAL);
    Some(parts.join("/")).filter(|name| !name.is_empty() && !name.contains(is_special))
}

/// Fails if `name`, once the headers are written out, could open one that has another name.
pub(crate) fn check_case(embedded: &Embedded, name: &str) -> std::io::Result<()> {
    let is_twin = |own: &&String| {
        system::FILES_IGNORE_CASE && *own != name && own.to_uppercase() == name.to_uppercase()
    };
    embedded.keys().find(is_twin).map_or(Ok(()), |twin| {
        let message = format!("{name} differs only in case from the embedded header {twin}");
        Err(std::io::Error::other(message))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn embedded_names_stay_inside_their_folder() {
        assert_eq!(embedded_name("./a/../b//c.h").as_deref(), Some("b/c.h"));
        for name in ["../x.h", "a/../../x.h", "/etc/x.h", "", ".", "a\0.h"] {
            assert_eq!(embedded_name(name), None, "{name:?}");
        }
    }

    #[test]
    fn a_program_is_named_after_its_first_kernel() {
        let text =
            b"// the kernels\n__kernel __attribute__((vec_type_hint(int))) void\nblur(int x)";
        let recipe = Recipe {
            step: Step::Build,
            input: Input::Source {
                text: text.as_slice().into(),
                embedded: Embedded::new(),
            },
            options: Vec::new(),
            typed: None,
            quoted: None,
        };
        assert_eq!(recipe.guess_name(), "blur");
    }
}
