//! What holds for the output of all these commands.

use crate::*;

const COMMANDS: [&str; 10] = [
    "why",
    "log",
    "stats",
    "ls",
    "verify",
    "finish",
    "doctor",
    "gc",
    "clear --all",
    "rebuild",
];

#[test]
fn an_empty_cache_is_no_error_and_looking_at_it_makes_no_folder() {
    let lab = Lab::new(Runtime::Rusticl);
    for command in COMMANDS {
        assert!(!lab.cache().exists(), "before {command}");
        let run = lab.clstash(&format!("{command} --json --quiet")).run();
        assert!(run.lines().len() <= 1 && run.stderr.is_empty(), "{run:#?}");
    }
}

#[test]
#[cfg(unix)]
fn control_characters_in_names_stay_text() {
    let lab = Lab::new(Runtime::Rusticl);
    let [entry] = store(&lab, ["a\x1b[2J\nb"]);
    let inspect = format!("inspect {}", entry.key);
    let shown = |args: &str| {
        let run = lab.clstash(args).on_release(&lab, "\x1b[1m").attempt();
        let text = run.stdout + &run.stderr;
        assert_has(&text, &[r"a\u{1b}[2J\nb.cl"]);
        assert!(!text.contains('\x1b'), "{args}: {text:?}");
    };
    let commands = [
        "ls",
        "log",
        "why",
        &inspect,
        "gc -n --max-size 0",
        "rebuild",
    ];
    commands.into_iter().for_each(shown);
    entry.damage_its_end();
    ["verify", "rebuild"].into_iter().for_each(shown);
    assert_eq!(names(&lab)[0], "a\x1b[2J\nb.cl");
}

#[test]
#[cfg(unix)]
fn a_terminal_gets_colour_unless_no_color_is_set() {
    let lab = Lab::new(Runtime::Rusticl);
    store(&lab, ["k"]);
    let on_terminal = |no_color: Option<&str>| {
        let commands = r#"for c in ls log why stats; do "$CLSTASH" $c; done"#;
        let mut script = lab.command("script");
        script.args(["-qec", commands, "/dev/null"]);
        script.env("CLSTASH", env!("CARGO_BIN_EXE_clstash"));
        script.envs(no_color.map(|value| ("NO_COLOR", value)));
        script.env("TERM", "xterm").run().stdout
    };
    assert_has(&on_terminal(None), &["\x1b[1m", "1 entry, "]);
    let plain = on_terminal(Some("1"));
    assert!(plain.contains("k.cl") && !plain.contains('\x1b'), "{plain}");
}
