//! What users stored with each released format still opens, whole.

mod servers;
mod support;

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use clstash::{Archive, Inspection, Manifest};
use serde_json::Value;
use servers::nginx::Nginx;
use support::archive::Members;
use support::{Finish, Lab, Runtime, files_under, fixture};

const PUBLIC_KEY: &str = "ed25519:a514628906a8aca3e40bf41c9e87f023dd9786845903fc27d238e99c6428b3f1";

/// The name, platform and state of each entry.
const ENTRIES: [(&str, &str, &str); 7] = [
    ("joined", POCL, "generic-only"),
    ("probe [N=4]", POCL, "finished"),
    ("probe [N=5]", POCL, "finished"),
    ("probe.cl", "NVIDIA CUDA", "finished"),
    ("probe", "rusticl", "finished"),
    ("program", "rusticl", "finished"),
    ("probe (linked)", "rusticl", "finished"),
];
const PENDING: (&str, &str, &str) = ("probe.cl", POCL, "pending");
const POCL: &str = "Portable Computing Language";

fn golden(name: &str) -> PathBuf {
    fixture("golden/v1").join(name)
}

/// A lab whose working folder is a copy of the golden one, with modes that a cache trusts.
fn lab(runtime: Runtime) -> Lab {
    let lab = Lab::new(runtime);
    for file in files_under(&golden("")) {
        let name = file.strip_prefix(golden("")).unwrap();
        lab.write(name, fs::read(&file).unwrap());
    }
    lab
}

#[track_caller]
fn assert_holds(lab: &Lab, flags: &str, expected: &[(&str, &str, &str)]) {
    let listed = lab.clstash(&format!("ls --json {flags}")).run().lines();
    let mut found = Vec::new();
    for entry in &listed {
        let text = |field| entry[field].as_str().unwrap();
        found.push((text("name"), text("platform"), text("state")));
    }
    let mut expected = expected.to_vec();
    found.sort();
    expected.sort();
    assert_eq!(found, expected);
    let verified = lab.clstash(&format!("verify --json {flags}")).run().lines();
    let results: Vec<_> = verified.iter().map(|line| &line["result"]).collect();
    assert_eq!(results, vec!["sound"; listed.len()]);
}

fn trusting(mut command: Command) -> Command {
    command.env("CLSTASH_TRUST", PUBLIC_KEY);
    command
}

#[test]
fn a_cache_folder_opens_with_its_journal() {
    let lab = lab(Runtime::Rusticl);
    assert_holds(&lab, "--dir cache", &[&ENTRIES[..], &[PENDING]].concat());
    let stats = lab.clstash("stats --json --dir cache").run().json();
    let counts = ["hits", "misses", "bypasses"].map(|field| stats[field].as_u64().unwrap());
    assert_eq!(counts, [3, 7, 0]);
    let events = lab.clstash("log --json --dir cache").run().lines();
    assert_eq!(events.len(), 10);
}

#[test]
fn entries_with_launch_code_open_and_travel_whole() {
    let (lab, golden) = (Lab::new(Runtime::Rusticl), fixture("golden/v1-launch-code"));
    for file in files_under(&golden) {
        lab.write(
            file.strip_prefix(&golden).unwrap(),
            fs::read(&file).unwrap(),
        );
    }
    let entries = [
        ("probe.cl", POCL, "finished"),
        ("probe", POCL, "finished"),
        ("probe (binary)", POCL, "finished"),
        ("probe.cl", "NVIDIA CUDA", "finished"),
        ("probe.cl", "rusticl", "finished"),
    ];
    assert_holds(&lab, "--dir cache", &entries);
    assert_eq!(
        lab.clstash("stats --json --dir cache").run().json()["hits_that_compiled"],
        1
    );
    lab.clstash("export bundle --dir cache").run();
    lab.clstash("import bundle").run();
    let members = |entries: Vec<PathBuf>| {
        let count = |part: &[u8], bytes: &[u8]| memchr::memmem::find_iter(bytes, part).count();
        let of_entry = |entry| {
            let bytes = fs::read(entry).unwrap();
            [
                count(b"clstash/launch/", &bytes),
                count(b"clstash/earlier/", &bytes),
            ]
        };
        Vec::from_iter(entries.into_iter().map(of_entry))
    };
    let stored = members(files_under(&golden.join("cache/v1/entries")));
    assert!(stored.iter().all(|[launch, _]| *launch > 0));
    // Code from before a refresh is left behind, since it may be the very code that was wrong.
    assert!(stored.iter().any(|[_, earlier]| *earlier > 0));
    let kept = Vec::from_iter(stored.iter().map(|[launch, _]| [*launch, 0]));
    assert_eq!(members(lab.entries()), kept);
}

/// The entries of the second release.
const SECOND: [(&str, &str, &str); 6] = [
    ("probe.cl", POCL, "finished"),
    ("probe.cl", POCL, "finished"),
    ("probe.cl", "rusticl", "finished"),
    ("probe", POCL, "finished"),
    ("program", POCL, "finished"),
    ("probe (linked)", POCL, "finished"),
];

