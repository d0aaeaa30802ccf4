//! The options that PoCL reports for a program, which are not quite those that it was given.

use crate::opencl::PlatformIdentity;

/// What `CL_PROGRAM_BUILD_OPTIONS` gives after a successful build with `given`. PoCL tells this
/// only of a program that it has compiled, which after a hit there is not.
pub(super) fn as_reported(platform: &PlatformIdentity, given: &str) -> String {
    let (mut reported, mut words) = (Vec::new(), words(given));
    while let Some(word) = words.next() {
        match word {
            "-D" | "-I" => reported.extend([word].into_iter().chain(words.next())),
            "-cl-denorms-are-zero" => reported.push("-fdenormal-fp-math=positive-zero"),
            "-cl-uniform-work-group-size" | "-cl-no-subgroup-ifp" => {}
            "-create-library" | "-enable-link-options" => {}
            _ if !word.starts_with("-g") => reported.push(word),
            _ if platform.version.contains("PoCL 3") => {
                reported.push("-debug-info-kind=limited -dwarf-version=4 -debugger-tuning=gdb");
            }
            _ => reported.extend([word, word]),
        }
    }
    reported.join(" ")
}

/// PoCL splits options at the spaces outside double quotes.
fn words(text: &str) -> impl Iterator<Item = &str> {
    let mut is_quoted = false;
    let is_gap = move |letter| {
        is_quoted ^= letter == '"';
        letter == ' ' && !is_quoted
    };
    text.split(is_gap).filter(|word| !word.is_empty())
}
