//! How each format spells its heading, its records and its end.

use std::io::{self, Write};

use super::Writer;
use crate::binary::{dynamorio, gem5};
use crate::grammar::DRAMSIM3_NEVER;
use crate::{Access, Clock, Format, Kind, LINE_BYTES, Level, Rate};

/// Where an instruction that had to be made up is said to be.
const MADE_UP_PC: u64 = 0x40_0000;
const MADE_UP: &str = "an access without an instruction, so one was made up";

impl<W: Write> Writer<W> {
    pub(super) fn begin(&mut self) -> io::Result<()> {
        let out = &mut self.out;
        match self.format {
            Format::Sealmem => writeln!(out, "#sealmem 1"),
            Format::Nvmain => writeln!(out, "NVMV1"),
            Format::Csv => {
                write!(out, "op,address,size,data")?;
                match (self.clock, self.rate_out) {
                    (Clock::Cycles, None) => write!(out, ",cycle")?,
                    (Clock::Cycles, Some(Rate::PICOSECONDS)) => write!(out, ",time (ps)")?,
                    (Clock::Cycles, Some(rate)) => write!(out, ",cycle ({rate})")?,
                    (Clock::InstructionGaps, _) => write!(out, ",gap")?,
                    (Clock::None | Clock::Instructions, _) => {}
                }
                if self.step_cells.is_some() {
                    write!(out, ",{}", super::STEP_COLUMNS.join(","))?;
                }
                writeln!(out)
            }
            Format::DrMemtraceText => {
                writeln!(out, "Format: <instr address>,<(r)ead/(w)rite>,<data size>,<data address>")
            }
            Format::Gem5Proto | Format::Gem5ProtoOld => gem5::write_header(out),
            Format::DrMemtrace => dynamorio::write_start(out),
            _ => Ok(()),
        }
    }

    pub(super) fn end(&mut self) -> io::Result<()> {
        if let Some(pc) = self.instruction.take() {
            self.instruction_line(pc, None)?;
        }
        match self.format {
            Format::Pinatrace => writeln!(self.out, "#eof")?,
            Format::Dramsim3 => write!(self.out, "0x0 END {DRAMSIM3_NEVER}")?,
            Format::DrMemtrace => dynamorio::write_end(&mut self.out)?,
            _ if self.has_open_read => writeln!(self.out)?,
            _ => {}
        }
        if let Some(packer) = &mut self.packer {
            packer.close(&mut self.out)?;
        }
        self.out.flush()
    }