/// A lab that also has what the second release stored, under `second/`.
fn second_lab(runtime: Runtime) -> Lab {
    let (lab, golden) = (lab(runtime), fixture("golden/v1-second-release"));
    for file in files_under(&golden) {
        let name = PathBuf::from("second").join(file.strip_prefix(&golden).unwrap());
        lab.write(name, fs::read(&file).unwrap());
    }
    lab
}

fn members_of(entry: impl AsRef<std::path::Path>) -> Members {
    Members::unpack(&fs::read(entry).unwrap())
}

#[test]
fn the_second_releases_folder_and_bundle_open_whole() {
    let lab = second_lab(Runtime::Rusticl);
    assert_holds(&lab, "--dir second/cache", &SECOND);
    let stats = lab.clstash("stats --json --dir second/cache").run().json();
    assert_eq!([&stats["misses"], &stats["pending"]], [7, 1]);
    trusting(lab.clstash("import second/entries.clstash")).run();
    assert_holds(&lab, "", &SECOND);
    // Code from before a refresh may be dropped, since it must not serve again.
    let lasting = |entry| {
        let mut members = members_of(entry).0;
        members.retain(|(name, _)| !name.ends_with(".json") && !name.contains("/earlier/"));
        members.sort();
        members
    };
    let stored = files_under(&lab.path("second/cache/v1/entries"));
    assert!(
        lab.entries()
            .into_iter()
            .map(lasting)
            .eq(stored.into_iter().map(lasting))
    );
}

/// An entry is for one kind of processor. On that kind it hits as it is; on any other it is
/// rebuilt first, which shows that the program's part of its key is unchanged.
#[test]
#[cfg(target_os = "linux")]
fn the_second_releases_entries_hit_with_their_launch_code() {
    let pocl = [
        ("probe.cl -I include --options -DN=1 --local 8,16", 12),
        ("probe.cl -I include --options -DN=2 --local 4", 22),
        ("--link --as-text twice.cl caller.cl --header twice.h", 42),
    ];
    let rusticl = [("probe.cl -I include --options -DN=3", 32)];
    for (runtime, key, builds) in [
        (Runtime::Pocl, "babf8a0b", &pocl[..]),
        (Runtime::Rusticl, "42962867", &rusticl),
    ] {
        let lab = second_lab(runtime);
        let signature = |key: &str, dir| {
            let mut inspect = lab.clstash(&format!("inspect {key} --signature --dir"));
            inspect.arg(dir).run().stdout
        };
        let then = signature(key, "second/cache");
        let mut build = lab.app("source/twice.cl --local 0");
        let now = signature(&build.env("CLSTASH_DIR", "now").run().text("key"), "now");
        let mut machine = then.lines().take_while(|line| !line.starts_with("step"));
        let is_same_machine = machine.all(|line| now.lines().any(|own| own == line));
        if !is_same_machine {
            let mut rebuild = lab.clstash("rebuild");
            rebuild.env("CLSTASH_READ_DIRS", "second/cache").run();
        }
        for place in ["second/cache", "second/entries.clstash"] {
            for (args, value) in builds {
                lab.empty_driver_cache();
                let mut app = trusting(lab.app(args));
                app.env("CLSTASH_READ_DIRS", lab.path(place));
                app.env("CLSTASH_MODE", "read-only")
                    .env("POCL_DEBUG", "general");
                let run = app.current_dir(lab.path("source")).run();
                assert_eq!(run.is("hit").gives(*value).code_generations(), 0, "{args}");
            }
        }
    }
}

#[test]
fn an_entry_gives_up_its_recipe_and_its_code() {
    let opened = files_under(&golden("cache/v1/entries")).into_iter();
    let mut opened = opened.map(|path| Inspection::open(path).unwrap());
    let is_nvidia = |own: &Inspection| own.entry.as_ref().unwrap().info.platform == "NVIDIA CUDA";
    let Inspection { archive, entry, .. } = opened.find(is_nvidia).unwrap();
    let entry = entry.unwrap();
    assert_eq!(entry.options, "-I include -DN=7 -I .");
    assert_eq!(entry.headers.len(), 3);
    assert_eq!(entry.kernels[0].name, "probe");
    assert_eq!(entry.info.state, Some(clstash::EntryState::Finished));
    let (_, ptx) = archive.binaries().next().unwrap();
    assert!(String::from_utf8_lossy(ptx).contains(".entry probe"));
}

