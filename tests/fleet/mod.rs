//! A publisher with a signing key, and fresh nodes that trust it.

#![allow(dead_code, reason = "each test file uses its own part")]

use std::path::PathBuf;
use std::process::Command;
use std::time::{Duration, SystemTime};

use serde_json::Value;

use crate::support::{Finish, Lab, Run, Runtime, files_under, probe, set_time};

/// How many programs every node has: `1.cl` computes 1, and so on.
pub const PROGRAMS: i32 = 3;

pub struct Fleet {
    pub publisher: Lab,
    pub public_key: String,
    runtime: Runtime,
}

impl Fleet {
    pub fn new(runtime: Runtime) -> Self {
        let publisher = node(runtime);
        let public_key = publisher.clstash("keygen --json").run().text("public_key");
        Self {
            publisher,
            public_key,
            runtime,
        }
    }

    /// A fleet whose publisher has built every program, with their keys.
    pub fn prewarmed() -> (Self, Vec<String>) {
        let fleet = Self::new(Runtime::Rusticl);
        let built = fleet.publisher.clstash("build 1.cl 2.cl 3.cl --json").run();
        let key = |line: &Value| line["key"].as_str().unwrap().to_owned();
        (fleet, built.lines().iter().map(key).collect())
    }

    /// Another machine, with the sources and nothing else.
    pub fn node(&self) -> Lab {
        node(self.runtime)
    }

    pub fn signing_key(&self) -> PathBuf {
        self.publisher.path("clstash.key")
    }

    /// `command`, set up to read `remote` and to trust the publisher.
    pub fn reading(&self, remote: &str, mut command: Command) -> Command {
        command
            .env("CLSTASH_REMOTE", remote)
            .env("CLSTASH_TRUST", &self.public_key)
            // A busy test machine is not a slow remote.
            .env("CLSTASH_REMOTE_TIMEOUT", "60s");
        command
    }

    /// `command`, set up to write to `remote` as well.
    pub fn writing(&self, remote: &str, command: Command) -> Command {
        let mut command = self.reading(remote, command);
        command.env("CLSTASH_SIGNING_KEY", self.signing_key());
        command
    }

    pub fn push(&self, remote: &str) -> Command {
        self.writing(remote, self.publisher.clstash("push --json"))
    }
}

fn node(runtime: Runtime) -> Lab {
    let lab = Lab::new(runtime);
    for value in 1..=PROGRAMS {
        lab.write(format!("{value}.cl"), probe(&value.to_string()));
    }
    lab
}

/// `command` with no timeout, as a user has it.
pub fn by_default(mut command: Command) -> Command {
    command.env_remove("CLSTASH_REMOTE_TIMEOUT");
    command
}

/// Makes the node's next look at the remote due.
pub fn let_an_hour_pass(node: &Lab) {
    for note in files_under(&node.cache().join("v1/notes")) {
        set_time(note, SystemTime::now() - Duration::from_secs(3601));
    }
}

/// A transfer's counts of entries: copied, unchanged and rejected.
#[track_caller]
pub fn counts(transfer: Run) -> [u64; 3] {
    let report = transfer.json();
    let rejected = report["rejected"].as_array().unwrap().len() as u64;
    assert_eq!(transfer.code, Some(i32::from(rejected > 0)), "{transfer:?}");
    let count = |field| report[field].as_u64().unwrap();
    [count("copied"), count("unchanged"), rejected]
}

/// Checks that `command` ends with `code`, and that its error holds `words`.
#[track_caller]
pub fn fails(command: &mut Command, code: i32, words: &str) -> Run {
    let run = command.attempt();
    assert_eq!(run.code, Some(code), "{run:#?}");
    assert!(
        run.stderr.contains(words),
        "{:?} lacks {words:?}",
        run.stderr
    );
    run
}

/// Checks that a node, with no help from elsewhere, hits every program and computes its value.
#[track_caller]
pub fn assert_all_hit(node: &Lab) {
    for value in 1..=PROGRAMS {
        node.app(&format!("{value}.cl"))
            .run()
            .is("hit")
            .gives(value);
    }
}

/// Checks that `doctor --json` has, for each of `facts`, a finding of `severity` that holds it.
#[track_caller]
pub fn assert_reports(doctor: &Run, severity: &str, facts: &[&str]) {
    let report = doctor.json();
    for fact in facts {
        let is_it = |finding: &Value| {
            finding["severity"] == severity && finding["text"].as_str().unwrap().contains(fact)
        };
        let findings = &report["findings"];
        assert!(
            findings.as_array().unwrap().iter().any(is_it),
            "no {fact:?} in {findings:#}"
        );
    }
}

/// Runs an app on PoCL with the driver's cache empty, and gives with it how often PoCL compiled.
#[track_caller]
pub fn compiling(node: &Lab, app: &mut Command) -> (Run, usize) {
    node.empty_driver_cache();
    let run = app.env("POCL_DEBUG", "general").run();
    let compiles = run.stderr.matches("Linking final module").count();
    (run, compiles)
}
