//! `clstash run` stands between a shell and an app, and neither should notice.

use std::io::{BufRead, BufReader, Write};
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Command, Stdio};

use rustix::process::{Pid, Signal, kill_process};

use crate::runs::{GIVES_SEVEN, app, counts, lab_with_probe, live, summary, through};
use crate::support::{Finish, Lab, Run, Runtime, layer};

fn shell(lab: &Lab, script: &str) -> Command {
    let mut command = through(lab, "", "sh");
    command.args(["-c", script]);
    command
}

/// Starts `command`, and waits for its first line.
fn start(command: &mut Command) -> Child {
    command.stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut child = command.stderr(Stdio::null()).spawn().unwrap();
    let mut output = BufReader::new(child.stdout.as_mut().unwrap());
    output.read_line(&mut String::new()).unwrap();
    child
}

#[test]
fn the_app_keeps_its_arguments_streams_and_status() {
    let lab = Lab::new(Runtime::Rusticl);
    let input = std::fs::File::open(lab.write("input", "in\n")).unwrap();
    let run = shell(&lab, r#"cat; printf '[%s]' "$@"; echo aside >&2; exit 42"#)
        .args(["sh", "--json", "", "a b", "--", "$HOME"])
        .stdin(input)
        .attempt();
    assert_eq!(run.code, Some(42));
    assert_eq!(run.stdout, "in\n[--json][][a b][--][$HOME]");
    assert!(run.stderr.starts_with("aside\n"), "{run:#?}");
    assert!(
        run.stderr.contains("the layer was never loaded"),
        "{run:#?}"
    );
}

#[test]
fn a_pipe_ends_when_the_app_closes_it() {
    let lab = Lab::new(Runtime::Rusticl);
    let mut command = lab.command("sh");
    command.args([
        "-c",
        "exec \"$0\" run sh -c 'echo; exec >&- 7>&-; read line' 7>&1",
    ]);
    let mut child = start(
        command
            .arg(env!("CARGO_BIN_EXE_clstash"))
            .env("CLSTASH_LAYER", layer()),
    );
    assert_eq!(
        std::io::read_to_string(child.stdout.take().unwrap()).unwrap(),
        ""
    );
    writeln!(child.stdin.as_mut().unwrap()).unwrap();
    assert_eq!(child.wait().unwrap().code(), Some(0));
}

#[test]
fn an_app_that_cannot_start_gives_a_shells_status() {
    let lab = lab_with_probe(Runtime::Rusticl);
    for (name, code) in [("./absent", 127), ("./probe.cl", 126)] {
        let run = through(&lab, "", name).attempt();
        assert_eq!(run.code, Some(code));
        assert!(
            run.stderr.contains(&format!("cannot run {name}")),
            "{run:#?}"
        );
    }
}

#[test]
fn signals_reach_the_app_and_its_death_is_passed_back() {
    let lab = Lab::new(Runtime::Rusticl);
    let end_by = |script: &str, signal| {
        let mut child = start(&mut shell(&lab, script));
        let _input = child.stdin.take();
        kill_process(Pid::from_child(&child), signal).unwrap();
        child.wait().unwrap()
    };
    for signal in [Signal::TERM, Signal::USR1] {
        let handled = end_by("trap 'exit 9' TERM USR1; echo; read line", signal);
        assert_eq!(handled.code(), Some(9));
        assert_eq!(
            end_by("echo; read line", signal).signal(),
            Some(signal.as_raw())
        );
    }
    for signal in [Signal::SEGV, Signal::KILL, Signal::PIPE] {
        let script = format!("ulimit -c 0; kill -{} $$", signal.as_raw());
        let status = shell(&lab, &script).output().unwrap().status;
        assert_eq!(status.signal(), Some(signal.as_raw()));
    }
}

#[test]
fn what_nohup_ignores_stays_ignored() {
    let lab = Lab::new(Runtime::Rusticl);
    let mut command = lab.command("nohup");
    command
        .arg(env!("CARGO_BIN_EXE_clstash"))
        .env("CLSTASH_LAYER", layer());
    let mut child = start(command.args(["run", "sh", "-c", "echo; read line; kill -HUP $$"]));
    kill_process(Pid::from_child(&child), Signal::HUP).unwrap();
    writeln!(child.stdin.as_mut().unwrap()).unwrap();
    assert_eq!(child.wait().unwrap().code(), Some(0));
}

/// `clstash run` of `app`, started by `env` with `flags`.
fn after_env(lab: &Lab, flags: &[&str], app: &[&str]) -> Command {
    let mut command = lab.command("env");
    command.args(flags).env("CLSTASH_LAYER", layer());
    command
        .args([env!("CARGO_BIN_EXE_clstash"), "run"])
        .args(app);
    command
}

#[test]
fn the_app_starts_with_the_signals_that_run_was_given() {
    let lab = Lab::new(Runtime::Rusticl);
    let show = ["grep", "^Sig[IB]", "/proc/self/status"];
    for flag in [
        "--default-signal",
        "--ignore-signal=PIPE,CHLD,INT,XFSZ",
        "--block-signal=TERM",
    ] {
        let bare = lab.command("env").arg(flag).args(show).run();
        assert_eq!(after_env(&lab, &[flag], &show).run().stdout, bare.stdout);
    }
}

#[test]
fn a_signal_that_was_ignored_or_blocked_reaches_an_app_that_wants_it() {
    let lab = Lab::new(Runtime::Rusticl);
    let script = "from signal import *\n\
        pthread_sigmask(SIG_BLOCK, [SIGTERM]); signal(SIGTERM, SIG_DFL); print(flush=True)\n\
        exit(9 if sigtimedwait([SIGTERM], 60) else 1)";
    for flag in ["--ignore-signal=TERM", "--block-signal=TERM"] {
        let mut child = start(&mut after_env(&lab, &[flag], &["python3", "-c", script]));
        kill_process(Pid::from_child(&child), Signal::TERM).unwrap();
        assert_eq!(child.wait().unwrap().code(), Some(9), "{flag}");
    }
}

#[test]
fn killing_run_kills_the_app() {
    let lab = Lab::new(Runtime::Rusticl);
    let mut child = start(&mut shell(&lab, "echo; read line; echo alive"));
    let mut input = child.stdin.take().unwrap();
    child.kill().unwrap();
    child.wait().unwrap();
    let _ = writeln!(input);
    assert_eq!(child.wait_with_output().unwrap().stdout, b"");
}

#[test]
fn a_summary_past_the_size_limit_leaves_the_status_alone() {
    let lab = Lab::new(Runtime::Rusticl);
    let script = "ulimit -f 0; exec \"$0\" run sh -c 'exit 42' 2>errors";
    let mut command = lab.command("sh");
    command.args(["-c", script, env!("CARGO_BIN_EXE_clstash")]);
    assert_eq!(
        command.env("CLSTASH_LAYER", layer()).attempt().code,
        Some(42)
    );
}

#[test]
fn the_summary_is_one_line_on_standard_error() {
    let lab = lab_with_probe(Runtime::Rusticl);
    let said = |flags| {
        let run = through(&lab, flags, app("lives"))
            .args(["keeps", "probe.cl"])
            .run();
        assert_eq!(run.stdout, GIVES_SEVEN);
        let ours = run
            .stderr
            .lines()
            .filter(|line| line.starts_with("clstash"));
        ours.collect::<Vec<_>>().join("\n")
    };
    assert_eq!(said("--mode off"), "clstash: the cache is off");
    assert!(said("--mode read-only").starts_with("clstash: 0 hits, 1 miss, 0 bypasses"));
    assert!(lab.entries().is_empty());
    assert!(said("").starts_with("clstash: 0 hits, 1 miss, 0 bypasses"));
    assert!(said("").starts_with("clstash: 1 hit, 0 misses, 0 bypasses"));
    assert!(said("--dir other").starts_with("clstash: 0 hits, 1 miss"));
    assert_eq!(said("--quiet"), "");
}

#[test]
fn the_trace_has_the_builds_of_every_process_in_their_order() {
    let lab = lab_with_probe(Runtime::Rusticl);
    lab.write("broken.cl", "undeclared");
    let script = r#""$0" keeps probe.cl; "$0" keeps probe.cl; "$0" keeps broken.cl; true"#;
    let mut command = through(&lab, "--json --trace trace.json", "sh");
    let run = command.args(["-c", script]).arg(app("lives")).run();
    assert_eq!(
        (counts(&run), &summary(&run)["failed"]),
        ([1, 2, 0], &1.into())
    );

    let trace = std::fs::read(lab.path("trace.json")).unwrap();
    let trace: serde_json::Value = serde_json::from_slice(&trace).unwrap();
    let all = trace["traceEvents"].as_array().unwrap().iter();
    let builds = Vec::from_iter(all.filter(|own| own["args"]["outcome"].is_string()));
    let names = Vec::from_iter(builds.iter().map(|own| &own["name"]));
    assert_eq!(names, ["miss: probe", "hit: probe", "failed: program"]);
    let logged = lab.clstash("log --json").run().lines();
    for (slice, logged) in builds.iter().zip(logged) {
        assert_eq!(slice["pid"], logged["pid"]);
        let microseconds = logged["build_ms"].as_f64().unwrap() * 1e3;
        assert_eq!(slice["dur"], microseconds.round() as u64);
    }

    let refused = through(&lab, "--trace absent/trace.json", "echo").attempt();
    assert_eq!((refused.code, refused.stdout.as_str()), (Some(1), ""));
}

#[test]
fn an_app_that_cannot_report_is_not_taken_for_one_without_the_layer() {
    let lab = lab_with_probe(Runtime::Rusticl);
    let mut command = shell(&lab, r#"ulimit -f 0; exec "$0" keeps probe.cl"#);
    command.env("MESA_SHADER_CACHE_DISABLE", "true");
    let run = command.arg(app("lives")).run();
    assert_eq!(run.stdout, GIVES_SEVEN);
    assert!(run.stderr.contains("were not counted"), "{run:#?}");
    assert!(!run.stderr.contains("never loaded"), "{run:#?}");
}

#[test]
fn no_finish_leaves_the_entry_for_later() {
    let lab = lab_with_probe(Runtime::Pocl);
    let mut app = live(&lab, "--no-finish", "releases");
    let left = summary(&app.env("POCL_BINARY_SPECIALIZE_WG", "16-1-1-goffs0").run());
    assert_eq!(
        (&left["finished"], &left["pending"]),
        (&0.into(), &1.into())
    );
    lab.clstash("finish").run();
    assert_eq!(lab.clstash("ls --json").run().json()["shapes"][1], "16x1x1");
    assert_eq!(counts(&live(&lab, "", "releases").run()), [1, 0, 0]);
}

#[test]
fn other_layers_see_the_apps_own_calls_in_its_children_too() {
    let lab = lab_with_probe(Runtime::Rusticl);
    let child = format!("{} keeps probe.cl -w", quoted(&app("lives")));
    let spied = || -> Run {
        let (run, calls) = lab.spy(live(&lab, "", "spawns").args(["-w", &child]));
        assert_eq!(
            calls,
            ["clCreateProgramWithSource", "clBuildProgram -w"].repeat(2)
        );
        assert_eq!(run.stdout, GIVES_SEVEN.repeat(2));
        run
    };
    assert_eq!(counts(&spied()), [1, 1, 0]);
    assert_eq!(counts(&spied()), [2, 0, 0]);
}

fn quoted(path: &std::path::Path) -> String {
    format!("'{}'", path.to_str().unwrap().replace('\'', r"'\''"))
}

#[test]
fn a_layer_that_is_set_already_counts_once() {
    let lab = lab_with_probe(Runtime::Rusticl);
    let run = live(&lab, "", "keeps").env("OPENCL_LAYERS", layer()).run();
    assert_eq!(counts(&run), [0, 1, 0]);
}

#[test]
fn the_layer_is_found_as_installed_or_its_absence_explained() {
    let lab = lab_with_probe(Runtime::Rusticl);
    for folder in ["bin", "lib/clstash"] {
        std::fs::create_dir_all(lab.path(folder)).unwrap();
    }
    // Not `fs::copy`: another thread's fork could hold the file open, and then it cannot be run.
    lab.command("cp")
        .args([env!("CARGO_BIN_EXE_clstash"), "bin"])
        .run();
    let mut run = lab.command(lab.path("bin/clstash"));
    run.args(["run", "--json"])
        .arg(app("lives"))
        .args(["keeps", "probe.cl"]);
    let refused = run.attempt();
    assert_eq!((refused.code, refused.stdout.as_str()), (Some(1), ""));
    assert!(
        refused.stderr.contains("clstash install-layer"),
        "{refused:#?}"
    );
    std::os::unix::fs::symlink(layer(), lab.path("lib/clstash/libclstash_layer.so")).unwrap();
    assert_eq!(counts(&run.run()), [0, 1, 0]);
    assert_eq!(
        run.env("CLSTASH_LAYER", "absent.so").attempt().code,
        Some(2)
    );
}
