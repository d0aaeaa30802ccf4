//! Whatever can change a build's result is a miss with the new result, and nothing else is.

#[path = "../support/mod.rs"]
mod support;

#[cfg(target_os = "linux")]
mod built_ins;
#[cfg(unix)]
mod compiler;
mod encodings;
#[cfg(unix)]
mod environment;
#[cfg(unix)]
mod hardware;
mod headers;
#[cfg(target_os = "linux")]
mod layers;
mod races;
mod surroundings;

use std::process::Command;

use support::{Finish, Lab, Run, probe};

/// A kernel that starts with `directives` and computes the macro `VALUE`.
fn kernel(directives: &str) -> String {
    format!("{directives}\n{}", probe("VALUE"))
}

fn define(value: i32) -> String {
    format!("#define VALUE {value}\n")
}

/// Checks that `app` misses and then hits, with the right value each time. Gives the miss.
#[track_caller]
fn misses_then_hits(app: &mut Command, value: i32) -> Run {
    let miss = app.run().is("miss").gives(value);
    app.run().is("hit").gives(value);
    miss
}

/// Checks that the value follows an edit to `header`, and that the reason names it.
#[track_caller]
fn follows_edits(lab: &Lab, app: &mut Command, header: &str) {
    lab.write(header, define(1));
    misses_then_hits(app, 1);
    lab.write(header, define(2));
    let name = header.rsplit('/').next().unwrap();
    app.run()
        .is("miss")
        .because(&format!("{name} changed"))
        .gives(2);
}

/// Whether any file in the lab's cache holds `text`. Local entries are not compressed.
#[cfg(unix)]
fn stores(lab: &Lab, text: &str) -> bool {
    let holds = |bytes: Vec<u8>| memchr::memmem::find(&bytes, text.as_bytes()).is_some();
    let files = support::files_under(&lab.cache());
    files.iter().flat_map(std::fs::read).any(holds)
}
