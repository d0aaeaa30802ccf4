//! Bad bytes neither spread nor last, and a sound entry is never taken for a bad one.

use std::fs;

use elf::ElfBytes;
use elf::endian::AnyEndian;
use support::archive::Members;

use crate::*;

/// A library that still loads, and crashes when it is called.
fn with_zeroed_code(library: &[u8]) -> Vec<u8> {
    let file = ElfBytes::<AnyEndian>::minimal_parse(library).unwrap();
    let text = file.section_header_by_name(".text").unwrap().unwrap();
    let mut zeroed = library.to_vec();
    zeroed[text.sh_offset as usize..][..text.sh_size as usize].fill(0);
    zeroed
}

#[test]
fn half_written_and_foreign_files_are_never_collected() {
    let (lab, other) = (lab(), lab());
    other.write("k.cl", "kernel void other(global int *out) { *out = 1; }");
    other.clstash("build k.cl --shape 8").run();
    other.app("k.cl --local 0").run();
    let server = Server::start(&mut lab.app("k.cl --hold"));
    let (own, foreign) = (code_files(&lab).remove(0), code_files(&other).remove(0));
    let code = fs::read(&own).unwrap();
    let place = |size: u32| {
        let kernel = own.ancestors().nth(2).unwrap();
        let folder = kernel.join(format!("{size}-1-1-goffs0"));
        fs::create_dir(&folder).unwrap();
        folder.join("probe.so")
    };
    write_as_driver(&place(1), &code[..code.len() - 1]);
    write_as_driver(&place(2), b"");
    write_as_driver(&place(3), &vec![0; code.len()]);
    write_as_driver(&place(4), &fs::read(foreign).unwrap());
    std::os::unix::fs::symlink(&own, place(5)).unwrap();
    Command::new("mkfifo").arg(place(6)).run();
    write_as_driver(&place(7).with_file_name("parallel_Ab12Cd.so"), &code);
    server.stop();
    assert_eq!(shapes(&lab), ["8"]);
}

#[test]
fn code_is_collected_by_its_folder_whatever_its_ending() {
    let lab = lab();
    let server = Server::start(&mut lab.app("k.cl --hold"));
    let code = code_files(&lab).remove(0);
    let object = code.with_extension("so.o");
    write_as_driver(&object, &fs::read(code).unwrap());
    server.stop();
    lab.empty_driver_cache();
    lab.app("k.cl").run().gives(9);
    assert!(object.exists());
}

#[test]
fn a_file_that_was_damaged_before_we_saw_it_stays_where_it_is() {
    let (lab, clean) = (lab(), lab());
    lab.app("k.cl --local 0").run();
    lab.app("k.cl").env("CLSTASH_MODE", "read-only").run();
    let code = code_files(&lab).remove(0);
    write_as_driver(&code, &with_zeroed_code(&fs::read(&code).unwrap()));
    let app = env!("CARGO_BIN_EXE_clstash-test-app");
    let mut run = runs::through(&lab, "", app);
    run.args(["k.cl", "--local", "16"]).run().gives(9);

    lab.clstash("export").arg(clean.path("bundle")).run();
    clean.clstash("import bundle").run();
    start(&clean, "k.cl --local 8,16", "hit", 0);
}

#[test]
fn a_restored_file_that_a_power_cut_left_short_or_zeroed_is_replaced() {
    let lab = lab();
    lab.app("k.cl").run();
    let code = code_files(&lab).remove(0);
    let bitcode = code.ancestors().nth(3).unwrap().join("program.bc");
    let cut: fn(Vec<u8>) -> Vec<u8> = |bytes| bytes[..1000].into();
    for damage in [cut, |bytes| vec![0; bytes.len()]] {
        for file in [&code, &bitcode] {
            fs::write(file, damage(fs::read(file).unwrap())).unwrap();
        }
        let run = logged(&lab, &mut lab.app("k.cl")).run();
        assert_eq!(run.is("hit").gives(9).code_generations(), 0);
    }
}

#[test]
fn an_entry_that_crashes_the_driver_is_replaced_by_the_third_start() {
    let by_hand = |lab: &Lab, scenario: &str| with_workers(by_hand(lab, scenario));
    for way in [under_run, by_hand] {
        let lab = lab();
        compiles(&lab, &mut way(&lab, "keeps"));
        let entry = lab.entries().remove(0);
        let mut members = Members::unpack(&fs::read(&entry).unwrap());
        for (_, code) in members.0.iter_mut().filter(|own| own.0.ends_with(".so")) {
            *code = with_zeroed_code(code);
        }
        fs::write(&entry, members.pack()).unwrap();

        let start = || fake_driver::after_shell(&lab, "ulimit -c 0", &way(&lab, "keeps")).attempt();
        assert_ne!(start().code, Some(0));
        start();
        assert_eq!(start().stdout, "value_of(program) = 9\n");
        assert_eq!(compiles(&lab, &mut way(&lab, "keeps")), 0);
    }
}

#[test]
fn kills_cost_no_sound_entry() {
    let with_workers = |lab: &Lab, scenario: &str| with_workers(by_hand(lab, scenario));
    for way in [under_run, by_hand, with_workers] {
        let lab = lab();
        let entry = start(&lab, "k.cl", "miss", 1).entry();
        let before = fs::read(&entry).unwrap();
        for scenario in ["crashes", "crashes", "crashes", "keeps"] {
            assert_eq!(compiles(&lab, &mut way(&lab, scenario)), 0);
        }
        assert!(fs::read(&entry).unwrap() == before);
    }
}
