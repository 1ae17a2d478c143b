//! Finding a table's columns by their names.

use super::rows::Rows;
use crate::error::quote;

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
        self.keys().next().unwrap_or_default()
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

#[derive(Clone, Debug)]
pub(super) struct Column {
    pub(super) index: usize,
    pub(super) key: &'static str,
    pub(super) quoted: String,
}

impl Column {
    fn is_in_bytes(&self) -> bool {
        self.quoted.to_lowercase().split_once(['(', '[']).is_none_or(|(_, unit)| {
            ["b", "byte", "bytes", "in bytes"].contains(&unit.trim_end_matches([')', ']', '`']))
        })
    }

    /// Whether it says true for a write, and does not name the operation.
    pub(super) fn is_flag(&self) -> bool {
        self.key.ends_with("write") && self.key != "readwrite"
    }
}

/// The line of a table that names its columns.
#[derive(Clone, Debug)]
pub(crate) struct Header {
    pub(super) delimiter: u8,
    pub(super) width: usize,
    /// Warnings about columns that could have had a role and lost it to another.
    pub(super) passed_over: Vec<String>,
    columns: [Option<Column>; Role::ALL.len()],
}

impl Header {
    /// It is `None` if `line` names no address column, and an error if it is no use all the same.
    pub(crate) fn parse(line: &[u8]) -> Option<Result<Self, String>> {
        let splits = b",;\t|".iter().map(|delimiter| (*delimiter, split(line, *delimiter)));
        let (delimiter, names) = splits.rev().max_by_key(|(_, names)| names.len())?;
        let mut passed_over = Vec::new();
        let mut repeated = None;
        let columns = Role::ALL.map(|role| {
            let mut matches = role.keys().flat_map(|key| {
                let found = names.iter().enumerate().filter(move |(_, name)| key_of(name) == key);
                found.map(move |(index, name)| Column { index, key, quoted: quote(name) })
            });
            let chosen = matches.next()?;
            for other in matches {
                let (ours, theirs) = (&chosen.quoted, other.quoted);
                passed_over.push(format!("the column {ours} is read, and {theirs} is ignored"));
                repeated = repeated.take().or((other.key == chosen.key).then_some(theirs));
            }
            Some(chosen)
        });
        let header = Self { delimiter, width: names.len(), passed_over, columns };
        header.column(Role::Address)?;
        if let Some(size) = header.column(Role::Size).filter(|size| !size.is_in_bytes()) {
            return Some(Err(format!("the column {} must be in bytes; convert it", size.quoted)));
        }
        Some(match (repeated, header.column(Role::Operation)) {
            (Some(name), _) => Err(format!("two columns are named {name}; rename one")),
            (_, None) => Err("no column tells reads from writes; name that column `op`".to_owned()),
            _ => Ok(header),
        })
    }

    pub(super) fn column(&self, role: Role) -> Option<&Column> {
        self.columns[role as usize].as_ref()
    }

    pub(super) fn reads_first_column(&self) -> bool {
        self.columns.iter().flatten().any(|column| column.index == 0)
    }

    pub(super) fn take_if(&mut self, role: Role, condition: bool) -> Option<Column> {
        self.columns[role as usize].take_if(|_| condition)
    }

    pub(super) fn says_hex(&self) -> bool {
        self.column(Role::Address).is_some_and(|it| it.quoted.to_lowercase().contains("hex"))
    }
}

fn split(line: &[u8], delimiter: u8) -> Vec<Vec<u8>> {
    let mut names = Vec::new();
    // A line that cannot be split has no names.
    let _ = Rows::new(delimiter).each(&[line, b"\n"].concat(), &mut 0, |row| {
        names = (0..row.len()).map(|index| row.cell(index).to_vec()).collect();
        Ok(())
    });
    names
}

/// `Size (bytes)` becomes `size`.
fn key_of(name: &[u8]) -> String {
    let before_unit = name.iter().take_while(|byte| !b"([".contains(byte));
    let letters = before_unit.filter(|byte| byte.is_ascii_alphanumeric());
    letters.map(|letter| char::from(letter.to_ascii_lowercase())).collect()
}
