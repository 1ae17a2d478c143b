//! The machines of a proof.

use sealmem_engine::{Counters, LineAddr, Size, TagSite};

use crate::generate::fit;
use crate::setup::{self, Setup};
use crate::subject::Design;
use crate::test_config::TestConfig;
use crate::{Property, Subject};

/// The largest region that a proof allows, since the adversary has a choice for each line that is
/// fetched.
const MOST_REGION_LINES: u64 = 64;
/// The keys that keep a machine tiny.
const OWN_KEYS: [&str; 9] = [
    setup::MEMORY_SIZE,
    setup::CACHE_SIZE,
    setup::CACHE_WAYS,
    setup::MINOR_BITS,
    setup::QUEUE_ENTRIES,
    setup::QUEUE_NODE_ENTRIES,
    "counters.format",
    "tree.levels",
    "mac.cache",
];

/// A machine, and the lines of it that are used.
pub(super) struct TinyMachine {
    pub(super) config: TestConfig,
    pub(super) written: Vec<LineAddr>,
    pub(super) read: Vec<LineAddr>,
}

/// The machines of `subject`, or why it has none. There are several, since one that covered them
/// all would have millions of states.
pub(super) fn machines(subject: &Subject) -> Result<Vec<TinyMachine>, String> {
    let wide = machine(subject, false)?;
    let deep = machine(subject, true)?;
    let [first, neighbour] = [0, 1].map(LineAddr::from_number);
    let cousin = |config: &TestConfig| config.line(config.spans[0].min(config.harness.lines / 2));
    let pair = vec![first, cousin(&wide)];

    // A read under another parent pushes that of the pair out of the cache.
    let read = vec![first, cousin(&wide), wide.last_line()];
    let mut machines = vec![TinyMachine {
        written: pair.clone(),
        read,
        config: TestConfig { may_crash: false, ..wide.clone() },
    }];
    if wide.harness.claims(Property::Crash) {
        machines.push(TinyMachine { written: pair.clone(), read: pair, config: wide });
    }
    machines.push(TinyMachine {
        written: vec![first],
        read: vec![first, neighbour, cousin(&deep)],
        config: deep,
    });
    Ok(machines)
}

/// `subject` with one page, leaves of two counters and a cache of a few nodes. A counter takes one step, or if the machine
/// `is_deep` two or three.
fn machine(subject: &Subject, is_deep: bool) -> Result<TestConfig, String> {
    let Design::Scheme { scheme, settings } = &subject.design else {
        return Err("a black box does not show its state".to_owned());
    };
    if let Some(key) = OWN_KEYS.iter().find(|key| settings.get(key).is_some()) {
        return Err(format!("the tiny machines have a {key} of their own; leave that key out"));
    }
    let mut setup = Setup::default();
    setup.set(setup::MEMORY_SIZE, Size(4096));
    setup.set(setup::CACHE_SIZE, Size(if is_deep { 128 } else { 192 }));
    setup.set(setup::CACHE_WAYS, if is_deep { 2 } else { 3 });
    setup.set(setup::QUEUE_ENTRIES, 1);
    setup.set(setup::QUEUE_NODE_ENTRIES, 1);
    setup.set(setup::DEFERRED, 1);
    if let Some(parts) = scheme.parts() {
        let narrowed = narrowed(&parts.counters)?;
        setup.set("counters.format", if is_deep { narrowed } else { "mono:2x1" });
        setup.set("tree.levels", 2);
    }
    let mut config = fit(subject, setup, true)
        .map_err(|error| format!("it does not fit the tiny machine ({error})"))?;
    config.harness.is_near_limits = true;

    let harness = &config.harness;
    let Some(layout) = harness.layout() else { return Ok(config) };
    let problem = if layout.manifest().has_own_protection() {
        "a data path of its own does not show its state"
    } else if layout.macs().is_some_and(|macs| macs.site() == TagSite::Tree) {
        "a script cannot attack the path of a line's MAC apart from that of its counter"
    } else if layout.design().is_some_and(|design| design.side_band_nodes() > 0) {
        "a script cannot attack a node apart from its tag in the side band"
    } else if harness
        .regions()
        .iter()
        .any(|region| region.lines.end - region.lines.start > MOST_REGION_LINES)
    {
        "it has a region of more than 64 lines; give that a stress value"
    } else {
        return Ok(config);
    };
    Err(problem.to_owned())
}

/// A format with the same rule for overflows, which is exhausted after two or three writes to a line.
fn narrowed(counters: &Counters) -> Result<&'static str, String> {
    let name = counters.to_string();
    match counters {
        Counters::Split(_) if name.starts_with("summed") => Ok("summed:2x1+2"),
        Counters::Split(_) if name.starts_with("sparse") => Ok("sparse:2x1+1"),
        Counters::Split(_) => Ok("split:2x1+1"),
        Counters::Lfsr | Counters::LfsrRow | Counters::Monolithic(_) => Ok("mono:2x2"),
        _ => Err(format!("its own format {name} cannot be narrowed")),
    }
}
