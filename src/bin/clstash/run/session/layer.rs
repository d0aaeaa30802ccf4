//! The layer's file: finding it, naming it to the loader, and building it after `cargo install`.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

use anyhow::{Context, ensure};

use crate::output;

pub const FILE: &str = match cfg!(windows) {
    true => "clstash_layer.dll",
    false => "libclstash_layer.so",
};

/// Puts the layer first in the app's list, which is nearest to the driver: the user's other
/// layers then see the calls that the app made.
pub fn add(app: &mut Command, layer: &Path) -> anyhow::Result<()> {
    let theirs = std::env::var_os("OPENCL_LAYERS").unwrap_or_default();
    let is_ours = |path: &Path| path == layer || path.file_name() == Some(OsStr::new(FILE));
    let others = std::env::split_paths(&theirs);
    let others = others.filter(|path| !path.as_os_str().is_empty() && !is_ours(path));
    let layers = std::env::join_paths([layer.to_owned()].into_iter().chain(others));
    let layers = layers.with_context(|| format!("a loader cannot load {}", layer.display()))?;
    app.env("OPENCL_LAYERS", &layers)
        .env("CLSTASH_RUN_LAYERS", &layers);
    // PyOpenCL's own cache would answer first, with binaries that still need compiling.
    if std::env::var_os("PYOPENCL_NO_CACHE").is_none() {
        app.env("PYOPENCL_NO_CACHE", "1");
    }
    Ok(())
}

pub fn find() -> anyhow::Result<PathBuf> {
    if let Some(named) = std::env::var_os("CLSTASH_LAYER").filter(|path| !path.is_empty()) {
        let path = std::path::absolute(named)?;
        if !path.is_file() {
            let message = format!("CLSTASH_LAYER: there is no file {}", path.display());
            return Err(output::Usage(message).into());
        }
        return Ok(path);
    }
    let own = std::env::current_exe()?;
    let prefix = own.ancestors().nth(2).unwrap_or(Path::new("/"));
    let places = [
        own.with_file_name(FILE),
        prefix.join("lib/clstash").join(FILE),
    ];
    let found = places.iter().find(|path| path.is_file()).cloned();
    found.with_context(|| {
        format!(
            "the layer is neither at {} nor at {}; to build it, run: clstash install-layer",
            places[0].display(),
            places[1].display()
        )
    })
}

pub fn install() -> anyhow::Result<ExitCode> {
    let manifest = Path::new(env!("CARGO_MANIFEST_DIR")).join("Cargo.toml");
    ensure!(
        manifest.is_file(),
        "the source that this command was built from is gone: run `cargo install` again, with \
         --force, and then this"
    );
    let installed = std::env::current_exe()?.with_file_name(FILE);
    // Made first, so that a folder which cannot be written is found before the long build.
    let work = tempfile::Builder::new()
        .prefix(".clstash-layer-")
        .tempdir_in(installed.with_file_name(""))
        .with_context(|| format!("cannot write {}", installed.display()))?;
    let status = Command::new(std::env::var_os("CARGO").unwrap_or("cargo".into()))
        .args([
            "rustc",
            "--locked",
            "--release",
            "--lib",
            "--crate-type",
            "cdylib",
        ])
        .args([
            "--package",
            "clstash",
            "--no-default-features",
            "--features",
            "layer,s3",
        ])
        .arg("--manifest-path")
        .arg(manifest)
        .arg("--target-dir")
        .arg(work.path())
        .args(["--", "--cfg", "clstash_as_layer", "-C", "strip=symbols"])
        .args(super::system::LAYER_FLAGS)
        .status()
        .context("cannot run cargo")?;
    ensure!(status.success(), "cargo could not build the layer");
    let built = format!("release/{}", FILE.replace("_layer", ""));
    std::fs::rename(work.path().join(built), &installed)
        .with_context(|| format!("cannot write {}", installed.display()))?;
    output::note(format_args!("installed {}", installed.display()));
    Ok(ExitCode::SUCCESS)
}
