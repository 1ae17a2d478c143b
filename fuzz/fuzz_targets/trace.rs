//! Any bytes as a trace, packed or not: with its format detected, and as the format that its last byte picks.

#![no_main]

use std::io::{self, Cursor};

use sealmem::trace::{Chunk, Format, Trace, Writer};

/// A few packed bytes can hold any number of records.
const MOST_CHUNKS: usize = 4;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let named = bytes.last().map(|byte| Format::ALL[usize::from(*byte) % Format::ALL.len()]);
    let open = |format| Trace::from_reader("fuzz", Cursor::new(bytes.to_vec()), format);
    for format in [None, named] {
        let (Ok(mut trace), mut chunk) = (open(format), Chunk::new()) else { continue };
        let is_short = (0..MOST_CHUNKS).any(|_| !matches!(trace.fill(&mut chunk), Ok(true)));
        if let (Ok(mut again), Some(to), true) = (open(format), named, is_short) {
            let _ = Writer::new("sink", io::sink(), to).copy(&mut again);
        }
    }
});
