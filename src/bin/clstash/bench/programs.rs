//! Measuring programs: prime them all side by side, then take their samples one at a time.

use std::fs::{self, File};
use std::num::NonZeroUsize;

use anyhow::Context;
use clap::ValueEnum;
use clstash::DeviceInfo;
use clstash::plumbing::pool;
use indicatif::ProgressBar;
use sha2::{Digest, Sha256};

use super::launch::Launch;
use super::measurement::{Kind, Measurement};
use super::sample::{self, Order, Task, private_cache};
use super::schedule::{Sample, Schedule};
use super::subject::Subject;
use super::workspace::{Workspace, driver_cache};
use crate::output::{self, clean};

/// A run on one device.
pub struct Session<'a> {
    pub workspace: &'a Workspace,
    pub schedule: &'a Schedule,
    pub device: &'a DeviceInfo,
    pub launch: Option<&'a Launch>,
    pub jobs: Option<NonZeroUsize>,
    pub prime_only: bool,
}

impl Session<'_> {
    /// Gives a result for each subject, whether or not it could be measured.
    pub fn run(&self, subjects: &[Subject]) -> anyhow::Result<Vec<Measurement>> {
        let orders = self.orders(subjects)?;
        let bar = output::progress(subjects.len() as u64, "Priming");
        let primed = pool::map(self.jobs, orders, |order| {
            let primed = order.and_then(|order| self.prime(order, &bar));
            bar.inc(1);
            primed
        });
        drop(bar);
        let steps = subjects.len() as u64 * u64::from(self.schedule.samples);
        let bar = output::progress(steps, "Measuring");
        let mut results = Vec::new();
        for (subject, order) in subjects.iter().zip(primed) {
            bar.set_message(clean(&subject.name));
            let mut result = self.blank(subject);
            let measured = order.and_then(|order| self.measure(&order, &mut result, &bar));
            self.workspace.go_on()?;
            result.error = measured.err().map(|error| format!("{error:#}"));
            results.push(result);
        }
        Ok(results)
    }

    /// A subject's folder is named after its key and all else that priming depends on, so a kept
    /// one is never used for other inputs or another driver.
    fn orders(&self, subjects: &[Subject]) -> anyhow::Result<Vec<anyhow::Result<Order>>> {
        let context = DeviceInfo::contexts(std::slice::from_ref(self.device))?.remove(0);
        let scratch = self.workspace.scratch()?;
        let cache = private_cache(scratch.path()).build();
        let order = |subject: &Subject| {
            let predicted = subject.describer()?(&cache, &context)?.predict()?;
            let reason = predicted.outcome.reason();
            let key = (predicted.key).with_context(|| format!("it cannot be cached: {reason}"))?;
            let identity = serde_json::to_vec(&(key, &subject.shapes, self.launch))?;
            let name = hex::encode(&Sha256::digest(identity)[..8]);
            Ok(Order {
                subject: subject.clone(),
                device: self.device.index,
                launch: self.launch.cloned(),
                primed: self.workspace.root().join(name),
            })
        };
        Ok(subjects.iter().map(order).collect())
    }

    fn prime(&self, order: Order, bar: &ProgressBar) -> anyhow::Result<Order> {
        bar.set_message(clean(&order.subject.name));
        fs::create_dir_all(&order.primed)?;
        // Two files with one content share a folder, and so may two commands.
        let lock = File::create(order.primed.join("lock"))?;
        lock.lock()?;
        self.in_child(&order, Task::Prime, None)?;
        let wants_plain = self.schedule.wants(Kind::Plain) || self.schedule.wants(Kind::PlainLater);
        if wants_plain && !order.primed.join(sample::PLAIN_BINARY).exists() {
            self.in_child(&order, Task::SavePlainBinary, None)?;
        }
        // One sample fills the driver's cache for the others of its kind.
        for kind in self.kinds().into_iter().filter(|kind| kind.is_warm()) {
            self.sample(&order, kind)?;
        }
        Ok(order)
    }

    fn measure(
        &self,
        order: &Order,
        result: &mut Measurement,
        bar: &ProgressBar,
    ) -> anyhow::Result<()> {
        let facts = order.facts()?;
        result.unpacked_entry_bytes = Some(facts.unpacked_entry_bytes);
        result.entry = (self.workspace.is_kept()).then(|| order.primed.join(facts.entry));
        if !self.prime_only {
            let sample = |kind| self.sample(order, kind);
            self.schedule.take(&self.kinds(), bar, sample)?.fill(result);
        }
        Ok(())
    }

    fn kinds(&self) -> Vec<Kind> {
        self.schedule.kinds(Kind::value_variants())
    }

    fn sample(&self, order: &Order, kind: Kind) -> anyhow::Result<Sample> {
        let task = match kind {
            Kind::Miss if self.schedule.wants(Kind::Finish) => Task::Time(Kind::Finish),
            kind => Task::Time(kind),
        };
        self.in_child(order, task, Some(kind)).context(kind)
    }

    /// Has a new process do `task`, with the driver's cache of `kind`.
    fn in_child(&self, order: &Order, task: Task, kind: Option<Kind>) -> anyhow::Result<Sample> {
        let scratch = self.workspace.scratch()?;
        let driver_cache = driver_cache(kind, &order.primed, scratch.path())?;
        let mut command = sample::command(order, task, scratch.path())?;
        command.envs(self.device.cache_variable.map(|name| (name, driver_cache)));
        sample::reply(scratch.path(), &self.workspace.run(&mut command)?)
    }

    fn blank(&self, subject: &Subject) -> Measurement {
        let device = self.device;
        let first_result = |launch: &Launch| format!("first result of {}", launch.kernel);
        Measurement {
            name: subject.name.clone(),
            work: self.launch.map_or("build".into(), first_result),
            device: Some(device.name.clone()),
            driver: Some(format!("{} {}", device.driver, device.driver_version)),
            isolated: super::can_isolate(device),
            ..Measurement::default()
        }
    }
}
