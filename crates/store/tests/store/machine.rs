//! A simulated disk and anchor, which fail together or alone.

use std::io::{self, ErrorKind};
use std::sync::{Arc, Mutex, MutexGuard};

use rand::RngExt;
use rand::rngs::ChaCha8Rng;
use rand::seq::SliceRandom;
use sealmem_store::{Anchor, Disk, Error, MAX_ANCHOR_BYTES, Options, SealedFile};

use crate::ledger::Ledger;
use crate::{TOP_AT, key};

const SECTOR: usize = 512;

/// What strikes one call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Fault {
    /// The process dies inside it, so that no later call is made. An anchor's write can be seen, and is
    /// not yet durable.
    Death,
    /// It does half of its work and fails. What a sync fails to write is never written, as on Linux.
    Error,
    /// It does nothing, and fails for lack of room.
    Full,
    /// It fails, but an anchor's write is still on its way, and arrives after the next has.
    Late,
}

#[derive(Clone)]
enum Change {
    Write(usize, Vec<u8>),
    Resize(usize),
    Discard(std::ops::Range<usize>),
}

impl Change {
    fn apply(&self, image: &mut Vec<u8>) {
        match self {
            Self::Resize(length) => image.resize(*length, 0),
            Self::Discard(range) => {
                let end = range.end.min(image.len());
                image[range.start.min(end)..end].fill(0);
            }
            Self::Write(at, bytes) => {
                image.resize(image.len().max(at + bytes.len()), 0);
                image[*at..][..bytes.len()].copy_from_slice(bytes);
            }
        }
    }

    /// Sectors that land one by one. Some are torn, with noise for the rest.
    fn pieces(self, random: &mut ChaCha8Rng) -> Vec<Self> {
        let Self::Write(at, bytes) = self else { return vec![self] };
        let tears = random.random_bool(0.3);
        let piece = |(at, sector): (usize, &[u8])| {
            let mut sector = sector.to_vec();
            if tears && random.random_bool(0.2) {
                let tear = random.random_range(0..sector.len());
                random.fill(&mut sector[tear..]);
            }
            Self::Write(at, sector)
        };
        (at..).step_by(SECTOR).zip(bytes.chunks(SECTOR)).map(piece).collect()
    }
}

type Held = Option<Vec<u8>>;

#[derive(Clone, Default)]
pub(crate) struct Hardware {
    /// The file as reads see it.
    pub(crate) file: Vec<u8>,
    durable: Vec<u8>,
    unsynced: Vec<Change>,
    pub(crate) anchor: Held,
    durable_anchor: Held,
    late: Option<(Held, Held)>,
    /// Bytes of the file that no read can get past.
    pub(crate) bad_sectors: Vec<usize>,
    /// The name of each call so far.
    pub(crate) calls: Vec<&'static str>,
    fault: Option<(usize, Fault)>,
    is_dead: bool,
    pub(crate) ledger: Ledger,
    /// The file after each change, if someone is copying it.
    pub(crate) copies: Option<Vec<Vec<u8>>>,
}

impl Hardware {
    /// Counts a call, and gives the fault that strikes it.
    fn call(&mut self, name: &'static str) -> io::Result<Option<Fault>> {
        if self.is_dead {
            return Err(io::Error::other("dead"));
        }
        self.calls.push(name);
        let fault =
            self.fault.take_if(|(at, _)| *at + 1 == self.calls.len()).map(|(_, fault)| fault);
        self.is_dead = fault == Some(Fault::Death);
        if fault == Some(Fault::Full) { Err(ErrorKind::StorageFull.into()) } else { Ok(fault) }
    }

    fn change(&mut self, change: Change) {
        change.apply(&mut self.file);
        self.unsynced.push(change);
        if let Some(copies) = &mut self.copies {
            copies.push(self.file.clone());
        }
    }

    fn land_late_write(&mut self) {
        if let Some((_, new)) = self.late.take().filter(|(expected, _)| *expected == self.anchor) {
            self.anchor = new.clone();
            self.durable_anchor = new;
        }
    }
}

fn outcome(fault: Option<Fault>) -> io::Result<()> {
    fault.map_or(Ok(()), |fault| Err(io::Error::other(format!("{fault:?}"))))
}

/// A clone is the same machine. It is both the disk and the anchor.
#[derive(Clone, Default)]
pub(crate) struct Machine(Arc<Mutex<Hardware>>);

impl Machine {
    pub(crate) fn with_store(size: usize) -> Self {
        let machine = Self::default();
        machine.create(size).unwrap();
        machine.restart();
        machine
    }

    /// A machine that has this file and anchor, durably.
    pub(crate) fn holding(file: &[u8], anchor: &[u8]) -> Self {
        let machine = Self::default().with_file(file);
        machine.hardware().anchor = Some(anchor.to_vec());
        machine.hardware().durable_anchor = Some(anchor.to_vec());
        machine
    }

    pub(crate) fn create(&self, size: usize) -> Result<SealedFile, Error> {
        Options::new().create_on(self.clone(), size as u64, &key(), self.clone())
    }

    pub(crate) fn open(&self, options: &Options) -> Result<SealedFile, Error> {
        options.open_on(self.clone(), &key(), self.clone())
    }

