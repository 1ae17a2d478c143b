//! What the tools of a recovery pass to each other.

use crate::Line;

/// The nodes of one level that are not blank, each with its index, lowest first.
pub(crate) type Written = Vec<(u64, Line)>;
