//! What the command suggests for a subcommand that does not exist.

use clap::error::{ContextKind, ContextValue};

/// Words that other tools use, and the commands here that do their job.
const SYNONYMS: [(&[&str], &[&str]); 5] = [
    (&["rm", "remove", "delete", "purge"], &["clear", "gc"]),
    (&["clean", "prune"], &["gc", "clear"]),
    (&["list"], &["ls"]),
    (&["on", "activate"], &["enable"]),
    (&["off", "deactivate", "uninstall"], &["disable"]),
];

/// clap goes by spelling alone, and would also suggest the hidden commands of `command`.
pub fn improve(mut error: clap::Error, command: &clap::Command) -> clap::Error {
    let Some(ContextValue::String(typed)) = error.get(ContextKind::InvalidSubcommand).cloned()
    else {
        return error;
    };
    let mut names = match error.remove(ContextKind::SuggestedSubcommand) {
        Some(ContextValue::Strings(names)) => names,
        _ => Vec::new(),
    };
    names.retain(|name| {
        command
            .find_subcommand(name)
            .is_some_and(|own| !own.is_hide_set())
    });
    if let Some((_, ours)) = SYNONYMS.iter().find(|(words, _)| words.contains(&&*typed)) {
        names = ours.iter().map(ToString::to_string).collect();
    }
    if !names.is_empty() {
        error.insert(
            ContextKind::SuggestedSubcommand,
            ContextValue::Strings(names),
        );
    }
    error
}
