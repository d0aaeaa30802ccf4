//! A bundle carries entries to another machine, to be imported or read in place.

mod fleet;
mod support;

use std::fs;
use std::path::PathBuf;

use clstash::{Cache, OutcomeKind};
use fleet::{Fleet, assert_all_hit, counts, fails};
use support::{Finish, Runtime, files_under, in_process, probe};

fn export(fleet: &Fleet, name: &str, flags: &str) -> PathBuf {
    fleet
        .publisher
        .clstash(&format!("export {name} {flags}"))
        .run();
    fleet.publisher.path(name)
}

#[test]
fn an_imported_bundle_hits_and_exports_to_the_same_bytes() {
    let (fleet, _) = Fleet::prewarmed();
    let (bundle, node) = (export(&fleet, "all", ""), fleet.node());
    assert_eq!(
        counts(node.clstash("import --json").arg(&bundle).run()),
        [3, 0, 0]
    );
    assert_all_hit(&node);
    assert_eq!(
        counts(node.clstash("import --json").arg(&bundle).run()),
        [0, 3, 0]
    );
    node.clstash("export again --jobs 1").run();
    assert_eq!(
        fs::read(node.path("again")).unwrap(),
        fs::read(bundle).unwrap()
    );
}

#[test]
#[cfg_attr(windows, ignore = "needs two kinds of device")]
fn one_bundle_serves_several_kinds_of_device() {
    let (fleet, _) = Fleet::prewarmed();
    let pocl = Fleet::new(Runtime::Pocl);
    pocl.publisher
        .app("1.cl")
        .env("CLSTASH_DIR", fleet.publisher.cache())
        .run()
        .gives(1);
    let bundle = export(&fleet, "all", "");
    for node in [fleet.node(), pocl.node()] {
        let run = node.app("1.cl").env("CLSTASH_READ_DIRS", &bundle).run();
        run.is("hit").because("the bundle").gives(1);
        assert!(node.entries().is_empty());
    }
}

#[test]
fn a_damaged_bundle_changes_nothing() {
    let (fleet, _) = Fleet::prewarmed();
    let sound = fs::read(export(&fleet, "all", "")).unwrap();
    let mut flipped = sound.clone();
    // In the last entry, so that sound ones come before it.
    flipped[sound.len() - 400] ^= 1;
    let node = fleet.node();
    for (bytes, words) in [
        (&flipped[..], "altered or damaged"),
        (&sound[..sound.len() - 1], "cut short"),
        (&[], "not in clstash's format"),
    ] {
        node.write("damaged", bytes);
        fails(&mut node.clstash("import damaged"), 1, words);
        assert!(files_under(&node.cache()).is_empty());
    }
    let run = node.app("1.cl").env("CLSTASH_READ_DIRS", "damaged").run();
    assert_eq!(
        run.is("miss").because("format").gives(1).warnings().len(),
        1
    );
}

#[test]
fn a_trust_that_names_keys_takes_only_their_bundles() {
    let (fleet, _) = Fleet::prewarmed();
    fleet.publisher.clstash("keygen other.key").run();
    for (flags, refusal) in [
        ("", Some("unsigned")),
        ("--signing-key other.key", Some("not trusted")),
        ("--signing-key clstash.key", None),
    ] {
        let (bundle, node) = (export(&fleet, "all", flags), fleet.node());
        let mut app = node.app("2.cl");
        app.env("CLSTASH_READ_DIRS", &bundle)
            .env("CLSTASH_MODE", "read-only");
        let run = app.env("CLSTASH_TRUST", &fleet.public_key).run().gives(2);
        let mut import = node.clstash(&format!("import --json --trust {}", fleet.public_key));
        import.arg(&bundle);
        if let Some(words) = refusal {
            run.is("miss").because(words);
            fails(&mut import, 1, words);
            assert!(node.entries().is_empty());
        } else {
            run.is("hit");
            assert_eq!(import.run().text("signer"), fleet.public_key);
        }
    }
}

