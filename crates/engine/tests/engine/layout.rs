//! The map of a region, against the paper's Table 1.

use sealmem_engine::{Config, Scheme, SecureMemory};

const MIB: u64 = 1 << 20;

fn config(size: u64, base: u64, levels: Option<u8>) -> Config {
    let mut config = Config::new(Scheme::sgx(), size);
    config.base = base;
    config.levels = levels;
    config
}

#[test]
fn the_default_region_has_the_offsets_and_sizes_of_table_1() {
    for base in [0, 0xe9_3800_0000] {
        let layout = config(96 * MIB, base, None).layout().unwrap();
        let offsets = |at| -> Vec<_> {
            layout.locate(base + at).iter().map(|at| (at.line.address() - base, at.field)).collect()
        };
        let first = [
            (0x600_0000, 7),
            (0x600_0040, 0),
            (0x7e0_0000, 0),
            (0x7fc_0000, 0),
            (0x7ff_8000, 0),
            (0x7ff_f000, 0),
        ];
        let last = [
            (0x77f_ff80, 0),
            (0x77f_ffc0, 7),
            (0x7f7_ffc0, 7),
            (0x7fe_ffc0, 7),
            (0x7ff_dfc0, 7),
            (0x7ff_fbc0, 7),
        ];
        assert_eq!((offsets(0), offsets(96 * MIB - 1)), (first.to_vec(), last.to_vec()));
        assert_eq!(offsets(96 * MIB), []);
        assert_eq!(layout.region_bytes(), 128 * MIB);
        assert_eq!(layout.mac_bytes() + layout.tree_bytes(), 24 * MIB + ((1536 + 192 + 24) << 10));
        assert_eq!(layout.root_bytes(), 4096);
    }
}

#[test]
fn each_of_the_papers_regions_takes_four_or_six_levels() {
    for region in [32 * MIB, 64 * MIB, 128 * MIB, 256 * MIB] {
        for (levels, expected) in [(None, 4), (Some(6), 6)] {
            let layout = config(region / 4 * 3, region, levels).layout().unwrap();
            assert_eq!(layout.region_bytes(), region);
            assert_eq!(layout.geometry().unwrap().stored_levels().len(), expected);
            assert!(
                layout.locate(*layout.data().end()).iter().all(|at| at.line.address() < 2 * region)
            );
        }
    }
}

#[test]
fn larger_memories_add_levels_to_keep_the_root_within_4_kib() {
    for (size, levels) in
        [(256 * MIB, 5), (1 << 30, 5), (8 << 30, 6), (16 << 30, 7), (512 << 30, 8)]
    {
        let layout = config(size, 0, None).layout().unwrap();
        assert_eq!(layout.geometry().unwrap().stored_levels().len(), levels, "{size}");
        assert!(layout.root_bytes() <= 4096);
    }
}

#[test]
fn every_small_size_has_a_layout() {
    for pages in 1..200 {
        config(pages * 4096, 0, None).layout().unwrap();
    }
}

#[test]
fn an_impossible_value_is_refused_with_one_that_works() {
    for (config, key, advice) in [
        (config(5000, 0, None), "memory.size", "try 8KiB"),
        (config(0, 0, None), "memory.size", "try 4KiB"),
        (config(17 << 40, 0, None), "memory.size", "at most 16TiB"),
        (config(96 * MIB, 200 * MIB, None), "memory.base", "try 0x8000000"),
        (config(96 * MIB, 0, Some(2)), "tree.levels", "3 to 7 levels"),
        (config(96 * MIB, 0, Some(255)), "tree.levels", "3 to 7 levels"),
    ] {
        let error = config.layout().unwrap_err();
        assert_eq!(error.key(), Some(key));
        assert!(error.to_string().contains(advice), "{error}");
    }
}

#[test]
fn one_tree_of_the_forest_has_the_sizes_of_the_mmt_paper() {
    for (levels, data, fan_out, nodes, bytes, roots_of_2_gib) in [
        (2, 64 << 10, &[16][..], 17, 9_280, 256 << 10),
        (3, 2 * MIB, &[32, 16], 529, 296_000, 8 << 10),
        (4, 64 * MIB, &[32, 32, 16], 16_913, 9_471_040, 256),
    ] {
        let layout = |size| {
            let mut config = Config::new(Scheme::named("mmt").unwrap(), size);
            config.levels = Some(levels);
            config.layout().unwrap()
        };
        let tree = layout(data);
        let stored = tree.geometry().unwrap().stored_levels();
        assert!(
            stored.iter().map(|level| level.siblings()).take(fan_out.len()).eq(fan_out.to_vec())
        );
        assert_eq!(stored.iter().map(|level| level.nodes()).sum::<u64>(), nodes);
        assert_eq!((tree.tree_bytes() + tree.mac_bytes(), tree.root_bytes()), (bytes, 8));
        assert_eq!(layout(2 << 30).root_bytes(), roots_of_2_gib);
    }
}

#[test]
fn scue_has_nine_levels_over_16_gib_and_a_root_counter_for_each_eighth() {
    for size in [96 * MIB, 16 << 30] {
        let layout = Config::new(Scheme::named("scue").unwrap(), size).layout().unwrap();
        let root_field = |address| layout.locate(address).last().unwrap().field as u64;
        for eighth in 0..8 {
            let first = eighth * size / 8;
            let last = (eighth + 1) * size / 8 - 1;
            assert_eq!([root_field(first), root_field(last)], [eighth; 2]);
        }
        assert!(size != 16 << 30 || layout.geometry().unwrap().stored_levels().len() + 1 == 9);
    }
}

#[test]
fn every_scheme_fits_the_smallest_and_the_largest_memory_at_either_end_of_the_address_space() {
    for scheme in Scheme::all() {
        for (size, base) in
            [(4096, 0), (7 * 4096, 1 << 63), (512 << 30, 0u64.wrapping_sub(1 << 40))]
        {
            let mut config = Config::new(scheme.clone(), size);
            config.base = base;
            let last = base + size - 1;
            let layout = config.layout().unwrap();
            let seized = base + size..=base + (layout.region_bytes() - 1);
            assert!(
                layout
                    .locate(last)
                    .iter()
                    .all(|at| at.on_chip || seized.contains(&at.line.address()))
            );
            let mut memory = SecureMemory::new(config).unwrap();
            let mut byte = [0];
            memory.write(last, &[7]).and_then(|()| memory.flush()).unwrap();
            memory.read(last, &mut byte).unwrap();
            assert_eq!(byte, [7], "{}", scheme.name());
        }
    }
}
