//! Mesa's shader cache, in its layout of one file for each item. Checked on 22.3, 25.0 and 26.1.
//!
//! ```text
//! name = HH "/" HASH
//! file = 1:u8 driver's id NUL GPU's name NUL pointer size:u8 flags:u64 padding
//!        kind:u32 inverted CRC-32:u32 size:u32 compressed code
//! ```
//!
//! Nothing in a name or a file tells whose it is, and graphics and every other program write to
//! the same folder. So files are taken only from a cache that one program has had to itself.

use std::fs;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use crate::driver::code_folder::CodeFolder;
use crate::host::environment;

pub(super) const VARIABLE: &str = "MESA_SHADER_CACHE_DIR";
/// The folder that Mesa makes in the one that its variable names.
pub(super) const FOLDER: &str = "mesa_shader_cache";
/// Without this, some releases keep a database, as 25.0 does.
const FILES_SWITCH: &str = "MESA_DISK_CACHE_MULTI_FILE";
const OTHER_LAYOUTS: [&str; 2] = ["MESA_DISK_CACHE_SINGLE_FILE", "MESA_DISK_CACHE_DATABASE"];

struct Cache {
    root: PathBuf,
    /// What each name starts with in an entry: a flavour, and `/`.
    prefix: String,
}

/// The cache of this process.
pub(super) fn in_use(flavour: &str) -> Option<Box<dyn CodeFolder>> {
    Some(Box::new(Cache {
        root: root_in_use()?.into(),
        prefix: format!("{flavour}/"),
    }))
}

pub(super) fn inside(folder: &Path, flavour: &str) -> Box<dyn CodeFolder> {
    Box::new(Cache {
        root: folder.join(FOLDER),
        prefix: format!("{flavour}/"),
    })
}

pub(super) fn why_not_restorable() -> Option<&'static str> {
    let why = "Mesa's cache is off, cannot be written, or is a database, which \
               MESA_DISK_CACHE_MULTI_FILE=1 turns into files";
    root_in_use().is_none().then_some(why)
}

/// A layout that the user has chosen is left as it is.
pub(super) fn prepare_app(app: &mut Command) -> Option<PathBuf> {
    if OTHER_LAYOUTS
        .iter()
        .any(|name| environment::get(name).is_some())
    {
        return None;
    }
    app.env(
        FILES_SWITCH,
        environment::get(FILES_SWITCH).unwrap_or("1".into()),
    );
    let given = app.get_envs().find(|(name, _)| *name == VARIABLE);
    let named = given.map_or_else(
        || environment::get(VARIABLE),
        |(_, own)| own.map(Into::into),
    );
    let named = named.or_else(|| environment::get("XDG_CACHE_HOME"));
    let in_home = || Some(Path::new(&environment::get("HOME")?).join(".cache"));
    let folder = named.map(PathBuf::from).or_else(in_home);
    folder.filter(|folder| folder.is_absolute())
}

pub(super) fn prepare_worker(worker: &mut Command) {
    for name in OTHER_LAYOUTS.into_iter().chain([
        // With these, Mesa would find code elsewhere, or drop some.
        "MESA_DISK_CACHE_COMBINE_RW_WITH_RO_FOZ",
        "MESA_SHADER_CACHE_MAX_SIZE",
    ]) {
        worker.env_remove(name);
    }
    worker.env(FILES_SWITCH, "1");
    worker.env("MESA_SHADER_CACHE_DISABLE", "false");
}

/// The folder that Mesa uses in this process. Releases differ in how they choose it and its
/// layout, but each maps the folder's index. `None` if its cache is off, or is a database.
fn root_in_use() -> Option<&'static Path> {
    static ROOT: LazyLock<Option<PathBuf>> = LazyLock::new(|| {
        // The system writes each line only as it is read, and the index comes early.
        let maps = BufReader::new(fs::File::open("/proc/self/maps").ok()?);
        let lines = maps.split(b'\n').map_while(Result::ok);
        let mut paths = lines.filter_map(|line| {
            let path = str::from_utf8(&line[memchr::memchr(b'/', &line)?..]).ok()?;
            path.strip_suffix("/index").map(PathBuf::from)
        });
        paths.find(|folder| folder.ends_with(FOLDER))
    });
    ROOT.as_deref()
}

impl CodeFolder for Cache {
    fn root(&self) -> &Path {
        &self.root
    }

    fn path_of(&self, name: &str) -> PathBuf {
        self.root
            .join(name.strip_prefix(&self.prefix).unwrap_or(name))
    }

    fn list(&self) -> Vec<String> {
        let inside = |folder: PathBuf| {
            let children = fs::read_dir(folder).into_iter().flatten().flatten();
            children.filter_map(|child| child.file_name().into_string().ok())
        };
        let items = |shard: String| {
            inside(self.root.join(&shard)).map(move |file| format!("{}{shard}/{file}", self.prefix))
        };
        let all = inside(self.root.clone()).flat_map(items);
        all.filter(|name| self.is_needed(name)).collect()
    }

    fn is_sound(&self, name: &str, bytes: &[u8]) -> bool {
        self.is_needed(name) && is_whole(bytes) == Some(true)
    }

    fn is_needed(&self, name: &str) -> bool {
        name.strip_prefix(&self.prefix).is_some_and(is_item)
    }
}

fn is_item(name: &str) -> bool {
    let is_hex = |part: &str| part.bytes().all(|byte| byte.is_ascii_hexdigit());
    name.split_once('/').is_some_and(|(shard, rest)| {
        shard.len() == 2 && (38..=62).contains(&rest.len()) && is_hex(shard) && is_hex(rest)
    })
}

/// Only OpenGL's items have a kind other than 0.
fn is_whole(file: &[u8]) -> Option<bool> {
    let names_end = memchr::memchr_iter(0, file).nth(1)? + 1;
    let rest = file.get((names_end + 9).next_multiple_of(4)..)?;
    let (words, code) = rest.split_first_chunk::<12>()?;
    let [kind, crc] = [0, 1].map(|at| u32::from_ne_bytes(words.as_chunks().0[at]));
    let mut found = flate2::Crc::new();
    found.update(code);
    Some(file[0] == 1 && kind == 0 && crc == !found.sum())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_whole_items_of_this_flavour_are_sound() {
        let mut crc = flate2::Crc::new();
        crc.update(b"code");
        let words = [0, !crc.sum(), 4].map(u32::to_ne_bytes).concat();
        let file = [&b"\x01id\0llvmpipe\0\x08"[..], &[0; 10], &words, b"code"].concat();
        let (cache, hash) = (inside(Path::new("/cache"), "ours"), "c".repeat(38));
        assert!(cache.is_sound(&format!("ours/ab/{hash}"), &file));
        for end in 0..file.len() {
            assert!(!cache.is_sound(&format!("ours/ab/{hash}"), &file[..end]));
        }
        for name in [
            "theirs/ab/#",
            "ab/#",
            "ours/../#",
            "ours/ab/#.tmp",
            "ours/index",
        ] {
            assert!(!cache.is_sound(&name.replace('#', &hash), &file), "{name}");
        }
    }
}
