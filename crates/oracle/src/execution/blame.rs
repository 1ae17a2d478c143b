//! Which property a failure breaks. That follows from what it took: a crash, an attack, both or neither.

use std::mem::discriminant;

use sealmem_engine::Nonce;

use super::eavesdropper::Leak;
use super::model::WrongRead;
use super::{Execution, Note};
use crate::Property;
use crate::step::Step;

/// What went wrong.
#[derive(Clone, Debug)]
pub(super) enum Violation {
    Read(WrongRead),
    FalseAlarm,
    /// It locked after only a few writes.
    EarlyExhaustion,
    /// Only the engine's own check kept a counter from coming back.
    StaleCounter,
    Unlocked,
    Reuse(Nonce),
    Leak(Leak),
    NoRecovery,
}

impl Execution<'_> {
    /// Records `violation`, and the properties that it breaks. It ends the run, unless it is a
    /// repeated nonce or a leak: those may lead to stale data, which must be seen too.
    pub(super) fn violate(&mut self, violation: Violation) {
        if self.is_over {
            return;
        }
        let mut properties = match violation {
            Violation::Reuse(_) => self.broken_by_reuse(&violation),
            Violation::Leak(leak) => self.broken_by_leak(leak, &violation),
            Violation::StaleCounter => vec![self.cause(&violation), Property::PadUnique],
            Violation::NoRecovery => vec![Property::Crash],
            _ => vec![self.cause(&violation)],
        };
        properties.retain(|property| !self.broken.contains(property));
        self.is_over = !matches!(violation, Violation::Reuse(_) | Violation::Leak(_));
        self.notes.push(Note::Broke { violation, is_news: self.is_over || !properties.is_empty() });
        self.is_over |= self.ends_at.is_some_and(|property| properties.contains(&property));
        self.broken.extend(properties);
    }

    fn broken_by_reuse(&mut self, violation: &Violation) -> Vec<Property> {
        if !self.has_crashed {
            return vec![Property::PadUnique];
        }
        match self.cause_of_repeat(violation) {
            Some(cause) if self.harness.claims(cause) => vec![Property::PadUnique, cause],
            cause => Vec::from_iter(cause),
        }
    }

    fn broken_by_leak(&mut self, leak: Leak, violation: &Violation) -> Vec<Property> {
        let property = match leak {
            Leak::Unchanged(_) => Property::FreshCiphertext,
            _ => Property::Secret,
        };
        let mut properties = vec![property];
        if matches!(leak, Leak::SharedPad(_)) {
            properties.push(Property::PadUnique);
        }
        properties
            .retain(|property| self.harness.setup.eavesdrops || self.harness.claims(*property));
        if properties.iter().all(|property| self.broken.contains(property)) {
            return Vec::new();
        }
        let cause = self.cause_of_repeat(violation);
        if !cause.is_some_and(|cause| self.harness.keeps_secrets_through(cause)) {
            properties.clear();
        }
        properties
    }

    /// The cause of a violation that a run can have many of. Under attack it is worked out only for the first of each
    /// kind, which keeps a long script quick.
    fn cause_of_repeat(&mut self, violation: &Violation) -> Option<Property> {
        if self.tally.took_effect > 0 {
            if self.judged_repeats.contains(&discriminant(violation)) {
                return None;
            }
            self.judged_repeats.push(discriminant(violation));
        }
        Some(self.cause(violation))
    }

    fn cause(&self, violation: &Violation) -> Property {
        // An adversary that can replay can also splice, and one that can splice can also spoof.
        let strongest = [Property::Replay, Property::Splice, Property::Spoof]
            .into_iter()
            .find(|kind| self.effects.contains(&Some(*kind)));
        match (self.has_crashed, strongest.filter(|_| !self.happens_unattacked(violation))) {
            (true, Some(_)) => Property::Rollback,
            (true, None) => Property::Crash,
            (false, attack) => attack.unwrap_or(Property::Correct),
        }
    }

    /// Whether the same steps without the attacks go wrong in the same way, in the same step.
    fn happens_unattacked(&self, violation: &Violation) -> bool {
        let Ok(mut twin) = Execution::new(self.harness, self.eavesdropper.is_some()) else {
            return false;
        };
        let honest: Vec<_> = self
            .played
            .iter()
            .copied()
            .filter(|step| !matches!(step, Step::Tamper { .. }))
            .collect();
        let is_same = |note: &Note| matches!(note, Note::Broke { violation: other, .. } if discriminant(other) == discriminant(violation));
        twin.run(&honest).steps() == honest.len() && twin.notes.iter().any(is_same)
    }
}
