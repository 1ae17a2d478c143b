//! The eviction experiment, which drives a tree with no data beneath it.

use std::collections::BTreeMap;

use sealmem_charts::{Bars, Series};
use sealmem_engine::integrity_tree::dataflow::{Algorithm, Capacity, Controller, Request, Updates};
use sealmem_engine::integrity_tree::{Ancestors, Bus, Caches, Design, Geometry, Lazy, Tree};
use sealmem_engine::mee_core::Suite;
use sealmem_engine::{Backend, CacheConfig, Event, Family, Keys, Line, LineAddr, Mac, TreeHash};

use crate::claim::Claim;
use crate::{Error, Experiment};

const BLOCKS: u64 = 512;
const WRITTEN: [u64; 8] = [1; 8];

/// The events of some passes.
type Events = Result<Vec<Event>, Box<dyn std::error::Error>>;

/// One visit to every counter block, in order.
#[derive(Clone, Copy)]
enum Pass {
    Update,
    Verify,
}

/// A policy's evictions in each of the paper's three cases.
struct Evictions {
    writes: f64,
    reads: f64,
    both: f64,
}

pub(super) fn run() -> Result<Experiment, Error> {
    let lazy = Evictions::of(run_lazy)?;
    let hmt = Evictions::of(run_hmt)?;
    let method = "512 counter blocks in order from cold, under caches of 32 and 2 nodes. Every eviction \
                  counts as dirty. HMT runs in the dataflow controller, one request at a time.";
    let mut figure = Experiment::new("Figure 9", method);
    figure.outcome("HMT's evictions in a pass of writes", "0", hmt.writes);
    figure.outcome("the lazy tree's", "63", lazy.writes);
    let describe =
        |hmt: f64, lazy: f64| format!("HMT evicts {hmt} nodes, and the lazy tree {lazy}.");
    figure
        .compare("in reads, HMT's over the lazy tree's", Claim::ratio(0.6), hmt.reads / lazy.reads)
        .explain(describe(hmt.reads, lazy.reads));
    figure
        .compare("in both, the lazy tree's over HMT's", Claim::ratio(5.0), lazy.both / hmt.both)
        .explain(describe(hmt.both, lazy.both));
    let series = [lazy.series("bmt-lazy"), hmt.series(super::PUBLISHED)];
    figure.chart(
        "Evictions",
        Bars::new("evictions", ["writes", "reads", "writes, then reads"], series),
    );
    Ok(figure)
}

impl Evictions {
    fn of(run: fn(&[Pass]) -> Events) -> Result<Self, Error> {
        // There is no counter cache, so only the nodes above count.
        let is_counted = |event: &&Event| matches!(event, Event::Eviction { level: 1.., .. });
        let count = |passes: &[Pass]| {
            let events = run(passes).map_err(Error::setup)?;
            Ok::<_, Error>(events.iter().filter(is_counted).count() as f64)
        };
        Ok(Self {
            writes: count(&[Pass::Update])?,
            reads: count(&[Pass::Verify])?,
            both: count(&[Pass::Update, Pass::Verify])?,
        })
    }

    fn series(&self, name: &str) -> Series<Option<f64>> {
        Series::of_scheme(name, [self.writes, self.reads, self.both].map(Some))
    }
}

fn design_and_suite() -> Result<(Design, Suite), Box<dyn std::error::Error>> {
    let geometry = Geometry::new(BLOCKS, &[8, 8, 8], LineAddr::containing(0))?;
    let mut design =
        Design::new(geometry, "split:64x7".parse()?, Family::Hashes(TreeHash::HmacSha256));
    let above = [CacheConfig::new(2048, 4)?, CacheConfig::new(128, 2)?]
        .map(|cache| cache.with_all_dirty(true));
    design.caches = Caches::PerLevel([CacheConfig::NONE].into_iter().chain(above).collect());
    let suite = Suite::new(
        &Keys::from_bytes([1; 16], [2; 16], [3; 64]),
        Mac::HmacSha256,
        Backend::fastest(),
    )?;
    Ok((design, suite))
}

fn run_hmt(passes: &[Pass]) -> Events {
    let (design, suite) = design_and_suite()?;
    let algorithm = Algorithm::new(Updates::Carried(Ancestors::Unchecked));
    let mut controller = Controller::new(design, suite, algorithm, Capacity::default())?;
    let mut bus = Bus::new(BTreeMap::new(), Vec::new());
    for pass in passes {
        for leaf in 0..BLOCKS {
            let request = match pass {
                Pass::Update => Request::Update { leaf, block: Line::from_words(WRITTEN) },
                Pass::Verify => Request::Verify { leaf },
            };
            controller.submit(leaf, request)?;
            controller.finish(&mut bus)?;
        }
    }
    Ok(bus.into_parts().1)
}

fn run_lazy(passes: &[Pass]) -> Events {
    let (design, suite) = design_and_suite()?;
    let mut tree = Tree::new(design, suite, Box::new(Lazy::new()))?;
    let mut bus = Bus::new(BTreeMap::new(), Vec::new());
    for pass in passes {
        for block in 0..BLOCKS {
            let mut visit = tree.visit(&mut bus)?;
            match pass {
                Pass::Update => visit.update(block, &Line::from_words(WRITTEN))?,
                Pass::Verify => visit.leaf(block).map(drop)?,
            }
            visit.finish()?;
        }
    }
    Ok(bus.into_parts().1)
}
