//! The MEE's security bounds.

/// AES calls for one write: four pads and a mask.
const AES_BLOCKS_PER_WRITE: f64 = 5.0;
/// Polynomial multiplications for one write: eight for the hash and two to reduce it.
const MULTIPLICATIONS_PER_WRITE: f64 = 10.0;
/// Bus traffic for one write at best: the data line and its tag line.
const BYTES_PER_WRITE: f64 = 128.0;

/// The paper's security bounds (propositions 1 and 2, and section 6) as functions of the
/// parameters. Each leaves out the advantage against AES itself, as the paper's figures do.
///
/// ```
/// use mee_core::Bounds;
///
/// let year = 365.25 * 86_400.0;
/// assert_eq!((Bounds::PAPER.exhaustion_seconds() / year).floor(), 8.0);
///
/// let mut short_tags = Bounds::PAPER;
/// short_tags.tag_bits = 32;
/// assert!(short_tags.forgery_seconds() < year);
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Bounds {
    /// The width of a tag.
    pub tag_bits: u8,
    /// The width of a counter.
    pub counter_bits: u8,
    /// The clock of the AES unit and the multiplier, each of which gives one result a cycle.
    pub clock_hertz: f64,
    /// The memory controller's throughput.
    pub bus_bytes_per_second: f64,
    /// The shortest time to reboot with new keys after a failed forgery.
    pub reset_seconds: f64,
}

impl Bounds {
    /// The parameters of the paper's section 6.
    pub const PAPER: Self = Self {
        tag_bits: 56,
        counter_bits: 56,
        clock_hertz: 3.2e9,
        bus_bytes_per_second: 32.0 * power_of_two(30),
        reset_seconds: 1e-3,
    };

    /// How often one counter can be incremented, which is also the most samples that the
    /// propositions allow.
    pub fn max_samples(&self) -> f64 {
        (power_of_two(self.counter_bits) - 2.0).max(0.0)
    }

    /// Proposition 1: the advantage in telling `samples` ciphertext lines from random strings.
    pub fn distinguishing_advantage(&self, samples: f64) -> f64 {
        (samples * samples / power_of_two(125)).min(1.0)
    }

    /// Proposition 2: the chance that a forgery passes, after `samples` tags were seen.
    pub fn forgery_probability(&self, samples: f64) -> f64 {
        ((1.0 + samples * samples / power_of_two(128)) / power_of_two(self.tag_bits)).min(1.0)
    }

    /// The most lines that the hardware can write in a second.
    pub fn writes_per_second(&self) -> f64 {
        (self.clock_hertz / AES_BLOCKS_PER_WRITE)
            .min(self.clock_hertz / MULTIPLICATIONS_PER_WRITE)
            .min(self.bus_bytes_per_second / BYTES_PER_WRITE)
    }

    /// The shortest time to exhaust a counter, or to collect [`max_samples`](Self::max_samples).
    pub fn exhaustion_seconds(&self) -> f64 {
        self.max_samples() / self.writes_per_second()
    }

    /// The expected time to a forgery by guessing, with a reboot after each failure.
    pub fn forgery_seconds(&self) -> f64 {
        self.reset_seconds / self.forgery_probability(0.0)
    }
}

/// `core` has no `powi`.
const fn power_of_two(exponent: u8) -> f64 {
    f64::from_bits((1023 + exponent as u64) << 52)
}

#[cfg(test)]
mod tests {
    use super::*;

    const YEAR: f64 = 365.25 * 86_400.0;

    #[test]
    fn the_papers_parameters_give_the_papers_figures() {
        let bounds = Bounds::PAPER;
        let samples = bounds.max_samples();
        assert_eq!(bounds.distinguishing_advantage(samples), 1.0 / 8192.0);
        assert_eq!(bounds.forgery_probability(samples) * power_of_two(56), 1.0 + 1.0 / 65536.0);
        assert!((8.0..9.0).contains(&(bounds.exhaustion_seconds() / YEAR)));
        assert!((2.0e6..2.5e6).contains(&(bounds.forgery_seconds() / YEAR)));
    }

    #[test]
    fn the_slowest_unit_limits_the_write_rate() {
        assert_eq!(Bounds::PAPER.writes_per_second(), power_of_two(28));
        assert_eq!(Bounds { clock_hertz: 1e9, ..Bounds::PAPER }.writes_per_second(), 1e8);
    }
}
