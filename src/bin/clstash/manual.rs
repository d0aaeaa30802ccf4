//! `clstash completions` and `clstash man`.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Context;
use clap::CommandFactory;

use crate::{Cli, output};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Print completions for a shell
    #[command(
        after_help = "Example:\n  clstash completions bash > ~/.local/share/bash-completion/completions/clstash"
    )]
    Completions {
        /// The shell to complete for
        shell: clap_complete::Shell,
    },
    /// Print the man page, or write one for each command
    #[command(
        after_help = "Examples:\n  clstash man | man -l -\n  clstash man ~/.local/share/man/man1"
    )]
    Man {
        /// Write all the pages into this folder
        folder: Option<PathBuf>,
    },
}

impl Command {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        let mut text = Vec::new();
        match self {
            Self::Completions { shell } => {
                clap_complete::generate(shell, &mut Cli::command(), "clstash", &mut text)
            }
            Self::Man { folder: None } => {
                clap_mangen::Man::new(Cli::command()).render(&mut text)?
            }
            Self::Man {
                folder: Some(folder),
            } => std::fs::create_dir_all(&folder)
                .and_then(|()| clap_mangen::generate_to(Cli::command(), &folder))
                .with_context(|| format!("cannot write in {}", folder.display()))?,
        }
        output::bytes(&text);
        Ok(ExitCode::SUCCESS)
    }
}
