//! How the driver's JIT compiles a program's PTX, as the keys in the driver's own cache show.

use std::collections::BTreeMap;

use opencl_sys::{CL_DEVICE_COMPUTE_CAPABILITY_MAJOR_NV, CL_DEVICE_COMPUTE_CAPABILITY_MINOR_NV};

use super::cache::CacheFile;
use crate::entry::StoredRecipe;
use crate::opencl::{Api, Device};
use crate::recipe::options::BuildOption;
use crate::recipe::{Recipe, Step};

/// The JIT's name for the chip of `device`.
pub(super) fn machine(api: Api, device: Device) -> Option<String> {
    let major = device
        .number(api, CL_DEVICE_COMPUTE_CAPABILITY_MAJOR_NV)
        .ok()?;
    let minor = device
        .number(api, CL_DEVICE_COMPUTE_CAPABILITY_MINOR_NV)
        .ok()?;
    Some(format!("sm_{major}{minor}"))
}

/// What the driver gives its JIT for a program, or why that is not known.
pub(super) fn options(recipe: &Recipe, stored: &StoredRecipe) -> Result<String, String> {
    let (mut given, mut parts) = (recipe.options.clone(), Vec::from_iter(&stored.parts));
    while let Some(part) = parts.pop() {
        given.extend(part.options.iter().cloned());
        parts.extend(&part.parts);
    }
    let options = jit_options(&given)?;
    if recipe.step == Step::Link && !options.is_empty() {
        return Err("the effect of JIT options on a link is unchecked".into());
    }
    Ok(options.join(" ") + " --reserve-null-pointer -pic=false")
}

/// The cubin in a file of the driver's cache, if it was made of `ptx` in just this way.
pub(super) fn cubin_in<'a>(
    file: &'a [u8],
    ptx: &[u8],
    machine: &str,
    options: &str,
) -> Option<&'a [u8]> {
    fn words(text: &str) -> impl Iterator<Item = &str> {
        text.split([' ', '=', '\0']).filter(|word| !word.is_empty())
    }
    let compiled = CacheFile::parse(file)?;
    let (before, after) = compiled.around(ptx)?;
    (before.contains(machine) && words(after).eq(words(options))).then_some(compiled.cubin)
}

/// Options that act before the PTX is written, and so need nothing from the JIT.
const FRONT_END_OPTIONS: &[&str] = &[
    "-cl-denorms-are-zero",
    "-cl-fast-relaxed-math",
    "-cl-finite-math-only",
    "-cl-fp32-correctly-rounded-divide-sqrt",
    "-cl-kernel-arg-info",
    "-cl-mad-enable",
    "-cl-no-signed-zeros",
    "-cl-nv-verbose",
    "-cl-single-precision-constant",
    "-cl-std",
    "-cl-strict-aliasing",
    "-cl-unsafe-math-optimizations",
    "-w",
];

/// The JIT options that match the build's, or why they cannot be matched.
fn jit_options(options: &[BuildOption]) -> Result<Vec<String>, String> {
    let mut jit = BTreeMap::new();
    for option in options {
        let BuildOption::Other(word) = option else {
            continue;
        };
        let (name, value) = word.split_once('=').unwrap_or((word, ""));
        let (jit_name, number) = match (name, value.parse::<u32>()) {
            ("-cl-nv-maxrregcount", Ok(count)) => ("--maxrregcount", count),
            ("-cl-nv-opt-level", Ok(level)) => ("--opt-level", level),
            ("-cl-opt-disable", _) => ("--opt-level", 0),
            _ if FRONT_END_OPTIONS.contains(&name) || name.starts_with("-W") => continue,
            _ => return Err(format!("the effect of {word} on the JIT is unchecked")),
        };
        if jit
            .insert(jit_name, number)
            .is_some_and(|earlier| earlier != number)
        {
            return Err(format!("{word} contradicts an earlier option"));
        }
    }
    Ok(jit
        .iter()
        .map(|(name, number)| format!("{name}={number}"))
        .collect())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::recipe::options::parse;

    #[test]
    fn options_of_the_jit_are_passed_on() {
        let options = parse("-DN=4 -cl-std=CL2.0 -cl-nv-maxrregcount=32 -cl-opt-disable");
        assert_eq!(
            jit_options(&options).unwrap(),
            ["--maxrregcount=32", "--opt-level=0"]
        );
    }

    #[test]
    fn an_unchecked_option_keeps_the_ptx() {
        let refusal = jit_options(&parse("-cl-nv-arch sm_70")).unwrap_err();
        assert!(refusal.contains("-cl-nv-arch"), "{refusal}");
    }
}
