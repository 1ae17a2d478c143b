//! A store and an observer, joined so that no transfer goes unreported.

use std::hash::{Hash, Hasher};
use std::hint::cold_path;
use std::ops::Range;

use mee_core::{Line, LineAddr};

use crate::deferred::Deferral;
use crate::queue::WriteQueue;
use crate::{
    BusError, Direction, Event, Group, Observer, Persist, Probe, QueueConfig, Region, Register,
    Registers, Role, Stamp, Store,
};

/// The chip's way to untrusted memory, and its persistent registers. Every transfer on it is an [`Event`].
///
/// With a [queue](Self::set_queue), writes wait on chip, where reads still find them.
#[derive(Debug)]
pub struct Bus<S, O = ()> {
    store: S,
    observer: O,
    pub(crate) queue: Option<Box<WriteQueue>>,
    /// For an observer that journals, what has been written since the last commit.
    open: Option<Box<Group>>,
    pub(crate) registers: Registers,
    /// The numbers of the lines of each [`Region`].
    regions: Vec<Range<u64>>,
    /// Those that a scheme may use.
    pub(crate) own_registers: Vec<Register>,
    pub(crate) deferral: Deferral,
}

impl<S: Store, O: Observer> Bus<S, O> {
    /// Joins `store` and `observer`, with no write queue, no regions and zeros in every register.
    pub fn new(store: S, observer: O) -> Self {
        let registers = Registers::default();
        Self {
            store,
            observer,
            queue: None,
            open: None,
            registers,
            regions: Vec::new(),
            own_registers: Vec::new(),
            deferral: Deferral::default(),
        }
    }

    /// Fetches the line at `address`, which nothing has verified yet, and gives the step of its arrival.
    ///
    /// # Errors
    /// The store's own.
    #[inline(always)]
    pub fn read(
        &mut self,
        role: Role,
        address: LineAddr,
        line: &mut Line,
    ) -> Result<Stamp, BusError> {
        let direction = Direction::Read;
        let arrived = self.emit(Event::Transfer { direction, role, line: address });
        self.read_side_band(address, line)?;
        if O::PROBES {
            let queued = self.queue.as_ref().is_some_and(|queue| queue.find(address).is_some());
            self.probe(|| Probe::Transfer {
                direction,
                role,
                line: address,
                content: *line,
                queued,
            });
        }
        Ok(arrived)
    }

    /// Sends `line` to `address`, once the steps `after` have ended.
    ///
    /// # Errors
    /// The store's own.
    #[inline(always)]
    pub fn write<const N: usize>(
        &mut self,
        role: Role,
        address: LineAddr,
        line: &Line,
        after: [Stamp; N],
    ) -> Result<(), BusError> {
        let direction = Direction::Write;
        self.step(Event::Transfer { direction, role, line: address }, after);
        if O::PROBES {
            let queued = self.queue.is_some();
            self.probe(|| Probe::Transfer {
                direction,
                role,
                line: address,
                content: *line,
                queued,
            });
        }
        self.put(Some(role), address, line)
    }

    /// Fetches a line that holds words of a [`SideBand`](crate::SideBand), which is no transfer.
    ///
    /// # Errors
    /// The store's own.
    #[inline(always)]
    pub fn read_side_band(&mut self, address: LineAddr, line: &mut Line) -> Result<(), BusError> {
        if let Some(queue) = &self.queue {
            cold_path();
            if let Some(queued) = queue.find(address) {
                *line = *queued;
                return Ok(());
            }
        }
        self.store.read(address, line).map_err(BusError::at(address))
    }

    /// Replaces a line that holds words of a side band.
    ///
    /// # Errors
    /// The store's own.
    #[inline(always)]
    pub fn write_side_band(&mut self, address: LineAddr, line: &Line) -> Result<(), BusError> {
        self.put(None, address, line)
    }

    /// Changes line `index` of `register` as part of the open group.
    pub fn set_with_group(&mut self, register: Register, index: usize, content: Line) {
        self.registers.set(register, index, content);
        if O::JOURNALS {
            self.open.get_or_insert_default().registers.push((register, index, content));
        }
    }

    /// Changes line `index` of `register` at once, so that the power can fail between that and the open group.
    /// In an epoch it joins the group, which it could otherwise pass by many requests.
    pub fn set_at_once(&mut self, register: Register, index: usize, content: Line) {
        if self.is_in_epoch() {
            return self.set_with_group(register, index, content);
        }
        self.registers.set(register, index, content);
        if O::JOURNALS {
            self.observer.persist(&Persist::Register { register, index, content: content.into() });
        }
    }

    /// Makes one [`Group`] of all that was written since the last commit. Only committed groups leave
    /// the queue, each as a whole. With no queue its lines are in the store already, and the commit
    /// only marks a place where the power may fail. In an epoch the group stays open.
    ///
    /// # Errors
    /// The store's own.
    #[inline(always)]
    pub fn commit(&mut self) -> Result<(), BusError> {
        if self.is_in_epoch() {
            return Ok(());
        }
        if O::JOURNALS
            && let Some(group) = self.open.take()
        {
            self.observer.persist(&match &self.queue {
                Some(queue) => Persist::Queue(Group { tag: queue.open_tag(), ..*group }.into()),
                None => Persist::Commit(group.into()),
            });
        }
        if let Some(queue) = &mut self.queue {
            cold_path();
            if queue.commit(&mut self.store, &mut self.registers, &mut self.observer)? {
                self.emit(Event::TagStall);
            }
        }
        Ok(())
    }

