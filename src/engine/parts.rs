//! The parts of one cache.

use std::sync::Arc;

use super::key_maker::KeyMaker;
use super::ledger::Ledger;
use crate::common::report::Reporter;
use crate::queue::Queue;
use crate::store::settings::Settings;
use crate::store::tiers::Tiers;

pub(crate) struct Engine {
    pub settings: Arc<Settings>,
    pub tiers: Arc<Tiers>,
    pub reporter: Reporter,
    pub key_maker: KeyMaker,
    pub ledger: Arc<Ledger>,
    pub queue: Queue,
    /// A worker launches nothing, so it watches no program. Nor does it add jobs.
    pub is_worker: bool,
}

impl Engine {
    pub fn new(settings: Settings) -> Arc<Self> {
        Self::with_role(settings, false)
    }

    pub fn for_worker(settings: Settings) -> Arc<Self> {
        Self::with_role(settings, true)
    }

    /// False in a worker and in the `clstash` command, whose programs nobody launches.
    pub fn is_in_app(&self) -> bool {
        !self.is_worker && !self.queue.is_command()
    }

    fn with_role(settings: Settings, is_worker: bool) -> Arc<Self> {
        let (tiers, settings) = (Arc::new(Tiers::new(&settings)), Arc::new(settings));
        Arc::new(Self {
            reporter: tiers.reporter,
            key_maker: KeyMaker {
                settings: settings.clone(),
                tiers: tiers.clone(),
            },
            ledger: Arc::new(Ledger::new(tiers.clone())),
            queue: Queue::new(settings.clone(), tiers.clone()),
            settings,
            tiers,
            is_worker,
        })
    }
}
