//! What a tree of two, three or four levels takes in space and in time.

use sealmem_charts::Tone;
use sealmem_engine::{LINE_BYTES, Size};
use sealmem_replay::Run;
use sealmem_trace::Pattern;

use crate::claim::{Claim, Trend, times};
use crate::context::{Context, Load, WarmSetup};
use crate::results::{self, Results, geometric_mean, series_with_mean};
use crate::{Error, Experiment};

const NONE: usize = 0;
const MMT: usize = 1;
const OUR_LOADS: &[Load] = &[
    Load::Sort,
    Load::Workload(Pattern::Stream),
    Load::Workload(Pattern::BinarySearch),
    Load::Workload(Pattern::Btree),
];

/// The runs with trees of one depth.
struct Depth {
    levels: u8,
    paper_slowdown: f64,
    all: Results,
}

pub(super) fn run(context: &Context) -> Result<Vec<Experiment>, Error> {
    let mut loads = &context.traces[..];
    let mut stand_in = "Up to five million accesses of each trace stand in for its SPEC programs.";
    if loads.is_empty() {
        loads = OUR_LOADS;
        stand_in = "A recorded run of sort and three of our programs stand in for SPEC.";
    }
    let method = format!(
        "Modelled time on one core of the machine mmt, as a geometric mean. {stand_in} The first \
         half of a trace warms the caches."
    );
    let mut table = Experiment::new("Table V", method);
    let mut depths = Vec::new();
    for (levels, sizes, paper_slowdown) in
        [(2, "256KiB, 64KiB", 1.07), (3, "8KiB, 2MiB", 1.12), (4, "256B, 64MiB", 1.21)]
    {
        let setup =
            WarmSetup::one_core(&format!("machine=mmt scheme=none,mmt tree.levels={levels}"));
        let all = context.replay_each(loads, &setup)?;
        let what = format!("{levels} levels: all roots, one tree");
        table.conformance(what, sizes, describe_sizes(&all.runs[0][MMT]));
        let what = format!("{levels} levels: slowdown");
        let finding = table.compare(what, Claim::ratio(paper_slowdown), mean_slowdown(&all));
        if finding.differs() {
            let cached = context.replay_each(loads, &setup.with("mac.cache=32KiB"))?;
            finding.explain(format!(
                "{}With a cache of 32 KiB for MACs, the slowdown is {}.",
                results::describe_added_time(&all.runs, MMT, NONE),
                times(mean_slowdown(&cached))
            ));
        }
        depths.push(Depth { levels, paper_slowdown, all });
    }
    Ok(vec![table, figure_11(&depths)])
}

fn figure_11(depths: &[Depth]) -> Experiment {
    let mut figure = Experiment::new("Figure 11", "The same runs.");
    let nodes_read = |depth: &Depth| {
        let per_request = |run: &Run| run.traffic.tree_reads as f64 / results::requests(run);
        results::mean(&depth.all.each(|runs| per_request(&runs[MMT])))
    };
    for [shallow, deep] in depths.array_windows() {
        let theirs = deep.paper_slowdown / shallow.paper_slowdown;
        let ours = mean_slowdown(&deep.all) / mean_slowdown(&shallow.all);
        let what = format!("slowdown, {} levels over {}", deep.levels, shallow.levels);
        figure.compare(what, Claim::new(times(theirs), Trend::Ratio(theirs)), ours).explain(
            format!(
                "A request reads {:.3} nodes from the deeper tree, and {:.3} from the other.",
                nodes_read(deep),
                nodes_read(shallow)
            ),
        );
    }
    let series = depths.iter().map(|depth| {
        let name = format!("{} levels", depth.levels);
        series_with_mean(&name, &slowdowns(&depth.all), mean_slowdown(&depth.all)).toned(Tone::Next)
    });
    let bars = depths[0].all.bars("slowdown", series);
    figure.chart("Slowdown by the depth of a tree", bars.against(1.0));
    figure
}

/// The bytes of all roots, and of the data under one tree.
fn describe_sizes(run: &Run) -> String {
    let trees = run.levels.last().map_or(1, |top| top.bytes / LINE_BYTES as u64);
    format!("{}, {}", Size(run.storage.root_bytes), Size(run.storage.data_bytes / trees))
}

fn slowdowns(all: &Results) -> Vec<f64> {
    all.each(|runs| results::slowdown(&runs[MMT]))
}

fn mean_slowdown(all: &Results) -> f64 {
    geometric_mean(&slowdowns(all))
}