/// This also shows that today's release signs these programs as the first one did.
#[test]
fn every_recipe_rebuilds_into_an_entry_that_the_app_hits() {
    let lab = lab(Runtime::Rusticl);
    let mut rebuild = lab.clstash("rebuild");
    rebuild.env("CLSTASH_READ_DIRS", "cache").run();
    let app = |args: &str| {
        let mut app = lab.app(args);
        // Entries that fit this machine as they are have not been copied.
        app.env("CLSTASH_READ_DIRS", lab.path("cache"));
        app.current_dir(lab.path("source"));
        app
    };
    for (options, value) in [
        ("-DUNUSED=1 -DN=4 -cl-mad-enable", 42),
        ("-DUNUSED=1 -DN=5 -cl-mad-enable", 52),
        ("-DN=6", 62),
        ("-DN=7", 72),
    ] {
        let run = app("probe.cl -I include --options").arg(options).run();
        run.is("hit").gives(value);
    }
    app("--link --as-text twice.cl caller.cl --header twice.h")
        .run()
        .is("hit")
        .gives(42);
}

#[test]
fn a_signed_bundle_is_read_in_place_and_imported() {
    let lab = lab(Runtime::Rusticl);
    let mut in_place = trusting(lab.clstash("verify --all --json"));
    let verified = in_place.env("CLSTASH_READ_DIRS", "entries.clstash").run();
    assert_eq!(verified.lines().len(), 7);
    trusting(lab.clstash("import entries.clstash")).run();
    assert_holds(&lab, "", &ENTRIES);
}

#[test]
fn a_remote_is_pulled() {
    let (lab, nginx) = (lab(Runtime::Rusticl), Nginx::start());
    for object in files_under(&golden("remote")) {
        fs::copy(&object, nginx.objects().join(object.file_name().unwrap())).unwrap();
    }
    let mut pull = trusting(lab.clstash("pull"));
    pull.env("CLSTASH_REMOTE", nginx.url("static")).run();
    assert_holds(&lab, "", &ENTRIES);
}

#[test]
fn a_signing_key_keeps_its_public_key() {
    let lab = lab(Runtime::Rusticl);
    let mut export = lab.clstash("export again.clstash --json --dir cache");
    let exported = export.env("CLSTASH_SIGNING_KEY", "sample.key").run();
    assert_eq!(exported.text("signer"), PUBLIC_KEY);
}

#[test]
fn a_stored_program_opens() {
    let archive = Archive::read(fs::File::open(golden("stored.zip.gz")).unwrap()).unwrap();
    let source = fs::read(golden("source/probe.cl")).unwrap();
    assert_eq!(archive.source(), Some(&source[..]));
    assert_eq!(archive.binaries().count(), 1);
}

#[test]
fn a_manifest_lists_the_same_programs_with_the_same_options() {
    let manifest = Manifest::open(golden("source")).unwrap();
    let labels = manifest.programs().iter().map(ToString::to_string);
    let expected = ["probe [N=4]", "probe [N=5]", "joined"];
    assert_eq!(Vec::from_iter(labels), expected);

    let lab = lab(Runtime::Rusticl);
    let mut rebuild = lab.clstash("rebuild");
    rebuild.env("CLSTASH_READ_DIRS", "entries.clstash").run();
    let mut check = lab.clstash("prewarm source --check");
    check.env("CLSTASH_READ_DIRS", "entries.clstash").run();
}

#[test]
fn a_config_sets_every_setting() {
    let lab = lab(Runtime::Rusticl);
    // The remote is a placeholder that nothing may ask, and `doctor` would.
    let text = fs::read_to_string(lab.path("config.toml")).unwrap();
    let nginx = Nginx::start();
    let remote = nginx.url("static");
    lab.write(
        "config.toml",
        text.replace("http://127.0.0.1:9/kernels", &remote),
    );
    let mut doctor = lab.clstash("doctor --json");
    doctor
        .env_remove("CLSTASH_DIR")
        .env_remove("CLSTASH_NATIVE_CODE");
    let report = doctor.env("CLSTASH_CONFIG", "config.toml").attempt().json();
    let settings = report["settings"].as_array().unwrap();
    let value = |name: &str| {
        let setting: &Value = settings.iter().find(|own| own["name"] == name).unwrap();
        assert!(setting["origin"].to_string().contains("config.toml"));
        setting["value"].as_str().unwrap()
    };
    for (name, ending) in [
        ("dir", "elsewhere"),
        ("read_dirs", "entries.clstash"),
        ("mode", "read-only"),
        ("max_size", "500.0 MiB"),
        ("finish", "later"),
        ("native_code", "off"),
        ("broken_drivers", "on"),
        ("log", "info"),
        ("remote", &remote),
        ("remote_timeout", "2s"),
        ("trust", "any"),
        ("signing_key", "sample.key"),
    ] {
        assert!(value(name).ends_with(ending), "{name}: {}", value(name));
    }
}

#[test]
#[cfg_attr(windows, ignore = "needs two kinds of device")]
fn a_device_configuration_picks_its_count() {
    let lab = lab(Runtime::PoclWith("pthread basic"));
    let why = lab.clstash("why source/twice.cl --device-config devices.toml --json");
    let picked = { why }.run().json()["devices"].take();
    assert_eq!(picked.as_array().unwrap().len(), 1);
}
