//! The MEE paper: its layout, its bounds and its overhead.

use std::ops::RangeInclusive;
use std::slice;

use sealmem_charts::{Bars, Series};
use sealmem_engine::mee_core::Bounds;
use sealmem_engine::{Config, LINE_BYTES, Layout, Role, Scheme, Size};
use sealmem_replay::Run;

use crate::claim::{Claim, Trend, Unit, percent};
use crate::context::{Context, Load, WarmSetup};
use crate::results::{self, Results};
use crate::{Error, Experiment, Paper};

pub(super) const PAPER: Paper = Paper {
    name: "mee",
    title: "A Memory Encryption Engine Suitable for General Purpose Processors",
    trials: &[|_| Ok(vec![table_1()?, bounds()]), walks, overhead],
};

const YEAR_SECONDS: f64 = 365.25 * 86_400.0;
/// Where Table 1 starts L1, L2 and L3.
const UPPER_OFFSETS: [u64; 3] = [0x7fc_0000, 0x7ff_8000, 0x7ff_f000];
/// The runs of Figure 5.
const NONE: usize = 0;
const SGX: usize = 1;

fn table_1() -> Result<Experiment, Error> {
    let layout = Config::new(Scheme::sgx(), 96 << 20).layout().map_err(Error::setup)?;
    let method = "Where the engine puts the lines for the first and the last byte of data.";
    let mut table = Experiment::new("Table 1", method);
    let hex = |range: RangeInclusive<u64>| format!("{:x} to {:x}", range.start(), range.end());
    table.conformance("region", "128MiB", Size(layout.region_bytes()));
    table.conformance("data", "0 to 5ffffff", hex(layout.data()));
    let versions_and_tags = extent(&layout, &[Role::Mac, Role::Tree(0)]);
    table.conformance("versions and tags", "6000000 to 77fffff", hex(versions_and_tags));

    let level = |number| extent(&layout, &[Role::Tree(number)]);
    table.conformance("L0", "7e00000 to 7f7ffff", hex(level(1)));
    table.conformance("L1", "7fc0000 to 7feffff", hex(level(2)));
    table.conformance("L2", "7ff8000 to 7ffdfff", hex(level(3)));
    let start = |number| *level(number).start();
    table.conformance("L3, on chip: its start", "7fff000", format!("{:x}", start(4)));
    table.conformance("L3, on chip: its room", "4KiB", Size(layout.region_bytes() - start(4)));

    let leading_ones = |address: u64| {
        (address << (u64::BITS - layout.region_bytes().ilog2())).leading_ones().to_string()
    };
    table.conformance("leading ones of an address in L0", "6", leading_ones(start(1)));
    let ours = [2, 3, 4].map(start).map(leading_ones).join(", ");
    table.conformance("leading ones in L1, L2 and L3", "8, 10, 12", ours).explain(format!(
        "The paper's own offsets for these levels have {} leading ones.",
        UPPER_OFFSETS.map(leading_ones).join(", ")
    ));
    Ok(table)
}

/// The bytes of the lines that have one of `roles`.
fn extent(layout: &Layout, roles: &[Role]) -> RangeInclusive<u64> {
    let lines = |address| {
        let places = layout.locate(address).into_iter();
        places.filter(|place| roles.contains(&place.role)).map(|place| place.line.address())
    };
    let first_line = lines(*layout.data().start()).min().unwrap_or(0);
    let last_line = lines(*layout.data().end()).max().unwrap_or(0);
    first_line..=last_line + LINE_BYTES as u64 - 1
}

fn bounds() -> Experiment {
    let method = "The paper's propositions and rates, worked out for 56-bit tags and counters. \
                  Years are rounded down.";
    let mut experiment = Experiment::new("Sections 4 and 6", method);
    let bounds = Bounds::PAPER;
    let samples = bounds.max_samples();
    let advantage = format!("2^{}", bounds.distinguishing_advantage(samples).log2());
    experiment.conformance("distinguishing advantage", "2^-13", advantage);

    let blind = bounds.forgery_probability(0.0);
    let informed = bounds.forgery_probability(samples);
    let chance = format!("2^{} (1 + 2^{})", blind.log2(), (informed / blind - 1.0).log2());
    experiment.conformance("chance of a forgery", "2^-56 (1 + 2^-16)", chance);

    let exhaustion_years = bounds.exhaustion_seconds() / YEAR_SECONDS;
    experiment.conformance("years to exhaust a counter", "8", exhaustion_years.floor());
    let forgery_years = bounds.forgery_seconds() / YEAR_SECONDS;
    experiment.conformance("million years to a forgery", "2", (forgery_years / 1e6).floor());
    experiment
}

