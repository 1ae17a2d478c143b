//! The memory behind a handle, and the state of its roots. It enforces at run time what the handles' types say.

use parking_lot::Mutex;

use super::{Monitor, ObjectId};
use crate::forest::{Frame, Granule, Root, Shape, pieces};
use crate::protocol::{Mode, TransferOutcome};
use crate::{Error, MemoryKind, RootState};

/// The failed transfers after which a key is replaced. Each may have been a guess at a MAC, whose bound assumes few.
const MAX_FAILURES_PER_KEY: u8 = 16;

pub(crate) struct Region {
    pub(super) monitor: Monitor,
    pub(super) id: ObjectId,
    pub(crate) bytes: u64,
    pub(super) kind: MemoryKind,
    inner: Mutex<Inner>,
}

struct Inner {
    /// The state of the roots, leaving aside any open transfer.
    state: RootState,
    /// The open transfers: one move, or any number of copies.
    sending: Vec<Mode>,
    failures: u8,
    granules: Vec<Granule>,
}

/// A snapshot of an object that is being sent.
#[derive(Default)]
pub(crate) struct Sealed {
    pub(crate) frames: Vec<Frame>,
    pub(crate) roots: Vec<Root>,
    pub(crate) failures: u8,
}

impl Region {
    pub(super) fn new(
        monitor: Monitor,
        id: ObjectId,
        bytes: u64,
        kind: MemoryKind,
        granules: Vec<Granule>,
    ) -> Self {
        let inner = Inner { state: RootState::Waiting, sending: Vec::new(), failures: 0, granules };
        Self { monitor, id, bytes, kind, inner: inner.into() }
    }

    /// The shape of the region's trees.
    pub(crate) fn shape(&self) -> &Shape {
        self.monitor.forest().shape_for(self.bytes, self.kind)
    }

    pub(crate) fn state(&self) -> RootState {
        let inner = self.inner.lock();
        if inner.sending.is_empty() || inner.state == RootState::Invalid {
            inner.state
        } else {
            RootState::Sending
        }
    }

    /// Calls `use_them` with the region's granules, under its lock. A revoked region has none.
    pub(crate) fn with_granules<T>(&self, use_them: impl FnOnce(&[Granule]) -> T) -> T {
        use_them(&self.inner.lock().granules)
    }

    pub(crate) fn clear(&self) -> Result<(), Error> {
        let inner = self.inner.lock();
        let mut parts =
            pieces(0, self.bytes as usize, self.granule_bytes()).map(|(.., part)| part.len());
        inner.granules.iter().try_for_each(|granule| granule.clear(parts.next().unwrap_or(0)))
    }

    pub(crate) fn inherit_failures(&self, failures: u8) {
        self.inner.lock().failures = failures;
    }

    /// Makes the region usable in `state`, once its content has arrived.
    pub(crate) fn open(&self, state: RootState) {
        let mut inner = self.inner.lock();
        if inner.state == RootState::Waiting {
            inner.state = state;
        }
    }

    pub(crate) fn read(&self, offset: u64, buffer: &mut [u8]) -> Result<(), Error> {
        let inner = self.inner.lock();
        self.check(&inner, offset, buffer.len())?;
        pieces(offset, buffer.len(), self.granule_bytes())
            .try_for_each(|(index, at, part)| inner.granules[index].read(at, &mut buffer[part]))
    }

    pub(crate) fn write(&self, offset: u64, data: &[u8]) -> Result<(), Error> {
        let inner = self.inner.lock();
        self.check(&inner, offset, data.len())?;
        if inner.state == RootState::ReadOnly || !inner.sending.is_empty() {
            return Err(Error::Busy);
        }
        pieces(offset, data.len(), self.granule_bytes())
            .try_for_each(|(index, at, part)| inner.granules[index].write(at, &data[part]))
    }

    pub(super) fn rekey(&self) -> Result<(), Error> {
        let mut inner = self.inner.lock();
        self.check(&inner, 0, 0).and_then(|()| inner.rekey())
    }

    /// Stops all writers, until the transfer has [finished](Self::finish_transfer).
    pub(crate) fn freeze(&self, mode: Mode) -> Result<(), Error> {
        let mut inner = self.inner.lock();
        self.check(&inner, 0, 0)?;
        let is_free = match mode {
            Mode::Move => inner.sending.is_empty() && inner.state == RootState::Valid,
            Mode::Copy => !inner.sending.contains(&Mode::Move),
        };
        if !is_free {
            return Err(Error::Busy);
        }
        inner.sending.push(mode);
        Ok(())
    }

    pub(crate) fn seal(&self) -> Result<Sealed, Error> {
        let mut inner = self.inner.lock();
        self.check(&inner, 0, 0)?;
        if inner.failures >= MAX_FAILURES_PER_KEY {
            inner.rekey()?;
        }
        let (frames, roots): (_, Vec<_>) =
            inner.granules.iter().map(Granule::seal).collect::<Result<_, _>>()?;
        Ok(Sealed {
            frames,
            roots: roots.into_iter().flatten().collect(),
            failures: inner.failures,
        })
    }

    pub(crate) fn finish_transfer(&self, mode: Mode, outcome: TransferOutcome) {
        let mut inner = self.inner.lock();
        inner.sending.pop();
        inner.failures = inner.failures.saturating_add(outcome.may_hide_a_forgery().into());
        inner.state = mode.after(outcome, inner.state);
        if inner.state == RootState::Invalid {
            inner.granules.clear();
        }
    }

    pub(super) fn revoke(&self) {
        let mut inner = self.inner.lock();
        inner.state = RootState::Invalid;
        inner.granules.clear();
    }

    fn check(&self, inner: &Inner, offset: u64, length: usize) -> Result<(), Error> {
        if inner.state == RootState::Invalid {
            Err(Error::Revoked)
        } else if offset.checked_add(length as u64).is_none_or(|end| end > self.bytes) {
            Err(Error::OutOfRange { offset, length, size: self.bytes })
        } else {
            Ok(())
        }
    }

    fn granule_bytes(&self) -> usize {
        self.shape().data_bytes
    }
}

impl Inner {
    fn rekey(&mut self) -> Result<(), Error> {
        self.granules.iter_mut().try_for_each(Granule::rekey)?;
        self.failures = 0;
        Ok(())
    }
}

impl Drop for Region {
    fn drop(&mut self) {
        self.monitor.0.registry.lock().objects.remove(&self.id);
    }
}
