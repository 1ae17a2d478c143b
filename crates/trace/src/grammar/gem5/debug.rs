//! gem5's debug logs. A line is `TICK: OBJECT: TEXT`, and those of other flags stand between the records.

use rustc_hash::FxHashSet;

use crate::cursor::Expected;
use crate::gem5_commands::kinds_named;
use crate::grammar::log::{self, Line, hex, is_decimal};
use crate::grammar::{Fit, HEX_ADDRESS, Reading, Record, SIZE, Sample};
use crate::numbers::Radix;
use crate::{Access, Format, Kind, Rate};

const ADDRESS: Expected = "an address, decimal or with 0x";
const REQUEST: &str = "recvTimingReq: request ";
const ADDRESS_MARK: &str = " on address ";
/// More requests than this never wait for a controller at once.
const MOST_REFUSED: usize = 4096;

/// Whether `line` is gem5's banner or looks like one of its debug lines.
pub(crate) fn is_gem5_line(line: &str) -> bool {
    let is_object = |text: &str| {
        text.starts_with("system.") || text.starts_with("global: ") || text.starts_with("board.")
    };
    let has_object = |(_, text): (u64, &str)| {
        is_object(text) || text.split_once(": ").is_some_and(|(_flag, text)| is_object(text))
    };
    let is_record = |(_, text): (u64, &str)| text.contains(REQUEST) || text.contains(ADDRESS_MARK);
    line.starts_with("gem5 Simulator System")
        || tick_and_text(line).is_some_and(|parts| has_object(parts) || is_record(parts))
}

/// The flag `MemCtrl`, which was `DRAM` before release 20.1.
pub(in crate::grammar) fn memory_controller(sample: &Sample<'_>) -> Reading {
    // A request that meets a full queue is logged again when it is retried.
    let mut refused = FxHashSet::default();
    let mut last_request = None;
    let fits = has_line(sample, REQUEST, |_| true)
        || has_line(sample, "recvAtomic", |text| atomic_request(text).is_some());
    reading(Format::Gem5MemCtrl, sample, fits, move |tick, text, record| {
        if text.ends_with("queue full, not accepting") && refused.len() < MOST_REFUSED {
            refused.extend(last_request);
        }
        let (command, address, size) = match text.split_once(REQUEST) {
            Some((_, request)) => match request.split(' ').collect::<Vec<_>>()[..] {
                [command, "addr", address, "size", size] => {
                    let size = Radix::Decimal.parse(size).ok_or(SIZE)?;
                    (command, Radix::Decimal.parse(address).ok_or(ADDRESS)?, Some(size))
                }
                _ => return Err("a command, an address and a size"),
            },
            None => match atomic_request(text) {
                Some((command, address)) => (command, address, None),
                None => return Ok(()),
            },
        };
        let kinds = kinds_named(command).ok_or("a command that we know")?;
        last_request = Some((kinds, address));
        if !refused.remove(&(kinds, address)) {
            for kind in kinds {
                record.push(sized(*kind, address, size)?.with_time(tick));
            }
        }
        Ok(())
    })
}

/// `recvAtomic: COMMAND 0xADDRESS`, which is what an atomic CPU's requests leave.
fn atomic_request(text: &str) -> Option<(&str, u64)> {
    let (command, address) = text.split_once("recvAtomic: ")?.1.split_once(' ')?;
    Some((command, hex(address)?))
}

/// The flag `MemoryAccess`.
pub(in crate::grammar) fn memory_access(sample: &Sample<'_>) -> Reading {
    let is_access = |text: &str| text.contains(ADDRESS_MARK) && text.contains(" of size ");
    reading(
        Format::Gem5MemoryAccess,
        sample,
        has_line(sample, ADDRESS_MARK, is_access),
        move |tick, text, record| {
            // Another object's text may stand before it, with no newline.
            let Some((before, after)) = text.split_once(ADDRESS_MARK).filter(|_| is_access(text))
            else {
                return Ok(());
            };
            let words: Vec<&str> = before.rsplitn(7, ' ').collect();
            let [size, "size", "of", requestor, "from", operation, ..] = words[..] else {
                return Err("an operation, its requestor and its size");
            };
            let kinds: &[Kind] = match operation {
                // It loads the program or serves a system call, and takes no time.
                _ if requestor.trim_start_matches('.') == "functional" => &[],
                "Read" => &[Kind::Read],
                "IFetch" => &[Kind::Fetch],
                "Write" => &[Kind::Write],
                "Read/Write" => &[Kind::Read, Kind::Write],
                _ => return Err("Read, Write, Read/Write or IFetch"),
            };
            let address = after
                .split(' ')
                .next()
                .and_then(|word| if word == "0" { Some(0) } else { hex(word) })
                .ok_or(HEX_ADDRESS)?;
            let size = Radix::Decimal.parse(size).ok_or(SIZE)?;
            for kind in kinds {
                record.push(sized(*kind, address, Some(size))?.with_time(tick));
            }
            Ok(())
        },
    )
}

