//! Which spans an enclave uses most just before it leaves, so that those can go first.

use std::cmp::Reverse;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicU8, Ordering};

use crate::pages::{Pages, SPAN};

/// Access counts for each span. Racing threads may lose counts, which only changes the order of the push.
#[derive(Default)]
pub(crate) struct Heat {
    is_counting: AtomicBool,
    /// The count of each span.
    accesses: OnceLock<Box<[AtomicU8]>>,
}

impl Heat {
    pub(crate) fn start(&self, spans: usize) {
        let accesses = self.accesses.get_or_init(|| (0..spans).map(|_| AtomicU8::new(0)).collect());
        for count in accesses {
            count.store(0, Ordering::Relaxed);
        }
        self.is_counting.store(true, Ordering::Relaxed);
    }

    pub(crate) fn stop(&self) {
        self.is_counting.store(false, Ordering::Relaxed);
    }

    #[inline(always)]
    pub(super) fn note(&self, address: usize) {
        if self.is_counting.load(Ordering::Relaxed)
            && let Some(count) = self.of(address / SPAN)
        {
            count.store(count.load(Ordering::Relaxed).saturating_add(1), Ordering::Relaxed);
        }
    }

    pub(crate) fn sort_hottest_first(&self, spans: &mut [Pages]) {
        spans.sort_by_cached_key(|pages| {
            Reverse(self.of(pages.span).map(|count| count.load(Ordering::Relaxed)))
        });
    }

    fn of(&self, span: usize) -> Option<&AtomicU8> {
        self.accesses.get()?.get(span)
    }
}
