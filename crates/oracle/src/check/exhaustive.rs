//! Every sequence of a few kinds of step, on three lines of the cramped machine.

use std::sync::Arc;

use sealmem_engine::LineAddr;

use super::search::Search;
use crate::execution::Execution;
use crate::generate::covers_nonces;
use crate::step::{Age, Data, Extent, RegionLine, Request, Step, Tamper};
use crate::test_config::TestConfig;
use crate::{Error, Oracle, Property};

/// The writes in a burst, which are enough to overflow the cramped machine's minor counters.
const BURST: u32 = 4;

impl Search<'_> {
    /// Tries every sequence of up to `depth` steps, shortest first. A sequence is not extended past
    /// a step that changed nothing or locked the memory.
    pub(super) fn try_every_sequence(&mut self, depth: u8) -> Result<(), Error> {
        let config = &self.machines.cramped;
        let alphabet = alphabet(config, self.property);
        let ending = ending(config, self.property);
        self.effort.alphabet = alphabet.len() as u64;
        for length in 1..=depth {
            self.extend(config, &mut Vec::new(), length.into(), &alphabet, &ending)?;
            if self.stops_at(length.into()) {
                break;
            }
            self.effort.depth = length;
        }
        Ok(())
    }

    /// Makes each attack while a dirty node waits to be written back through the victim's ancestors, for every level at
    /// which their paths join and every level up to which those ancestors have left the cache.
    pub(super) fn attack_write_backs(&mut self) -> Result<(), Error> {
        let config = &self.machines.cramped;
        let [line, _] = victim_and_neighbour(config);
        let attacks = alphabet(config, self.property)
            .into_iter()
            .filter(|step| matches!(step, Step::Tamper { .. }));
        let spans: Vec<_> =
            config.spans.iter().filter(|span| **span < config.harness.lines).collect();
        for attack in attacks {
            for (level, near) in spans.iter().enumerate() {
                for far in &spans[level..] {
                    let cousin = Step::write(config.line(**near), 1);
                    let mut steps = [Step::write(line, 1), Step::Flush].repeat(2);
                    steps.push(cousin);
                    steps.extend([Step::read(config.line(3 * **far)), attack]);
                    for then in [&[Step::Flush][..], &[cousin, Step::Flush]] {
                        self.play_directed(
                            config,
                            &[&steps[..], then, &ending(config, self.property)].concat(),
                        )?;
                    }
                }
            }
        }
        Ok(())
    }

    fn stops_at(&self, length: usize) -> bool {
        self.is_done() || length > Oracle::DEPTH.into() && self.is_out_of_time()
    }

    /// Tries every way to make `steps` as long as `length`.
    fn extend(
        &mut self,
        config: &Arc<TestConfig>,
        steps: &mut Vec<Step>,
        length: usize,
        alphabet: &[Step],
        ending: &[Step],
    ) -> Result<(), Error> {
        for step in alphabet {
            steps.push(*step);
            if steps.len() == length {
                self.effort.sequences += 1;
                self.play(config, &[steps, ending].concat())?;
            } else if !Execution::new(&config.harness, false)?.run(steps).is_dead_end() {
                self.extend(config, steps, length, alphabet, ending)?;
            }
            steps.pop();
            if self.stops_at(length) {
                break;
            }
        }
        Ok(())
    }
}

/// Line 0, and the nearest line under another leaf.
fn victim_and_neighbour(config: &TestConfig) -> [LineAddr; 2] {
    [config.line(0), config.line(config.spans[0].min(config.harness.lines - 1))]
}

/// Reads both lines. If `property` covers nonces it then writes each, which would repeat one that was lost.
fn ending(config: &TestConfig, property: Property) -> Vec<Step> {
    let lines = victim_and_neighbour(config);
    let mut steps = lines.map(Step::read).to_vec();
    if covers_nonces(property) {
        steps.extend(lines.map(|line| Step::write(line, 1)));
        steps.push(Step::Flush);
        steps.extend(lines.map(Step::read));
    }
    steps
}

/// The steps that sequences are made of. They use a victim line, its neighbour under another leaf,
/// and the farthest line.
fn alphabet(config: &TestConfig, property: Property) -> Vec<Step> {
    let [line, neighbour] = victim_and_neighbour(config);
    let far = config.last_line();
    let writes = [Step::write(line, 1), Step::write(line, BURST), Step::write(neighbour, 1)];
    let honest = writes.into_iter().chain([Step::read(line), Step::read(far), Step::Flush]);
    let odd_writes = [(line, Data::Same), (line, Data::Zeros), (neighbour, Data::Uniform)]
        .map(|(line, data)| Step::Write { request: Request::whole(line), times: 1, data });
    let is_about_data = matches!(property, Property::Secret | Property::FreshCiphertext);
    let honest = honest.chain(odd_writes.into_iter().filter(|_| is_about_data));
    let honest = honest.chain(config.harness.watches_fences().then_some(Step::Fence));

    // The last line that was written to each of the scheme's own regions.
    let newest =
        (0..config.harness.regions().len() as u8).map(|region| RegionLine { region, recent: 0 });
    let flips = config.targets.roles.without_regions().each().map(|roles| Tamper::Flip {
        line,
        roles,
        bit: 0,
    });
    let region_flips = newest.clone().map(|target| Tamper::FlipRegion { target, bit: 0 });
    let paths = || config.targets.paths().into_iter();
    let splices = paths().map(|roles| Tamper::Splice { line, roles, from: neighbour });
    let region_splices = newest.clone().map(|target| Tamper::SpliceRegion { target, from: 1 });
    let extents = paths().map(|roles| Extent::Path { line, roles });
    let extents = extents.chain(newest.map(Extent::RegionLine));
    let restores = extents.map(|extent| Tamper::Restore { extent, age: Age::Back(1) });
    let tampers: Vec<_> = match property {
        Property::Spoof => flips.chain(region_flips).collect(),
        Property::Splice => splices.chain(region_splices).collect(),
        Property::Replay | Property::PadUnique => restores.collect(),
        // A region is often read only by recovery.
        Property::Rollback => restores.chain(region_flips).collect(),
        _ => Vec::new(),
    };
    let cuts: &[_] = match property {
        Property::Crash => &[None, Some(0), Some(1), Some(2)],
        Property::Rollback => &[None],
        Property::PadUnique if config.harness.claims(Property::Crash) => &[None],
        _ => &[],
    };
    let tampers = tampers.into_iter().map(|tamper| Step::Tamper { tamper, after: None });
    honest.chain(tampers).chain(cuts.iter().map(|&after| Step::Crash { after })).collect()
}
