//! Checking a whole set-up: settings, drivers, folders, and what is shared.

mod drivers;
mod folders;
mod machine;
mod sharing;
mod vendor_files;

use std::fmt::Display;

use serde::Serialize;

use crate::{CacheBuilder, LogLevel, Mode, Setting};

/// What [`CacheBuilder::diagnose`] found. It holds no secret.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Diagnosis {
    /// Every setting, with where it came from.
    pub settings: Vec<Setting>,
    /// What is well and what is not.
    pub findings: Vec<Finding>,
}

impl Diagnosis {
    /// Adds a finding of the command's own. With a fix it is a warning. Not a stable API.
    #[doc(hidden)]
    pub fn add(&mut self, topic: &'static str, text: String, fix: Option<String>) {
        self.findings.push(Finding {
            topic,
            severity: if fix.is_some() {
                Severity::Warning
            } else {
                Severity::Ok
            },
            text,
            fix,
        });
    }
}

/// One fact about a set-up.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Finding {
    /// What it is about: `settings`, `loader`, `driver`, `folder`, `entries`, `apps`, `remote` or `signing`.
    pub topic: &'static str,
    /// How much it matters.
    pub severity: Severity,
    /// What was found.
    pub text: String,
    /// What to do about it, unless all is well.
    pub fix: Option<String>,
}

/// How much a [`Finding`] matters, from least to most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Severity {
    /// All is well.
    Ok,
    /// The cache works, but less well or less safely than it could.
    Warning,
    /// Something that was set up does not work.
    Error,
}

impl CacheBuilder {
    /// Checks the cache that this would build, even if its settings are wrong. It loads the
    /// drivers and asks the remote for an object. It stores no entry; a node that can
    /// upload writes the object `v1-probe`, to see whether it may.
    pub fn diagnose(self) -> Diagnosis {
        let mut settings = self.clone().resolve().0.settings();
        // Each warning would repeat a finding.
        let (cache, problems) = self.log(LogLevel::Off).resolve();
        let mut findings = Findings::default();
        for problem in problems {
            findings.about("settings").error(
                problem,
                "correct or remove it; apps pass it over, and commands stop at it",
            );
        }
        let unusual = match cache.engine.settings.mode {
            Mode::Off => Some("the mode is off, so nothing is cached"),
            Mode::Refresh => Some("the mode is refresh, so every build compiles"),
            _ => None,
        };
        if let Some(text) = unusual {
            findings.about("settings").warning(
                text,
                "unset CLSTASH_MODE, or remove `mode` from the config file",
            );
        }
        drivers::check(&cache, &mut findings);
        folders::check(&cache, &mut findings);
        machine::check(&cache, &mut findings);
        sharing::check(&cache, &mut findings);
        sharing::hide_pasted_key(&mut settings);
        Diagnosis {
            settings,
            findings: findings.all,
        }
    }
}

#[derive(Default)]
struct Findings {
    topic: &'static str,
    all: Vec<Finding>,
}

impl Findings {
    /// Sets the topic of those that follow.
    fn about(&mut self, topic: &'static str) -> &mut Self {
        self.topic = topic;
        self
    }

    fn ok(&mut self, text: impl Display) {
        self.add(Severity::Ok, text, None);
    }

    fn warning(&mut self, text: impl Display, fix: impl Display) {
        self.add(Severity::Warning, text, Some(fix.to_string()));
    }

    fn error(&mut self, text: impl Display, fix: impl Display) {
        self.add(Severity::Error, text, Some(fix.to_string()));
    }

    fn add(&mut self, severity: Severity, text: impl Display, fix: Option<String>) {
        let (topic, text) = (self.topic, text.to_string());
        self.all.push(Finding {
            topic,
            severity,
            text,
            fix,
        });
    }
}
