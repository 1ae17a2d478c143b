//! A trace that a program holds in arrays, as a notebook does.

use crate::evidence::level::{self, SAMPLE_ACCESSES};
use crate::generated::Generated;
use crate::source::Description;
use crate::{Access, Clock, Error, ErrorKind, Kind, Trace};

/// The columns of a trace. Each that is given has one value for each access.
#[derive(Clone, Debug, Default)]
pub struct Arrays {
    /// The address of each access, in bytes.
    pub addresses: Vec<u64>,
    /// Whether each is a write.
    pub writes: Vec<bool>,
    /// How many bytes each covers. Without them, an access covers the line that holds its address.
    pub sizes: Option<Vec<u64>>,
    /// The instructions that did not use memory before each access.
    pub gaps: Option<Vec<u64>>,
    /// The cycle of the core in which each is due. A trace has gaps or cycles, and not both.
    pub cycles: Option<Vec<u64>>,
}

impl Trace {
    /// The trace that a CSV file with the same columns is. Like that, it is taken as CPU-level if its accesses show
    /// that they have met no cache.
    ///
    /// ```
    /// use sealmem_trace::{Arrays, Stats, Trace};
    ///
    /// let arrays = Arrays { addresses: vec![0, 64, 0], writes: vec![true; 3], ..Arrays::default() };
    /// assert_eq!(Stats::of(&mut Trace::from_arrays("mine", arrays)?)?.distinct_lines, 2);
    /// # Ok::<(), sealmem_trace::Error>(())
    /// ```
    ///
    /// # Errors
    /// If the arrays differ in length, a size is impossible, or the cycles run backwards.
    pub fn from_arrays(name: &str, arrays: Arrays) -> Result<Self, Error> {
        arrays
            .check()
            .map_err(|problem| Error::new(ErrorKind::Malformed, problem).in_file(name))?;
        let count = arrays.addresses.len();
        let clock = match (&arrays.gaps, &arrays.cycles) {
            (Some(_), _) => Clock::InstructionGaps,
            (_, Some(_)) => Clock::Cycles,
            _ => Clock::None,
        };
        let mut description =
            Description { clock, length: Some(count as u64), ..Description::default() };
        let sample = (0..count.min(SAMPLE_ACCESSES)).map(|index| arrays.access(index));
        level::infer(&mut description, &Vec::from_iter(sample), false);
        let accesses = (0..count).map(move |index| arrays.access(index));
        Ok(Self::new(name, description, Box::new(Generated::new(accesses))))
    }
}

impl Arrays {
    fn check(&self) -> Result<(), String> {
        let count = self.addresses.len();
        let lengths = [
            ("directions", Some(self.writes.len())),
            ("sizes", self.sizes.as_ref().map(Vec::len)),
            ("gaps", self.gaps.as_ref().map(Vec::len)),
            ("cycles", self.cycles.as_ref().map(Vec::len)),
        ];
        for (what, length) in lengths {
            if let Some(length) = length.filter(|length| *length != count) {
                return Err(format!(
                    "it has {count} addresses and {length} {what}; give one for each access"
                ));
            }
        }
        if self.gaps.is_some() && self.cycles.is_some() {
            return Err("it has both gaps and cycles; give one of them".to_owned());
        }
        for (index, size) in self.sizes.iter().flatten().enumerate() {
            if Access::new(Kind::Read, self.addresses[index]).with_size(*size).is_none() {
                return Err(format!(
                    "the size at index {index} is {size}; give 1 to {} bytes that end below 2^64",
                    Access::MAX_BYTES
                ));
            }
        }
        let cycles = self.cycles.as_deref().unwrap_or_default();
        match cycles.windows(2).position(|pair| pair[1] < pair[0]) {
            Some(before) => Err(format!(
                "the cycle at index {} is earlier than the one before it; sort the accesses by time",
                before + 1
            )),
            None => Ok(()),
        }
    }

    #[inline]
    fn access(&self, index: usize) -> Access {
        let kind = if self.writes[index] { Kind::Write } else { Kind::Read };
        let times = self.gaps.as_ref().or(self.cycles.as_ref());
        let access = Access::new(kind, self.addresses[index])
            .with_time(times.map_or(0, |times| times[index]));
        self.sizes.as_ref().and_then(|sizes| access.with_size(sizes[index])).unwrap_or(access)
    }
}
