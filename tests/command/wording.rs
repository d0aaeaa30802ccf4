//! What the command says, as one session in `wording.txt`. After a change of wording, run this
//! with `UPDATE_WORDING=1` and read the file's diff. To cover more, add a `$ ` line there.

use std::fs;
use std::path::Path;

use crate::support::{Finish, Lab, Runtime, probe};

const SESSION: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/command/wording.txt");

/// Masks keys, times and sizes, and the spaces that line them up.
fn steady(line: &str) -> String {
    let mut words = Vec::from_iter(line.split_whitespace().map(String::from));
    let core = |word: &str| word.trim_matches(|c: char| !c.is_alphanumeric()).to_owned();
    let is_number = |word: &str| word.starts_with(|c: char| c.is_ascii_digit());
    let mut place = 0;
    while let Some(word) = words.get(place).map(|word| core(word)) {
        let unit = words
            .get(place + 1)
            .map_or(String::new(), |next| core(next));
        let (mask, length) = match unit.as_str() {
            "ms" | "s" | "min" if is_number(&word) => ("TIME", 2),
            "B" | "KiB" | "MiB" if is_number(&word) => ("SIZE", 2),
            _ if is_number(&word) && word.matches('-').count() == 2 && unit.contains(':') => {
                ("DATE", 2)
            }
            _ if word.len() >= 12 && word.chars().all(|c| c.is_ascii_hexdigit()) => ("KEY", 1),
            _ => (word.as_str(), 1),
        };
        let masked = [word.as_str(), &unit][..length].join(" ");
        let text = words[place..place + length]
            .join(" ")
            .replacen(&masked, mask, 1);
        words.splice(place..place + length, [text]);
        place += 1;
    }
    words.join(" ")
}

#[test]
fn the_command_says_what_the_session_has() {
    let lab = Lab::new(Runtime::Rusticl);
    lab.write("k.cl", format!("#include \"n.h\"\n{}", probe("N")));
    lab.write("n.h", "#define N 1\n");
    lab.write("clock.cl", probe("sizeof(__TIME__)"));
    let device = lab.clstash("devices --json").run();
    let folder = Path::new(env!("CARGO_BIN_EXE_clstash")).with_file_name("");
    let path = format!("{}:{}", folder.display(), std::env::var("PATH").unwrap());

    let (expected, mut session) = (fs::read_to_string(SESSION).unwrap(), String::new());
    for line in expected.lines().filter_map(|line| line.strip_prefix("$ ")) {
        let mut shell = lab.command("sh");
        shell.arg("-c").arg(format!("exec 2>&1; {line}"));
        let run = shell
            .env("PATH", &path)
            .env("CLSTASH_LAYER", crate::support::layer())
            .env_remove("RUST_BACKTRACE")
            .env_remove("CLSTASH_NATIVE_CODE")
            .attempt();
        let said = run.stdout.replace(&device.text("name"), "DEVICE");
        let said = said.replace(&device.text("driver_version"), "VERSION");
        session += &format!("$ {line}\n");
        for line in said.replace(lab.root().to_str().unwrap(), "").lines() {
            session += &(steady(line) + "\n");
        }
        if run.code != Some(0) {
            session += &format!("[exit status {}]\n", run.code.unwrap());
        }
        session.push('\n');
    }
    if std::env::var_os("UPDATE_WORDING").is_some() {
        return fs::write(SESSION, session).unwrap();
    }
    for (now, before) in session.split("\n$ ").zip(expected.split("\n$ ")) {
        assert!(
            now == before,
            "it says\n$ {now}\nand wording.txt has\n$ {before}"
        );
    }
}

#[test]
fn the_help_names_every_field_of_the_json() {
    let lab = Lab::new(Runtime::Rusticl);
    lab.write("k.cl", probe("1"));
    let help = |name: &str| lab.clstash(&format!("{name} --help")).run().stdout;
    // Each command, and the one whose fields it shares.
    for (command, shares) in [
        ("build k.cl", "build"),
        ("log", "log"),
        ("why", "log"),
        ("why k.cl", "why"),
        ("stats", "stats"),
        ("ls", "ls"),
        ("verify", "verify"),
        ("rebuild", "rebuild"),
        ("doctor", "doctor"),
        ("gc", "gc"),
        ("clear --all", "gc"),
    ] {
        let text = help(command.split(' ').next().unwrap()) + &help(shares);
        let words = Vec::from_iter(text.split(|c: char| !c.is_alphanumeric() && c != '_'));
        let printed = lab.clstash(&format!("{command} --json")).run().json();
        for field in printed.as_object().unwrap().keys() {
            assert!(words.contains(&field.as_str()), "{command}: {field}");
        }
    }
}