    pub(super) fn record(
        &mut self,
        kind: Kind,
        access: &Access,
        data: Option<&[u8]>,
    ) -> io::Result<()> {
        let word = |words: [&'static str; 3]| match kind {
            Kind::Write => words[1],
            Kind::Fetch => words[2],
            Kind::Flush => "F",
            _ => words[0],
        };
        let letter = word(["R", "W", "I"]);
        let lower = word(["read", "write", "read"]);
        // Where a size must be written, an access that has none starts where its line does.
        let (start, length) = access.extent();
        let (address, size) = match data {
            Some(_) => (start, Some(length)),
            None => (access.address(), access.size()),
        };
        let gap = if self.clock == Clock::InstructionGaps { access.time() } else { 0 };
        let stamp = self.stamp(access).unwrap_or(u64::MAX);
        // A replay takes a stamp that runs backwards for the one before it, too.
        let cycle = stamp.max(self.last_stamp);
        let delay = cycle - std::mem::replace(&mut self.last_stamp, cycle);
        self.accesses += 1;

        let out = &mut self.out;
        match self.format {
            Format::Sealmem => {
                write!(out, "{letter} {address:#x}")?;
                if kind != Kind::Flush
                    && let Some(size) = size
                {
                    write!(out, " {size}")?;
                }
                data.map_or(Ok(()), |data| write!(out, " {}", hex::encode(data)))?;
            }
            // With 0x, a spreadsheet keeps addresses and data as text and rounds neither.
            Format::Csv => {
                write!(out, "{letter},{address:#x},")?;
                size.map_or(Ok(()), |size| write!(out, "{size}"))?;
                write!(out, ",")?;
                data.map_or(Ok(()), |data| write!(out, "0x{}", hex::encode(data)))?;
                match self.clock {
                    Clock::Cycles => write!(out, ",{cycle}")?,
                    Clock::InstructionGaps => write!(out, ",{gap}")?,
                    Clock::None | Clock::Instructions => {}
                }
                write!(out, "{}", self.step_cells.as_deref().unwrap_or_default())?;
            }
            Format::RamulatorDram => write!(out, "{address:#x} {letter}")?,
            Format::RamulatorCpu if self.level == Level::Cpu => {
                write!(out, "{gap} {address} {letter}")?
            }
            Format::Ramulator2LoadStore => write!(out, "{} {address:#x}", word(["LD", "ST", ""]))?,
            Format::RamulatorCpu | Format::Ramulator2SimpleO3 => {
                return self.filtered_record(kind, address, gap);
            }
            Format::Dramsim3 | Format::Dramsim2Mase => {
                write!(out, "{address:#x} {} {cycle}", word(["READ", "WRITE", "IFETCH"]))?;
            }
            Format::Dramsim2K6 => {
                write!(out, "{address:#x} {} {cycle}", word(["P_MEM_RD", "P_MEM_WR", "P_FETCH"]))?;
            }
            Format::Dramsim2Misc => write!(out, "{address:#x} {lower}")?,
            Format::Usimm => write!(out, "{gap} {letter} {address:#x}{}", word([" 0x0", "", ""]))?,
            Format::UsimmDecimal => write!(out, "{gap} {letter} {address}")?,
            Format::Nvmain => {
                let line = address / LINE_BYTES;
                let old = match data {
                    Some(data) => self.old_data.insert(line, data.into()),
                    None if kind == Kind::Write => self.old_data.remove(&line),
                    None => None,
                };
                let digits =
                    |data: Option<&[u8]>| hex::encode(data.unwrap_or(&[0; LINE_BYTES as usize]));
                write!(
                    out,
                    "{cycle} {letter} {address:#x} {} {} 0",
                    digits(data),
                    digits(old.as_deref())
                )?;
            }
            Format::DramsysStl => {
                write!(out, "{cycle}:\t")?;
                size.map_or(Ok(()), |size| write!(out, "({size}) "))?;
                write!(out, "{lower}\t{address:#x}")?;
                if let Some(data) = data {
                    let high_first: Vec<_> = data.iter().rev().copied().collect();
                    write!(out, "\t0x{}", hex::encode(high_first))?;
                }
            }
            Format::Lackey => write!(out, "{} {start:08x},{length}", word([" L", " S", "I "]))?,
            // Bare hex is Dinero's own habit, and tells the file from Ramulator's.
            Format::DineroDin => write!(out, "{} {address:x}", word(["0", "1", "2"]))?,
            Format::DineroXdin => write!(out, "{} {start:#x} {length:#x}", word(["r", "w", "i"]))?,
            Format::Champsim | Format::ChampsimCloudsuite => {
                let added = self.packer.as_mut().map(|packer| packer.add(kind, address, out));
                if added.transpose()? == Some(true) {
                    self.lose(MADE_UP);
                }
                return Ok(());
            }
            Format::Gem5Proto | Format::Gem5ProtoOld => {
                return gem5::write_packet(out, kind, start, length, cycle);
            }
            Format::Gem5Ascii => write!(out, "{},{start},{length},{cycle}", word(["r", "w", ""]))?,
            Format::DrMemtraceView => {
                write!(
                    out,
                    "T0 {} {length} byte(s) @ {start:#018x}",
                    word(["read", "write", "ifetch"])
                )?;
            }
            Format::DrMemtraceText => {
                write!(out, "0x0,{},{length},{start:#x}", word(["r", "w", ""]))?
            }
            Format::DrMemtraceSimple => {
                write!(out, "{start:#x}: {length}, {}", word(["r", "w", "instr"]))?
            }
            Format::Pinatrace => {
                write!(out, "0x0: {letter} {address:#x}")?;
                size.map_or(Ok(()), |size| write!(out, " {size}"))?;
            }
            Format::DrMemtrace => return dynamorio::write_access(out, kind, start, length),
            Format::Spike | Format::QemuExeclog | Format::Gem5Exec => {
                return self.log_record(kind, address);
            }
            Format::Gem5MemCtrl => {
                let command = word(["ReadReq", "WriteReq", ""]);
                write!(
                    out,
                    "{cycle}: system.mem_ctrl: recvTimingReq: request {command} addr {start:#x} size {length}"
                )?;
            }
            Format::Gem5MemoryAccess => {
                let operation = word(["Read", "Write", "IFetch"]);
                write!(
                    out,
                    "{cycle}: global: {operation} from cpu of size {length} on address {start:#x} C"
                )?;
            }
            Format::Zsim if self.level == Level::Cpu => {
                write!(out, "0 0 {gap} {} {start} {length}", word(["L", "S", "I"]))?
            }
            Format::Zsim => {
                write!(out, "0 0 {gap} {} {}", word(["L", "S", ""]), address / LINE_BYTES)?
            }
            Format::Prospero => write!(out, "{cycle} {letter} {start} {length}")?,
            Format::Drampower => {
                write!(out, "{delay},{},{address:#x}", word(["READ", "WRITE", ""]))?
            }
            Format::CourseRw => write!(out, "{} {address:x}", word(["r", "w", ""]))?,
            Format::CourseLs => write!(out, "{} {address:#x}", word(["l", "s", ""]))?,
            Format::CourseTimed => write!(out, "{cycle} {} {address:#x}", word(["0", "1", "2"]))?,
            Format::Columns => return Err(io::ErrorKind::Unsupported.into()),
        }
        writeln!(out)
    }

