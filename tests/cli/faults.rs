//! Inputs that have tripped other simulators, each with its right answer.

use std::io::Write;

use flate2::Compression;
use flate2::write::GzEncoder;

use crate::{Folder, ours};

#[cfg(target_os = "linux")]
impl Folder {
    /// As [`run`](Self::run), under `ulimit` with the arguments in `limit`.
    #[track_caller]
    pub(crate) fn run_capped(&self, limit: &str, line: &str, exit_code: i32) -> crate::Printed {
        let mut shell = assert_cmd::Command::new("sh");
        let script = format!(r#"ulimit {limit} && exec "$0" {line}"#);
        shell.current_dir(self.path("")).args(["-c", &script, crate::BINARY]);
        crate::expect(&mut shell, exit_code)
    }
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::default());
    encoder.write_all(bytes).and_then(|()| encoder.finish()).unwrap()
}

/// Two of ChampSim's records of 96 bytes, of which the first loads twice and stores once.
fn cloudsuite() -> Vec<u8> {
    let mut bytes = vec![0; 192];
    [0, 24, 57, 73, 96].into_iter().for_each(|at| bytes[at] = 0x40);
    bytes
}

#[test]
fn odd_inputs_are_counted_and_replayed_rightly() {
    let cases: [(&[u8], _, _); 13] = [
        (&gzip(b"7 4096\n1 8192 4096\n"), 2, 1),
        (b"0x40 W\n0x80 W\n", 0, 2),
        (b"LD 0x40\nLD 0x80\nST 0xc0\n", 2, 1),
        (b"ST 0xffffffffffffffc0\n", 0, 1),
        (b"0:\tWrite\t0x7ffc00001000\n1:\tRead\t0x7ffc00001000\n", 1, 1),
        (b"0x40 READ 1\n0x80 WRITE 9000000000\n", 1, 1),
        (&cloudsuite(), 2, 1),
        (b"0x40 R\n0x80 W", 1, 1),
        (b"0x40 R\n0x80 W\n", 1, 1),
        (b"\xef\xbb\xbfMy trace\r\n\r\n# a note\r\n0x40 R  \r\n0x80 W\r\n", 1, 1),
        (b"1f40 READ 1\n", 1, 0),
        (b"0x40 W 1\n", 0, 1),
        (b"R,64,64,10\r\nW,128,64,20\r\nW,128,64,30", 1, 2),
    ];
    for (bytes, reads, writes) in cases {
        let folder = Folder::with("t", bytes);
        for counts in [
            &folder.run("trace stats t --json", 0).json(),
            &folder.run("replay t --json", 0).json()["trace"],
        ] {
            assert!(counts["reads"] == reads, "{}: {counts}", bytes.escape_ascii());
            assert!(counts["writes"] == writes, "{}: {counts}", bytes.escape_ascii());
        }
    }
}

#[test]
fn addresses_keep_all_their_bits_and_never_alias() {
    let stats = |text: &str| Folder::with("t", text).run("trace stats t --json", 0).json();
    assert_eq!(stats("0x40 W\n0x100000040 R\n")["distinct_lines"], 2);
    assert_eq!(stats("1f40 READ 1\n")["min_addr"], 0x1f40);
    let folder = Folder::with("t", "0x1000 W\n0x40001000 R\n");
    assert_eq!(folder.run("replay t --size 1GiB --json", 0).json()["runs"][0]["blank_reads"], 1);
    folder
        .run("replay t --size 1GiB --map identity", 2)
        .is_error_with(&["t, line 2", "--map auto"]);
}

#[test]
fn the_report_says_what_was_flushed_and_what_the_warm_up_took() {
    let folder = Folder::with("t", "0x40 W\n0x80 W\n");
    assert!(folder.run("replay t", 0).out.contains("dirty lines were flushed"));
    assert!(folder.run("replay t --warmup 10", 0).err.contains("warm-up used all"));
}

