//! Spreads the reading and writing of YAML, which is most of a render, over the cores.

use std::sync::Mutex;

use crate::mutex::lock;

const MAX_THREADS: usize = 8;

/// Maps the items in parallel and keeps their order. `is_small` work stays on the calling thread.
pub fn map<T: Send, R: Send>(
    items: Vec<T>,
    is_small: bool,
    work: impl Fn(T) -> R + Sync,
) -> Vec<R> {
    if is_small || items.len() < 2 {
        return items.into_iter().map(work).collect();
    }
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    let threads = cores.min(MAX_THREADS).min(items.len());
    let mut results: Vec<Option<R>> = items.iter().map(|_| None).collect();
    let queue = Mutex::new(items.into_iter().zip(&mut results));
    let next = || lock(&queue).next();
    let drain = || std::iter::from_fn(next).for_each(|(item, slot)| *slot = Some(work(item)));
    std::thread::scope(|scope| {
        for _ in 1..threads {
            // If a thread cannot be spawned, the calling thread does its work.
            drop(std::thread::Builder::new().spawn_scoped(scope, drain));
        }
        drain();
    });
    drop(queue);
    results.into_iter().flatten().collect()
}
