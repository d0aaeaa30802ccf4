//! What an app gets when it builds a manifest's program.

use std::fs;

use clstash::{Cache, Manifest, OutcomeKind};

use crate::support::{Finish, Lab, Runtime, in_process, probe};

#[test]
fn it_is_the_program_of_the_same_calls_in_the_documented_order() {
    in_process(&[Runtime::quick()], |context| {
        fs::create_dir("inc").unwrap();
        fs::write("inc/a.h", "#define A 1\n").unwrap();
        fs::write("head.cl", "#include \"a.h\" // with no line end").unwrap();
        fs::write("main.cl", probe("A + SUM + N")).unwrap();
        let text = "defines = { Z = 1_000, N = 0, GONE = 1, OCTAL = 0o17 }\n[[program]]\noptions = '-w'\n\
            matrix = { N = [-1, 2], ON = [true, false] }\nsources = ['head.cl', 'main.cl']\ninclude = 'inc'\n\
            defines = { SUM = '1 + 2', HALF = 0.50, GONE = false }";
        fs::write("clstash.toml", text).unwrap();

        let (cache, manifest) = (Cache::new(), Manifest::open("clstash.toml").unwrap());
        let listed = manifest
            .variant("main", [("ON", "true"), ("N", "-1")])
            .unwrap();
        let listed = listed.apply(cache.program(context));
        let by_hand = cache
            .program(context)
            .source_file("head.cl")
            .source_file("main.cl")
            .include_dir("inc")
            .defines([
                ("Z", "1000"),
                ("OCTAL", "15"),
                ("SUM", "1 + 2"),
                ("HALF", "0.50"),
                ("N", "-1"),
            ])
            .define_flag("ON")
            .options("-w");
        let key = listed.build().unwrap().key();
        let by_hand = by_hand.build().unwrap();
        assert_eq!(
            (by_hand.outcome().kind(), by_hand.key()),
            (OutcomeKind::Hit, key)
        );

        let off = manifest
            .variant("main", [("N", "2"), ("ON", "false")])
            .unwrap();
        assert!(
            !off.apply(cache.program(context))
                .build()
                .unwrap()
                .options()
                .contains("-DON")
        );
    });
}

#[test]
fn a_byte_order_mark_or_crlf_changes_nothing_and_edits_are_noticed() {
    let lab = Lab::new(Runtime::quick());
    lab.write("a.cl", probe("N"));
    let text = "# é\n[[program]]\nfile = \"a.cl\"\noptions = \"\"\"\n-w\n-cl-mad-enable\n\"\"\"\n[program.defines]\nN = 5\n";
    lab.write("clstash.toml", text);
    let key = lab.clstash("prewarm --json").run().is("miss").text("key");
    let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    for saved in [
        format!("\u{feff}{text}"),
        text.replace('\n', "\r\n"),
        windows.clone(),
    ] {
        lab.write("clstash.toml", saved);
        assert_eq!(
            lab.clstash("prewarm --json").run().is("hit").text("key"),
            key
        );
    }
    lab.write("clstash.toml", windows.replace('5', "6"));
    lab.clstash("prewarm --json")
        .run()
        .is("miss")
        .because("-DN=6");
    lab.app("a.cl --options")
        .arg("-DN=6 -w -cl-mad-enable")
        .run()
        .is("hit")
        .gives(6);
}

#[test]
fn a_file_named_spv_is_a_module() {
    let lab = Lab::new(Runtime::quick());
    lab.write("a.spv", probe("1"));
    lab.write("clstash.toml", "[[program]]\nfile = 'a.spv'");
    let run = lab.clstash("prewarm").attempt();
    assert!(run.stderr.contains("the module is not SPIR-V"), "{run:#?}");
}
