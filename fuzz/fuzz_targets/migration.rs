//! Any bytes as a frame of a migration, and as its metadata buffer once that has opened.

#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| enclave_migration::internals::decode(bytes));
