//! The presets for everything that is not the scheme. The manual's page on timing gives their sources.

/// Keys with their values.
type Values = &'static [(&'static str, &'static str)];

/// The default machine, which has every key. Its memory is two ranks of 8 Gb x8 DDR4-2400 at CL 17.
const DDR4: Values = &[
    ("memory.size", "16GiB"),
    ("metadata_cache.size", "256KiB"),
    ("metadata_cache.ways", "8"),
    ("metadata_cache.split", "auto"),
    ("llc.auto_size", "8MiB"),
    ("llc.ways", "16"),
    ("core.ghz", "3"),
    ("core.width", "4"),
    ("core.window", "128"),
    ("core.outstanding", "16"),
    ("core.cycles_per_stamp", "1"),
    ("device.kind", "dram"),
    ("device.channels", "1"),
    ("device.ranks", "2"),
    ("device.bank_groups", "4"),
    ("device.banks", "32"),
    ("device.row", "8KiB"),
    ("device.read_queue", "32"),
    ("device.activate_ns", "28.33"),
    ("device.read_ns", "14.17"),
    ("device.write_ns", "10"),
    ("device.recovery_ns", "15"),
    ("device.burst_ns", "3.333"),
    ("device.ccd_l_ns", "5"),
    ("device.ccd_l_wr_ns", "5"),
    ("device.ras_ns", "32.5"),
    ("device.rtp_ns", "7.5"),
    ("device.wtr_s_ns", "2.5"),
    ("device.wtr_l_ns", "7.5"),
    ("device.rtrs_ns", "1.667"),
    ("device.rrd_ns", "3.333"),
    ("device.faw_ns", "21.67"),
    ("device.rfc_ns", "350"),
    ("device.refi_ns", "7800"),
    ("device.link_ns", "0"),
    ("device.link_burst_ns", "0"),
    ("device.endurance", "0"),
    ("write_queue.entries", "64"),
    ("write_queue.node_entries", "10"),
    ("write_queue.tag_cycles", "4"),
    ("crypto.aes_cycles", "40"),
    ("crypto.aes_units", "8"),
    ("crypto.hash_cycles", "80"),
    ("crypto.hash_units", "8"),
    ("controller.kind", "overlapped"),
    ("controller.hash_units", "8"),
    ("controller.ids", "16"),
    ("controller.buffers", "8"),
    ("controller.backlog", "16"),
    ("controller.prefetch", "false"),
    ("energy.activate_nj", "3.44"),
    ("energy.read_nj", "2.94"),
    ("energy.write_nj", "2.56"),
    ("energy.background_mw", "502"),
    ("energy.aes_nj", "0.287"),
    ("energy.hash_nj", "0.147"),
    ("energy.cache_nj", "0.42"),
];

/// The MEE paper's region and cache, its 3.2 GHz and one block of AES a cycle, and its 32 GiB/s as two
/// channels of DDR4-2133.
const SGX: Values = &[
    ("memory.size", "96MiB"),
    ("metadata_cache.size", "64KiB"),
    ("core.ghz", "3.2"),
    ("device.channels", "2"),
    ("device.activate_ns", "28.13"),
    ("device.read_ns", "14.06"),
    ("device.write_ns", "10.31"),
    ("device.burst_ns", "3.75"),
    ("device.ccd_l_ns", "5.625"),
    ("device.ccd_l_wr_ns", "5.625"),
    ("device.ras_ns", "33.75"),
    ("device.wtr_s_ns", "2.813"),
    ("device.rtrs_ns", "1.875"),
    ("device.rrd_ns", "3.75"),
    ("device.faw_ns", "21.56"),
    ("crypto.aes_units", "10"),
    ("energy.cache_nj", "0.22"),
];

