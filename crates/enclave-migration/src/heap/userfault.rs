//! The fault tracker: userfaultfd holds a thread that touches a missing page of a plain heap, until that page is put in place.

#![allow(unsafe_code)]

use std::io;
use std::os::fd::OwnedFd;
use std::sync::atomic::{AtomicBool, Ordering};

use linux_raw_sys::general::{
    UFFD_API, UFFD_USER_MODE_ONLY, UFFDIO_REGISTER_MODE_MISSING, uffd_msg, uffdio_api, uffdio_copy,
    uffdio_range, uffdio_register, uffdio_zeropage,
};
use linux_raw_sys::ioctl::{
    UFFDIO_API, UFFDIO_COPY, UFFDIO_REGISTER, UFFDIO_UNREGISTER, UFFDIO_ZEROPAGE,
};
use memmap2::MmapRaw;
use rustix::event::{EventfdFlags, PollFd, PollFlags, eventfd, poll};
use rustix::io::Errno;
use rustix::ioctl::{Opcode, Updater, ioctl};
use rustix::mm::{Advice, UserfaultfdFlags, madvise, munlock, userfaultfd};

use crate::Error;
use crate::pages::PAGE;

/// The offset of the address in a `uffd_msg` for a page fault, after its event and its flags.
const ADDRESS_OFFSET: usize = 16;

/// A userfaultfd over one mapping, which must last until it is [unwatched](Self::unwatch). Closing the descriptor would
/// make
/// each missing page read as zeros, so this owns it.
pub(crate) struct Userfault {
    /// The address and the length of the mapping.
    start: usize,
    bytes: usize,
    faults: OwnedFd,
    is_watched: AtomicBool,
    is_unwatched: AtomicBool,
    /// An eventfd that wakes the thread which waits for faults.
    unwatched: OwnedFd,
}

impl Userfault {
    /// Opens a userfaultfd for `memory`, which must stay unused until it is [watched](Self::watch).
    pub(super) fn new(memory: &MmapRaw) -> Result<Self, Error> {
        if rustix::param::page_size() != PAGE {
            return Err(Error::Userfaultfd(io::Error::other("this host's pages are larger")));
        }
        // Faults in user mode only are all that a user with no privilege may have.
        let flags = UserfaultfdFlags::CLOEXEC
            | UserfaultfdFlags::NONBLOCK
            | UserfaultfdFlags::from_bits_retain(UFFD_USER_MODE_ONLY);
        // SAFETY: the descriptor is used only on our own mapping.
        let faults = unsafe { userfaultfd(flags) }.map_err(refused)?;
        let userfault = Self {
            start: memory.as_ptr().expose_provenance(),
            bytes: memory.len(),
            faults,
            is_watched: false.into(),
            is_unwatched: false.into(),
            unwatched: eventfd(0, EventfdFlags::CLOEXEC)
                .map_err(io::Error::from)
                .map_err(Error::Host)?,
        };
        let mut api = uffdio_api { api: UFFD_API.into(), features: 0, ioctls: 0 };
        // SAFETY: that is the type of this request.
        unsafe { userfault.control::<{ UFFDIO_API as Opcode }, _>(&mut api) }.map_err(refused)?;
        userfault.empty()?;
        Ok(userfault)
    }

    /// From now on, a thread that touches a missing page of the first `bytes` waits.
    pub(super) fn watch(&self, bytes: usize) -> Result<(), Error> {
        // A second call would erase the pages that have arrived.
        if self.is_watched.swap(true, Ordering::SeqCst) {
            return Err(Error::Protocol);
        }
        let mode = UFFDIO_REGISTER_MODE_MISSING.into();
        let mut register = uffdio_register { range: self.range(0, bytes)?, mode, ioctls: 0 };
        if bytes > 0 {
            // SAFETY: that is the type of this request, and the range is ours.
            unsafe { self.control::<{ UFFDIO_REGISTER as Opcode }, _>(&mut register) }
                .map_err(refused)?;
        }
        self.empty()
    }

    /// Drops every page of the mapping. `mlockall` fills a mapping with zeros, and a page that is present never faults.
    fn empty(&self) -> Result<(), Error> {
        let start = std::ptr::with_exposed_provenance_mut(self.start);
        // SAFETY: the mapping is ours, and there is no reference into it yet.
        unsafe {
            munlock(start, self.bytes)
                .and_then(|()| madvise(start, self.bytes, Advice::LinuxDontNeed))
        }
        .map_err(refused)
    }

