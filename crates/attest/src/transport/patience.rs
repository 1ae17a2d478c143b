//! When to dial again, and when to give up. It is told the time, and has no clock or socket.

use std::time::{Duration, Instant};

const FIRST_PAUSE: Duration = Duration::from_millis(5);
const LONGEST_PAUSE: Duration = Duration::from_millis(250);

/// How long one end keeps trying to replace a lost link.
#[derive(Debug)]
pub struct Patience {
    longest: Duration,
    outage: Option<Outage>,
}

/// The time since the last link that made progress, however many others come and go in it.
#[derive(Debug)]
pub struct Outage {
    deadline: Instant,
    pause: Duration,
}

impl Patience {
    /// Allows each outage to last for `longest`.
    pub fn new(longest: Duration) -> Self {
        Self { longest, outage: None }
    }

    /// Records that a link was lost at `now`. A new outage begins only if that link `made_progress`.
    pub fn lose_link(&mut self, made_progress: bool, now: Instant) -> &mut Outage {
        if made_progress {
            self.outage = None;
        }
        self.outage.get_or_insert(Outage { deadline: now + self.longest, pause: FIRST_PAUSE })
    }
}

impl Outage {
    /// When to give up, even in the middle of a call.
    pub fn deadline(&self) -> Instant {
        self.deadline
    }

    /// When to dial next, if that is before the deadline. The pauses grow, so a peer that hangs up at once is not dialled in
    /// a tight loop.
    pub fn next_call(&mut self, now: Instant) -> Option<Instant> {
        let due = now + self.pause;
        self.pause = LONGEST_PAUSE.min(2 * self.pause);
        (due < self.deadline).then_some(due)
    }
}

#[test]
fn only_progress_renews_the_patience() {
    let start = Instant::now();
    let second = Duration::from_secs(1);
    let mut patience = Patience::new(2 * second);
    assert_eq!(patience.lose_link(false, start).next_call(start), Some(start + FIRST_PAUSE));

    let outage = patience.lose_link(false, start + second);
    assert_eq!(outage.next_call(start + second), Some(start + second + 2 * FIRST_PAUSE));
    assert_eq!(outage.next_call(start + 2 * second), None);
    assert_eq!(patience.lose_link(true, start + 5 * second).deadline(), start + 7 * second);
}
