//! Valgrind's lackey.

use super::{HEX_ADDRESS, Reading, Role, SIZE};
use crate::numbers::Radix;
use crate::{Access, Format, Kind};

/// A table, because a `match` would branch on the letter. `M` reads and then writes.
static KINDS: [Option<Kind>; 256] = {
    let mut kinds = [None; 256];
    kinds[b'i' as usize] = Some(Kind::Fetch);
    kinds[b'l' as usize] = Some(Kind::Read);
    kinds[b's' as usize] = Some(Kind::Write);
    kinds[b'm' as usize] = Some(Kind::Read);
    kinds
};

pub(super) fn reading() -> Reading {
    let reading = Reading::by_line(Format::Lackey, |line, record| {
        const OPERATION: &str = "I, L, S or M";
        let operation =
            line.letter(OPERATION, |letter| Some((KINDS[usize::from(letter)]?, letter)));
        let Ok((kind, letter)) = operation else {
            if !is_valgrind_line(line.rest()) {
                return Err(OPERATION);
            }
            line.skip_rest();
            return Ok(());
        };
        let address = line.hex(HEX_ADDRESS)?;
        line.require(b',', "a comma and a size")?;
        let size = line.decimal(SIZE)?;
        let sized = |kind| Access::new(kind, address).with_size(size).ok_or(SIZE);
        record.push(sized(kind)?);
        if letter == b'm' {
            record.push(sized(Kind::Write)?);
        }
        Ok(())
    });
    reading.with_roles([Role::Word, Role::Address(Radix::Hex)])
}

/// Whether `line` marks a superblock or is a message. That starts like `==123==`, or with `--time-stamp=yes`
/// like `==00:00:00:00.074 123==`.
pub(crate) fn is_valgrind_line(line: &[u8]) -> bool {
    let is_marked = |mark: &[u8]| {
        let Some(rest) = line.strip_prefix(mark) else { return false };
        let length =
            rest.iter().take_while(|byte| byte.is_ascii_digit() || b":. ".contains(byte)).count();
        rest[..length].last().is_some_and(u8::is_ascii_digit) && rest[length..].starts_with(mark)
    };
    is_marked(b"==") || is_marked(b"--") || is_marked(b"**") || line.starts_with(b"SB ")
}
