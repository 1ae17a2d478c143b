//! From a machine that is off to a memory that serves, or to a locked one.

mod cost;
pub(crate) mod descent;
mod error;
mod held_back;
mod incremental;
mod memo;
mod rebuild;
mod search;
mod tools;
mod unrecovered;
mod written;

pub use self::cost::RecoveryCost;
pub use self::error::RecoveryError;
use self::error::blame;
use self::held_back::HeldBack;
pub use self::incremental::{IncrementalRecovery, Layered, Recovered};
use self::tools::Tools;
pub use self::unrecovered::Unrecovered;
use crate::chip::{Ending, Fixed};
use crate::datapath::Datapath;
use crate::{
    Backend, Bus, Check, Chip, Error, Event, Layout, Observer, Persist, Persistent, PoweredOff,
    Recovery, RecoveryFailure, Reencryption, SecureMemory, Store,
};

/// Keeps the persistent state as recovery changes it, in case that is cut short.
struct Follower(Persistent);

impl Observer for Follower {
    const JOURNALS: bool = true;

    fn observe(&mut self, _: Event) {}

    fn persist(&mut self, change: &Persist) {
        self.0.follow(change);
    }
}

impl<S: Store> PoweredOff<S> {
    /// Runs the scheme's [recovery](Chip::recovery), on rayon's threads. The store must have held zeros
    /// when the memory was made, or what it held then is taken for tampering.
    ///
    /// If the crash [may have lost counters](Chip::may_have_lost_counters), the memory comes back
    /// [read-only](SecureMemory::is_read_only), and a line whose write was lost fails to verify.
    ///
    /// # Errors
    /// If a check or the store fails, the chip is locked, or the scheme has no recovery.
    pub fn recover(self) -> Result<(SecureMemory<S>, RecoveryCost), Unrecovered<S>> {
        self.recover_with(())
    }

    /// As [`recover`](Self::recover), with an observer that stays with the memory. It hears recovery's
    /// transfers and all that it stores, but not the checks that run in parallel.
    ///
    /// # Errors
    /// As for [`recover`](Self::recover).
    pub fn recover_with<O: Observer>(
        self,
        observer: O,
    ) -> Result<(SecureMemory<S, O>, RecoveryCost), Unrecovered<S>> {
        let may_have_lost_counters = self.chip.may_have_lost_counters();
        let (mut memory, cost) = self.recover_unguarded(observer)?;
        if may_have_lost_counters && let Some(datapath) = &mut memory.datapath {
            datapath.distrust_blank_counters();
            memory.is_read_only = true;
        }
        Ok((memory, cost))
    }

    /// As [`recover_with`](Self::recover_with), but the memory goes on as the bare design would, whatever
    /// the crash lost. **It may then repeat pads, and read a lost write as zeros.** This is for showing
    /// that a design has those flaws, as the oracle and the crash sweep do.
    ///
    /// # Errors
    /// As for [`recover`](Self::recover).
    pub fn recover_unguarded<O: Observer>(
        self,
        observer: O,
    ) -> Result<(SecureMemory<S, O>, RecoveryCost), Unrecovered<S>> {
        run(self, observer, |recovery, layout, datapath, bus| {
            Tools::new(layout, datapath, bus, recovery.stop_loss).run(recovery)
        })
    }
}

/// Runs a scheme's recovery code, and gives what that wants written.
trait RunCode<S, O>:
    FnOnce(&Recovery, &Layout, &mut Datapath, &mut Bus<S, O>) -> Result<HeldBack, RecoveryFailure>
{
}

impl<S, O, F> RunCode<S, O> for F where
    F: FnOnce(
        &Recovery,
        &Layout,
        &mut Datapath,
        &mut Bus<S, O>,
    ) -> Result<HeldBack, RecoveryFailure>
{
}

fn run<S: Store, O: Observer>(
    PoweredOff { mut chip, mut store }: PoweredOff<S>,
    observer: O,
    run_code: impl RunCode<S, (Follower, O)>,
) -> Result<(SecureMemory<S, O>, RecoveryCost), Unrecovered<S>> {
    if let Err(error) = chip.persistent.drain(&mut store) {
        let error = Error::from_tree(error.into(), None, chip.layout()).into();
        return Err(Unrecovered { error, machine: PoweredOff { chip, store }.into() });
    }
    let mut bus = Bus::new(store, (Follower(chip.persistent.clone()), observer));
    *bus.registers_mut() = chip.registers().clone();
    chip.layout().declare_to(&mut bus);
    // Every scheme gets a queue here, so that a store that fails tears no group.
    bus.set_queue(Some(chip.config().queue));
    match power_on(&chip, &mut bus, run_code) {
        Ok((datapath, backend, cost)) => {
            let mut bus = bus.map_observer(|(_, observer)| observer);
            if !chip.layout().manifest().needs_queue {
                bus.set_queue(None);
            }
            let memory = SecureMemory {
                config: chip.config().clone(),
                layout: chip.layout().clone(),
                backend,
                bus,
                datapath,
                locked: false,
                is_read_only: false,
            };
            Ok((memory, cost))
        }
        Err(error) => {
            let (store, (Follower(persistent), _)) = bus.into_parts();
            if matches!(error, RecoveryError::Refused(_)) {
                chip.ending = Ending::Locked;
            }
            let machine = PoweredOff::new(Chip { persistent, ..chip }, store).into();
            Err(Unrecovered { error, machine })
        }
    }
}

fn power_on<S: Store, O: Observer>(
    chip: &Chip,
    bus: &mut Bus<S, O>,
    run_code: impl RunCode<S, O>,
) -> Result<(Option<Box<Datapath>>, Backend, RecoveryCost), RecoveryError> {
    let Fixed { config, layout, backend, keys } = &*chip.fixed;
    if chip.is_locked() {
        return Err(RecoveryError::Locked);
    }
    let recovery = chip.recovery().ok_or(RecoveryError::NoRecovery)?;
    let backend = backend.map_or_else(Backend::chosen, Ok).map_err(Error::from)?;
    let Some(keys) = keys else { return Ok((None, backend, RecoveryCost::default())) };
    let mut datapath = Datapath::new(config, layout, keys.clone(), backend)?;
    if let Some(tree) = datapath.tree.as_ref().filter(|_| !chip.is_flushed()) {
        tree.wipe(bus.registers_mut(), &layout.manifest().volatile_slots);
    }
    let cost = run_code(&recovery, layout, &mut datapath, bus)
        .and_then(|writes| restore(writes, layout, &mut datapath, bus))
        .map_err(|failure| RecoveryError::new(failure, layout))?;
    Ok((Some(Box::new(datapath)), backend, cost))
}

/// Makes the `writes` of the scheme's code, and then finishes any re-encryption.
fn restore(
    mut writes: HeldBack,
    layout: &Layout,
    datapath: &mut Datapath,
    bus: &mut Bus<impl Store, impl Observer>,
) -> Result<RecoveryCost, RecoveryFailure> {
    let record = Reencryption::in_registers(bus.registers());
    let mut cost = writes.cost;
    let cached = std::mem::take(&mut writes.cached);
    writes.write(datapath.tree.as_ref(), bus)?;
    if let Some(tree) = &mut datapath.tree {
        tree.resume_with(bus, &cached)?;
    }
    if let Some(record) = record {
        let finished = datapath.finish_reencryption(bus, &record);
        cost.add_reencryption(layout, finished.map_err(blame(Check::Reencryption, layout))?);
    }
    bus.drain()?;
    Ok(cost)
}
