//! Any first line as a list of columns, and the rest as a trace that has them.

#![no_main]

use std::io::Cursor;

use sealmem::trace::{Chunk, Columns, Trace};

libfuzzer_sys::fuzz_target!(|text: &str| {
    if let Some((list, lines)) = text.split_once('\n')
        && let Ok(columns) = list.parse::<Columns>()
        && let Ok(mut trace) = Trace::from_reader("fuzz", Cursor::new(lines.to_owned()), columns)
    {
        let _ = trace.fill(&mut Chunk::new());
    }
});
