//! Criterion, and a record of its samples from which to work out ratios.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use criterion::{Criterion, Throughput};

pub(crate) struct Bench {
    criterion: Criterion,
    /// The median nanoseconds for one item, by benchmark.
    costs: BTreeMap<String, f64>,
    /// Each benchmark and its yardstick.
    pairs: Vec<(String, String)>,
}

impl Bench {
    pub(crate) fn new() -> Self {
        let criterion = Criterion::default()
            .sample_size(30)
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
        let (group, function) = name.split_once('/').unwrap();
        let (mut state, mut samples) = (None, Vec::new());
        let mut group = self.criterion.benchmark_group(group);
        group.throughput(Throughput::Elements(items)).bench_function(function, |bencher| {
            let state = state.get_or_insert_with(&setup);
            bencher.iter_custom(|iterations| {
                let started = Instant::now();
                (0..iterations).for_each(|_| work(state));
                let elapsed = started.elapsed();
                samples.push(elapsed.as_nanos() as f64 / (iterations * items) as f64);
                elapsed
            });
        });
        group.finish();
        // The first samples are Criterion's warm-up.
        let mut samples = samples.split_off(samples.len().saturating_sub(30));
        samples.sort_by(f64::total_cmp);
        self.costs.extend(samples.get(samples.len() / 2).map(|median| (name.to_owned(), *median)));
    }

    pub(crate) fn compare(&mut self, name: &str, yardstick: &str) {
        self.pairs.push((name.to_owned(), yardstick.to_owned()));
    }

    pub(crate) fn print_ratios(&self) {
        println!(
            "{:<24}{:>9}   {:<24}{:>9}{:>9}",
            "benchmark", "ns/item", "yardstick", "ns/item", "speed"
        );
        for (name, yardstick) in &self.pairs {
            if let (Some(ours), Some(theirs)) = (self.costs.get(name), self.costs.get(yardstick)) {
                let speed = theirs / ours;
                println!("{name:<24}{ours:>9.1}   {yardstick:<24}{theirs:>9.1}{speed:>8.2}x");
            }
        }
    }
}