    /// Commits a write, unless an epoch holds it, and tells the observer that it is answered.
    ///
    /// # Errors
    /// The store's own.
    #[inline(always)]
    pub fn answer_write(&mut self) -> Result<(), BusError> {
        self.commit()?;
        if self.is_in_epoch() {
            self.emit(Event::Held);
        }
        self.emit(Event::Done);
        Ok(())
    }

    /// Sends every committed write to the store.
    ///
    /// # Errors
    /// The store's own.
    pub fn drain(&mut self) -> Result<(), BusError> {
        while let Some(queue) = &mut self.queue
            && queue.drain_one(&mut self.store, &mut self.registers, &mut self.observer)?
        {}
        Ok(())
    }

    /// Tells the observer of a step on chip that has no inputs.
    #[inline(always)]
    pub fn emit(&mut self, event: Event) -> Stamp {
        self.step(event, [])
    }

    /// Tells the observer of a step on chip that waits for each of the steps `after`.
    #[inline(always)]
    pub fn step<const N: usize>(&mut self, event: Event, after: [Stamp; N]) -> Stamp {
        self.observer.schedule(event, &after)
    }

    /// A step that stands for two others, for a value that both went into.
    #[inline(always)]
    pub fn join(&mut self, first: Stamp, second: Stamp) -> Stamp {
        self.join_all([first, second])
    }

    /// The same for any number of `steps`.
    #[inline(always)]
    pub fn join_all<const N: usize>(&mut self, steps: [Stamp; N]) -> Stamp {
        if O::SCHEDULES { self.step(Event::Join, steps) } else { Stamp::START }
    }

    /// Gives an observer that [probes](Observer::PROBES) the values of a step. For any other, `values`
    /// is never called.
    #[inline(always)]
    pub fn probe(&mut self, values: impl FnOnce() -> Probe) {
        if O::PROBES {
            self.observer.probe(&values());
        }
    }

    #[inline(always)]
    fn is_in_epoch(&self) -> bool {
        self.queue.as_ref().is_some_and(|queue| queue.is_held)
    }

    #[inline(always)]
    fn put(&mut self, role: Option<Role>, address: LineAddr, line: &Line) -> Result<(), BusError> {
        if O::JOURNALS {
            self.open.get_or_insert_default().lines.push((address, *line));
        }
        if let Some(queue) = &mut self.queue {
            cold_path();
            queue.push(role, address, line);
            return Ok(());
        }
        self.store.write(address, line).map_err(BusError::at(address))
    }
}

impl<S, O> Bus<S, O> {
    /// Starts an empty write queue, or does without one. What was queued is lost.
    pub fn set_queue(&mut self, config: Option<QueueConfig>) {
        self.queue = config.map(|config| Box::new(WriteQueue::new(config)));
        self.open = None;
    }

    /// Says where each [`Region`] lies, by the numbers of its lines.
    pub fn set_regions(&mut self, regions: Vec<Range<u64>>) {
        self.regions = regions;
    }

    /// Says which registers a scheme may use through [`Hardware`](crate::Hardware).
    pub fn set_own_registers(&mut self, registers: Vec<Register>) {
        self.own_registers = registers;
    }

    /// Where line `index` of `region` is.
    ///
    /// # Errors
    /// If there is no such region, or it has no such line.
    pub fn line_of(&self, region: Region, index: u64) -> Result<LineAddr, BusError> {
        match self.regions.get(usize::from(region.0)) {
            Some(lines) if index < lines.end.saturating_sub(lines.start) => {
                Ok(LineAddr::from_number(lines.start + index))
            }
            _ => Err(BusError::Misuse("named a line outside its region")),
        }
    }

    /// What the registers hold.
    pub fn registers(&self) -> &Registers {
        &self.registers
    }

    /// The registers, to load or save them as the power comes or goes. No observer hears of it.
    pub fn registers_mut(&mut self) -> &mut Registers {
        &mut self.registers
    }

    /// Feeds `hasher` the registers and the write queue.
    pub fn hash_state(&self, hasher: &mut impl Hasher) {
        self.registers.hash(hasher);
        if let Some(queue) = &self.queue {
            queue.hash_state(hasher);
        }
    }

    /// The store.
    pub fn store(&self) -> &S {
        &self.store
    }

    /// The store, as an adversary has it.
    pub fn store_mut(&mut self) -> &mut S {
        &mut self.store
    }

    /// The observer.
    pub fn observer(&self) -> &O {
        &self.observer
    }

    /// The observer, to reset or drain.
    pub fn observer_mut(&mut self) -> &mut O {
        &mut self.observer
    }

    /// The same bus, with another observer in place of its own.
    pub fn map_observer<P>(self, replace: impl FnOnce(O) -> P) -> Bus<S, P> {
        let Self { store, observer, queue, open, registers, regions, own_registers, deferral } =
            self;
        Bus {
            store,
            observer: replace(observer),
            queue,
            open,
            registers,
            regions,
            own_registers,
            deferral,
        }
    }

    /// Gives back the store and the observer. What was queued is lost.
    pub fn into_parts(self) -> (S, O) {
        (self.store, self.observer)
    }
}
