//! The presets for everything that is not the scheme.

/// The sizes that all schemes in one run share, so that they are compared fairly.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Machine {
    name: &'static str,
    pub(crate) memory_bytes: u64,
    pub(crate) metadata_cache_bytes: u64,
}

impl Machine {
    /// The default: 16 GiB of data and 256 KiB of metadata cache.
    pub const DDR4: Self =
        Self { name: "ddr4", memory_bytes: 16 << 30, metadata_cache_bytes: 256 << 10 };

    /// The MEE paper's: 96 MiB of data in a 128 MiB region, with 64 KiB of metadata cache.
    pub const SGX: Self =
        Self { name: "sgx", memory_bytes: 96 << 20, metadata_cache_bytes: 64 << 10 };

    /// Every preset.
    pub const ALL: &[Self] = &[Self::DDR4, Self::SGX];

    /// Its name on the command line.
    pub fn name(&self) -> &'static str {
        self.name
    }
}
