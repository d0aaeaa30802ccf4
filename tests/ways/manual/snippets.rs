//! The manual's snippets of code and of configuration.

use std::fs;

use super::page::{Page, all_code};
use super::project;
use crate::installed::{PREFIX, in_checkout, python};
use crate::servers::free_ports;
use crate::support::{Finish, Runtime, fixture, in_process, probe};

/// The README's Rust. A doctest would not do: it has the real home and cache of whoever runs it.
fn readme(context: clstash::opencl3::context::Context) -> clstash::Result<clstash::Kernel> {
    let program = clstash::Cache::new()
        .program(&context) // an opencl3 Context
        .source_file("kernels/blur.cl")
        .define("RADIUS", 4)
        .build()?; // fails only as an uncached build would
    let blur = program.kernel("blur")?;
    println!("{}", program.outcome()); // "miss: header binomial.h changed"
    Ok(blur)
}

#[test]
fn the_rust_is_that_of_this_file_and_gives_a_kernel() {
    let words = |text: &str| Vec::from_iter(text.split_whitespace()).join(" ");
    let this_file = words(include_str!("snippets.rs"));
    for code in all_code("rust") {
        assert!(this_file.contains(&words(&code)), "copy this here:\n{code}");
    }
    in_process(&[Runtime::Rusticl], |_| {
        fs::create_dir("kernels").unwrap();
        for name in ["blur.cl", "binomial.h"] {
            fs::copy(fixture(name), format!("kernels/{name}")).unwrap();
        }
        let devices = clstash::DeviceInfo::all().unwrap();
        let context = clstash::DeviceInfo::contexts(&devices).unwrap().remove(0);
        assert_eq!(readme(context).unwrap().num_args().unwrap(), 4);
    });
}

/// The C takes the place of the build in `squares.c`, which the CMake then links.
#[test]
fn the_c_builds_with_the_cmake_and_computes() {
    let example = fs::read_to_string(in_checkout("examples/c/squares.c")).unwrap();
    let (before, rest) = example.split_once("clstash_report *report;").unwrap();
    let (_, after) = rest.split_once("clstash_report_free(report);").unwrap();
    let start = "cmake_minimum_required(VERSION 3.13)\nproject(app C)\nadd_executable(app app.c)";
    for (code, cmake) in all_code("c").iter().zip(all_code("cmake").iter().cycle()) {
        let lab = project();
        let source = format!("{before}const char *source = SOURCE;\n{code}{after}");
        lab.write("app.c", source);
        lab.write("CMakeLists.txt", format!("{start}\n{cmake}"));
        let prefix = format!("-DCMAKE_PREFIX_PATH={}", PREFIX.display());
        lab.command("cmake").args([".", &prefix]).run();
        lab.command("cmake").args(["--build", "."]).run();
        assert_eq!(lab.command(lab.path("app")).run().stdout, "1 4 9 16\n");
        assert_eq!(lab.entries().len(), 1);
    }
}

/// A launch takes the place of the `...`, or else comes last.
#[test]
fn the_python_caches_a_launch() {
    const LAUNCH: &str = "\nimport app; assert app.launch()['value'] == 7\n";
    for code in all_code("python") {
        let lab = project();
        lab.write("probe.cl", probe("7"));
        let (before, after) = code.split_once("\n...\n").unwrap_or((&code, ""));
        python(&lab)
            .args(["-c", &[before, after].join(LAUNCH)])
            .run();
        assert_eq!(lab.entries().len(), 1);
    }
}

#[test]
fn nginx_accepts_its_configuration() {
    let (lab, [port]) = (project(), free_ports());
    let folders = ["client_body", "fastcgi", "proxy", "scgi", "uwsgi"];
    let folders = folders
        .map(|kind| format!("{kind}_temp_path temp;"))
        .concat();
    let path = format!("{}:/usr/sbin", std::env::var("PATH").unwrap());
    for code in all_code("nginx") {
        let server = format!("server {{ listen 127.0.0.1:{port};\n{code} }}");
        let all = format!("pid pid; events {{}} http {{ access_log off; {folders} {server} }}");
        lab.write("nginx.conf", all);
        let mut nginx = lab.command("nginx");
        nginx.args(["-t", "-e", "stderr", "-c", "nginx.conf", "-p"]);
        nginx.arg(lab.path("")).env("PATH", &path).run();
    }
}

#[test]
fn the_toml_is_read_without_complaint() {
    let lab = project();
    for page in Page::all() {
        for code in page.code("toml") {
            let path = lab.write("example.toml", code);
            match code {
                _ if code.contains("[[program]]") => drop(clstash::Manifest::open(path).unwrap()),
                _ if code.contains("[[device]]") => {
                    drop(clstash::DeviceSelector::open(path).unwrap())
                }
                _ if code.contains("[dependencies]") => drop(code.parse::<toml::Table>().unwrap()),
                _ => drop(lab.clstash("stats").env("CLSTASH_CONFIG", path).run()),
            }
        }
    }
}