fn walks(context: &Context) -> Result<Vec<Experiment>, Error> {
    let lines = |requests: &str, keys: &str| -> Result<u64, Error> {
        let runs = context.replay(&Load::Text(requests.to_owned()), keys)?;
        Ok(runs[0].traffic.total())
    };
    let mut experiment = Experiment::new("Section 5", "One line is read twice.");
    experiment.conformance("lines for a cold read", "6", lines("R 0x40\n", "machine=sgx")?);
    let warm = lines("R 0x40\nR 0x40\n", "machine=sgx warmup=1")?;
    experiment.conformance("with its version cached", "2", warm);
    Ok(vec![experiment])
}

fn overhead(context: &Context) -> Result<Vec<Experiment>, Error> {
    let mut loads = &context.traces[..];
    let mut stand_in = "Up to five million accesses of each trace stand in for it.";
    if loads.is_empty() {
        loads = &[Load::Sort];
        stand_in = "A short recorded run of sort stands in for it; --traces takes longer ones.";
    }
    let method = format!(
        "Modelled time on the machine sgx, which has no prefetcher. The paper timed gobmk with ten \
         inputs on a real Skylake. {stand_in} The first half of a trace warms the caches."
    );
    let mut figure = Experiment::new("Figure 5", method);
    let setup = WarmSetup::one_core("machine=sgx scheme=none,sgx");
    let all = replay_all(context, loads, &setup)?;
    let slowdowns = all.each(|runs| results::slowdown(&runs[SGX]));

    let finding = figure.compare("mean overhead", Claim::overhead(5.5), results::mean(&slowdowns));
    if finding.differs() {
        let narrow = replay_all(context, loads, &setup.with("core.width=1"))?;
        let narrow_mean = results::mean(&narrow.each(|runs| results::slowdown(&runs[SGX])));
        finding.explain(format!(
            "{}Unprotected, the core runs {:.1} instructions a cycle. The same runs on a core that \
             runs at most one give {}.",
            results::describe_added_time(&all.runs, SGX, NONE),
            results::mean(&all.each(|runs| instructions_per_cycle(&runs[NONE]))),
            percent(narrow_mean - 1.0)
        ));
    }
    if loads.len() > 1 {
        // The ends of the range are as wide as the paper's rounding.
        let range =
            Claim::new("2.2% to 14%", Trend::Between(1.0215, 1.145)).shown_as(Unit::Overhead);
        for (name, runs) in all.names.iter().zip(&all.runs) {
            figure
                .compare(format!("on {name}"), range.clone(), results::slowdown(&runs[SGX]))
                .explain(format!(
                    "The metadata cache misses {:.2} times in a thousand instructions. {}",
                    runs[SGX].metadata_mpki.unwrap_or(f64::NAN),
                    results::describe_added_time(slice::from_ref(runs), SGX, NONE)
                ));
        }
    }
    let overheads = slowdowns.iter().map(|slowdown| Some(100.0 * (slowdown - 1.0)));
    let series = [Series::of_scheme("sgx", overheads)];
    let bars = Bars::new("overhead (%); the line is the paper's mean", all.names, series);
    figure.chart("Overhead of the MEE", bars.against(5.5));
    Ok(vec![figure])
}

/// SGX would page a trace that needs more than its 96 MiB. Such a trace gets a larger memory.
fn replay_all(context: &Context, loads: &[Load], setup: &WarmSetup) -> Result<Results, Error> {
    let mut all = Results { names: Vec::new(), runs: Vec::new() };
    for load in loads {
        match context.replay_warm(load, setup) {
            Err(Error::Replay(sealmem_replay::Error::Unplayable { .. })) => {
                all.names.push(format!("{}, in 16 GiB", load.name()));
                all.runs.push(context.replay_warm(load, &setup.with("memory.size=16GiB"))?);
            }
            runs => {
                all.names.push(load.name());
                all.runs.push(runs?);
            }
        }
    }
    Ok(all)
}

fn instructions_per_cycle(run: &Run) -> f64 {
    run.timing.as_ref().and_then(|timing| timing.ipc).unwrap_or(f64::NAN)
}
