//! The machines that a subject is put on: three fixed ones, and any number that are drawn.

use std::sync::Arc;

use sealmem_engine::{Counters, LINE_BYTES, PAGE_BYTES, Size};
use sealmem_settings::MemoryKey;

use crate::execution::Execution;
use crate::machine::Harness;
use crate::rng::SeededRng;
use crate::setup::{self, Setup};
use crate::skip::{Field, Skip};
use crate::step::Step;
use crate::subject::Design;
use crate::test_config::TestConfig;
use crate::{Error, Subject};

/// The size of the plain machine, which gives three or four levels in memory under the usual
/// arities.
const PLAIN_BYTES: u64 = 2 << 20;
const LARGEST_BYTES: u64 = 16 << 40;
/// The largest memory whose power is cut, since a scheme's own recovery may take time for every
/// node, written or not.
const LARGEST_CRASHED_BYTES: u64 = 256 << 20;
/// So many machines are drawn in search of one that the subject fits.
const DRAWS: usize = 6;

/// The machines that one subject is tested on. A black box is the same on all of them.
pub(crate) struct Machines<'a> {
    pub(crate) subject: &'a Subject,
    /// A cache of four lines, minors of two bits, and the scheme's stress values.
    pub(crate) cramped: Arc<TestConfig>,
    /// The scheme as it is, but for its size and its cache.
    pub(crate) plain: Arc<TestConfig>,
    /// The same, with as much memory as it can have.
    pub(crate) largest: Arc<TestConfig>,
    /// The fields that counters on each level can [skip](Skip) through, lowest level first.
    pub(crate) fields: Vec<(u8, Field)>,
    largest_crashed_bytes: u64,
}

impl<'a> Machines<'a> {
    pub(crate) fn new(subject: &'a Subject, seed: u64) -> Result<Self, Error> {
        let plain_of = |bytes| fit(subject, base(bytes, 1024, 8, seed), false);
        // The memory grows if a setting needs a taller tree.
        let sizes = || std::iter::successors(Some(PLAIN_BYTES), |bytes| Some(bytes * 8)).take(7);
        let plain = match sizes().find_map(|bytes| plain_of(bytes).ok()) {
            Some(plain) => plain,
            None => plain_of(PLAIN_BYTES)?,
        };
        let plain = Arc::new(plain);
        let mut machines = Self {
            subject,
            cramped: plain.clone(),
            largest: plain.clone(),
            largest_crashed_bytes: plain.size_bytes(),
            plain,
            fields: Vec::new(),
        };
        if machines.plain.harness.layout().is_none() {
            return Ok(machines);
        }
        if !machines.scans_memory_in_recovery(seed) {
            machines.largest_crashed_bytes =
                machines.largest_crashed_bytes.max(LARGEST_CRASHED_BYTES);
        }
        let mut cramped = base(machines.plain.size_bytes(), 256, 4, seed);
        narrow(&mut cramped, 2, 1);
        machines.cramped = machines.fit(cramped, true).unwrap_or(machines.cramped.clone());
        let mut large = (0..8).map(|step| base(LARGEST_BYTES >> (3 * step), 1024, 8, seed));
        machines.largest =
            large.find_map(|setup| machines.fit(setup, false)).unwrap_or(machines.largest.clone());
        machines.fields = machines.find_fields();
        Ok(machines)
    }

    /// A machine of its own for some runs. If they are `for_crashes`, it is one whose power can be cut anywhere.
    pub(crate) fn draw(&self, rng: &mut SeededRng, for_crashes: bool) -> Arc<TestConfig> {
        let draws = if self.plain.harness.layout().is_some() { DRAWS } else { 0 };
        let mut drawn = (0..draws).filter_map(|_| self.draw_once(rng, for_crashes));
        drawn
            .find(|config| config.may_crash || !for_crashes)
            .unwrap_or_else(|| self.cramped.clone())
    }

    /// The plain machine, or a taller one if that lacks the level, on which `skip` takes `field` near a limit.
    pub(crate) fn skipping(&self, skip: Skip, field: &Field) -> Option<Arc<TestConfig>> {
        let setup = self.having(skip.level).harness.setup.clone();
        self.fit_skipping(setup, skip, field)
    }

    /// The plain machine if it has a whole node on `level`, and else the largest.
    pub(crate) fn having(&self, level: u8) -> &Arc<TestConfig> {
        let span = self.plain.spans.get(usize::from(level));
        if span.is_some_and(|span| *span <= self.plain.harness.lines) {
            &self.plain
        } else {
            &self.largest
        }
    }

