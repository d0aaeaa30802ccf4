//! What Linux tells in `/proc` and in the cgroups' files.

use std::fs::read_to_string;
use std::time::{Duration, Instant};

use super::Memory;

/// A thread that wanted a CPU for this long, and got under a quarter of it, is starved.
const STARVING_TIME: Duration = Duration::from_millis(50);

pub(crate) fn memory_of(process: u32) -> Memory {
    let status = read_to_string(format!("/proc/{process}/status")).unwrap_or_default();
    let bytes = |name| field(&status, name).unwrap_or(0) << 10;
    Memory {
        resident: bytes("VmRSS:"),
        peak: bytes("VmHWM:"),
    }
}

/// The bytes of addresses that this process may reserve, which `ulimit -v` sets.
#[cfg(feature = "http")]
pub(crate) fn address_limit() -> u64 {
    let limit = rustix::process::getrlimit(rustix::process::Resource::As);
    limit.current.unwrap_or(u64::MAX).min(usize::MAX as u64)
}

/// How much more this process's cgroups, and the machine, can give without swapping.
#[cfg(feature = "cli")]
pub(crate) fn available_memory() -> Option<u64> {
    use std::path::Path;

    let machine = field(&read_to_string("/proc/meminfo").ok()?, "MemAvailable:")? << 10;
    let groups = read_to_string("/proc/self/cgroup").unwrap_or_default();
    let mut least = machine;
    for line in groups.lines() {
        let (mount, files, path) = match line.splitn(3, ':').collect::<Vec<_>>()[..] {
            [_, "", path] => ("/sys/fs/cgroup", &SECOND_VERSION, path),
            [_, "memory", path] => ("/sys/fs/cgroup/memory", &FIRST_VERSION, path),
            _ => continue,
        };
        // In a container the mount's root is the container's own group, which this finds last.
        let groups = Path::new(path.trim_start_matches('/')).ancestors();
        let room = groups.filter_map(|group| files.room_in(&Path::new(mount).join(group), machine));
        least = room.fold(least, u64::min);
    }
    Some(least)
}

/// The names that one version of cgroups has for things.
#[cfg(feature = "cli")]
struct CgroupNames {
    limits: &'static [&'static str],
    usage: &'static str,
    /// The inactive files, the active ones, and those that are mapped.
    page_cache: [&'static str; 3],
}

#[cfg(feature = "cli")]
const FIRST_VERSION: CgroupNames = CgroupNames {
    limits: &["memory.limit_in_bytes"],
    usage: "memory.usage_in_bytes",
    page_cache: [
        "total_inactive_file",
        "total_active_file",
        "total_mapped_file",
    ],
};

#[cfg(feature = "cli")]
const SECOND_VERSION: CgroupNames = CgroupNames {
    limits: &["memory.max", "memory.high"],
    usage: "memory.current",
    page_cache: ["inactive_file", "active_file", "file_mapped"],
};

#[cfg(feature = "cli")]
impl CgroupNames {
    /// `None` if the group has no limit, or leaves more than `enough` whatever its page cache.
    fn room_in(&self, group: &std::path::Path, enough: u64) -> Option<u64> {
        let number = |name: &&str| read_to_string(group.join(name)).ok()?.trim().parse().ok();
        let limit: u64 = self.limits.iter().filter_map(number).min()?;
        let unused =
            Some(limit.saturating_sub(number(&self.usage)?)).filter(|own| *own < enough)?;
        let stat = read_to_string(group.join("memory.stat")).unwrap_or_default();
        let [inactive, active, mapped] = self.page_cache.map(|own| field(&stat, own).unwrap_or(0));
        Some(unused + (inactive + active).saturating_sub(mapped))
    }
}

/// Watches one thread of low priority, from one look to the next.
pub(crate) struct Starvation {
    /// Since when it has wanted a CPU at every look, and the time that it had run by then.
    wanting: Option<(Instant, Duration)>,
}

impl Starvation {
    pub fn new() -> Self {
        Self { wanting: None }
    }

    /// `thread` is as `/proc/thread-self` names it.
    pub fn is_starved(&mut self, thread: &str) -> bool {
        let Some(has_run) = run_time_if_yielding(thread) else {
            self.wanting = None;
            return false;
        };
        let (since, had_run) = *self.wanting.get_or_insert((Instant::now(), has_run));
        let wanted = since.elapsed();
        self.wanting.take_if(|_| wanted >= STARVING_TIME).is_some()
            && has_run.saturating_sub(had_run) < wanted / 4
    }
}

/// How long `thread` has run, if it has the lowest priority and wants a CPU now.
fn run_time_if_yielding(thread: &str) -> Option<Duration> {
    let stat = read_to_string(format!("/proc/{thread}/stat")).ok()?;
    let mut fields = stat.rsplit_once(')')?.1.split_whitespace();
    let (state, nice) = (fields.next()?, fields.nth(15)?);
    let times = (state == "R" && nice == "19").then(|| format!("/proc/{thread}/schedstat"))?;
    let nanoseconds = read_to_string(times)
        .ok()?
        .split(' ')
        .next()?
        .parse()
        .ok()?;
    Some(Duration::from_nanos(nanoseconds))
}

/// The number after the word `name` that starts a line of `text`.
fn field(text: &str, name: &str) -> Option<u64> {
    text.lines().find_map(|line| {
        let mut words = line.split_whitespace();
        words.next().filter(|word| *word == name)?;
        words.next()?.parse().ok()
    })
}

#[cfg(all(test, feature = "cli"))]
mod tests {
    use super::*;

    #[test]
    fn a_group_has_room_up_to_its_lower_limit_and_in_the_files_that_nobody_maps() {
        let group = tempfile::tempdir().unwrap();
        let write = |name, text| std::fs::write(group.path().join(name), text).unwrap();
        write("memory.max", "max\n");
        write("memory.current", "700\n");
        assert_eq!(SECOND_VERSION.room_in(group.path(), 5000), None);
        write("memory.high", "1000\n");
        write(
            "memory.stat",
            "file_mapped 30\ninactive_file 100\nactive_file 50\n",
        );
        assert_eq!(SECOND_VERSION.room_in(group.path(), 5000), Some(420));
    }
}
