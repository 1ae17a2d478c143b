//! The bandwidth and the latency of the tree alone, against a lazy tree.

use std::collections::BTreeMap;

use sealmem_charts::{Bars, Lines, Scale, Series};
use sealmem_engine::integrity_tree::Tree;
use sealmem_engine::{Backend, Bus, Direction, Event, LINE_BYTES, Line, LineAddr, PAGE_BYTES};
use sealmem_timing::{ArrivalCycle, Phase, Timer};

use crate::claim::{Claim, Trend, times};
use crate::context::Context;
use crate::{Error, Experiment, results};

/// The subsystem has no counter cache, so an update is answered once the tree has it.
const SUBSYSTEM: &str =
    "machine=fpga-small metadata_cache.write_through=true scheme=bmt-lazy,hmt-paper,hmt";
/// What charts call those schemes.
const SCHEMES: [&str; 3] = ["bmt-lazy", super::PUBLISHED, "hmt"];
const LAZY: usize = 0;
const HMT: usize = 1;
const HERTZ: f64 = 200e6;
const BLOCKS: u64 = 512;
/// In counter blocks.
const STRIDES: [u64; 9] = [1, 2, 4, 8, 16, 32, 64, 128, 256];
/// The cycle of the first measured request, by which a warm-up has left no work.
const LONG_AFTER: u64 = 100_000;

/// A request to verify or to update a counter block.
type Access = (Direction, u64);

pub(super) fn bandwidth(context: &Context) -> Result<Experiment, Error> {
    let method = "The tree alone on the machine fpga-small, asked for counter blocks a stride of 1 to 256 \
                  apart, round and round. This and all below judge hmt-paper, which is UNSOUND; the charts \
                  also show the sound hmt. As in the paper, bmt-lazy has a serial controller that \
                  prefetches, and the others the dataflow one. The paper gives no latencies, so one unit \
                  of 160 cycles a hash for each stage is our guess.";
    let mut figure = Experiment::new("Figure 8", method);
    for (direction, gain, by_stride, title) in [
        (Direction::Read, 7.0, Claim::new("falls", Trend::Below), "Read bandwidth by stride"),
        (Direction::Write, 5.0, Claim::new("constant", Trend::Level), "Write bandwidth by stride"),
    ] {
        let kind = name_of(direction);
        let rates = rates_by_stride(context, direction, "")?;
        let with_more_units = rates_by_stride(context, direction, "controller.hash_units=4")?;
        let explain = |ratio: fn(&[Vec<f64>]) -> f64| {
            let slowest = rates.iter().map(|rates| rates[HMT]).fold(f64::INFINITY, f64::min);
            format!(
                "At its slowest stride, hmt-paper serves a request every {:.0} cycles. With four \
                 hash units in place of one, the ratio is {}.",
                LINE_BYTES as f64 * HERTZ / slowest / 1e6,
                times(ratio(&with_more_units))
            )
        };
        let what = format!("best {kind} bandwidth over bmt-lazy's");
        figure
            .compare(what, Claim::ratio(gain).up_to(), best_gain(&rates))
            .explain(explain(best_gain));
        let what = format!("{kind} bandwidth, stride of 8 over 1");
        figure.compare(what, by_stride, stride_effect(&rates)).explain(explain(stride_effect));

        let mut curves = Vec::new();
        for (scheme, name) in SCHEMES.into_iter().enumerate() {
            let rates = rates.iter().map(|rates| rates[scheme]);
            curves.push(Series::of_scheme(name, (0..).map(f64::from).zip(rates)));
        }
        let strides = Scale::Names(STRIDES.map(|stride| stride.to_string()).into());
        figure.chart(
            title,
            Lines::new(
                ("stride (counter blocks)", strides),
                ("bandwidth (MB/s)", Scale::Linear),
                curves,
            ),
        );
    }
    Ok(figure)
}

/// For each stride, each scheme's megabytes a second.
fn rates_by_stride(
    context: &Context,
    direction: Direction,
    keys: &str,
) -> Result<Vec<Vec<f64>>, Error> {
    let requests = context.scale(10_000, 1_000);
    let rate =
        |timer: &Timer| (requests * LINE_BYTES as u64) as f64 * HERTZ / timer.cycles() as f64 / 1e6;
    let mut rates = Vec::new();
    for stride in STRIDES {
        context.stop_if_interrupted()?;
        let accesses = Vec::from_iter((0..requests).map(|at| (direction, at * stride % BLOCKS)));
        rates.push(time_trees(keys, &[], &accesses)?.iter().map(rate).collect());
    }
    Ok(rates)
}

fn best_gain(rates: &[Vec<f64>]) -> f64 {
    results::greatest(&Vec::from_iter(rates.iter().map(|rates| rates[HMT] / rates[LAZY])))
}

