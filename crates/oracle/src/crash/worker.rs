//! One thread's way through some points, with a machine of its own.
//!
//! The short way through a point redoes only what has changed since the last. The long way recovers and reads back
//! everything, and shares with it only the judge.

use std::collections::BTreeMap;

use sealmem_engine::{Line, LineAddr, Persist, PoweredOff, RecoveryCost, Store};

use super::cursor::Cursor;
use super::fault::Fault;
use super::journal::Journal;
use super::judge::Judge;
use super::observer::RecoveryObserver;
use super::tamper::Tampered;
use super::{Attack, CrashOutcome, Options, Point, Points, Run, Sweep, explain};
use crate::Error;
use crate::history::Version;
use crate::ledger::Exposure;

pub(super) struct Worker<'a> {
    sweep: &'a Sweep,
    journal: &'a Journal,
    options: &'a Options,
    cursor: Cursor<'a>,
    judge: Judge<'a>,
    /// How the short way ended at the last point.
    last: Option<RecoveryResult>,
    /// The write that it saw in memory before that was acknowledged.
    landed: Version,
    pub(super) run: Run,
}

/// What came of one recovery.
#[derive(Clone)]
struct RecoveryResult {
    fault: Option<Fault>,
    /// `None` if it did not accept the memory.
    cost: Option<RecoveryCost>,
}

impl RecoveryResult {
    fn outcome(&self) -> CrashOutcome {
        self.fault.as_ref().map_or(CrashOutcome::Recovered, Fault::outcome)
    }

    fn agrees_with(&self, other: &Self) -> bool {
        self.outcome() == other.outcome() && self.cost == other.cost
    }
}

impl<'a> Worker<'a> {
    pub(super) fn new(sweep: &'a Sweep) -> Self {
        let Sweep { journal, options, .. } = sweep;
        Self {
            sweep,
            journal,
            options,
            cursor: Cursor::new(journal),
            judge: Judge::new(journal),
            last: None,
            landed: None,
            run: Run::new(journal, options),
        }
    }

    /// Judges the point after `changes` changes, which must not be behind the last one. It has recovered
    /// only if it does so after each cut of its recovery too. Says whether `may_go_on` let it finish.
    pub(super) fn visit(
        &mut self,
        changes: usize,
        may_go_on: impl Fn() -> bool,
    ) -> Result<bool, Error> {
        self.advance(changes)?;
        let (mut outcome, cuts) = match self.options.points {
            Points::One(point) if point.recovery_changes > 0 => {
                (CrashOutcome::Recovered, vec![point])
            }
            _ => self.visit_whole(Point::after(changes as u64))?,
        };
        let observer = self.watch_recovery(!cuts.is_empty())?;
        for point in cuts {
            if !may_go_on() {
                return Ok(false);
            }
            let inside = self.visit_inside(point, &observer)?;
            self.run.recovery_cuts.add(inside);
            if outcome == CrashOutcome::Recovered {
                outcome = inside;
            }
        }
        let (phase, request) = self.journal.last_change(changes);
        self.run.add_point(phase, request, outcome);
        Ok(true)
    }

    pub(super) fn into_machine(
        mut self,
        changes: usize,
        point: Point,
    ) -> Result<PoweredOff, Error> {
        self.advance(changes)?;
        let observer = self.watch_recovery(point.recovery_changes > 0)?;
        self.cursor.into_machine(changes_before(point, &observer)?)
    }

    fn advance(&mut self, changes: usize) -> Result<(), Error> {
        let differs = self.cursor.advance(changes)?;
        let promises_more = self.judge.advance(changes, self.landed);
        let was_accepted = self.last.as_ref().is_some_and(|last| last.cost.is_some());
        if differs || promises_more && was_accepted {
            self.last = None;
        }
        Ok(())
    }

    /// Judges the point with its recovery left to run, and gives the places to cut that.
    fn visit_whole(&mut self, point: Point) -> Result<(CrashOutcome, Vec<Point>), Error> {
        let changes = self.cursor.changes;
        let is_sampled = self.sweep.is_sampled(changes);
        let is_cut = self.options.recovery_cuts.is_some_and(|cuts| cuts > 0);
        if self.last.is_none() && !self.options.long_way {
            self.last = Some(self.short_way()?);
            self.landed = self.judge.landed;
        }
        let mut recovery_changes = 0;
        let result = match self.last.clone() {
            Some(short) if !is_sampled && !is_cut => short,
            short => {
                let long;
                (long, recovery_changes) = long_way(self.cursor.cut(&[])?, &mut self.judge, &[])?;
                self.run.long_way += 1;
                self.compare(point, short, long)
            }
        };
        let outcome = self.conclude(point, &[], result)?;
        Ok((outcome, self.options.cuts(changes, recovery_changes, is_sampled)))
    }

    /// Chooses the result that counts, and records any disagreement. If the two agree it takes the
    /// `short` way's, so that the explanation does not depend on the sample.
    fn compare(
        &mut self,
        point: Point,
        short: Option<RecoveryResult>,
        long: RecoveryResult,
    ) -> RecoveryResult {
        match short {
            Some(short) if short.agrees_with(&long) => return short,
            Some(_) if self.run.disagreements.last() != Some(&point) => {
                self.run.disagreements.push(point)
            }
            _ => {}
        }
        long
    }

