//! The account: a file in which an app's processes tell `clstash run` what they did.
//!
//! `run` makes the file and names it in `CLSTASH_RUN_ACCOUNT`, and each process appends lines to
//! it. The journal would not do: it has other apps' builds too, and none at all if the cache cannot
//! be written.

use std::fmt::Arguments;
use std::io::Write;
use std::path::PathBuf;
use std::sync::{LazyLock, Once};
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use crate::common::digest::Key;
use crate::launch_code::collector;
use crate::launch_code::watch::Watch;

static FILE: LazyLock<Option<PathBuf>> =
    LazyLock::new(|| crate::host::environment::get("CLSTASH_RUN_ACCOUNT").map(PathBuf::from));

/// The driver has compiled after a hit.
pub(super) fn compiled(key: Key) {
    append(format_args!("compiled {key}"));
}

/// The entry lacks code that can be generated while the app runs.
pub(super) fn due(key: Key) {
    append(format_args!("due {key}"));
}

/// A folder in the driver's cache that a process of the app collects from.
#[derive(Serialize, Deserialize)]
pub(super) struct Watched {
    pub process: u32,
    pub key: Key,
    pub refreshed: u64,
    pub device: usize,
    pub folder: PathBuf,
    pub began: SystemTime,
    pub is_hit: bool,
}

/// Tells where `watch` collects, in case this process ends without a last look.
pub(super) fn watching(watch: &Watch) {
    extern "C" fn swept() {
        collector::end();
        append(format_args!("swept {}", std::process::id()));
    }
    static AT_EXIT: Once = Once::new();
    if FILE.is_none() || !watch.is_open() {
        return;
    }
    AT_EXIT.call_once(|| crate::host::at_exit(swept));
    for place in &watch.places {
        let watched = Watched {
            process: std::process::id(),
            key: watch.key,
            refreshed: watch.refreshed,
            device: place.device,
            folder: std::path::absolute(place.folder.root()).unwrap_or_default(),
            began: watch.started,
            is_hit: watch.listener.is_some(),
        };
        if let Ok(json) = serde_json::to_string(&watched) {
            append(format_args!("watched {json}"));
        }
    }
}

/// The folders in `account` of processes that ended before their last look, as killed ones do.
/// `is_hit` is cleared where the compile after the hit has been reported, so that it counts once.
#[cfg(feature = "cli")]
pub(super) fn left_behind(account: &str) -> Vec<Watched> {
    let lines = std::collections::HashSet::<_>::from_iter(account.lines());
    let parse = |line: &str| serde_json::from_str::<Watched>(line.strip_prefix("watched ")?).ok();
    let mut watched = Vec::from_iter(account.lines().filter_map(parse));
    watched.retain_mut(|own| {
        own.is_hit &= !lines.contains(&*format!("compiled {}", own.key));
        !lines.contains(&*format!("swept {}", own.process))
    });
    watched
}

/// The file is opened each time, because apps close descriptors that they do not know.
fn append(line: Arguments) {
    let open = |path| std::fs::File::options().append(true).open(path).ok();
    if let Some(mut file) = FILE.as_ref().and_then(open) {
        let _ = crate::host::quietly(|| file.write_all(format!("{line}\n").as_bytes()));
    }
}
