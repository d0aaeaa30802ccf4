//! `clstash run --expect-hits`: whether a run proves that the cache is warm.

use clstash::OutcomeKind;
use clstash::plumbing::event::{Event, Kind, run_folder::Reported};

use crate::output::clean;

/// One line for each thing that was compiled, or that could have been without our knowing.
pub fn objections(reported: &Reported) -> Vec<String> {
    let mut lines = Vec::new();
    for line in reported.events.iter().filter_map(objection) {
        // The ranks of one job would each say the same.
        if !lines.contains(&line) {
            lines.push(line);
        }
    }
    let is_build = |event: &Event| matches!(event.kind, Kind::Build(_));
    if reported.is_incomplete {
        lines.push("some builds were not counted".into());
    } else if !reported.events.iter().any(is_build) {
        lines.push("no build went through the cache, so nothing is proved".into());
    }
    lines
}

fn objection(event: &Event) -> Option<String> {
    match &event.kind {
        Kind::Build(build) if build.outcome == OutcomeKind::Hit => None,
        Kind::LayerLoaded { .. } | Kind::Waited => None,
        Kind::LoaderUnreached { why } => Some(clean(why)),
        kind => Some(clean(format_args!("{}: {kind}", event.program))),
    }
}
