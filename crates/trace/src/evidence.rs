//! Whether a reading of a text makes sense. The loosest grammars parse nearly any table of numbers, so each
//! reading says what it takes its columns for, and this judges whether they look like that.
//!
//! Every test here errs towards silence when there are few records, and repeated lines count once.

pub(crate) mod level;

use crate::grammar::sample::{Row, Sample};
use crate::grammar::{Role, operation};
use crate::numbers::{Column, ENOUGH, Radix, is_number};
use crate::{Chunk, Kind, LINE_BYTES};

/// No size, thread or core is larger, and an address is seldom smaller.
const SMALL: u64 = 4096;
/// A number above this is more likely an address than anything else in a line.
const LARGE: u64 = 65_536;
/// No program runs this many instructions between most of its accesses.
const LONGEST_GAP: u64 = 1 << 24;

/// How much a finding counts against a reading.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Severity {
    /// It is worth a warning, and has no say in the choice.
    Remark,
    /// Any reading with no doubt is better.
    Doubt,
    /// The reading is used only if the user names its format.
    Objection,
}

#[derive(Clone, Debug)]
pub(crate) struct Finding {
    pub(crate) severity: Severity,
    /// A clause about the file, such as "column 3 would be thrown away".
    pub(crate) text: String,
}

/// What speaks against a reading that took `sample`'s columns for `roles`, and yielded `accesses`.
pub(crate) fn judge(roles: &[Role], sample: &Sample<'_>, accesses: &Chunk) -> Vec<Finding> {
    if roles.is_empty() {
        return Vec::new();
    }
    let all = accesses.accesses();
    let records = sample.distinct_rows().filter_map(|row| {
        let first = all.get(all.partition_point(|access| access.source_line() < Some(row.line)))?;
        (first.source_line() == Some(row.line)).then_some((row, first.kind()))
    });
    let mut checker =
        ColumnChecker { roles, records: records.collect(), accesses, findings: Vec::new() };
    checker.first_record();
    for (index, role) in roles.iter().enumerate() {
        match *role {
            Role::Word | Role::LineNumber => {}
            Role::Label => checker.label(index),
            Role::Address(radix) => checker.address(index, radix),
            Role::WriteBack => checker.write_back(index),
            Role::Size(radix) => checker.size(index, radix),
            Role::Time => checker.time(index),
            Role::Gap => checker.gap(index),
            Role::ProgramCounter => checker.program_counter(index),
            Role::Id => checker.id(index),
            Role::Flags => checker.flags(index),
            Role::Data => checker.data(index),
            Role::Ignored => checker.ignored(index),
        }
    }
    checker.findings
}

struct ColumnChecker<'a> {
    roles: &'a [Role],
    /// The rows that gave an access, and the kind of their first.
    records: Vec<(&'a Row<'a>, Kind)>,
    accesses: &'a Chunk,
    findings: Vec<Finding>,
}

impl<'a> ColumnChecker<'a> {
    /// Objects to a first record that may be a count of lines. Many files start with one, and some
    /// grammars would take it for a record.
    fn first_record(&mut self) {
        let Some(((first, _), rest)) = self.records.split_first() else { return };
        let is_lone_number = first.fields.len() == 1 && !first.fields[0].contains(['x', 'X']);
        let is_unlike = |row: &Row<'_>| row.fields.len() > 1 || row.fields[0].contains(['x', 'X']);
        if is_lone_number && rest.len() >= 2 && rest.iter().all(|(row, _)| is_unlike(row)) {
            let text = format!("line {} is unlike the others, and may be a count", first.line);
            self.findings.push(Finding { severity: Severity::Objection, text });
        }
    }

    fn label(&mut self, index: usize) {
        let labels = self.column(index, Radix::Hex);
        let is_long = labels.len() >= 2 * ENOUGH;
        let most_odd_labels = if is_long { 0.1 } else { 0.75 };
        let has = |wanted: u64| labels.share(|label| label == wanted) > 0.0;
        if is_long && has(1) && has(2) && !has(0) {
            self.add_finding(
                Severity::Objection,
                index,
                "would give writes and fetches, but no reads",
            );
        } else if labels.share(|label| label > 2) > most_odd_labels {
            self.add_finding(
                Severity::Objection,
                index,
                "has too many labels that are no read, write or fetch",
            );
        }
        // Courses on coherence give the label 2 to a count of cycles.
        let addresses_of = |wanted: fn(Kind) -> bool| {
            let rows = self.records.iter().filter(move |(_, kind)| wanted(*kind));
            Column::new(rows.filter_map(|(row, _)| row.fields.get(index + 1).copied()), Radix::Hex)
        };
        let fetches = addresses_of(|kind| kind == Kind::Fetch);
        let data = addresses_of(|kind| kind != Kind::Fetch);
        let are_counts = fetches.len() >= ENOUGH / 2
            && fetches.median() < SMALL / 4
            && fetches.alignment() == 0
            && data.median() > LARGE;
        if are_counts && !self.has_a_program() {
            self.add_finding(
                Severity::Objection,
                index + 1,
                "has small counts where the label is 2, and no program's addresses",
            );
        }
    }

