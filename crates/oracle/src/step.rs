//! The steps of a script.
//!
//! Every step means something in every state, so that any can be taken out of a counterexample.

mod text;

use sealmem_engine::{LINE_BYTES, LineAddr, Role};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Step {
    Read(Request),
    Write {
        request: Request,
        times: u32,
        data: Data,
    },
    Flush,
    Fence,
    /// The power fails now, or after so many persistent changes of the next call.
    Crash {
        after: Option<u32>,
    },
    /// Recovers the memory. Without this step, the next call recovers it first.
    Recover,
    Snapshot(u32),
    /// An attack, made now or after `after` fetches of the next call.
    Tamper {
        tamper: Tamper,
        after: Option<u32>,
    },
}

/// Some bytes to read or write.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Request {
    pub(crate) address: u64,
    pub(crate) bytes: u32,
    /// Whether it waits, to go in one call with the next request that does not.
    pub(crate) is_batched: bool,
}

/// What a write puts in each line.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Data {
    /// What no other write has.
    New,
    Zeros,
    /// What the line holds.
    Same,
    /// The same but for one bit.
    Near,
    /// One word eight times, which is the same for every line.
    Uniform,
    /// What every write of this value has.
    Value(u32),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Tamper {
    /// Flips one bit. `bit` counts through all the places of the roles, and wraps.
    Flip {
        line: LineAddr,
        roles: Roles,
        bit: u32,
    },
    Splice {
        line: LineAddr,
        roles: Roles,
        from: LineAddr,
    },
    Restore {
        extent: Extent,
        age: Age,
    },
    /// Steps the counters of the line's node on `level`, one in each slot from the line's own.
    Advance {
        line: LineAddr,
        level: u8,
        times: u32,
    },
    FlipRegion {
        target: RegionLine,
        bit: u32,
    },
    /// `from` is another [`recent`](RegionLine::recent) line of the same region.
    SpliceRegion {
        target: RegionLine,
        from: u32,
    },
}

