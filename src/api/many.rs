//! Building many programs at once.

use std::num::NonZero;

use super::{Program, ProgramBuilder};
use crate::common::error::Result;
use crate::common::pool;
use crate::host::threads_can_start;

impl ProgramBuilder {
    /// [Builds](ProgramBuilder::build) each program, and gives the results in the same order.
    ///
    /// They are built on several threads where the driver gains from that (NVIDIA, Intel's CPU
    /// runtime), and one after another elsewhere. A failure does not stop the others.
    pub fn build_all(programs: impl IntoIterator<Item = Self>) -> Vec<Result<Program>> {
        let programs: Vec<_> = programs.into_iter().collect();
        let gains = |program: &ProgramBuilder| {
            program
                .target()
                .is_ok_and(|t| t.driver.quirks.compiles_in_parallel)
        };
        let has_threads = programs.len() > 1 && programs.iter().all(gains) && threads_can_start();
        let jobs = (!has_threads).then_some(NonZero::<usize>::MIN);
        pool::map(jobs, programs, Self::build)
    }
}
