//! Credentials that expire, and their renewal.

use std::any::Any;
use std::fs::File;
use std::io::Read;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

use rusty_s3::Credentials;
use serde::Deserialize;

use crate::host::mutex::lock;
use crate::store::remote::message::SMALL_ANSWER;
use crate::store::remote::{Failure, TimeLimit};

/// The instance metadata service has new credentials at least this long before the old ones end.
const MARGIN: Duration = Duration::from_secs(5 * 60);

/// Times are the wall clock's, which goes on while a laptop sleeps.
#[derive(Clone)]
pub(super) struct Lease {
    credentials: Credentials,
    ends: Option<SystemTime>,
    renews: Option<SystemTime>,
}

/// What every service and process answers.
#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub(super) struct Grant {
    pub version: Option<u32>,
    pub access_key_id: String,
    pub secret_access_key: String,
    #[serde(alias = "Token")]
    pub session_token: Option<String>,
    pub expiration: Option<String>,
}

impl Grant {
    /// The parser's own message could quote a secret.
    pub fn from_json(json: &[u8]) -> Result<Self, Failure> {
        serde_json::from_slice(json.strip_prefix("\u{feff}".as_bytes()).unwrap_or(json)).map_err(
            |_| Failure::setup("the answer is not JSON with AccessKeyId and SecretAccessKey"),
        )
    }

    pub fn lease(self) -> Result<Lease, Failure> {
        let (id, secret) = (self.access_key_id, self.secret_access_key);
        let ends = self
            .expiration
            .as_deref()
            .map(str::parse::<jiff::Timestamp>);
        let ends: Option<jiff::Timestamp> = ends.transpose().map_err(|_| {
            Failure::setup("the answer's Expiration is not a time such as 2030-01-01T00:00:00Z")
        })?;
        let mut lease = Lease {
            credentials: match self.session_token.filter(|token| !token.is_empty()) {
                Some(token) => Credentials::new_with_token(id, secret, token),
                None => Credentials::new(id, secret),
            },
            ends: ends.map(|end| UNIX_EPOCH + Duration::from_secs(end.as_second().max(0) as u64)),
            renews: None,
        };
        lease.schedule(SystemTime::now());
        Ok(lease)
    }
}

impl Lease {
    /// Renews at the margin, or else halfway to the end.
    fn schedule(&mut self, now: SystemTime) {
        let left = |end: SystemTime| end.duration_since(now).unwrap_or_default();
        self.renews = self.ends.map(|end| end - MARGIN.min(left(end) / 2));
    }
}

/// The lease that a process holds from one source. One thread fetches for all.
#[derive(Default)]
pub(super) struct Renewal {
    state: Mutex<State>,
    fetched: Condvar,
}

#[derive(Default)]
struct State {
    lease: Option<Lease>,
    /// When the thread that is fetching gives up. A forked child outwaits its parent's thread.
    busy_until: Option<Instant>,
}

impl Renewal {
    /// The one that every cache in this process shares for `source`.
    pub fn of<S: Any + Clone + PartialEq + Send>(source: &S) -> Arc<Self> {
        type All = Vec<(Box<dyn Any + Send>, Arc<Renewal>)>;
        static ALL: Mutex<All> = Mutex::new(Vec::new());
        let mut all = lock(&ALL);
        if let Some((_, renewal)) = all
            .iter()
            .find(|(own, _)| own.downcast_ref() == Some(source))
        {
            return Arc::clone(renewal);
        }
        let renewal = Arc::<Self>::default();
        all.push((Box::new(source.clone()), Arc::clone(&renewal)));
        renewal
    }

