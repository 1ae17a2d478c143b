//! gem5's packet traces: a magic word, and then protobuf messages, each after its length.

use std::io::{self, Write};

use prost::Message;

use super::Records;
use crate::evidence::level;
use crate::gem5_commands::{Command, FETCH_FLAG, Numbering, Sender, packet_access};
use crate::source::{Description, Source};
use crate::time::PICOSECONDS;
use crate::{Access, Chunk, Error, ErrorKind, Format, Kind};

pub(super) const MAGIC: &[u8] = b"gem5";

/// The longest message. A packet takes under 100 bytes, but a header lists every requestor by name.
const MAX_MESSAGE_BYTES: u64 = 1 << 20;
const PER_CHUNK: usize = 1024;
const READ: u32 = 1;
const WRITE: u32 = 4;

#[derive(Message)]
struct Header {
    #[prost(bytes = "vec", optional, tag = "1")]
    object: Option<Vec<u8>>,
    #[prost(uint64, optional, tag = "3")]
    ticks_per_second: Option<u64>,
}

#[derive(Message)]
struct Packet {
    #[prost(uint64, optional, tag = "1")]
    tick: Option<u64>,
    #[prost(uint32, optional, tag = "2")]
    command: Option<u32>,
    #[prost(uint64, optional, tag = "3")]
    address: Option<u64>,
    #[prost(uint64, optional, tag = "4")]
    size: Option<u64>,
    #[prost(uint64, optional, tag = "5")]
    flags: Option<u64>,
}

/// The header of gem5's other traces, whose fourth field is a number. That of a packet trace lists requestors.
#[derive(Message)]
struct OtherHeader {
    #[prost(uint64, optional, tag = "4")]
    window_size: Option<u64>,
}

/// The whole packets in `start`.
fn packets(start: &[u8]) -> Vec<Packet> {
    let mut rest = &start[MAGIC.len()..];
    if Header::decode_length_delimited(&mut rest).is_err() {
        return Vec::new();
    }
    std::iter::from_fn(|| Packet::decode_length_delimited(&mut rest).ok()).collect()
}

/// How many of `packets` would be strange under `numbering`. It is `None` if any would be a response.
fn count_unusual(numbering: Numbering, packets: &[Packet]) -> Option<usize> {
    let commands = numbering.commands();
    let mut unusual = 0;
    for packet in packets {
        let size = packet.size.unwrap_or(0);
        let sender = match commands.get(packet.command.unwrap_or(READ) as usize) {
            Some(command) => command.request?.1,
            None => Sender::Rare,
        };
        unusual += usize::from(match sender {
            Sender::Any => false,
            Sender::Cpu => size >= 32,
            Sender::Cache => size < 16,
            Sender::Rare => true,
        });
    }
    Some(unusual)
}

/// The numberings that `packets` may have, the likeliest first. Among equals, the later comes first.
fn numberings(packets: &[Packet]) -> Vec<(usize, Numbering)> {
    let all = [Numbering::Release20_1].into_iter().chain(Numbering::EARLIER);
    let mut possible: Vec<_> =
        all.filter_map(|numbering| Some((count_unusual(numbering, packets)?, numbering))).collect();
    possible.sort();
    possible
}

fn format_of(numbering: Numbering) -> Format {
    if numbering == Numbering::Release20_1 { Format::Gem5Proto } else { Format::Gem5ProtoOld }
}

/// The formats that `start` may have, the likeliest first.
pub(super) fn fitting(start: &[u8]) -> Result<Vec<Format>, Error> {
    let header = &start[MAGIC.len()..];
    // A text may start with the same word, as a title.
    if Header::decode_length_delimited(header).is_err() && !crate::foreign::is_binary(start) {
        return Ok(Vec::new());
    }
    if OtherHeader::decode_length_delimited(header).is_ok_and(|header| header.window_size.is_some())
    {
        let problem = "this is gem5's elastic trace of dependencies, or its trace of instructions, and not a packet trace; \
                       record one with a MemTraceProbe";
        return Err(Error::new(ErrorKind::Unsupported, problem));
    }
    let mut formats = Vec::new();
    for (_, numbering) in numberings(&packets(start)) {
        if !formats.contains(&format_of(numbering)) {
            formats.push(format_of(numbering));
        }
    }
    // If none fits, reading names the packet at fault.
    Ok(if formats.is_empty() { vec![Format::Gem5Proto, Format::Gem5ProtoOld] } else { formats })
}

pub(super) struct Reader {
    format: Format,
    commands: Vec<&'static Command>,
    /// The other numberings that are as likely, until one has been said to differ or has been ruled out.
    rivals: Vec<Vec<&'static Command>>,
    records: Records,
    message: Vec<u8>,
    has_warned: bool,
}

