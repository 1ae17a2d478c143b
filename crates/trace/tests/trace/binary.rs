//! ChampSim's and gem5's binary traces, from bytes that are laid out here by hand.

use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::{Config, RngSeed};
use sealmem_trace::{ErrorKind, Format};

use crate::common::{assert_mentions, drain, open, read, refusal};

/// A record of `bytes` with each word at its offset.
fn instruction(bytes: usize, words: &[(usize, u64)]) -> Vec<u8> {
    let mut record = vec![0; bytes];
    for (at, word) in words {
        record[*at..][..8].copy_from_slice(&word.to_le_bytes());
    }
    record
}

fn standard() -> Vec<u8> {
    let first = instruction(64, &[(0, 0x401000), (16, 0x80), (32, 0x40), (56, 0xc0)]);
    [first, instruction(64, &[(0, 0x401004), (8, 0x0101)])].concat()
}

fn cloudsuite() -> Vec<u8> {
    let first = instruction(96, &[(0, 0x401000), (48, 0x80), (56, 0x40), (80, 0xc0), (88, 7)]);
    [first, instruction(96, &[(0, 0x401004)])].concat()
}

/// A header of 1,000 ticks a second, and a packet of 64 bytes at tick 5 for each command and flags.
fn packets(commands: &[(u8, &[u8])]) -> Vec<u8> {
    let mut file = b"gem5\x06\x0a\x01m\x18\xe8\x07".to_vec();
    for (address, (command, flags)) in (1..).zip(commands) {
        file.extend([8 + flags.len() as u8, 0x08, 5, 0x10, *command, 0x18, address, 0x20, 64]);
        file.extend(*flags);
    }
    file
}

#[test]
fn champsim_records_of_either_size_load_before_they_store() {
    let meaning = "I401000 R40 Rc0 W80 I401004".to_owned();
    assert_eq!(read(standard()), (Format::Champsim, meaning.clone()));
    assert_eq!(read(cloudsuite()), (Format::ChampsimCloudsuite, meaning));
    // Addresses that start as gzip and as UTF-16 do.
    for address in [0x40_8b1f, 0x40_feff] {
        assert_eq!(read(instruction(64, &[(0, address)])).1, format!("I{address:x}"));
    }
}

#[test]
fn the_wrong_size_of_record_is_refused_with_the_right_one() {
    assert_mentions(
        &refusal(cloudsuite(), Some(Format::Champsim)),
        &["--format champsim-cloudsuite"],
    );
    assert_mentions(&refusal(standard(), Some(Format::Lackey)), &["--format champsim"]);
    assert_mentions(&refusal("R 0x40\n", Some(Format::Champsim)), &["Leave out --format"]);

    let either = instruction(192, &[(0, 0x10), (64, 0x20), (96, 0x30), (128, 0x40)]);
    assert_eq!(refusal(&either, None).kind(), ErrorKind::Ambiguous);
    assert_eq!(drain(open(either, Some(Format::Champsim)).unwrap()).unwrap(), "I10 I20 R30 I40");
}

#[test]
fn a_record_that_is_cut_off_or_damaged_is_named() {
    let long = standard().repeat(5000);
    assert_mentions(&refusal(&long[..long.len() - 1], None), &["cut off", "after 9999 records"]);
    assert_mentions(
        &refusal([long, vec![0; 64]].concat(), None),
        &["record 10001", "no instruction"],
    );
    let two = packets(&[(1, b""), (4, b"")]);
    assert_mentions(&refusal(&two[..two.len() - 1], None), &["cut off", "after 1 records"]);
    assert_mentions(&refusal([two, vec![0xff; 9]].concat(), None), &["record 3", "1 MiB"]);
    assert_eq!(refusal(packets(&[]), None).kind(), ErrorKind::Empty);
}

#[test]
fn gem5_traffic_below_a_cache_keeps_its_direction_in_both_numberings() {
    let fetch = &b"\x28\x80\x02"[..];
    let meaning = "R1+64@5 I2+64@5 W3+64@5 O4@5 R5+64@5".to_owned();
    let new = packets(&[(22, b""), (24, fetch), (7, b""), (10, b""), (25, b"")]);
    let old = packets(&[(21, b""), (23, fetch), (6, b""), (9, b""), (24, b"")]);
    assert_eq!(read(&new), (Format::Gem5Proto, meaning.clone()));
    assert_eq!(read(&old), (Format::Gem5ProtoOld, meaning));
    assert_mentions(&refusal(old, Some(Format::Gem5Proto)), &["--format gem5-proto-old"]);
    let trace = open(new, None).unwrap();
    assert_eq!((trace.ticks_per_second(), trace.assumptions().len()), (Some(1000), 0));
}

#[test]
fn a_numbering_that_cannot_be_told_is_said_to_be_assumed_and_refused_if_it_proves_wrong() {
    let doubtful = packets(&[(9, b"")]);
    let plain = packets(&[(1, b"")]);
    let mut trace =
        open([&plain[..], &plain[11..].repeat(50_000), &doubtful[11..]].concat(), None).unwrap();
    sealmem_trace::Stats::of(&mut trace).unwrap();
    assert!(trace.assumptions().iter().any(|assumption| assumption.contains("gem5-proto-old")));
    let late = [plain.clone(), plain[11..].repeat(50_000), packets(&[(6, b"")]).split_off(11)];
    assert_mentions(&refusal(late.concat(), None), &["record 50002", "--format gem5-proto-old"]);
}

#[test]
fn a_text_whose_title_starts_as_a_packet_trace_does_is_text() {
    for title in
        ["gem5 run 3", "gem5", "gem5-trace of a long run of the benchmark, with caches warm"]
    {
        assert_eq!(read(format!("{title}\nR 0x40\nW 0x80\n")).1, "R40 W80");
    }
}

proptest! {
    #![proptest_config(Config { cases: 2000, rng_seed: RngSeed::Fixed(3), failure_persistence: None, ..Config::default() })]

    #[test]
    fn a_damaged_file_never_gives_more_records_than_it_has_room_for(
        sample: Index,
        edits in prop::collection::vec((any::<Index>(), any::<u8>()), 1..4),
    ) {
        let mut bytes = sample.get(&[standard(), cloudsuite(), packets(&[(1, b""), (7, b"")])]).clone();
        for (place, byte) in edits {
            *place.get_mut(&mut bytes) = byte;
        }
        let stats = open(&bytes, None).and_then(|mut trace| sealmem_trace::Stats::of(&mut trace));
        prop_assert!(stats.map_or(0, |stats| stats.records) <= 3);
    }
}
