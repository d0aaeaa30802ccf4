//! What `clstash bench` loads as its floor.

use super::ProgramBuilder;
use crate::common::error::Result;
use crate::entry::Entry;
use crate::launch_code::load;

impl ProgramBuilder {
    /// All that a hit on `entry` gives the driver of the first device, as one binary.
    #[doc(hidden)]
    pub fn code_in(&self, entry: &[u8]) -> Result<Vec<u8>> {
        let (entry, target) = (Entry::read_any(entry)?, self.target()?);
        if let Some(native) = entry.native(&target.kinds[0].archive_name()) {
            return Ok(native.to_vec());
        }
        let (base, code) = (crate::driver::bases(&entry, &target)?[0], target.code());
        let packed = code.with_files(base, &load::files(&entry, code, 0, base));
        Ok(packed.unwrap_or_else(|| base.to_vec()))
    }
}
