//! Waiting for something to become true, never for a fixed time.

use std::time::{Duration, Instant};

/// How long any one wait may last. It only matters when a test is about to fail.
pub fn patience() -> Duration {
    let seconds = std::env::var("DEVLOOP_TEST_PATIENCE").ok();
    Duration::from_secs(seconds.and_then(|text| text.parse().ok()).unwrap_or(90))
}

#[track_caller]
pub fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    eventually_some(what, || holds().then_some(()));
}

#[track_caller]
pub fn eventually_some<T>(what: &str, mut look: impl FnMut() -> Option<T>) -> T {
    let started = Instant::now();
    loop {
        if let Some(found) = look() {
            return found;
        }
        assert!(started.elapsed() < patience(), "gave up waiting for {what}");
        let pause = started.elapsed() / 4;
        std::thread::sleep(pause.clamp(Duration::from_millis(5), Duration::from_millis(500)));
    }
}
