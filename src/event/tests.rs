//! The journal on a real file system.

use std::fs;
use std::io::Write as _;
use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::thread;
use std::time::{Duration, SystemTime};

use tempfile::TempDir;

use super::journal::Limits;
use super::*;
use crate::OutcomeKind::{self, Bypass, Hit, Miss};
use crate::store::folder::platform::{self, Access};
use crate::store::folder::{LockFile, Ownership};

/// A few events a segment, so that nearly every step meets a rotation.
const TINY: Limits = Limits {
    segment_bytes: 600,
    segments: 2,
};

fn new_store() -> (TempDir, Store) {
    let parent = TempDir::new().unwrap();
    let store = Store::new(parent.path().join("cache"), Ownership::Named, 1 << 20);
    store.prepare().unwrap();
    (parent, store)
}

fn tiny(store: &Store) -> Journal<'_> {
    Journal::of(store, TINY).unwrap().unwrap()
}

fn file(store: &Store, name: &str) -> PathBuf {
    store.root().join("v1/journal").join(name)
}

fn at(second: u64) -> SystemTime {
    SystemTime::UNIX_EPOCH + Duration::from_micros(1_800_000_000_123_457 + second * 1_000_000)
}

fn build(outcome: OutcomeKind, cause: Option<&str>) -> Build {
    Build {
        outcome,
        cause: cause.map(Into::into),
        reason: "line\nbreak \"测试\" \0".into(),
        saved_time: Duration::from_micros(if outcome == Hit { 100_001 } else { 0 }),
        error: None,
    }
}

fn event_of(kind: Kind) -> Event {
    Event {
        time: at(0),
        duration: Duration::from_micros(1234),
        pid: None,
        app: "darktable".into(),
        program: "blur.cl".into(),
        devices: vec!["CPU".into()],
        key: None,
        kind,
    }
}

fn event(outcome: OutcomeKind, cause: Option<&str>) -> Event {
    event_of(Kind::Build(build(outcome, cause)))
}

fn record(store: &Store, event: &Event) {
    write(Some(store), event.clone());
}

fn hit_record() -> Vec<u8> {
    event(Hit, None).into_line()
}

fn add_hits(store: &Store, count: u64) {
    (0..count).for_each(|_| tiny(store).append(&hit_record()).unwrap());
}

fn hits(store: &Store) -> u64 {
    stats(store).unwrap().hits
}

fn all_events(store: &Store) -> Vec<LoggedBuild> {
    builds(store, &EventFilter::default()).unwrap()
}

#[test]
fn the_released_format_is_read() {
    let (_parent, store) = new_store();
    let line = r#"
{"time":1800000000.123457,"app":"darktable","outcome":"hit","cause":null,"reason":"line\nbreak \"测试\" \u0000","program":"blur.cl","devices":["CPU"],"key":null,"build_ms":1.234,"saved_ms":100.001}"#;
    assert_eq!(
        Vec::from_iter(format::parse_lines(line.as_bytes())),
        [Some(event(Hit, None))]
    );
    fs::write(file(&store, "current.jsonl"), line).unwrap();
    let totals = r#"{"counts":{"hits":4,"misses":{"new":2},"bypasses":{},"saved_us":999}}"#;
    fs::write(file(&store, "totals.json"), totals).unwrap();
    assert_eq!(
        serde_json::to_string(&stats(&store).unwrap()).unwrap(),
        r#"{"hits":5,"hits_that_compiled":0,"misses":2,"bypasses":0,"failed":0,"misses_by_cause":{"new":2},"bypasses_by_cause":{},"saved_ms":101.0}"#
    );
}

