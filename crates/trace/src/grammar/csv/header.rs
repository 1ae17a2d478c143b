//! Finding a table's columns, and their units, by their names.

use super::rows::Rows;
use crate::error::quote;
use crate::numbers::Radix;
use crate::{LINE_BYTES, PAGE_BYTES, Rate};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Role {
    Address,
    Operation,
    Size,
    Data,
    Time,
}

impl Role {
    const ALL: [Self; 5] = [Self::Address, Self::Operation, Self::Size, Self::Data, Self::Time];

    pub(super) fn name(self) -> &'static str {
        if self == Self::Time { "time" } else { self.keys().next().unwrap_or_default() }
    }

    /// The names that it goes by, best first, in lower case and without punctuation.
    fn keys(self) -> impl Iterator<Item = &'static str> {
        let keys = match self {
            Self::Address => {
                "address addr addresshex addrhex hexaddress hexaddr memoryaddress memaddr \
                 physicaladdress physaddr paddr virtualaddress virtaddr vaddr"
            }
            Self::Operation => {
                "op operation rw readwrite optype accesstype requesttype reqtype command cmd \
                 direction iswrite write access type kind"
            }
            Self::Size => "size sizebytes accesssize bytes nbytes length len",
            Self::Data => "data",
            Self::Time => "cycle cycles tick ticks time timestamp gap",
        };
        keys.split(' ')
    }
}

/// What a column's numbers count.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Unit {
    Bytes(u64),
    Radix(Radix),
    Cycles,
    Instructions,
    Clock(Rate),
}

impl Unit {
    fn parse(text: &str) -> Option<Self> {
        Some(match text.trim().trim_start_matches("in ") {
            "b" | "byte" | "bytes" | "virtual" | "physical" => Self::Bytes(1),
            "line" | "lines" | "cacheline" | "cachelines" | "cache line" | "cache lines" => {
                Self::Bytes(LINE_BYTES)
            }
            "kb" | "kib" => Self::Bytes(1 << 10),
            "page" | "pages" => Self::Bytes(PAGE_BYTES),
            "hex" | "hexadecimal" => Self::Radix(Radix::Hex),
            "dec" | "decimal" => Self::Radix(Radix::Decimal),
            "cycle" | "cycles" => Self::Cycles,
            "instructions" | "insts" => Self::Instructions,
            other => Self::Clock(other.parse().ok()?),
        })
    }

    fn suits(self, role: Role) -> bool {
        match self {
            Self::Bytes(_) | Self::Radix(_) => matches!(role, Role::Address | Role::Size),
            Self::Cycles | Self::Instructions | Self::Clock(_) => role == Role::Time,
        }
    }
}

#[derive(Clone, Debug)]
pub(super) struct Column {
    pub(super) index: usize,
    pub(super) key: &'static str,
    pub(super) unit: Option<Unit>,
    pub(super) quoted: String,
}

impl Column {
    /// Whether it says true for a write, and does not name the operation.
    pub(super) fn is_flag(&self) -> bool {
        self.key.ends_with("write") && self.key != "readwrite"
    }

    /// The bytes in one of what it counts.
    pub(super) fn unit_bytes(&self) -> u64 {
        match self.unit {
            Some(Unit::Bytes(bytes)) => bytes,
            _ => 1,
        }
    }

    /// The radix that its name gives.
    pub(super) fn radix(&self) -> Option<Radix> {
        match self.unit {
            Some(Unit::Radix(radix)) => Some(radix),
            _ => self.key.contains("hex").then_some(Radix::Hex),
        }
    }
}

/// A column's name, taken apart. `Size (bytes)` and `size_bytes` both have the key `size`.
struct Name {
    /// All before any bracket, in lower case and without punctuation.
    whole: String,
    /// The same without a last word that is a unit.
    key: String,
    /// What stands in brackets, or that last word.
    unit: Option<String>,
    quoted: String,
}

impl Name {
    fn new(cell: &[u8]) -> Self {
        let lower = String::from_utf8_lossy(cell).to_lowercase();
        let squeeze =
            |text: &str| text.chars().filter(char::is_ascii_alphanumeric).collect::<String>();
        let (before, bracketed) =
            lower.split_once(['(', '[']).map_or((&*lower, None), |(name, unit)| (name, Some(unit)));
        let last_word = before
            .trim()
            .rsplit_once(['_', ' ', '-', '/', '.'])
            .filter(|(_, unit)| Unit::parse(unit).is_some());
        let (key, unit) = match (bracketed, last_word) {
            (Some(unit), _) => (before, Some(unit.trim_end_matches([')', ']', ' ']))),
            (None, Some((key, unit))) => (key, Some(unit)),
            (None, None) => (before, None),
        };
        Self {
            whole: squeeze(before),
            key: squeeze(key),
            unit: unit.map(str::to_owned),
            quoted: quote(cell),
        }
    }