    fn address(&mut self, index: usize, radix: Radix) {
        let addresses = self.column(index, radix);
        match (radix, addresses.likely_radix()) {
            (Radix::Hex, Some(Radix::Decimal)) => {
                let text = format!(
                    "would be read as hex, though none of its {} addresses has a digit from a to f",
                    addresses.distinct()
                );
                self.add_finding(Severity::Objection, index, &text);
            }
            (Radix::Hex, None) if addresses.has_only_digits() => {
                let text = "is read as hex, though no address has 0x or a digit from a to f";
                self.add_finding(Severity::Remark, index, text);
            }
            (Radix::Decimal, Some(Radix::Hex)) if addresses.has_only_digits() => {
                self.add_finding(
                    Severity::Doubt,
                    index,
                    "would be read as decimal, and looks like hex",
                );
            }
            _ => {}
        }
        let are_few_and_small = addresses.max() <= LINE_BYTES && addresses.distinct() < ENOUGH;
        // A test of a memory may go back and forth between its first two lines.
        let are_two_lines = addresses.distinct() == 2 && 1 << addresses.alignment() == LINE_BYTES;
        if self.records.len() >= 2 * ENOUGH && are_few_and_small && !are_two_lines {
            self.add_finding(
                Severity::Objection,
                index,
                "would be the address, and has only a few small numbers",
            );
        }
        let has_rival = self
            .records
            .iter()
            .any(|(row, _)| row.fields.iter().filter(|field| is_number(field)).count() > 1);
        if has_rival && addresses.has_only_digits() && addresses.ticks_like_a_clock() {
            self.add_finding(
                Severity::Objection,
                index,
                "would be the address, and counts up as a time does",
            );
        }
    }

    /// Checks a column of write-backs, whose addresses should resemble those of the reads.
    fn write_back(&mut self, index: usize) {
        let reads = self.addresses();
        let writes = self.column(index, Radix::Decimal);
        if writes.len() < 2 {
            return;
        }
        let is_dwarfed =
            |small: &Column<'_>, large: &Column<'_>| small.max() <= 256 && large.median() >= LARGE;
        let is_in_every_record = writes.len() == reads.len() && writes.len() >= ENOUGH;
        let are_lines = reads.holds_lines() && writes.holds_lines();
        let share_a_range = reads.alignment() == writes.alignment() && reads.overlaps(&writes);
        let are_alike = are_lines || share_a_range || reads.moves_with(&writes);
        if is_dwarfed(&reads, &writes)
            || is_dwarfed(&writes, &reads)
            || reads.has_prefix() != writes.has_prefix()
            || is_in_every_record && !are_alike
        {
            let text = format!("and column {index} would both be addresses, and are not alike");
            self.add_finding(Severity::Objection, index, &text);
        }
    }

    fn size(&mut self, index: usize, radix: Radix) {
        // Instructions have any length.
        let data = self.records.iter().filter(|(_, kind)| matches!(kind, Kind::Read | Kind::Write));
        let sizes = Column::new(data.filter_map(|(row, _)| row.fields.get(index).copied()), radix);
        // Transfers may be large, but then they have few sizes or round ones.
        let are_many_and_odd =
            sizes.distinct() >= ENOUGH && sizes.share(u64::is_power_of_two) < 0.5;
        if are_many_and_odd && (sizes.median() > SMALL || sizes.counts_up()) {
            self.add_finding(
                Severity::Objection,
                index,
                "would be a size, and does not look like one",
            );
        } else if sizes.len() >= ENOUGH / 2 && sizes.share(|size| !size.is_power_of_two()) >= 0.1 {
            let text = "is taken for a size in bytes, though many are no power of two";
            self.add_finding(Severity::Doubt, index, text);
        }
    }

    fn time(&mut self, index: usize) {
        let times = self.column(index, Radix::Decimal);
        let runs_backwards = times.len() >= ENOUGH / 2 && times.share_of_steps_back() > 0.2;
        let is_address = times.holds_lines()
            && times.median() >= 1 << 32
            && times.share(|time| time % 1000 == 0) < 0.5;
        let jumps_about = runs_backwards && times.len() >= ENOUGH && times.median() > LARGE;
        if is_address || jumps_about {
            self.add_finding(
                Severity::Objection,
                index,
                "would be a time, and looks like an address",
            );
        } else if runs_backwards {
            self.add_finding(
                Severity::Doubt,
                index,
                "is taken for a time, though it often runs backwards",
            );
        }
    }

