//! How long the builds of one process may wait for a remote, all together.
//!
//! Time spent waiting is charged to an allowance, and a hit pays back the time that it saved.
//! A remote that fails outright is left alone for a while.
//!
//! A timeout that the user has set is a fixed allowance, and also ends a request. By default
//! a request goes on while the server shows life, and the allowance grows back as time passes. So
//! a distant remote serves any number of hits, and one that has nothing costs a small share of the time.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use super::retry::retry_quickly;
use super::{Address, Failure, FailureKind, TimeLimit};
use crate::host::mutex::lock;

const DEFAULT_ALLOWANCE: Duration = Duration::from_secs(1);

/// For how many allowances a failed remote is left alone. A dead one then costs a long-lived process
/// a sixtieth of its time at most.
const REST: u32 = 60;

/// An answer within this fraction of a timeout is free, or a healthy remote's misses would add up.
const PROMPT: u32 = 20;

/// By default, misses may take this fraction of a process's time.
const SHARE_FOR_MISSES: u32 = 20;

pub(crate) struct WaitBudget {
    /// The user's timeout.
    timeout: Option<Duration>,
    account: Mutex<Account>,
}

/// What the latest request has shown of the remote.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Health {
    #[default]
    Unknown,
    Answering,
    Down,
}

#[derive(Default)]
struct Account {
    spent: Duration,
    /// The end of the last wait that was charged. Overlapping waits count once.
    charged_until: Option<Instant>,
    failure: Option<Failure>,
    health: Health,
    /// While an app's entries are fetched ahead, the moment when they could all have been compiled.
    saves_until: Option<Instant>,
}

impl WaitBudget {
    /// The account that every cache in this process shares for `address`.
    pub fn with(address: &Address, timeout: Option<Duration>) -> Arc<Self> {
        type Accounts = HashMap<(Address, Option<Duration>), Arc<WaitBudget>>;
        static ACCOUNTS: LazyLock<Mutex<Accounts>> = LazyLock::new(Mutex::default);
        let mut accounts = lock(&ACCOUNTS);
        let account = accounts.entry((address.clone(), timeout));
        Arc::clone(account.or_insert_with(|| Arc::new(Self::new(timeout))))
    }

    fn new(timeout: Option<Duration>) -> Self {
        Self {
            timeout,
            account: Mutex::default(),
        }
    }

    /// What a remote that never answers may cost.
    pub fn allowance(&self) -> Duration {
        self.timeout.unwrap_or(DEFAULT_ALLOWANCE)
    }

    pub fn health(&self) -> Health {
        self.current(Instant::now()).health
    }

    /// Makes a build's request, or says why there is no time for it.
    pub fn ask<T>(&self, request: impl Fn(TimeLimit) -> Result<T, Failure>) -> Result<T, Failure> {
        let started = Instant::now();
        let account = self.current(started);
        let is_saving = |end: &Instant| *end > started && account.failure.is_none();
        let saves_until = account.saves_until.filter(is_saving);
        drop(account);
        if let Some(end) = saves_until {
            return self.ask_for_free(TimeLimit::Saving(end), request);
        }
        let left = self.left_at(started)?;
        let result = match self.timeout {
            Some(_) => request(TimeLimit::within(left)),
            None => retry_quickly(|| request(TimeLimit::Build)),
        };
        self.charge(started, Instant::now(), result.as_ref().err());
        result
    }

    /// Makes a request that no build waits for. It needs no allowance, and tells the builds whether
    /// the remote is up.
    pub fn ask_in_background<T>(
        &self,
        request: impl Fn(TimeLimit) -> Result<T, Failure>,
    ) -> Result<T, Failure> {
        self.ask_for_free(TimeLimit::Background, request)
    }

    /// Runs `fetch`, which may spare so much `compiling`. For that long a remote that lives is worth
    /// every wait, unless the user has set a timeout.
    pub fn while_saving<T>(&self, compiling: Duration, fetch: impl FnOnce() -> T) {
        let end = Instant::now() + compiling;
        self.account().saves_until = self.timeout.is_none().then_some(end);
        fetch();
        self.account().saves_until.take_if(|own| *own == end);
    }

    fn ask_for_free<T>(
        &self,
        time_limit: TimeLimit,
        request: impl Fn(TimeLimit) -> Result<T, Failure>,
    ) -> Result<T, Failure> {
        let result = retry_quickly(|| request(time_limit));
        let now = Instant::now();
        self.charge(now, now, result.as_ref().err());
        result
    }

    /// Notes that a wait for the remote has ended with no answer at all.
    pub fn note_silence(&self) {
        let now = Instant::now();
        self.charge(now, now, Some(&Failure::timeout()));
    }

    /// Pays back the compile time that a hit has saved. By default it earns an allowance on top,
    /// for the launch code in its entry, whose cost is not known.
    pub fn credit(&self, compile_time: Duration) {
        let saved = match self.timeout {
            Some(_) => compile_time,
            None => compile_time.saturating_add(DEFAULT_ALLOWANCE),
        };
        let mut account = self.account();
        account.spent = account.spent.saturating_sub(saved);
    }

