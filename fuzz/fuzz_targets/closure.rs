//! A frame that has opened, after one byte for its length, and then the body of a closure.

#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Some((length, rest)) = bytes.split_first() else { return };
    let (frame, body) = rest.split_at(rest.len().min(usize::from(*length)));
    sealmem::forest::fuzzing::receive(frame, body);
});
