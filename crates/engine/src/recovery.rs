//! From a machine that is off to a memory that serves, or to a locked one.

mod cost;
mod error;
mod osiris;
mod unrecovered;

use integrity_tree::{Bus, Persistent};

pub use self::cost::RecoveryCost;
pub use self::error::{Check, RecoveryError, Refusal};
use self::osiris::Osiris;
pub use self::unrecovered::Unrecovered;
use crate::chip::{Ending, Fixed};
use crate::datapath::Datapath;
use crate::{Backend, Chip, Event, Observer, Persist, PoweredOff, SecureMemory, Store};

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
        let (mut memory, cost) = run(self, observer)?;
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
        run(self, observer)
    }
}

fn run<S: Store, O: Observer>(
    PoweredOff { mut chip, mut store }: PoweredOff<S>,
    observer: O,
) -> Result<(SecureMemory<S, O>, RecoveryCost), Unrecovered<S>> {
    if let Err(error) = chip.persistent.drain(&mut store) {
        let error = RecoveryError::from_tree(error, None, chip.layout());
        return Err(Unrecovered { error, machine: PoweredOff { chip, store }.into() });
    }
    let mut bus = Bus::new(store, (Follower(chip.persistent.clone()), observer));
    // Every scheme gets a queue here, so that a store that fails tears no group.
    bus.set_queue(Some(chip.config().queue));
    match restore(&chip, &mut bus) {
        Ok((datapath, backend, cost)) => {
            let Fixed { config, layout, .. } = &*chip.fixed;
            let mut bus = bus.map_observer(|(_, observer)| observer);
            if config.used_queue().is_none() {
                bus.set_queue(None);
            }
            let (config, layout) = (config.clone(), layout.clone());
            Ok((
                SecureMemory {
                    config,
                    layout,
                    backend,
                    bus,
                    datapath,
                    locked: false,
                    is_read_only: false,
                },
                cost,
            ))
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

/// Recovers the counters, rebuilds the tree, and finishes any re-encryption, in that order.
fn restore(
    chip: &Chip,
    bus: &mut Bus<impl Store, impl Observer>,
) -> Result<(Option<Box<Datapath>>, Backend, RecoveryCost), RecoveryError> {
    let Fixed { config, layout, backend, keys } = &*chip.fixed;
    if chip.is_locked() {
        return Err(RecoveryError::Locked);
    }
    let recovery = chip.recovery().ok_or(RecoveryError::NoRecovery)?;
    let backend = backend.map_or_else(Backend::chosen, Ok).map_err(crate::Error::from)?;
    let (Some(made_of), Some(keys)) = (config.scheme.parts().zip(layout.metadata()), keys) else {
        return Ok((None, backend, RecoveryCost::default()));
    };
    let mut datapath = Datapath::new(config, made_of, keys.clone(), backend)?;
    let record = chip.reencryption();
    let mut osiris = Osiris::new(layout, made_of.1, recovery.stop_loss);
    let catch_up = |bus: &mut _, suite: &_, stored| osiris.catch_up(bus, suite, stored, record);
    let failed = |check| move |error| RecoveryError::from_tree(error, check, layout);
    datapath.tree = (datapath.tree.recover(bus, &chip.persistent, recovery, catch_up))
        .map_err(failed(Some(Check::of(recovery.rebuild))))?;
    let finished = record.map(|record| datapath.finish_reencryption(bus, record));
    let moved = finished.transpose().map_err(failed(Some(Check::Reencryption)))?;
    bus.drain().map_err(failed(None))?;
    let cost = RecoveryCost::new(layout, recovery, osiris.tries(), moved);
    Ok((Some(Box::new(datapath)), backend, cost))
}
