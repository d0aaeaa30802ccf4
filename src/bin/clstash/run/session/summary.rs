//! What a run came to, from the events that the app and its workers reported.

use std::collections::BTreeSet;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use clstash::plumbing::NAMELESS_BINARY;
use clstash::plumbing::event::{Kind, run_folder};
use clstash::plumbing::json::milliseconds;
use clstash::{Key, OutcomeKind};
use serde::Serialize;

use super::system;
use crate::args::Global;
use crate::output::{self, count, human_time};

/// Makes the folder for the run's events in `scratch`, and names it to the app.
///
/// The app may become another user, so anyone may write there who knows the folder's name. That
/// name is random, and `scratch` cannot be listed.
pub fn make_run_folder(app: &mut Command, scratch: &Path) -> std::io::Result<PathBuf> {
    let mut names = tempfile::Builder::new();
    let folder = names.rand_bytes(24).tempdir_in(scratch)?.keep();
    system::let_anyone_write(scratch, &folder)?;
    app.env(run_folder::VARIABLE, &folder);
    Ok(folder)
}

#[derive(Default, Serialize)]
pub struct Summary {
    hits: u64,
    hits_that_compiled: u64,
    misses: u64,
    bypasses: u64,
    /// The misses and bypasses that the compiler refused.
    failed: u64,
    #[serde(rename = "saved_ms", with = "milliseconds")]
    saved: Duration,
    compiled_ahead: usize,
    /// The programs that were compiled ahead, and that the app never asked for.
    unused_predictions: usize,
    /// How long the app waited for workers.
    #[serde(rename = "waited_ms", with = "milliseconds")]
    waited: Duration,
    finished: usize,
    pub pending: usize,
    /// The programs that came from the app's own binaries, and whose source the cache never saw.
    own_binaries: u64,
    layer_loaded: bool,
    /// For each loader that the layer could not reach, why.
    unreached: BTreeSet<String>,
    /// The keys of all programs that the app built or loaded.
    #[serde(skip)]
    pub keys: BTreeSet<Key>,
    /// Why compiling ahead stopped early, if it did.
    #[serde(skip)]
    stopped: Option<String>,
    /// Why each job that failed did so.
    #[serde(skip)]
    failures: Vec<String>,
    #[serde(skip)]
    layer_versions: BTreeSet<String>,
    #[serde(skip)]
    is_incomplete: bool,
}

impl Summary {
    pub fn of(reported: &run_folder::Reported) -> Self {
        let mut summary = Self {
            is_incomplete: reported.is_incomplete,
            ..Self::default()
        };
        let (mut ahead, mut waited_until) = (BTreeSet::new(), std::time::UNIX_EPOCH);
        let mut finished = BTreeSet::new();
        for event in &reported.events {
            match &event.kind {
                Kind::Build(build) => {
                    match build.outcome {
                        OutcomeKind::Hit => summary.hits += 1,
                        OutcomeKind::Miss => summary.misses += 1,
                        OutcomeKind::Bypass => summary.bypasses += 1,
                    }
                    summary.own_binaries += u64::from(event.program == NAMELESS_BINARY);
                    summary.failed += u64::from(build.error.is_some());
                    summary.saved = summary.saved.saturating_add(build.saved_time);
                    summary.keys.extend(event.key);
                }
                Kind::CompiledAfterHit { .. } => summary.hits_that_compiled += 1,
                Kind::CompiledAhead => ahead.extend(event.key),
                // Threads and ranks that wait together lose that time only once.
                Kind::Waited => {
                    let (start, end) = (event.time.max(waited_until), event.end());
                    summary.waited += end.duration_since(start).unwrap_or_default();
                    waited_until = waited_until.max(end);
                }
                Kind::LayerLoaded { version } => {
                    summary.layer_loaded = true;
                    summary.layer_versions.insert(version.clone());
                }
                Kind::LoaderUnreached { why } => {
                    summary.unreached.insert(output::clean(why));
                }
                Kind::Compiled | Kind::LaunchCodeMade => finished.extend(event.key),
                Kind::JobFailed { error } => {
                    let name = output::clean(&event.program);
                    summary
                        .failures
                        .push(format!("{name} was not finished: {error}"));
                }
                Kind::StoppedAhead { .. } => summary.stopped = Some(output::clean(&event.kind)),
                Kind::Replaced { .. } | Kind::AppCleared | Kind::Pulled => {}
            }
        }
        summary.finished = finished.difference(&ahead).count();
        summary.compiled_ahead = ahead.len();
        summary.unused_predictions = ahead.difference(&summary.keys).count();
        summary
    }

