//! The app's own folders, tools and processes, which are not those of `clstash run` or a worker.

use std::fs;

use crate::*;

#[test]
fn run_collects_in_the_cache_folder_that_a_start_script_chose() {
    let lab = lab();
    let mut run = runs::through(&lab, "", "env");
    run.env_remove("CLSTASH_DIR");
    run.arg(format!("XDG_CACHE_HOME={}", lab.path("rank").display()));
    run.arg(runs::app("lives")).args(["quits", "k.cl"]);
    assert_eq!(compiles(&lab, &mut run), 1);
    // The next app could otherwise clear up after this one.
    lab.empty_driver_cache();
    assert_eq!(compiles(&lab, &mut run), 0);
    assert!(lab.path("rank/clstash").is_dir());
}

#[test]
fn an_app_that_removes_the_drivers_cache_as_it_ends_compiles_only_once() {
    let lab = lab();
    let mut run = under_run(&lab, "spawns");
    run.args(["", "rm -r \"$POCL_CACHE_DIR\""]);
    assert_eq!([(); 2].map(|()| compiles(&lab, &mut run)), [1, 0]);
}

#[test]
fn an_image_with_a_warm_drivers_cache_and_no_linker_still_runs() {
    let lab = lab();
    let mut bare = lab.command(runs::app("lives"));
    bare.args(["keeps", "k.cl"]).run();
    let hide_linker = r#"mount --bind /dev/null "$(readlink -f /usr/bin/ld)" && exec "$0" "$@""#;
    for app in [bare, under_run(&lab, "keeps"), by_hand(&lab, "keeps")] {
        let mut slim = lab.command("unshare");
        slim.args(["--map-root-user", "--mount", "sh", "-c", hide_linker]);
        slim.arg(app.get_program()).args(app.get_args());
        let variables = app.get_envs();
        slim.envs(variables.filter_map(|(name, value)| Some((name, value?))));
        let run = slim.env("PATH", "/usr/bin:/bin").run();
        assert_eq!(run.stdout, "value_of(program) = 9\n");
    }
}

/// The process and those above it.
fn lineage(process: u32) -> Vec<u32> {
    let parent = |process: &u32| {
        let status = fs::read_to_string(format!("/proc/{process}/status")).ok()?;
        let mut lines = status.lines();
        lines.find_map(|line| line.strip_prefix("PPid:")?.trim().parse().ok())
    };
    std::iter::successors(Some(process), parent).collect()
}

fn open_files(process: u32) -> Vec<PathBuf> {
    let links = fs::read_dir(format!("/proc/{process}/fd")).unwrap();
    let file = |link: fs::DirEntry| fs::read_link(link.path()).ok();
    links.flatten().filter_map(file).collect()
}

/// A worker starts in its app's working folder.
fn worker_of(lab: &Lab) -> Option<u32> {
    let folder = lab.path("").canonicalize().unwrap();
    let is_it = |process: &PathBuf| {
        fs::read_link(process.join("cwd")).is_ok_and(|own| own == folder)
            && fs::read(process.join("cmdline")).is_ok_and(|own| own.ends_with(b"\0worker\0"))
    };
    let processes = fs::read_dir("/proc").unwrap().flatten();
    let worker = processes.map(|own| own.path()).find(is_it)?;
    worker.file_name()?.to_str()?.parse().ok()
}

#[test]
fn a_worker_is_no_child_of_the_app_and_holds_none_of_its_descriptors() {
    let lab = lab();
    let held = hold_finishing(&lab);
    let app = with_workers(lab.app("k.cl --hold --shape 16"));
    let server = Server::start(&mut fake_driver::after_shell(&lab, "exec 7>private", &app));
    wait_until("a worker runs", || worker_of(&lab).is_some());

    let (app, lineage) = (server.0.id(), lineage(worker_of(&lab).unwrap()));
    assert!(!lineage.contains(&app));
    let mut of_app = open_files(app);
    of_app.retain(|file| !file.starts_with("/dev") && !file.starts_with(lab.cache()));
    assert!(of_app.iter().any(|file| file.ends_with("private")));
    // These are the worker and its runner.
    for file in lineage[..2].iter().copied().flat_map(open_files) {
        assert!(!of_app.contains(&file), "{file:?}");
    }
    drop(held);
    wait_until("the shape is made", || shapes(&lab) == ["8,16"]);
    server.stop();
}
