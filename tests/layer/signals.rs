//! Under `run` an app gets every signal as it would alone, and its job stops and ends the same way.

use crate::support::{Finish, Lab, Runtime, layer};

/// Checks that a scenario of `signals.py` prints `wanted`, and the same with `run` as without.
#[track_caller]
fn play(scenario: &str, wanted: &str) {
    let lab = Lab::new(Runtime::Rusticl);
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/layer/apps/signals.py");
    let printed = |command: &[&str]| {
        let mut python = lab.command("python3");
        python.args([script, scenario]).args(command);
        python.env("CLSTASH_LAYER", layer()).run().stdout
    };
    let bare = printed(&[]);
    assert!(bare.contains(wanted), "{bare}");
    assert_eq!(printed(&[env!("CARGO_BIN_EXE_clstash"), "run", "--"]), bare);
}

#[test]
fn each_signal_arrives_once_and_with_its_value() {
    play("each", "kill ['15 0']\nkillpg ['15 0']\n");
}

#[test]
fn an_app_that_makes_a_group_of_its_own_gets_the_jobs_signals() {
    play("leader", "['15 0']\n");
}

#[test]
fn the_job_stops_and_goes_on_as_the_app_does() {
    play("stops", "killpg stopped by 20 killpg ['18 0']\n");
}

#[test]
fn the_terminals_signals_arrive_once() {
    play("terminal", "['20 0']\n['28 0']\n['1 0', '18 0']\n");
}

#[test]
fn the_app_can_signal_its_parent_and_die_of_any_signal() {
    play("parent", "10\nended by 40\n");
}
