//! `clstash stats` and `clstash log`.

use serde_json::json;

use crate::*;

#[test]
fn stats_count_by_cause_until_they_are_zeroed() {
    let lab = project(Runtime::Rusticl);
    lab.write("clock.cl", probe("sizeof __TIME__"));
    let build = |args: &str| lab.clstash(&format!("build -I inc {args}")).run();
    build("-DN=4 k.cl clock.cl");
    build("-DN=8 k.cl");
    build("-DN=4 k.cl");

    let stats = lab.clstash("stats --json").run();
    let counts = ["hits", "misses", "bypasses", "entries"];
    assert_eq!(rows(&stats, &counts), ["1 2 1 2"]);
    let stats = stats.json();
    let causes = json!({"new": 1, "options-changed": 1});
    assert_eq!(stats["misses_by_cause"], causes);
    assert_eq!(stats["bypasses_by_cause"], json!({"unsettled": 1}));
    let sizes = lab.entries().into_iter().flat_map(fs::metadata);
    assert_eq!(stats["size"], sizes.map(|file| file.len()).sum::<u64>());
    let events = lab.clstash("log --json").run().lines();
    assert_eq!(stats["saved_ms"], events[3]["saved_ms"]);
    let shown = lab.clstash("stats").run().stdout;
    assert_has(&shown, &["50.0%", "options-changed", "KiB of 2.0 GiB"]);

    let zeroed = lab.clstash("stats --zero --json").run();
    assert_eq!(rows(&zeroed, &counts), ["0 0 0 2"]);
    assert_eq!(lab.clstash("log --json").run().lines(), events);
}

#[test]
fn stats_are_exact_when_processes_build_at_once_and_the_log_rotates() {
    const PROCESSES: usize = 4;
    // So many fill a lane of the journal even if each process keeps to its own.
    const BUILDS: usize = 200;
    let lab = project(Runtime::Rusticl);
    std::thread::scope(|scope| {
        for _ in 0..PROCESSES {
            let mut build = lab.clstash("build -I inc -DN=1");
            scope.spawn(move || build.args(["k.cl"; BUILDS]).run());
        }
    });
    assert!(lab.cache().join("v1/journal/1.jsonl").exists());
    let stats = lab.clstash("stats --json").run();
    let expected = format!("{} 1 0", PROCESSES * BUILDS - 1);
    assert_eq!(rows(&stats, &["hits", "misses", "bypasses"]), [expected]);
    let events = lab.clstash("log --json").run().lines();
    assert_eq!(events.len(), PROCESSES * BUILDS);
}

#[test]
fn an_event_must_pass_every_filter_of_the_log() {
    let lab = Lab::new(Runtime::Rusticl);
    store(&lab, ["k"]);
    let journal = lab.cache().join("v1/journal/current.jsonl");
    let model: Value = serde_json::from_slice(&fs::read(&journal).unwrap()).unwrap();
    const NOON: u64 = 1_740_830_400; // 2025-03-01 12:00 UTC
    let wanted = json!({
        "time": NOON, "app": "darktable", "outcome": "miss",
        "program": "blur.cl", "devices": ["CPU", "NVIDIA H200"],
    });
    // Each fails one filter, and has that filter's name as its reason.
    let others = [
        ("--since 2025-03-01", json!({"time": NOON - 86_400})),
        ("--until 2025-03-01", json!({"time": NOON + 86_400})),
        ("--app DARK", json!({"app": "hashcat"})),
        ("--outcome miss", json!({"outcome": "hit"})),
        ("--program blur", json!({"program": "sharpen.cl"})),
        ("--device h200", json!({"devices": ["CPU"]})),
    ];
    let mut text = format!("\n{model}");
    for (reason, change) in others.iter().chain([&("wanted", json!({}))]) {
        let mut event = model.as_object().unwrap().clone();
        for fields in [&wanted, change, &json!({ "reason": reason })] {
            event.extend(fields.as_object().unwrap().clone());
        }
        text += &format!("\n{}", Value::from(event));
    }
    fs::write(&journal, text).unwrap();

    let log = |args: &str| lab.clstash(&format!("log {args}")).env("TZ", "UTC0").run();
    let reasons = |args: &str| sorted_rows(&log(&format!("--json {args}")), &["reason"]);
    let all = others.each_ref().map(|(filter, _)| *filter).join(" ");
    assert_eq!(reasons(&all), ["wanted"]);
    for (filter, _) in others {
        assert_eq!(reasons(&all.replace(filter, "")), [filter, "wanted"]);
    }
    assert_has(&log(&all).stdout, &["2025-03-01 12:00:00  darktable  miss"]);
    assert_eq!(reasons("--until 2025-03-01T11:59"), ["--since 2025-03-01"]);
    for args in ["--since 1h", "-n 1"] {
        assert_eq!(reasons(args), ["first build of this program"]);
    }
    assert_fails(&mut lab.clstash("log --since soon"), 2, "90m");
    assert_fails(&mut lab.clstash("log --since 1h --until 2h"), 2, "later");
}

#[test]
fn workers_jobs_are_listed_apart_from_builds() {
    let lab = Lab::new(Runtime::Rusticl);
    store(&lab, ["k"]);
    let jobs = r#"
{"time":2,"ms":5,"pid":7,"program":"b.cl","kind":"job-failed","error":"it crashed"}
{"time":1,"ms":5,"pid":7,"program":"a.cl","kind":"compiled-ahead"}"#;
    fs::write(lab.cache().join("v1/journal/current-1.jsonl"), jobs).unwrap();
    let log = |args: &str| lab.clstash(&format!("log {args}")).run();
    assert_eq!(rows(&log("--json"), &["program"]), ["k.cl"]);
    let listed = rows(&log("--json --workers"), &["program", "kind"]);
    assert_eq!(listed, ["a.cl compiled-ahead", "b.cl job-failed"]);
    let failed = log("--workers --program b.cl").stdout;
    assert!(failed.contains("it crashed") && !failed.contains("a.cl"));
}
