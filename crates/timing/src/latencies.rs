//! A histogram of latencies.

/// Each power of two has this many buckets, so a quantile is within 1%, and exact below 256.
const FINE_BITS: u32 = 7;
const BUCKETS: usize = (u64::BITS - FINE_BITS + 1) as usize * (1 << FINE_BITS);

/// The latencies of many requests, in cycles. Its size does not grow with their number.
#[derive(Clone, Debug)]
pub struct Latencies {
    buckets: Box<[u64; BUCKETS]>,
    total: u128,
    max: u64,
}

impl Default for Latencies {
    fn default() -> Self {
        Self { buckets: Box::new([0; BUCKETS]), total: 0, max: 0 }
    }
}

impl Latencies {
    #[inline(always)]
    pub(crate) fn add(&mut self, cycles: u64) {
        let dropped = (cycles | 1 << FINE_BITS).ilog2() - FINE_BITS;
        self.buckets[((dropped as usize) << FINE_BITS) + (cycles >> dropped) as usize] += 1;
        self.total += u128::from(cycles);
        self.max = self.max.max(cycles);
    }

    pub(crate) fn count(&self) -> u64 {
        self.buckets.iter().sum()
    }

    pub(crate) fn total(&self) -> u128 {
        self.total
    }

    /// The longest, exactly.
    pub fn max(&self) -> u64 {
        self.max
    }

    /// Their mean, unless there are none.
    pub fn mean(&self) -> Option<f64> {
        let count = self.count();
        (count > 0).then(|| self.total as f64 / count as f64)
    }

    /// For each percentage, the least latency that so many do not pass, rounded up to its bucket's end.
    pub fn percentiles(&self) -> Option<[u64; 101]> {
        let count = Some(self.count()).filter(|count| *count > 0)?;
        let mut bucket = 0;
        let mut seen = self.buckets[0];
        Some(std::array::from_fn(|percent| {
            while seen < (count * percent as u64).div_ceil(100).max(1) {
                bucket += 1;
                seen += self.buckets[bucket as usize];
            }
            let dropped = u64::saturating_sub(bucket >> FINE_BITS, 1);
            let first = (bucket - (dropped << FINE_BITS)) << dropped;
            (first | !(u64::MAX << dropped)).min(self.max)
        }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn percentiles_are_exact_when_small_and_within_a_hundredth_when_large() {
        let mut latencies = Latencies::default();
        assert_eq!((latencies.mean(), latencies.percentiles()), (None, None));
        (1..=200).for_each(|cycles| latencies.add(cycles));
        assert_eq!(
            [0, 50, 99].map(|percent| latencies.percentiles().unwrap()[percent]),
            [1, 100, 198]
        );
        assert_eq!(latencies.mean(), Some(100.5));
        (1..=200).for_each(|cycles| latencies.add(cycles * 1000));
        assert!((100_000..101_000).contains(&latencies.percentiles().unwrap()[75]));
        latencies.add(u64::MAX);
        assert_eq!(latencies.percentiles().unwrap()[100], u64::MAX);
    }
}
