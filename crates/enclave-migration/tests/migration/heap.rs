//! An enclave that stays where it is.

use enclave_migration::{Config, Enclave, Error, Region};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::{config, software};

proptest! {
    #![proptest_config(ProptestConfig { cases: 24, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn regions_start_as_zeros_never_overlap_and_all_come_back(
        steps in vec((any::<bool>(), prop_oneof![0..200usize, 4000..9000usize, 250_000..300_000usize]), 1..40),
    ) {
        let enclave = Enclave::launch(config(), |_| Ok(()))?;
        let call = enclave.enter()?;
let mut live = Vec::<(Region, u8)>::new();
        let holds = |region: Region, byte: u8| {
            let mut found = vec![!byte; region.len() as usize];
            call.read(region, 0, &mut found).is_ok() && found.iter().all(|found_byte| *found_byte == byte)
        };
        for (byte, (frees, number)) in (1..).zip(steps) {
            if frees && !live.is_empty() {
                let (region, _) = live.swap_remove(number % live.len());
                call.free(region)?;
                prop_assert!(matches!(call.free(region), Err(Error::NotAllocated)));
            } else {
                let region = call.allocate(number as u64)?;
                prop_assert!(holds(region, 0));
                call.write(region, 0, &vec![byte; number])?;
                live.push((region, byte));
            }
        }
        for (region, byte) in live {
            prop_assert!(holds(region, byte));
            call.free(region)?;
        }
        call.allocate(24 << 20)?;
        let is_full = matches!(call.allocate(0), Err(Error::HeapFull { needed_bytes: 0, .. }));
        prop_assert!(is_full);
    }
}

#[test]
fn an_old_or_foreign_handle_or_a_range_outside_its_region_is_refused() {
    let enclave = Enclave::launch(config(), |_| Ok(())).unwrap();
    let call = enclave.enter().unwrap();
    let mut found = [7; 2];
    let old = call.allocate(10).unwrap();
    call.free(old).unwrap();
    let new = call.allocate(10).unwrap();
    assert!(matches!(call.write(old, 0, b"x"), Err(Error::NotAllocated)));
    let other = Enclave::launch(config(), |heap| heap.allocate(10)).unwrap();
    assert!(matches!(other.enter().unwrap().write(old, 0, b"x"), Err(Error::NotAllocated)));
    for offset in [9, u64::MAX] {
        assert!(matches!(call.read(new, offset, &mut found), Err(Error::OutOfRange { .. })));
        assert!(found == [0; 2]);
    }
    assert!(matches!(call.allocate(u64::MAX), Err(Error::HeapFull { needed_bytes: u64::MAX, .. })));
}

#[test]
fn a_heap_has_1_byte_to_512_gib() {
    let launch = |bytes| {
        Enclave::launch(Config::new(software(), bytes).committed_bytes(0), |heap| {
            heap.write(heap.allocate(bytes)?, bytes - 1, b"x")
        })
    };
    assert!(
        [1, 64 << 20, (64 << 20) + 1, 512 << 30].into_iter().all(|bytes| launch(bytes).is_ok())
    );
    assert!(
        [0, (512 << 30) + 1, u64::MAX]
            .into_iter()
            .all(|bytes| matches!(launch(bytes), Err(Error::Config(_))))
    );
}