#[test]
fn a_mistyped_trust_accepts_nothing() {
    let (fleet, _) = Fleet::prewarmed();
    let node = fleet.node();
    let mut app = node.app("1.cl");
    app.env("CLSTASH_READ_DIRS", export(&fleet, "all", ""));
    let key = &fleet.public_key;
    for line in [
        format!("trust = {key}"),
        format!("trusted = '{key}'"),
        "trust = []".into(),
    ] {
        app.env("CLSTASH_CONFIG", node.write("config.toml", line));
        app.env("CLSTASH_MODE", "read-only");
        let run = app.run().is("miss").because("unsigned").gives(1);
        assert_eq!(
            run.warnings()
                .iter()
                .filter(|w| w.contains("config.toml"))
                .count(),
            1
        );
    }
    app.env_remove("CLSTASH_CONFIG");
    let run = app.env("CLSTASH_TRUST", &key[1..]).run();
    run.is("miss").because("unsigned").gives(1);
}

#[test]
#[cfg(unix)]
fn a_bundle_that_anyone_can_write_is_not_read() {
    use std::os::unix::fs::PermissionsExt;
    let (fleet, _) = Fleet::prewarmed();
    let (bundle, node) = (export(&fleet, "all", ""), fleet.node());
    fs::set_permissions(&bundle, fs::Permissions::from_mode(0o666)).unwrap();
    let run = node.app("1.cl").env("CLSTASH_READ_DIRS", bundle).run();
    run.is("miss").because("anyone can write").gives(1);
}

#[test]
fn an_embedded_bundle_hits() {
    in_process(&[Runtime::Rusticl], |context| {
        let build = |cache: &Cache| cache.program(context).source(probe("5")).build().unwrap();
        let cache = Cache::new();
        let built = build(&cache).binaries().unwrap();
        cache.transfer().compress(false).export("all").unwrap();
        let bytes = fs::read("all").unwrap().leak();
        let program = build(&Cache::builder().dir("empty").bundle(bytes).build());
        assert_eq!(program.outcome().kind(), OutcomeKind::Hit);
        let place = program.outcome().reason().split(';').next();
        assert_eq!(place, Some("found in the embedded bundle"));
        assert_eq!(program.binaries().unwrap(), built);
    });
}

#[test]
fn export_takes_chosen_keys_and_names_what_it_cannot_take() {
    let (fleet, keys) = Fleet::prewarmed();
    let lab = &fleet.publisher;
    let chosen = format!("export one --json {}", &keys[0][..10]);
    assert_eq!(counts(lab.clstash(&chosen).run()), [1, 0, 0]);
    fails(
        &mut lab.clstash("export one 0123456789ab"),
        1,
        "no entry's key",
    );
    fails(
        &mut fleet.node().clstash("export none"),
        1,
        "nothing to export",
    );
    fs::write(&lab.entries()[0], "damaged").unwrap();
    assert_eq!(
        counts(lab.clstash("export rest --json").attempt()),
        [2, 0, 1]
    );
}

#[test]
fn no_command_overwrites_a_users_file() {
    let (fleet, _) = Fleet::prewarmed();
    let lab = &fleet.publisher;
    fails(&mut lab.clstash("export clstash.key"), 1, "not a bundle");
    fails(
        &mut lab.clstash("export . --force"),
        1,
        "not a regular file",
    );
    fails(&mut lab.clstash("keygen clstash.key"), 1, "exists");
    assert_eq!(
        lab.clstash("keygen --show").run().stdout.trim(),
        fleet.public_key
    );
}

#[test]
fn an_import_that_does_not_fit_says_so() {
    let (fleet, _) = Fleet::prewarmed();
    let entry_size = fleet.publisher.entries()[0].metadata().unwrap().len();
    let node = fleet.node();
    let mut import = node.clstash("import");
    import.arg(export(&fleet, "all", ""));
    fails(
        import.env("CLSTASH_MAX_SIZE", format!("{}B", 2 * entry_size)),
        1,
        "does not fit",
    );
}

#[cfg(unix)]
#[test]
fn a_bundle_that_is_exported_again_keeps_its_permissions() {
    use std::os::unix::fs::PermissionsExt;
    let (fleet, _) = Fleet::prewarmed();
    for mode in [0o600, 0o640] {
        let bundle = export(&fleet, "all", "");
        fs::set_permissions(&bundle, fs::Permissions::from_mode(mode)).unwrap();
        export(&fleet, "all", "");
        assert_eq!(
            bundle.metadata().unwrap().permissions().mode() & 0o777,
            mode
        );
    }
}
