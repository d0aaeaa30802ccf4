//! Each app's first start and its later ones, beside the same app without clstash.

use std::collections::BTreeSet;
use std::ffi::OsString;

use crate::app::App;
use crate::container::{Container, Ended, Machine};
use crate::rig::{print_table, time};
use crate::verdict::{Verdict, median};

#[derive(Default)]
struct Starts {
    /// No clstash, and every cache empty.
    cold: Vec<f64>,
    /// Under `run`, with every cache empty.
    first: Vec<f64>,
    /// No clstash, with the app's own cache kept and the driver's empty.
    own_cache: Vec<f64>,
    /// No clstash, with both filled.
    filled: Vec<f64>,
    /// Under `run`, with the app's own cache kept and the driver's empty.
    later: Vec<f64>,
    /// At the second start, without and with clstash.
    compiles: [usize; 2],
    outputs: BTreeSet<String>,
    /// Of the last later start.
    summary: serde_json::Value,
}

pub fn measure(
    machine: &Machine,
    apps: &[App],
    samples: usize,
    slow_samples: usize,
) -> Vec<Verdict> {
    let (mut rows, mut verdicts) = (Vec::new(), Vec::new());
    for &app in apps {
        eprintln!("measuring {}", app.title());
        match Starts::of(machine, app, samples, slow_samples) {
            Ok(starts) => {
                // A run can take long, so one that is cut short has shown what it had.
                eprintln!("{}", starts.row(app).join(", "));
                rows.push(starts.row(app));
                verdicts.extend(starts.judge(machine, app));
            }
            Err(error) => {
                eprintln!("{}: {error:#}", app.title());
                verdicts.push(Verdict::that(
                    format!("{} runs", app.title()),
                    "no",
                    "yes",
                    false,
                ));
            }
        }
    }
    let titles = [
        "App",
        "Cold",
        "First run",
        "Own cache only",
        "All caches filled",
        "Later run",
        "Compiles without",
        "Compiles with",
    ];
    print_table(titles, &rows);
    verdicts
}

impl Starts {
    fn of(
        machine: &Machine,
        app: App,
        samples: usize,
        slow_samples: usize,
    ) -> anyhow::Result<Self> {
        let (command, mut starts) = (app.command(machine)?, Self::default());
        let plain_command = app.plain_command(machine)?;
        let pair = || {
            anyhow::Ok([
                Container::new(machine, false)?,
                Container::new(machine, true)?,
            ])
        };
        let [mut bare, mut cached] = pair()?;
        for turn in 0..slow_samples {
            [bare, cached] = pair()?;
            let times = in_turn(turn, [&bare, &cached], &command)?.map(|own| starts.note(own));
            starts.cold.push(times[0]);
            starts.first.push(times[1]);
        }
        // What a driver compiles for every context is no part of the app.
        let idle = [machine.compile(&["program.c"], &[])?];
        let always = Container::new(machine, false)?.count_compiles(&idle)?;
        starts.compiles = [
            bare.count_compiles(&command)?,
            cached.count_compiles(&command)?,
        ]
        .map(|count| count.saturating_sub(always));
        let own_cache = plain_command.as_ref().unwrap_or(&command);
        if let Some(saves) = &plain_command {
            // With the launches in PoCL's cache, the saved binary would hold their code.
            bare.empty("driver")?;
            bare.run(saves)?;
        }
        for _ in 0..slow_samples {
            bare.empty("driver")?;
            let time = starts.note(bare.run(own_cache)?);
            starts.own_cache.push(time);
        }
        bare.run(&command)?;
        for turn in 0..samples {
            cached.empty("driver")?;
            let [filled, later] = in_turn(turn, [&bare, &cached], &command)?;
            let summary = later.stderr.lines().last().unwrap_or_default();
            starts.summary = serde_json::from_str(summary)?;
            let times = [filled, later].map(|own| starts.note(own));
            starts.filled.push(times[0]);
            starts.later.push(times[1]);
        }
        Ok(starts)
    }

    fn note(&mut self, ended: Ended) -> f64 {
        self.outputs.insert(ended.stdout);
        ended.milliseconds
    }

    fn row(&self, app: App) -> [String; 8] {
        let all = [
            &self.cold,
            &self.first,
            &self.own_cache,
            &self.filled,
            &self.later,
        ];
        let [cold, first, own_cache, filled, later] = all.map(|own| time(median(own)));
        let [without, with] = self.compiles.map(|count| count.to_string());
        [
            app.title().into(),
            cold,
            first,
            own_cache,
            filled,
            later,
            without,
            with,
        ]
    }

    fn judge(&self, machine: &Machine, app: App) -> Vec<Verdict> {
        let named = |measure: &str| format!("{}: {measure}", app.title());
        let (is_same, compiles) = (self.outputs.len() == 1, self.compiles[1]);
        let output = if is_same { "unchanged" } else { "differs" };
        let count = |name: &str| self.summary[name].as_u64().unwrap_or(0);
        // An app's own binaries bypass the cache where the driver has nothing to add to them.
        let final_binaries = count("own_binaries").min(count("bypasses"));
        let hits = count("hits") + final_binaries;
        let others = count("misses") + count("bypasses") - final_binaries;
        let (cold, later) = (median(&self.cold), median(&self.later));
        let mut verdicts = vec![
            Verdict::that(named("output"), output, "unchanged", is_same),
            Verdict::that(
                named("later builds that hit"),
                format!("{hits} of {}", hits + others),
                "all",
                hits > 0 && others == 0,
            ),
            Verdict::that(
                named("compiles at the second start"),
                compiles,
                "0",
                compiles == 0,
            ),
            Verdict::at_most(
                named("first run against cold"),
                ratio(&self.first, &self.cold),
                1.1,
            ),
            Verdict::at_most(
                named("later run against all caches filled"),
                ratio(&self.later, &self.filled),
                1.1,
            ),
        ];
        if let Some(gain) = app.least_gain().filter(|_| machine.runtime.name == "pocl") {
            verdicts.push(Verdict::at_least(
                named("faster than cold"),
                cold / later,
                gain,
            ));
        }
        if app == App::Clblast {
            let gain = median(&self.own_cache) / later;
            verdicts.push(Verdict::at_least(
                named("faster than a plain binary"),
                gain,
                10.0,
            ));
        }
        verdicts
    }
}

/// Runs `app` in both. Each goes first in every other turn, so that a drift moves them alike.
fn in_turn(turn: usize, both: [&Container; 2], app: &[OsString]) -> anyhow::Result<[Ended; 2]> {
    let first = turn % 2;
    let mut ended = [both[first].run(app)?, both[1 - first].run(app)?];
    ended.rotate_left(first);
    Ok(ended)
}

/// The median of the turns' ratios.
fn ratio(times: &[f64], others: &[f64]) -> f64 {
    median(&Vec::from_iter(
        times.iter().zip(others).map(|(own, other)| own / other),
    ))
}
