//! The name by which a user knows the app.

use std::ffi::OsString;
use std::path::Path;
use std::sync::OnceLock;

use super::environment;

const VARIABLE: &str = "CLSTASH_APP";
const INTERPRETERS: &[&str] = &[
    "python", "pythonw", "pypy", "perl", "ruby", "node", "java", "julia", "octave", "mono",
    "dotnet", "lua", "luajit",
];
/// Options of those interpreters whose value is the next word.
const TAKE_A_VALUE: &[&str] = &["-W", "-X", "-cp", "-classpath", "--class-path", "-I", "-r"];

/// What `CLSTASH_APP` says, or else the name of the script or the program.
pub(crate) fn app_name() -> &'static str {
    static NAME: OnceLock<String> = OnceLock::new();
    NAME.get_or_init(|| match environment::non_empty(VARIABLE) {
        Some(name) => name.to_string_lossy().into_owned(),
        None => name_in(std::env::args_os()),
    })
}

fn name_in(words: impl Iterator<Item = OsString>) -> String {
    let mut words = words.map(|word| word.to_string_lossy().into_owned());
    let file_name = |path: &str| {
        let name = Path::new(path).file_name().unwrap_or_default();
        name.to_string_lossy().into_owned()
    };
    let program = file_name(&words.next().unwrap_or_default());
    let without_release = program.trim_end_matches(".exe");
    let without_release =
        without_release.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
    if !INTERPRETERS.contains(&without_release) {
        return program;
    }
    while let Some(word) = words.next() {
        match word.as_str() {
            // The script is given as text, or is read from the input.
            "-c" | "-e" | "-" => break,
            option if TAKE_A_VALUE.contains(&option) => _ = words.next(),
            option if option.starts_with('-') => {}
            script => return file_name(script),
        }
    }
    program
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_script_is_named_for_itself() {
        for (command, name) in [
            ("/usr/bin/darktable-cli a.raw", "darktable-cli"),
            (
                "/usr/bin/python3.11 -u -W ignore tools/blur.py x",
                "blur.py",
            ),
            (
                "python -m openmm.testInstallation",
                "openmm.testInstallation",
            ),
            ("java -Xmx1g -jar fiji.jar", "fiji.jar"),
            ("python3 -c secret", "python3"),
        ] {
            assert_eq!(name_in(command.split(' ').map(Into::into)), name);
        }
    }
}