    fn short_way(&mut self) -> Result<RecoveryResult, Error> {
        let chip = &self.cursor.drained_chip;
        match self.cursor.drained_store.recover(chip.clone(), RecoveryObserver::default()) {
            Ok(mut recovered) => {
                let fault =
                    self.judge.check_changes(&mut recovered.memory, chip, &recovered.changed)?;
                Ok(RecoveryResult { fault, cost: Some(recovered.cost) })
            }
            Err(error) => {
                Ok(RecoveryResult { fault: Some(Fault::of_recovery(error)?), cost: None })
            }
        }
    }

    /// The short way while `lines` are altered.
    fn short_way_with(
        &mut self,
        lines: &BTreeMap<LineAddr, Line>,
    ) -> Result<RecoveryResult, Error> {
        let store = &mut self.cursor.drained_store;
        let genuine = lines.keys().map(|line| (*line, *store.store().get(*line))).collect();
        write_all(lines, store)?;
        let result = self.short_way()?;
        write_all(&genuine, &mut self.cursor.drained_store)?;
        Ok(result)
    }

    fn watch_recovery(&mut self, is_to_be_cut: bool) -> Result<RecoveryObserver, Error> {
        Ok(if is_to_be_cut {
            RecoveryObserver::of_recovery(self.cursor.cut(&[])?)
        } else {
            RecoveryObserver::default()
        })
    }

    fn visit_inside(
        &mut self,
        point: Point,
        observer: &RecoveryObserver,
    ) -> Result<CrashOutcome, Error> {
        let changes = changes_before(point, observer)?;
        let exposed = observer.exposures.partition_point(|(_, change)| *change <= changes.len());
        let (result, _) =
            long_way(self.cursor.cut(changes)?, &mut self.judge, &observer.exposures[..exposed])?;
        self.conclude(point, changes, result)
    }

    /// Attacks a point that recovered, at which a recovery had made `changes`, or notes one that did not.
    fn conclude(
        &mut self,
        point: Point,
        changes: &[Persist],
        result: RecoveryResult,
    ) -> Result<CrashOutcome, Error> {
        self.run.add_cost(result.cost);
        match &result.fault {
            Some(fault) => {
                self.run.add_failure(point, || explain::failure(self.journal, point, None, fault))
            }
            None if self.options.tamper => {
                Attack::ALL.iter().try_for_each(|attack| self.attack(point, changes, *attack))?
            }
            None => {}
        }
        Ok(result.outcome())
    }

    fn attack(&mut self, point: Point, changes: &[Persist], attack: Attack) -> Result<(), Error> {
        let at = self.cursor.changes;
        let mut rng = self.options.rng(at, attack as u8 + 2);
        let has_short_way = changes.is_empty() && !self.options.long_way;
        let tampered = if has_short_way {
            attack.make(self.journal, at, self.cursor.drained_store.store(), &mut rng)
        } else {
            attack.make(self.journal, at, self.cursor.cut(changes)?.store().lent(), &mut rng)
        };
        let Some(Tampered { lines, description }) = tampered else { return Ok(()) };

        let short = if has_short_way { Some(self.short_way_with(&lines)?) } else { None };
        let result = match short {
            Some(short) if !self.sweep.is_sampled(at) => short,
            short => {
                let mut machine = self.cursor.cut(changes)?;
                write_all(&lines, machine.store_mut())?;
                let (long, _) = long_way(machine, &mut self.judge, &[])?;
                self.compare(point, short, long)
            }
        };
        if let Some(fault) = self.run.add_attack(attack, result.fault) {
            self.run.add_failure(point, || {
                explain::failure(self.journal, point, Some(description), &fault)
            });
        }
        Ok(())
    }
}

/// Recovers `machine` and reads it all back. Gives also how many changes the recovery made. `earlier` is what was exposed
/// by a recovery that was cut off.
fn long_way(
    machine: PoweredOff<impl Store>,
    judge: &mut Judge<'_>,
    earlier: &[(Exposure, usize)],
) -> Result<(RecoveryResult, usize), Error> {
    match machine.recover_unguarded(RecoveryObserver::default()) {
        Ok((mut memory, cost)) => {
            let changes = memory.observer().count;
            Ok((
                RecoveryResult { fault: judge.check_all(&mut memory, earlier)?, cost: Some(cost) },
                changes,
            ))
        }
        Err(failure) => {
            Ok((RecoveryResult { fault: Some(Fault::of_recovery(failure.error)?), cost: None }, 0))
        }
    }
}

fn write_all(lines: &BTreeMap<LineAddr, Line>, store: &mut impl Store) -> Result<(), Error> {
    lines.iter().try_for_each(|(line, content)| store.write(*line, content)).map_err(Error::Host)
}

fn changes_before(point: Point, observer: &RecoveryObserver) -> Result<&[Persist], Error> {
    let all = observer.changes.as_deref().unwrap_or_default();
    let first = point.changes;
    let count = all.len();
    let changes = usize::try_from(point.recovery_changes).ok().and_then(|count| all.get(..count));
    changes.ok_or_else(|| {
        Error::Point(match count {
            0 => format!(
                "the recovery from point {first} fails or changes nothing, so there is no {point}"
            ),
            _ => format!(
                "the recovery from point {first} has {first}.1 to {first}.{count}, and not {point}"
            ),
        })
    })
}
