//! What is written reads back, and what a format cannot hold is reported.

use sealmem_trace::{Error, Format, Stats, Writer};

use crate::common::{assert_mentions, open, read};

fn to_bytes(text: &str, format: Format) -> Result<(Vec<u8>, String), Error> {
    let mut out = Vec::new();
    let losses = Writer::new("output", &mut out, format).copy(&mut open(text, None)?)?;
    Ok((out, losses.join("\n")))
}

fn convert(text: &str, format: Format) -> Result<(String, String), Error> {
    to_bytes(text, format).map(|(bytes, losses)| (String::from_utf8(bytes).unwrap(), losses))
}

#[test]
fn every_format_keeps_directions_and_addresses() {
    let text = "R 0x1f40\nW 0xffffffffffffffc0\nR 0x40\nR 0x2000\nW 0x80\n";
    let expected = Stats::of(&mut open(text, None).unwrap()).unwrap();
    for format in Format::ALL {
        let (written, _) = to_bytes(text, *format).unwrap();
        let mut stats = Stats::of(&mut open(&written, Some(*format)).unwrap()).unwrap();
        stats.records = expected.records;
        stats.ifetches = 0;
        assert_eq!(stats, expected, "{format}:\n{}", written.escape_ascii());
    }
}

#[test]
fn sizes_data_and_times_survive_where_the_format_has_them() {
    let text = "3: (2) write 0x7f 0x0102\n8: (100) read 0x40\n";
    // A table's times are read as picoseconds.
    for (format, meaning) in [
        (Format::Csv, "W7f+2=0201@15000 R40+100@40000"),
        (Format::DramsysStl, "W7f+2=0201@3 R40+100@8"),
    ] {
        let (written, losses) = convert(text, format).unwrap();
        assert_eq!((read(written), &*losses), ((format, meaning.to_owned()), ""));
    }
    let (written, losses) = convert(text, Format::Sealmem).unwrap();
    assert_eq!(written, "#sealmem 1\nW 0x7f 2 0201\nR 0x40 100\n");
    assert_eq!(losses, "sealmem cannot hold the trace's cycles");

    let line = "ab".repeat(64);
    let (written, _) = convert(&format!("W 0x40 64 {line}\n"), Format::Nvmain).unwrap();
    assert_eq!(read(written).1, format!("W40={line}"));
}

#[test]
fn each_loss_is_counted() {
    let text = "op,address,size,data\nI,0,,\nF,0,,\nW,63,2,0102\nI,0,,\n";
    let (written, losses) = convert(text, Format::DineroDin).unwrap();
    assert_eq!(written, "2 0\n1 3f\n1 40\n2 0\n");
    for loss in ["no data (1 in all)", "data of writes (1 in all)", "sizes", "--llc off"] {
        assert!(losses.contains(loss), "no `{loss}` in {losses}");
    }
    assert!(convert(text, Format::Usimm).unwrap().1.contains("became reads (2 in all)"));
}

#[test]
fn champsim_keeps_the_order_and_says_when_it_makes_up_an_instruction() {
    let text = "op,address\nI,16\nR,0\nW,128\nR,192\nI,20\nW,64\nW,128\nW,192\n";
    let (written, losses) = to_bytes(text, Format::Champsim).unwrap();
    assert_eq!(read(written).1, "I10 R1 W80 I10 Rc0 I14 W40 W80 I14 Wc0");
    assert!(losses.contains("made up (2 in all)"), "{losses}");
}

#[test]
fn a_file_for_dramsim3_ends_in_a_request_that_is_never_due_and_is_no_record() {
    let (written, _) = convert("W 0x40\n", Format::Dramsim3).unwrap();
    assert_eq!(written, "0x40 WRITE 0\n0x0 END 18446744073709551615");
    assert_eq!(read(written), (Format::Dramsim3, "W40".to_owned()));
}

#[test]
fn a_memory_level_trace_is_written_in_ramulators_filtered_grammar() {
    let (written, _) = convert("R 0x40\nW 0x80\nR 0xc0\n", Format::RamulatorCpu).unwrap();
    assert_eq!(written, "0 64 128\n0 192\n");
}

#[test]
fn simple_o3_refuses_a_write_that_follows_no_read() {
    let error = convert("R 0\nW 64\nW 128\n", Format::Ramulator2SimpleO3).unwrap_err();
    assert_mentions(&error, &["input, line 3", "ramulator2-loadstore"]);
}
