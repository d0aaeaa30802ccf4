//! A record in memory and as an archive, and how it takes in further runs.

use std::collections::{BTreeMap, BTreeSet};
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use super::program_id::ProgramId;
use super::run::{MOST_COMPILES, Run};
use crate::common::digest::{Digest, Key};
use crate::entry::{Damage, Entry, EntryState, Metadata, StoredRecipe, Summary};
use crate::key::signature::Signature;

/// The version of the format. It is part of the key, so no release reads another's by mistake.
const FORMAT: u32 = 1;
const CONTENT: &str = "clstash/record.json";

pub(super) const MOST_RUNS: usize = 8;
/// Of sources and headers. The oldest runs go first, and then the last programs of the newest.
pub(crate) const MOST_BYTES: usize = 16 << 20;
const RUN_LIFE_SECONDS: u64 = 180 * 24 * 60 * 60;

#[derive(Clone)]
pub(crate) struct Record {
    /// It holds the sources and headers, each once.
    pub files: Entry,
    /// By their [whole ids](ProgramId::whole).
    pub programs: BTreeMap<Digest, Program>,
    /// The latest comes first.
    pub runs: Vec<Run>,
    /// Each program's [lines](Signature::program_lines), by which another machine predicts its key.
    /// Only a remote's record has them.
    pub lines: BTreeMap<Digest, String>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Program {
    pub recipe: StoredRecipe,
    /// The key that it last had on this machine.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub key: Option<Key>,
    /// Whether it came from elsewhere, so that the paths in it must not be read here.
    #[serde(default)]
    pub is_shipped: bool,
}

/// The format of `clstash/record.json`.
#[derive(Serialize, Deserialize)]
struct Content {
    programs: Vec<Program>,
    runs: Vec<Run>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    lines: BTreeMap<Digest, String>,
}

impl Record {
    /// An empty record for the apps whose first program has this [source](ProgramId::source).
    pub fn new(first_source: Digest) -> Self {
        Self::under(signature(first_source))
    }

    /// An empty record with the same key.
    pub fn emptied(&self) -> Self {
        Self::under(self.files.signature.clone())
    }

    fn under(signature: Signature) -> Self {
        Self {
            files: empty_archive(signature, String::new()),
            programs: BTreeMap::new(),
            runs: Vec::new(),
            lines: BTreeMap::new(),
        }
    }

    pub fn key_for(first_source: Digest) -> Key {
        signature(first_source).key()
    }

    pub fn key(&self) -> Key {
        self.files.key()
    }

    pub fn read(files: Entry) -> Result<Self, Damage> {
        if !(files.signature.text()).starts_with(&format!("record = {FORMAT}\n")) {
            return Err(Damage("it is a record of a later release".into()));
        }
        let Content {
            programs,
            mut runs,
            lines,
        } = files.json(CONTENT)?;
        let by_id = |own: Program| (ProgramId::of(&own.recipe).whole, own);
        let programs = BTreeMap::from_iter(programs.into_iter().map(by_id));
        runs.truncate(MOST_RUNS);
        for run in &mut runs {
            run.compiles.truncate(MOST_COMPILES);
            (run.compiles).retain(|own| programs.contains_key(&own.program));
        }
        Ok(Self {
            files,
            programs,
            runs,
            lines,
        })
    }

    /// The archive to store. It holds only what the runs need, and is within the limits.
    pub fn to_archive(&self) -> Result<Entry, Damage> {
        let name = self.runs.first().map(|run| run.app.clone());
        let mut archive = empty_archive(self.files.signature.clone(), name.unwrap_or_default());
        let (mut programs, mut runs) = (BTreeMap::new(), self.runs.clone());
        runs.retain(|run| {
            now().saturating_sub(run.recorded) < RUN_LIFE_SECONDS || run.recorded == 0
        });
        runs.truncate(MOST_RUNS);
        for run in &mut runs {
            run.compiles.truncate(MOST_COMPILES);
            for id in run.compiles.iter().map(|own| own.program) {
                let is_due = !programs.contains_key(&id) && archive.size() < MOST_BYTES;
                if let Some(program) = self.programs.get(&id).filter(|_| is_due) {
                    program.recipe.copied(&self.files, &mut archive)?;
                    programs.insert(id, program.clone());
                }
            }
            (run.compiles).retain(|own| programs.contains_key(&own.program));
        }
        runs.retain(|run| !run.compiles.is_empty());
        let mut lines = self.lines.clone();
        lines.retain(|id, _| programs.contains_key(id));
        let programs = Vec::from_iter(programs.into_values());
        if programs.iter().any(|own| own.is_shipped) {
            (archive.metadata.origins).clone_from(&self.files.metadata.origins);
        }
        archive.set_json(
            CONTENT,
            &Content {
                programs,
                runs,
                lines,
            },
        );
        Ok(archive)
    }

    /// An archive with just `recipe` and its files, which a worker can compile.
    pub fn archive_of(&self, recipe: &StoredRecipe) -> Result<Entry, Damage> {
        let mut archive = empty_archive(self.files.signature.clone(), recipe.name.clone());
        let recipe = recipe.copied(&self.files, &mut archive)?;
        archive.set_recipe(&recipe);
        Ok(archive)
    }

