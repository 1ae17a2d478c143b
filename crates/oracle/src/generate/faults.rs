//! Attacks and power cuts, with the honest steps that set them up and draw them out.

use sealmem_engine::LineAddr;

use super::Generator;
use crate::Property::{self, Crash, Replay, Rollback, Splice, Spoof};
use crate::step::{Data, Request, Step};

impl Generator<'_> {
    /// Adds about `length` honest requests, with the attacks or crashes that the run's property is
    /// about.
    pub(super) fn add_round(&mut self, length: u64) {
        let config = self.run.config.clone();
        let mut kind = self.property;
        if matches!(kind, Property::PadUnique | Property::Secret | Property::FreshCiphertext) {
            // These must hold through all that the subject claims to withstand. A nonce must under any attack.
            let is_due = |other| {
                config.harness.keeps_secrets_through(other)
                    || kind == Property::PadUnique && other == Replay
            };
            let weighted_faults = [(1, Spoof), (3, Replay), (3, Crash), (6, Rollback)];
            let mut choices = vec![(3, Property::Correct)];
            choices.extend(weighted_faults.into_iter().filter(|(_, other)| is_due(*other)));
            kind = self.rng.weighted(&choices);
        }
        match kind {
            Spoof | Splice | Replay => self.attack(kind, length, false),
            Crash if config.may_crash => self.crashes(length),
            Rollback if config.may_crash => {
                let kind = self.rng.pick(&[Spoof, Splice, Replay, Replay]);
                self.attack(kind, length, true);
            }
            _ => self.honest(length),
        }
    }

    fn attack(&mut self, kind: Property, length: u64, has_crash: bool) {
        let victim = self.line();
        let last_written = self.run.steps.iter().rev().find_map(|step| step.request());
        let victim =
            last_written.map(Request::first_line).filter(|_| self.rng.chance(30)).unwrap_or(victim);
        let before = if self.rng.chance(65) { length } else { self.rng.log_uniform(length) };
        self.honest(before / 2);

        // An old state to go back to, and a newer one that it is to replace.
        self.write_to(victim, 1, 70);
        self.maybe(60, Step::Flush);
        if has_crash && self.rng.chance(15) {
            self.power_cut();
        }
        self.push(Step::Snapshot(1));
        if self.rng.chance(50) {
            self.honest(length.saturating_sub(before));
        }
        let gap = if self.rng.chance(70) { 1 } else { self.rng.power_of_two(length.max(8)) };
        self.write_to(victim, gap, if kind == Replay { 90 } else { 40 });
        self.maybe(if has_crash { 35 } else { 60 }, Step::Flush);

        // Other lines leave dirty nodes beside the victim's, and push its own out of the cache.
        self.spared = Some(victim);
        self.pressure(victim, 70);
        let is_while_off = has_crash && self.rng.chance(80);
        if is_while_off && self.rng.chance(35) {
            let cut = Step::Crash { after: Some(self.count()) };
            let burst = Step::write(victim, self.rng.log_uniform(9) as u32);
            self.extend(&[cut, burst]);
        } else if is_while_off {
            self.power_cut();
        }
        self.tamper(kind, victim);
        if self.rng.chance(15) {
            let kind = if has_crash { self.rng.pick(&[Spoof, Splice, Replay]) } else { kind };
            let line = if self.rng.chance(50) { victim } else { self.line() };
            self.tamper(kind, line);
        }
        if is_while_off {
            self.cut_recovery();
        }

        // A write, a write-back, an overflow or a recovery may make a lie its own, where a read would have caught it.
        self.pressure(victim, 50);
        if self.rng.chance(15) {
            let neighbour = self.run.config.line(victim.number() ^ self.rng.log_uniform(7));
            let burst = self.burst(neighbour, length.max(9));
            self.push(burst);
        }
        self.spared = None;
        if has_crash && (!is_while_off || self.rng.chance(15)) {
            self.power_cut();
        }
        if self.rng.chance(25) {
            let write = self.burst(victim, 1);
            self.push(write);
        }
        self.run.lines.retain(|line| *line != victim);
        self.run.lines.insert(0, victim);
    }

    /// With a chance of `percent`, writes `line` so many `times`.
    fn write_to(&mut self, line: LineAddr, times: u64, percent: u32) {
        let data = if self.rng.chance(6) { Data::Zeros } else { Data::New };
        self.maybe(
            percent,
            Step::Write { request: Request::whole(line), times: times as u32, data },
        );
    }

    /// With a chance of `percent`, a few requests. Most are to lines whose paths join that of `victim` at some level: a write
    /// there leaves a dirty node that shares its ancestors, and a read pushes the lower of those out of the cache.
    fn pressure(&mut self, victim: LineAddr, percent: u32) {
        if !self.rng.chance(percent) {
            return;
        }
        let config = self.run.config.clone();
        let spans: Vec<_> = config
            .spans
            .iter()
            .copied()
            .filter(|span| *span < config.harness.lines)
            .chain([1])
            .collect();
        for number in 0..self.rng.log_uniform(6) + 1 {
            let level = self.rng.below(spans.len() as u64) as usize;
            let span = spans[if number == 0 { level / 2 } else { level }];
            let cousin = config.line(((victim.number() / span) ^ self.rng.log_uniform(3)) * span);
            let step = match self.rng.below(10) {
                0 | 1 => self.honest_step(),
                choice if choice < 4 || number == 0 => Step::write(cousin, 1),
                _ => Step::read(cousin),
            };
            self.push(step);
        }
    }

    fn tamper(&mut self, kind: Property, victim: LineAddr) {
        let other = self.line();
        let after = if self.rng.chance(15) { Some(self.count()) } else { None };
        for tamper in self.run.config.targets.draw(self.rng, kind, [victim, other], 1) {
            self.push(Step::Tamper { tamper, after });
        }
    }

    /// One crash after `length` requests, or very many with a few between them.
    fn crashes(&mut self, length: u64) {
        let is_loop = length > 16 && self.rng.chance(20);
        let start = self.run.steps.len();
        let honest = if is_loop { self.rng.log_uniform(4) } else { length };
        self.honest(honest);
        self.power_cut();
        self.cut_recovery();
        if is_loop {
            let body = self.run.steps[start..].to_vec();
            self.repeat(&body, length / 2);
        }
    }

    /// A crash between two calls, or inside one.
    fn power_cut(&mut self) {
        if self.rng.chance(60) {
            let cut = Step::Crash { after: Some(self.count()) };
            let call = self.honest_step();
            self.extend(&[cut, call]);
        }
        self.push(Step::Crash { after: None });
    }

    /// Sometimes adds more crashes inside the recovery.
    fn cut_recovery(&mut self) {
        while self.rng.chance(22) {
            let cut = Step::Crash { after: Some(self.count()) };
            self.extend(&[cut, Step::Recover]);
        }
    }

    /// Draws how many fetches or changes to wait for. A request has a few, and an overflow or a
    /// recovery has many.
    fn count(&mut self) -> u32 {
        let most = self.rng.weighted(&[(3, 4), (2, 12), (1, 100)]);
        self.rng.below(most) as u32
    }
}
