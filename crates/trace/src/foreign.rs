//! Files that are taken for traces we can read, and what to say about each.

use crate::grammar::{is_gem5_line, is_spike_line};
use crate::numbers::Radix;
use crate::{Error, ErrorKind};

const TAR_MAGIC_OFFSET: usize = 257;
/// This many lines of a text are looked at.
pub(crate) const MOST_LINES: usize = 64;

/// Refuses a file whose first bytes show that no text format could read it.
pub(crate) fn check_start(start: &[u8]) -> Result<(), Error> {
    const BINARY: &str = "this is binary data, but not a trace of ChampSim, gem5 or DynamoRIO as we know them. \
         If it is UTF-16 with no byte-order mark, save it as UTF-8; otherwise have its own tool print it as text";
    check_wrapping(start)?;
    if is_binary(start) { Err(Error::new(ErrorKind::Unsupported, BINARY)) } else { Ok(()) }
}

/// Refuses an archive, or anything else that only holds a trace or stands for one.
pub(crate) fn check_wrapping(start: &[u8]) -> Result<(), Error> {
    let starts = |magic: &[u8]| start.starts_with(magic);
    let is_tar = start.get(TAR_MAGIC_OFFSET..).is_some_and(|rest| rest.starts_with(b"ustar"))
        && start.contains(&0);
    let message = if is_tar {
        "this is a tar archive; extract the trace, or pipe it in: `tar -xOf FILE | sealmem ... -`"
    } else if starts(b"version https://git-lfs") {
        "this is a Git LFS pointer, not the trace itself; run `git lfs pull` in its repository"
    } else if starts(b"PK\x03\x04") {
        "this is a zip archive or a workbook, and no thread of DynamoRIO's; extract the trace, or save the sheet as CSV"
    } else if starts(b"\x04\x22\x4d\x18") {
        "this is compressed with lz4, and not gzip, xz, zstd or bzip2; unpack it first"
    } else if starts(b"\xff\x06\0\0sNaPpY") {
        "this is compressed with snappy, and not gzip, xz, zstd or bzip2; unpack it first"
    } else if starts(b"7z\xbc\xaf") {
        "this is a 7z archive; extract the trace"
    } else if matches!(start, [_, _, _, _, _, _, _, 0xc0 | 0xc4, _, _, _, _, 0, 0, 0, 0x40, ..]) {
        "this is DynamoRIO's raw trace, which cannot be read without the program; run `drraw2trace` on its \
         folder, and give the `trace` folder that it makes"
    } else if matches!(start, [25, 0, 0, 0, 1..=63, 0, 0, 0, 22 | 28, 0, ..]) {
        "this is DynamoRIO's trace of a 32-bit program, which is not read; give what its `view` tool prints"
    } else {
        return Ok(());
    };
    Err(Error::new(ErrorKind::Unsupported, message))
}

pub(crate) fn is_binary(start: &[u8]) -> bool {
    let start = &start[..start.len().min(512)];
    let controls = start.iter().filter(|byte| **byte < b' ' && !byte.is_ascii_whitespace());
    controls.count() > 1 + start.len() / 16
}

/// Names the tool behind a text that no format has read, if its first lines give it away.
pub(crate) fn recognise<'a>(lines: impl Iterator<Item = &'a [u8]>) -> Option<Error> {
    let message =
        lines.take(MOST_LINES).find_map(|line| tool_of(str::from_utf8(line).ok()?.trim()))?;
    Some(Error::new(ErrorKind::Unsupported, message))
}

fn tool_of(line: &str) -> Option<&'static str> {
    let cells: Vec<_> = line.split(',').map(str::trim).collect();
    let is_decimal = |cell: &&str| !cell.contains('x') && Radix::Decimal.parse(cell).is_some();
    let first_coordinate = cells[0].strip_prefix("R ").or(cells[0].strip_prefix("W "));
    let is_dram_command =
        |cell: &&str| ["ACT", "PRE", "PREA", "RDA", "WRA", "REF", "REFA", "REFB"].contains(cell);
    if cells.len() > 1
        && first_coordinate.as_ref().is_some_and(is_decimal)
        && cells[1..].iter().all(is_decimal)
    {
        Some(
            "this looks like a Ramulator 2 ReadWriteTrace, which holds DRAM coordinates and no addresses; use the \
             trace from before the address mapping. If one of its numbers is an address, say which with --columns",
        )
    } else if cells.len() > 2 && is_decimal(&cells[0]) && cells.get(1).is_some_and(is_dram_command)
    {
        Some(
            "this is a trace of DRAM commands, as DRAMPower takes, and holds no addresses; use the transactions that it came from",
        )
    } else if is_spike_line(line) {
        Some(
            "this is Spike's log, and it has no data addresses; record it with --log-commits, in release 1.1 or later",
        )
    } else if is_gem5_line(line) {
        Some(
            "this is gem5's output, and its first half MiB has no accesses; record it with --debug-flags=MemCtrl, \
             MemoryAccess or Exec. If they come later, pass --format gem5-memctrl, gem5-memoryaccess or gem5-exec",
        )
    } else if line.starts_with("#traces format =") || line.starts_with("-kernel name =") {
        Some("this is Accel-Sim's trace of a GPU's instructions, which is not read")
    } else if line.to_ascii_lowercase().starts_with("<!doctype html") {
        Some("this is a web page; download the raw file")
    } else {
        None
    }
}
