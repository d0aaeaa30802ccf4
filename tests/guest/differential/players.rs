//! Three live processes of `player.c`: one with no clstash, one that misses and one that hits.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{BufRead, BufReader, Write};
use std::path::PathBuf;
use std::process::{Child, ChildStdout, Command, Stdio};
use std::sync::LazyLock;

use crate::support::{Lab, files_under, layer};

/// `TEST_PLAYER` names one that is built already, for a machine with no compiler.
static PLAYER: LazyLock<PathBuf> = LazyLock::new(|| {
    let compile = || crate::compile("guest/differential/player.c");
    std::env::var_os("TEST_PLAYER").map_or_else(compile, PathBuf::from)
});

/// What a sequence printed, and the lines that clstash logged meanwhile.
pub struct Played {
    pub printed: String,
    pub outcomes: Vec<String>,
}

impl Played {
    pub fn has_crashed(&self) -> bool {
        !self.printed.ends_with("ended\n")
    }
}

#[derive(Clone, Default)]
pub struct SetUp {
    pub checks_memory: bool,
    pub variables: Vec<(&'static str, OsString)>,
}

pub struct Player {
    command: Command,
    process: Option<(Child, BufReader<ChildStdout>)>,
    log: BufReader<File>,
    /// Holds its caches, its log and the memory checker's reports.
    pub folder: PathBuf,
    /// How many of its processes failed after their last sequence had ended well.
    pub failed_exits: usize,
}

impl Player {
    pub fn new(lab: &Lab, name: &str, set_up: &SetUp) -> Self {
        let folder = lab.root().join(name);
        fs::create_dir(&folder).unwrap();
        let mut command = lab.command(&*PLAYER);
        if set_up.checks_memory {
            command = lab.command("valgrind");
            command.arg(format!("--log-file={}/memory.%p", folder.display()));
            command.args(["--child-silent-after-fork=yes", "--error-limit=no"]);
            command.arg(&*PLAYER);
        }
        command.arg(if set_up.checks_memory { "600" } else { "30" });
        // PoCL 7 has other names for its two kinds of device, and takes these as well.
        command.env("POCL_DEVICES", "pthread basic");
        for variable in ["POCL_CACHE_DIR", "MESA_SHADER_CACHE_DIR", "CUDA_CACHE_PATH"] {
            command.env(variable, folder.join("driver"));
        }
        if name != "bare" {
            command.env("OPENCL_LAYERS", layer());
        }
        command
            .env("CLSTASH_DIR", folder.join("cache"))
            .env_remove("CLSTASH_JOBS")
            .env("CLSTASH_LOG", "info")
            .env("POCL_MAX_PTHREAD_COUNT", "2")
            .envs(set_up.variables.clone())
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(File::create(folder.join("log")).unwrap());
        Self {
            command,
            process: None,
            log: BufReader::new(File::open(folder.join("log")).unwrap()),
            folder,
            failed_exits: 0,
        }
    }

    pub fn play(&mut self, sequence: &[String]) -> Played {
        let (child, output) = self.process.get_or_insert_with(|| {
            let mut child = self.command.spawn().unwrap();
            let output = BufReader::new(child.stdout.take().unwrap());
            (child, output)
        });
        // A process that has crashed shows by what it does not print.
        let _ = writeln!(child.stdin.as_mut().unwrap(), "{}", sequence.join("\n"));
        let mut printed = String::new();
        while !printed.ends_with("ended\n") && output.read_line(&mut printed).unwrap() > 0 {}
        let logged = (&mut self.log).split(b'\n').map(Result::unwrap);
        let outcomes = logged
            .map(|line| String::from_utf8_lossy(&line).into_owned())
            .filter(|line| line.starts_with("clstash: ") || line.contains("panicked"))
            .collect();
        let played = Played { printed, outcomes };
        if played.has_crashed() {
            self.process.take().unwrap().0.wait().unwrap();
        }
        played
    }

    /// The next sequence gets a new process.
    pub fn stop(&mut self) {
        if let Some((mut child, _output)) = self.process.take() {
            self.failed_exits += usize::from(!child.wait().unwrap().success());
        }
    }

    /// The hits, misses and bypasses in its cache's journal. Failed builds are among them.
    pub fn journal(&mut self) -> [u64; 3] {
        self.stop();
        let cache = clstash::Cache::builder().isolated();
        let stats = cache
            .dir(self.folder.join("cache"))
            .build()
            .stats()
            .unwrap();
        [stats.hits, stats.misses, stats.bypasses]
    }

    /// As in a fresh container, but for clstash's folder.
    pub fn start_afresh(&mut self) {
        self.stop();
        let _ = fs::remove_dir_all(self.folder.join("driver"));
    }

    /// Empties its cache into `other`'s. That keeps the entries which it has, so a key that two
    /// different builds share shows as a wrong hit.
    pub fn give_entries_to(&self, other: &Self) {
        for from in files_under(&self.folder.join("cache/v1/entries")) {
            let to = other.folder.join(from.strip_prefix(&self.folder).unwrap());
            fs::create_dir_all(to.parent().unwrap()).unwrap();
            let _ = fs::hard_link(&from, to);
            let _ = fs::remove_file(from);
        }
    }
}

impl Drop for Player {
    fn drop(&mut self) {
        self.stop();
    }
}
