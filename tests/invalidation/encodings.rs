//! Files as editors save them build as they do without the cache, and their edits are noticed.

use crate::support::{Finish, Lab, Runtime};
use crate::{define, kernel};

type Save = fn(&str) -> Vec<u8>;

const WAYS: [(&str, Save); 6] = [
    ("byte order mark", |text| format!("\u{feff}{text}").into()),
    ("CRLF", |text| text.replace('\n', "\r\n").into()),
    ("CR", |text| text.replace('\n', "\r").into()),
    ("Latin-1", |text| {
        [b"/* caf\xe9 */ // \xa9\n", text.as_bytes()].concat()
    }),
    ("no final newline", |text| text.trim_end().into()),
    ("no-break space", |text| {
        text.replace("include ", "include\u{a0}").into()
    }),
];

#[test]
fn each_way_of_saving_builds_as_it_does_uncached() {
    for (way, save) in WAYS {
        println!("{way}");
        let lab = Lab::new(Runtime::quick());
        lab.write("k.cl", save(&kernel("#include \\\n\"outer.h\" // note")));
        lab.write("inc/outer.h", save("#include \"x.h\"\n"));
        for value in [1, 2] {
            lab.write("inc/x.h", save(&define(value)));
            let mut app = lab.app("k.cl -I inc");
            let (miss, hit) = (app.attempt(), app.attempt());
            lab.empty_driver_cache();
            let uncached = app.env("CLSTASH_MODE", "off").attempt();
            assert_eq!([miss.code, hit.code], [uncached.code; 2], "{}", miss.stderr);
            uncached.is("bypass").gives(value);
            miss.is("miss").gives(value);
            hit.is("hit").gives(value);
        }
    }
}

#[test]
fn text_that_no_compiler_reads_fails_as_it_does_uncached() {
    let lab = Lab::new(Runtime::quick());
    let text = format!("\u{feff}{}", define(1));
    lab.write("k.cl", kernel("#include \"x.h\""));
    lab.write(
        "x.h",
        Vec::from_iter(text.encode_utf16().flat_map(u16::to_le_bytes)),
    );
    for mode in ["on", "off"] {
        let run = lab.app("k.cl").env("CLSTASH_MODE", mode).attempt();
        assert!(
            run.code == Some(1) && run.stderr.contains("UTF-16"),
            "{run:?}"
        );
    }
    assert!(lab.entries().is_empty());
}
