//! Each page goes from absent to claimed, and then to present for good, or back to absent.

use std::sync::PoisonError;

use super::sync::atomic::{AtomicU64, Ordering};
use super::sync::{Condvar, Mutex, MutexGuard};
use crate::pages::Pages;

pub(crate) struct PageVector {
    claimed: Box<[AtomicU64]>,
    present: Box<[AtomicU64]>,
    waiters: Mutex<Waiters>,
    changed: Condvar,
}

#[derive(Default)]
struct Waiters {
    /// The spans that threads wait for. Installing pages of any other wakes nobody.
    spans: Vec<usize>,
    is_abandoned: bool,
}

impl PageVector {
    pub(crate) fn new(spans: usize) -> Self {
        let absent = || (0..spans).map(|_| AtomicU64::new(0)).collect();
        Self {
            claimed: absent(),
            present: absent(),
            waiters: Mutex::default(),
            changed: Condvar::new(),
        }
    }

    /// Those of `pages` that are not present. The others can be used at once.
    #[inline]
    pub(crate) fn missing(&self, pages: Pages) -> Pages {
        pages.within(!self.present[pages.span].load(Ordering::Acquire))
    }

    /// Claims the unclaimed `pages` for `fill`, and publishes them if it succeeds. Looking first and marking
    /// afterwards would let a duplicate overwrite what the application has written meanwhile.
    pub(crate) fn install<E>(
        &self,
        pages: Pages,
        fill: impl FnOnce(Pages) -> Result<(), E>,
    ) -> Result<Pages, E> {
        let own = pages.within(!self.claimed[pages.span].fetch_or(pages.mask, Ordering::Acquire));
        if !own.is_empty() {
            fill(own).inspect_err(|_| {
                _ = self.claimed[own.span].fetch_and(!own.mask, Ordering::Release)
            })?;
            self.present[own.span].fetch_or(own.mask, Ordering::Release);
            if self.waiters().spans.contains(&own.span) {
                self.changed.notify_all();
            }
        }
        Ok(own)
    }

    /// Waits for `pages`. Returns false if the vector is abandoned before they arrive.
    pub(crate) fn wait(&self, pages: Pages) -> bool {
        let mut waiters = self.waiters();
        waiters.spans.push(pages.span);
        while !self.missing(pages).is_empty() && !waiters.is_abandoned {
            waiters = self.changed.wait(waiters).unwrap_or_else(PoisonError::into_inner);
        }
        if let Some(at) = waiters.spans.iter().position(|span| *span == pages.span) {
            waiters.spans.swap_remove(at);
        }
        self.missing(pages).is_empty()
    }

    pub(crate) fn abandon(&self) {
        self.waiters().is_abandoned = true;
        self.changed.notify_all();
    }

    fn waiters(&self) -> MutexGuard<'_, Waiters> {
        self.waiters.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
