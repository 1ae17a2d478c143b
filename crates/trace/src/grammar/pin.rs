//! Pin's two pinatrace examples, and edits of them that add `; anything`.

use super::{HEX_ADDRESS, Reading, Role, SIZE, direction_of_letter};
use crate::cursor::{Cursor, Expected};
use crate::numbers::Radix;
use crate::{Access, Format};

pub(super) fn reading() -> Reading {
    let reading = Reading::by_line(Format::Pinatrace, |line, record| {
        pointer(line, "a hex program counter")?;
        line.require(b':', "a colon")?;
        let kind = line.letter("R or W", direction_of_letter)?;
        let mut access = Access::new(kind, pointer(line, HEX_ADDRESS)?);
        if has_field(line) {
            access = access.with_size(line.decimal(SIZE)?).ok_or(SIZE)?;
        }
        match access.size() {
            Some(size @ (1 | 2 | 4 | 8)) if has_field(line) => {
                const VALUE: Expected = "a hex value that fits the size";
                let value = line.hex(VALUE)?.to_le_bytes();
                let (bytes, excess) = value.split_at(size as usize);
                let stored = record.push_with_data(access, |data| {
                    data.copy_from_slice(bytes);
                    excess.iter().all(|byte| *byte == 0).then_some(())
                });
                stored.ok_or(VALUE)?;
            }
            // Other values are printed with no padding, so their bytes cannot be told apart.
            _ => {
                record.push(access);
                line.skip_rest();
            }
        }
        if line.accept(b';') {
            line.skip_rest();
        }
        Ok(())
    });
    reading.with_roles([Role::Word, Role::Word, Role::Address(Radix::Hex)])
}

#[inline(always)]
fn has_field(line: &mut Cursor<'_>) -> bool {
    line.has_field() && line.peek() != b';'
}

/// A pointer as `%p` prints it.
#[inline(always)]
fn pointer(line: &mut Cursor<'_>, what: Expected) -> Result<u64, Expected> {
    if line.peek() != b'(' {
        return line.hex(what);
    }
    b"(nil)".iter().try_for_each(|byte| line.require(*byte, what)).map(|()| 0)
}
