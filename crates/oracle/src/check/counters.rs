//! Searching a counter format alone. A step of a bare node costs far less than a write, so this gets through all
//! slots, many overflows and the limit of each field.

use std::ops::Range;

use rustc_hash::FxHashSet;
use sealmem_engine::integrity_tree::{Advance, CounterFormat};
use sealmem_engine::{Counters, Family, Line, Nonce};

use super::search::Search;
use crate::rng::{SeededRng, length_of_run};
use crate::script::{MAX_STEPS, MAX_WRITES};
use crate::skip::{Field, Skip};
use crate::step::Step;
use crate::test_config::TestConfig;
use crate::{Error, Property};

/// How many random steps are spread over the slots of one format.
const STEPS: u64 = 120_000;
/// How often all of a node's counters are checked. A plain step should leave the others alone, but
/// checking that costs more than the step.
const STEPS_PER_FULL_CHECK: u64 = 32;
/// How far the first counter is driven alone, which is enough to wrap a field of 16 bits. The drive
/// is shorter if skips reach the limit.
const LONGEST_DRIVE: u64 = 70_000;

/// One node, and all that it has been through.
struct NodeRun<'a> {
    format: &'a dyn CounterFormat,
    is_ordered: bool,
    /// Whether the last word of its line goes to its tag.
    has_tag_inside: bool,
    node: Line,
    counters: Vec<Option<u64>>,
    /// Each slot with each value that it has had, unless the format is ordered.
    used: FxHashSet<(usize, u64)>,
    /// Its steps, as a slot and how many times in a row.
    history: Vec<(usize, u32)>,
    steps: u64,
}

/// Why a drive ends early.
enum DriveEnd {
    Exhausted,
    /// A counter is not fresh. The text says how.
    Stale(String),
    /// The node has lost a counter that some line is encrypted under. The text says how.
    Lost(String),
}

impl<'a> NodeRun<'a> {
    fn new(format: &'a dyn CounterFormat, has_tag_inside: bool) -> Self {
        let node = format.blank();
        Self {
            format,
            is_ordered: format.is_ordered(),
            has_tag_inside,
            node,
            counters: (0..format.arity()).map(|slot| format.counter(&node, slot)).collect(),
            used: FxHashSet::default(),
            history: Vec::new(),
            steps: 0,
        }
    }

    fn advance(&mut self, slot: usize) -> Result<(), DriveEnd> {
        match self.history.last_mut() {
            Some((last, times)) if *last == slot => *times += 1,
            _ => self.history.push((slot, 1)),
        }
        self.steps += 1;
        let before = self.node;
        let advance = self.format.advance(&mut self.node, slot);
        let all = 0..self.counters.len();
        let own = slot..slot + 1;
        let is_due = advance != Advance::Stepped || self.steps.is_multiple_of(STEPS_PER_FULL_CHECK);
        self.check_unchanged(&before, if is_due { all.clone() } else { own.clone() })?;
        if advance == Advance::Exhausted {
            return Err(DriveEnd::Exhausted);
        }
        for other in if advance == Advance::Stepped { own } else { all } {
            let new = self.format.counter(&self.node, other);
            let old = std::mem::replace(&mut self.counters[other], new);
            if other == slot || new != old {
                self.check_fresh(other, old, new)?;
            }
        }
        if self.has_tag_inside && self.node.word(7) != 0 {
            return Err(DriveEnd::Lost(
                "sets a bit in the last word, which its `bits` leaves to the tag".to_owned(),
            ));
        }
        Ok(())
    }

    /// No counter among `slots` of `node` may have changed since it last advanced or overflowed.
    fn check_unchanged(&self, node: &Line, mut slots: Range<usize>) -> Result<(), DriveEnd> {
        let Some(slot) =
            slots.find(|slot| self.format.counter(node, *slot) != self.counters[*slot])
        else {
            return Ok(());
        };
        let change = change(slot, self.counters[slot], self.format.counter(node, slot));
        Err(DriveEnd::Lost(format!("{change} as another advances, and reports no overflow")))
    }

