//! Files that a looser format would also parse, and files that are not what they seem. Each is in `inputs/`.

use std::path::Path;

use sealmem_trace::Level::{self, Cpu, Memory};
use sealmem_trace::{Error, Stats, Trace};

use crate::common::assert_mentions;

/// A file, its level, and its reads, writes, distinct lines, and lowest and highest address.
#[rustfmt::skip]
const READ: &[(&str, Level, [u64; 5])] = &[
    ("zsim-lines.out", Memory, [6, 3, 9, 0x7ffc12340c00, 0x7ffc123463c0]),
    ("zsim-bytes.out", Cpu, [5, 4, 9, 0x7ffc12340038, 0x7ffc12340a98]),
    ("ramulator-minus-one.trace", Memory, [9, 1, 10, 0x1340000, 0x1380000]),
    ("prospero.trace", Cpu, [3, 6, 8, 0x7ffc123400f0, 0x7ffc12340bb0]),
    ("time-op-address.txt", Memory, [7, 2, 8, 0x1ff97038, 0x1ff979c0]),
    ("op-bare-hex.txt", Cpu, [5, 4, 7, 0x4003a060, 0x4003a508]),
    ("l-s.trace", Cpu, [7, 2, 9, 0x1fff0078, 0x1fff0540]),
    ("raw-pin-level.txt", Cpu, [80, 40, 3, 0x7ffc12340f86, 0x7ffc1234100c]),
    ("decimal-small-gaps.trace", Memory, [300, 0, 300, 0x50dca, 0x3cbef0a]),
    ("drampower.trace", Memory, [7, 2, 8, 0x80048, 0x80b40]),
    ("spike.log", Cpu, [6, 3, 8, 0x80002098, 0x80002a20]),
    ("spike-no-core-prefix.log", Cpu, [5, 4, 8, 0x80002030, 0x80002c38]),
    ("gem5-memctrl.log", Memory, [7, 2, 9, 0x0, 0x1400]),
    ("gem5-memoryaccess.log", Memory, [5, 4, 8, 0x8d1d8, 0x8dc70]),
    ("gem5-exec.log", Cpu, [4, 5, 9, 0x7fffff98, 0x800008a8]),
    ("qemu-execlog.txt", Cpu, [6, 3, 9, 0x2000102c, 0x2000159c]),
    ("drmemtrace.trace.gz", Cpu, [5, 4, 9, 0x7ffc12340028, 0x7ffc12340a50]),
    ("drmemtrace-96-multiple.trace.gz", Cpu, [10, 1, 9, 0x7ffc123400b8, 0x7ffc123408a8]),
    ("lackey-time-stamp.log", Cpu, [7, 2, 9, 0x1ffefff038, 0x1ffefffbf0]),
    ("thread-column.txt", Memory, [7, 2, 9, 0x103c3e3a0, 0x103c3f720]),
    ("csv-time-column.csv", Memory, [6, 3, 9, 0x11180, 0x15f00]),
];

fn open(name: &str) -> Result<Trace, Error> {
    Trace::open(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/inputs").join(name), None)
}

#[test]
fn each_is_read_as_what_it_is() {
    for (name, level, expected) in READ {
        let mut trace = open(name).unwrap();
        let Stats { reads, writes, distinct_lines, min_addr, max_addr, .. } =
            Stats::of(&mut trace).unwrap();
        let counted = [reads, writes, distinct_lines, min_addr.unwrap(), max_addr.unwrap()];
        assert_eq!((trace.level(), counted), (*level, *expected), "{name}");
    }
    for (name, fetches) in [("drmemtrace.trace.gz", 9), ("drmemtrace-96-multiple.trace.gz", 11)] {
        assert_eq!(Stats::of(&mut open(name).unwrap()).unwrap().ifetches, fetches);
    }
}

#[test]
fn a_refusal_names_the_format_and_gives_no_advice_of_another() {
    for (name, cause) in [
        ("any-small-first-column.txt", "Accel-Sim"),
        ("not-a-table.log", "--log-commits"),
        ("ramulator2-readwrite.trace", "coordinates"),
        ("gem5-elastic.proto.gz", "elastic"),
        ("op-bare-hex-digits-only.txt", "--format course-rw"),
        ("dinero-extra-labels.txt", "`9`"),
    ] {
        let error = open(name).and_then(|mut trace| Stats::of(&mut trace)).unwrap_err();
        assert_mentions(&error, &[cause]);
        assert!(
            ["a table needs", "gem5-proto-old"]
                .iter()
                .all(|advice| !error.to_string().contains(advice)),
            "{error}"
        );
    }
}

#[test]
fn a_doubtful_column_is_named_and_a_time_column_is_used() {
    let warnings = open("thread-column.txt").unwrap().warnings().join("\n");
    assert!(warnings.contains("column 3"), "{warnings}");
    assert!(warnings.contains("size"), "{warnings}");
    assert_eq!(open("csv-time-column.csv").unwrap().clock(), sealmem_trace::Clock::Cycles);
}