impl Reader {
    pub(super) fn open(
        format: Format,
        start: &[u8],
        records: Records,
        description: &mut Description,
    ) -> Result<Self, Error> {
        let sample = packets(start);
        let possible = numberings(&sample);
        let usual = if format == Format::Gem5Proto {
            Numbering::Release20_1
        } else {
            Numbering::October2018
        };
        let chosen = possible
            .iter()
            .find(|(_, numbering)| format_of(*numbering) == format)
            .copied()
            .unwrap_or((0, usual));
        let rivals = possible.iter().filter(|rival| rival.0 == chosen.0 && rival.1 > chosen.1);
        let mut reader = Self {
            format,
            commands: chosen.1.commands(),
            rivals: rivals.map(|(_, numbering)| numbering.commands()).collect(),
            records,
            message: Vec::new(),
            has_warned: false,
        };
        reader.records.take(&mut [0; MAGIC.len()])?;
        let header: Option<Header> = reader.next()?;
        if reader.records.is_ended()? {
            return Err(Error::empty());
        }
        let ticks = header.and_then(|header| header.ticks_per_second).filter(|ticks| *ticks > 0);
        description.ticks_per_second = Some(ticks.unwrap_or(PICOSECONDS));
        let accesses: Vec<_> =
            sample.iter().map_while(|packet| reader.access(packet).ok()).collect();
        level::infer(description, &accesses, false);
        Ok(reader)
    }

    fn next<M: Message + Default>(&mut self) -> Result<Option<M>, Error> {
        let mut byte = [0];
        if !self.records.take_unless_ended(&mut byte)? {
            return Ok(None);
        }
        let mut length = u64::from(byte[0] & 0x7f);
        let mut shift = 7;
        while byte[0] >= 0x80 && shift < u32::BITS {
            self.records.take(&mut byte)?;
            length |= u64::from(byte[0] & 0x7f) << shift;
            shift += 7;
        }
        if length > MAX_MESSAGE_BYTES || byte[0] >= 0x80 {
            return Err(self.damaged("its length is over the limit of 1 MiB"));
        }
        self.message.resize(length as usize, 0);
        self.records.take(&mut self.message)?;
        M::decode(&self.message[..]).map(Some).map_err(|_| self.damaged("it is not protobuf"))
    }

    fn access(&self, packet: &Packet) -> Result<Access, Error> {
        let Packet {
            tick: Some(tick),
            command: Some(command),
            address: Some(address),
            size: Some(size),
            flags,
        } = *packet
        else {
            return Err(self.damaged("it lacks a tick, a command, an address or a size"));
        };
        let Some(kind) = kind_of(&self.commands, command) else {
            let advice = match self.format {
                Format::Gem5Proto
                    if kind_of(&Numbering::October2018.commands(), command).is_some() =>
                {
                    "If gem5 20.0 or earlier recorded it, pass --format gem5-proto-old"
                }
                _ => {
                    "A probe records only requests, and no release's numbering fits both this and the packets before it"
                }
            };
            return Err(self
                .records
                .malformed(&format!("command {command} is no request. {advice}")));
        };
        let access = packet_access(kind, address, size, flags.unwrap_or(0));
        let too_large = "its size is over 1 MiB, or runs past the end of the address space";
        access.map(|access| access.with_time(tick)).ok_or_else(|| self.damaged(too_large))
    }

    fn remark_on(&mut self, command: u32, chunk: &mut Chunk) {
        self.rivals.retain(|rival| kind_of(rival, command).is_some());
        if self
            .rivals
            .iter()
            .any(|rival| kind_of(rival, command) != kind_of(&self.commands, command))
        {
            self.rivals.clear();
            chunk.assumptions.push(match self.format {
                Format::Gem5Proto => "Its commands are numbered as in gem5 20.1 and later; for an earlier release pass --format gem5-proto-old.",
                _ => "Its commands fit several of gem5's earlier numberings, and the latest of them is taken.",
            }.to_owned());
        }
        if command as usize >= self.commands.len() && !self.has_warned {
            self.has_warned = true;
            let warning = "it has atomics, fences or cache maintenance, whose numbers depend on \
                           gem5's release; they count as `other` and are not replayed";
            chunk.warnings.push(warning.to_owned());
        }
    }

    #[cold]
    fn damaged(&self, problem: &str) -> Error {
        self.records.malformed(&format!("{problem}. Fetch the file again, if it is a packet trace"))
    }
}

/// What command number `number` does, or `None` for a response.
fn kind_of(commands: &[&Command], number: u32) -> Option<Kind> {
    commands.get(number as usize).map_or(Some(Kind::Other), |command| Some(command.request?.0))
}

impl Source for Reader {
    fn fill(&mut self, chunk: &mut Chunk) -> Result<(), Error> {
        while chunk.accesses.len() < PER_CHUNK
            && let Some(packet) = self.next()?
        {
            let access = self.access(&packet)?;
            self.remark_on(packet.command.unwrap_or(0), chunk);
            self.records.done += 1;
            chunk.accesses.push(access.on_line(self.records.done, true));
        }
        Ok(())
    }
}

/// Writes a trace's header. Its ticks are picoseconds, since gem5 plays only a trace whose ticks
/// match its own.
pub(crate) fn write_header(out: &mut impl Write) -> io::Result<()> {
    let header = Header { object: Some(b"sealmem".to_vec()), ticks_per_second: Some(PICOSECONDS) };
    out.write_all(MAGIC)?;
    out.write_all(&header.encode_length_delimited_to_vec())
}

/// Writes one plain read or write. Those commands have the same numbers in every release.
pub(crate) fn write_packet(
    out: &mut impl Write,
    kind: Kind,
    address: u64,
    size: u32,
    tick: u64,
) -> io::Result<()> {
    let packet = Packet {
        tick: Some(tick),
        command: Some(if kind == Kind::Write { WRITE } else { READ }),
        address: Some(address),
        size: Some(size.into()),
        flags: (kind == Kind::Fetch).then_some(FETCH_FLAG),
    };
    out.write_all(&packet.encode_length_delimited_to_vec())
}