    pub fn credentials(
        &self,
        time_limit: TimeLimit,
        fetch: &dyn Fn(TimeLimit) -> Result<Lease, Failure>,
    ) -> Result<Credentials, Failure> {
        let is_ahead = |time: Option<SystemTime>| time.is_none_or(|time| SystemTime::now() < time);
        let mut state = self.state();
        let valid = loop {
            let busy = state
                .busy_until
                .and_then(|end| end.checked_duration_since(Instant::now()));
            match (
                state.lease.clone().filter(|lease| is_ahead(lease.ends)),
                busy,
            ) {
                (Some(lease), _) if busy.is_some() || is_ahead(lease.renews) => {
                    return Ok(lease.credentials);
                }
                (valid, None) => break valid,
                (_, Some(busy)) => {
                    let waited = self
                        .fetched
                        .wait_timeout(state, busy.min(time_limit.time_for(0)?));
                    state = waited.unwrap_or_else(PoisonError::into_inner).0;
                }
            }
        };
        let left = time_limit.time_for(0)?;
        // An early renewal that hangs must leave time to use the old credentials.
        let time_limit = if valid.is_some() {
            TimeLimit::within(left / 2)
        } else {
            time_limit
        };
        state.busy_until = Some(Instant::now() + left);
        drop(state);

        let lease = fetch(time_limit).or_else(|failure| {
            tracing::debug!(target: "clstash", "no new AWS credentials: {failure}");
            let mut lease = valid.ok_or(failure)?;
            lease.schedule(SystemTime::now());
            Ok(lease)
        });
        *self.state() = State {
            lease: lease.clone().ok(),
            busy_until: None,
        };
        self.fetched.notify_all();
        lease.map(|lease| lease.credentials)
    }

    pub fn forget(&self) {
        self.state().lease = None;
    }

    fn state(&self) -> MutexGuard<'_, State> {
        lock(&self.state)
    }
}

/// Read at each use, since Kubernetes replaces such a file while the pod runs.
pub(super) fn read_token(path: &str) -> Result<String, Failure> {
    let mut token = String::new();
    // The path is not shown: a token pasted in its place would be.
    File::open(path)
        .and_then(|file| file.take(SMALL_ANSWER).read_to_string(&mut token))
        .map_err(|error| Failure::setup(format!("the token's file cannot be read: {error}")))?;
    Ok(token.trim_start_matches('\u{feff}').trim().to_owned())
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

    use super::*;

    /// A lease that ends in `left` seconds, and was granted an hour before that.
    fn lease(id: &str, left: u64) -> Result<Lease, Failure> {
        let ends = SystemTime::now() + Duration::from_secs(left);
        let mut lease = Lease {
            credentials: Credentials::new(id, "secret"),
            ends: Some(ends),
            renews: None,
        };
        lease.schedule(ends - Duration::from_secs(3600));
        Ok(lease)
    }

    fn id(renewal: &Renewal, next: Result<Lease, Failure>) -> Option<String> {
        let credentials = renewal.credentials(TimeLimit::Bulk, &|_| next.clone());
        credentials.ok().map(|credentials| credentials.key().into())
    }

    #[test]
    fn a_lease_is_renewed_in_its_last_five_minutes() {
        let renewal = Renewal::default();
        assert_eq!(id(&renewal, lease("first", 290)).unwrap(), "first");
        assert_eq!(id(&renewal, lease("second", 400)).unwrap(), "second");
        assert_eq!(id(&renewal, lease("third", 400)).unwrap(), "second");
        renewal.forget();
        assert_eq!(id(&renewal, lease("third", 400)).unwrap(), "third");
    }

    #[test]
    fn a_failed_renewal_leaves_the_old_lease_until_it_ends() {
        for (left, kept) in [(290, Some("old")), (0, None)] {
            let renewal = Renewal::default();
            id(&renewal, lease("old", left));
            assert_eq!(id(&renewal, Err(Failure::timeout())).as_deref(), kept);
            assert_eq!(
                id(&renewal, lease("new", 400)).unwrap(),
                kept.unwrap_or("new")
            );
        }
    }

    #[test]
    fn threads_share_one_fetch() {
        let (renewal, fetches) = (Renewal::default(), AtomicUsize::new(0));
        let fetch = |_| {
            fetches.fetch_add(1, SeqCst);
            std::thread::yield_now();
            lease("one", 400)
        };
        std::thread::scope(|scope| {
            for _ in 0..16 {
                scope.spawn(|| renewal.credentials(TimeLimit::Bulk, &fetch).unwrap());
            }
        });
        assert_eq!(fetches.into_inner(), 1);
    }
}
