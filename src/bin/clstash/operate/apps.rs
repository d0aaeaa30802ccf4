//! `clstash apps`.

use clstash::{AppInfo, Cache, EventFilter};

use super::times;
use super::words::size;
use crate::args::Global;
use crate::output::{self, Row, clean, human_time};

/// List the apps, the most used first, with what the cache holds for each and what it has saved
#[derive(clap::Args)]
#[command(after_help = "Examples:
  clstash apps
  clstash why --app blur.py                   Find why it still compiles
  clstash export blur.clstash --app blur.py   Ship its cache; `run --expect-hits` proves it warm
  clstash clear --app blur.py                 Keeps the entries that another app uses

An app has the name of its program or its script, unless CLSTASH_APP gives it another. stats, ls, \
log, why, clear, gc, export, push, pull and rebuild take that name with --app.

An entry that two apps use counts for both. Wait is how long the last start waited for its builds. \
Starts and the time saved go back as far as the log does.

--json prints name, programs, size, used, starts, wait_ms, saved_ms and keys.")]
pub struct Args {}

pub fn run(global: &Global) -> anyhow::Result<()> {
    let apps = global.cache()?.apps()?;
    if apps.is_empty() && !global.json {
        output::note("no app has used this cache yet; see `clstash enable` and `clstash run`");
    }
    output::list(&apps)
}

/// The app called `name`. For a look at the cache, "python" also finds the only Python script.
pub fn to_show(cache: &Cache, name: &str) -> clstash::Result<AppInfo> {
    cache.app(name).or_else(|unknown| {
        let mut scripts = cache.apps()?;
        scripts.retain(|app| app.name.ends_with(".py"));
        let is_python = name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.') == "python";
        scripts
            .pop()
            .filter(|_| is_python && scripts.is_empty())
            .ok_or(unknown)
    })
}

/// The events of the app called `name`, or else of all those whose names contain it.
pub fn events_of(cache: &Cache, name: Option<&str>) -> anyhow::Result<EventFilter> {
    let all = EventFilter::default();
    let Some(name) = name else { return Ok(all) };
    let alike = all.clone().app(name);
    match to_show(cache, name) {
        Ok(app) => Ok(all.app_called(app.name)),
        Err(_) if !cache.events(&alike)?.is_empty() => Ok(alike),
        Err(unknown) => Err(unknown.into()),
    }
}

impl Row for AppInfo {
    const TITLES: &[&str] = &[
        "App",
        ">Programs",
        ">Size",
        ">Used",
        ">Starts",
        ">Wait",
        ">Saved",
    ];

    fn cells(&self) -> impl IntoIterator<Item = String> {
        let if_logged = |text| if self.starts > 0 { text } else { "-".into() };
        [
            clean(&self.name),
            self.programs.to_string(),
            size(self.size),
            self.used.map(times::ago).unwrap_or_default(),
            if_logged(self.starts.to_string()),
            if_logged(human_time(self.last_wait)),
            if_logged(human_time(self.saved_time)),
        ]
    }
}
