//! From a manifest's tables to its programs.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use toml::de::{DeTable, DeValue};

use super::document::{self, Mistake, Value, Word, in_order, words};
use super::program::{ManifestProgram, Sources, label};
use super::shared::{FILE_OR_SOURCES, Shared};
use super::{macros, paths};

/// More than this would take hours to build, and most likely comes from a mistake in a matrix.
const MOST_PROGRAMS: usize = 10_000;

const OWN_KEYS: [&str; 3] = ["name", "file", "sources"];

const SMALLEST: &str = "write [[program]], and on the next line file = \"blur.cl\"";

pub(super) fn programs(root: &DeTable, folder: &Path) -> Result<Vec<ManifestProgram>, Mistake> {
    let (mut shared, mut tables) = (Shared::default(), Vec::new());
    for (key, value) in in_order(root) {
        match key.text {
            "program" => tables = document::items(value),
            own if OWN_KEYS.contains(&own) => {
                let problem = format!("`{own}` belongs to a program");
                return Err(Mistake::new(
                    key.at,
                    problem,
                    "put [[program]] on a line above it",
                ));
            }
            _ => shared.take(key, value, folder, &["program"])?,
        }
    }
    let (mut programs, mut seen) = (Vec::new(), HashSet::new());
    for table in tables {
        let room = MOST_PROGRAMS - programs.len();
        for program in expand(table, shared.clone(), folder, room)? {
            let mut values = program.matrix().to_vec();
            values.sort();
            if !seen.insert(label(program.name(), &values)) {
                return Err(Mistake::new(
                    table.span().start,
                    format_args!("there is already a program called {program}"),
                    "list each file once, or give this table a `name` of its own",
                ));
            }
            programs.push(program);
        }
    }
    match programs.is_empty() {
        true => Err(Mistake::new(0, "the manifest lists no program", SMALLEST)),
        false => Ok(programs),
    }
}

/// The programs of one `[[program]]`, if there is `room` for them.
fn expand(
    table: &Value,
    mut shared: Shared,
    folder: &Path,
    room: usize,
) -> Result<Vec<ManifestProgram>, Mistake> {
    let at = table.span().start;
    let DeValue::Table(keys) = table.get_ref() else {
        return Err(Mistake::new(at, "a program is a table", SMALLEST));
    };
    let (mut name, mut files) = (None, None);
    for (key, value) in in_order(keys) {
        match key.text {
            "name" => name = Some(given_name(value)?),
            "file" | "sources" if files.is_some() => {
                let problem = "this program has both `file` and `sources`";
                return Err(Mistake::new(key.at, problem, FILE_OR_SOURCES));
            }
            "file" | "sources" => files = Some((key, value)),
            _ => shared.take(key, value, folder, &OWN_KEYS)?,
        }
    }
    let no_file = || Mistake::new(at, "this program has no file", "add file = \"blur.cl\"");
    let (key, value) = files.ok_or_else(no_file)?;
    let sources = sources(key, value, name, folder)?;
    let mut sizes = shared.axes.iter().map(Vec::len);
    let count = sizes.try_fold(sources.len(), usize::checked_mul);
    if count.is_none_or(|count| count > room) {
        return Err(too_many(at));
    }
    let (settings, choices) = (
        Arc::new(shared.settings),
        macros::combinations(&shared.axes),
    );
    let mut programs = Vec::new();
    for sources in sources.into_iter().map(Arc::new) {
        programs.extend(choices.iter().map(|chosen| {
            ManifestProgram {
                sources: sources.clone(),
                settings: settings.clone(),
                values: chosen
                    .iter()
                    .map(|own| (own.name().into(), own.value().into()))
                    .collect(),
                chosen: chosen.clone(),
            }
        }));
    }
    Ok(programs)
}

fn too_many(at: usize) -> Mistake {
    Mistake::new(
        at,
        format_args!("this takes the manifest past its limit of {MOST_PROGRAMS} programs"),
        "each file is built for every combination of its matrix; list only those that the app uses",
    )
}

fn given_name<'a>(value: &'a Value<'a>) -> Result<&'a str, Mistake> {
    let word = document::word(value, "name = \"blur\"")?;
    match word.text.trim() {
        "" => Err(Mistake::new(
            word.at,
            "the name is empty",
            "remove it to use the file's name",
        )),
        name => Ok(name),
    }
}

/// The files of each program that the key `file` or `sources` asks for.
fn sources(
    key: Word,
    value: &Value,
    name: Option<&str>,
    folder: &Path,
) -> Result<Vec<Sources>, Mistake> {
    let example = format!("{} = [\"blur.cl\", \"filters/*.cl\"]", key.text);
    let (mut files, mut names_several) = (Vec::new(), false);
    for word in words(value, &example)? {
        let matches = paths::files(folder, word, MOST_PROGRAMS)?;
        names_several |= matches.is_pattern || !files.is_empty();
        files.extend(matches.files);
        if files.len() > MOST_PROGRAMS {
            return Err(too_many(word.at));
        }
    }
    // So that ["types.cl", "*.cl"] puts one file first, and has it once.
    let mut seen = HashSet::new();
    files.retain(|(path, _)| seen.insert(path.clone()));
    let Some((_, last_name)) = files.last().cloned() else {
        let problem = format!("`{}` lists no file", key.text);
        return Err(Mistake::new(
            key.at,
            problem,
            format_args!("write it as in {example}"),
        ));
    };
    if key.text == "sources" {
        let files = files.into_iter().map(|(path, _)| path).collect();
        return Ok(vec![read_sources(
            name.map_or(last_name, Into::into),
            files,
            key.at,
        )?]);
    }
    let program = |(path, own_name)| {
        let name = match name {
            Some(group) if names_several => format!("{group}/{own_name}"),
            Some(name) => name.to_owned(),
            None => own_name,
        };
        read_sources(name, vec![path], key.at)
    };
    files.into_iter().map(program).collect()
}

fn read_sources(name: String, files: Vec<PathBuf>, at: usize) -> Result<Sources, Mistake> {
    let is_module = |path: &&PathBuf| path.extension().is_some_and(|extension| extension == "spv");
    let read = |path: &PathBuf| match files.len() {
        1 => std::fs::read(path).map_err(|error| {
            let problem = format!("cannot read {}: {error}", path.display());
            Mistake::new(at, problem, "make it readable")
        }),
        _ => Err(Mistake::new(
            at,
            "a SPIR-V module cannot be joined to other files",
            FILE_OR_SOURCES,
        )),
    };
    let module = files.iter().find(is_module).map(read).transpose()?;
    Ok(Sources {
        name,
        files,
        module,
    })
}
