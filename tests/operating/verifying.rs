//! `clstash verify`.

use crate::support::archive::with_code_of;
use crate::*;

#[test]
fn it_names_damage_and_removes_it_only_on_request() {
    let lab = Lab::new(Runtime::Rusticl);
    let [sound, flipped, emptied, misplaced] = store(&lab, ["a", "b", "c", "d"]);
    assert_eq!(lab.clstash("verify").run().stdout, "4 entries: 4 sound\n");
    flipped.damage_its_end();
    fs::write(&emptied.path, "").unwrap();
    fs::copy(&sound.path, &misplaced.path).unwrap();

    let run = lab.clstash("verify").attempt();
    assert_eq!(run.code, Some(1));
    let keys = [&flipped, &emptied, &misplaced].map(|entry| &entry.key[..12]);
    assert_has(&run.stdout, &keys);
    assert_has(&run.stdout, &["b.cl", "4 entries: 1 sound, 3 damaged"]);
    assert_has(&run.stderr, &["--repair"]);
    lab.clstash(&format!("verify {}", sound.key)).run();
    let mut finish = lab.clstash(&format!("finish {}", emptied.key));
    assert_fails(&mut finish, 1, "verify --repair");
    let mut read_only = lab.clstash("verify --repair --mode read-only");
    assert_fails(&mut read_only, 1, "no writing");
    assert_eq!(lab.entries().len(), 4);

    let repaired = lab.clstash("verify --repair --json").run();
    assert_eq!(
        sorted_rows(&repaired, &["result", "removed"]),
        [
            "damaged true",
            "damaged true",
            "damaged true",
            "sound false"
        ]
    );
    assert_eq!(lab.entries(), [sound.path]);
    lab.app("b.cl").run().is("miss").gives(7);
}

#[test]
#[cfg_attr(windows, ignore = "needs a driver that gives the same code twice")]
fn recompiling_finds_a_sound_entry_that_holds_the_wrong_code() {
    let lab = project(Runtime::Rusticl);
    let [wrong, right] = [1, 2].map(|n| app(&lab, n).run());
    let read = |run: &Run| fs::read(run.entry()).unwrap();
    let swapped = with_code_of(&read(&wrong), &read(&right));
    fs::write(wrong.entry(), swapped).unwrap();
    delete_sources(&lab);
    assert_has(&lab.clstash("verify").run().stdout, &["2 sound"]);

    let before = contents(&lab.cache());
    let run = lab.clstash("verify --recompile --json").attempt();
    assert_eq!(run.code, Some(1), "{run:#?}");
    assert_eq!(
        sorted_rows(&run, &["result", "key"]),
        [
            format!("different {}", wrong.text("key")),
            format!("same-code {}", right.text("key"))
        ]
    );
    assert_eq!(contents(&lab.cache()), before);

    let mut repair = lab.clstash("verify --recompile --repair");
    assert_has(&repair.arg(wrong.text("key")).run().stdout, &["; removed"]);
    write_project(&lab);
    app(&lab, 1).run().is("miss").gives(41);
}

#[test]
fn recompiling_skips_another_drivers_entries_but_fails_with_no_driver() {
    let lab = Lab::new(Runtime::Rusticl);
    store(&lab, ["k"]);
    let recompile = || lab.clstash("verify --recompile");
    let run = recompile().on_release(&lab, "99").run();
    assert_has(&run.stdout, &["are not here", "1 skipped"]);
    assert_fails(recompile().with_no_driver(&lab), 1, "no driver");
    lab.clstash("verify").with_no_driver(&lab).run();
}
