//! The one deadline that a process gives a remote, for all its programs together.
//!
//! Time spent waiting is charged to the deadline, and a hit pays back the compile time that it
//! saved. A remote that uses the deadline up, or fails outright, is left alone for a while.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use super::{Address, Failure, FailureKind, TimeLimit};
use crate::host::mutex::lock;

/// For how many deadlines a failed remote is left alone. A dead one then costs a long-lived process
/// a sixtieth of its time at most.
const REST: u32 = 60;

/// An answer within this fraction of the deadline is free, or a healthy remote's misses would add up.
const PROMPT: u32 = 20;

pub(crate) struct WaitBudget {
    deadline: Duration,
    account: Mutex<Account>,
}

#[derive(Default)]
struct Account {
    spent: Duration,
    /// The end of the last wait that was charged. Overlapping waits count once.
    charged_until: Option<Instant>,
    failure: Option<Failure>,
}

impl WaitBudget {
    /// The account that every cache in this process shares for `address`.
    pub fn with(address: &Address, deadline: Duration) -> Arc<Self> {
        type Accounts = HashMap<(Address, Duration), Arc<WaitBudget>>;
        static ACCOUNTS: LazyLock<Mutex<Accounts>> = LazyLock::new(Mutex::default);
        let mut accounts = lock(&ACCOUNTS);
        let account = accounts.entry((address.clone(), deadline));
        Arc::clone(account.or_insert_with(|| Arc::new(Self::new(deadline))))
    }

    fn new(deadline: Duration) -> Self {
        Self {
            deadline,
            account: Mutex::default(),
        }
    }

    /// Makes `request` with what is left of the deadline, or repeats why nothing is left.
    pub fn ask<T>(
        &self,
        request: impl FnOnce(TimeLimit) -> Result<T, Failure>,
    ) -> Result<T, Failure> {
        let started = Instant::now();
        let result = request(TimeLimit::within(self.left_at(started)?));
        self.charge(started, Instant::now(), result.as_ref().err());
        result
    }

    /// Makes a request that no build waits for, unless the remote is being left alone. Only an
    /// outage is charged.
    pub fn ask_in_background<T>(
        &self,
        request: impl FnOnce() -> Result<T, Failure>,
    ) -> Result<T, Failure> {
        self.left_at(Instant::now())?;
        request().inspect_err(|failure| {
            let now = Instant::now();
            self.charge(now, now, Some(failure));
        })
    }

    /// Pays back time that the remote has saved.
    pub fn credit(&self, saved: Duration) {
        let mut account = self.account();
        account.spent = account.spent.saturating_sub(saved);
    }

    fn left_at(&self, now: Instant) -> Result<Duration, Failure> {
        let mut account = self.account();
        let rest = self.deadline.saturating_mul(REST);
        if account.charged_until.is_some_and(|then| now - then >= rest) {
            *account = Account::default();
        }
        let left = self.deadline.saturating_sub(account.spent);
        let failure = match &account.failure {
            Some(failure) => failure.clone(),
            None if left > self.deadline / PROMPT => return Ok(left),
            None => Failure::new(FailureKind::Passing, "the server has been too slow"),
        };
        Err(failure.noting(&format!("left alone for {rest:?}")))
    }

    fn charge(&self, started: Instant, ended: Instant, failure: Option<&Failure>) {
        // The other failures may concern one object only.
        let outage =
            failure.filter(|f| !matches!(f.kind, FailureKind::Forbidden | FailureKind::Oversized));
        if failure.is_none() && ended - started <= self.deadline / PROMPT {
            return;
        }
        let mut account = self.account();
        let uncharged_from = account
            .charged_until
            .map_or(started, |then| then.max(started));
        account.spent += ended - uncharged_from;
        account.charged_until = Some(ended.max(uncharged_from));
        if let Some(outage) = outage {
            account.failure = Some(outage.clone());
        }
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
        (WaitBudget::new(ms(1000)), move |at| start + ms(at))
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