    fn gap(&mut self, index: usize) {
        let gaps = self.column(index, Radix::Decimal);
        let varies = gaps.len() >= ENOUGH / 2 && gaps.distinct() > gaps.len() / 2;
        let addresses = self.addresses();
        let outgrows_addresses =
            gaps.median() >= SMALL.max(addresses.median() + 1) && !addresses.holds_lines();
        // Words or a column of write-backs would show that no number is the operation.
        let width = self.records.first().map(|(row, _)| row.fields.len());
        let is_plain_table = self.records.iter().all(|(row, _)| {
            Some(row.fields.len()) == width && row.fields.iter().all(|field| is_number(field))
        });
        if gaps.counts_up() {
            self.add_finding(
                Severity::Objection,
                index,
                "would be a gap, and counts up as a time does",
            );
        } else if varies
            && (gaps.median() >= LONGEST_GAP || outgrows_addresses || gaps.holds_lines())
        {
            self.add_finding(
                Severity::Objection,
                index,
                "would be a gap, and looks like an address",
            );
        } else if is_plain_table && gaps.len() >= ENOUGH && gaps.max() <= 2 && gaps.distinct() > 1 {
            self.add_finding(
                Severity::Objection,
                index,
                "would be a gap, and looks like a number for the operation",
            );
        }
    }

    fn program_counter(&mut self, index: usize) {
        let reads = self.records.iter().filter(|(_, kind)| *kind == Kind::Read);
        let counters =
            Column::new(reads.filter_map(|(row, _)| row.fields.get(index).copied()), Radix::Hex);
        if counters.holds_lines() && !self.addresses().holds_lines() {
            self.add_finding(
                Severity::Objection,
                index,
                "would be a program counter, and looks like the address",
            );
        } else if counters.len() >= ENOUGH && (1..=256).contains(&counters.max()) {
            self.add_finding(
                Severity::Doubt,
                index,
                "is thrown away as a program counter, though it is small",
            );
        }
    }

    fn id(&mut self, index: usize) {
        if self.column(index, Radix::Decimal).max() > SMALL {
            self.add_finding(
                Severity::Objection,
                index,
                "would be the number of a thread, and is too large",
            );
        }
    }

    fn flags(&mut self, index: usize) {
        let flags = self.column(index, Radix::Decimal);
        if flags.distinct() > (flags.len() / 2).max(ENOUGH) {
            self.add_finding(Severity::Objection, index, "would be flags, and has too many values");
        }
    }

    fn data(&mut self, index: usize) {
        let has_data =
            |(row, kind): &&(&Row<'_>, Kind)| *kind == Kind::Read && row.fields.len() > index;
        if self.records.iter().filter(has_data).count() >= 2 {
            self.add_finding(
                Severity::Objection,
                index,
                "would be the data of a write, and reads have it too",
            );
        }
    }

    /// Checks the columns that are thrown away, from `first` on. A comment or a size is harmless,
    /// but a likely address or operation is not.
    fn ignored(&mut self, first: usize) {
        let widest = self.records.iter().map(|(row, _)| row.fields.len()).max().unwrap_or(0);
        let most = self.records.len().div_ceil(2);
        for index in first..widest {
            let numbers = self.column(index, Radix::Hex);
            // A comment such as "read miss" only repeats what the record says.
            let named = |(row, kind): &(&Row<'_>, Kind)| {
                Some(operation(row.fields.get(index)?.as_bytes())? == *kind)
            };
            let agreements: Vec<bool> = self.records.iter().filter_map(named).collect();
            let is_operation = agreements.len() >= most && agreements.contains(&false);
            let is_address = numbers.len() >= most.min(ENOUGH) && numbers.median() > LARGE;
            if is_address || is_operation {
                // Data and program counters are less aligned than the addresses of data.
                let addresses = self.addresses();
                let is_less_aligned = !is_operation
                    && addresses.distinct() >= ENOUGH
                    && addresses.alignment() >= 2.max(numbers.alignment() + 1);
                let is_harmless = is_less_aligned || self.has_a_program();
                let severity = if is_harmless { Severity::Remark } else { Severity::Objection };
                return self.add_finding(
                    severity,
                    index,
                    "would be thrown away, and may be the address or the operation",
                );
            }
        }
        if self.column(first, Radix::Hex).len() >= most {
            self.add_finding(Severity::Remark, first, "is thrown away");
        }
    }

    /// Whether the fetches follow one another as a program's do, which no misreading would give.
    fn has_a_program(&self) -> bool {
        let fetches = self.accesses.accesses().iter().filter(|access| access.kind() == Kind::Fetch);
        let addresses: Vec<u64> = fetches.map(|access| access.address()).collect();
        let is_next = |pair: &&[u64]| (1..=16).contains(&pair[1].wrapping_sub(pair[0]));
        addresses.len() >= ENOUGH
            && addresses.windows(2).filter(is_next).count() > addresses.len() / 2
    }

    fn addresses(&self) -> Column<'a> {
        let found = self.roles.iter().enumerate().find_map(|(index, role)| match role {
            Role::Address(radix) => Some(self.column(index, *radix)),
            Role::LineNumber => Some(self.column(index, Radix::Decimal)),
            _ => None,
        });
        found.unwrap_or_default()
    }

    fn column(&self, index: usize, radix: Radix) -> Column<'a> {
        Column::new(self.cells(index), radix)
    }

    fn cells(&self, index: usize) -> impl Iterator<Item = &'a str> {
        self.records.iter().filter_map(move |(row, _)| row.fields.get(index).copied())
    }

    fn add_finding(&mut self, severity: Severity, index: usize, text: &str) {
        self.findings.push(Finding { severity, text: format!("column {} {text}", index + 1) });
    }
}
