//! One build that has a key, on its way through the cache.

use std::sync::Arc;
use std::time::SystemTime;

use super::built::BuiltProgram;
use super::missing_code;
use super::parts::Engine;
use super::presence::Presence;
use super::request::{Keyed, Request, program_id};
use crate::common::digest::Key;
use crate::entry::Entry;
use crate::launch_code::collector;
use crate::launch_code::place::Place;
use crate::launch_code::watch::{Look, Watch};
use crate::opencl::Handle;
use crate::queue::running::{Line, Use};
use crate::record::{KernelLaunch, ProgramId};

pub(super) struct Attempt {
    pub engine: Arc<Engine>,
    pub request: Arc<Request>,
    pub keyed: Arc<Keyed>,
    pub began: SystemTime,
    /// `None` if nothing may be written, and in a worker.
    pub presence: Option<Arc<Presence>>,
}

impl Attempt {
    pub fn new(
        engine: &Arc<Engine>,
        request: &Arc<Request>,
        keyed: Keyed,
        began: SystemTime,
    ) -> Self {
        Self {
            engine: engine.clone(),
            request: request.clone(),
            keyed: keyed.into(),
            began,
            presence: Presence::of(engine),
        }
    }

    pub fn key(&self) -> Key {
        self.keyed.key()
    }

    pub fn program_id(&self) -> Option<ProgramId> {
        program_id(&self.request, &self.keyed)
    }

    /// Adds a line to this process's file, for whoever has to clear up after it.
    pub fn tell(&self, line: Line) {
        self.presence.iter().for_each(|own| own.append(&line));
    }

    /// A program with this key, and with no entry yet.
    pub fn program(&self, handle: Option<Handle>) -> BuiltProgram {
        let mut built = BuiltProgram::new(&self.engine, &self.request, handle, self.began);
        built.keyed = Some(self.keyed.clone());
        built
    }

    /// Has what the driver compiles for `built` collected from `places` into `entry`. After a hit,
    /// such a compile is reported too.
    pub fn watch(&self, built: &mut BuiltProgram, entry: &Entry, places: Vec<Place>, is_hit: bool) {
        let (engine, key) = (self.engine.clone(), self.key());
        let folder = |own: &Place| {
            Some((
                own.device,
                std::path::absolute(own.folder.root()).ok()?.into(),
            ))
        };
        self.tell(Line::Uses(Use {
            key,
            program: self.program_id(),
            is_hit,
            began: built.began,
            ended: SystemTime::now(),
            refreshed: entry.metadata.refreshed,
            folders: places.iter().filter_map(folder).collect(),
        }));
        if engine.is_worker || places.is_empty() {
            return;
        }
        let driver = self.request.target.driver;
        let mut watch = Watch::new(engine.tiers.clone(), entry, driver, places, built.began);
        if is_hit {
            let report = engine.ledger.listener(&self.request.name, key, self.began);
            let presence = self.presence.clone();
            watch.listener = Some(Box::new(move |what| {
                presence.inspect(|own| own.append(&Line::Reported(key)));
                report(what);
            }));
        }
        let on_wanted = move |entry: &Entry| missing_code::add_wanted(&engine, driver, entry);
        watch.on_wanted = Some(Box::new(on_wanted));
        if let Some(presence) = self.presence.clone() {
            watch.on_launch = Some(Box::new(move |own, time| {
                let (kernel, variant) = (own.kernel.clone(), own.variant.clone());
                let launch = KernelLaunch { kernel, variant };
                presence.append(&Line::Launched { key, launch, time });
            }));
        }
        let has_looked = watch.awaits_one_look();
        if has_looked {
            watch.collect_or_warn(Look::Thorough);
        }
        built.watch_handle = Some(collector::watch(watch));
        if has_looked {
            built.reread_entry();
        }
    }
}
