//! Objects on a server that someone else runs. It knows keys and bytes, and trusts nothing.
//!
//! A new kind of server is one file that implements [`Backend`], and one arm in [`connect`].

mod address;
mod authorities;
mod client;
mod connections;
mod failure;
mod headers;
mod http;
mod message;
mod object;
mod proxy;
mod retry;
#[cfg(feature = "s3")]
mod s3;
mod time_limit;
mod tls;
mod transport;
mod wait_budget;

use std::collections::BTreeSet;

pub(crate) use address::Address;
pub(crate) use connections::http_settings;
pub(crate) use failure::{Failure, FailureKind};
pub(crate) use headers::fetch_header;
pub(crate) use object::{Extent, MayReplace, Object, Put};
pub(crate) use retry::{Backoff, jitter};
pub(crate) use time_limit::TimeLimit;
pub(crate) use transport::last_sign_of_life;
pub(crate) use wait_budget::{Health, WaitBudget};

use crate::Key;

/// Starts the name of every object, so that another layout can share the same address.
const PREFIX: &str = "v1-";

/// The object that `doctor` writes, to see whether it may.
pub(crate) const PROBE: &str = "v1-probe";

/// What a kind of server must do. No call is retried.
pub(crate) trait Backend: Send + Sync {
    /// The credentials, proxy and authorities in use, for a person. No secret is among them.
    fn describe(&self) -> Result<Vec<String>, Failure>;

    /// The object called `name`, or `None` if the server has none.
    fn get(
        &self,
        name: &str,
        extent: Extent,
        time_limit: TimeLimit,
    ) -> Result<Option<Object>, Failure>;

    /// Files `bytes` under `name`, on the condition `may_replace`.
    fn put(
        &self,
        name: &str,
        bytes: &[u8],
        may_replace: &MayReplace,
        time_limit: TimeLimit,
    ) -> Result<Put, Failure>;

    /// The keys that the server holds. Some may have expired since.
    fn list(&self, time_limit: TimeLimit) -> Result<BTreeSet<Key>, Failure>;

    /// True if [`list`](Self::list) shows all of `keys` once they are put. Otherwise this adds them
    /// to an index, which a racing writer may overwrite, so the caller asks again a little later.
    fn announce(&self, _keys: &[Key], _time_limit: TimeLimit) -> Result<bool, Failure> {
        Ok(true)
    }
}

/// Reads the settings that `address` needs. Nothing is sent yet.
pub(crate) fn connect(address: &Address) -> Result<Box<dyn Backend>, Failure> {
    match address.url().scheme() {
        #[cfg(feature = "s3")]
        "s3" => Ok(Box::new(s3::S3::new(address)?)),
        #[cfg(not(feature = "s3"))]
        "s3" => Err(Failure::setup("clstash was built without its `s3` feature")),
        _ => Ok(Box::new(http::Http::new(address))),
    }
}

pub(crate) fn object_name(key: &Key) -> String {
    format!("{PREFIX}{key}")
}

/// Every object name in `listing`, whatever surrounds it.
fn keys_named_in(listing: &[u8]) -> impl Iterator<Item = Key> {
    memchr::memmem::find_iter(listing, PREFIX).filter_map(|at| {
        let digits = listing[at + PREFIX.len()..].get(..64)?;
        str::from_utf8(digits).ok()?.parse().ok()
    })
}

/// [`variable`], or a test's stand-in for it.
type Variables<'a> = &'a dyn Fn(&str) -> Option<String>;

/// A variable that is blank counts as not set.
fn variable(name: &str) -> Option<String> {
    let value = crate::host::environment::get(name)?;
    let value = value.to_string_lossy().trim().to_owned();
    (!value.is_empty()).then_some(value)
}
