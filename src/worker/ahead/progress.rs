//! What the app and the workers have done so far.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Instant;

use crate::common::digest::{Digest, Key};
use crate::queue::running::{Asked, Line};
use crate::record::KernelLaunch;

/// One compile: a program's whole id, and one of its launches or else its build.
pub(super) type ItemId = (Digest, Option<KernelLaunch>);

#[derive(Default)]
pub(super) struct Progress {
    /// What the app has missed, in order.
    pub asked: Vec<Asked>,
    /// The sources of all its programs.
    pub sources: BTreeSet<Digest>,
    /// Its programs that it has got, by a hit or a compile.
    pub used: BTreeSet<Digest>,
    pub compiled_by_app: BTreeSet<Digest>,
    /// The program that it turned to last, and when it was last heard of.
    pub latest: Option<(Digest, Instant)>,
    /// The programs that have an entry now.
    pub keys: BTreeMap<Digest, Key>,
    /// What needs no worker any more, whether it succeeded or not.
    pub done: BTreeSet<ItemId>,
    pub taken: BTreeSet<ItemId>,
    /// The programs that a worker stored under another key than the app then wanted.
    pub mispredicted: BTreeSet<Digest>,
    /// The memory that the app's own compiles have taken.
    pub compile_memory: u64,
    pub needs_device: bool,
}

impl Progress {
    pub fn add(&mut self, line: Line) {
        if let Some(id) = line.program() {
            self.sources.insert(id.source);
            self.latest = Some((id.whole, Instant::now()));
        }
        match line {
            Line::Asks(asked) => {
                let id = asked.program.whole;
                if self.keys.get(&id).is_some_and(|key| *key != asked.key) {
                    self.mispredicted.insert(id);
                    self.keys.remove(&id);
                }
                self.asked.push(asked);
            }
            Line::Compiled(id) => {
                self.compiled_by_app.insert(id.whole);
                self.done.insert((id.whole, None));
            }
            Line::Uses(used) => {
                if let Some(id) = used.program {
                    self.used.insert(id.whole);
                    self.keys.insert(id.whole, used.key);
                    self.done.insert((id.whole, None));
                }
            }
            Line::Launched { key, launch, .. } => {
                let program = self.keys.iter().find(|(_, own)| **own == key);
                self.done.extend(program.map(|(id, _)| (*id, Some(launch))));
            }
            Line::Memory { compiles, .. } => {
                self.compile_memory = self.compile_memory.max(compiles)
            }
            Line::NeedsDevice => self.needs_device = true,
            _ => {}
        }
    }

    /// Whether the app has begun on this build itself, or is waiting for it.
    pub fn is_asked(&self, (program, launch): &ItemId) -> bool {
        launch.is_none() && self.asked.iter().any(|own| own.program.whole == *program)
    }
}
