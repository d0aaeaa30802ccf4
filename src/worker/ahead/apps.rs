//! The running apps that one pool serves, as their files describe them.

use std::collections::{BTreeMap, BTreeSet};

use crate::queue::running::{AppFile, Line};
use crate::store::folder::Store;

#[derive(Default)]
pub(super) struct Apps {
    /// Every process that uses the folder, by the name of its file.
    all: BTreeMap<String, App>,
}

#[derive(Default)]
struct App {
    /// How many bytes of its file have been read.
    read: u64,
    /// Its lines that nobody has been given yet.
    lines: Vec<Line>,
    /// Its process and its CPUs, once it has said that it follows this pool.
    follower: Option<(u32, Vec<usize>)>,
}

impl Apps {
    /// The lines that are new in the files of the apps that follow the job called `job`.
    pub fn read(&mut self, store: &Store, job: &str) -> Vec<Line> {
        let mut files = AppFile::all(store);
        files.retain(AppFile::is_alive);
        (self.all).retain(|name, _| files.iter().any(|file| file.name == *name));
        let mut news = Vec::new();
        for file in files {
            let app = self.all.entry(file.name.clone()).or_default();
            for line in file.lines_from(&mut app.read) {
                if let Line::Follows {
                    job: followed,
                    process,
                    cpus,
                } = &line
                    && followed == job
                {
                    app.follower = Some((*process, cpus.clone()));
                }
                app.lines.push(line);
            }
            if app.follower.is_some() {
                news.append(&mut app.lines);
            }
        }
        news
    }

    pub fn processes(&self) -> Vec<u32> {
        self.followers().map(|(process, _)| *process).collect()
    }

    /// The CPUs that any of them may use. A launcher may have bound each rank to one.
    pub fn cpus(&self) -> Vec<usize> {
        let all = self.followers().flat_map(|(_, cpus)| cpus.iter().copied());
        BTreeSet::from_iter(all).into_iter().collect()
    }

    fn followers(&self) -> impl Iterator<Item = &(u32, Vec<usize>)> {
        self.all.values().flat_map(|app| &app.follower)
    }
}