    /// Each format of counters that the scheme has, with the lowest level that has it. One in the leaves is given again
    /// if it is also above them, since other code deals with its overflows there.
    pub(crate) fn formats(&self) -> Vec<(u8, &Counters)> {
        let Some(design) = self.largest.harness.layout().and_then(|layout| layout.design()) else {
            return Vec::new();
        };
        let levels = 0..=design.geometry.root_level();
        let mut formats: Vec<_> =
            levels.filter_map(|level| Some((level, design.counters_at(level.into())?))).collect();
        formats.dedup_by_key(|(level, counters)| (*level == 0, format!("{counters} {counters:?}")));
        formats
    }

    fn draw_once(&self, rng: &mut SeededRng, for_crashes: bool) -> Option<Arc<TestConfig>> {
        let most = rng.weighted(&[(2, 256 << 10), (5, 16 << 20), (3, LARGEST_BYTES)]);
        let most = if for_crashes { most.min(self.largest_crashed_bytes) } else { most };
        let fewest = if most > 256 << 10 { 64 } else { 1 };
        let mut pages = fewest * rng.power_of_two(most / PAGE_BYTES / fewest);
        // Its last node on each level is then partly filled.
        if rng.chance(35) {
            pages = pages / 2 + rng.log_uniform(pages / 2);
        }
        let most_lines = rng.weighted(&[(6, 8), (3, 64), (1, 4096)]);
        let lines = rng.power_of_two(most_lines);
        let ways = rng.power_of_two(lines.min(16));
        let sets = lines / ways + u64::from(rng.chance(15));
        let mut setup =
            base(pages * PAGE_BYTES, sets * ways * LINE_BYTES as u64, ways, rng.below(1000));
        setup.is_observed = for_crashes || rng.chance(80);

        let extras = [
            (10, "metadata_cache.replacement", rng.pick(&["fifo", "random"])),
            (10, "mac.cache", rng.pick(&["64B", "256B", "4KiB"])),
            (10, "tree.verify_old_data", "true"),
            (40, setup::DEFERRED, rng.pick(&["0", "1", "2", "32"])),
        ];
        for (percent, key, value) in extras {
            if rng.chance(percent) {
                setup.set(key, value);
            }
        }
        if !self.fields.is_empty() && rng.chance(15) {
            let (level, field) = rng.pick(&self.fields);
            let end = rng.pick(&field.ends().collect::<Vec<_>>());
            return self.fit_skipping(setup, Skip { level, bits: field.bits.start..end }, &field);
        }
        if rng.chance(40) {
            narrow(&mut setup, rng.pick(&[2, 3, 4, 4]), rng.pick(&[0, 1, 4, 16]));
        }
        self.fit(setup, rng.chance(65))
    }

    /// The subject on `setup`, unless it does not fit, or claims other properties there.
    fn fit(&self, setup: Setup, is_stressed: bool) -> Option<Arc<TestConfig>> {
        let mut config = fit(self.subject, setup, is_stressed).ok()?;
        config.may_crash =
            config.harness.setup.is_observed && config.size_bytes() <= self.largest_crashed_bytes;
        (config.harness.claims == self.plain.harness.claims).then(|| Arc::new(config))
    }

    fn fit_skipping(&self, mut setup: Setup, skip: Skip, field: &Field) -> Option<Arc<TestConfig>> {
        let level = skip.level;
        setup.skip = Some(skip);
        let mut config = Arc::unwrap_or_clone(self.fit(setup, false)?);
        config.line_under(level, 0)?;
        config.steps_to_carry = field.steps_to_carry;
        // A stop-loss or a log counts on steps of one.
        let manifest = config.harness.manifest()?;
        let searches = manifest.recovery.as_ref().is_some_and(|recovery| recovery.stop_loss > 1);
        config.may_crash &=
            !searches && manifest.regions.is_empty() && manifest.registers.is_empty();
        Some(Arc::new(config))
    }

    /// The [fields](Self::fields) of the format on `level`, which may be that of a lower one.
    pub(crate) fn fields_on(&self, level: u8) -> impl Iterator<Item = &Field> {
        let lowest = self.formats().into_iter().map(|(own, _)| own).rfind(|own| *own <= level);
        self.fields.iter().filter(move |(own, _)| Some(*own) == lowest).map(|(_, field)| field)
    }

