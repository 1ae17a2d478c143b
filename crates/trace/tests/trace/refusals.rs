//! Bad input gets an error that names the place, the cause and the remedy.

use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::{Config, RngSeed};
use sealmem_trace::{Chunk, ErrorKind, Format};

use crate::common::{assert_mentions, drain, open, refusal, samples};

#[test]
fn a_trace_with_no_accesses_is_an_error() {
    for text in ["", "\n\n", "# only a comment\n", "#sealmem 1\n", "op,address\n", "==1== Lackey\n"]
    {
        assert_eq!(refusal(text, None).kind(), ErrorKind::Empty, "{text}");
        assert_eq!(refusal(text, Some(Format::Usimm)).kind(), ErrorKind::Empty, "{text}");
    }
}

#[test]
fn a_bad_record_is_named_by_its_line() {
    for (text, line, cause) in [
        ("LD 64\nLD -64\n", 2, "`-64`"),
        ("LD -64\nLD 64\n", 1, "`-64`"),
        ("0x40 R\n\n# note\n0x80 X\n", 4, "`X`"),
        ("0x40 X\n0x80 R\n", 1, "`X`"),
        ("0x4g READ 1\n0x80 READ 2\n", 1, "`0x4g`"),
        ("0x40 READ 1\r\n0x80 WRITE\r\n", 2, "a decimal cycle"),
        ("R 0x40\nR 0x10000000000000000\n", 2, "64 bits"),
        ("R 0x40\nR 0x40 1048577\n", 2, "1 MiB"),
        ("R 0x40\nR 0x40 0\n", 2, "1 MiB"),
        ("R 0x40\nW 0xffffffffffffffff 2\n", 2, "address space"),
        ("1 1f40\n1 4,096\n", 2, "a space after the number"),
        ("R 0x40\nW 0x40 4 deadbe\n", 2, "two hex digits for each byte"),
        ("NVMV1\n1 W 0x40 abcd 0\n", 2, "128 hex digits"),
        ("I  0040,4\nhello, world\n", 2, "--log-file"),
        ("0x40 R\n\u{1b}[31m\n", 2, "\\u{1b}"),
    ] {
        let error = refusal(text, None);
        assert_eq!((error.kind(), error.line()), (ErrorKind::Malformed, Some(line)), "{error}");
        assert_mentions(&error, &["input, line", cause]);
    }
}

#[test]
fn garbage_is_refused_in_every_format_however_late_it_comes() {
    // A declaration cannot be repeated, and only its rising times show a course's timed trace.
    let can_repeat = |(format, text, _): &(Format, String, String)| {
        !text.starts_with("NVMV") && *format != Format::CourseTimed
    };
    for (format, text, _) in samples().into_iter().filter(can_repeat) {
        let (header, body) =
            text.split_at(if format == Format::Csv { text.find('\n').unwrap() + 1 } else { 0 });
        for repeats in [1, 1_000_000 / text.len()] {
            let good = header.to_owned() + &body.repeat(repeats);
            let error = refusal(format!("{good}?? garbage\n{body}"), None);
            assert_eq!(error.line(), Some(good.lines().count() as u64 + 1), "{error}");
        }
    }
}

#[test]
fn the_accesses_before_a_bad_record_are_handed_over_first() {
    let mut trace = open("7 64\n".repeat(200_000) + "7 64 x\n", None).unwrap();
    let mut chunk = Chunk::new();
    let mut accesses = 0;
    while let Ok(true) = trace.fill(&mut chunk) {
        accesses += chunk.accesses().len();
    }
    assert_eq!(accesses, 200_000);
    assert_eq!(trace.fill(&mut chunk).unwrap_err().line(), Some(200_001));
}

