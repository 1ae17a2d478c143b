//! Switches for the code that is only there for the host's speed.

/// A special-cased path. None changes a result or an event, and each depends only on the parts of a scheme,
/// so that anyone's scheme gets it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum FastPath {
    /// A tree with the MEE's counters, tags and arity is walked with fused kernels.
    MeeKernels,
    /// The leaf of the last request is found with no lookup.
    RecentLeaf,
    /// An LRU set of eight ways is searched in one step.
    EightWaySets,
    /// Under a passive policy, the MEE's counters advance with no call through their trait.
    InlineLfsr,
    /// So do monolithic and split counters under any policy, unless they overflow.
    InlineIntegers,
    /// Counter mode is compiled into the loop over a batch, and not called through its trait.
    InlineCounterMode,
    /// That loop is compiled once more for Carter-Wegman tags in lines of their own.
    CarterWegman,
    /// A whole page goes through the batch kernels when no observer listens.
    WholePages,
    /// A request for one whole line skips the splitting of ranges.
    WholeLines,
    /// A batch asks the host to prefetch the lines of its next requests.
    Prefetch,
}

impl FastPath {
    /// Every fast path.
    pub const ALL: &[Self] = &[
        Self::MeeKernels,
        Self::RecentLeaf,
        Self::EightWaySets,
        Self::InlineLfsr,
        Self::InlineIntegers,
        Self::InlineCounterMode,
        Self::CarterWegman,
        Self::WholePages,
        Self::WholeLines,
        Self::Prefetch,
    ];
}

/// The fast paths in use. The default is all of them; benchmarks and tests turn some off.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct FastPaths {
    /// A bit for each that is off.
    off: u16,
}

impl FastPaths {
    /// None of them.
    pub const NONE: Self = Self { off: u16::MAX };

    /// The same, with `path` turned off.
    #[must_use]
    pub const fn without(self, path: FastPath) -> Self {
        Self { off: self.off | 1 << path as u16 }
    }

    /// Whether `path` is in use.
    #[inline(always)]
    pub const fn has(self, path: FastPath) -> bool {
        self.off & 1 << path as u16 == 0
    }
}
