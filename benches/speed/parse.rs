//! Reading text, detection included, beside a plain `lines()` loop. Both read from memory, and both
//! must find the same sum of addresses and the same writes.

use std::hint::black_box;
use std::io::{BufRead, BufReader, Cursor};
use std::sync::Arc;

use sealmem::trace::{Chunk, Format, Kind, Level, Pattern, Trace, Workload, Writer};

use crate::ratios::Bench;

const RECORDS: u64 = 4_000_000;

/// The address of a line, and whether it is a write.
type PlainReader = fn(&str) -> (u64, bool);

pub(crate) fn run(bench: &mut Bench) {
    let formats: [(Format, PlainReader); 4] = [
        (Format::RamulatorDram, |line| {
            let mut fields = line.split_whitespace();
            (hex(fields.next()), fields.next() == Some("W"))
        }),
        (Format::RamulatorCpu, |line| {
            let mut fields = line.split_whitespace();
            black_box(decimal(fields.next()));
            (decimal(fields.next()), fields.next() == Some("W"))
        }),
        (Format::Dramsim3, |line| {
            let mut fields = line.split_whitespace();
            let access = (hex(fields.next()), fields.next() == Some("WRITE"));
            black_box(decimal(fields.next()));
            access
        }),
        (Format::Lackey, |line| {
            let mut fields = line.split_whitespace();
            let is_write = fields.next() == Some("S");
            let (address, size) = fields.next().unwrap().split_once(',').unwrap();
            black_box(decimal(Some(size)));
            (hex(Some(address)), is_write)
        }),
    ];
    for (format, read_line) in formats {
        let name = format!("parse/{format}");
        let yardstick = format!("lines/{format}");
        let setup = || {
            let text = text(format);
            assert_eq!(ours(&text), plain(&text, read_line));
            text
        };
        bench.time(&yardstick, RECORDS, setup, |text| _ = black_box(plain(text, read_line)));
        bench.time(&name, RECORDS, setup, |text| _ = black_box(ours(text)));
        bench.compare(&name, &yardstick);
    }
}

fn text(format: Format) -> Arc<[u8]> {
    let mut workload = Workload::new(Pattern::Random, 16 << 30);
    let mut text = Vec::new();
    workload.accesses = Some(RECORDS);
    // Only a CPU-level trace has one access on each of Ramulator's lines.
    let level = if format == Format::RamulatorCpu { Level::Cpu } else { Level::Memory };
    let mut random = workload.trace().unwrap();
    let mut chunk = Chunk::new();
    let mut accesses = Vec::new();
    while random.fill(&mut chunk).unwrap() {
        accesses.extend_from_slice(chunk.accesses());
    }
    let mut trace = Trace::from_accesses("random", level, accesses);
    Writer::new("text", &mut text, format).copy(&mut trace).unwrap();
    text.into()
}

fn ours(text: &Arc<[u8]>) -> (u64, u64) {
    let mut trace = Trace::from_reader("text", Cursor::new(text.clone()), None).unwrap();
    let mut chunk = Chunk::new();
    let mut totals = (0, 0);
    while trace.fill(&mut chunk).unwrap() {
        let accesses = chunk.accesses().iter();
        totals = accesses
            .map(|access| (access.address(), access.kind() == Kind::Write))
            .fold(totals, add);
    }
    totals
}

fn plain(text: &[u8], read_line: PlainReader) -> (u64, u64) {
    BufReader::new(text).lines().map(|line| read_line(&line.unwrap())).fold((0, 0), add)
}

fn add((sum, writes): (u64, u64), (address, is_write): (u64, bool)) -> (u64, u64) {
    (sum.wrapping_add(address), writes + u64::from(is_write))
}

fn hex(field: Option<&str>) -> u64 {
    u64::from_str_radix(field.unwrap().trim_start_matches("0x"), 16).unwrap()
}

fn decimal(field: Option<&str>) -> u64 {
    field.unwrap().parse().unwrap()
}
