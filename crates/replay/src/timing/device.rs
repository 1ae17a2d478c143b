//! One channel of banked memory, behind a write queue.

use sealmem_engine::{Direction, LINE_BYTES, LineAddr};

use super::resource::Calendar;
use super::{DeviceKind, Model};

#[derive(Clone, Copy, Debug, Default)]
struct Bank {
    open_row: Option<u64>,
    /// When it can take another command, and when it can open another row.
    free: u64,
    recovered: u64,
}

/// Reads go first: a write stays in the queue until a later one needs its place.
#[derive(Debug)]
pub(super) struct Device {
    banks: Box<[Bank]>,
    bus: Calendar,
    row_shift: u32,
    activate: u64,
    read: u64,
    write: u64,
    burst: u64,
    recovery: u64,
    /// The part of the recovery that holds up even the open row.
    blocking_recovery: u64,
    /// A ring of each queued write's row, and when it came.
    queue: Box<[Option<(u64, u64)>]>,
    oldest: usize,
}

impl Device {
    pub(super) fn new(model: &Model, queue_entries: usize) -> Self {
        let device = &model.device;
        let (burst, recovery) =
            (model.cycles(device.burst_ns).max(1), model.cycles(device.recovery_ns));
        Self {
            banks: vec![Bank::default(); device.banks as usize].into(),
            bus: Calendar::new(burst),
            row_shift: (device.row / LINE_BYTES as u64).ilog2(),
            activate: model.cycles(device.activate_ns),
            read: model.cycles(device.read_ns),
            write: model.cycles(device.write_ns),
            burst,
            recovery,
            blocking_recovery: if device.kind == DeviceKind::Pcm { recovery } else { 0 },
            queue: vec![None; queue_entries.max(1)].into(),
            oldest: 0,
        }
    }

    /// When a read's line has arrived, or a write's is in the queue.
    #[inline(always)]
    pub(super) fn transfer(&mut self, direction: Direction, line: LineAddr, ready: u64) -> u64 {
        let row = line.number() >> self.row_shift;
        if direction == Direction::Read {
            return self.access(Direction::Read, row, ready);
        }
        let queued = match self.queue[self.oldest] {
            Some((row, came)) => ready.max(self.access(Direction::Write, row, came)),
            None => ready,
        };
        self.queue[self.oldest] = Some((row, queued));
        self.oldest = if self.oldest + 1 == self.queue.len() { 0 } else { self.oldest + 1 };
        queued
    }

    /// When the line has crossed the bus.
    #[inline(always)]
    fn access(&mut self, direction: Direction, row: u64, ready: u64) -> u64 {
        // Higher bits are folded in, or data and its metadata could keep meeting in one bank.
        let folded = row ^ row >> 5 ^ row >> 10 ^ row >> 15;
        let bank = &mut self.banks[folded as usize & (self.banks.len() - 1)];
        let free = ready.max(bank.free);
        let opened = free.max(bank.recovered) + self.activate;
        let command = std::hint::select_unpredictable(bank.open_row == Some(row), free, opened);
        let latency = if direction == Direction::Read { self.read } else { self.write };
        let crossed = self.bus.book(command + latency) + self.burst;
        (bank.open_row, bank.free) = (Some(row), command + self.burst);
        if direction == Direction::Write {
            bank.recovered = crossed + self.recovery;
            if self.blocking_recovery > 0 {
                bank.free = crossed + self.blocking_recovery;
            }
        }
        crossed
    }
}
