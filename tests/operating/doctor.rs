//! `clstash doctor`.

use crate::*;

/// Checks that the one finding of this severity that holds `text` has a fix that holds `fix`.
#[track_caller]
fn assert_finds(run: &Run, severity: &str, text: &str, fix: &str) {
    let report = run.json();
    let is_it = |finding: &&Value| {
        finding["severity"] == severity && finding["text"].as_str().unwrap().contains(text)
    };
    let found = report["findings"].as_array().unwrap().iter().find(is_it);
    let found = found.unwrap_or_else(|| panic!("no {severity} of {text:?} in {report:#}"));
    assert_has(found["fix"].as_str().unwrap(), &[fix]);
}

#[test]
fn it_says_where_each_setting_came_from_and_makes_no_folder() {
    let lab = Lab::new(Runtime::Rusticl);
    let config = lab.write("config.toml", "max_size = '5MiB'\nfinish = 'later'\n");
    let doctor = |args: &str| {
        let mut command = lab.clstash(&format!("doctor --dir elsewhere {args}"));
        command.env("CLSTASH_CONFIG", &config);
        command.env("CLSTASH_LAYER", support::layer());
        command.env("CLSTASH_FINISH", "now").run()
    };
    let report = doctor("--json").json();
    let origin = |name: &str| {
        let mut settings = report["settings"].as_array().unwrap().iter();
        settings.find(|own| own["name"] == name).unwrap()["origin"].to_string()
    };
    assert_has(&origin("dir"), &["--dir"]);
    assert_has(&origin("finish"), &["CLSTASH_FINISH"]);
    assert_has(&origin("max_size"), &["config.toml"]);
    assert_has(&origin("mode"), &["default"]);
    assert_has(
        &doctor("").stdout,
        &["5.0 MiB", &device(&lab), "All is well."],
    );
    assert!(!lab.path("elsewhere").exists());
}

#[test]
#[cfg(unix)]
fn each_error_comes_with_its_fix_and_fails_the_command() {
    use std::os::unix::fs::PermissionsExt;
    let lab = Lab::new(Runtime::Rusticl);
    fs::create_dir(lab.cache()).unwrap();
    fs::set_permissions(lab.cache(), fs::Permissions::from_mode(0o777)).unwrap();
    let pasted = format!("clstash-secret-ed25519:{}", "5e".repeat(32));
    let run = lab
        .clstash("doctor --json")
        .with_no_driver(&lab)
        .env("CLSTASH_MAX_SIZE", "lots")
        .env(
            "CLSTASH_READ_DIRS",
            lab.write("cut.clstash", "not a bundle"),
        )
        .env("CLSTASH_SIGNING_KEY", &pasted)
        .attempt();
    assert_eq!(run.code, Some(1));
    assert_finds(&run, "error", "no driver", "pocl-opencl-icd");
    assert_finds(&run, "error", "CLSTASH_MAX_SIZE", "correct or remove");
    assert_finds(&run, "error", "/cache", "native code");
    assert_finds(&run, "error", "cut.clstash", "export it again");
    assert_finds(&run, "error", "not the key itself", "correct or remove");
    assert!(!(run.stdout + &run.stderr).contains("5e5e5e"));

    let mut doctor = lab.clstash("doctor --json --dir mine");
    let blocked = lab.path("cut.clstash/pocl");
    let run = doctor.on(Runtime::Pocl).env("POCL_CACHE_DIR", blocked);
    assert_finds(&run.attempt(), "error", "its own cache", "POCL_CACHE_DIR");
}

#[test]
fn warnings_pass_and_go_once_their_fixes_are_applied() {
    let lab = Lab::new(Runtime::Rusticl);
    let [emptied, _] = store(&lab, ["a", "b"]);
    fs::write(emptied.path, "").unwrap();
    let upgraded = |args: &str| lab.clstash(args).on_release(&lab, "2").run();
    let run = upgraded("doctor --json --mode refresh");
    assert_finds(&run, "warning", "refresh", "CLSTASH_MODE");
    assert_finds(&run, "warning", "1 entry damaged", "verify --repair");
    assert_finds(&run, "warning", "1 entry for drivers", "clstash rebuild");
    for fix in ["verify --repair", "rebuild", "gc --absent-drivers"] {
        upgraded(fix);
    }
    let mut doctor = lab.clstash("doctor");
    doctor
        .on_release(&lab, "2")
        .env("CLSTASH_LAYER", support::layer());
    assert_has(&doctor.run().stdout, &["1 entry,", "All is well."]);
}

#[cfg(target_os = "linux")]
#[test]
fn a_vendor_file_that_the_loader_passes_over_is_named_with_its_fault() {
    let lab = Lab::new(Runtime::Rusticl);
    let library = fs::read_to_string(Runtime::Rusticl.vendor_file()).unwrap();
    let faults = [
        ("a.icd", "LIBRARY\r\n", "its line ends in a carriage return"),
        ("b.icd", "LIBRARY \n", "there is space"),
        ("c.icd", "\u{feff}LIBRARY\n", "it starts with a byte order"),
        ("d.ICD", "LIBRARY\n", "its extension"),
        ("e.icd", "", "its first line is empty"),
    ];
    for (name, text, _) in faults {
        let text = text.replace("LIBRARY", library.trim());
        lab.write(format!("vendors/{name}"), text);
    }
    let mut doctor = lab.clstash("doctor --json");
    let run = doctor.env("OCL_ICD_VENDORS", lab.path("vendors")).attempt();
    assert_finds(&run, "error", "found no driver", "install");
    assert!(!run.stdout.contains("clstash doctor"), "{}", run.stdout);
    for (name, _, fault) in faults {
        assert_finds(&run, "warning", &format!("{name}: {fault}"), "ends in LF");
    }
    lab.write("vendors/good.icd", library);
    assert!(!doctor.run().stdout.contains("good.icd"));
}

#[test]
fn it_warns_when_nothing_that_was_shipped_can_hit() {
    let lab = Lab::new(Runtime::Rusticl);
    lab.write("k.cl", probe("7"));
    lab.clstash("build k.cl").on_release(&lab, "1").run();
    lab.clstash("export old.clstash").run();
    for place in [ship(&lab), lab.path("old.clstash")] {
        let doctor = |release| {
            let mut doctor = lab.clstash("doctor --json");
            doctor.env("CLSTASH_READ_DIRS", &place);
            doctor.on_release(&lab, release).run()
        };
        assert!(!doctor("1").stdout.contains("can hit"));
        let text = "can hit on this machine: driver 1 → 2";
        assert_finds(&doctor("2"), "warning", text, "clstash rebuild");
    }
}