#[test]
fn every_kind_is_read_as_it_was_written_and_only_builds_are_counted() {
    let (_parent, store) = new_store();
    let text = || "text".to_owned();
    let failed = Build {
        error: Some(text()),
        ..build(Miss, None)
    };
    for kind in [
        Kind::CompiledAhead,
        Kind::Compiled,
        Kind::LaunchCodeMade,
        Kind::JobFailed { error: text() },
        Kind::Waited,
        Kind::LayerLoaded { version: text() },
        Kind::LoaderUnreached { why: text() },
        Kind::Build(failed),
        Kind::CompiledAfterHit { what: text() },
    ] {
        let event = event_of(kind);
        record(&store, &event);
        let journal = fs::read(file(&store, "current.jsonl")).unwrap();
        assert_eq!(format::parse_lines(&journal).last(), Some(Some(event)));
    }
    let stats = stats(&store).unwrap();
    let counts = [
        stats.hits,
        stats.misses,
        stats.failed,
        stats.hits_that_compiled,
    ];
    assert_eq!(counts, [0, 1, 1, 1]);
}

/// The slow writer finds the end of its file, and writes there later, as on NFS.
#[test]
fn no_two_writers_share_a_file() {
    let (_parent, store) = new_store();
    let lane = tiny(&store).lane_path(0);
    let slow = platform::open(&lane, Access::Create).unwrap();
    platform::try_lock(&slow).unwrap();
    add_hits(&store, 1);
    (&slow).write_all(&hit_record()).unwrap();
    assert_eq!(hits(&store), 2);
}

#[test]
fn the_cache_folder_is_never_created() {
    let (_parent, store) = new_store();
    record(&store, &event(Hit, None));
    fs::remove_dir_all(store.root()).unwrap();
    record(&store, &event(Hit, None));
    assert_eq!(stats(&store).unwrap(), Stats::default());
    assert_eq!(all_events(&store), []);
    zero(&store).unwrap();
    assert!(!store.root().exists());
}

#[test]
fn zeroing_restarts_the_counts_and_keeps_the_log() {
    let (_parent, store) = new_store();
    record(&store, &event(Miss, Some("new")));
    record(&store, &event(Hit, None));
    zero(&store).unwrap();
    assert_eq!(stats(&store).unwrap(), Stats::default());
    assert_eq!(all_events(&store).len(), 2);
    record(&store, &event(Miss, Some("damaged")));
    record(&store, &event(Bypass, Some("limit")));
    add_hits(&store, 30);
    let expected = Stats {
        hits: 30,
        misses: 1,
        bypasses: 1,
        misses_by_cause: [("damaged".into(), 1)].into(),
        bypasses_by_cause: [("limit".into(), 1)].into(),
        saved_time: Duration::from_micros(3_000_030),
        hits_that_compiled: 0,
        failed: 0,
    };
    assert_eq!(stats(&store).unwrap(), expected);
}

#[test]
fn every_condition_of_a_filter_applies() {
    let (_parent, store) = new_store();
    let changes: [fn(&mut Event); 7] = [
        |event| event.time = at(9),
        |event| event.time = at(0),
        |event| event.app = "hashcat".into(),
        |event| event.kind = Kind::Build(build(Miss, None)),
        |event| event.program = "sharpen.cl".into(),
        |event| event.devices.truncate(1),
        |event| event.pid = Some(7),
    ];
    for change in changes {
        let mut event = event(Hit, None);
        event.time = at(5) + Duration::from_nanos(500);
        event.devices.push("NVIDIA H200".into());
        change(&mut event);
        record(&store, &event);
    }
    let moment = at(5) + Duration::from_nanos(500);
    let filter = EventFilter::default().since(moment).until(moment);
    let filter = filter.app("Dark").outcome(Hit).program("blur");
    let found = builds(&store, &filter.device("h200")).unwrap();
    assert!(matches!(&found[..], [only] if only.pid == Some(7)));
    assert!(all_events(&store).is_sorted_by_key(|event| event.time));
}

