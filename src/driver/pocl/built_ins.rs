//! The files that PoCL's compiler reads unasked: its headers, and the bitcode of its built-ins.

use std::path::{Path, PathBuf};

use crate::driver::Compiler;
use crate::host::environment;
use crate::opencl::Library;

pub(super) fn add(compiler: &mut Compiler) {
    let Some(own) = compiler.files.first().and_then(real_folder) else {
        return;
    };
    // An installation can be moved as a whole. Failing that, PoCL looks where it was built for.
    let prefixes = own
        .ancestors()
        .take(3)
        .chain(["/usr/local", "/usr"].map(Path::new));
    let mut places = prefixes.flat_map(|prefix| [prefix.join("share/pocl"), prefix.join("pocl")]);
    if let Some(data) = places.find(|place: &PathBuf| place.join("include").is_dir()) {
        compiler.add_built_ins(&data.join("include"), |_| true);
        let skips_older = picks_avx2_or_later();
        compiler.add_built_ins(&data, |name| {
            name.ends_with(".bc") && !(skips_older && is_before_avx2(name))
        });
    }
}

/// PoCL starts from the path that it was loaded by, even if that is a link to another folder.
fn real_folder(library: &Library) -> Option<PathBuf> {
    library.path.parent()?.canonicalize().ok()
}

/// A distribution ships 10 MB of bitcode for each generation of x86, and PoCL reads only one.
fn is_before_avx2(file: &str) -> bool {
    let older = [
        "GENERIC", "generic", "sse2", "ssse3", "sse41", "avx", "avx_f16c", "avx_fma4",
    ];
    let generation = file.trim_end_matches(".bc").rsplit('-').next();
    generation.is_some_and(|own| older.contains(&own))
}

fn picks_avx2_or_later() -> bool {
    let features = crate::key::signature::cpu_features();
    let has = |wanted| features.split(' ').any(|own| own == wanted);
    let is_steered = |name| environment::get(name).is_some();
    ["avx2", "bmi1", "bmi2", "f16c", "fma", "lzcnt", "popcnt"]
        .into_iter()
        .all(has)
        && !["POCL_KERNELLIB_NAME", "POCL_LLVM_CPU_NAME"]
            .into_iter()
            .any(is_steered)
}
