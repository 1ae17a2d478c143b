//! Grouping traces into benchmarks, such as the SimPoints of one program.

use std::collections::HashMap;

use super::manifest::TraceEntry;

/// How far from 1 the rounded weights of one benchmark may add up to.
const TOLERANCE: f64 = 0.0101;

/// What counts once in a mean: the regions of one program, or a trace that stands alone.
#[derive(Clone, Debug)]
pub(super) struct Benchmark {
    pub(super) name: String,
    /// Its weight in the means.
    pub(super) weight: f64,
    /// Its traces, by their places in the plan.
    pub(super) regions: Vec<usize>,
}

/// What to make of the traces that have a weight below 1 and name no benchmark.
#[derive(Debug, PartialEq)]
pub(super) enum FractionalWeights {
    /// There is at most one.
    None,
    /// In the plan's order they add up to 1 again and again, as SimPoints do. Each group is a benchmark.
    Regions(Vec<Vec<usize>>),
    /// They may be the largest regions of one benchmark, regions of several, or weights in the mean.
    /// A plan with such weights is refused. In a folder of results they count as weights in the mean.
    Ambiguous,
}

impl FractionalWeights {
    pub(super) fn of(traces: &[TraceEntry]) -> Self {
        let is_fraction = |trace: &TraceEntry| trace.benchmark.is_none() && trace.weight < 1.0;
        let fractions: Vec<_> =
            traces.iter().enumerate().filter(|(_, trace)| is_fraction(trace)).collect();
        if fractions.len() < 2 {
            return Self::None;
        }
        let mut groups = Vec::new();
        let mut group = Vec::new();
        let mut sum = 0.0;
        for (position, (index, trace)) in fractions.iter().enumerate() {
            group.push(*index);
            sum += trace.weight;
            // A last, tiny region may bring the sum nearer to 1 still.
            let next = fractions.get(position + 1).map_or(1.0, |(_, next)| next.weight);
            let error = f64::abs(sum - 1.0);
            if error <= TOLERANCE && error <= f64::abs(sum + next - 1.0) {
                groups.push(std::mem::take(&mut group));
                sum = 0.0;
            }
        }
        if group.is_empty() { Self::Regions(groups) } else { Self::Ambiguous }
    }

    /// What the reader of the means must know.
    pub(super) fn note(&self, traces: &[TraceEntry]) -> Option<String> {
        match self {
            Self::None => None,
            Self::Regions(groups) => {
                let names: Vec<_> = groups.iter().map(|group| name_of(group, traces)).collect();
                Some(format!(
                    "Traces whose weights add up to 1 are taken as the regions of one benchmark: {}. \
                     To say otherwise, give each its `benchmark`, or use weights of 1 and above.",
                    names.join("; ")
                ))
            }
            Self::Ambiguous => Some(
                "Traces with weights below 1 are NOT combined as SimPoints, since the weights do not \
                 tell which belong together. If they are regions, give each its `benchmark`."
                    .to_owned(),
            ),
        }
    }
}

/// The benchmarks, in the order of their first traces.
pub(super) fn group(traces: &[TraceEntry]) -> Vec<Benchmark> {
    let mut benchmarks = Vec::new();
    let mut is_grouped = vec![false; traces.len()];
    if let FractionalWeights::Regions(groups) = FractionalWeights::of(traces) {
        for regions in groups {
            for region in &regions {
                is_grouped[*region] = true;
            }
            benchmarks.push(Benchmark { name: name_of(&regions, traces), weight: 1.0, regions });
        }
    }
    let mut places = HashMap::new();
    for (index, trace) in traces.iter().enumerate() {
        if let Some(name) = &trace.benchmark {
            let place = *places.entry(name).or_insert_with(|| {
                benchmarks.push(Benchmark { name: name.clone(), weight: 1.0, regions: Vec::new() });
                benchmarks.len() - 1
            });
            benchmarks[place].regions.push(index);
        } else if !is_grouped[index] {
            let name = trace.name.clone();
            benchmarks.push(Benchmark { name, weight: trace.weight, regions: vec![index] });
        }
    }
    benchmarks.sort_by_key(|benchmark| benchmark.regions[0]);
    benchmarks
}

/// A name for a benchmark that the plan does not name.
fn name_of(regions: &[usize], traces: &[TraceEntry]) -> String {
    match regions {
        [first, .., last] => format!("{} to {}", traces[*first].name, traces[*last].name),
        _ => traces[regions[0]].name.clone(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn fractions(weights: &[f64]) -> FractionalWeights {
        let trace =
            |weight: &f64| TraceEntry { name: String::new(), weight: *weight, benchmark: None };
        FractionalWeights::of(&weights.iter().map(trace).collect::<Vec<_>>())
    }

    #[test]
    fn weights_that_add_up_to_1_in_order_are_regions() {
        assert_eq!(
            fractions(&[0.33, 0.33, 0.33, 1.0, 0.9, 0.095, 0.005]),
            FractionalWeights::Regions(vec![vec![0, 1, 2], vec![4, 5, 6]])
        );
        assert_eq!(fractions(&[0.3, 0.6, 0.7, 0.4]), FractionalWeights::Ambiguous);
        assert_eq!(fractions(&[0.2, 0.3, 0.45]), FractionalWeights::Ambiguous);
        assert_eq!(fractions(&[0.3, 2.0, 1.0]), FractionalWeights::None);
    }
}
