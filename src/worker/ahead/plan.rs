//! The compiles that a record predicts for this start, and the order in which workers take them.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use super::progress::{ItemId, Progress};
use crate::common::digest::Digest;
use crate::entry::StoredRecipe;
use crate::queue::Ahead;
use crate::record::{Manner, Program, ProgramId, Record, Run, adapt};

/// Less work than this does not pay for the start of a worker.
const WORTH_A_WORKER_MS: u64 = 100;
/// An app that has been silent for this long is not about to do its next compile itself.
const SILENCE: Duration = Duration::from_secs(2);

pub(super) struct Plan {
    /// With their options as the app would give them now.
    pub programs: BTreeMap<Digest, Program>,
    /// In the app's order.
    items: Vec<Item>,
    pub run: Run,
}

struct Item {
    id: ItemId,
    cost: u64,
    /// Work between two pauses of the app has one stage, and earlier stages go first.
    stage: u32,
    /// The programs that must have an entry first.
    prerequisites: Vec<Digest>,
    /// Whether it is a launch in the stage of its program's build, which ranks ask for themselves.
    is_early_launch: bool,
}

/// From the least to the most.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Urgency {
    BuildTooNear,
    Launch,
    LongLaunch,
    BuildInTime,
}

/// What the pool is like at the moment of a choice.
#[derive(Clone, Copy)]
pub(super) struct Crew {
    pub workers: usize,
    /// Those of them that have no job.
    pub unemployed: usize,
    pub has_ranks: bool,
    pub app_waits: bool,
    /// The longest that a worker has taken to get going.
    pub start_up_ms: u64,
}

impl Plan {
    /// `has_entry` says whether a program's recorded key has an entry for the app's machine.
    pub fn new(
        (record, run): (&Record, &Run),
        ahead: &Ahead,
        progress: &Progress,
        has_entry: impl Fn(&Program) -> bool,
    ) -> Self {
        let changes = changes(record, run, progress);
        // If the app misses a program whose entry is still there, a header has changed.
        let has_new_headers = (progress.asked.iter())
            .filter_map(|asked| record.programs.get(&asked.program.whole))
            .any(&has_entry);
        let (mut programs, mut items) = (BTreeMap::new(), Vec::new());
        let (mut adapted, mut listed, mut stage) = (BTreeMap::new(), BTreeSet::new(), 0);
        for compile in &run.compiles {
            stage += u32::from(compile.follows_pause);
            let planned = *adapted.entry(compile.program).or_insert_with(|| {
                let mut program = record.programs[&compile.program].clone();
                adapt(&mut program.recipe, &changes);
                let id = ProgramId::of(&program.recipe).whole;
                let is_current = id == compile.program && !has_new_headers && has_entry(&program);
                programs.entry(id).or_insert(program);
                (!is_current).then_some((id, stage))
            });
            let Some((program, build_stage)) = planned else {
                continue;
            };
            let id = (program, compile.launch.clone());
            let is_of_use = (id.1.is_none() || ahead.has_launch_code)
                && (!ahead.app_waits || (stage == 0 && compile.unused == 0));
            if is_of_use && listed.insert(id.clone()) {
                let part = |own: &StoredRecipe| ProgramId::of(own).whole;
                items.push(Item {
                    cost: compile.cost_ms().max(1).into(),
                    // What the latest runs did without comes after all else.
                    stage: stage.saturating_add(compile.unused.saturating_mul(1 << 16)),
                    prerequisites: match id.1 {
                        Some(_) => vec![program],
                        None => programs[&program].recipe.parts.iter().map(part).collect(),
                    },
                    is_early_launch: id.1.is_some() && stage == build_stage,
                    id,
                });
            }
        }
        // A link compiles the objects that have no item by itself.
        for item in &mut items {
            item.prerequisites
                .retain(|own| listed.contains(&(*own, None)));
        }
        let run = run.clone();
        Self {
            programs,
            items,
            run,
        }
    }

    /// How many more workers could shorten what is left. The largest compile sets a bound, and one
    /// that starts too late would only hold up the end.
    pub fn useful_workers(&self, progress: &Progress, crew: Crew) -> usize {
        let open = self.open(progress, crew);
        let left = || {
            self.items
                .iter()
                .filter(|own| !progress.done.contains(&own.id))
        };
        let largest = left().map(|own| own.cost).max().unwrap_or(0);
        let taken = left().filter(|own| progress.taken.contains(&own.id));
        let cost: u64 = open.iter().map(|(item, _)| item.cost).sum();
        let all = cost + taken.map(|own| own.cost / 2).sum::<u64>();
        let in_time = match crew.workers == 0 && !is_active(progress) {
            true => 1,
            false => (all / crew.start_up_ms.max(WORTH_A_WORKER_MS)) as usize,
        };
        let by_bound = cost.div_ceil((largest / 2).max(1)) as usize;
        (by_bound.min(open.len()).saturating_sub(crew.unemployed))
            .min(in_time.saturating_sub(crew.workers))
    }