    /// Adds or replaces a program whose files lie in `files`, and gives its id.
    pub fn add_program(&mut self, mut program: Program, files: &Entry) -> Result<Digest, Damage> {
        program.recipe = program.recipe.copied(files, &mut self.files)?;
        let id = ProgramId::of(&program.recipe).whole;
        self.programs.insert(id, program);
        Ok(id)
    }

    /// As [`add_program`](Self::add_program), for a program that `app` has built. A record holds one
    /// version of each, so other apps' runs lose it if they have built it with other headers.
    pub fn add_built(
        &mut self,
        app: &str,
        mut program: Program,
        files: &Entry,
    ) -> Result<Digest, Damage> {
        program.recipe = program.recipe.copied(files, &mut self.files)?;
        let id = ProgramId::of(&program.recipe).whole;
        let is_other = |own: &Program| !own.recipe.has_headers_of(&program.recipe);
        if self.programs.get(&id).is_some_and(is_other) {
            for run in self.runs.iter_mut().filter(|run| run.app != app) {
                run.compiles.retain(|own| own.program != id);
            }
        }
        self.programs.insert(id, program);
        Ok(id)
    }

    /// Makes `run` the latest. It takes the place of an earlier run of the same app.
    pub fn add_run(&mut self, mut run: Run) {
        if let Some(index) = self.run_like(&run) {
            run.absorb(self.runs.remove(index));
        }
        run.recorded = now();
        self.runs.insert(0, run);
    }

    /// Adds the programs and runs of a record from elsewhere, and says whether any was new.
    pub fn add_shipped(&mut self, other: &Self) -> Result<bool, Damage> {
        let mut is_changed = false;
        for run in other.runs.iter().rev() {
            let is_known = |id| self.programs.contains_key(id);
            let ids = run.compiles.iter().map(|own| &own.program);
            let new = BTreeSet::from_iter(ids.filter(|id| !is_known(id)));
            for program in new.iter().map(|id| &other.programs[id]) {
                let shipped = Program {
                    recipe: program.recipe.clone(),
                    key: None,
                    is_shipped: true,
                };
                self.add_program(shipped, &other.files)?;
            }
            match self.run_like(run) {
                Some(_) if new.is_empty() => continue,
                // What the app did on this machine counts for more.
                Some(index) if self.has_run_here(&self.runs[index]) => {
                    self.runs[index].absorb(run.clone());
                }
                _ => self.add_run(run.clone()),
            }
            is_changed = true;
        }
        let origins = other.files.metadata.origins.iter().cloned();
        self.files.metadata.origins.extend(origins);
        Ok(is_changed)
    }

    fn has_run_here(&self, run: &Run) -> bool {
        self.programs_of(run).any(|own| own.key.is_some())
    }

    /// The programs that `run` builds, in order.
    pub fn programs_of<'a>(&'a self, run: &'a Run) -> impl Iterator<Item = &'a Program> {
        let builds = run.compiles.iter().filter(|own| own.launch.is_none());
        builds.filter_map(|own| self.programs.get(&own.program))
    }

    /// The [sources](ProgramId::source) of those programs.
    pub fn sources_of<'a>(&'a self, run: &'a Run) -> impl Iterator<Item = Digest> {
        (self.programs_of(run)).map(|own| ProgramId::of(&own.recipe).source)
    }

    /// The source that each run starts with.
    #[cfg(feature = "http")]
    pub fn first_sources(&self) -> impl Iterator<Item = Digest> {
        (self.runs.iter()).filter_map(|run| self.sources_of(run).next())
    }

    /// The run that is most like that of an `app` which has built these `sources` so far.
    pub fn best_run(&self, app: &str, sources: &BTreeSet<Digest>) -> Option<&Run> {
        let likeness = |run: &&Run| {
            let own = BTreeSet::from_iter(self.sources_of(run));
            (own.intersection(sources).count(), run.app == app)
        };
        self.runs.iter().rev().max_by_key(likeness)
    }

    /// The run of the same app that has most in common with `run`, if that is half or more.
    fn run_like(&self, run: &Run) -> Option<usize> {
        let sources = BTreeSet::from_iter(self.sources_of(run));
        let likeness = |(index, other): (usize, &Run)| {
            let theirs = BTreeSet::from_iter(self.sources_of(other));
            let shared = theirs.intersection(&sources).count();
            let is_alike = other.app == run.app && 2 * shared >= theirs.len().min(sources.len());
            is_alike.then_some((shared, std::cmp::Reverse(index)))
        };
        let best = self.runs.iter().enumerate().filter_map(likeness).max();
        best.map(|(_, index)| index.0)
    }
}

fn signature(first_source: Digest) -> Signature {
    Signature::from_text(format!("record = {FORMAT}\nfirst = {first_source}\n"))
}

fn empty_archive(signature: Signature, name: String) -> Entry {
    let summary = Summary {
        name,
        state: EntryState::Pending,
        note: None,
        shapes: BTreeSet::new(),
        devices: Vec::new(),
        compile_ms: 0.0,
    };
    Entry::new(signature, summary, Metadata::default())
}

pub(super) fn now() -> u64 {
    let since_1970 = SystemTime::UNIX_EPOCH.elapsed();
    since_1970.unwrap_or_default().as_secs()
}
