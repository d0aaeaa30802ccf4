//! Private parts, opened to this project's tests, benchmarks and fuzz targets. Not a stable API.

mod store;

use crate::entry::{Entry, Level};
use crate::key::signature::Signature;

pub use crate::key::includes::internals::*;
pub use store::RawStore;

/// Reads and verifies an entry as a hit does, and packs it again for transport or for local use.
pub fn repack_entry(bytes: &[u8], for_transport: bool) -> Result<Vec<u8>, String> {
    let level = if for_transport {
        Level::Transport
    } else {
        Level::Local
    };
    let entry = Entry::read_any(bytes).map_err(|damage| damage.0)?;
    let _ = (
        entry.kernels(),
        entry.recipe().map(|recipe| recipe.load(&entry)),
    );
    entry.to_bytes(level).map_err(|damage| damage.0)
}

/// Reads and verifies an entry as a hit does, and gives its key.
pub fn verify_entry(bytes: &[u8]) -> Result<crate::Key, String> {
    let entry = Entry::read_any(bytes).map_err(|damage| damage.0)?;
    Ok(entry.key())
}

/// A sound copy of an entry under a key of its own for each `number`, to fill a store with.
pub fn numbered_entry(bytes: &[u8], number: usize) -> Result<(crate::Key, Vec<u8>), String> {
    let mut entry = Entry::read_any(bytes).map_err(|damage| damage.0)?;
    let text = format!("{}option = -DCOPY={number}\n", entry.signature.text());
    entry.signature = Signature::from_text(text);
    let bytes = entry.to_bytes(Level::Local).map_err(|damage| damage.0)?;
    Ok((entry.key(), bytes))
}

/// An entry that verifies, but has the code of `donor`: what a driver's stale cache would leave.
pub fn with_code_of(bytes: &[u8], donor: &[u8]) -> Result<Vec<u8>, String> {
    let read = |bytes| Entry::read_any(bytes).map_err(|damage| damage.0);
    let (mut entry, donor) = (read(bytes)?, read(donor)?);
    let mut room = entry.room();
    for (index, device) in donor.summary.devices.iter().enumerate() {
        entry.set_binary(device, donor.binary(device).unwrap_or_default().to_vec());
        for (name, code) in donor.launch_files(index) {
            entry.add_launch_file(index, name, code.to_vec().into(), &mut room);
            entry.summary.state = crate::EntryState::Finished;
        }
    }
    entry.to_bytes(Level::Local).map_err(|damage| damage.0)
}

/// An entry that verifies, but has `code` for its native code.
pub fn with_native_code(bytes: &[u8], code: &[u8]) -> Result<Vec<u8>, String> {
    let mut entry = Entry::read_any(bytes).map_err(|damage| damage.0)?;
    for device in entry.summary.devices.clone() {
        entry.set_native(&device, code.to_vec());
    }
    entry.to_bytes(Level::Local).map_err(|damage| damage.0)
}
