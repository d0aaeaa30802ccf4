//! `clstash build` and `clstash devices`, settings, and the command's manners.

#[path = "../support/mod.rs"]
mod support;
#[cfg(unix)]
mod wording;

use serde_json::json;
use support::{Finish, Lab, Runtime, probe};

#[test]
fn build_reports_each_file_and_goes_on_after_a_failure() {
    let lab = Lab::new(Runtime::quick());
    lab.write("good.cl", probe("N"));
    lab.write("bad.cl", probe("missing"));
    for outcome in ["miss", "hit"] {
        let run = lab
            .clstash("build bad.cl absent.cl good.cl -D N=1 --json")
            .attempt();
        let [bad, absent, good] = &run.lines()[..] else {
            panic!("{run:?}")
        };
        assert_eq!(run.code, Some(1));
        assert_eq!(
            [&bad["outcome"], &absent["outcome"], &good["outcome"]],
            ["error", "error", outcome]
        );
        assert!(
            bad["log"].as_str().unwrap().contains("missing")
                && run.stderr.contains("CL_BUILD_PROGRAM_FAILURE")
        );
        assert_eq!(
            (&good["file"], &good["kernels"]),
            (&json!("good.cl"), &json!(["probe"]))
        );
        assert_eq!(
            lab.entries(),
            [std::path::Path::new(good["entry"].as_str().unwrap())]
        );
        assert!(
            good["entry"]
                .as_str()
                .unwrap()
                .contains(good["key"].as_str().unwrap())
        );
        assert!(good["build_ms"].as_f64().unwrap() > 0.0);
    }
}

#[test]
#[cfg(unix)]
fn names_and_logs_cannot_drive_the_terminal() {
    let lab = Lab::new(Runtime::quick());
    lab.write("a\x1b[2J.cl", probe("1"));
    lab.write("b.cl", "#error \x1b]0;title\x07");
    let run = lab
        .clstash("build b.cl")
        .arg("a\x1b[2J.cl")
        .env("CLSTASH_LOG", "info")
        .attempt();
    assert!(
        run.stdout.starts_with("  miss  a\\u{1b}[2J.cl  ("),
        "{}",
        run.stdout
    );
    assert!(!(run.stdout + &run.stderr).contains(['\x1b', '\x07']));
}

#[test]
#[cfg_attr(windows, ignore = "needs two kinds of device")]
fn devices_are_selected_across_platforms_and_by_configuration() {
    let lab = Lab::new(Runtime::PoclWith("pthread pthread basic"));
    for runtime in [Runtime::Pocl, Runtime::Rusticl] {
        let file = runtime.vendor_file();
        lab.write(
            std::path::Path::new("vendors").join(file.file_name().unwrap()),
            std::fs::read(file).unwrap(),
        );
    }
    let clstash = |args: &str| {
        lab.clstash(args)
            .env("OCL_ICD_VENDORS", lab.path("vendors"))
            .attempt()
    };
    let picked = |args: &str| {
        let devices = clstash(&format!("devices --json {args}")).lines();
        let mut names: Vec<_> = devices
            .iter()
            .map(|device| device["name"].as_str().unwrap()[..4].to_owned())
            .collect();
        names.sort();
        names.join(" ")
    };
    assert_eq!(picked(""), "basi llvm pthr pthr");
    assert_eq!(picked("--device PoCL"), "basi pthr pthr");
    assert_eq!(picked("--device LLVMpipe --device basic"), "basi llvm");
    assert_eq!(clstash("devices --json --device 2").json()["index"], 2);

    clstash("devices --device pthread --device rusticl --write-config devices.toml");
    assert_eq!(picked("--device-config devices.toml"), "llvm pthr pthr");
    let written = std::fs::read_to_string(lab.path("devices.toml")).unwrap();
    lab.write(
        "devices.toml",
        format!(
            "\u{feff}{}",
            written
                .replace("count = 2", "count = 1")
                .replace('\n', "\r\n")
        ),
    );
    assert_eq!(picked("--device-config devices.toml"), "llvm pthr");
    lab.write("k.cl", probe("1"));
    assert_eq!(
        clstash("build k.cl --json --device-config devices.toml")
            .lines()
            .len(),
        2
    );

    let run = clstash("build k.cl --device gpu");
    assert_eq!(run.code, Some(1));
    assert!(
        run.stderr.contains("no device matches \"gpu\"") && run.stderr.contains("llvmpipe"),
        "{}",
        run.stderr
    );
}

#[test]
fn with_no_driver_the_command_says_what_to_install() {
    let lab = Lab::new(Runtime::Pocl);
    lab.write("k.cl", probe("1"));
    for args in ["devices", "build k.cl"] {
        let run = support::hide_drivers(&mut lab.clstash(args), &lab.path("")).attempt();
        assert_eq!(run.code, Some(1));
        assert!(
            run.stderr.contains("found no driver") && run.stderr.contains("pocl-opencl-icd"),
            "{}",
            run.stderr
        );
    }
}

#[test]
fn wrong_usage_exits_with_2() {
    let lab = Lab::new(Runtime::quick());
    for args in ["", "build", "build k.cl --shape 0", "frobnicate"] {
        assert_eq!(lab.clstash(args).attempt().code, Some(2), "{args}");
    }
}

#[test]
fn flags_outrank_variables_which_outrank_the_config_file() {
    let lab = Lab::new(Runtime::quick());
    lab.write("k.cl", probe("1"));
    let config = lab.write(
        "../home/.config/clstash/config.toml",
        "\u{feff}# mine\r\ndir = \"~/from file\"\r\nmax-size = \"1 GB\"\r\n",
    );
    // On Windows the system names the usual folder, so a lab has none of its own.
    let named = cfg!(windows).then_some(("CLSTASH_CONFIG", &config));
    let entry = |command: &mut std::process::Command| command.envs(named).run().entry();
    assert!(
        entry(lab.clstash("build k.cl --json").env_remove("CLSTASH_DIR"))
            .starts_with(lab.root().join("home/from file"))
    );
    assert!(entry(&mut lab.clstash("build k.cl --json")).starts_with(lab.cache()));
    assert!(entry(&mut lab.clstash("build k.cl --json --dir flag")).starts_with(lab.path("flag")));
}

#[test]
fn completions_and_man_pages_cover_the_commands() {
    let lab = Lab::new(Runtime::quick());
    for shell in ["bash", "zsh", "fish"] {
        assert!(
            lab.clstash(&format!("completions {shell}"))
                .run()
                .stdout
                .contains("device-config")
        );
    }
    lab.clstash("man pages").run();
    assert!(
        std::fs::read_to_string(lab.path("pages/clstash-build.1"))
            .unwrap()
            .contains("shape")
    );
}
