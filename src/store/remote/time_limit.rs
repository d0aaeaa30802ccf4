//! How long a server may take.

use std::time::{Duration, Instant};

use super::Failure;

/// How long a build waits for a sign of life, unless the user has set a timeout.
const BUILD_SILENCE: Duration = Duration::from_secs(1);

/// How long a build waits for one answer that keeps arriving. That is 125 MB at 100 Mbit/s.
const LONGEST_FOR_BUILD: Duration = Duration::from_secs(10);

/// How long work that holds up no app waits for a sign of life.
const PATIENT_SILENCE: Duration = Duration::from_secs(10);

/// A transfer must average this many bytes a second, or a trickle could last for ever.
const MIN_RATE: u32 = 16 << 10;

/// Before any bulk flows, a request waits for the connection, for TLS and for the answer's start.
const STEPS: u32 = 3;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum TimeLimit {
    /// All of it ends by this moment: signing in, the name lookup, redirects and the body.
    Until(Instant),
    /// For a build: it goes on while the server shows life, for some seconds at most.
    Build,
    /// The same while downloads share the line. Until this moment, when compiling would have been
    /// done too, life on any connection counts.
    Saving(Instant),
    /// For work behind an app: it may take as long as it keeps moving.
    Background,
    /// The same for work that a person asked for, who may be asked to sign in.
    Bulk,
}

/// How far a request has come.
pub(super) struct Progress {
    pub started: Instant,
    /// When bytes last moved.
    pub last_sign: Instant,
    /// When they last did on any connection.
    pub any_sign: Instant,
    /// The size of the request's body.
    pub sent: usize,
    pub received: usize,
}

impl TimeLimit {
    pub fn within(wait: Duration) -> Self {
        Self::Until(Instant::now() + wait)
    }

    /// How long the server may be silent from now, after it was sent `bytes`. The system takes
    /// a body from us long before the server has it.
    pub(super) fn time_for(self, bytes: usize) -> Result<Duration, Failure> {
        match self {
            Self::Until(end) => Some(end.saturating_duration_since(Instant::now()))
                .filter(|left| !left.is_zero())
                .ok_or_else(Failure::timeout),
            Self::Build | Self::Saving(_) => Ok(BUILD_SILENCE + time_to_move(bytes)),
            Self::Background | Self::Bulk => Ok(PATIENT_SILENCE + time_to_move(bytes)),
        }
    }

    /// The longest that [`end`](Self::end) may let one connection be silent.
    pub(super) fn longest_silence(self, bytes: usize) -> Result<Duration, Failure> {
        let shared = match self {
            Self::Saving(end) => end.saturating_duration_since(Instant::now()),
            _ => Duration::ZERO,
        };
        Ok(self.time_for(bytes)?.max(shared))
    }

    /// When to give up on a request that comes no further.
    pub(super) fn end(self, progress: &Progress) -> Instant {
        let while_moving = |silence: Duration| {
            let silent = progress.last_sign + silence + time_to_move(progress.sent);
            let moved = time_to_move(progress.sent + progress.received);
            silent.min(progress.started + silence * STEPS + moved)
        };
        match self {
            Self::Until(end) => end,
            Self::Build => while_moving(BUILD_SILENCE).min(progress.started + LONGEST_FOR_BUILD),
            Self::Saving(end) => {
                (Self::Build.end(progress)).max(end.min(progress.any_sign + BUILD_SILENCE))
            }
            Self::Background | Self::Bulk => while_moving(PATIENT_SILENCE),
        }
    }
}

fn time_to_move(bytes: usize) -> Duration {
    Duration::from_secs(bytes as u64) / MIN_RATE
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_build_outwaits_a_slow_server_but_neither_a_silent_one_nor_a_trickle() {
        let started = Instant::now();
        let end_ms = |last_sign_ms, received| {
            let progress = Progress {
                started,
                last_sign: started + Duration::from_millis(last_sign_ms),
                any_sign: started,
                sent: 0,
                received,
            };
            (TimeLimit::Build.end(&progress) - started).as_millis()
        };
        assert_eq!(end_ms(0, 0), 1000);
        assert_eq!(end_ms(900, 4000), 1900);
        assert_eq!(end_ms(5000, 1 << 20), 6000);
        assert_eq!(end_ms(2900, 10), 3000);
        assert_eq!(end_ms(9900, 1 << 27), 10_000);
    }

    #[test]
    fn a_live_remote_is_waited_for_while_that_beats_compiling() {
        let started = Instant::now();
        let at = |seconds| started + Duration::from_secs(seconds);
        let end = |any_sign| {
            TimeLimit::Saving(at(40)).end(&Progress {
                started,
                last_sign: started,
                any_sign: at(any_sign),
                sent: 0,
                received: 0,
            })
        };
        assert_eq!([0, 20, 50].map(end), [1, 21, 40].map(at));
    }
}