/// The SCUE paper's Table III. A constraint that the paper does not give is left out.
const PCM: Values = &[
    ("llc.auto_size", "4MiB"),
    ("llc.ways", "8"),
    ("core.ghz", "2"),
    ("device.kind", "pcm"),
    ("device.bank_groups", "1"),
    ("device.row", "1KiB"),
    ("device.activate_ns", "48"),
    ("device.read_ns", "15"),
    ("device.write_ns", "13"),
    ("device.recovery_ns", "300"),
    ("device.burst_ns", "5"),
    ("device.ccd_l_ns", "0"),
    ("device.ccd_l_wr_ns", "0"),
    ("device.ras_ns", "0"),
    ("device.rtp_ns", "0"),
    ("device.wtr_s_ns", "7.5"),
    ("device.rtrs_ns", "0"),
    ("device.rrd_ns", "0"),
    ("device.faw_ns", "50"),
    ("device.rfc_ns", "0"),
    ("device.refi_ns", "0"),
    ("device.endurance", "100M"),
    ("energy.activate_nj", "20.2"),
    ("energy.read_nj", "0.476"),
    ("energy.write_nj", "9.13"),
    ("energy.background_mw", "0"),
];

/// What the HMT paper's two set-ups have in common. That paper compares controllers as well as trees, so
/// each scheme gets the one that it has there.
const FPGA_BOARD: Values = &[
    ("llc.auto_size", "32KiB"),
    ("llc.ways", "1"),
    ("core.ghz", "0.2"),
    ("core.width", "1"),
    ("core.window", "1"),
    ("device.ranks", "1"),
    ("device.banks", "16"),
    ("device.burst_ns", "5"),
    ("crypto.aes_cycles", "12"),
    ("crypto.hash_cycles", "160"),
    ("controller.kind", "paper"),
    ("controller.hash_units", "1"),
    ("controller.prefetch", "true"),
    ("energy.cache_nj", "0.16"),
];

const FPGA: Values = &[
    ("memory.size", "128MiB"),
    ("metadata_cache.size", "73984"),
    ("metadata_cache.ways", "1"),
    ("metadata_cache.split", "32KiB,32KiB,4KiB,4KiB,128,128"),
    ("core.outstanding", "1"),
    ("crypto.aes_units", "1"),
    ("crypto.hash_units", "1"),
];

/// The subsystem has no data path, so the units for data never run short.
const FPGA_SMALL: Values = &[
    ("memory.size", "2MiB"),
    ("metadata_cache.size", "1536"),
    ("metadata_cache.ways", "4"),
    ("metadata_cache.split", "0,1KiB,448,64"),
    ("crypto.aes_units", "12"),
    ("crypto.hash_units", "160"),
];

/// The MMT paper's Table II, which names gem5's `LPDDR3_1600_1x32`.
const MMT: Values = &[
    ("memory.size", "2GiB"),
    ("metadata_cache.size", "32KiB"),
    ("llc.auto_size", "1MiB"),
    ("core.ghz", "2"),
    ("core.outstanding", "64"),
    ("device.ranks", "1"),
    ("device.bank_groups", "1"),
    ("device.banks", "8"),
    ("device.row", "4KiB"),
    ("device.read_queue", "64"),
    ("device.activate_ns", "36"),
    ("device.read_ns", "15"),
    ("device.write_ns", "15"),
    ("device.burst_ns", "10"),
    ("device.ccd_l_ns", "0"),
    ("device.ccd_l_wr_ns", "0"),
    ("device.ras_ns", "42"),
    ("device.wtr_s_ns", "7.5"),
    ("device.rtrs_ns", "2.5"),
    ("device.rrd_ns", "10"),
    ("device.faw_ns", "50"),
    ("device.rfc_ns", "130"),
    ("device.refi_ns", "3900"),
    ("write_queue.entries", "118"),
    ("energy.activate_nj", "2.73"),
    ("energy.read_nj", "2.35"),
    ("energy.write_nj", "1.87"),
    ("energy.background_mw", "50.6"),
    ("energy.cache_nj", "0.16"),
];

