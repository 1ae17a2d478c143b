//! The steps of a script, each of which displays as its line.
//!
//! Every step means something in every state, so that any can be taken out of a counterexample.

use std::fmt;

use sealmem_engine::{LineAddr, Role};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Step {
    Read(LineAddr),
    /// Each write has data of its own.
    Write {
        line: LineAddr,
        times: u32,
    },
    Flush,
    /// The power fails now, or after so many persistent changes of the next call.
    Crash {
        after: Option<u32>,
    },
    /// The next call does this first anyway.
    Recover,
    Snapshot(u32),
    /// Now, or after so many fetches of the next call.
    Tamper {
        tamper: Tamper,
        after: Option<u32>,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Tamper {
    /// The bit counts through all the places of the roles, and wraps.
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
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Extent {
    Path {
        line: LineAddr,
        roles: Roles,
    },
    /// The line's node on that level, and all beneath it.
    Subtree {
        line: LineAddr,
        level: u8,
    },
    Everything,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Age {
    Blank,
    Snapshot(u32),
    /// So many of each place's own changes ago. With 0 it is what the memory last wrote there.
    Back(u32),
}

/// A set of roles: bit 0 for the data, bit 1 for its MAC, and one for each level after those.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Roles(pub(crate) u64);

impl Roles {
    pub(crate) const MAX_LEVEL: u8 = 61;

    pub(crate) fn of(role: Role) -> Self {
        Self(match role {
            Role::Data => 1,
            Role::Tree(level) => 4 << level.min(Self::MAX_LEVEL),
            _ => 2,
        })
    }

    /// All on the way from the data to the highest of these.
    pub(crate) fn and_below(self) -> Self {
        Self(u64::MAX.unbounded_shr(self.0.leading_zeros()))
    }

    pub(crate) fn has(self, role: Role) -> bool {
        self.0 & Self::of(role).0 != 0
    }

    /// Each by itself.
    pub(crate) fn each(self) -> impl Iterator<Item = Self> + Clone {
        (0..u64::BITS).map(|bit| Self(1 << bit)).filter(move |role| self.0 & role.0 != 0)
    }
}

impl Step {
    /// The data lines that it names.
    pub(crate) fn lines_mut(&mut self) -> impl Iterator<Item = &mut LineAddr> {
        let (first, second) = match self {
            Self::Read(line) | Self::Write { line, .. } => (Some(line), None),
            Self::Tamper { tamper, .. } => match tamper {
                Tamper::Splice { line, from, .. } => (Some(line), Some(from)),
                Tamper::Flip { line, .. }
                | Tamper::Restore {
                    extent: Extent::Path { line, .. } | Extent::Subtree { line, .. },
                    ..
                } => (Some(line), None),
                Tamper::Restore { .. } => (None, None),
            },
            _ => (None, None),
        };
        first.into_iter().chain(second)
    }
}

impl fmt::Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Read(line) => write!(f, "read {line}"),
            Self::Write { line, times: 1 } => write!(f, "write {line}"),
            Self::Write { line, times } => write!(f, "write {line} times {times}"),
            Self::Flush => f.write_str("flush"),
            Self::Crash { after: None } => f.write_str("crash"),
            Self::Crash { after: Some(changes) } => write!(f, "crash after {changes}"),
            Self::Recover => f.write_str("recover"),
            Self::Snapshot(number) => write!(f, "snapshot {number}"),
            Self::Tamper { tamper, after: None } => write!(f, "{tamper}"),
            Self::Tamper { tamper, after: Some(fetches) } => write!(f, "{tamper} after {fetches}"),
        }
    }
}

impl fmt::Display for Tamper {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (extent, age) = match self {
            Self::Flip { line, roles, bit } => return write!(f, "flip {line} {roles} bit {bit}"),
            Self::Splice { line, roles, from } => {
                return write!(f, "splice {line} {roles} from {from}");
            }
            Self::Restore { extent, age } => (extent, age),
        };
        match extent {
            Extent::Path { line, roles } => write!(f, "restore {line} {roles}"),
            Extent::Subtree { line, level } => write!(f, "restore {line} subtree {level}"),
            Extent::Everything => f.write_str("restore everything"),
        }?;
        match age {
            Age::Blank => f.write_str(" blank"),
            Age::Snapshot(number) => write!(f, " from {number}"),
            Age::Back(changes) => write!(f, " back {changes}"),
        }
    }
}

impl fmt::Display for Roles {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.each().enumerate().try_for_each(|(place, role)| {
            f.write_str(if place == 0 { "" } else { "," })?;
            match role.0.ilog2() {
                0 => f.write_str("data"),
                1 => f.write_str("mac"),
                bit => write!(f, "level{}", bit - 2),
            }
        })
    }
}
