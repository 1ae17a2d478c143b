//! The presets for everything that is not the scheme.

const COUNT: usize = 6;

/// Each key's value on each machine, in the order of [`Machine::ALL`].
///
/// `pcm` is the SCUE paper's Table III, `fpga` and `fpga-small` are the HMT paper's integrated and
/// subsystem set-ups, and `mmt` is the MMT paper's Table II. What a paper does not give is our choice.
/// The subsystem has no data path, so there the units for data never run short. That paper compares
/// controllers as well as trees, so its two machines give each scheme the one that it has there.
#[rustfmt::skip]
const VALUES: &[(&str, [&str; COUNT])] = &[
    //                        ddr4      sgx      pcm       fpga      fpga-small mmt
    ("memory.size",           ["16GiB",  "96MiB", "16GiB",  "128MiB", "2MiB",    "2GiB"]),
    ("metadata_cache.size",   ["256KiB", "64KiB", "256KiB", "73984",  "1536",    "32KiB"]),
    ("metadata_cache.ways",   ["8",      "8",     "8",      "1",      "4",       "8"]),
    ("metadata_cache.split",  ["auto",   "auto",  "auto",   "32KiB,32KiB,4KiB,4KiB,128,128", "0,1KiB,448,64", "auto"]),
    ("llc.auto_size",         ["8MiB",   "8MiB",  "4MiB",   "32KiB",  "32KiB",   "1MiB"]),
    ("llc.ways",              ["16",     "16",    "8",      "1",      "1",       "16"]),
    ("core.ghz",              ["3",      "3",     "2",      "0.2",    "0.2",     "2"]),
    ("core.width",            ["4",      "4",     "4",      "1",      "1",       "4"]),
    ("core.window",           ["128",    "128",   "128",    "1",      "1",       "128"]),
    ("core.outstanding",      ["16",     "16",    "16",     "1",      "16",      "64"]),
    ("core.cycles_per_stamp", ["1",      "1",     "1",      "1",      "1",       "1"]),
    ("device.kind",           ["dram",   "dram",  "pcm",    "dram",   "dram",    "dram"]),
    ("device.banks",          ["32",     "32",    "32",     "16",     "16",      "8"]),
    ("device.row",            ["8KiB",   "8KiB",  "1KiB",   "8KiB",   "8KiB",    "4KiB"]),
    ("device.activate_ns",    ["28.3",   "28.3",  "48",     "28.3",   "28.3",    "30"]),
    ("device.read_ns",        ["14.2",   "14.2",  "15",     "14.2",   "14.2",    "15"]),
    ("device.write_ns",       ["10",     "10",    "13",     "10",     "10",      "15"]),
    ("device.recovery_ns",    ["15",     "15",    "300",    "15",     "15",      "15"]),
    ("device.burst_ns",       ["3.33",   "3.33",  "5",      "5",      "5",       "10"]),
    ("write_queue.entries",   ["64",     "64",    "64",     "64",     "64",      "118"]),
    ("write_queue.node_entries", ["10",  "10",    "10",     "10",     "10",      "10"]),
    ("write_queue.tag_cycles", ["4",     "4",     "4",      "4",      "4",       "4"]),
    ("crypto.aes_cycles",     ["40",     "40",    "40",     "12",     "12",      "40"]),
    ("crypto.aes_units",      ["8",      "8",     "8",      "1",      "12",      "8"]),
    ("crypto.hash_cycles",    ["80",     "80",    "80",     "160",    "160",     "80"]),
    ("crypto.hash_units",     ["8",      "8",     "8",      "1",      "160",     "8"]),
    ("controller.kind",       ["overlapped", "overlapped", "overlapped", "paper", "paper", "overlapped"]),
    ("controller.hash_units", ["8",      "8",     "8",      "1",      "1",       "8"]),
    ("controller.ids",        ["16",     "16",    "16",     "16",     "16",      "16"]),
    ("controller.buffers",    ["8",      "8",     "8",      "8",      "8",       "8"]),
    ("controller.backlog",    ["16",     "16",    "16",     "16",     "16",      "16"]),
];

/// The sizes and the timing that all schemes in one run share, so that they are compared fairly.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Machine {
    name: &'static str,
    summary: &'static str,
    column: usize,
}

impl Machine {
    /// Every preset. The first is the default.
    pub const ALL: &[Self] = &[
        Self { column: 0, name: "ddr4", summary: "16 GiB of DDR4-2400" },
        Self { column: 1, name: "sgx", summary: "The MEE paper's 96 MiB in a 128 MiB region" },
        Self { column: 2, name: "pcm", summary: "The SCUE paper's 16 GiB of phase-change memory" },
        Self { column: 3, name: "fpga", summary: "The HMT paper's integrated system" },
        Self {
            column: 4,
            name: "fpga-small",
            summary: "The HMT paper's subsystem: no counter cache",
        },
        Self { column: 5, name: "mmt", summary: "The MMT paper's 2 GiB of LPDDR3" },
    ];

    /// Its name on the command line.
    pub fn name(&self) -> &'static str {
        self.name
    }

    /// What it is, in a line.
    pub fn summary(&self) -> &'static str {
        self.summary
    }

    /// Whether it has caches of its own for each level, which every tree then uses.
    pub(crate) fn has_cache_per_level(&self) -> bool {
        self.values().any(|(key, value)| key == "metadata_cache.split" && value != "auto")
    }

    /// Each key that a machine sets, with this one's value.
    pub fn values(&self) -> impl Iterator<Item = (&'static str, &'static str)> + use<> {
        let column = self.column;
        VALUES.iter().map(move |(key, values)| (*key, values[column]))
    }
}
