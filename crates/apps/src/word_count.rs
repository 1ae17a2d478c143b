//! WordCount. Words end at Unicode's default boundaries, and are put in lower case.

use std::collections::{BTreeMap, HashMap};
use std::hash::BuildHasher;

use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use rustc_hash::FxBuildHasher;
use serde::{Deserialize, Serialize};
use unicode_segmentation::UnicodeSegmentation;

/// Each word with how often it came: the commonest first, and then by the word.
pub type Counts = Vec<(String, u64)>;

/// A mapper counts its text, and a reducer, which has none, adds up what it is sent.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Counter(String);

/// The answer, by the plainest loop.
pub fn in_one_process(text: &str) -> Counts {
    let mut counts = BTreeMap::new();
    for word in words(text) {
        *counts.entry(word).or_insert(0) += 1;
    }
    ordered(counts)
}

/// A million made-up words, of which a few are common and most are rare. It is the same every time.
pub fn built_in() -> String {
    const SYLLABLES: [&str; 16] = [
        "a", "be", "co", "du", "el", "fi", "go", "hu", "in", "ja", "ke", "lo", "mu", "ni", "or",
        "pa",
    ];
    let mut random = Xoshiro256PlusPlus::seed_from_u64(0);
    let mut text = String::new();
    for place in 1..=1_000_000 {
        let bits = random.random_range(1..=18);
        let number: usize = random.random_range(1 << (bits - 1)..1 << bits);
        text.extend((0..bits).step_by(4).map(|shift| SYLLABLES[number >> shift & 15]));
        text.push(if place % 12 == 0 { '\n' } else { ' ' });
    }
    text
}

impl Counter {
    /// Cuts `text` between words, into parts of about the same size.
    pub(crate) fn split(mut text: &str, parts: usize) -> Vec<Self> {
        let part = |left: usize| {
            let start = text.ceil_char_boundary(text.len() / left);
            let end = text[start..].find(char::is_whitespace).map_or(text.len(), |gap| start + gap);
            let own;
            (own, text) = text.split_at(end);
            Self(own.to_owned())
        };
        (1..=parts).rev().map(part).collect()
    }

    pub(crate) fn step(&self, inputs: Vec<Counts>, receivers: usize) -> Vec<Counts> {
        let mut counts = HashMap::new();
        let mut outputs = vec![Vec::new(); receivers];
        for (word, count) in
            words(&self.0).map(|word| (word, 1)).chain(inputs.into_iter().flatten())
        {
            *counts.entry(word).or_insert(0) += count;
        }
        // Every process hashes a word alike.
        for entry in counts {
            outputs[FxBuildHasher.hash_one(&entry.0) as usize % receivers].push(entry);
        }
        outputs
    }
}

pub(crate) fn ordered(counts: impl IntoIterator<Item = (String, u64)>) -> Counts {
    let mut counts = Vec::from_iter(counts);
    counts.sort_unstable_by(|a, b| (b.1, &a.0).cmp(&(a.1, &b.0)));
    counts
}

fn words(text: &str) -> impl Iterator<Item = String> {
    text.split_whitespace().flat_map(str::unicode_words).map(str::to_lowercase)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_cut_falls_inside_a_word() {
        let text = "Größe, GRÖßE… cafe\u{301}s/x2\r\ngröße";
        assert_eq!(
            in_one_process(text),
            [("größe".into(), 3), ("cafe\u{301}s".into(), 1), ("x2".into(), 1)]
        );
        for parts in 1..40 {
            let mapped = Counter::split(text, parts)
                .iter()
                .flat_map(|counter| counter.step(Vec::new(), 3))
                .collect();
            assert_eq!(ordered(Counter::default().step(mapped, 1).concat()), in_one_process(text));
        }
    }
}