    /// Ramulator's filtered grammar, in which a write is the write-back of the read before it.
    fn filtered_record(&mut self, kind: Kind, address: u64, gap: u64) -> io::Result<()> {
        let was_open = std::mem::replace(&mut self.has_open_read, kind == Kind::Read);
        if kind == Kind::Write && was_open {
            self.carried_gap = gap;
            return writeln!(self.out, " {address}");
        }
        if was_open {
            writeln!(self.out)?;
        }
        let gap = gap.saturating_add(std::mem::take(&mut self.carried_gap));
        write!(self.out, "{gap} {address}")?;
        if kind == Kind::Write {
            self.lose("a write that follows no read, so its line is read first");
            writeln!(self.out, " {address}")?;
        }
        Ok(())
    }

    /// In a log of instructions, an access goes on the line of the fetch before it.
    fn log_record(&mut self, kind: Kind, address: u64) -> io::Result<()> {
        if kind == Kind::Fetch {
            return self
                .instruction
                .replace(address)
                .map_or(Ok(()), |pc| self.instruction_line(pc, None));
        }
        let pc = self.instruction.take().unwrap_or_else(|| {
            self.lose(MADE_UP);
            MADE_UP_PC
        });
        self.instruction_line(pc, Some((kind == Kind::Write, address)))
    }

    /// `access` is whether it writes, and where. The instruction's own bits are not known.
    fn instruction_line(&mut self, pc: u64, access: Option<(bool, u64)>) -> io::Result<()> {
        let out = &mut self.out;
        match self.format {
            Format::Spike => write!(out, "core   0: 3 {pc:#018x} (0x0000)")?,
            Format::QemuExeclog => write!(out, "0, {pc:#x}, 0x0, \"\"")?,
            _ => write!(out, "{}: system.cpu: T0 : {pc:#x} : unknown : ", self.last_stamp)?,
        }
        match (self.format, access) {
            (Format::Spike, Some((false, address))) => writeln!(out, " mem {address:#018x}"),
            (Format::Spike, Some((true, address))) => writeln!(out, " mem {address:#018x} 0x00"),
            (Format::QemuExeclog, Some((false, address))) => writeln!(out, ", load, {address:#x}"),
            (Format::QemuExeclog, Some((true, address))) => writeln!(out, ", store, {address:#x}"),
            (Format::Spike | Format::QemuExeclog, None) => writeln!(out),
            (_, Some((false, address))) => writeln!(out, "MemRead :  A={address:#x}"),
            (_, Some((true, address))) => writeln!(out, "MemWrite :  A={address:#x}"),
            (_, None) => writeln!(out, "IntAlu :  D=0x0"),
        }
    }
}
