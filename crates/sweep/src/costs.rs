//! The figures that are compared with a baseline's, for a run or for a whole benchmark.

use serde_json::Value;

use super::Relative;
use super::folder::SavedRun;

/// A mean latency below this is a rare stall, and no cost of the scheme's.
const MIN_LATENCY_CYCLES: f64 = 1.0;

/// What a run or a benchmark cost. A figure is 0 if there is no such cost, or if it was not
/// modelled.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Costs {
    cycles: f64,
    lines: f64,
    lines_written: f64,
    reads: Latency,
    writes: Latency,
    joules: f64,
    /// The weighted speedup, if there are several cores.
    weighted_speedup: f64,
    /// The measured instructions, if the trace counts them.
    instructions: Option<f64>,
}

#[derive(Clone, Copy, Debug, Default)]
struct Latency {
    requests: f64,
    mean_cycles: f64,
}

impl Costs {
    /// The costs of a run. It is `None` after a violation or a mismatch, since the figures cannot
    /// be trusted.
    pub(super) fn of(saved: &SavedRun) -> Option<Self> {
        if saved.failure().is_some() {
            return None;
        }
        let run = saved.run();
        let number = |value: &Value| value.as_f64().unwrap_or(0.0);
        let sum = |object: &Value, keys: &[&str]| -> f64 {
            keys.iter().map(|key| number(&object[key])).sum()
        };
        let lines_read =
            sum(&run["traffic"], &["data_reads", "mac_reads", "tree_reads", "region_reads"]);
        let lines_written =
            sum(&run["traffic"], &["data_writes", "mac_writes", "tree_writes", "region_writes"]);
        let timing = &run["timing"];
        // With no protection a write is posted at once, and all that it ever waits for is a full queue.
        let is_protected = sum(run, &["pads", "data_tags", "tree_hashes"]) > 0.0;
        let write_cycles = if is_protected { number(&timing["mean_write_latency"]) } else { 0.0 };
        let has_several_cores = number(&saved.report["trace"]["cores"]) > 1.0;
        Some(Self {
            cycles: number(&timing["cycles"]),
            lines: lines_read + lines_written,
            lines_written,
            reads: Latency {
                requests: number(&run["reads"]),
                mean_cycles: number(&timing["mean_read_latency"]),
            },
            writes: Latency { requests: number(&run["writes"]), mean_cycles: write_cycles },
            joules: run["energy"].as_object().map_or(0.0, |parts| parts.values().map(number).sum()),
            weighted_speedup: if has_several_cores {
                number(&timing["weighted_speedup"])
            } else {
                0.0
            },
            instructions: saved.report["measured_instructions"]
                .as_f64()
                .filter(|count| *count > 0.0),
        })
    }

    /// A benchmark's costs from the weight and the costs of each region: their weighted sum for each
    /// instruction, as in SimPoint's weighted CPI. Unless every region counts its instructions, all are
    /// taken to have equally many, as SimPoint cuts them.
    pub(super) fn combine(regions: &[(f64, Self)]) -> Self {
        if let [(_, only)] = regions {
            return *only;
        }
        let are_all_counted = regions.iter().all(|(_, costs)| costs.instructions.is_some());
        let mut total = Self::default();
        for (weight, costs) in regions {
            let length = costs.instructions.filter(|_| are_all_counted).unwrap_or(1.0);
            let share = weight / length;
            total.cycles += share * costs.cycles;
            total.lines += share * costs.lines;
            total.lines_written += share * costs.lines_written;
            total.joules += share * costs.joules;
            total.weighted_speedup += weight * costs.weighted_speedup;
            total.reads.add(costs.reads, share);
            total.writes.add(costs.writes, share);
        }
        total
    }

    /// Each of `own` over the same of `baseline`, where both have that cost.
    pub(super) fn ratios(own: Option<Self>, baseline: Option<Self>) -> Relative {
        let Some((own, baseline)) = own.zip(baseline) else { return Relative::default() };
        Relative {
            cycles: ratio(own.cycles, baseline.cycles),
            traffic: ratio(own.lines, baseline.lines),
            write_traffic: ratio(own.lines_written, baseline.lines_written),
            read_latency: ratio(own.reads.cost(), baseline.reads.cost()),
            write_latency: ratio(own.writes.cost(), baseline.writes.cost()),
            energy: ratio(own.joules, baseline.joules),
            weighted_speedup: ratio(own.weighted_speedup, baseline.weighted_speedup),
        }
    }
}

impl Latency {
    /// Adds `share` of the requests of `other`.
    fn add(&mut self, other: Self, share: f64) {
        let added = share * other.requests;
        if added > 0.0 {
            let cycles = self.requests * self.mean_cycles + added * other.mean_cycles;
            self.requests += added;
            self.mean_cycles = cycles / self.requests;
        }
    }

    fn cost(self) -> f64 {
        if self.mean_cycles < MIN_LATENCY_CYCLES { 0.0 } else { self.mean_cycles }
    }
}

fn ratio(own: f64, baseline: f64) -> Option<f64> {
    (own > 0.0 && baseline > 0.0).then(|| own / baseline)
}