    fn check_fresh(
        &mut self,
        slot: usize,
        old: Option<u64>,
        new: Option<u64>,
    ) -> Result<(), DriveEnd> {
        let is_fresh = match new {
            Some(new) if new > Nonce::MAX_COUNTER => return Err(DriveEnd::Exhausted),
            Some(_) if self.is_ordered => new > old,
            Some(value) => self.used.insert((slot, value)),
            None => false,
        };
        if is_fresh {
            Ok(())
        } else {
            Err(DriveEnd::Stale(format!("{}, which is not fresh", change(slot, old, new))))
        }
    }

    /// Repeats the drive with a full check after every step, to find the exact step at which it
    /// `ended`.
    fn repeat_with_every_check(&self, ended: DriveEnd) -> (Self, DriveEnd) {
        let mut exact = Self::new(self.format, self.has_tag_inside);
        let mut slots =
            self.history.iter().flat_map(|&(slot, times)| (0..times).map(move |_| slot));
        let result = slots.try_for_each(|slot| {
            exact.advance(slot)?;
            exact.check_unchanged(&exact.node, 0..exact.counters.len())
        });
        (exact, result.err().unwrap_or(ended))
    }

    /// Checks that the format's whole-page methods agree with its slot-by-slot ones.
    fn check_page(&self) -> Result<(), DriveEnd> {
        let page = self.format.page(&self.node).filter(|_| self.counters.len() == 64);
        if page.is_some_and(|page| !page.map(Some).eq(&self.counters[..])) {
            return Err(DriveEnd::Lost(
                "leaves a node for which `page` differs from `counter`".to_owned(),
            ));
        }
        let Some(stepped) = self.format.step_page(&self.node).filter(|_| self.counters.len() == 64)
        else {
            return Ok(());
        };
        let mut node = self.node;
        if (0..64).all(|slot| self.format.advance(&mut node, slot) == Advance::Stepped)
            && node == stepped
        {
            return Ok(());
        }
        Err(DriveEnd::Lost("leaves a node for which `step_page` differs from `advance`".to_owned()))
    }

    /// Takes about `length` steps, in stretches that each have their own slots and their own order.
    fn walk_at_random(&mut self, rng: &mut SeededRng, length: u64) -> Result<(), DriveEnd> {
        let arity = self.counters.len();
        let stretches = rng.log_uniform(4);
        for _ in 0..stretches {
            let count = if rng.chance(30) { arity } else { rng.log_uniform(arity as u64) as usize };
            let slots =
                if rng.chance(30) { (0..count).collect() } else { rng.sample(arity, count) };
            let order = rng.below(4);
            let hot = rng.pick(&slots);
            let burst = if rng.chance(60) { 1 } else { rng.log_uniform(length) };
            let mut slot = hot;
            for step in 0..length / stretches {
                let turn = (step / burst) as usize;
                if step.is_multiple_of(burst) {
                    slot = match order {
                        0 => slots[turn % count],
                        1 => rng.pick(&slots),
                        // Each is touched once, and then one is hot.
                        2 => slots.get(turn).copied().unwrap_or(hot),
                        _ => slots[rng.log_uniform(count as u64) as usize - 1],
                    };
                }
                self.advance(slot)?;
                if step.is_multiple_of(STEPS_PER_FULL_CHECK) {
                    self.check_page()?;
                }
            }
        }
        self.check_unchanged(&self.node, 0..arity)
    }
}

fn change(slot: usize, old: Option<u64>, new: Option<u64>) -> String {
    let name = |counter: Option<u64>| {
        counter.map_or("never written".to_owned(), |value| value.to_string())
    };
    format!("takes the counter in slot {slot} from {} to {}", name(old), name(new))
}

/// Where a drive starts: at a blank node, or after a skip to one end of a field.
type Start<'a> = Option<(Skip, &'a Field)>;

