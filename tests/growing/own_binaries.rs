//! Apps that save a binary before their first launch, and load it at their next start.

use crate::*;

/// Gives the hits, misses and bypasses, and the compiles.
#[track_caller]
fn keeper(lab: &Lab, value: i32) -> ([u64; 3], usize) {
    let mut app = runs::through(lab, "--json", runs::app("keeper"));
    let run = fresh(lab, app.args(["keeps", "k.cl", "saved"])).run();
    assert_eq!(run.stdout, format!("value_of(program) = {value}\n"));
    (runs::counts(&run), run.code_generations())
}

#[test]
fn a_saved_binary_gets_the_code_that_its_source_launched() {
    let lab = lab();
    // One compile is for the launch, and one for the generic code in the binary.
    assert_eq!(keeper(&lab, 9), ([0, 1, 0], 2));
    assert_eq!(keeper(&lab, 9), ([1, 0, 0], 0));
    // From now on it has an entry of its own, which travels.
    lab.clstash("export bundle").run();
    lab.clstash("rebuild").run();
    lab.clstash("verify --recompile").run();
    std::fs::remove_dir_all(lab.cache()).unwrap();
    lab.clstash("import bundle").run();
    assert_eq!(keeper(&lab, 9), ([1, 0, 0], 0));
}

/// PoCL waits for the disk after each file that it unpacks itself. Ours are dated 1970.
#[test]
fn the_driver_is_spared_unpacking_a_saved_binary() {
    let lab = lab();
    keeper(&lab, 9);
    lab.empty_driver_cache();
    keeper(&lab, 9);
    let mut files = support::files_under(&lab.driver_cache());
    files.retain(|file| {
        file.extension()
            .is_some_and(|own| own == "bc" || own == "so")
    });
    let written = files
        .iter()
        .map(|own| own.metadata().unwrap().modified().unwrap());
    assert_eq!(Vec::from_iter(written), [std::time::UNIX_EPOCH; 3]);
}

#[test]
fn unpacked_files_that_a_power_cut_has_emptied_are_written_again() {
    let lab = lab();
    keeper(&lab, 9);
    let mut app = runs::through(&lab, "", runs::app("keeper"));
    logged(&lab, app.args(["keeps", "k.cl", "saved"])).run();
    for file in support::files_under(&lab.driver_cache()) {
        std::fs::write(file, "").unwrap();
    }
    let run = app.run();
    assert_eq!(
        (&*run.stdout, run.code_generations()),
        ("value_of(program) = 9\n", 0)
    );
}

#[test]
fn a_binary_from_elsewhere_is_used_as_given_and_learned() {
    let lab = lab();
    for value in [9, 10] {
        lab.write("k.cl", probe(&value.to_string()));
        let _ = std::fs::remove_file(lab.path("saved"));
        lab.command(runs::app("keeper"))
            .args(["keeps", "k.cl", "saved"])
            .run();
        lab.write("k.cl", probe("0"));
        assert_eq!(keeper(&lab, value), ([0, 1, 0], 1));
        assert_eq!(keeper(&lab, value), ([1, 0, 0], 0));
    }
}

#[test]
fn it_is_learned_with_the_drivers_cache_off_and_compiled_again_by_a_refresh() {
    let lab = lab();
    let args = ["keeps", "k.cl", "saved"];
    lab.command(runs::app("keeper")).args(args).run();
    lab.empty_driver_cache();
    let compiles = |variable, value| {
        let mut app = runs::through(&lab, "", runs::app("keeper"));
        logged(&lab, app.args(args).env(variable, value))
            .run()
            .code_generations()
    };
    assert_eq!([(); 2].map(|()| compiles("POCL_KERNEL_CACHE", "0")), [1, 0]);
    assert_eq!(
        ["on", "refresh", "on"].map(|mode| compiles("CLSTASH_MODE", mode)),
        [0, 1, 0]
    );
}

#[test]
fn a_binary_saved_on_a_miss_or_a_hit_runs_without_clstash_and_with_no_compile() {
    let lab = lab();
    for counts in [[0, 1, 0], [1, 0, 0]] {
        assert_eq!(keeper(&lab, 9).0, counts);
        let mut bare = lab.command(runs::app("keeper"));
        bare.args(["keeps", "k.cl", "saved"]);
        bare.env("POCL_WORK_GROUP_SPECIALIZATION", "0");
        assert_eq!(compiles(&lab, &mut bare), 0);
        std::fs::remove_file(lab.path("saved")).unwrap();
    }
}

#[test]
fn rebuild_prepares_the_apps_binary_for_a_changed_driver() {
    let lab = lab();
    let args = ["keeps", "k.cl", "saved"];
    lab.command(runs::app("keeper")).args(args).run();
    keeper(&lab, 9);
    let change = [("POCL_EXTRA_BUILD_FLAGS", "-DUPGRADE")];
    let rebuilt = lab.clstash("rebuild --json").envs(change).run();
    assert_eq!(rebuilt.text("result"), "rebuilt");
    let mut app = runs::through(&lab, "--json", runs::app("keeper"));
    let run = fresh(&lab, app.args(args).envs(change)).run();
    assert_eq!(run.stdout, "value_of(program) = 9\n");
    assert_eq!((runs::counts(&run), run.code_generations()), ([1, 0, 0], 0));
}
