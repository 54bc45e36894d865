//! Waiting for a condition that nothing announces.

use std::time::{Duration, Instant};

/// Ample for anything but a virtual machine, also on a busy host.
pub const USUAL_LIMIT: Duration = Duration::from_secs(60);

/// The shortest pause between two checks.
const FIRST_PAUSE: Duration = Duration::from_millis(2);

/// Checks `condition` until it holds or `limit` has passed, and says whether it held.
pub fn holds_within(limit: Duration, mut condition: impl FnMut() -> bool) -> bool {
    let start = Instant::now();
    while !condition() {
        if start.elapsed() > limit {
            return false;
        }
        // A short wait ends promptly, and a long one takes little from the program that it awaits.
        std::thread::sleep(FIRST_PAUSE + start.elapsed() / 500);
    }
    true
}

/// Waits until `condition` holds. If it does not, the test fails with its `description`.
#[track_caller]
pub fn wait_until(description: &str, condition: impl FnMut() -> bool) {
    assert!(holds_within(USUAL_LIMIT, condition), "gave up waiting until {description}");
}
