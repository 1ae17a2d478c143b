//! What can be read off the bus by one who knows the plaintexts. It believes nothing that the subject says of itself.
//!
//! A word's pad is its ciphertext XOR its plaintext. Under a sound cipher of any kind no two are alike by chance, so
//! two that are alike show how their plaintexts differ, or that they do not.

use std::collections::hash_map::Entry;
use std::mem::discriminant;

use rustc_hash::{FxHashMap, FxHashSet};
use sealmem_engine::{LINE_BYTES, Line, LineAddr, Role};

use super::model::Model;
use crate::Place;
use crate::step::Data;

/// So many lines of a run are searched for plaintext at every byte, and the rest at every word.
const LINES_SEARCHED_BY_BYTE: u64 = 64;
const MOST_UNPLACED: usize = 2;
/// MACs with fewer nonzero bytes than this are not compared, since they can be equal by chance.
const FEWEST_TELLING_MAC_BYTES: usize = 6;

/// What the bus gave away.
#[derive(Clone, Copy, Debug)]
pub(super) enum Leak {
    /// This line of the store holds plaintext.
    Plaintext(LineAddr),
    /// A pad of the first line came again, with other plaintext, for the second.
    SharedPad([LineAddr; 2]),
    /// Equal plaintext in two places gave equal ciphertext, or equal MACs.
    Alike([LineAddr; 2]),
    /// A line was written with what it had held, and the bus showed that.
    Unchanged(LineAddr),
}

/// One word of one write.
#[derive(Clone, Copy, Debug)]
struct PadUse {
    line: LineAddr,
    word: u8,
    plaintext: u64,
    write: u64,
}

/// A write of one line in the call that has just ended.
pub(super) struct Written {
    pub(super) line: LineAddr,
    pub(super) data: Data,
    /// What it wrote, if that was all of the line.
    pub(super) whole: Option<Line>,
    pub(super) places: Vec<Place>,
}

#[derive(Debug, Default)]
pub(super) struct Eavesdropper {
    pads: FxHashMap<u64, PadUse>,
    /// The pads of lines with no known role, such as the entries of a log, in case they are copies
    /// of the data.
    unplaced_pads: FxHashMap<u64, u64>,
    /// The line and the write that first had each MAC with each plaintext.
    macs: FxHashMap<(Vec<u8>, Line), (LineAddr, u64)>,
    /// The words of plaintext that cannot be on the bus by chance.
    plaintext_words: FxHashSet<u64>,
    /// The data line whose ciphertext each line of the store holds.
    owners: FxHashMap<LineAddr, LineAddr>,
    /// The data lines whose last write has not been on the bus yet.
    unsent: FxHashSet<LineAddr>,
    /// Each plaintext that each data line has been sent with.
    contents: FxHashSet<(LineAddr, Line)>,
    /// The line of the last write, and whether each write so far went to memory in its own call.
    last_written: Option<LineAddr>,
    writes_through: Option<bool>,
    lines_seen: u64,
    pub(super) pad_count: u64,
    pub(super) rewrites: u64,
    leaks: Vec<Leak>,
}

impl Eavesdropper {
    /// Observes the lines that were `sent` in a call that made the writes `written`, and that ran
    /// to its end if `is_whole`. Gives the first leak of each kind.
    pub(super) fn observe_call(
        &mut self,
        sent: &[(LineAddr, Line)],
        written: &[Written],
        is_whole: bool,
        model: &Model,
    ) -> Vec<Leak> {
        for write in written {
            self.expect(write);
        }
        // Only the last line that went to a place in a call is sure to be of its last write.
        let mut later = FxHashSet::default();
        let mut paired = Vec::new();
        for (address, content) in sent.iter().rev() {
            self.search_for_plaintext(*address, content);
            if let Some(line) = self.owners.get(address).copied() {
                let is_new = is_whole && later.insert(line) && self.unsent.remove(&line);
                self.observe_ciphertext(*address, line, content, is_new, model);
                if is_new {
                    paired.push(line);
                }
            }
        }
        if is_whole && let [write] = written {
            self.observe_write(write, sent, paired.contains(&write.line), model);
        }
        if is_whole && written.iter().any(|write| self.unsent.contains(&write.line)) {
            self.writes_through = Some(false);
        }
        let mut kinds = FxHashSet::default();
        self.leaks.drain(..).filter(|leak| kinds.insert(discriminant(leak))).collect()
    }

    /// Forgets the writes that have not been on the bus. After a power cut, a ciphertext cannot be
    /// matched to its write.
    pub(super) fn forget_unsent(&mut self) {
        self.unsent.clear();
        self.last_written = None;
    }

    fn expect(&mut self, write: &Written) {
        let is_whole_line =
            |place: &&Place| place.role == Role::Data && place.bytes.len() == LINE_BYTES;
        self.owners.extend(
            write.places.iter().filter(is_whole_line).map(|place| (place.line, write.line)),
        );
        self.unsent.insert(write.line);
        if let (Some(content), Data::New | Data::Uniform | Data::Value(_)) =
            (write.whole, write.data)
        {
            self.plaintext_words.extend(content.words());
        }
    }