#[test]
fn a_wrong_format_is_refused_with_its_shape_and_the_one_that_fits() {
    let error = refusal("0x1000 R\n", Some(Format::Ramulator2SimpleO3));
    assert_mentions(&error, &["input, line 1", "GAP LOAD [WRITEBACK]", "--format ramulator-dram"]);
    assert_mentions(&refusal("LD 64\n", Some(Format::Csv)), &["--format ramulator2-loadstore"]);
    assert_mentions(&refusal("op,addr\nR,64\n", Some(Format::Lackey)), &["--format csv"]);
}

#[test]
fn a_line_may_take_64_kib_and_no_more() {
    let with_line = |bytes: usize| format!("R 0x40\nW 0x40{}\r\nR 0x80\n", " ".repeat(bytes - 6));
    assert_eq!(drain(open(with_line(64 << 10), None).unwrap()).unwrap(), "R40 W40 R80");
    let error = refusal(with_line((64 << 10) + 1), None);
    assert_mentions(&error, &["line 2", "64 KiB"]);
    assert_mentions(&refusal("1".repeat(1 << 20), None), &["line 1", "64 KiB"]);
}

#[test]
fn other_kinds_of_file_are_named() {
    let mut tar = b"trace.txt".to_vec();
    tar.resize(257, 0);
    tar.extend(b"ustar\0");
    tar.resize(512, 0);
    tar.extend(b"0x40 R\n");
    for (bytes, cause) in [
        (&tar[..], "tar archive"),
        (
            b"version https://git-lfs.github.com/spec/v1\noid sha256:4c\nsize 36204\n",
            "git lfs pull",
        ),
        (&[0x10, 0x40, 0, 0, 0, 0, 0, 0].repeat(20_000), "binary"),
        (b"R 0,0,2,1,517,8\n", "coordinates"),
        (b"#sealmem 2\nR 0x40\n", "version `2`"),
        (b"#sealmem-script 1\nR 0x40\n", "script"),
    ] {
        let error = refusal(bytes, None);
        assert_eq!(error.kind(), ErrorKind::Unsupported, "{error}");
        assert_mentions(&error, &[cause]);
    }
    assert_mentions(&refusal("Dear reader,\nhello.\n", None), &["line 1", "any known format"]);
}

proptest! {
    #![proptest_config(Config { cases: 3000, rng_seed: RngSeed::Fixed(2), failure_persistence: None, ..Config::default() })]

    #[test]
    fn a_damaged_file_is_read_or_refused_at_a_line_that_exists(
        sample: Index,
        edits in prop::collection::vec((any::<Index>(), any::<u8>(), any::<bool>()), 1..4),
        is_forced: bool,
    ) {
        let (format, text, _) = sample.get(&samples()).clone();
        let mut bytes = text.into_bytes();
        for (place, byte, is_cut) in edits {
            let at = place.index(bytes.len());
            bytes[at] = byte;
            bytes.truncate(if is_cut { at + 1 } else { usize::MAX });
        }
        if let Err(error) = open(&bytes, is_forced.then_some(format)).and_then(drain) {
            let lines = bytes.split(|byte| b"\r\n".contains(byte)).count() as u64;
            prop_assert!(error.line().is_none_or(|line| (1..=lines + 1).contains(&line)), "{error}");
        }
    }
}

#[test]
fn nothing_that_may_be_data_is_dropped_in_silence() {
    for (text, line, cause) in [
        ("address,op\n64,R\n#NUM!,W\n", 3, "`#NUM!`"),
        ("thread,op,address\n1,R,64\n#2,W,128\n", 3, "a comment or a row"),
        ("op,address,size (bits)\nR,64,8\n", 1, "in bytes"),
    ] {
        let error = refusal(text, None);
        assert_eq!(error.line(), Some(line), "{error}");
        assert_mentions(&error, &[cause]);
    }
    let text = "name,op,address\r\n# a \"note\r\n#N/A,W,0x80\r\n#note\r\nf,R,0040\r\n";
    let mut trace = open(text, None).unwrap();
    assert!(trace.warnings()[0].contains("leading zeros"));
    assert_eq!(sealmem_trace::Stats::of(&mut trace).unwrap().records, 2);
}
