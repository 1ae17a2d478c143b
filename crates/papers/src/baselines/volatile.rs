//! Counterless encryption, Morphable Counters and Synergy.

use sealmem_engine::{Config, Scheme, Size};
use sealmem_trace::Pattern;

use super::{compare_mean, replay_variants};
use crate::claim::Claim;
use crate::context::{Context, Load, WarmSetup};
use crate::results::{cycles, slowdown};
use crate::{Error, Experiment, Paper};

pub(crate) const XTS: Paper = Paper {
    name: "xts",
    title: "Counter-light Memory Encryption",
    trials: &[|context| Ok(vec![counterless(context)?])],
};

pub(crate) const MORPHABLE: Paper = Paper {
    name: "morphable",
    title: "Morphable Counters: Enabling Compact Integrity Trees for Low-Overhead Secure Memories",
    trials: &[|context| Ok(vec![tree_sizes()?, morphable(context)?])],
};

pub(crate) const SYNERGY: Paper = Paper {
    name: "synergy",
    title: "SYNERGY: Rethinking Secure-Memory Design for Error-Correcting Memories",
    trials: &[|context| Ok(vec![synergy(context)?])],
};

const IRREGULAR: [Pattern; 3] = [Pattern::Bfs, Pattern::PageRank, Pattern::KeyValue];

const FOUR_CORES: &str = "The machine has the paper's four cores at 3.2 GHz, 16 GiB in two channels, 128 KiB of metadata cache \
                          and random pages, but DDR4 for its DDR3. Each core runs a copy of the workload for up to a \
                          million accesses, of which the first half is warm-up. Our graph and key-value workloads and \
                          any traces stand in for its SPEC and GAP programs. Means are geometric.";

fn four_cores(keys: &str) -> WarmSetup {
    let machine = "core.ghz=3.2 core.window=192 device.channels=2 metadata_cache.size=128KiB llc.ways=8 map=random";
    WarmSetup {
        keys: format!("{machine} {keys}"),
        private_caches: "",
        cores: 4,
        most_cpu_accesses: 1_000_000,
        most_memory_accesses: 200_000,
    }
}

fn loads(context: &Context) -> Vec<Load> {
    [&IRREGULAR.map(Load::Workload)[..], &context.traces].concat()
}

fn counterless(context: &Context) -> Result<Experiment, Error> {
    let method = "The paper measured a real processor with its memory encryption on and off. Ours is the machine \
                  ddr4, whose AES takes 40 cycles, with one core on our graph and key-value workloads.";
    let mut experiment = Experiment::new("Abstract", method);
    let loads = IRREGULAR.map(Load::Workload);
    let all = context.replay_each(&loads, &WarmSetup::one_core("scheme=xts"))?;
    let slowdowns = all.each(|runs| slowdown(&runs[0]));
    let what = "overhead on irregular workloads";
    compare_mean(&mut experiment, what, Claim::overhead(9.0), &all, &slowdowns);
    Ok(experiment)
}

fn tree_sizes() -> Result<Experiment, Error> {
    let method = "For 16 GiB, without the leaves, and to the nearest half of a MiB.";
    let mut experiment = Experiment::new("Tree sizes", method);
    for (name, theirs) in [("morphable", "1 MiB"), ("sc64", "4 MiB"), ("vault", "8.5 MiB")] {
        let scheme = Scheme::named(name).ok_or_else(|| Error::setup("a scheme is missing"))?;
        let layout = Config::new(scheme, 16 << 30).layout().map_err(Error::setup)?;
        let levels = layout.geometry().map_or(&[][..], |geometry| geometry.stored_levels());
        let bytes: u64 = levels.iter().skip(1).map(|level| level.bytes()).sum();
        let half_mib = 512 << 10;
        let rounded = Size((bytes + half_mib / 2) / half_mib * half_mib);
        experiment.conformance(name, theirs, format!("{rounded:#}"));
    }
    Ok(experiment)
}

fn morphable(context: &Context) -> Result<Experiment, Error> {
    let method = format!(
        "MACs are in the ECC chip. {FOUR_CORES} The paper first warms its counters for 25 billion instructions, so it \
         has far more overflows. Most of our counters are still 0, which is the best case for compressing them."
    );
    let mut experiment = Experiment::new("Performance", method);
    let setup = four_cores("mac.placement=side-band scheme=morphable,sc64,vault");
    let all = context.replay_each(&loads(context), &setup)?;
    for (rival, name, percent) in [(1, "sc64", 6.3), (2, "vault", 13.5)] {
        let what = format!("speed-up over {name}");
        compare_mean(
            &mut experiment,
            &what,
            Claim::overhead(percent),
            &all,
            &all.ratios(cycles, rival, 0),
        );
    }
    let traffic = all.ratios(|run| run.traffic.total() as f64, 0, 1);
    compare_mean(&mut experiment, "less traffic than sc64", Claim::saving(8.8), &all, &traffic);
    Ok(experiment)
}

fn synergy(context: &Context) -> Result<Experiment, Error> {
    let method = format!(
        "{FOUR_CORES} The rival is sgx, whose MACs are uncached, and whose larger root saves it two levels. The paper's \
         20% has counters in the last-level cache too, in both designs. With only a metadata cache, as ours has, it \
         gives 13%."
    );
    let mut experiment = Experiment::new("Performance", method);
    let variants = ["scheme=synergy", "scheme=sgx"];
    let all = replay_variants(context, &loads(context), &four_cores(""), &variants)?;
    let speedups = all.ratios(cycles, 1, 0);
    compare_mean(&mut experiment, "speed-up", Claim::overhead(20.0), &all, &speedups);
    Ok(experiment)
}
