//! A run against a saved one.

use std::io::Read;
use std::path::Path;

use anyhow::{Context, ensure};

use super::report::{Change, Report};

/// Thousands of programs fit. This stops `/dev/zero`.
const MAX_FILE_SIZE: u64 = 64 << 20;

pub struct Saved(Vec<Report>);

impl Saved {
    pub fn read(path: &Path) -> anyhow::Result<Self> {
        let read = || {
            let mut text = String::new();
            let file = std::fs::File::open(path)?;
            file.take(MAX_FILE_SIZE).read_to_string(&mut text)?;
            ensure!((text.len() as u64) < MAX_FILE_SIZE, "it is past 64 MiB");
            let reports = serde_json::Deserializer::from_str(text.trim_start_matches('\u{feff}'));
            let reports = reports.into_iter().collect::<Result<Vec<Report>, _>>()?;
            ensure!(!reports.is_empty(), "it is empty");
            Ok(Self(reports))
        };
        read().with_context(|| format!("cannot read the saved run {}", path.display()))
    }

    /// A change for each kind that both runs have. The driver may differ: an upgrade is one of the
    /// things to compare.
    ///
    /// One unlucky sample is no regression, so even the fastest must be slower than the saved median.
    pub fn changes(&self, report: &Report, tolerance_percent: f64) -> Vec<Change> {
        let is_same = |saved: &&Report| {
            (&saved.name, &saved.work, &saved.device)
                == (&report.name, &report.work, &report.device)
        };
        let saved = self.0.iter().rfind(is_same);
        let changes = report.times.iter().filter_map(|(&kind, timing)| {
            let saved_ms = saved?.median_ms(kind).filter(|&ms| ms > 0.0)?;
            let percent = (timing.median_ms / saved_ms - 1.0) * 100.0;
            Some(Change {
                kind,
                saved_ms,
                percent,
                regression: percent > tolerance_percent && timing.min_ms > saved_ms,
            })
        });
        changes.collect()
    }
}
