//! A plain heap: plaintext in an ordinary mapping, whose bytes can be lent as slices.

#![allow(unsafe_code)]

use std::ops::Range;

use memmap2::{MmapOptions, MmapRaw};
use parking_lot::{Condvar, Mutex};

use super::Userfault;
use crate::Error;

/// The memory of a plain heap. Every reference into it is made under a [`Loan`], and none outlasts that.
pub(crate) struct Mapping {
    /// Present only under the fault tracker.
    pub(crate) userfault: Option<Userfault>,
    state: Mutex<MappingState>,
    returned: Condvar,
}

struct MappingState {
    /// The mapped bytes, or `None` once the heap is destroyed.
    memory: Option<MmapRaw>,
    loans: Vec<Terms>,
}

/// Who borrows, which decides what another borrower of the same bytes does.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Borrower {
    /// A read or a write by the heap. It is short, so a conflicting borrower waits.
    Heap,
    /// The application's code. A conflicting borrower fails, since it may be on the same thread and would wait for
    /// ever.
    Application,
}

#[derive(Clone, PartialEq, Eq)]
struct Terms {
    range: Range<usize>,
    is_exclusive: bool,
    borrower: Borrower,
}

struct Loan<'a> {
    mapping: &'a Mapping,
    terms: Terms,
    start: *mut u8,
}

impl Mapping {
    /// Maps `bytes` of zeros. If `is_watched`, the kernel reports each missing page that is touched.
    pub(crate) fn new(bytes: usize, is_watched: bool) -> Result<Self, Error> {
        let memory =
            MmapOptions::new().len(bytes).no_reserve_swap().map_anon().map_err(Error::Host)?.into();
        Ok(Self {
            userfault: if is_watched { Some(Userfault::new(&memory)?) } else { None },
            state: MappingState { memory: Some(memory), loans: Vec::new() }.into(),
            returned: Condvar::new(),
        })
    }

    pub(super) fn lend<T>(
        &self,
        range: Range<usize>,
        borrower: Borrower,
        read: impl FnOnce(&[u8]) -> T,
    ) -> Result<T, Error> {
        let loan = self.borrow(Terms { range, is_exclusive: false, borrower })?;
        // SAFETY: the range is mapped for as long as the loan lasts, and nobody can write it meanwhile.
        Ok(read(unsafe { std::slice::from_raw_parts(loan.start, loan.terms.range.len()) }))
    }

    pub(super) fn lend_mut<T>(
        &self,
        range: Range<usize>,
        borrower: Borrower,
        write: impl FnOnce(&mut [u8]) -> T,
    ) -> Result<T, Error> {
        let loan = self.borrow(Terms { range, is_exclusive: true, borrower })?;
        // SAFETY: the range is mapped for as long as the loan lasts, and this is the only reference to it.
        Ok(write(unsafe { std::slice::from_raw_parts_mut(loan.start, loan.terms.range.len()) }))
    }

    pub(super) fn read(&self, address: usize, buffer: &mut [u8]) -> Result<(), Error> {
        self.lend(address..address + buffer.len(), Borrower::Heap, |bytes| {
            buffer.copy_from_slice(bytes)
        })
    }

    pub(super) fn write(&self, address: usize, data: &[u8]) -> Result<(), Error> {
        self.lend_mut(address..address + data.len(), Borrower::Heap, |bytes| {
            bytes.copy_from_slice(data)
        })
    }

    /// Gives its memory back to the host.
    pub(super) fn destroy(&self) {
        if let Some(userfault) = &self.userfault {
            userfault.unwatch();
        }
        let mut state = self.state.lock();
        self.returned.wait_while(&mut state, |state| !state.loans.is_empty());
        state.memory = None;
    }

    fn borrow(&self, terms: Terms) -> Result<Loan<'_>, Error> {
        let mut state = self.state.lock();
        while let Some(other) = state.loans.iter().find(|other| other.conflicts_with(&terms)) {
            if other.borrower == Borrower::Application {
                return Err(Error::Lent);
            }
            self.returned.wait(&mut state);
        }
        let memory = state.memory.as_ref().ok_or(Error::Migrated)?;
        let Range { start, end } = terms.range.clone();
        if start > end || end > memory.len() {
            return Err(Error::OutOfRange {
                offset: start as u64,
                length: terms.range.len(),
                size: memory.len() as u64,
            });
        }
        let start = memory.as_mut_ptr().wrapping_add(start);
        state.loans.push(terms.clone());
        Ok(Loan { mapping: self, terms, start })
    }
}

impl Terms {
    fn conflicts_with(&self, other: &Self) -> bool {
        let overlaps =
            self.range.start.max(other.range.start) < self.range.end.min(other.range.end);
        overlaps && (self.is_exclusive || other.is_exclusive)
    }
}

impl Drop for Loan<'_> {
    fn drop(&mut self) {
        let loans = &mut self.mapping.state.lock().loans;
        if let Some(place) = loans.iter().position(|terms| *terms == self.terms) {
            loans.swap_remove(place);
        }
        self.mapping.returned.notify_all();
    }
}