impl Search<'_> {
    pub(super) fn search_formats(&mut self) -> Result<(), Error> {
        if !matches!(self.property, Property::Correct | Property::PadUnique) {
            return Ok(());
        }
        for (level, counters) in self.machines.formats() {
            let fields = Field::all_of(counters.format());
            let mut starts = vec![None];
            for field in &fields {
                let skip = |end| Some((Skip { level, bits: field.bits.start..end }, field));
                starts.extend(field.ends().map(skip));
            }
            self.search_format(level, counters, &starts)?;
        }
        Ok(())
    }

    fn search_format(
        &mut self,
        level: u8,
        counters: &Counters,
        starts: &[Start<'_>],
    ) -> Result<(), Error> {
        let design = self.machines.largest.harness.layout().and_then(|layout| layout.design());
        let has_tags = design.is_some_and(|design| matches!(design.family, Family::Counters(_)));
        let has_tag_inside =
            has_tags && !matches!(counters, Counters::Lfsr) && !counters.fills_line();
        let arity = counters.format().arity() as u64;
        let end = self.share_of(STEPS);
        let mut walked = 0;

        for number in 0.. {
            // The first counter alone goes from each start, and then drives of every length go at random.
            let is_alone = number < starts.len();
            if self.is_done() || walked > end {
                break;
            }
            let start = match starts.get(number) {
                Some(start) => start.clone(),
                None => self.rng.pick(starts).filter(|_| self.rng.chance(25)),
            };
            let format = start.as_ref().map_or(counters.clone(), |(skip, _)| skip.over(counters));
            let mut drive = NodeRun::new(format.format(), has_tag_inside);
            let alone = match &start {
                Some((_, field)) if is_alone => 2 * u64::from(field.steps_to_carry) + 4,
                Some(_) => 2,
                None if is_alone && starts.len() == 1 => self.share_of(LONGEST_DRIVE),
                None if is_alone => self.share_of(LONGEST_DRIVE) / 16,
                None => 0,
            };
            let length = if is_alone { 0 } else { arity * length_of_run(number as u64) };
            let ended = (0..alone)
                .try_for_each(|_| drive.advance(0))
                .and_then(|()| drive.walk_at_random(&mut self.rng, length));
            self.effort.advances += drive.steps;
            walked += length;

            let (drive, ended) = match ended {
                Ok(()) | Err(DriveEnd::Exhausted) => continue,
                Err(ended) => drive.repeat_with_every_check(ended),
            };
            let (is_stale, problem) = match ended {
                DriveEnd::Exhausted => continue,
                DriveEnd::Stale(problem) => (true, problem),
                DriveEnd::Lost(problem) => (false, problem),
            };
            let skipped = start.as_ref().map_or(String::new(), |(skip, _)| {
                format!(
                    " with bits {} to {} set, as many writes would leave them,",
                    skip.bits.start,
                    skip.bits.end - 1
                )
            });
            let defect = format!(
                "Driven alone,{skipped} the format {counters} of level {level} {problem}, by step {}.",
                drive.steps
            );
            self.play_as_script(level, start, &drive.history)?;
            if is_stale {
                self.report_defect(Property::PadUnique, defect.clone());
            }
            // The engine locks when an ordered counter goes back, and repeats a pad when another comes back.
            if !is_stale || drive.is_ordered {
                self.report_defect(Property::Correct, defect);
            }
            break;
        }
        Ok(())
    }

    /// Plays the requests that take a node of `level` through `history`, if a script has room for them.
    fn play_as_script(
        &mut self,
        level: u8,
        start: Start<'_>,
        history: &[(usize, u32)],
    ) -> Result<(), Error> {
        let config = match start {
            Some((skip, field)) => self.machines.skipping(skip, field),
            None => Some(self.machines.having(level).clone()),
        };
        let Some(config) = config else { return Ok(()) };
        let mut steps = Vec::new();
        for &(slot, times) in history {
            let Some(line) = config.line_under(level, slot) else { return Ok(()) };
            steps.extend(TestConfig::advance(level, line, times));
        }
        steps.push(Step::Flush);
        steps.extend((0..).map_while(|slot| config.line_under(level, slot)).map(Step::read));
        let requests: u64 = steps.iter().map(|step| step.lines_served()).sum();
        if steps.len() <= MAX_STEPS && requests <= MAX_WRITES {
            self.play_directed(&config, &steps)?;
        }
        Ok(())
    }
}
