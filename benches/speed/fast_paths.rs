//! Each fast path on against off, on the work that it is for. One that gains under 10% is not worth its code.

use std::rc::Rc;

use sealmem::{Batch, Config, FastPath, FastPaths, PAGE_BYTES, Scheme, SecureMemory};

use crate::ratios::Bench;

const MEMORY_BYTES: u64 = 96 << 20;
const BATCHES: u64 = 256;
const REQUESTS_PER_BATCH: u64 = 1024;

#[derive(Clone, Copy, Debug)]
enum Requests {
    Sequential,
    Random,
    Pages,
}

pub(crate) fn run(bench: &mut Bench) {
    for &path in FastPath::ALL {
        let (scheme, requests) = work_for(path);
        let on = format!("fast/{path:?}");
        let off = format!("off/{path:?}");
        let setup = || {
            let all = FastPaths::default();
            let rivals = [all.without(path), all]
                .map(|paths| (filled(scheme, paths), batches(requests).into_iter().cycle()));
            (rivals, Vec::new())
        };
        bench.time_in_turn([&off, &on], REQUESTS_PER_BATCH, setup, |(rivals, output), rival| {
            let (memory, batches) = &mut rivals[rival];
            memory.execute(&batches.next().unwrap(), output).unwrap();
        });
        bench.compare(&on, &off);
    }
}

fn work_for(path: FastPath) -> (&'static str, Requests) {
    match path {
        FastPath::MeeKernels | FastPath::EightWaySets | FastPath::Prefetch => {
            ("sgx", Requests::Random)
        }
        FastPath::InlineCounterMode => ("hmt", Requests::Sequential),
        FastPath::InlineIntegers => ("scue", Requests::Sequential),
        FastPath::RecentLeaf => ("mmt", Requests::Sequential),
        FastPath::WholePages => ("mmt", Requests::Pages),
        _ => ("sgx", Requests::Sequential),
    }
}

/// Every line is written, so that no read skips its cryptography.
fn filled(scheme: &str, fast_paths: FastPaths) -> SecureMemory {
    let mut config = Config::new(Scheme::named(scheme).unwrap(), MEMORY_BYTES);
    config.fast_paths = fast_paths;
    let mut memory = SecureMemory::new(config).unwrap();
    for address in (0..MEMORY_BYTES).step_by(PAGE_BYTES as usize) {
        memory.write(address, &[1; PAGE_BYTES as usize]).unwrap();
    }
    memory
}

/// Seven in ten requests are reads.
fn batches(requests: Requests) -> Vec<Rc<Batch>> {
    let length = if matches!(requests, Requests::Pages) { PAGE_BYTES } else { 64 };
    let batch = |number: u64| {
        let mut batch = Batch::new();
        for request in number * REQUESTS_PER_BATCH..(number + 1) * REQUESTS_PER_BATCH {
            let hash = (request.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32).wrapping_pow(2) >> 16;
            let place = if matches!(requests, Requests::Random) { hash } else { request };
            let address = place % (MEMORY_BYTES / length) * length;
            if hash / 1024 % 10 < 7 {
                batch.read(address, length as usize);
            } else {
                batch.write(address, &vec![2; length as usize]);
            }
        }
        batch.into()
    };
    (0..BATCHES).map(batch).collect()
}
