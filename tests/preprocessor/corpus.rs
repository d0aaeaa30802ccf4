//! On real kernels, the scanner finds every file that clang reads, and has no doubt.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::scan_in;

fn fetch(name: &str) -> PathBuf {
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/scripts/fetch");
    let output = Command::new(script).arg(name).output().unwrap();
    assert!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
    String::from_utf8(output.stdout).unwrap().trim_end().into()
}

fn kernels(folder: &Path, is_program: fn(&str) -> bool) -> BTreeSet<PathBuf> {
    let entries = fs::read_dir(folder).unwrap().map(Result::unwrap);
    let names = entries.map(|entry| entry.file_name().into_string().unwrap());
    let programs = names.filter(|name| name.ends_with(".cl") && is_program(name));
    programs.map(|name| folder.join(name)).collect()
}

/// Gives the number of files that clang reads.
fn check(kernel: &Path, options: &[String]) -> usize {
    let idle = tempfile::tempdir().unwrap();
    let scan = scan_in(idle.path(), &fs::read(kernel).unwrap(), options);
    assert_eq!(scan.doubt(), None, "{kernel:?}");
    let output = Command::new("clang")
        .args([
            "-x",
            "cl",
            "-cl-std=CL1.2",
            "-cl-no-stdinc",
            "-w",
            "-M",
            "-MT",
            "target",
        ])
        .args(options)
        .arg(kernel)
        .current_dir(&idle)
        .output()
        .expect("these tests need clang: `make test` installs it");
    assert!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
    let rule = String::from_utf8(output.stdout)
        .unwrap()
        .replace("\\\n", "")
        .replace("\\ ", "\0");
    let real = |path: PathBuf| fs::canonicalize(path).unwrap();
    let files = rule
        .split_whitespace()
        .skip(2)
        .map(|file| file.replace('\0', " ").into());
    let read: BTreeSet<_> = files.map(real).collect();
    let found: BTreeSet<_> = scan.files().into_iter().map(real).collect();
    assert!(
        found.is_superset(&read),
        "{kernel:?}: {:?}",
        read.difference(&found)
    );
    read.len()
}

#[test]
fn darktable() {
    let folder = fetch("darktable");
    let kernels = kernels(&folder, |_| true);
    let options = [format!("-I{}", folder.display())];
    let headers: usize = kernels.iter().map(|kernel| check(kernel, &options)).sum();
    println!("{} programs read {headers} headers", kernels.len());
    assert!(kernels.len() >= 36 && headers > kernels.len());
}

fn hashcat(step: usize) {
    let folder = fetch("hashcat");
    let kernels = kernels(&folder, |name| !name.starts_with("inc_"));
    let path = format!("INCLUDE_PATH={}", folder.display());
    let macros = "KERNEL_STATIC XM2S(x)=#x M2S(x)=XM2S(x) VENDOR_ID=64 VECT_SIZE=1 DEVICE_TYPE=2 \
        LOCAL_MEM_TYPE=2 DGST_R0=0 DGST_R1=1 DGST_R2=2 DGST_R3=3 DGST_ELEM=4";
    let options: Vec<_> = macros
        .split(' ')
        .chain([&*path])
        .map(|text| format!("-D{text}"))
        .collect();
    let sample = kernels.iter().step_by(step);
    let headers: usize = sample.clone().map(|kernel| check(kernel, &options)).sum();
    println!("{} kernels read {headers} headers", sample.len());
    assert!(kernels.len() >= 1193 && headers > 4 * sample.len());
}

#[test]
fn a_sample_of_hashcat() {
    hashcat(30);
}

#[test]
#[ignore = "takes minutes"]
fn all_of_hashcat() {
    hashcat(1);
}
