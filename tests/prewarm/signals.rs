//! A prewarm that is interrupted or killed.

use std::process::{Child, Command, Stdio};

use rustix::process::{Pid, Signal, kill_process};

use crate::faults::{hung_process, project_with_a_hang, wait_until_gone, with_faults};
use crate::support::{Finish, Run, Runtime};
use crate::{EVERY_FILE, outcomes, project};

fn start(mut command: Command) -> Child {
    command
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap()
}

fn stop(prewarm: Child, signal: Signal) -> Run {
    kill_process(Pid::from_child(&prewarm), signal).unwrap();
    prewarm.wait_with_output().unwrap().into()
}

#[test]
fn it_resumes_after_an_interruption() {
    for (signal, code) in [(Signal::INT, 130), (Signal::TERM, 143)] {
        let lab = project_with_a_hang();
        let prewarm = start(with_faults(&lab, "prewarm -j1"));
        let worker = hung_process(&lab);
        let run = stop(prewarm, signal);
        assert!(
            run.code == Some(code) && run.stderr.contains("interrupted after 1 of 3"),
            "{run:#?}"
        );
        wait_until_gone(worker);
        let resumed = lab.clstash("prewarm --json").run();
        assert_eq!(
            outcomes(&resumed),
            ["after miss", "before hit", "stuck miss"]
        );
    }
}

#[test]
fn no_helper_outlives_the_command_and_the_next_run_finishes_the_entry() {
    let lab = project(
        Runtime::Pocl,
        &format!("{EVERY_FILE}defines = 'HANG_LATE'\nshapes = '8'"),
        &[("a", "4")],
    );
    for signal in [Signal::INT, Signal::KILL] {
        lab.write("hung", "");
        let prewarm = start(with_faults(&lab, "prewarm"));
        let helper = hung_process(&lab);
        stop(prewarm, signal);
        wait_until_gone(helper);
    }
    lab.clstash("prewarm --json")
        .run()
        .is("miss")
        .because("lacks code for shape");
    lab.app("a.cl --options -DHANG_LATE")
        .run()
        .is("hit")
        .gives(4);
}