    pub(crate) fn hardware(&self) -> MutexGuard<'_, Hardware> {
        self.0.lock().unwrap()
    }

    /// Another machine in the same state.
    pub(crate) fn fork(&self) -> Self {
        Self(Arc::new(Mutex::new(self.hardware().clone())))
    }

    /// A machine with this one's anchor and ledger, and the adversary's file.
    pub(crate) fn with_file(&self, file: &[u8]) -> Self {
        let fork = self.fork();
        let mut hardware = fork.hardware();
        hardware.file = file.to_vec();
        hardware.durable = file.to_vec();
        hardware.unsynced = Vec::new();
        drop(hardware);
        fork
    }

    /// Makes call number `call` fail with `fault`, counting from the last restart.
    pub(crate) fn inject_fault(&self, call: usize, fault: Fault) {
        self.hardware().fault = Some((call, fault));
    }

    /// Starts a new process, and gives the calls of the old one. The kernel still has what is unsynced.
    pub(crate) fn restart(&self) -> Vec<&'static str> {
        let mut hardware = self.hardware();
        hardware.is_dead = false;
        hardware.fault = None;
        std::mem::take(&mut hardware.calls)
    }

    /// Simulates a power cut: unsynced changes are dropped, reordered and torn.
    pub(crate) fn cut_power(&self, random: &mut ChaCha8Rng) {
        self.restart();
        let hardware = &mut *self.hardware();
        let share = [0.0, 0.5, 0.5, 0.98, 1.0][random.random_range(0..5)];
        let mut changes = std::mem::take(&mut hardware.unsynced);
        if random.random() {
            changes = changes.into_iter().flat_map(|change| change.pieces(random)).collect();
        }
        changes.shuffle(random);
        for change in changes.iter().filter(|_| random.random_bool(share)) {
            change.apply(&mut hardware.durable);
        }
        if random.random() {
            hardware.durable_anchor = hardware.anchor.clone();
        }
        hardware.file = hardware.durable.clone();
        hardware.anchor = hardware.durable_anchor.clone();
    }
}

impl Disk for Machine {
    fn read_at(&mut self, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        let mut hardware = self.hardware();
        let at = offset as usize;
        outcome(hardware.call("read")?)?;
        if hardware.bad_sectors.iter().any(|bad| (at..at + buffer.len()).contains(bad)) {
            return Err(io::Error::from_raw_os_error(libc::EIO));
        }
        buffer.copy_from_slice(
            hardware.file.get(at..at + buffer.len()).ok_or(ErrorKind::UnexpectedEof)?,
        );
        Ok(())
    }

    fn write_at(&mut self, offset: u64, data: &[u8]) -> io::Result<()> {
        let mut hardware = self.hardware();
        let at = offset as usize;
        let fault = hardware.call("write")?;
        if at >= TOP_AT {
            hardware.ledger.see(data);
        }
        let written = if fault.is_some() { data.len() / 2 } else { data.len() };
        hardware.change(Change::Write(at, data[..written].to_vec()));
        outcome(fault)
    }

    fn sync(&mut self) -> io::Result<()> {
        let hardware = &mut *self.hardware();
        let fault = hardware.call("sync")?;
        match fault {
            None => {
                for change in hardware.unsynced.drain(..) {
                    change.apply(&mut hardware.durable);
                }
            }
            Some(Fault::Error) => hardware.unsynced.clear(),
            Some(_) => {}
        }
        outcome(fault)
    }

    fn size(&mut self) -> io::Result<u64> {
        let mut hardware = self.hardware();
        outcome(hardware.call("size")?).map(|()| hardware.file.len() as u64)
    }

    fn set_size(&mut self, bytes: u64) -> io::Result<()> {
        let mut hardware = self.hardware();
        outcome(hardware.call("set_size")?)?;
        hardware.change(Change::Resize(bytes as usize));
        Ok(())
    }

    fn discard(&mut self, offset: u64, bytes: u64) -> io::Result<()> {
        let mut hardware = self.hardware();
        outcome(hardware.call("discard")?)?;
        hardware.change(Change::Discard(offset as usize..(offset + bytes) as usize));
        Ok(())
    }
}

impl Anchor for Machine {
    fn load(&mut self) -> io::Result<Option<Vec<u8>>> {
        let mut hardware = self.hardware();
        outcome(hardware.call("load")?).map(|()| hardware.anchor.clone())
    }

    fn replace(&mut self, expected: Option<&[u8]>, new: &[u8]) -> io::Result<bool> {
        assert!(new.len() <= MAX_ANCHOR_BYTES);
        let mut hardware = self.hardware();
        let new = Some(new.to_vec());
        let fault = hardware.call("replace")?;
        if hardware.anchor.as_deref() != expected {
            return outcome(fault).map(|()| false);
        }
        match fault {
            None => {
                hardware.anchor = new.clone();
                hardware.durable_anchor = new;
                hardware.land_late_write();
            }
            Some(Fault::Late) => hardware.late = Some((hardware.anchor.clone(), new)),
            Some(_) => hardware.anchor = new,
        }
        outcome(fault).map(|()| true)
    }
}

/// The calls that can change anything. To die in another is to die before the next of these.
pub(crate) fn changes(calls: &[&str]) -> Vec<usize> {
    let is_change = |call| ["write", "sync", "set_size", "discard", "replace"].contains(&call);
    (0..calls.len()).filter(|at| is_change(calls[*at])).collect()
}

/// The ways in which a call can fail without killing its process.
pub(crate) fn failures(call: &str) -> &'static [Fault] {
    match call {
        "replace" => &[Fault::Error, Fault::Full, Fault::Late],
        "write" | "sync" => &[Fault::Error, Fault::Full],
        _ => &[Fault::Error],
    }
}
