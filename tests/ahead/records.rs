//! What a record outlives, and what removes it.

use crate::*;

fn holds(lab: &Lab, text: &str) -> bool {
    let has_it = |file| memchr::memmem::find(&fs::read(file).unwrap(), text.as_bytes()).is_some();
    in_cache(lab, "records").iter().any(has_it)
}

#[test]
fn it_outlives_eviction_and_a_kill() {
    let lab = lab();
    let killed = Started::new(app(&lab, "a.cl b.cl c.cl d.cl wait"));
    wait_until("it has built all", || {
        told(&lab, "Uses") == 4 && told(&lab, "Launched") > 0
    });
    let app_id = rustix::process::Pid::from_raw(processes(&lab, "steps")[0] as i32).unwrap();
    rustix::process::kill_process(app_id, rustix::process::Signal::KILL).unwrap();
    killed.child.wait_with_output().unwrap();
    lab.clstash("gc --max-size 0").run();
    assert!(lab.entries().is_empty());
    let run = Started::new(app(&lab, STEPS)).after_pool(&lab);
    assert_eq!((ahead(&run), run.stdout), ([3, 0, 1], values(10, 4)));
}

#[test]
fn a_damaged_one_costs_only_the_head_start() {
    let lab = lab();
    app(&lab, STEPS).run();
    let file = in_cache(&lab, "records").remove(0);
    let mut bytes = fs::read(&file).unwrap();
    let middle = bytes.len() / 2;
    bytes[middle] ^= 1;
    fs::write(&file, bytes).unwrap();
    let run = Started::new(upgraded(app(&lab, STEPS))).after_pool(&lab);
    assert_eq!((ahead(&run), &run.stdout), ([0, 0, 4], &values(10, 4)));
    assert!(run.warnings().is_empty());
    lab.write("inc/base.h", "#define BASE 20\n");
    assert_eq!(
        ahead(&Started::new(app(&lab, STEPS)).after_pool(&lab)),
        [3, 0, 1]
    );
}

#[test]
fn apps_that_start_alike_are_told_apart_and_a_new_first_program_is_no_obstacle() {
    let lab = lab();
    let named = |name, steps| {
        let mut app = app(&lab, steps);
        app.env("CLSTASH_APP", name).env("CLSTASH_JOBS", "1");
        app
    };
    named("one", "a.cl b.cl c.cl")
        .env("CLSTASH_JOBS", "0")
        .run();
    named("two", "a.cl e.cl f.cl")
        .env("CLSTASH_JOBS", "0")
        .run();
    let one = Started::new(upgraded(named("one", "a.cl wait b.cl c.cl"))).after_pool(&lab);
    assert_eq!(ahead(&one), [2, 0, 1]);

    lab.write("inc/base.h", "#define BASE 20\n");
    let two = Started::new(named("two", "h.cl e.cl wait f.cl"));
    wait_until("it has compiled both", || told(&lab, "Compiled") == 2);
    let two = two.after_pool(&lab);
    assert_eq!((&*two.stdout, ahead(&two)[2]), ("28\n25\n26\n", 2));
}

#[test]
fn clearing_a_program_takes_its_source_out_and_clearing_a_driver_does_not() {
    let lab = lab();
    lab.write("b.cl", probe("12") + "// A secret.\n");
    app(&lab, "a.cl b.cl").run();
    lab.clstash("clear --driver portable").run();
    assert!(lab.entries().is_empty() && holds(&lab, "A secret"));

    app(&lab, "a.cl b.cl").env("CLSTASH_JOBS", "0").run();
    let secret = lab
        .entries()
        .into_iter()
        .find(|file| memchr::memmem::find(&fs::read(file).unwrap(), b"A secret").is_some());
    let key = &secret
        .unwrap()
        .file_name()
        .unwrap()
        .to_str()
        .unwrap()
        .to_owned()[..64];
    lab.clstash("clear").arg(key).run();
    assert!(!holds(&lab, "A secret") && holds(&lab, "BASE + 1"));
    lab.clstash("clear --all").run();
    assert!(in_cache(&lab, "records").is_empty());
}
