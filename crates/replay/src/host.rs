//! What the host has to give.

use std::num::NonZero;

use sysinfo::{MemoryRefreshKind, System};

/// Three quarters of the memory that is free now, in the container if there is one.
pub(crate) fn default_budget_bytes() -> u64 {
    let Ok(mut system) = System::new() else { return u64::MAX };
    system.refresh_memory_specifics(MemoryRefreshKind::nothing().with_ram());
    // A container's page cache counts as used, but gives way.
    let in_container = system.cgroup_limits().map(|it| it.total_memory.saturating_sub(it.rss));
    let known = [Some(system.available_memory()), in_container].into_iter().flatten();
    known.filter(|bytes| *bytes > 0).min().map_or(u64::MAX, |bytes| bytes / 4 * 3)
}

pub(crate) fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, NonZero::get)
}