/// A line of one of the scheme's own regions.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct RegionLine {
    pub(crate) region: u8,
    /// Which line of the region. The number counts through the lines that the memory has written,
    /// newest first, then through the others from the lowest, and wraps. So a small number aims at
    /// a line that is in use, wherever the scheme has put it.
    pub(crate) recent: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Extent {
    Path {
        line: LineAddr,
        roles: Roles,
    },
    /// Eight bytes of each of those places.
    Word {
        line: LineAddr,
        roles: Roles,
        word: u8,
    },
    /// The line's node on that level, and all beneath it.
    Subtree {
        line: LineAddr,
        level: u8,
    },
    Everything,
    /// All of one of the scheme's own regions.
    Region(u8),
    RegionLine(RegionLine),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Age {
    Blank,
    Snapshot(u32),
    /// So many of each place's own changes ago. With 0 it is what the memory last wrote there.
    Back(u32),
}

/// A set of roles: bit 0 for the data, bit 1 for its MAC, one for each level after those, and from bit 64 one
/// for each region.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Roles(pub(crate) u128);

impl Roles {
    pub(crate) const MAX_LEVEL: u8 = 61;
    pub(crate) const MAX_REGION: u8 = 63;
    const FIRST_LEVEL_BIT: u32 = 2;
    const FIRST_REGION_BIT: u32 = 64;

    pub(crate) fn of(role: Role) -> Self {
        let bit = match role {
            Role::Data => 0,
            Role::Tree(level) => Self::FIRST_LEVEL_BIT + u32::from(level.min(Self::MAX_LEVEL)),
            Role::Region(number) => {
                Self::FIRST_REGION_BIT + u32::from(number.min(Self::MAX_REGION))
            }
            _ => 1,
        };
        Self(1 << bit)
    }

    /// All on the way from the data to the highest of these.
    pub(crate) fn and_below(self) -> Self {
        Self(u128::MAX.unbounded_shr(self.0.leading_zeros()))
    }

    pub(crate) fn without(self, others: Self) -> Self {
        Self(self.0 & !others.0)
    }

    pub(crate) fn without_regions(self) -> Self {
        Self(self.0 & ((1 << Self::FIRST_REGION_BIT) - 1))
    }

    /// Those that the bits of a `random` number choose, or all if they choose none.
    pub(crate) fn subset(self, random: u64) -> Self {
        let for_regions = u128::from(random.reverse_bits()) << Self::FIRST_REGION_BIT;
        let chosen = Self(self.0 & (u128::from(random) | for_regions));
        if chosen.is_empty() { self } else { chosen }
    }

    /// How many levels of a tree there are up to the highest of these.
    pub(crate) fn levels(self) -> u8 {
        let bits = u128::BITS - self.without_regions().0.leading_zeros();
        bits.saturating_sub(Self::FIRST_LEVEL_BIT) as u8
    }

    /// How many regions there are up to the highest of these.
    pub(crate) fn regions(self) -> u8 {
        (u128::BITS - self.0.leading_zeros()).saturating_sub(Self::FIRST_REGION_BIT) as u8
    }

    pub(crate) fn is_empty(self) -> bool {
        self.0 == 0
    }

    pub(crate) fn has(self, role: Role) -> bool {
        self.0 & Self::of(role).0 != 0
    }

    /// Each of its roles, as a set of one.
    pub(crate) fn each(self) -> impl Iterator<Item = Self> + Clone {
        let rests = std::iter::successors(Some(self.0), |rest| Some(rest & rest.wrapping_sub(1)));
        rests.take_while(|rest| *rest != 0).map(|rest| Self(1 << rest.trailing_zeros()))
    }
}

impl FromIterator<Role> for Roles {
    fn from_iter<I: IntoIterator<Item = Role>>(roles: I) -> Self {
        Self(roles.into_iter().fold(0, |all, role| all | Self::of(role).0))
    }
}

impl Request {
    /// All of `line`, in a call of its own.
    pub(crate) fn whole(line: LineAddr) -> Self {
        Self { address: line.address(), bytes: LINE_BYTES as u32, is_batched: false }
    }

    pub(crate) fn first_line(self) -> LineAddr {
        LineAddr::containing(self.address)
    }

    pub(crate) fn last_line(self) -> LineAddr {
        LineAddr::containing(self.address.saturating_add(u64::from(self.bytes) - 1))
    }

    /// How many lines it touches.
    pub(crate) fn lines(self) -> u64 {
        self.last_line().number() - self.first_line().number() + 1
    }
}

impl Step {
    pub(crate) fn read(line: LineAddr) -> Self {
        Self::Read(Request::whole(line))
    }

    /// So many writes of `line`, each with new data.
    pub(crate) fn write(line: LineAddr, times: u32) -> Self {
        Self::Write { request: Request::whole(line), times, data: Data::New }
    }

    /// An attack that does not wait.
    pub(crate) fn attack(tamper: Tamper) -> Self {
        Self::Tamper { tamper, after: None }
    }

    pub(crate) fn request(self) -> Option<Request> {
        match self {
            Self::Read(request) | Self::Write { request, .. } => Some(request),
            _ => None,
        }
    }

    /// How many lines it reads or writes, counting each time.
    pub(crate) fn lines_served(self) -> u64 {
        match self {
            Self::Read(request) => request.lines(),
            Self::Write { request, times, .. } => request.lines() * u64::from(times),
            _ => 0,
        }
    }

    /// The same in a memory that starts at `base`.
    pub(crate) fn moved_by(mut self, base: u64) -> Self {
        let shift = |line: &mut LineAddr| *line = LineAddr::containing(line.address() + base);
        match &mut self {
            Self::Read(request) | Self::Write { request, .. } => request.address += base,
            Self::Tamper { tamper, .. } => match tamper {
                Tamper::Splice { line, from, .. } => {
                    shift(line);
                    shift(from);
                }
                Tamper::Flip { line, .. }
                | Tamper::Advance { line, .. }
                | Tamper::Restore {
                    extent:
                        Extent::Path { line, .. }
                        | Extent::Word { line, .. }
                        | Extent::Subtree { line, .. },
                    ..
                } => shift(line),
                _ => {}
            },
            _ => {}
        }
        self
    }

    /// The highest data line that it names.
    pub(crate) fn last_line(self) -> Option<LineAddr> {
        let Self::Tamper { tamper, .. } = self else {
            return self.request().map(Request::last_line);
        };
        match tamper {
            Tamper::Splice { line, from, .. } => Some(line.max(from)),
            Tamper::Flip { line, .. }
            | Tamper::Advance { line, .. }
            | Tamper::Restore {
                extent:
                    Extent::Path { line, .. } | Extent::Word { line, .. } | Extent::Subtree { line, .. },
                ..
            } => Some(line),
            _ => None,
        }
    }
}
