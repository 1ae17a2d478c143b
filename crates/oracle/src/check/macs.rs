//! Searching what a MAC and a pad cover: each bit of the data, of the address and of the counter, and how wide a MAC is.
//! These are scripts like any other, so they need nothing of the subject but its places.

use std::sync::Arc;

use rustc_hash::FxHashSet;
use sealmem_engine::Role;

use super::search::Search;
use crate::adversary::Recording;
use crate::execution::Execution;
use crate::script::MAX_STEPS;
use crate::skip::Skip;
use crate::step::{Age, Extent, Roles, Step, Tamper};
use crate::test_config::TestConfig;
use crate::{Error, Oracle, Property};

/// The narrowest MAC that passes. It is Intel TDX's, the shortest in use.
const FEWEST_MAC_BITS: u64 = 28;
/// How many MACs are searched for collisions. MACs of 20 bits give eight colliding pairs on
/// average, while MACs of 28 bits give four only once in 25 million times.
const MACS_COMPARED: u64 = 4096;
const TOO_MANY_ALIKE: u64 = 4;
/// The farthest back that a replay goes by real writes.
const LONGEST_GAP: u64 = 1 << 16;

impl Search<'_> {
    pub(super) fn search_macs(&mut self) -> Result<(), Error> {
        match self.property {
            Property::Spoof => {
                self.measure_mac()?;
                self.flip_each_bit()
            }
            Property::Correct | Property::Splice | Property::PadUnique | Property::Secret => {
                self.vary_each_address_bit()
            }
            Property::Replay => {
                self.restore_everything()?;
                self.restore_each_word()
            }
            _ => Ok(()),
        }
    }

    /// The bits of the places of line 0 that have `roles`.
    fn bits_of(config: &TestConfig, roles: Roles) -> Result<u32, Error> {
        let places = Execution::new(&config.harness, false)?.locate(config.line(0));
        Ok(places
            .iter()
            .filter(|place| roles.has(place.role))
            .map(|place| 8 * place.bytes.len() as u32)
            .sum())
    }

    fn flip_each_bit(&mut self) -> Result<(), Error> {
        let config = &self.machines.plain;
        let data = Roles::of(Role::Data);
        let mac = Roles::of(Role::Mac);
        for roles in config.targets.roles.without_regions().without(mac).each().take(3) {
            for bit in 0..Self::bits_of(config, roles)? {
                self.sample(config, &flips(config, &[(roles, bit)]))?;
            }
        }
        // If the MAC is linear, one flip makes up for another.
        let first = self.rng.below(64) as u32;
        for bit in 0..Self::bits_of(config, data)? {
            self.sample(config, &flips(config, &[(data, first), (data, bit)]))?;
        }
        for bit in 0..Self::bits_of(config, mac)? {
            self.sample(config, &flips(config, &[(data, first), (mac, bit)]))?;
        }
        Ok(())
    }

    /// Reports a MAC that is too narrow. Its width is bounded by the bits that the memory checks,
    /// and by how often its values collide.
    fn measure_mac(&mut self) -> Result<(), Error> {
        let config = &self.machines.plain;
        let line = config.line(0);
        let mac = Roles::of(Role::Mac);
        let mut checked = 0;
        for bit in 0..Self::bits_of(config, mac)? {
            match self.play_directed(config, &flips(config, &[(mac, bit)]))? {
                Some(played) if !played.is_broken => checked += u64::from(played.is_caught),
                _ => return Ok(()),
            }
        }
        if checked == 0 {
            return Ok(());
        }
        self.effort.mac_bits = Some(checked);
        if checked < FEWEST_MAC_BITS {
            let defect = format!(
                "Only {checked} bits of a line's MAC are checked, so one forgery in {} passes. A MAC needs at least \
                 {FEWEST_MAC_BITS}.",
                1u64 << checked
            );
            self.report_defect(Property::Spoof, defect);
            return Ok(());
        }

        let mut execution = Execution::new(&config.harness, false)?;
        let mut macs = FxHashSet::default();
        let mut count = 0;
        while count < self.share_of(MACS_COMPARED)
            && execution.run(&[Step::write(line, 1), Step::Flush]).goes_on()
        {
            let places = execution.locate(line).into_iter().filter(|place| place.role == Role::Mac);
            let bytes =
                places.flat_map(|place| execution.store().now(place.line)[place.bytes].to_vec());
            macs.insert(bytes.collect::<Vec<_>>());
            count += 1;
        }
        let alike = count - macs.len() as u64;
        // One that never changes is not a MAC of the data, which something else protects.
        if alike >= TOO_MANY_ALIKE && macs.len() > 1 {
            let defect = format!(
                "Of {count} writes of different data to one line, {alike} got a MAC that an earlier one had, so it has far \
                 fewer than the {FEWEST_MAC_BITS} bits that a MAC needs."
            );
            self.report_defect(Property::Spoof, defect);
        }
        Ok(())
    }

    /// For each address bit, writes two lines that differ only in that bit. For `splice`, it then
    /// copies one over the other.
    fn vary_each_address_bit(&mut self) -> Result<(), Error> {
        let config = &self.machines.largest;
        let line = config.line(0);
        for distance in
            (0..u64::BITS).map(|bit| 1 << bit).take_while(|lines| *lines < config.harness.lines)
        {
            let from = config.line(distance);
            let splices = config
                .targets
                .paths()
                .into_iter()
                .map(|roles| Some(Tamper::Splice { line, roles, from }));
            let splices: Vec<_> =
                if self.property == Property::Splice { splices.collect() } else { vec![None] };
            for splice in splices {
                let mut steps = vec![Step::write(line, 1), Step::write(from, 1), Step::Flush];
                steps.extend(splice.map(Step::attack));
                steps.extend([line, from].map(Step::read));
                self.sample(config, &steps)?;
            }
        }
        Ok(())
    }

    /// For each counter bit, replays a line from when its counter differed in that bit. Real writes
    /// reach the low bits, and a skip reaches any.
    pub(super) fn vary_each_counter_bit(&mut self) -> Result<(), Error> {
        if !matches!(self.property, Property::Replay | Property::PadUnique) {
            return Ok(());
        }
        for (level, field) in &self.machines.fields {
            for bit in field.bits.clone() {
                let is_sampled =
                    !self.is_done() && self.rng.below(Oracle::CASES) < self.share_of(Oracle::CASES);
                let skip = Skip { level: *level, bits: bit..bit + 1 };
                if is_sampled && let Some(config) = self.machines.skipping(skip, field) {
                    self.replay_across(&config, *level, 1)?;
                }
            }
        }
        let plain = &self.machines.plain;
        // One long run shows a pad that comes back after any gap.
        let is_for_pads = self.property == Property::PadUnique;
        let can_skip = self.machines.fields.iter().any(|(level, _)| *level == 0);
        let is_own_code =
            plain.harness.manifest().is_none_or(|manifest| manifest.has_own_protection());
        let longest = self.share_of(if is_own_code && (is_for_pads || !can_skip) {
            LONGEST_GAP
        } else {
            1024
        });
        let gaps = (0..u64::BITS).map(|bit| 1 << bit).take_while(|gap| *gap <= longest);
        for gap in gaps.filter(|gap| !is_for_pads || 2 * gap > longest) {
            self.replay_across(plain, 0, gap as u32)?;
            if !is_for_pads && 2 * gap < MAX_STEPS as u64 {
                self.replay_across(plain, 1, gap as u32)?;
            }
        }
        Ok(())
    }

    /// Advances a counter on `level` by `gap` steps, and puts back all that is beneath it.
    fn replay_across(
        &mut self,
        config: &Arc<TestConfig>,
        level: u8,
        gap: u32,
    ) -> Result<(), Error> {
        let line = config.line(0);
        let restore = Tamper::Restore {
            extent: Extent::Path { line, roles: beneath(level) },
            age: Age::Snapshot(1),
        };
        let mut steps = vec![Step::write(line, 1), Step::Flush, Step::Snapshot(1)];
        steps.extend(TestConfig::advance(level, line, gap));
        steps.extend([Step::Flush, Step::attack(restore), Step::read(line)]);
        self.play_directed(config, &steps).map(drop)
    }

    /// Rolls the whole store back by one write, and makes the subject drop all that it has cached.
    fn restore_everything(&mut self) -> Result<(), Error> {
        let config = &self.machines.plain;
        let line = config.line(0);
        let restore = Tamper::Restore { extent: Extent::Everything, age: Age::Snapshot(1) };
        let write = [Step::write(line, 1), Step::Flush];
        let mut steps = [&write[..], &[Step::Snapshot(1)], &write].concat();
        steps.extend([Step::attack(restore), Step::Flush, Step::read(line)]);
        self.play_directed(config, &steps).map(drop)
    }

    /// Rolls back each word of a node, with all that is beneath it, in case the node's tag leaves
    /// that word out.
    fn restore_each_word(&mut self) -> Result<(), Error> {
        let config = &self.machines.plain;
        // Our engine's own code tags whole nodes.
        let levels =
            if config.harness.layout().is_some() { 1 } else { config.targets.roles.levels() };
        for level in 0..levels {
            for line in (0..128).map_while(|slot| config.line_under(level, slot)) {
                for word in 0..8 {
                    let path = Extent::Path { line, roles: beneath(level) };
                    let word = Extent::Word { line, roles: Roles::of(Role::Tree(level)), word };
                    let restores = [path, word]
                        .map(|extent| Tamper::Restore { extent, age: Age::Snapshot(1) });
                    let mut steps = vec![
                        Step::write(line, 1),
                        Step::Flush,
                        Step::Snapshot(1),
                        Step::write(line, 1),
                        Step::Flush,
                    ];
                    steps.extend(restores.map(Step::attack));
                    steps.push(Step::read(line));
                    self.sample(config, &steps)?;
                }
            }
        }
        Ok(())
    }
}

/// The data, its MAC, and the levels below `level`.
fn beneath(level: u8) -> Roles {
    let node = Roles::of(Role::Tree(level));
    node.and_below().without(node)
}

/// Writes the first two lines, flips these bits of what is stored for the first, and reads it.
fn flips(config: &TestConfig, bits: &[(Roles, u32)]) -> Vec<Step> {
    let line = config.line(0);
    let writes = [Step::write(config.line(1), 1), Step::write(line, 1), Step::Flush];
    let flips = bits.iter().map(|&(roles, bit)| Step::attack(Tamper::Flip { line, roles, bit }));
    writes.into_iter().chain(flips).chain([Step::read(line)]).collect()
}
