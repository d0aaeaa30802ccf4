//! The parts of one cache.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, Weak};

use super::built::BuiltProgram;
use super::finisher::Finisher;
use super::key_maker::KeyMaker;
use super::ledger::Ledger;
use crate::common::digest::Key;
use crate::common::report::Reporter;
use crate::opencl::Device;
use crate::store::settings::Settings;
use crate::store::tiers::Tiers;

/// What makes two requests the same program: the context, the devices and the key. The context is
/// known by its address, which cannot be reused while a program holds it.
pub(super) type LiveKey = (usize, Vec<Device>, Key);

pub(crate) struct Engine {
    pub settings: Arc<Settings>,
    pub tiers: Arc<Tiers>,
    pub reporter: Reporter,
    pub key_maker: KeyMaker,
    pub finisher: Finisher,
    pub ledger: Arc<Ledger>,
    /// Programs that are still in use, so that asking again compiles and loads nothing.
    pub(super) live: Mutex<HashMap<LiveKey, Weak<BuiltProgram>>>,
}

impl Engine {
    pub fn new(settings: Settings) -> Arc<Self> {
        let (tiers, settings) = (Arc::new(Tiers::new(&settings)), Arc::new(settings));
        Arc::new(Self {
            reporter: tiers.reporter,
            key_maker: KeyMaker {
                settings: settings.clone(),
                tiers: tiers.clone(),
            },
            finisher: Finisher {
                settings: settings.clone(),
                tiers: tiers.clone(),
            },
            ledger: Arc::new(Ledger::new(tiers.clone())),
            live: Mutex::default(),
            settings,
            tiers,
        })
    }
}
