//! `clstash inspect`.

use std::io::{Cursor, Write};

use serde_json::json;

use crate::*;

#[test]
fn it_shows_an_entry_by_its_key_or_its_file_and_prints_its_parts() {
    let lab = project(Runtime::Rusticl);
    lab.write("inc/common.h", "#warning mind the gap\n#define BASE 40\n");
    let built = app(&lab, 4).run();
    let (key, file) = (built.text("key"), built.text("entry"));
    let inspect = |args: String| lab.clstash(&format!("inspect {args}")).run();

    let header = support::either("inc/common.h", r"inc\common.h");
    let report = inspect(format!("{key} --json")).json();
    assert_eq!(inspect(format!("{file} --json")).text("key"), key);
    assert_eq!(report["headers"], json!([header]));
    assert_eq!(report["kernels"], built.json()["kernels"]);
    assert_eq!(report["logs"], built.json()["logs"]);
    let facts = ["k.cl", "-DN=4", header, "probe(int* out)", &file];
    assert_has(&inspect(key.clone()).stdout, &facts);

    let part = |name: &str| inspect(format!("{key} --{name}")).stdout;
    assert_eq!(part("source"), built.text("source"));
    assert_eq!(part("log"), built.json()["logs"][0]["text"]);
    assert_eq!(support::archive::key_of(part("signature")), key);
}

#[test]
fn it_reads_an_archive_as_javacl_writes_it_with_no_driver_here() {
    let lab = Lab::new(Runtime::Rusticl);
    let mut zip = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (name, content) in [
        ("SIGNATURE", "a signature"),
        ("SOURCE", "kernel void k() {}"),
        ("GeForce|NVIDIA|1.0|FULL_PROFILE", "PTX"),
    ] {
        let options = zip::write::SimpleFileOptions::default();
        zip.start_file(name, options).unwrap();
        zip.write_all(content.as_bytes()).unwrap();
    }
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), Default::default());
    gzip.write_all(zip.finish().unwrap().get_ref()).unwrap();
    let bytes = gzip.finish().unwrap();
    lab.write("java.bin", &bytes);

    let inspect = |args: &str| {
        let mut command = lab.clstash(&format!("inspect {args}"));
        command.with_no_driver(&lab);
        command
    };
    assert_has(&inspect("java.bin").run().stdout, &["3 B for GeForce|"]);
    assert_eq!(inspect("java.bin --signature").run().stdout, "a signature");
    let source = inspect("java.bin --source --json").run().text("source");
    assert_eq!(source, "kernel void k() {}");
    assert_fails(&mut inspect("java.bin --log"), 1, "holds no log");
    assert_fails(&mut inspect("java.bin --log --source"), 2, "--source");

    lab.write("cut.bin", &bytes[..bytes.len() / 2]);
    assert_fails(&mut inspect("cut.bin"), 1, "cut short");
    assert_fails(&mut inspect("."), 1, "not a regular file");
}
