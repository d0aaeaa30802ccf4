//! Private parts, opened to this project's tests, benchmarks and fuzz targets. Not a stable API.

pub use crate::includes::internals::*;
pub use crate::store::internals::*;

/// Reads and verifies an entry as a hit does, and packs it again for transport or for local use.
pub fn repack_entry(bytes: &[u8], for_transport: bool) -> Result<Vec<u8>, String> {
    use crate::archive::{Entry, Level};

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
    let entry = crate::archive::Entry::read_any(bytes).map_err(|damage| damage.0)?;
    Ok(entry.key())
}
