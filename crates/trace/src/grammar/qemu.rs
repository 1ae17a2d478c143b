//! The log of QEMU's plugin execlog.

use super::log::{self, Line, hex, is_decimal};
use super::{Fit, HEX_ADDRESS, Reading, Record, Sample};
use crate::cursor::Expected;
use crate::{Access, Format, Kind};

pub(super) fn reading(sample: &Sample<'_>) -> Reading {
    let fits = sample.has_line(", \"", is_qemu_line);
    log::reading(Format::QemuExeclog, read).fitting(Fit::plausible_if(fits))
}

pub(crate) fn is_qemu_line(line: &str) -> bool {
    instruction(line).is_some()
}

/// The program counter in `VCPU, 0xPC, 0xOPCODE, "`, and the rest of the line.
fn instruction(line: &str) -> Option<(u64, &str)> {
    let (vcpu, rest) = line.split_once(", ")?;
    let (pc, rest) = rest.split_once(", ")?;
    let (opcode, rest) = rest.split_once(", \"")?;
    (is_decimal(vcpu) && hex(opcode).is_some()).then_some((hex(pc)?, rest))
}

fn read(line: &str, record: &mut Record<'_>) -> Result<Line, Expected> {
    let Some((pc, rest)) = instruction(line) else {
        let has_access = line.contains(", load, 0x") || line.contains(", store, 0x");
        return if has_access {
            Err("a processor, a program counter and an opcode")
        } else {
            Ok(Line::Stray)
        };
    };
    let (_assembly, rest) = rest.split_once('"').ok_or("a closing quote")?;
    if rest.contains('"') {
        return Err("one instruction on the line");
    }
    record.push(Access::new(Kind::Fetch, pc));
    let mut items = rest.split(", ").skip(1).peekable();
    while let Some(item) = items.next() {
        let kind = match item {
            "load" => Kind::Read,
            "store" => Kind::Write,
            _ if is_register(item) => continue,
            _ => return Err("load, store or a register"),
        };
        let address = items.next().and_then(hex).ok_or(HEX_ADDRESS)?;
        // A whole system's log names the device, and only one of them is memory.
        let device = items.next_if(|item| !matches!(*item, "load" | "store") && !is_register(item));
        record.push(Access::new(
            if device.is_none_or(|name| name == "RAM") { kind } else { Kind::Other },
            address,
        ));
    }
    Ok(Line::Own)
}

fn is_register(item: &str) -> bool {
    item.contains(" -> 0x")
}
