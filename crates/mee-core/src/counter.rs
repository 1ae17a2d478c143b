//! The MEE's counters.

use crate::LOW_56;

/// x^56 + x^55 + x^35 + x^34 + 1.
const POLYNOMIAL: u64 = 0x0180_000C_0000_0001;

/// A 56-bit version or tree counter: a Galois shift register, which has no numeric order.
///
/// A counter is incremented and then used, so a line's first write has the value 2.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Lfsr56(u64);

impl Lfsr56 {
    /// The paper's `n_init`: what it covers has never been written.
    pub const INIT: Self = Self(1);

    /// The last value. The one after it would be [`INIT`](Self::INIT) again.
    pub const LAST: Self = Self(0x00C0_0006_0000_0000);

    /// The counter in bits 55..0 of `word`.
    #[inline]
    pub const fn from_word(word: u64) -> Self {
        Self(word & LOW_56)
    }

    /// The counter's bits.
    #[inline]
    pub const fn value(self) -> u64 {
        self.0
    }

    /// The next value, or `None` if there is no fresh one: the counter is exhausted, or it is
    /// zero, which a shift register never leaves.
    #[inline]
    pub const fn successor(self) -> Option<Self> {
        match times_x(self.0) {
            0 | 1 => None,
            next => Some(Self(next)),
        }
    }

    /// The register after `steps` shifts, in logarithmic time. Unlike
    /// [`successor`](Self::successor) it runs on through exhaustion, so it is for analysis and not
    /// for choosing nonces.
    #[must_use]
    pub fn shifted(self, steps: u64) -> Self {
        let x_to_the_steps = (0..u64::BITS).rev().fold(1, |power, bit| {
            let squared = multiply(power, power);
            if steps >> bit & 1 == 1 { times_x(squared) } else { squared }
        });
        Self(multiply(self.0, x_to_the_steps))
    }
}

impl From<Lfsr56> for u64 {
    #[inline]
    fn from(counter: Lfsr56) -> Self {
        counter.0
    }
}

#[inline]
const fn times_x(a: u64) -> u64 {
    (a << 1) ^ (POLYNOMIAL & (a >> 55).wrapping_neg())
}

fn multiply(a: u64, b: u64) -> u64 {
    (0..56).rev().fold(0, |product, bit| times_x(product) ^ (a * (b >> bit & 1)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_first_write_has_version_two() {
        assert_eq!(Lfsr56::INIT.successor(), Some(Lfsr56(2)));
    }

    #[test]
    fn exhaustion_comes_after_the_papers_number_of_increments() {
        let increments = (1 << 56) - 2;
        assert_eq!(Lfsr56::INIT.shifted(increments - 1).successor(), Some(Lfsr56::LAST));
        assert_eq!(Lfsr56::LAST.successor(), None);
    }

    #[test]
    fn no_value_repeats_before_exhaustion() {
        // The period divides 2^56 - 1, so a shorter one would divide one of these quotients.
        let primes = [3, 5, 17, 29, 43, 113, 127, 15_790_321];
        assert_eq!(primes.iter().product::<u64>(), LOW_56);
        for prime in primes {
            assert_ne!(Lfsr56::INIT.shifted(LOW_56 / prime), Lfsr56::INIT);
        }
    }

    #[test]
    fn zero_has_no_successor() {
        assert_eq!(Lfsr56::from_word(0).successor(), None);
    }

    #[test]
    fn shifting_agrees_with_stepping() {
        let mut counter = Lfsr56::INIT;
        for steps in 0..300 {
            assert_eq!(Lfsr56::INIT.shifted(steps), counter);
            counter = counter.successor().unwrap();
        }
    }
}