/// HMT's bandwidth at a stride of eight counter blocks, over that at a stride of one.
fn stride_effect(rates: &[Vec<f64>]) -> f64 {
    rates[3][HMT] / rates[0][HMT]
}

pub(super) fn latency() -> Result<Experiment, Error> {
    let method = "One request, long after a read that cached its ancestors from some level up. Our top node \
                  is always on chip, so the paper's mt2 is our miss at every level, and nothing waits for \
                  that node as the paper's lazy controller does. Refresh is off, since one request would \
                  meet it by chance.";
    let mut experiment = Experiment::new("Section VIII-B", method);
    for (direction, title) in [
        (Direction::Read, "Read latency by hit level"),
        (Direction::Write, "Write latency by hit level"),
    ] {
        let kind = name_of(direction);
        let latency = |timer: &Timer| match direction {
            Direction::Read => timer.measured().reads.mean().unwrap_or(f64::NAN),
            Direction::Write => timer.measured().writes.mean().unwrap_or(f64::NAN),
        };
        let cases = [
            ("mt0", 1, Claim::new("above 1x", Trend::Above)),
            ("mt1", 8, Claim::new("above 1x", Trend::Above)),
            ("all miss", 64, Claim::ratio(4.5)),
        ];
        let mut names = Vec::new();
        let mut by_case = Vec::new();
        for (case, block, claim) in cases {
            let timers =
                time_trees("device.refi_ns=0", &[(Direction::Read, 0)], &[(direction, block)])?;
            let cycles = Vec::from_iter(timers.iter().map(latency));
            let lazy = cycles[LAZY];
            let hmt = cycles[HMT];
            let what = format!("{kind} latency of bmt-lazy over hmt-paper's, {case}");
            experiment
                .compare(what, claim, lazy / hmt)
                .explain(format!("They take {lazy:.0} and {hmt:.0} cycles."));
            names.push(case);
            by_case.push(cycles);
        }
        let series = SCHEMES.into_iter().enumerate().map(|(scheme, name)| {
            Series::of_scheme(name, by_case.iter().map(|cycles| Some(cycles[scheme])))
        });
        experiment.chart(title, Bars::new("latency (cycles)", names, series));
    }
    Ok(experiment)
}

fn name_of(direction: Direction) -> &'static str {
    match direction {
        Direction::Read => "read",
        Direction::Write => "write",
    }
}

/// Times each scheme's tree, with no data beneath it. The `accesses` all arrive at once.
fn time_trees(keys: &str, warm_up: &[Access], accesses: &[Access]) -> Result<Vec<Timer>, Error> {
    let settings = Context::settings(&format!("{SUBSYSTEM} {keys}"))?;
    let mut model = settings.timing().cloned().ok_or(Error::setup("timing is off"))?;
    // The paper's traffic generator waits for no answer.
    model.core.window = 0;
    let mut timers = Vec::new();
    for config in settings.configs()? {
        let layout = config.layout().map_err(Error::setup)?;
        let parts = layout.design().zip(layout.manifest().policy());
        let (design, policy) = parts.ok_or(Error::setup("the scheme has no tree"))?;
        let suite =
            config.suite(&settings.seeded_keys(), Backend::fastest()).map_err(Error::setup)?;
        let mut tree = Tree::new(design.clone(), suite, policy).map_err(Error::setup)?;
        let mut bus = Bus::new(BTreeMap::new(), Timer::new(&model, &config, None));
        let start = if warm_up.is_empty() { 0 } else { LONG_AFTER };
        for (phase, cycle, accesses) in
            [(Phase::WarmUp, 0, warm_up), (Phase::Measured, start, accesses)]
        {
            let arrival = ArrivalCycle::new(cycle, false);
            bus.observer_mut().begin(&[arrival], phase);
            for access in accesses {
                serve(&mut tree, &mut bus, *access).map_err(Error::setup)?;
            }
            bus.observer_mut().end(arrival);
        }
        bus.observer_mut().finish();
        timers.push(bus.into_parts().1);
    }
    Ok(timers)
}

fn serve(
    tree: &mut Tree,
    bus: &mut Bus<BTreeMap<LineAddr, Line>, Timer>,
    (direction, block): Access,
) -> Result<(), sealmem_engine::integrity_tree::Error> {
    bus.emit(Event::Request { direction, line: LineAddr::containing(block * PAGE_BYTES) });
    let mut visit = tree.visit(bus)?;
    match direction {
        Direction::Read => _ = visit.leaf(block)?,
        Direction::Write => visit.update(block, &Line::from_words([1; 8]))?,
    }
    visit.bus().emit(Event::Done);
    visit.finish()
}
