//! Choosing events.

use std::time::SystemTime;

use super::format::{Event, Kind};
use crate::OutcomeKind;
use crate::common::json::since_1970;

/// Which events to return. The default takes all, and an event must meet every condition added.
///
/// Names match by any part of them, in either case. Setting a condition again replaces it.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct EventFilter {
    since: Option<SystemTime>,
    until: Option<SystemTime>,
    app: Option<String>,
    whole_app: Option<String>,
    outcome: Option<OutcomeKind>,
    program: Option<String>,
    device: Option<String>,
}

impl EventFilter {
    /// Only events at or after `time`.
    pub fn since(mut self, time: SystemTime) -> Self {
        self.since = Some(time);
        self
    }

    /// Only events at or before `time`.
    pub fn until(mut self, time: SystemTime) -> Self {
        self.until = Some(time);
        self
    }

    /// Only events of an app whose name contains `part`.
    pub fn app(mut self, part: impl AsRef<str>) -> Self {
        self.app = Some(part.as_ref().to_lowercase());
        self
    }

    /// Only events of the app that has just this name.
    pub fn app_called(mut self, name: impl Into<String>) -> Self {
        self.whole_app = Some(name.into());
        self
    }

    /// Only hits, only misses or only bypasses.
    pub fn outcome(mut self, outcome: OutcomeKind) -> Self {
        self.outcome = Some(outcome);
        self
    }

    /// Only events of a program whose name contains `part`.
    pub fn program(mut self, part: impl AsRef<str>) -> Self {
        self.program = Some(part.as_ref().to_lowercase());
        self
    }

    /// Only events with a device whose name contains `part`.
    pub fn device(mut self, part: impl AsRef<str>) -> Self {
        self.device = Some(part.as_ref().to_lowercase());
        self
    }

    pub(crate) fn accepts(&self, event: &Event) -> bool {
        let time = since_1970(event.time);
        let has_outcome = |kind| matches!(&event.kind, Kind::Build(own) if own.outcome == kind);
        self.since.is_none_or(|since| time >= since_1970(since))
            && self.until.is_none_or(|until| time <= since_1970(until))
            && self.outcome.is_none_or(has_outcome)
            && self
                .whole_app
                .as_ref()
                .is_none_or(|name| *name == event.app)
            && is_in_any(self.app.as_deref(), [&event.app])
            && is_in_any(self.program.as_deref(), [&event.program])
            && is_in_any(self.device.as_deref(), &event.devices)
    }
}

fn is_in_any<'a>(part: Option<&str>, names: impl IntoIterator<Item = &'a String>) -> bool {
    let mut names = names.into_iter();
    part.is_none_or(|part| names.any(|name| name.to_lowercase().contains(part)))
}
