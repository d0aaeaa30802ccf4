//! Doing the same work for many items, on several threads that all end before the call does.

use std::convert::Infallible;
use std::num::NonZero;
use std::sync::Mutex;
use std::thread;

use crate::host::mutex::lock;

/// Compilers recurse deeply, so each thread gets the stack that a main thread has.
const STACK_SIZE: usize = 8 << 20;

/// Gives the result of `work` for each item, in the items' order.
///
/// At most `jobs` run at once; `None` is one for each core. The caller's thread is one of them,
/// so the work is done even where no thread can be started.
pub fn map<T: Send, R: Send>(
    jobs: Option<NonZero<usize>>,
    items: impl IntoIterator<Item = T>,
    work: impl Fn(T) -> R + Sync,
) -> Vec<R> {
    let Ok(results) = try_map(jobs, items, |item| Ok::<_, Infallible>(work(item)));
    results
}

/// As [`map`], but starts no item after one has failed, and gives the earliest item's error.
pub fn try_map<T: Send, R: Send, E: Send>(
    jobs: Option<NonZero<usize>>,
    items: impl IntoIterator<Item = T>,
    work: impl Fn(T) -> Result<R, E> + Sync,
) -> Result<Vec<R>, E> {
    let items: Vec<_> = items.into_iter().enumerate().collect();
    let jobs = jobs.or_else(|| thread::available_parallelism().ok());
    let threads = jobs.map_or(1, NonZero::get).min(items.len());
    let (queue, results) = (Mutex::new(items.into_iter()), Mutex::new(Vec::new()));
    let next = || lock(&queue).next();
    let work_through = || {
        while let Some((place, item)) = next() {
            let result = work(item);
            if result.is_err() {
                *lock(&queue) = Default::default();
            }
            lock(&results).push((place, result));
        }
    };
    thread::scope(|scope| {
        for _ in 1..threads {
            let thread = thread::Builder::new().stack_size(STACK_SIZE);
            let _ = thread.spawn_scoped(scope, work_through);
        }
        work_through();
    });
    let mut results = std::mem::take(&mut *lock(&results));
    results.sort_unstable_by_key(|(place, _)| *place);
    results.into_iter().map(|(_, result)| result).collect()
}

#[cfg(test)]
mod tests {
    use std::sync::Barrier;

    use super::*;

    #[test]
    fn items_run_side_by_side_and_results_keep_their_order() {
        let all_three = Barrier::new(3);
        let doubled = map(NonZero::new(3), 0..6, |number| {
            all_three.wait();
            number * 2
        });
        assert_eq!(doubled, [0, 2, 4, 6, 8, 10]);
    }

    #[test]
    fn nothing_starts_after_a_failure() {
        let started = Mutex::new(Vec::new());
        let result = try_map(NonZero::new(1), 0..6, |number| {
            lock(&started).push(number);
            if number < 2 { Ok(()) } else { Err(number) }
        });
        assert_eq!((result, &lock(&started)[..]), (Err(2), &[0, 1, 2][..]));
    }
}
