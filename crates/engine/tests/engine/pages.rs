//! Whole pages at once, verifying a whole memory, and resuming one from its root.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use sealmem_engine::{Builder, Config, Error, Keys, LineAddr, Scheme, SecureMemory};

const SIZE: u64 = 64 << 10;

fn builder(scheme: &Scheme) -> Builder {
    SecureMemory::builder(Config::new(scheme.clone(), SIZE))
        .keys(Keys::from_bytes([1; 16], [2; 16], [3; 64]))
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 24, rng_seed: RngSeed::Fixed(6), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn pages_store_the_same_bytes_as_their_lines_through_overflows(
        name in prop::sample::select(&["mmt", "vault"][..]),
        writes in vec((0..20_000u64, 0..14_000usize, 1..40u8), 1..12),
    ) {
        let scheme = Scheme::named(name).unwrap();
        let mut by_page = builder(&scheme).build()?;
        // With an observer that listens, it serves every line by itself.
        let mut by_line = builder(&scheme).observer(Vec::new()).build()?;
        let mut expected = vec![0; SIZE as usize];
        for (address, length, times) in writes {
            for round in 0..times {
                let data: Vec<_> = (0..length).map(|at| (at % 251) as u8 ^ round).collect();
                by_page.write(address, &data)?;
                by_line.write(address, &data)?;
                expected[address as usize..][..length].copy_from_slice(&data);
            }
        }
        let mut found = vec![0xff; SIZE as usize - 7];
        by_page.read(7, &mut found)?;
        prop_assert!(found == expected[7..]);
        by_page.verify()?;
        by_line.verify()?;
        prop_assert!(by_page.store().lines().eq(by_line.store().lines()));
        prop_assert!(by_page.root().eq(by_line.root()));
    }
}

#[test]
fn a_page_that_lies_under_two_leaves_is_read_whole() {
    for (counters, address) in [("split:32x12", 2048), ("split:96x4", 6144)] {
        let mut scheme = Scheme::named("mmt").unwrap();
        scheme.parts_mut().unwrap().counters = counters.parse().unwrap();
        let mut memory = builder(&scheme).build().unwrap();
        let mut page = [0; 4096];
        memory.write(address, b"x").unwrap();
        memory.read(address - 2048, &mut page).unwrap();
        assert_eq!(page[2048], b'x', "{counters}");
    }
}

#[test]
fn a_resumed_memory_has_its_data_and_verifying_finds_any_line_that_was_altered() {
    let data: Vec<_> = (0..4096 + 200).map(|at| at as u8).collect();
    for scheme in ["mmt", "sgx", "hmt", "scue"].map(|name| Scheme::named(name).unwrap()) {
        let resumed = || {
            let mut memory = builder(&scheme).build().unwrap();
            memory.write(0, &data).unwrap();
            memory.flush().unwrap();
            let root = memory.root().copied().collect();
            builder(&scheme).store(memory.into_parts().0).resume(root).unwrap()
        };
        let mut memory = resumed();
        let mut found = vec![0; data.len()];
        memory.write(9000, b"more").and_then(|()| memory.verify()).unwrap();
        memory.read(0, &mut found).unwrap();
        assert_eq!(found, data);

        let lines: Vec<LineAddr> = resumed().store().lines().map(|(at, _)| at).collect();
        for line in lines.into_iter().filter(|line| scheme.name() == "mmt" || line.address() < SIZE)
        {
            for by_reading in [false, true] {
                let mut memory = resumed();
                memory.store_mut().get_mut(line).unwrap().as_bytes_mut()[1] ^= 4;
                let result = if by_reading { memory.read(0, &mut found) } else { memory.verify() };
                assert!(matches!(result, Err(Error::Integrity(_))), "{line}");
                assert!(memory.is_locked(), "{line}");
            }
        }
    }
    let keyless = SecureMemory::builder(Config::new(Scheme::sgx(), 1 << 20)).resume(Vec::new());
    assert!(keyless.unwrap_err().to_string().contains("only under its own keys"));
    assert!(builder(&Scheme::named("mac-only").unwrap()).resume(Vec::new()).is_err());
    assert!(builder(&Scheme::named("mmt").unwrap()).resume(Vec::new()).is_err());
}

#[test]
fn a_leaf_is_a_dirty_bit_and_an_altered_line_is_found_without_locking() {
    for (name, length) in [("mmt", 4096), ("mmt", 200), ("sgx", 200), ("bmt-lazy", 200)] {
        let mut memory = builder(&Scheme::named(name).unwrap()).build().unwrap();
        let leaves = [(); 3].map(|()| {
            let before = memory.leaf(4096 + 100).unwrap();
            memory.write(4096, &vec![7; length]).unwrap();
            before
        });
        assert_eq!(leaves[0], memory.leaf(0).unwrap(), "{name}");
        assert_eq!(leaves[0].words() == [0; 8], name != "sgx");
        assert!(leaves[0] != leaves[1]);
        assert!(leaves[1] != leaves[2]);
        for is_intact in [false, true] {
            memory.store_mut().get_mut(LineAddr::containing(4096 + 128)).unwrap().as_bytes_mut()
                [0] ^= 1;
            assert_eq!(memory.is_intact(4096).unwrap(), is_intact, "{name}");
        }
        assert!(memory.is_intact(0).unwrap());
        assert!(memory.verify().is_ok());
        assert!(memory.leaf(SIZE).is_err());
    }
}
