//! One app's compiles, in order. These types are the stored format.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::common::digest::Digest;

pub(crate) const MOST_COMPILES: usize = 4096;
/// A compile is forgotten once so many recorded runs in a row have done without it.
const MOST_UNUSED: u32 = 8;
/// The cost of a launch that nobody has timed.
const USUAL_LAUNCH_MS: u32 = 100;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Run {
    /// The app's name, which is only a label and a hint.
    pub app: String,
    /// When it was last recorded, in seconds since 1970.
    pub recorded: u64,
    /// The bytes of memory that its compiles took, or 0 if that was never measured.
    pub compile_memory: u64,
    /// The most memory that the whole app held.
    pub app_memory: u64,
    pub compiles: Vec<Compile>,
}

/// The build of a program, or the code for one of its launches.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Compile {
    /// The [whole id](super::ProgramId::whole) of the program.
    pub program: Digest,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub launch: Option<KernelLaunch>,
    /// How long it took. `None` for a launch whose time and place in the order are not known.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ms: Option<u32>,
    /// Whether the app did other work for a while before it.
    #[serde(default)]
    pub follows_pause: bool,
    /// How many recorded runs in a row have done without it.
    #[serde(default)]
    pub unused: u32,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct KernelLaunch {
    pub kernel: String,
    /// The driver's name for this kind of launch.
    pub variant: String,
}

impl Compile {
    pub fn new(program: Digest, launch: Option<KernelLaunch>, ms: Option<u32>) -> Self {
        Self {
            program,
            launch,
            ms,
            follows_pause: false,
            unused: 0,
        }
    }

    #[cfg_attr(not(any(feature = "cli", feature = "http")), allow(dead_code))]
    pub fn cost_ms(&self) -> u32 {
        self.ms.unwrap_or(USUAL_LAUNCH_MS)
    }

    fn identity(&self) -> (Digest, Option<KernelLaunch>) {
        (self.program, self.launch.clone())
    }
}

impl Run {
    /// Adds what an `earlier` run of the same app knew. Each compile that this run has no place
    /// for goes after the one that it followed then.
    pub(super) fn absorb(&mut self, earlier: Self) {
        // A run may have compiled only some programs, so an earlier need fades slowly.
        self.compile_memory = match self.compile_memory {
            0 => earlier.compile_memory,
            measured => measured.max(earlier.compile_memory / 4 * 3),
        };
        let known = BTreeSet::from_iter(earlier.compiles.iter().map(Compile::identity));
        let used = BTreeSet::from_iter(self.compiles.iter().map(Compile::identity));
        (self.compiles).retain(|own| own.ms.is_some() || !known.contains(&own.identity()));
        let places = self.compiles.iter().map(Compile::identity).zip(0..);
        let places = BTreeMap::from_iter(places);

        let mut followers = vec![Vec::new(); self.compiles.len().max(1)];
        let mut last_shared = 0;
        for mut old in earlier.compiles {
            if let Some(&place) = places.get(&old.identity()) {
                last_shared = place;
                continue;
            }
            old.unused = match used.contains(&old.identity()) {
                true => 0,
                false => old.unused.saturating_add(1),
            };
            followers[last_shared].extend((old.unused <= MOST_UNUSED).then_some(old));
        }
        let mut own = std::mem::take(&mut self.compiles).into_iter();
        for followers in followers {
            self.compiles
                .extend(own.next().into_iter().chain(followers));
        }
    }

    /// The launches of `program` that come before the app's next pause after its build.
    pub fn early_launches(&self, program: Digest) -> impl Iterator<Item = &KernelLaunch> {
        let rest = (self.compiles.iter()).skip_while(move |own| own.program != program);
        let early = rest.skip(1).take_while(|own| !own.follows_pause);
        let own = early.filter(move |own| own.program == program && own.unused == 0);
        own.flat_map(|own| &own.launch)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A letter is a build. Its capital is its launch, which `?` marks as not timed.
    fn run(text: &str) -> Run {
        let compile = |word: &str| {
            let launch = word.starts_with(char::is_uppercase).then(|| KernelLaunch {
                kernel: word[..1].into(),
                variant: "8-1-1".into(),
            });
            let ms = (!word.ends_with('?')).then_some(5);
            Compile::new(Digest::of(word[..1].to_lowercase()), launch, ms)
        };
        Run {
            compiles: text.split(' ').map(compile).collect(),
            ..Run::default()
        }
    }

    #[test]
    fn launches_that_a_worker_made_keep_their_place() {
        let mut later = run("a A? b B? C");
        later.absorb(run("a b A B"));
        assert_eq!(later, run("a b A B C"));
    }

    #[test]
    fn what_goes_unused_stays_in_its_place_and_is_forgotten_in_the_end() {
        let mut all = run("a b c");
        for count in 1..=MOST_UNUSED + 1 {
            let earlier = std::mem::replace(&mut all, run("a c"));
            all.absorb(earlier);
            let unused = Vec::from_iter(all.compiles.iter().map(|own| own.unused));
            match count <= MOST_UNUSED {
                true => assert_eq!(unused, [0, count, 0]),
                false => assert_eq!(all, run("a c")),
            }
        }
    }
}
