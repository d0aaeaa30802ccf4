//! Whether there is memory for one more worker, on the host and on each GPU.

use crate::driver::{self, FreeMemory};
use crate::host::resources::{available_memory, memory_of};
use crate::queue::Gpu;
use crate::record::Run;

/// Stands for a compile's need until one has been measured.
const UNMEASURED_COMPILE: u64 = 2 << 30;
/// The same for a context on a GPU.
const UNMEASURED_CONTEXT: u64 = 1 << 30;
/// How many workers run on a system that does not tell how much memory is free.
const WORKERS_WHEN_BLIND: usize = 2;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Verdict {
    /// A worker must end now.
    Short,
    Full,
    /// So many more may start.
    Free(usize),
}

/// The processes that need memory. A worker that has not started yet has the id 0.
pub(super) struct Users<'a> {
    pub apps: &'a [u32],
    pub workers: &'a [u32],
    /// How many of the workers have no context yet.
    pub starting: usize,
}

pub(super) struct Room {
    /// The most memory that a worker has held.
    pub worker_peak: u64,
    devices: Vec<Device>,
}

struct Device {
    gpu: Gpu,
    free: Option<FreeMemory>,
    /// What was free before the first worker.
    at_first: u64,
}

impl Room {
    pub fn new(gpus: &[Gpu]) -> Self {
        let device = |gpu: &Gpu| {
            let driver = driver::all().find(|own| own.name == gpu.driver);
            let free = driver.and_then(|own| own.code.free_memory(gpu.uuid?));
            Device {
                gpu: gpu.clone(),
                at_first: free.as_ref().and_then(|free| free()).unwrap_or(0),
                free,
            }
        };
        Self {
            worker_peak: 0,
            devices: gpus.iter().map(device).collect(),
        }
    }

    /// `apps_compiles` is the memory that the app's own compiles have taken in this run.
    pub fn judge(&mut self, run: &Run, apps_compiles: u64, users: &Users) -> Verdict {
        let on_devices = self.devices.iter().map(|own| own.judge(users)).min();
        let on_host = self.judge_host(run, apps_compiles, users);
        on_devices.map_or(on_host, |own| own.min(on_host))
    }

    fn judge_host(&mut self, run: &Run, apps_compiles: u64, users: &Users) -> Verdict {
        let Some(available) = available_memory() else {
            return free(WORKERS_WHEN_BLIND.saturating_sub(users.workers.len()) as u64);
        };
        let workers = Vec::from_iter(users.workers.iter().map(|own| memory_of(*own)));
        self.worker_peak = (workers.iter()).fold(self.worker_peak, |most, own| most.max(own.peak));
        let compile = match run.compile_memory.max(apps_compiles) {
            0 => UNMEASURED_COMPILE,
            measured => measured.max(self.worker_peak),
        };
        // Each app may grow as far as it did before, and compiles for itself too.
        let growth = |app: &u32| run.app_memory.saturating_sub(memory_of(*app).resident);
        let growths = Vec::from_iter(users.apps.iter().map(growth));
        let for_apps = |least: u64| growths.iter().map(|own| least.max(*own)).sum::<u64>();
        let for_workers: u64 = workers
            .iter()
            .map(|own| compile.saturating_sub(own.resident))
            .sum();
        match available < for_apps(compile / 2) {
            true => Verdict::Short,
            false => free(available.saturating_sub(for_apps(compile) + for_workers) / compile),
        }
    }
}

impl Device {
    fn judge(&self, users: &Users) -> Verdict {
        let (count, share) = (users.workers.len() as u64, self.gpu.apps_share());
        let Some(now) = self.free.as_ref().and_then(|free| free()) else {
            return free((share / UNMEASURED_CONTEXT).saturating_sub(count));
        };
        // The app also needs room for its own contexts and code.
        let Some(spare) = now.checked_sub(share + share / 4) else {
            return Verdict::Short;
        };
        let each = (self.at_first.saturating_sub(now)).checked_div(count - users.starting as u64);
        let each = each.filter(|own| *own > 0).unwrap_or(UNMEASURED_CONTEXT);
        free((spare / each).saturating_sub(users.starting as u64))
    }
}

fn free(count: u64) -> Verdict {
    match count {
        0 => Verdict::Full,
        count => Verdict::Free(count.try_into().unwrap_or(usize::MAX)),
    }
}