    /// The counter fields that a skip can fill. A scheme that counts its writes, whether or not it
    /// says so, fails even a short skip, and so gets none.
    fn find_fields(&self) -> Vec<(u8, Field)> {
        let policy = self.plain.harness.manifest().and_then(|manifest| manifest.policy());
        if policy.is_none_or(|policy| policy.durability().is_summed) {
            return Vec::new();
        }
        let takes_a_skip = |(level, field): &(u8, Field)| {
            let skip = Skip { level: *level, bits: field.bits.start..field.bits.start + 2 };
            self.skipping(skip, field).is_some_and(|config| {
                let line = config.line(0);
                let mut steps = TestConfig::advance(*level, line, 3);
                steps.extend([Step::Flush, Step::read(line)]);
                Execution::new(&config.harness, false)
                    .is_ok_and(|mut control| control.run(&steps).goes_on())
            })
        };
        let fields = self.formats().into_iter().flat_map(|(level, counters)| {
            Field::all_of(counters.format()).into_iter().map(move |field| (level, field))
        });
        fields.filter(takes_a_skip).collect()
    }

    /// Whether a recovery fetches twice as much in a memory that is eight times as large, though as little is written.
    fn scans_memory_in_recovery(&self, seed: u64) -> bool {
        let work = |config: &TestConfig| {
            let steps =
                [Step::write(config.line(0), 1), Step::Crash { after: None }, Step::Recover];
            Some(Execution::new(&config.harness, false).ok()?.run(&steps).work())
        };
        let larger =
            fit(self.subject, base(8 * self.plain.size_bytes(), 1024, 8, seed), false).ok();
        larger
            .as_ref()
            .and_then(work)
            .zip(work(&self.plain))
            .is_none_or(|(larger, plain)| larger > 2 * plain)
    }
}

fn base(size_bytes: u64, cache_bytes: u64, cache_ways: u64, seed: u64) -> Setup {
    let mut setup = Setup::default();
    setup.seed = seed;
    setup.eavesdrops = true;
    setup.set(setup::MEMORY_SIZE, Size(size_bytes));
    setup.set(setup::CACHE_SIZE, Size(cache_bytes));
    setup.set(setup::CACHE_WAYS, cache_ways);
    setup
}

/// Makes a few requests overflow counters and fill queues.
fn narrow(setup: &mut Setup, minor_bits: u32, queue_entries: u16) {
    setup.set(setup::MINOR_BITS, minor_bits);
    setup.set(setup::TREE_MINOR_BITS, minor_bits);
    setup.set(setup::QUEUE_ENTRIES, queue_entries);
    setup.set(setup::QUEUE_NODE_ENTRIES, queue_entries);
}

/// `subject` on `setup`, with its [stress values](sealmem_engine::Parameter::stress) if it `is_stressed`. The set-up gets
/// those and the user's keys, so that a script has them.
pub(crate) fn fit(
    subject: &Subject,
    mut setup: Setup,
    is_stressed: bool,
) -> Result<TestConfig, Error> {
    let Design::Scheme { scheme, settings } = &subject.design else {
        return TestConfig::new(Harness::new(subject, &setup)?);
    };
    for (key, value) in settings.given().filter(|(key, _)| MemoryKey::named(key).is_some()) {
        setup.set(key, value);
    }
    if settings.get(setup::CACHE_SIZE).is_none() {
        // The user's ways may be more than this cache has lines.
        let set_bytes = setup.count(setup::CACHE_WAYS).unwrap_or(1) * LINE_BYTES as u64;
        let cache_bytes = setup.size(setup::CACHE_SIZE).unwrap_or(set_bytes);
        setup.set(setup::CACHE_SIZE, Size(cache_bytes.next_multiple_of(set_bytes)));
    }

    let mut harness = Harness::new(subject, &setup)?;
    let parameters = harness.manifest().map(|manifest| manifest.parameters.clone());
    for parameter in parameters.unwrap_or_default() {
        if let Some(value) = settings.get(parameter.key).or(scheme.value(parameter.key)) {
            harness.setup.set(parameter.key, value);
        } else if let Some(value) = parameter.stress.filter(|_| is_stressed) {
            let mut setup = harness.setup.clone();
            setup.set(parameter.key, value);
            // The value is left out if it does not fit this machine, or would change what is on trial.
            if let Ok(stressed) = Harness::new(subject, &setup)
                && stressed.claims == harness.claims
            {
                harness = stressed;
            }
        }
    }
    TestConfig::new(harness)
}
