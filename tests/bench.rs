//! `clstash bench`: what it measures and reports. No test here depends on a time.

mod support;

use std::fs;
use std::process::Command;

use serde_json::Value;
use sha2::{Digest, Sha256};
use support::{Finish, Lab, Run, Runtime, probe};

fn lab() -> Lab {
    let lab = Lab::new(Runtime::Rusticl);
    lab.write("a.cl", probe("7"));
    lab
}

fn bench(lab: &Lab, args: &str) -> Command {
    lab.clstash(&format!("bench --samples 1 {args}"))
}

fn kinds(report: &Value) -> Vec<&str> {
    let times = report["times"].as_object().unwrap();
    assert!(times.values().all(|time| time["median_ms"].is_f64()));
    times.keys().map(String::as_str).collect()
}

#[track_caller]
fn assert_fails(run: Run, code: i32, words: &str) {
    assert!(
        run.code == Some(code) && run.stderr.contains(words),
        "{run:#?}"
    );
}

#[test]
fn every_kind_of_start_gives_the_kernels_result() {
    let lab = lab();
    let launch = "--kernel probe --global 4 --arg buffer:16";
    let report = bench(&lab, &format!("--json a.cl {launch}")).run().json();
    let all = "cold driver-warm finish floor floor-later hit hit-later miss plain plain-later";
    assert_eq!(kinds(&report).join(" "), all);
    assert_eq!(report["work"], "first result of probe");
    let digest = Sha256::digest([7_i32, 8, 9, 10].map(i32::to_ne_bytes).concat());
    assert_eq!(report["output_sha256"], hex::encode(digest));
    assert!(lab.entries().is_empty(), "it used the user's cache");
}

#[test]
fn a_broken_file_does_not_stop_the_rest() {
    let lab = lab();
    lab.write("broken.cl", probe("undeclared"));
    let run = bench(&lab, "--json broken.cl a.cl --only cold,hit").attempt();
    let [broken, sound] = &run.lines()[..] else {
        panic!("{run:#?}")
    };
    assert!(broken["error"].as_str().unwrap().contains("undeclared"));
    assert_eq!(kinds(sound), ["cold", "hit"]);
    assert_fails(run, 1, "broken.cl");
}

#[test]
fn a_manifests_programs_are_summed_and_drawn_with_their_names_as_text() {
    let lab = lab();
    lab.write("b.cl", probe("8"));
    let manifest =
        "[[program]]\nsources = ['a.cl']\n[[program]]\nname = '<b>&'\nsources = ['b.cl']\n";
    lab.write("clstash.toml", manifest);
    let run = bench(&lab, "clstash.toml --only hit --svg chart.svg").run();
    assert!(run.stdout.contains("sum of 2 programs"), "{run:#?}");
    let chart = fs::read_to_string(lab.path("chart.svg")).unwrap();
    assert_eq!(chart.matches("<rect").count(), 3);
    assert!(chart.contains("&lt;b&gt;&amp;") && !chart.contains("<b>"));
}

#[test]
fn results_replace_earlier_results_and_nothing_else() {
    let lab = lab();
    for flag in ["--save", "--svg"] {
        let refused = bench(&lab, &format!("a.cl {flag} a.cl")).attempt();
        assert_fails(refused, 2, "holds something else");
    }
    assert_eq!(fs::read_to_string(lab.path("a.cl")).unwrap(), probe("7"));
    for _ in 0..2 {
        bench(&lab, "a.cl --only hit --save saved.json --svg chart.svg").run();
    }
}

#[test]
fn compare_fails_on_a_regression_only() {
    let lab = lab();
    bench(&lab, "a.cl --only hit --save saved.json").run();
    let mut saved: Value =
        serde_json::from_slice(&fs::read(lab.path("saved.json")).unwrap()).unwrap();
    let mut against = |milliseconds: f64| {
        saved["times"]["hit"]["median_ms"] = milliseconds.into();
        lab.write("saved.json", saved.to_string());
        bench(&lab, "a.cl --only hit --compare saved.json").attempt()
    };
    assert_eq!(against(1e9).code, Some(0));
    assert_fails(against(1e-6), 1, "slower than the saved");
    let other_kind = bench(&lab, "a.cl --only floor --compare saved.json").attempt();
    assert_fails(other_kind, 1, "nothing was compared");
}

#[cfg(target_os = "linux")]
#[test]
fn an_app_is_measured_in_fresh_homes_with_private_caches() {
    let lab = lab();
    let lives = lab.compile_c("layer/apps/lives.c", &["-pthread", "-lOpenCL"]);
    let script =
        r#"mkdir "$HOME/mark" && echo "$MESA_SHADER_CACHE_DIR" >>caches && exec "$0" keeps a.cl"#;
    let mut command = bench(&lab, "--json --svg chart.svg -- sh -c");
    command
        .arg(script)
        .arg(lives)
        .env("CLSTASH_LAYER", support::layer());
    let report = command.env("CLSTASH_MODE", "refresh").run().json();
    assert_eq!(kinds(&report), ["cold", "driver-warm", "hit", "hit-later"]);
    assert_eq!(
        report["builds"],
        serde_json::json!({"hits": 1, "misses": 0, "bypasses": 0})
    );
    let digest = Sha256::digest("value_of(program) = 7\n");
    assert_eq!(report["output_sha256"], hex::encode(digest));
    assert!(lab.path("chart.svg").exists() && lab.entries().is_empty());

    let caches = fs::read_to_string(lab.path("caches")).unwrap();
    let caches: Vec<_> = caches.lines().collect();
    let first_uses = caches
        .iter()
        .map(|own| caches.iter().position(|c| c == own).unwrap());
    // The warm-up, a first hit, then cold, driver-warm, hit and hit-later.
    assert_eq!(first_uses.collect::<Vec<_>>(), [0, 1, 2, 2, 4, 1]);
}

#[cfg(target_os = "linux")]
#[test]
fn an_app_that_fails_or_never_hits_is_an_error() {
    let lab = lab();
    for (args, code, words) in [
        ("-- false", 1, "the app failed"),
        ("-- ./absent", 1, "cannot run ./absent"),
        ("-- true", 1, "the layer saw no hit"),
        ("--only floor -- true", 2, "an app's kinds of start"),
        ("a.cl -- true", 2, "cannot be used with"),
        ("-D A -- true", 2, "cannot be used with"),
        ("--device 0 -- true", 2, "cannot be used with"),
    ] {
        let mut command = bench(&lab, args);
        assert_fails(
            command.env("CLSTASH_LAYER", support::layer()).attempt(),
            code,
            words,
        );
    }
}
