//! `clstash ls`, and abbreviated keys.

use crate::*;

#[test]
fn ls_filters_and_sorts_and_shows_damage() {
    let lab = Lab::new(Runtime::Rusticl);
    let [blur, sharpen, unblur, cut] = store(&lab, ["blur", "sharpen", "Unblur", "cut"]);
    fs::write(&cut.path, &fs::read(&cut.path).unwrap()[..100]).unwrap();
    // A listing unpacks no binary, so it cannot see this.
    sharpen.damage_its_end();
    for (days, entry) in (1..).zip([&sharpen, &unblur, &blur, &cut]) {
        entry.last_used(days * 3);
    }
    let ls = |args: &str| lab.clstash(&format!("ls {args}")).run();
    let expected = ["sharpen.cl", "Unblur.cl", "blur.cl"].map(|name| format!("{name} {STATE}"));
    assert_eq!(rows(&ls("--json"), &["name", "state"])[..3], expected);
    assert_eq!(rows(&ls("--json"), &["damage"])[3], "it is cut short");
    assert_eq!(
        rows(&ls("BLUR --json"), &["key"]),
        [&*unblur.key, &blur.key]
    );
    assert_eq!(rows(&ls("--sort size --json"), &["key"])[3], cut.key);
    assert!(rows(&ls("--sort key --json"), &["key"]).is_sorted());

    let table = ls("");
    assert_eq!(table.stderr, "");
    let lines = Vec::from_iter(table.stdout.lines());
    assert_has(
        lines[3],
        &[&blur.key[..12], "KiB", "9 days ago", &device(&lab)],
    );
    assert_eq!(lines[0].find("State"), lines[1].find(STATE));
    assert_eq!(lines[0].find("State"), lines[4].find("damaged"));
}

#[test]
fn read_only_tiers_are_listed_on_request_and_never_changed() {
    let lab = Lab::new(Runtime::Rusticl);
    let [bundled, _] = store(&lab, ["bundled", "shipped"]);
    let key = &bundled.key[..8];
    lab.clstash(&format!("export b.clstash {key}")).run();
    lab.clstash(&format!("clear {key}")).run();
    let shipped = ship(&lab);
    let before = contents(&shipped);
    let places = std::env::join_paths([&shipped, &lab.path("b.clstash")]).unwrap();
    let with_tiers = |args: &str| {
        let mut command = lab.clstash(args);
        command.env("CLSTASH_READ_DIRS", &places);
        command
    };
    assert_eq!(with_tiers("ls").run().stdout, "");
    assert_eq!(
        sorted_rows(&with_tiers("ls --all --json").run(), &["name", "read_only"]),
        ["bundled.cl true", "shipped.cl true"]
    );
    assert_has(&with_tiers("verify --all").run().stdout, &["2 sound"]);
    let source = with_tiers(&format!("inspect {key} --source")).run().stdout;
    assert_eq!(source, fs::read_to_string(lab.path("bundled.cl")).unwrap());
    assert_fails(&mut with_tiers(&format!("clear {key}")), 1, "read-only");
    with_tiers("clear --all").run();
    with_tiers("gc --max-size 0").run();
    assert_eq!(contents(&shipped), before);
}

#[test]
fn a_key_may_be_abbreviated_as_long_as_it_names_one_entry() {
    let lab = Lab::new(Runtime::Rusticl);
    let [entry] = store(&lab, ["k"]);
    let inspect = |key: &str| lab.clstash(&format!("inspect {key} --json"));
    let start = &entry.key[..4];
    assert_eq!(inspect(&start.to_uppercase()).run().text("key"), entry.key);

    let twin = format!("{:0<64}.zip.gz", &entry.key[..8]);
    fs::copy(&entry.path, entry.path.with_file_name(twin)).unwrap();
    let absent = if start == "0000" { "1111" } else { "0000" };
    for command in ["inspect", "verify", "clear", "finish", "rebuild"] {
        let given = |key: &str| lab.clstash(&format!("{command} {key}"));
        assert_fails(&mut given(start), 2, "2 keys start with");
        assert_fails(&mut given("abc"), 2, "4 to 64");
        assert_fails(&mut given(absent), 1, "no key starts with");
    }
    assert_fails(&mut inspect(start), 2, "(damaged)");
    assert_eq!(lab.entries().len(), 2);
    assert_eq!(inspect(&entry.key).run().text("name"), "k.cl");
}
