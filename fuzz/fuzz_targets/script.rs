//! Any text as a script. What parses must come back from its own text, and play without a panic.

#![no_main]

use sealmem::Scheme;
use sealmem::oracle::script::Script;

libfuzzer_sys::fuzz_target!(|text: &str| {
    let Ok(script) = text.parse::<Script>() else { return };
    assert_eq!(script.to_string().parse().as_ref(), Ok(&script));

    // A long burst or a large cache only takes longer.
    let is_quick = script.to_string().lines().all(|line| match line.rsplit_once(' ') {
        Some((start, count)) if start.ends_with("times") => count.len() < 3,
        Some((start, size)) if start.starts_with("metadata_cache.size") => {
            size.len() < 7 && !size.ends_with("MiB")
        }
        _ => true,
    });
    if let Some(scheme) = script.scheme().and_then(Scheme::named).filter(|_| is_quick) {
        let _ = script.play(&scheme.into()).map(|story| story.to_string());
    }
});
