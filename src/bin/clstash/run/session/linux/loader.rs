//! Choosing the app's way to the cache. A loader with layers takes ours by itself. Any other
//! `libOpenCL`, such as the CUDA toolkit's or a board's driver, gets a forwarder in front of it.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, ensure};

use super::forwarder::Original;
use super::search::{Search, paths_in};

/// Apps link the first, and some open the second by name.
const NAMES: [&str; 2] = ["libOpenCL.so.1", "libOpenCL.so"];

/// The layer knows a forwarder by the name of its folder.
const FOLDER: &str = "clstash-loader";

/// Past this a library is a driver, and is not read.
const LARGEST_LOADER: u64 = 4 << 20;

/// Loaders have no way to say what they support, but each holds the names that it reads.
fn reads(library: &Path, name: &str) -> bool {
    let holds_name = |bytes: Vec<u8>| memchr::memmem::find(&bytes, name.as_bytes()).is_some();
    (library.metadata()).is_ok_and(|file| file.len() <= LARGEST_LOADER)
        && std::fs::read(library).is_ok_and(holds_name)
}

/// The library without layers that the app would get, unless an outer `run` has seen to it.
fn without_layers(search: &Search) -> Option<PathBuf> {
    let mut found = NAMES.iter().filter_map(|name| search.find(name));
    let library = found.find(|path| !reads(path, "OPENCL_LAYERS"))?;
    let is_forwarder = library.parent().is_some_and(|own| own.ends_with(FOLDER));
    (!is_forwarder).then_some(library)
}

/// The library without layers that an app with no search path of its own would get.
pub fn library_without_layers() -> Option<PathBuf> {
    without_layers(&Search::new("".as_ref()))
}

/// Whether the system's own loader takes layers from `/etc/OpenCL/layers`.
pub fn reads_layer_folder() -> bool {
    let loader = Search::of_system().find(NAMES[0]);
    loader.is_some_and(|loader| reads(&loader, "/etc/OpenCL/layers"))
}

pub fn describe_way() -> String {
    match library_without_layers() {
        Some(library) => format!("forwarding to {}, which has no layers", library.display()),
        None => "and a loader that takes layers".to_owned(),
    }
}

/// Sees to it that the app's calls reach `layer`, using `scratch`. Gives the forwarders that a
/// process which is running already must load for that, in order.
pub fn reach(app: &mut Command, layer: &Path, scratch: &Path) -> anyhow::Result<Vec<PathBuf>> {
    let search = Search::new(app.get_program());
    let Some(real) = without_layers(&search) else {
        return Ok(Vec::new());
    };
    write_forwarders(app, &search, (layer, &real), &scratch.join(FOLDER))
        .with_context(|| format!("cannot forward to {}, which has no layers", real.display()))
}

fn write_forwarders(
    app: &mut Command,
    search: &Search,
    (layer, real): (&Path, &Path),
    folder: &Path,
) -> anyhow::Result<Vec<PathBuf>> {
    let original = Original::read(real)?;
    let is_real = |path: PathBuf| path.canonicalize().ok() == real.canonicalize().ok();
    // A board's driver has a name of its own, such as libmali.so.1, and apps link it by that.
    let own_name = original
        .soname
        .as_deref()
        .filter(|name| !name.contains('/'));
    let others = NAMES.into_iter().filter(|&name| Some(name) != own_name);
    let names = own_name.into_iter().chain(others);
    let names = Vec::from_iter(names.filter(|name| search.find(name).is_some_and(is_real)));
    ensure!(!names.is_empty(), "it has moved");

    std::fs::create_dir(folder)?;
    let files = Vec::from_iter(names.iter().map(|name| folder.join(name)));
    // The first answers to the real one's own name, which it hides. The others lead to the first.
    let first = original.forwarder(own_name.unwrap_or(names[0]), &[layer, real]);
    std::fs::write(&files[0], first)?;
    for (name, file) in names.iter().zip(&files).skip(1) {
        std::fs::write(file, original.forwarder(name, &[&files[0]]))?;
    }
    if search.is_fixed(real) {
        let is_one_word = !files[0].as_os_str().as_encoded_bytes().contains(&b' ');
        ensure!(
            is_one_word,
            "set TMPDIR to a folder with no space in its path"
        );
        prepend(app, "LD_PRELOAD", &files[0])?;
    }
    prepend(app, "LD_LIBRARY_PATH", folder)?;
    // Loaded ahead, it would also take the place of a loader that has layers.
    let hides_another = search.find(NAMES[0]).is_some_and(|path| !is_real(path));
    Ok(if hides_another { Vec::new() } else { files })
}

fn prepend(app: &mut Command, variable: &str, first: &Path) -> anyhow::Result<()> {
    let list = [first.to_owned()].into_iter().chain(paths_in(variable));
    app.env(variable, std::env::join_paths(list)?);
    Ok(())
}
