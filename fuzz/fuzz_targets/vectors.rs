//! Any text as a file of vectors.

#![no_main]

use sealmem::{Backend, vectors};

libfuzzer_sys::fuzz_target!(|text: &str| {
    let _ = vectors::check(text, Backend::fastest());
});