    /// Says why the counts may not be the whole story.
    pub fn warn_of_gaps(&self, app: &Path) {
        self.failures.iter().for_each(output::warning);
        const OWN: &str = env!("CARGO_PKG_VERSION");
        if let Some(other) = self.layer_versions.iter().find(|version| *version != OWN) {
            output::warning(format_args!(
                "the layer is of release {other} and this command of {OWN}; install them \
                 together, or run `clstash install-layer`"
            ));
        }
        if self.is_incomplete {
            output::warning(
                "some builds were not counted, because the temporary folder is full or the app's \
                 `ulimit -f` is too low; free some space, set TMPDIR, or raise the limit",
            );
        } else if !self.layer_loaded {
            output::warning(format_args!(
                "the layer was never loaded, so it cached nothing. If {} does use OpenCL, {}",
                app.display(),
                system::WHY_NOT_LOADED
            ));
        }
    }

    /// Prints one line on standard error, since standard output is the app's.
    pub fn print(&self, global: &Global, is_off: bool) {
        let line = match (global.json, global.quiet, is_off) {
            (true, ..) => serde_json::json!(self).to_string(),
            (_, true, _) => return,
            (.., true) => "clstash: the cache is off".to_owned(),
            _ => format!("clstash: {}", self.remarks().join("; ")),
        };
        let _ = std::io::stderr().write_all(format!("{line}\n").as_bytes());
    }

    fn remarks(&self) -> Vec<String> {
        let outcomes = [
            count(self.hits, "hit"),
            count(self.misses, "miss"),
            count(self.bypasses, "bypass"),
        ];
        let mut remarks = vec![outcomes.join(", ")];
        if self.failed > 0 {
            remarks.push(format!("{} failed", count(self.failed, "build")));
        }
        if self.hits_that_compiled > 0 {
            let hits = count(self.hits_that_compiled, "hit");
            remarks.push(format!("the driver compiled after {hits}"));
        }
        if self.compiled_ahead > 0 {
            let programs = count(self.compiled_ahead, "program");
            let unused = self.unused_predictions;
            remarks.push(format!("compiled {programs} ahead, {unused} unused"));
        }
        remarks.extend(self.stopped.clone());
        if !self.waited.is_zero() {
            remarks.push(format!("waited {} for workers", human_time(self.waited)));
        }
        if !self.saved.is_zero() {
            remarks.push(format!("saved {}", human_time(self.saved)));
        }
        if self.finished > 0 {
            remarks.push(format!("finished {}", count(self.finished, "entry")));
        }
        if self.pending > 0 {
            let entries = count(self.pending, "entry");
            remarks.push(format!("left {entries} for `clstash finish`"));
        }
        if self.bypasses + self.hits_that_compiled + self.failed > 0 {
            remarks.push("`clstash log` has the reasons".to_owned());
        }
        if self.own_binaries > 0 {
            remarks.push(format!(
                "{} came from the app's own binaries, and will hit only where it has those: to \
                 ship this cache, empty the app's own and run it again",
                count(self.own_binaries, "program")
            ));
        }
        remarks.extend(self.unreached.iter().cloned());
        remarks
    }
}

#[cfg(test)]
mod tests {
    use clstash::plumbing::event::{Build, Event};

    use super::*;

    #[test]
    fn predictions_are_unused_unless_asked_for_and_waits_that_overlap_count_once() {
        let event = |kind, key: &str, start, seconds| Event {
            time: std::time::UNIX_EPOCH + Duration::from_secs(start),
            duration: Duration::from_secs(seconds),
            ..Event::new(kind).of("k.cl", key.repeat(64).parse::<Key>().unwrap())
        };
        let hit = Kind::Build(Build {
            outcome: OutcomeKind::Hit,
            cause: None,
            reason: String::new(),
            saved_time: Duration::ZERO,
            error: None,
        });
        let events = vec![
            event(Kind::CompiledAhead, "a", 0, 5),
            event(Kind::CompiledAhead, "b", 0, 5),
            event(hit, "a", 1, 4),
            event(Kind::Waited, "a", 1, 3),
            event(Kind::Waited, "a", 2, 1),
            event(Kind::Waited, "a", 3, 2),
            event(Kind::LaunchCodeMade, "b", 5, 1),
            event(Kind::Waited, "a", 9, 1),
        ];
        let summary = Summary::of(&run_folder::Reported {
            events,
            is_incomplete: false,
        });
        assert_eq!(
            summary.remarks().join("; "),
            "1 hit, 0 misses, 0 bypasses; compiled 2 programs ahead, 1 unused; \
             waited 5.00 s for workers"
        );
        let json = serde_json::json!(summary);
        let fields = ["compiled_ahead", "unused_predictions", "waited_ms"];
        assert_eq!(
            fields.map(|name| json[name].as_f64().unwrap()),
            [2.0, 1.0, 5e3]
        );
    }
}
