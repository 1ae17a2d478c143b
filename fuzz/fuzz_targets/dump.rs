//! Any bytes as `chip.json`, `memory.hex` and `sideband.hex`, with a zero byte between them.

#![no_main]

use std::sync::LazyLock;

use sealmem::{PoweredOff, Scheme};
use tempfile::TempDir;

const BUDGET_BYTES: u64 = 64 << 20;
/// A larger cache only takes longer to make.
const MOST_CACHE_BYTES: u64 = 1 << 20;

static FOLDER: LazyLock<TempDir> = LazyLock::new(|| TempDir::new().unwrap());

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let mut parts = bytes.splitn(3, |byte| *byte == 0);
    for name in ["chip.json", "memory.hex", "sideband.hex"] {
        std::fs::write(FOLDER.path().join(name), parts.next().unwrap_or_default()).unwrap();
    }
    if let Ok(machine) = PoweredOff::load_with(FOLDER.path(), &Scheme::all(), BUDGET_BYTES)
        && machine
            .chip()
            .layout()
            .design()
            .is_none_or(|design| design.caches.bytes() <= MOST_CACHE_BYTES)
        && let Ok((mut memory, _)) = machine.recover()
    {
        let first = *memory.layout().data().start();
        let _ = memory
            .scan(|_, _| {})
            .and_then(|()| memory.write(first, &[1]))
            .and_then(|()| memory.flush());
    }
});