/// The flag `Exec`.
pub(in crate::grammar) fn exec(sample: &Sample<'_>) -> Reading {
    let mut last_pc = None;
    let fits = has_line(sample, " : ", |text| {
        instruction(text).is_some() && text.matches(" : ").count() >= 3
    });
    let has_addresses = has_line(sample, " A=0x", |text| {
        text.rsplit(" : ").next().is_some_and(|last| last.contains("A=0x"))
    });
    reading(Format::Gem5Exec, sample, fits, move |tick, text, record| {
        let Some((place, rest)) = instruction(text) else { return Ok(()) };
        // Older releases give a symbol in place of the address. A micro-op has its number after a point.
        let pc = place.split([' ', '.']).next().and_then(hex);
        let is_micro_op =
            place.rsplit_once('.').is_some_and(|(_, number)| is_decimal(number.trim()));
        if let Some(pc) = pc.filter(|_| !is_micro_op || pc != last_pc) {
            record.push(Access::new(Kind::Fetch, pc).with_time(tick));
        }
        last_pc = pc;

        // The assembly may hold a colon, so this works from the right.
        let fields = rest.strip_suffix(" :").map(|before| (before, "")).or(rest.rsplit_once(" : "));
        let Some((before, results)) = fields else { return Ok(()) };
        let class = before.rsplit(" : ").next().unwrap_or_default().trim();
        let Some(address) = results.split(' ').find_map(|word| word.strip_prefix("A=")) else {
            // An instruction that faults has none either.
            let lacks_flag = !has_addresses && matches!(class, "MemRead" | "MemWrite");
            if lacks_flag || text.contains(" A=0x") {
                return Err("A= and an address after the class, which the flag ExecEffAddr logs");
            }
            return Ok(());
        };
        let kind = if results.contains("Predicated False") {
            Kind::Other
        } else if class.ends_with("MemRead") || class.ends_with("Load") {
            Kind::Read
        } else if class.ends_with("MemWrite") || class.ends_with("Store") {
            Kind::Write
        } else if class.starts_with(char::is_uppercase) && !class.contains(' ') {
            Kind::Other
        } else {
            return Err("the class of the instruction, which the flag ExecOpClass logs");
        };
        record.push(Access::new(kind, hex(address).ok_or(HEX_ADDRESS)?).with_time(tick));
        Ok(())
    })
}

/// Where the instruction of `... T0 : PLACE : REST` is, and the rest.
fn instruction(text: &str) -> Option<(&str, &str)> {
    let (before, rest) = text.split_once(" : ")?;
    let thread = before.rsplit(' ').next()?;
    if is_decimal(thread.strip_prefix('T')?) { rest.split_once(" : ") } else { None }
}

/// A log whose lines `read` gets without their ticks.
fn reading(
    format: Format,
    sample: &Sample<'_>,
    fits: bool,
    mut read: impl FnMut(u64, &str, &mut Record<'_>) -> Result<(), Expected> + Send + 'static,
) -> Reading {
    let mut reading = log::reading(format, move |line, record| match tick_and_text(line) {
        Some((tick, text)) => read(tick, text, record).map(|()| Line::Own),
        None => Ok(Line::Stray),
    });
    let frequency =
        |text: &str| text.strip_prefix("Global frequency set at ")?.split(' ').next()?.parse().ok();
    if let Some(hertz) = sample.rows.iter().find_map(|row| frequency(row.text)) {
        reading.rate = Some(Rate::from_hertz(hertz));
    }
    reading.fitting(Fit::plausible_if(fits))
}

fn has_line(sample: &Sample<'_>, mark: &str, test: impl Fn(&str) -> bool) -> bool {
    sample.has_line(mark, |line| tick_and_text(line).is_some_and(|(_, text)| test(text)))
}

fn tick_and_text(line: &str) -> Option<(u64, &str)> {
    let (tick, text) = line.split_once(": ")?;
    Some((tick.parse().ok()?, text))
}

fn sized(kind: Kind, address: u64, size: Option<u64>) -> Result<Access, Expected> {
    let access = Access::new(kind, address);
    match size.filter(|size| *size > 0 && kind.moves_data()) {
        Some(size) => access.with_size(size).ok_or(SIZE),
        None => Ok(access),
    }
}
