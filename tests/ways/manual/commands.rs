//! The manual's shell commands.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use super::page::Page;
use super::project;
use crate::installed::{PREFIX, in_checkout};
use crate::servers::nginx::Nginx;
use crate::support::{self, Finish, Lab, Runtime};

/// The lines that are not run here, each by its start, with the reason.
const NOT_RUN: [(&str, &str); 5] = [
    ("make ", "it builds the project; the target must exist"),
    ("cargo install ", "it takes a release build"),
    ("sudo ", "it changes the machine"),
    ("pip install ", "`make test-packages` installs the wheel"),
    ("cargo bench ", "it takes minutes, and a quiet machine"),
];

/// The arguments of each call of `clstash` in a line of a script.
fn calls(line: &str) -> Vec<Vec<String>> {
    let line = line.split(" #").next().unwrap();
    let call = |command: &str| {
        let words = |(place, part): (usize, &str)| match place % 2 {
            0 => part.split_whitespace().map(String::from).collect(),
            _ => vec![part.to_owned()],
        };
        let is_prefix = |word: &String| word.contains('=') || word == "RUN" || word == "$";
        let mut words = command
            .split('"')
            .enumerate()
            .flat_map(words)
            .skip_while(is_prefix);
        (words.next()? == "clstash").then(|| words.collect())
    };
    line.split(['&', ';', '|', '>', '(', ')'])
        .filter_map(call)
        .collect()
}

#[test]
fn every_command_has_the_flags_that_the_manual_gives_it() {
    let (lab, mut count) = (Lab::new(Runtime::Rusticl), 0);
    for page in Page::all() {
        let scripts = ["sh", "yaml", "dockerfile"].map(|language| page.code(language));
        let lines = scripts.into_iter().flatten().flat_map(str::lines);
        let is_placeholder =
            |word: &String| word.chars().all(|c| c.is_ascii_uppercase() || c == '…');
        // Prose also quotes texts that only start with the name, such as those that are signed.
        let spans = page.prose.split('`').skip(1).step_by(2);
        for mut call in lines
            .chain(spans.filter(|span| span.contains(" -")))
            .flat_map(calls)
        {
            let end = call
                .iter()
                .position(|word| word == "--" || is_placeholder(word));
            call.truncate(end.unwrap_or(call.len()));
            let run = lab.clstash("").args(&call).arg("--help").attempt();
            let lacks_its_placeholder = end.is_some() && run.stderr.contains("a value is required");
            assert!(
                run.code == Some(0) || lacks_its_placeholder,
                "{:?}: {call:?}\n{}",
                page.path,
                run.stderr
            );
            count += 1;
        }
    }
    assert!(count > 30, "only {count} commands were found");
}

#[test]
fn every_make_target_exists() {
    let makefile = fs::read_to_string(in_checkout("Makefile")).unwrap();
    for page in Page::all() {
        let spans = page.prose.split('`').skip(1).step_by(2);
        let lines = page.code("sh").flat_map(str::lines).chain(spans);
        for target in lines.filter_map(|line| line.strip_prefix("make ")?.split(' ').next()) {
            let rule = format!("\n{target}:");
            assert!(makefile.contains(&rule), "{:?}: {target}", page.path);
        }
    }
}

/// The page's commands, as a script that stops at the first failure.
fn script_of(page: &Page) -> String {
    let lines = page.code("sh").flat_map(str::lines);
    lines
        .filter(|line| !NOT_RUN.iter().any(|(start, _)| line.starts_with(start)))
        .map(|line| line.split(" #").next().unwrap().trim())
        .filter(|line| !line.is_empty() && !line.starts_with('#'))
        .map(|line| format!("{{ {line}; }} || exit\n"))
        .collect()
}

#[test]
fn the_commands_of_each_page_succeed_in_their_order() {
    let (builder, server, mut count) = (Lab::new(Runtime::Rusticl), Nginx::start(), 0);
    let app = builder.compile_c("layer/apps/lives.c", &["-pthread", "-lOpenCL"]);
    let folder = Path::new(env!("CARGO_BIN_EXE_clstash")).with_file_name("");
    let path = format!("{}:{}", folder.display(), std::env::var("PATH").unwrap());
    for page in Page::all() {
        let script = script_of(&page);
        if script.is_empty() {
            continue;
        }
        let lab = project();
        let launcher = lab.write("my-app", format!("#!/bin/sh\nexec {app:?} keeps app.cl\n"));
        fs::set_permissions(launcher, fs::Permissions::from_mode(0o755)).unwrap();
        fs::copy(in_checkout("examples/c/squares.c"), lab.path("app.c")).unwrap();
        if let Some(manifest) = page.code("toml").find(|code| code.contains("[[program]]")) {
            lab.write("clstash.toml", manifest);
        }
        let built = lab.clstash("build blur.cl -D RADIUS=4 --json").run();

        // What the manual calls things, and what stands for each in the lab.
        let script = script
            .replace("f82e", &built.text("key"))
            .replace("s3://kernels/prod", &server.url("dav"))
            .replace("/shared/", "shared/")
            .replace("/usr/lib/clstash/libclstash_layer.so", "$CLSTASH_LAYER")
            .replace("clstash bench ", "clstash bench --samples=1 ");
        let mut shell = lab.command("sh");
        shell
            .args(["-xc", &script])
            .env("PATH", &path)
            .env("TMPDIR", lab.root())
            .env("CLSTASH_LAYER", support::layer())
            .env("PKG_CONFIG_PATH", PREFIX.join("lib/pkgconfig"));
        if script.contains("clstash push") {
            lab.clstash("keygen push.key").run();
            shell.env("CLSTASH_REMOTE", server.url("dav"));
            shell.env("CLSTASH_SIGNING_KEY", "push.key");
        }
        let run = shell.attempt();
        assert_eq!(run.code, Some(0), "{:?}:\n{}", page.path, run.stderr);
        count += script.lines().count();
    }
    assert!(count > 30, "only {count} commands were run");
}
