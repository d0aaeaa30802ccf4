//! Who vouches for an entry that comes from another machine.
//!
//! Without the `signing` feature nothing can be signed, and a trust that names keys refuses
//! everything, saying why.

pub(crate) mod envelope;
mod keys;
mod seal;
mod trust;

pub(crate) use keys::is_secret;
pub use keys::{PublicKey, SigningKey};
pub(crate) use seal::{Rejection, SEAL_SIZE, check_seal, seal};
pub(crate) use trust::Trust;
