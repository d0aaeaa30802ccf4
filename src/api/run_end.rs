//! The command's way to the work that follows the app of a `clstash run`.

use std::path::Path;

use crate::Cache;
use crate::worker::RunEnd;

impl Cache {
    /// Clears up after the processes of the run that reports to `folder`.
    #[doc(hidden)]
    #[must_use]
    pub fn end_run(&self, folder: &Path, has_crashed: bool) -> RunEnd {
        RunEnd::new(&self.engine, folder, has_crashed)
    }
}
