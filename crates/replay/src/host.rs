//! What the host has to give.

use std::num::NonZero;

use sysinfo::{MemoryRefreshKind, Process, ProcessRefreshKind, ProcessesToUpdate, System};

/// Three quarters of the memory that is free now, within any cap on this process.
pub(crate) fn default_budget_bytes() -> u64 {
    let mut system = System::new().ok();
    let free_on_host = system.as_mut().and_then(free_bytes);
    let process = system.as_mut().and_then(this_process);
    let [free_addresses, free_data] = free_under_ulimit(process);
    let known = [free_on_host, process.and_then(free_in_cgroup), free_addresses, free_data];
    known.into_iter().flatten().min().map_or(u64::MAX, |bytes| bytes / 4 * 3)
}

pub(crate) fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, NonZero::get)
}

fn free_bytes(system: &mut System) -> Option<u64> {
    system.refresh_memory_specifics(MemoryRefreshKind::nothing().with_ram());
    Some(system.available_memory()).filter(|bytes| *bytes > 0)
}

fn this_process(system: &mut System) -> Option<&Process> {
    let id = sysinfo::get_current_pid().ok()?;
    let wanted = ProcessRefreshKind::nothing().with_memory().without_tasks();
    system.refresh_processes_specifics(ProcessesToUpdate::Some(&[id]), false, wanted);
    system.process(id)
}

/// Under the tightest of its control groups, such as a container's or a Slurm job's. Their own count of
/// free memory would not do: it takes the page cache as used, and a job that has read large traces has none.
fn free_in_cgroup(process: &Process) -> Option<u64> {
    let limits = process.cgroup_limits()?;
    Some(limits.total_memory.saturating_sub(limits.rss))
}

/// Under `ulimit -v` and under `ulimit -d`. Both count the mappings in which pages are stored.
#[cfg(target_os = "linux")]
fn free_under_ulimit(process: Option<&Process>) -> [Option<u64>; 2] {
    use rustix::process::{Resource, getrlimit};

    /// A thread's stack and the allocator's arena for it take address space, but hardly any memory.
    const ADDRESSES_PER_THREAD: u64 = 72 << 20;

    let addresses = getrlimit(Resource::As).current.map(|limit| {
        let free = limit.saturating_sub(process.map_or(0, Process::virtual_memory));
        let for_threads = (cores() as u64 + 2) * ADDRESSES_PER_THREAD;
        // Threads share arenas when no more can be mapped, so some is always left.
        free.saturating_sub(for_threads).max(free / 4)
    });
    let data = getrlimit(Resource::Data).current;
    [addresses, data.map(|limit| limit.saturating_sub(process.map_or(0, Process::memory)))]
}

#[cfg(not(target_os = "linux"))]
fn free_under_ulimit(_process: Option<&Process>) -> [Option<u64>; 2] {
    [None, None]
}
