//! Criterion, and a record of its samples from which to work out ratios.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use criterion::{Criterion, Throughput};

const SAMPLES: usize = 30;

pub(crate) struct Bench {
    criterion: Criterion,
    /// The nanoseconds for one item in each sample, fastest first, by benchmark.
    costs: BTreeMap<String, Vec<f64>>,
    /// Each benchmark and its yardstick.
    pairs: Vec<(String, String)>,
}

impl Bench {
    pub(crate) fn new() -> Self {
        let criterion = Criterion::default()
            .sample_size(SAMPLES)
            .warm_up_time(Duration::from_millis(500))
            .measurement_time(Duration::from_secs(2))
            .configure_from_args();
        Self { criterion, costs: BTreeMap::new(), pairs: Vec::new() }
    }

    /// Times `work`, which handles `items` lines, accesses or records. `setup` makes its state,
    /// once, and only if the benchmark is chosen.
    pub(crate) fn time<S>(
        &mut self,
        name: &str,
        items: u64,
        setup: impl Fn() -> S,
        mut work: impl FnMut(&mut S),
    ) {
        self.time_in_turn([name], items, setup, |state, _| work(state));
    }

    /// The same for rivals that differ by less than the host's noise. They take turns, so it falls on all
    /// alike. `work` gets the place of one in `names`, and the last name chooses them all.
    pub(crate) fn time_in_turn<S, const N: usize>(
        &mut self,
        names: [&str; N],
        items: u64,
        setup: impl Fn() -> S,
        mut work: impl FnMut(&mut S, usize),
    ) {
        let (group, function) = names[N - 1].split_once('/').unwrap();
        let mut state = None;
        let mut samples = Vec::new();
        let mut group = self.criterion.benchmark_group(group);
        group.throughput(Throughput::Elements(items * N as u64)).bench_function(
            function,
            |bencher| {
                let state = state.get_or_insert_with(&setup);
                bencher.iter_custom(|iterations| {
                    let (turns, repeats) = if N == 1 { (1, iterations) } else { (iterations, 1) };
                    let mut elapsed = [Duration::ZERO; N];
                    for rival in (0..turns).flat_map(|_| 0..N) {
                        let started = Instant::now();
                        (0..repeats).for_each(|_| work(state, rival));
                        elapsed[rival] += started.elapsed();
                    }
                    samples.push(
                        elapsed.map(|time| time.as_nanos() as f64 / (iterations * items) as f64),
                    );
                    elapsed.iter().sum()
                });
            },
        );
        group.finish();
        // The first samples are Criterion's warm-up.
        let Some(first) = samples.len().checked_sub(SAMPLES) else { return };
        for (rival, name) in names.into_iter().enumerate() {
            let mut samples = Vec::from_iter(samples[first..].iter().map(|costs| costs[rival]));
            samples.sort_by(f64::total_cmp);
            self.costs.insert(name.to_owned(), samples);
        }
    }

    pub(crate) fn compare(&mut self, name: &str, yardstick: &str) {
        self.pairs.push((name.to_owned(), yardstick.to_owned()));
    }

    /// By the median samples, and by the fastest, which a busy neighbour on the core disturbs least.
    pub(crate) fn print_ratios(&self) {
        println!(
            "{:<25}{:>8}   {:<25}{:>8}  speed   by fastest",
            "benchmark", "ns/item", "yardstick", "ns/item"
        );
        for (name, yardstick) in &self.pairs {
            if let (Some(ours), Some(theirs)) = (self.costs.get(name), self.costs.get(yardstick)) {
                let by_fastest = theirs[0] / ours[0];
                let ours = ours[SAMPLES / 2];
                let theirs = theirs[SAMPLES / 2];
                let speed = theirs / ours;
                println!(
                    "{name:<25}{ours:>8.1}   {yardstick:<25}{theirs:>8.1}{speed:>6.2}x{by_fastest:>7.2}x"
                );
            }
        }
    }
}
