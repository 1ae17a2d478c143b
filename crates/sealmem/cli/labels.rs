//! Keys, sizes and paths as the words that a figure shows.

use std::collections::HashSet;

use sealmem::Size;
use sealmem::charts::Tone;
use sealmem::replay::Breakdown;

/// The keys whose own words would not do.
const KEYS: [(&str, &str); 14] = [
    ("memory.size", "Memory capacity"),
    ("llc.size", "Last-level cache size"),
    ("mac.cache", "MAC cache size"),
    ("device.channels", "Memory channels"),
    ("device.banks", "Memory banks"),
    ("crypto.aes_cycles", "AES latency (cycles)"),
    ("crypto.hash_cycles", "Hash latency (cycles)"),
    ("controller.hash_units", "Hash units"),
    ("controller.kind", "Tree controller"),
    ("core.outstanding", "Outstanding requests"),
    ("core.window", "Instruction window"),
    ("counters.format", "Counter format"),
    ("workload.read_fraction", "Share of reads"),
    ("map", "Page mapping"),
];
const ACRONYMS: [&str; 10] = ["aes", "amnt", "bmf", "l1", "l2", "llc", "mac", "plp", "star", "tdx"];
/// The ends of a file's name that say only how it is stored.
const EXTENSIONS: [&str; 11] = [
    ".gz",
    ".xz",
    ".zst",
    ".bz2",
    ".zip",
    ".champsimtrace",
    ".trace",
    ".trc",
    ".csv",
    ".txt",
    ".log",
];

/// A setting's key or a part's name, such as `metadata_cache.size`, in words.
pub(crate) fn of_key(key: &str) -> String {
    if let Some((_, words)) = KEYS.iter().find(|(known, _)| *known == key) {
        return (*words).to_owned();
    }
    let word = |word: &str| match word {
        "macs" => "MACs".to_owned(),
        "ns" => "(ns)".to_owned(),
        _ if ACRONYMS.contains(&word) => word.to_uppercase(),
        _ => word.to_owned(),
    };
    let mut words = Vec::from_iter(key.split(['.', '_']).map(word)).join(" ");
    if let Some(first) = words.get_mut(..1) {
        first.make_ascii_uppercase();
    }
    words
}

/// A setting's value, with a space before the unit of a size.
pub(crate) fn of_value(value: &str) -> String {
    match value.parse::<Size>() {
        Ok(size) if value.ends_with("iB") => format!("{size:#}"),
        _ => value.to_owned(),
    }
}

/// Each of the traces' `names` without its folder and its extensions, unless two would then be the same.
pub(crate) fn of_traces(names: &[&str]) -> Vec<String> {
    let short = |path: &str| {
        let mut name =
            path.trim_start_matches("workload:").rsplit(['/', '\\']).next().unwrap_or_default();
        for extension in EXTENSIONS {
            name = name.strip_suffix(extension).filter(|stem| !stem.is_empty()).unwrap_or(name);
        }
        name.to_owned()
    };
    let of_cores = |name: &&str| Vec::from_iter(name.split(" + ").map(short)).join("+");
    let labels = Vec::from_iter(names.iter().map(of_cores));
    if HashSet::<_>::from_iter(&labels).len() == HashSet::<_>::from_iter(names).len() {
        labels
    } else {
        names.iter().map(|name| (*name).to_owned()).collect()
    }
}

/// The parts of a core's time: each one's key, its words and its look.
pub(crate) fn parts_of_time() -> impl Iterator<Item = (&'static str, String, Tone)> {
    let parts = Breakdown::default().parts().into_iter().enumerate();
    parts.map(|(place, (key, _))| (key, of_key(key), Tone::Part(place)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_sizes_and_paths_become_words() {
        let keys = ["metadata_cache.size", "memory.size", "tdx.mac_bits", "device.link_ns"];
        assert_eq!(
            keys.map(of_key),
            ["Metadata cache size", "Memory capacity", "TDX MAC bits", "Device link (ns)"]
        );
        assert_eq!(["64KiB", "64", "lazy"].map(of_value), ["64 KiB", "64", "lazy"]);
        let traces = ["spec/403.gcc.gz", "workload:zipf", "a/x.trace.xz + workload:fir"];
        assert_eq!(of_traces(&traces), ["403.gcc", "zipf", "x+fir"]);
        assert_eq!(of_traces(&["a/x.gz", "b/x.gz"]), ["a/x.gz", "b/x.gz"]);
    }
}
