//! Any text as the plan of a sweep.

#![no_main]

use sealmem::replay::Settings;
use sealmem::replay::sweep::Plan;

libfuzzer_sys::fuzz_target!(|text: &str| {
    // Such a pattern would search the host's folders.
    if !text.contains(['/', '\\']) && !text.contains("..") {
        assert!(
            Plan::parse("nowhere/plan", text, Settings::new()).map_or(1, |plan| plan.runs()) > 0
        );
    }
});