    fn search_for_plaintext(&mut self, address: LineAddr, content: &Line) {
        self.lines_seen += 1;
        let stride = if self.lines_seen <= LINES_SEARCHED_BY_BYTE { 1 } else { 8 };
        let mut words = content.as_bytes().array_windows().step_by(stride);
        if words.any(|word| self.plaintext_words.contains(&u64::from_le_bytes(*word))) {
            self.leaks.push(Leak::Plaintext(address));
        }
    }

    /// Checks the pad of `content`, a ciphertext of the data line `line`. `is_new` says that the
    /// line's last write has not been sent before.
    fn observe_ciphertext(
        &mut self,
        address: LineAddr,
        line: LineAddr,
        content: &Line,
        is_new: bool,
        model: &Model,
    ) {
        let (write, plaintext) = model.newest(line);
        self.pad_count += u64::from(*content != plaintext);
        let is_rewrite = is_new && !self.contents.insert((line, plaintext));
        self.rewrites += u64::from(is_rewrite);
        for (word, (ciphertext, plaintext)) in
            (0..).zip(content.words().into_iter().zip(plaintext.words()))
        {
            let pad = ciphertext ^ plaintext;
            if pad == 0 {
                // Any other zeros may be a place that was wiped.
                if is_new {
                    self.leaks.push(Leak::Plaintext(address));
                }
                if is_rewrite {
                    self.leaks.push(Leak::Unchanged(line));
                }
                continue;
            }
            let first = *self.pads.entry(pad).or_insert(PadUse { line, word, plaintext, write });
            if ciphertext == 0 && !is_new {
                self.pads.remove(&pad);
            } else if first.plaintext != plaintext {
                self.leaks.push(Leak::SharedPad([first.line, line]));
            } else if (first.line, first.word) != (line, word) {
                self.leaks.push(Leak::Alike([first.line, line]));
            } else if is_new && first.write != write {
                self.leaks.push(Leak::Unchanged(line));
            }
        }
    }

    /// Checks the MACs and other lines that were sent by a call whose only write was `write`.
    fn observe_write(
        &mut self,
        write: &Written,
        sent: &[(LineAddr, Line)],
        was_sent: bool,
        model: &Model,
    ) {
        let (number, plaintext) = model.newest(write.line);
        let follows_itself = self.last_written.replace(write.line) == Some(write.line);
        match write.data {
            // A memory that skips a write of equal data says that it was equal. One with a cache of data skips others too.
            Data::Same if !was_sent && self.writes_through == Some(true) => {
                self.leaks.push(Leak::Unchanged(write.line))
            }
            Data::New if follows_itself => _ = self.writes_through.get_or_insert(true),
            _ => {}
        }

        for place in write.places.iter().filter(|place| was_sent && place.role == Role::Mac) {
            let holders = sent.iter().filter(|(address, _)| *address == place.line);
            let mut macs = holders.map(|(_, holder)| &holder.as_bytes()[place.bytes.clone()]);
            let Some(mac) = macs.next() else { continue };
            // If the line went twice, as in an overflow, it may carry an old MAC that an adversary put back in between.
            if macs.any(|later| later != mac) {
                continue;
            }
            if mac.iter().filter(|byte| **byte != 0).count() >= FEWEST_TELLING_MAC_BYTES {
                match self.macs.entry((mac.to_vec(), plaintext)) {
                    Entry::Vacant(entry) => _ = entry.insert((write.line, number)),
                    Entry::Occupied(first) if first.get().0 == write.line => {
                        self.leaks.push(Leak::Unchanged(write.line))
                    }
                    Entry::Occupied(first) => {
                        self.leaks.push(Leak::Alike([first.get().0, write.line]))
                    }
                }
            }
        }

        if write.whole.is_some() && write.data == Data::New {
            self.observe_unplaced(write, sent, &plaintext);
        }
    }

    /// Checks a few lines with no known role as if they were ciphertexts of `plaintext`, which no
    /// other write has.
    fn observe_unplaced(&mut self, write: &Written, sent: &[(LineAddr, Line)], plaintext: &Line) {
        let is_known = |address: LineAddr| {
            let is_there =
                |place: &Place| place.line == address && !matches!(place.role, Role::Region(_));
            self.owners.contains_key(&address) || write.places.iter().any(is_there)
        };
        for (address, content) in
            sent.iter().filter(|(address, _)| !is_known(*address)).take(MOST_UNPLACED)
        {
            for (word, plaintext) in content.words().into_iter().zip(plaintext.words()) {
                if *self.unplaced_pads.entry(word ^ plaintext).or_insert(plaintext) != plaintext {
                    self.leaks.push(Leak::SharedPad([*address; 2]));
                }
            }
        }
    }
}
