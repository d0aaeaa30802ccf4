//! Looking after a cache app by app.

use std::process::Command;

use crate::support::{Finish, Lab, Runtime, files_under, probe};
use crate::{Setting, app, assert_fails, assert_has, project, rows};

fn start(lab: &Lab, name: &str, n: i32) -> Command {
    let mut command = app(lab, n);
    command
        .env("CLSTASH_APP", name)
        .env("CLSTASH_FINISH", "later");
    command
}

/// `blur` builds the programs 1 and 2, and `blur2` shares the second.
fn two_apps() -> Lab {
    let lab = project(Runtime::Rusticl);
    for (name, n) in [("blur", 1), ("blur", 2), ("blur", 2), ("blur2", 2)] {
        start(&lab, name, n).run().gives(40 + n);
    }
    lab
}

fn apps(lab: &Lab) -> Vec<String> {
    rows(
        &lab.clstash("apps --json").run(),
        &["name", "programs", "starts"],
    )
}

#[test]
fn each_command_takes_one_app_and_lists_the_near_ones_for_a_wrong_name() {
    let lab = two_apps();
    assert_eq!(apps(&lab), ["blur 2 3", "blur2 1 1"]);
    let json = |args: &str| lab.clstash(&format!("{args} --json")).run();
    let counts = ["hits", "misses", "entries"];
    assert_eq!(rows(&json("stats --app blur"), &counts), ["1 2 2"]);
    assert_eq!(rows(&json("stats --app blur2"), &counts), ["1 0 1"]);
    assert_eq!(rows(&json("log --app blur"), &["app"]), ["blur"; 3]);
    assert_eq!(json("log --app LU").lines().len(), 4);
    assert!(json("why --app blur2").lines().is_empty());
    assert_eq!(json("ls --app blur2").lines().len(), 1);
    assert_eq!(json("export one --app blur2").json()["copied"], 1);
    assert_eq!(
        json("export two --app blur2 --recipes-only").json()["recipes"],
        1
    );
    for command in [
        "stats", "ls", "log", "why", "clear", "gc", "export x", "rebuild",
    ] {
        let mut wrong = lab.clstash(&format!("{command} --app blru2"));
        assert_fails(&mut wrong, 1, "the nearest names are blur");
    }
    assert_eq!(lab.entries().len(), 2);
}

#[test]
fn an_app_is_not_given_anothers_copy_of_its_program_with_other_headers() {
    let lab = Lab::new(Runtime::Rusticl);
    for (name, value) in [("open", 1), ("private", 2)] {
        let header = format!("#define N {value} // {name} text\n");
        lab.write(format!("{name}/n.h"), header);
        lab.write(
            format!("{name}/k.cl"),
            format!("#include \"n.h\"\n{}", probe("N")),
        );
        let mut app = lab.app(&format!("{name}/k.cl"));
        app.env("CLSTASH_APP", name).run().gives(value);
    }
    assert_eq!(apps(&lab), ["private 1 1", "open 1 1"]);
    for flag in ["", "--recipes-only"] {
        lab.clstash(&format!("export out --app open {flag}")).run();
        lab.clstash("import out --dir there").run();
    }
    let there = files_under(&lab.path("there"))
        .into_iter()
        .flat_map(std::fs::read);
    let there = String::from_utf8_lossy(&there.flatten().collect::<Vec<_>>()).into_owned();
    assert!(there.contains("open text") && !there.contains("private text"));
}

#[test]
fn cleaning_an_app_keeps_what_another_uses() {
    for (clean, left) in [
        ("clear --app blur", &["blur2 1 1"][..]),
        ("gc --app blur --max-size 0", &["blur 1 3", "blur2 1 1"]),
    ] {
        let lab = two_apps();
        lab.clstash(clean).arg("--dry-run").run();
        assert_eq!(lab.entries().len(), 2);
        lab.clstash(clean).run();
        assert_eq!(apps(&lab), left);
        start(&lab, "blur2", 2).run().is("hit").gives(42);
    }
}

#[test]
fn a_cleared_apps_counts_start_afresh() {
    let lab = two_apps();
    lab.clstash("clear --app blur").run();
    start(&lab, "blur", 2).run().is("hit");
    let stats = lab.clstash("stats --app blur --json").run();
    assert_eq!(rows(&stats, &["hits", "misses"]), ["1 0"]);
}

#[test]
fn a_shared_entry_and_its_record_go_with_the_last_app() {
    let lab = two_apps();
    for name in ["blur2", "blur"] {
        lab.clstash("clear --app").arg(name).run();
    }
    assert!(apps(&lab).is_empty() && lab.entries().is_empty());
    let mut export = lab.clstash("export left --recipes-only");
    assert_fails(&mut export, 1, "nothing to export");
}

#[test]
fn after_an_upgrade_doctor_names_the_apps_until_they_are_rebuilt() {
    let lab = project(Runtime::Rusticl);
    for (name, n) in [("often", 1), ("often", 1), ("seldom", 2)] {
        start(&lab, name, n).on_release(&lab, "1.0").run();
    }
    let upgraded = |args| lab.clstash(args).on_release(&lab, "2.0").run();
    let doctor = || upgraded("doctor").stdout;
    assert_has(
        &doctor(),
        &["often will compile 1", "seldom will compile 1"],
    );
    let first = upgraded("ls --app often --json").text("key");
    assert_eq!(
        upgraded("rebuild --app seldom --json").text("result"),
        "rebuilt"
    );
    assert!(doctor().contains("often will") && !doctor().contains("seldom will"));
    assert_eq!(rows(&upgraded("rebuild -j1 --json"), &["from"])[0], first);
    assert!(!doctor().contains("will compile"));
    let mut often = start(&lab, "often", 1);
    often.on_release(&lab, "2.0").run().is("hit").gives(41);
}
