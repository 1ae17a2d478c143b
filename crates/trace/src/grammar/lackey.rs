//! Valgrind's lackey.

use super::{HEX_ADDRESS, Reading, SIZE};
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
    Reading::by_line(Format::Lackey, |line, record| {
        const OPERATION: &str = "I, L, S or M";
        let operation =
            line.letter(OPERATION, |letter| Some((KINDS[usize::from(letter)]?, letter)));
        let Ok((kind, letter)) = operation else {
            line.field(OPERATION, |field| is_valgrinds_own(field).then_some(()))?;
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
    })
}

/// Whether a line that starts with `field` is a message, such as `==123==`, or marks a superblock.
pub(crate) fn is_valgrinds_own(field: &[u8]) -> bool {
    let is_marked = |mark: &[u8]| {
        let id = field.strip_prefix(mark).and_then(|rest| rest.strip_suffix(mark));
        id.is_some_and(|id| id.last().is_some_and(u8::is_ascii_digit))
    };
    is_marked(b"==") || is_marked(b"--") || is_marked(b"**") || field == b"SB"
}