/// Ramulator's DDR4-2400R, at CL 16, with its queues. Only its window limits its core.
const RAMULATOR: Values = &[
    ("core.outstanding", "128"),
    ("device.activate_ns", "26.67"),
    ("device.read_ns", "13.33"),
    ("write_queue.entries", "32"),
    ("write_queue.node_entries", "0"),
];

/// One rank of 16 Gb x8 DDR5-4800 on each 32-bit subchannel, which counts as a channel.
const DDR5_4800: Values = &[
    ("device.ranks", "1"),
    ("device.bank_groups", "8"),
    ("device.row", "4KiB"),
    ("device.write_ns", "13.33"),
    ("device.recovery_ns", "30"),
    ("device.ccd_l_wr_ns", "20"),
    ("device.ras_ns", "32.08"),
    ("device.wtr_l_ns", "10"),
    ("device.rtrs_ns", "0.833"),
    ("device.faw_ns", "13.33"),
    ("device.rfc_ns", "295"),
    ("device.refi_ns", "3900"),
    ("energy.activate_nj", "6.09"),
    ("energy.read_nj", "6.42"),
    ("energy.write_nj", "5.68"),
    ("energy.background_mw", "467"),
];

/// A server's eight channels, with eight times the engine of `ddr4`.
const SERVER: Values = &[
    ("memory.size", "128GiB"),
    ("llc.auto_size", "32MiB"),
    ("device.channels", "16"),
    ("crypto.aes_units", "64"),
    ("crypto.hash_units", "64"),
    ("controller.hash_units", "64"),
    ("controller.ids", "128"),
    ("controller.backlog", "128"),
];

/// An expander with two channels, behind eight lanes of PCIe 5. The engine is on the host's side.
const CXL: Values = &[
    ("memory.size", "32GiB"),
    ("device.channels", "4"),
    ("device.link_ns", "70"),
    ("device.link_burst_ns", "2.16"),
];

/// The sizes and the timing that all schemes in one run share, so that they are compared fairly.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Machine {
    name: &'static str,
    summary: &'static str,
    /// Where it differs from `ddr4`.
    changes: &'static [Values],
}

impl Machine {
    /// Every preset. The first is the default.
    pub const ALL: &[Self] = &[
        Self::new("ddr4", "16 GiB of DDR4-2400", &[]),
        Self::new("sgx", "The MEE paper's 96 MiB in a 128 MiB region", &[SGX]),
        Self::new("pcm", "The SCUE paper's 16 GiB of phase-change memory", &[PCM]),
        Self::new("fpga", "The HMT paper's integrated system", &[FPGA_BOARD, FPGA]),
        Self::new(
            "fpga-small",
            "The HMT paper's subsystem: no counter cache",
            &[FPGA_BOARD, FPGA_SMALL],
        ),
        Self::new("mmt", "The MMT paper's 2 GiB of LPDDR3", &[MMT]),
        Self::new(
            "ramulator",
            "Ramulator's core and DDR4-2400R, which the model is checked against",
            &[RAMULATOR],
        ),
        Self::new(
            "ddr5",
            "A server's 128 GiB of DDR5-4800, on 16 subchannels",
            &[DDR5_4800, SERVER],
        ),
        Self::new("cxl", "32 GiB of DDR5-4800 behind a CXL link", &[DDR5_4800, CXL]),
    ];

    const fn new(name: &'static str, summary: &'static str, changes: &'static [Values]) -> Self {
        Self { name, summary, changes }
    }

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
        let changes = self.changes;
        DDR4.iter().map(move |usual| {
            let own = changes.iter().copied().flatten().find(|(key, _)| *key == usual.0);
            *own.unwrap_or(usual)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_change_of_a_machine_takes_effect() {
        for machine in Machine::ALL {
            for change in machine.changes.iter().copied().flatten() {
                assert!(
                    machine.values().any(|value| value == *change),
                    "{}: {change:?}",
                    machine.name
                );
            }
        }
    }
}
