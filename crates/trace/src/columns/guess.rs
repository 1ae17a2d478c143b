//! What the columns of an unknown text may be, for its user to check. No trace is read by a guess.

use std::collections::BTreeMap;

use crate::grammar::is_operation;
use crate::numbers::{Column, Radix};

/// How much a column is like an address, the weightiest sign first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct AddressLikeness {
    is_no_time: bool,
    is_large: bool,
    is_varied: bool,
    alignment: u32,
    max: u64,
}

/// A description for `--columns` of lines like most of these, if any column could be the address.
pub(crate) fn guess<'a>(lines: impl Iterator<Item = &'a str>) -> Option<String> {
    let mut by_width: BTreeMap<usize, Vec<Vec<&str>>> = BTreeMap::new();
    for line in lines {
        let fields: Vec<&str> = super::split(line).collect();
        by_width.entry(fields.len()).or_default().push(fields);
    }
    let (&width, rows) = by_width.iter().max_by_key(|(_, rows)| rows.len())?;
    let cells = |index: usize| rows.iter().map(move |row| row[index]);
    let numbers = |index: usize, radix: Radix| {
        Some(Column::new(cells(index), radix)).filter(|column| column.len() == rows.len())
    };

    let likeness = |index: usize, column: &Column<'_>| {
        let is_time = numbers(index, Radix::Decimal).is_some_and(|column| {
            column.has_only_digits() && column.counts_up() && (index == 0 || column.alignment() < 2)
        });
        AddressLikeness {
            is_no_time: !is_time,
            is_large: column.median() >= 1 << 12 || !column.has_only_digits(),
            is_varied: column.distinct() * 2 > rows.len(),
            alignment: numbers(index, column.likely_radix().unwrap_or(Radix::Decimal))
                .map_or(0, |column| column.alignment().min(2)),
            max: column.max(),
        }
    };
    let candidates = (0..width).filter_map(|index| Some((index, numbers(index, Radix::Hex)?)));
    let (address_at, addresses) = candidates
        .filter(|(_, column)| column.max() > 64)
        .max_by_key(|(index, column)| likeness(*index, column))?;

    let mut names = vec!["_"; width];
    names[address_at] = match addresses.likely_radix() {
        Some(Radix::Hex) => "address:hex",
        Some(Radix::Decimal) | None => "address:dec",
    };
    let mut name_first = |name: &'static str, fits: &dyn Fn(usize) -> bool| {
        let found = (0..width).find(|index| names[*index] == "_" && fits(*index));
        if let Some(index) = found {
            names[index] = name;
        }
        found.is_some()
    };
    let decimals = |index: usize, test: fn(&Column<'_>) -> bool| {
        numbers(index, Radix::Decimal).is_some_and(|column| test(&column))
    };
    if !name_first("op", &|index| cells(index).all(|cell| is_operation(cell.as_bytes()))) {
        name_first("op:0=read:1=write", &|index| {
            decimals(index, |column| column.max() == 1 && column.distinct() == 2)
        });
    }
    name_first("time", &|index| {
        decimals(index, |column| {
            column.has_only_digits() && column.distinct() > 2 && column.share_of_steps_back() == 0.0
        })
    });
    name_first("size", &|index| {
        decimals(index, |column| {
            (4..=256).contains(&column.max()) && column.share(u64::is_power_of_two) == 1.0
        })
    });
    if by_width.keys().filter(|width| **width > 0).count() > 1 {
        while names.pop_if(|name| *name == "_").is_some() {}
        names.push("...");
    }
    Some(names.join(","))
}
