//! Checks of HMACs that a simulator puts off, so that it can make them together and on another thread.

use mee_core::{Claim, LineAddr, Suite};

use crate::{Bus, Role};

/// The checks that were put off during one batch of requests.
#[derive(Debug, Default)]
pub struct DeferredChecks {
    claims: Vec<Claim>,
    /// For each claim, the place of its request in the batch, and what its line holds.
    origins: Vec<(u32, Role)>,
}

/// A deferred check that has failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FailedCheck {
    /// The place of its request in the batch.
    pub request: usize,
    /// What the line holds.
    pub role: Role,
    /// Where it is.
    pub line: LineAddr,
}

/// A bus's part in that.
#[derive(Debug, Default)]
pub(crate) struct Deferral {
    checks: Option<DeferredChecks>,
    /// How many of the batch's requests have started.
    requests: u32,
}

impl DeferredChecks {
    /// Makes every check with the keys of `suite`, and gives the first that fails.
    pub fn run(&self, suite: &Suite) -> Option<FailedCheck> {
        let place = suite.first_false(&self.claims)?;
        let (request, role) = self.origins[place];
        Some(FailedCheck { request: request as usize, role, line: self.claims[place].nonce.line() })
    }

    /// Forgets them, and keeps their room.
    pub fn clear(&mut self) {
        self.claims.clear();
        self.origins.clear();
    }
}

impl<S, O> Bus<S, O> {
    /// From now on HMACs are taken on trust, and their checks are added to `checks`.
    pub fn start_deferring(&mut self, checks: DeferredChecks) {
        self.deferral = Deferral { checks: Some(checks), requests: 0 };
    }

    /// Ends that, and gives the checks back.
    pub fn stop_deferring(&mut self) -> DeferredChecks {
        self.deferral.checks.take().unwrap_or_default()
    }

    /// Says that the checks from now on belong to the batch's next request.
    #[inline(always)]
    pub fn count_request(&mut self) {
        self.deferral.requests = self.deferral.requests.wrapping_add(1);
    }

    /// Puts off the check of `claim` if checks are being deferred, and says whether it did.
    #[inline(always)]
    pub fn defer(&mut self, role: Role, claim: impl FnOnce() -> Claim) -> bool {
        let Some(checks) = &mut self.deferral.checks else { return false };
        checks.claims.push(claim());
        checks.origins.push((self.deferral.requests.saturating_sub(1), role));
        true
    }
}
