//! The tutorial: its commands print what it shows.

use std::path::Path;

use super::page::Page;
use crate::installed::in_checkout;
use crate::support::{self, Finish, Lab, Runtime};

/// The script prints this before each command.
const SEPARATOR: &str = "-- next command --";
const UNITS: [&str; 6] = ["µs", "ms", "s", "min", "KiB", "MiB"];

/// Each command, with the output that is shown for it.
fn transcript() -> Vec<(String, String)> {
    let page = Page::read(in_checkout("docs/tutorial.md"));
    let mut steps = Vec::<(String, String)>::new();
    for line in page.code("console").flat_map(str::lines) {
        match line.strip_prefix("$ ") {
            Some(command) => steps.push((command.into(), String::new())),
            None => steps.last_mut().unwrap().1 += &format!("{line}\n"),
        }
    }
    steps
}

/// The words that are the same on every machine. That leaves out times, sizes, keys, versions and
/// the name of the device, but not counts.
fn lasting_words(output: &str) -> Vec<&str> {
    // The device's name ends its line. PoCL 3 starts it in one way, and later releases in the other.
    let is_device = |word: &str| word.starts_with("pthread-") || word.starts_with("cpu-");
    let lines = output.lines().map(str::split_whitespace);
    let words = Vec::from_iter(lines.flat_map(|line| line.take_while(|word| !is_device(word))));
    let is_unit = |word: &str| UNITS.contains(&word.trim_end_matches([')', ';']));
    let lasts = |&(place, word): &(usize, &str)| {
        let is_key = word.len() == 12 && word.chars().all(|c| c.is_ascii_hexdigit());
        let is_measure = is_unit(word) || words.get(place + 1).is_some_and(|next| is_unit(next));
        let is_date_or_version =
            word.starts_with(|c: char| c.is_ascii_digit()) && word.contains(['-', ':', '.']);
        !(is_key || is_measure || is_date_or_version)
    };
    let lasting = words.iter().copied().enumerate().filter(lasts);
    lasting.map(|(_, word)| word).collect()
}

#[test]
fn the_commands_print_what_the_tutorial_shows() {
    let (lab, steps) = (Lab::new(Runtime::Pocl), transcript());
    let lines = (steps.iter())
        .map(|(command, _)| format!("echo '{SEPARATOR}'; {{ {command}; }} 2>&1 || exit\n"));
    let folder = Path::new(env!("CARGO_BIN_EXE_clstash")).with_file_name("");
    let run = lab
        .command("/bin/sh")
        .args(["-c", &String::from_iter(lines)])
        .current_dir(in_checkout(""))
        // Debian's Python is the one that has PyOpenCL.
        .env("PATH", format!("{}:/usr/bin:/bin", folder.display()))
        .env("TMPDIR", lab.root())
        .env("CLSTASH_LAYER", support::layer())
        .attempt();
    assert_eq!(run.code, Some(0), "{}", run.stdout);

    let outputs = Vec::from_iter(run.stdout.split(SEPARATOR).skip(1));
    assert!(steps.len() > 10 && outputs.len() == steps.len());
    for ((command, shown), printed) in steps.iter().zip(outputs) {
        assert_eq!(lasting_words(printed), lasting_words(shown), "{command}");
    }
}