#[test]
fn the_log_and_its_records_are_bounded() {
    let (_parent, store) = new_store();
    add_hits(&store, 100);
    assert_eq!(hits(&store), 100);
    assert!((6..=12).contains(&all_events(&store).len()));
    let mut long = build(Miss, None);
    long.reason = "测".repeat(100_000);
    record(&store, &event_of(Kind::Build(long)));
    let reason = all_events(&store).pop().unwrap().reason;
    assert_eq!(reason, "测".repeat(340) + "…");
}

#[test]
fn counts_are_exact_at_every_moment_beside_writers_and_rotation() {
    let (_parent, store) = new_store();
    let (begun, done) = (AtomicU64::new(0), AtomicU64::new(0));
    let write = || {
        for _ in 0..250 {
            begun.fetch_add(1, SeqCst);
            add_hits(&store, 1);
            done.fetch_add(1, SeqCst);
        }
    };
    thread::scope(|scope| {
        let writers = [(); 8].map(|()| scope.spawn(write));
        while !writers.iter().all(|writer| writer.is_finished()) {
            let at_least = done.load(SeqCst);
            let counted = hits(&store);
            assert!((at_least..=begun.load(SeqCst)).contains(&counted));
        }
    });
    assert_eq!(hits(&store), 2000);
}

#[test]
fn a_record_torn_at_any_byte_spoils_no_other() {
    let (_parent, store) = new_store();
    let record = hit_record();
    for end in 0..record.len() {
        tiny(&store).append(&record[..end]).unwrap();
        add_hits(&store, 1);
    }
    assert_eq!(hits(&store), record.len() as u64);
}

#[test]
#[cfg(unix)]
fn a_writer_stopped_before_or_after_locking_loses_nothing() {
    let (_parent, store) = new_store();
    for (has_locked, total) in [(false, 30), (true, 61)] {
        let lane = tiny(&store).lane_path(0);
        let stopped = tiny(&store).open_lane(&lane).unwrap();
        if has_locked {
            stopped.try_lock().unwrap();
        }
        add_hits(&store, 30);
        // `None` sends the writer round again.
        let appended = tiny(&store)
            .append_to(stopped, &lane, &hit_record())
            .unwrap();
        assert_eq!(appended.is_some(), has_locked);
        assert_eq!(hits(&store), total);
    }
    add_hits(&store, 30);
    assert_eq!(hits(&store), 91);
}

#[test]
fn a_stopped_rotation_holds_up_nobody() {
    let (_parent, store) = new_store();
    let stopped = LockFile::try_acquire(&file(&store, "rotate.lock")).unwrap();
    add_hits(&store, 50);
    assert_eq!(hits(&store), 50);
    drop(stopped);
    add_hits(&store, 50);
    assert_eq!(hits(&store), 100);
    assert!(all_events(&store).len() <= 12);
}

#[test]
#[cfg(unix)]
fn death_between_saving_totals_and_deleting_counts_nothing_twice() {
    let (parent, store) = new_store();
    add_hits(&store, 4);
    let (first, spare) = (file(&store, "1.jsonl"), parent.path().join("spare"));
    fs::hard_link(&first, &spare).unwrap();
    let mut total = 4;
    while first.exists() {
        add_hits(&store, 1);
        total += 1;
    }
    fs::rename(spare, &first).unwrap();
    assert_eq!(hits(&store), total);
    let late = fs::File::options().append(true).open(&first).unwrap();
    tiny(&store).append_to(late, &first, &hit_record()).unwrap();
    assert_eq!(hits(&store), total + 1);
    add_hits(&store, 30);
    assert!(!first.exists());
    assert_eq!(hits(&store), total + 31);
}

#[test]
fn counting_goes_on_after_damage() {
    let (_parent, store) = new_store();
    add_hits(&store, 30);
    zero(&store).unwrap();
    for child in fs::read_dir(file(&store, "")).unwrap() {
        let path = child.unwrap().path();
        if !path.ends_with("zeroed.json") {
            fs::write(path, b"\xff{\"time\":1e300}\0\0").unwrap();
        }
    }
    add_hits(&store, 20);
    assert_eq!(hits(&store), 20);
}