    /// The column that it names, which has been found to go by `key`.
    fn column(&self, index: usize, role: Role, key: &'static str) -> Result<Column, String> {
        let unit = match (&self.unit, role) {
            (None, _) | (_, Role::Operation | Role::Data) => None,
            (Some(unit), _) => {
                Some(Unit::parse(unit).filter(|unit| unit.suits(role)).ok_or_else(|| {
                    let known = if role == Role::Time {
                        "cycles, a unit like ns, or a clock like 800 MHz"
                    } else {
                        "bytes, lines, KiB or pages"
                    };
                    format!("the column {} must be in {known}; convert it", self.quoted)
                })?)
            }
        };
        Ok(Column { index, key, unit, quoted: self.quoted.clone() })
    }

    /// Whether it is the index that pandas or R puts first.
    fn is_index(&self) -> bool {
        self.whole.is_empty() || self.whole.starts_with("unnamed")
    }
}

/// The line of a table that names its columns.
#[derive(Clone, Debug)]
pub(crate) struct Header {
    pub(super) delimiter: u8,
    pub(super) width: usize,
    /// The names of the columns that are not read.
    pub(super) ignored: Vec<String>,
    columns: [Option<Column>; Role::ALL.len()],
}

impl Header {
    /// It is `None` if `line` names no address column, and an error if it is no use all the same.
    pub(crate) fn parse(line: &[u8]) -> Option<Result<Self, String>> {
        let splits = b",;\t|".iter().map(|delimiter| (*delimiter, split(line, *delimiter)));
        let (delimiter, names) = splits.rev().max_by_key(|(_, names)| names.len())?;
        let has_address = Role::Address
            .keys()
            .any(|key| names.iter().any(|name| name.key == key || name.whole == key));
        has_address.then(|| Self::of_names(delimiter, &names))
    }

    fn of_names(delimiter: u8, names: &[Name]) -> Result<Self, String> {
        let mut columns = [const { None }; Role::ALL.len()];
        for role in Role::ALL {
            for key in role.keys() {
                let mut found = Vec::from_iter(names.iter().enumerate());
                found.retain(|(_, name)| name.key == key || name.whole == key);
                // `address` comes before `address_line`.
                found.sort_by_key(|(_, name)| name.whole != key);
                let mut found = found.into_iter();
                let Some((index, name)) = found.next() else { continue };
                if let Some((_, twin)) = found.find(|(_, other)| other.unit == name.unit) {
                    return Err(format!("two columns are named {}; rename one", twin.quoted));
                }
                columns[role as usize] = Some(name.column(index, role, key)?);
                break;
            }
        }
        if columns[Role::Operation as usize].is_none() {
            return Err("no column tells reads from writes; name that column `op`".to_owned());
        }
        let is_read =
            |index: usize| columns.iter().flatten().any(|column: &Column| column.index == index);
        let unread =
            names.iter().enumerate().filter(|(index, name)| !is_read(*index) && !name.is_index());
        let ignored = unread.map(|(_, name)| name.quoted.clone()).collect();
        Ok(Self { delimiter, width: names.len(), ignored, columns })
    }

    pub(super) fn column(&self, role: Role) -> Option<&Column> {
        self.columns[role as usize].as_ref()
    }

    pub(super) fn reads_first_column(&self) -> bool {
        self.columns.iter().flatten().any(|column| column.index == 0)
    }

    /// Stops reading the column that has `role`, and gives it.
    pub(super) fn take(&mut self, role: Role) -> Option<Column> {
        self.columns[role as usize].take()
    }
}

fn split(line: &[u8], delimiter: u8) -> Vec<Name> {
    let mut names = Vec::new();
    // A line that cannot be split has no names.
    let _ = Rows::new(delimiter).each(&[line, b"\n"].concat(), &mut 0, |row| {
        names = (0..row.len()).map(|index| Name::new(row.cell(index))).collect();
        Ok(())
    });
    names
}
