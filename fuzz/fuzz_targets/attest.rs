//! Any bytes as each message of attestation, and as each of the authority's files.

#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| sealmem::attest::fuzzing::decode(bytes));