    /// Stops watching. Each thread that waits for a page goes on, **with zeros**.
    pub(super) fn unwatch(&self) {
        if !self.is_unwatched.swap(true, Ordering::SeqCst)
            && let Ok(mut range) = self.range(0, self.bytes)
        {
            // SAFETY: that is the type of this request, and the range is still ours.
            let _ = unsafe { self.control::<{ UFFDIO_UNREGISTER as Opcode }, _>(&mut range) };
        }
        let _ = rustix::io::write(&self.unwatched, &1u64.to_ne_bytes());
    }

    /// Waits for a thread to touch a missing page, and gives its number. There is none once it is unwatched.
    pub(crate) fn next_fault(&self) -> Option<usize> {
        let mut message = [0; size_of::<uffd_msg>()];
        while !self.is_unwatched.load(Ordering::SeqCst) {
            if rustix::io::read(&self.faults, &mut message).is_ok() {
                let address = u64::from_ne_bytes(*message[ADDRESS_OFFSET..].first_chunk()?);
                return Some((address as usize).checked_sub(self.start)? / PAGE);
            }
            let _ = poll(
                &mut [&self.faults, &self.unwatched]
                    .map(|descriptor| PollFd::new(descriptor, PollFlags::IN)),
                None,
            );
        }
        None
    }

    /// Copies `pages` to `address`. Each page appears atomically, and wakes the threads that wait for it.
    pub(super) fn install(&self, address: usize, pages: &[u8]) -> Result<(), Error> {
        self.fill(address, pages.len(), |uffdio_range { start, len }, done| {
            let src = pages[done..].as_ptr().expose_provenance() as u64;
            let mut copy = uffdio_copy { dst: start, src, len, mode: 0, copy: 0 };
            // SAFETY: that is the type of this request. It reads only `pages`, and fills only pages of ours that
            // nobody has seen.
            (unsafe { self.control::<{ UFFDIO_COPY as Opcode }, _>(&mut copy) }, copy.copy)
        })
    }

    pub(super) fn install_zeros(&self, address: usize, length: usize) -> Result<(), Error> {
        self.fill(address, length, |range, _| {
            let mut zeros = uffdio_zeropage { range, mode: 0, zeropage: 0 };
            // SAFETY: as above.
            (
                unsafe { self.control::<{ UFFDIO_ZEROPAGE as Opcode }, _>(&mut zeros) },
                zeros.zeropage,
            )
        })
    }

    /// Repeats `request` until the range is filled, since the kernel may do only a part. `request` returns its result
    /// and the bytes done.
    fn fill(
        &self,
        address: usize,
        length: usize,
        request: impl Fn(uffdio_range, usize) -> (Result<(), Errno>, i64),
    ) -> Result<(), Error> {
        let mut done = 0;
        loop {
            match request(self.range(address + done, length - done)?, done) {
                (Err(Errno::AGAIN), bytes) => done += bytes.max(0) as usize,
                (answer, _) => return answer.map_err(|error| Error::Host(error.into())),
            }
        }
    }

    fn range(&self, address: usize, length: usize) -> Result<uffdio_range, Error> {
        let size = self.bytes;
        if address > size || length > size - address {
            return Err(Error::OutOfRange { offset: address as u64, length, size: size as u64 });
        }
        Ok(uffdio_range { start: (self.start + address) as u64, len: length as u64 })
    }

    /// # Safety
    /// `T` is the type of that request, and any memory that it names may be used as the request does.
    unsafe fn control<const REQUEST: Opcode, T>(&self, argument: &mut T) -> Result<(), Errno> {
        // SAFETY: the caller says so.
        unsafe { ioctl(&self.faults, Updater::<REQUEST, T>::new(argument)) }
    }
}

fn refused(errno: Errno) -> Error {
    Error::Userfaultfd(errno.into())
}

#[test]
fn a_mapping_that_was_locked_in_memory_still_takes_its_pages() {
    let mapping = memmap2::MmapMut::map_anon(2 * PAGE).unwrap();
    let lock = |memory: &MmapRaw| memory.lock().unwrap();
    let memory = MmapRaw::from(mapping);
    lock(&memory);
    let userfault = Userfault::new(&memory).unwrap();
    lock(&memory);
    userfault.watch(2 * PAGE).unwrap();
    userfault.install(PAGE, &[7; PAGE]).unwrap();
}