    fn left_at(&self, now: Instant) -> Result<Duration, Failure> {
        let (account, allowance) = (self.current(now), self.allowance());
        let left = allowance.saturating_sub(self.spent_at(&account, now));
        let failure = match (&account.failure, self.timeout) {
            (Some(failure), _) => failure.clone(),
            (None, _) if left > allowance / PROMPT => return Ok(left),
            (None, Some(_)) => Failure::new(FailureKind::TimedOut, "the server has been too slow"),
            (None, None) => {
                let text = "waiting for it has lately cost more time than it saved";
                return Err(Failure::new(FailureKind::NotAsked, text));
            }
        };
        Err(failure.noting(&format!("left alone for {:?}", allowance * REST)))
    }

    /// The account, less a failure or a wait that lies far enough back.
    fn current(&self, now: Instant) -> MutexGuard<'_, Account> {
        let (mut account, rest) = (self.account(), self.allowance() * REST);
        if account.charged_until.is_some_and(|then| now - then >= rest) {
            *account = Account {
                saves_until: account.saves_until,
                ..Account::default()
            };
        }
        account
    }

    fn spent_at(&self, account: &Account, now: Instant) -> Duration {
        let since = account.charged_until.filter(|_| self.timeout.is_none());
        let regained = since.map(|then| (now - then) / SHARE_FOR_MISSES);
        account.spent.saturating_sub(regained.unwrap_or_default())
    }

    fn charge(&self, started: Instant, ended: Instant, failure: Option<&Failure>) {
        let mut account = self.account();
        match failure.filter(|failure| failure.is_outage()) {
            Some(outage) => {
                (account.health, account.failure) = (Health::Down, Some(outage.clone()))
            }
            // Under a timeout, a remote that has failed is left alone even if it recovers.
            None if self.timeout.is_some() => account.health = Health::Answering,
            None => (account.health, account.failure) = (Health::Answering, None),
        }
        let free = self.timeout.unwrap_or_default() / PROMPT;
        if failure.is_none() && ended - started <= free {
            return;
        }
        let uncharged_from = account
            .charged_until
            .map_or(started, |then| then.max(started));
        account.spent = self.spent_at(&account, started) + (ended - uncharged_from);
        account.charged_until = Some(ended.max(uncharged_from));
    }

    fn account(&self) -> MutexGuard<'_, Account> {
        lock(&self.account)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn setup() -> (WaitBudget, impl Fn(u64) -> Instant) {
        let start = Instant::now();
        (WaitBudget::new(Some(ms(1000))), move |at| start + ms(at))
    }

    fn ms(count: u64) -> Duration {
        Duration::from_millis(count)
    }

    #[test]
    fn slow_answers_share_one_deadline() {
        let (wait_budget, at) = setup();
        wait_budget.charge(at(0), at(600), None);
        assert_eq!(wait_budget.left_at(at(600)).unwrap(), ms(400));
        wait_budget.charge(at(700), at(1090), None);
        assert!(wait_budget.left_at(at(1100)).is_err());
    }

    #[test]
    fn prompt_answers_are_free_and_overlapping_waits_count_once() {
        let (wait_budget, at) = setup();
        for n in 0..100 {
            wait_budget.charge(at(n * 40), at(n * 40 + 40), None);
        }
        for _thread in 0..8 {
            wait_budget.charge(at(5000), at(5300), None);
        }
        assert_eq!(wait_budget.left_at(at(5300)).unwrap(), ms(700));
    }

    #[test]
    fn a_hit_pays_for_its_wait() {
        let (wait_budget, at) = setup();
        wait_budget.charge(at(0), at(3000), None);
        wait_budget.credit(ms(9000));
        assert_eq!(wait_budget.left_at(at(3000)).unwrap(), ms(1000));
    }

    /// How many of 300 builds ask the remote, each for 120 ms. A miss then compiles for 100 ms.
    fn builds_that_ask_by_default(is_on_remote: impl Fn(u32) -> bool) -> u32 {
        let (wait_budget, mut now, mut asked) = (WaitBudget::new(None), Instant::now(), 0);
        for program in 0..300 {
            let asks = wait_budget.left_at(now).is_ok();
            if asks {
                wait_budget.charge(now, now + ms(120), None);
                (now, asked) = (now + ms(120), asked + 1);
            }
            match asks && is_on_remote(program) {
                true => wait_budget.credit(ms(100)),
                false => now += ms(100),
            }
        }
        asked
    }

    #[test]
    fn by_default_hits_never_run_out_of_time_and_misses_cost_a_second_and_a_twentieth() {
        assert_eq!(builds_that_ask_by_default(|_| true), 300);
        assert_eq!(builds_that_ask_by_default(|program| program % 5 == 0), 300);
        assert!(builds_that_ask_by_default(|_| false) * 120 <= 1120 + 30_000 / 20);
        assert!(builds_that_ask_by_default(|program| program >= 100) > 180);
    }

    #[test]
    fn an_outage_is_remembered_for_a_minute() {
        let (wait_budget, at) = setup();
        let down = Failure::new(FailureKind::Passing, "down");
        wait_budget.charge(at(0), at(1), Some(&down));
        let remembered = wait_budget.left_at(at(60_000)).unwrap_err();
        assert_eq!(remembered.to_string(), "down (left alone for 60s)");
        assert_eq!(wait_budget.left_at(at(60_001)).unwrap(), ms(1000));
    }

    #[test]
    fn one_forbidden_object_does_not_hide_the_others() {
        let (wait_budget, at) = setup();
        wait_budget.charge(
            at(0),
            at(10),
            Some(&Failure::new(FailureKind::Forbidden, "403")),
        );
        assert_eq!(wait_budget.left_at(at(10)).unwrap(), ms(990));
    }
}
