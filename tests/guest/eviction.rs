//! A cache that cannot be kept small says so.

use crate::fake_driver::{files_in, lab_with_kernel};
use crate::support::{Finish, Runtime};

#[test]
fn eviction_that_fails_gives_a_warning() {
    let lab = lab_with_kernel(Runtime::Rusticl);
    lab.app("k.cl").run();
    let [old] = &files_in(&lab, "entries")[..] else {
        panic!("one entry was expected");
    };
    let run = lab
        .app("k.cl --options -DN=8")
        .env("CLSTASH_MAX_SIZE", "1B")
        .env(
            "LD_PRELOAD",
            lab.compile_c("guest/stuck.c", &["-shared", "-fPIC"]),
        )
        .env("STUCK_FILE", old)
        .run();
    let is_clear = |warning: &&str| {
        warning.contains("cannot keep the cache within its size")
            && warning.contains(old.to_str().unwrap())
    };
    assert!(run.warnings().iter().any(is_clear), "{run:#?}");
    run.is("miss").gives(8);
}