    /// Whether a worker that has no job could get one, now or when another is done.
    pub fn has_open_work(&self, progress: &Progress, crew: Crew) -> bool {
        !self.open(progress, crew).is_empty()
    }

    pub fn cost_of(&self, items: &[ItemId]) -> Duration {
        let chosen = self.items.iter().filter(|own| items.contains(&own.id));
        Duration::from_millis(chosen.map(|own| own.cost).sum())
    }

    /// Whether no worker will be of use again.
    pub fn is_done(&self, progress: &Progress, crew: Crew) -> bool {
        !self.items.iter().any(|own| own.is_open(progress, crew))
    }

    /// The next job: one build, or some launches of one program.
    ///
    /// A build goes first if the app would otherwise wait for it at the end, or if a worker can
    /// finish it well before the app gets there. The largest of those is taken, so that the last jobs
    /// are short. Launches are taken from the far end, because the app does not wait for one: it
    /// would compile it a second time.
    pub fn next(&self, progress: &Progress, crew: Crew) -> Vec<ItemId> {
        let mut open = self.open(progress, crew);
        let total: u64 = open.iter().map(|(item, _)| item.cost).sum();
        let half_share = total / (2 * (crew.workers as u64 + 1));
        open.retain(|(item, _)| {
            item.prerequisites
                .iter()
                .all(|own| progress.keys.contains_key(own))
        });
        let rank = |(place, (item, lead)): &(usize, &(&Item, u64))| {
            let (is_long, is_build) = (item.cost >= half_share, item.id.1.is_none());
            let within_stage = match is_build {
                true if is_long || *lead >= 2 * item.cost => (Urgency::BuildInTime, item.cost),
                false if is_long && crew.workers > 1 => (Urgency::LongLaunch, item.cost),
                false => (Urgency::Launch, *place as u64),
                true => (Urgency::BuildTooNear, *place as u64),
            };
            (Reverse(item.stage), within_stage)
        };
        let Some((place, (first, _))) = open.iter().enumerate().max_by_key(rank) else {
            return Vec::new();
        };
        // Each job loads its program anew, so small launches go together.
        let mut cost = first.cost;
        let earlier = open[..place].iter().rev().map(|(item, _)| item);
        let alike = earlier.filter(|own| {
            let are_launches = first.id.1.is_some() && own.id.1.is_some();
            are_launches && own.id.0 == first.id.0 && own.stage == first.stage
        });
        let others = alike.take_while(|own| {
            cost += own.cost;
            cost <= half_share
        });
        [first]
            .into_iter()
            .chain(others)
            .map(|own| own.id.clone())
            .collect()
    }

    /// The items that a worker may take, each with the app's own work before it. The app's very
    /// next one is left to it.
    fn open(&self, progress: &Progress, crew: Crew) -> Vec<(&Item, u64)> {
        let place_of = |program| self.items.iter().position(|own| own.id == (program, None));
        let reached = progress.latest.and_then(|(program, _)| place_of(program));
        let is_active = is_active(progress);
        let (mut open, mut lead, mut has_met_next) = (Vec::new(), 0, !is_active || crew.app_waits);
        for (place, item) in self.items.iter().enumerate() {
            let is_to_come = place >= reached.unwrap_or(0) && !progress.done.contains(&item.id);
            let is_next = is_to_come && !std::mem::replace(&mut has_met_next, true);
            if item.is_open(progress, crew) && !is_next {
                open.push((item, lead));
            }
            if is_to_come && !progress.taken.contains(&item.id) {
                lead += item.cost;
            }
        }
        open
    }
}

impl Item {
    fn is_open(&self, progress: &Progress, crew: Crew) -> bool {
        let has_failed = |program: &Digest| {
            progress.done.contains(&(*program, None)) && !progress.keys.contains_key(program)
        };
        let is_closed = progress.done.contains(&self.id)
            || progress.taken.contains(&self.id)
            || progress.is_asked(&self.id)
            || self.prerequisites.iter().any(has_failed)
            || (crew.has_ranks && self.is_early_launch);
        !is_closed
    }
}

fn is_active(progress: &Progress) -> bool {
    (progress.latest).is_some_and(|(_, time)| time.elapsed() < SILENCE)
}

/// Each program that the app has missed, beside the recorded one that it stands for.
fn changes<'a>(
    record: &'a Record,
    run: &'a Run,
    progress: &'a Progress,
) -> Vec<(&'a StoredRecipe, &'a Manner)> {
    let with_id = |own: &'a Program| (ProgramId::of(&own.recipe), &own.recipe);
    let mut recorded = Vec::from_iter(record.programs_of(run).map(with_id));
    let changes = progress.asked.iter().filter_map(|asked| {
        let same = recorded.iter().position(|(id, _)| *id == asked.program);
        let alike = || (recorded.iter()).position(|(id, _)| id.source == asked.program.source);
        Some((recorded.remove(same.or_else(alike)?).1, &asked.manner))
    });
    changes.collect()
}
