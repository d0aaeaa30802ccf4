//! Records that an app's author ships.

use crate::*;

/// A file of recipes from an author whose machine had another folder and another option.
fn ship(lab: &Lab, author: &Lab, steps: &str) -> PathBuf {
    let options = format!("-DAUTHORS_GPU -I {}", author.path("inc").display());
    app(author, "-w").arg(options).args(steps.split(' ')).run();
    let file = lab.root().join("recipes.clstash");
    author.clstash("export --recipes-only").arg(&file).run();
    file
}

#[test]
fn a_very_first_start_gets_a_head_start_after_an_import_or_in_place() {
    let (lab, author) = (lab(), lab());
    let file = ship(&lab, &author, STEPS);
    drop(author);
    let mut in_place = app(&lab, STEPS);
    in_place.env("CLSTASH_READ_DIRS", &file);
    let run = Started::new(in_place).after_pool(&lab);
    assert_eq!((ahead(&run), compiles(&run)), ([3, 0, 1], [1, 1]));
    let listed = lab
        .clstash("ls --json")
        .env("CLSTASH_READ_DIRS", &file)
        .run();
    assert_eq!(listed.lines().len(), 4);

    fs::remove_dir_all(lab.cache()).unwrap();
    let import = || lab.clstash("import --json").arg(&file).run().json();
    assert_eq!([&import()["recipes"], &import()["recipes"]], [4, 0]);
    assert!(lab.entries().is_empty());
    lab.write("inc/base.h", "#define BASE 20\n");
    let run = Started::new(app(&lab, STEPS)).after_pool(&lab);
    assert_eq!((ahead(&run), run.stdout), ([3, 0, 1], values(20, 4)));
}

#[test]
fn rebuild_compiles_a_signed_file_of_prewarmed_and_recorded_recipes() {
    let (lab, author) = (lab(), lab());
    app(&author, "a.cl b.cl").run();
    author.clstash("build c.cl -I inc --shape 8").run();
    let key = author.clstash("keygen key --json").run().text("public_key");
    let file = lab.root().join("recipes.clstash");
    let mut export = author.clstash("export --recipes-only --no-compress --signing-key key");
    export.arg(&file).run();
    assert!(memchr::memmem::find(&fs::read(&file).unwrap(), b"poclbin").is_none());
    drop(author);

    let stranger = lab.clstash("keygen other --json").run().text("public_key");
    let import = |key| {
        lab.clstash("import --trust")
            .arg(key)
            .arg(&file)
            .attempt()
            .code
    };
    assert_eq!([import(stranger), import(key)], [Some(1), Some(0)]);
    let rebuilt = lab.clstash("rebuild --json").run().lines();
    assert!(rebuilt.len() == 3 && rebuilt.iter().all(|own| own["result"] == "rebuilt"));
    let run = app(&lab, "a.cl b.cl").run();
    assert_eq!((compiles(&run), run.stdout), ([0, 0], values(10, 2)));
}

#[test]
fn no_file_is_read_that_the_app_itself_does_not_ask_for() {
    let (lab, author) = (lab(), lab());
    let private = lab.root().join("private");
    fs::create_dir(&private).unwrap();
    let secret = private.join("secret.h");
    fs::write(&secret, "").unwrap();
    author.write(
        "b.cl",
        format!("#include \"{}\"\n{}", secret.display(), probe("2")),
    );
    author.write("c.cl", format!("#include \"secret.h\"\n{}", probe("3")));
    let steps = format!("a.cl d.cl b.cl -I{} c.cl", private.display());
    let file = ship(&lab, &author, &steps);
    fs::write(&secret, "// The user's own.\n").unwrap();

    use rustix::fs::inotify;
    let watch = inotify::init(inotify::CreateFlags::NONBLOCK).unwrap();
    inotify::add_watch(&watch, &private, inotify::WatchFlags::OPEN).unwrap();
    lab.clstash("import").arg(&file).run();
    let run = Started::new(app(&lab, "a.cl wait d.cl")).after_pool(&lab);
    assert_eq!(ahead(&run), [2, 1, 1]);
    let rebuilt = lab.clstash("rebuild").attempt();
    assert!(rebuilt.stderr.contains("may not read"), "{rebuilt:?}");
    assert_eq!(
        rustix::io::read(&watch, &mut [0; 512]),
        Err(rustix::io::Errno::AGAIN)
    );
}

#[test]
fn an_embedded_record_serves_too() {
    support::in_process(&[Runtime::Pocl], |context| {
        let (lab, author) = (lab(), lab());
        let bytes = fs::read(ship(&lab, &author, "a.cl b.cl")).unwrap().leak();
        let cache = clstash::Cache::builder().bundle(bytes).jobs(1);
        let cache = cache.helper(env!("CARGO_BIN_EXE_clstash")).build();
        let build = |name| {
            let program = cache
                .program(context)
                .source(fs::read(lab.path(name)).unwrap());
            program.include_dir(lab.path("inc")).build().unwrap()
        };
        build("a.cl");
        wait_until("a worker has compiled", || {
            cache.entries().unwrap().len() == 2
        });
        let second = build("b.cl");
        assert_eq!(second.outcome().kind(), clstash::OutcomeKind::Hit);
        assert_eq!(support::value_of(&second, context), 12);
    });
}