#[test]
fn a_lost_direction_draws_a_warning_however_late_it_comes_and_on_whichever_core() {
    let folder = Folder::with("t", "3,r,64,64,0,5\n".repeat(60_000) + "3,u,64,64,0,5\n");
    for line in ["trace stats t", "replay t --scheme none", "trace stats t t"] {
        assert_eq!(folder.run(line, 0).err.matches("protobuf").count(), 1, "{line}");
    }
}

#[test]
fn bad_inputs_are_refused_with_their_cause() {
    let tar = [b"a.champsim", &[0; 247][..], b"ustar", &[0; 250], &cloudsuite()].concat();
    let xz = std::fs::read(ours("examples/sort.lackey.xz")).unwrap();
    let cases: [(&[u8], &str, &[&str]); 14] = [
        (b"", "", &["empty"]),
        (&gzip(b""), "--format champsim", &["empty"]),
        (b"LD 64\nLD -64\n", "", &["t, line 2"]),
        (
            b"0x1000 R\n",
            "--format ramulator2-simpleo3",
            &["t, line 1", "GAP LOAD", "--format ramulator-dram"],
        ),
        (b"version https://git-lfs.github.com/spec/v1\n", "", &["git lfs pull"]),
        (&gzip(&tar), "", &["tar archive"]),
        (&gzip(&tar), "--format champsim", &["tar archive"]),
        (&cloudsuite(), "--format champsim", &["--format champsim-cloudsuite"]),
        (b"3,u,4096,64,0,500\n", "", &["no accesses", "protobuf"]),
        (&xz[..xz.len() / 2], "", &["cut off", "records"]),
        (&cloudsuite().repeat(3)[..500], "", &["cut off", "after 5 records"]),
        (b"2 400100\n", "", &["--format dinero-din", "--format ramulator-cpu"]),
        (b"R 0,0,2,1,517,8\n", "", &["coordinates", "no addresses"]),
        (b"R 0,0,2,1,517,8\n", "--format ramulator2-readwrite", &["coordinates", "no addresses"]),
    ];
    for (bytes, options, parts) in cases {
        Folder::with("t", bytes).run(&format!("replay t {options}"), 2).is_error_with(parts);
    }
}

#[cfg(target_os = "linux")]
#[test]
fn a_cap_on_memory_gives_an_error_and_no_abort() {
    let scattered = "replay workload:random --limit 100M --set workload.footprint=16GiB";
    let cases = [
        ("-v 1000000", "replay workload:stream --set workload.footprint=2GiB", 2, "no memory"),
        ("-v 1000000", "trace stats workload:btree --set workload.footprint=2GiB", 2, "no memory"),
        ("-d 100000", &format!("{scattered} --scheme all --jobs 2"), 3, "budget"),
        ("-d 200000", &format!("{scattered} --scheme all --jobs 2"), 3, "budget"),
    ];
    for (limit, line, exit_code, cause) in cases {
        let printed = Folder::new().run_capped(limit, line, exit_code);
        assert!(printed.err.contains(cause), "{line}: {}", printed.err);
    }
    // A run that fits is not refused.
    Folder::new().run_capped("-d 100000", "replay workload:random --limit 1k --jobs 1", 0);
}

#[test]
fn a_programs_own_data_counts_against_the_budget() {
    // The memory's pages take 6 MiB and the program's as much again.
    let line = "replay workload:stream --scheme none --llc 64KiB --set workload.footprint=6MiB";
    let printed = Folder::new().run(&format!("{line} --max-memory 9MiB"), 3);
    assert!(printed.err.contains("budget"), "{}", printed.err);
}

#[test]
fn scattered_writes_fit_a_small_budget() {
    // These 3,000 writes touch 12 MiB of pages in each scheme, and more pages of metadata.
    let line = "replay workload:random --scheme all --limit 10k --set workload.footprint=16GiB";
    Folder::new().run(&format!("{line} --max-memory 384MiB"), 0);
}
