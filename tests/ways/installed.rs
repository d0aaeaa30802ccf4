//! What the packages install, laid out from this build.

use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use crate::support::{Finish, Lab, layer};

pub fn in_checkout(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// The prefix that holds the C API: `TEST_PREFIX`, where a package was unpacked, or a new one.
pub static PREFIX: LazyLock<PathBuf> = LazyLock::new(|| {
    if let Some(unpacked) = std::env::var_os("TEST_PREFIX") {
        return unpacked.into();
    }
    let prefix = Path::new(env!("CARGO_TARGET_TMPDIR")).join("prefix");
    Command::new(in_checkout("scripts/install-c"))
        .args([layer().parent().unwrap(), &prefix])
        .arg(env!("CARGO_PKG_VERSION"))
        .run();
    prefix
});

/// Compiles a C file of the checkout against the shared library, as pkg-config says to.
pub fn c_app(source: &str) -> PathBuf {
    let flags = Command::new("pkg-config")
        .args(["--cflags", "--libs", "clstash", "OpenCL"])
        .env("PKG_CONFIG_PATH", PREFIX.join("lib/pkgconfig"))
        .run();
    let source = in_checkout(source);
    let built = Path::new(env!("CARGO_TARGET_TMPDIR")).join(source.file_stem().unwrap());
    Command::new("cc")
        .args([
            "-Wall",
            "-Wextra",
            "-Werror",
            "-Wno-unused-function",
            "-pthread",
        ])
        .arg(source)
        .args(flags.stdout.split_whitespace())
        .arg("-o")
        .arg(&built)
        .run();
    built
}

/// A Python with the package and PyOpenCL, and the scripts of `tests/python` in reach:
/// `TEST_PYTHON`, where the wheel was installed, or else Debian's with the wheel's layout in `lab`.
pub fn python(lab: &Lab) -> Command {
    let mut folders = vec![in_checkout("tests/python")];
    let python = std::env::var_os("TEST_PYTHON").unwrap_or_else(|| {
        let prefix = lab.root().join("virtual environment");
        for (file, source) in [
            ("bin/clstash", env!("CARGO_BIN_EXE_clstash").into()),
            ("lib/clstash/libclstash_layer.so", layer()),
            (
                "lib/python3/site-packages/clstash",
                in_checkout("python/clstash"),
            ),
        ] {
            std::fs::create_dir_all(prefix.join(file).with_file_name("")).unwrap();
            let _ = symlink(source, prefix.join(file));
        }
        folders.push(prefix.join("lib/python3/site-packages"));
        "/usr/bin/python3".into()
    });
    let mut command = lab.command(python);
    command
        .env("PYTHONPATH", std::env::join_paths(folders).unwrap())
        .env("PYTHONDONTWRITEBYTECODE", "1");
    command
}
