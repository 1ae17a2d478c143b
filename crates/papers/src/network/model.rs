//! What a transfer would take on machines that encrypt memory in their controllers.
//!
//! Memory's times come from the timing model. The steps follow one another, as in the MMT paper's Table IV.

use std::time::Duration;

use mmt_forest::Channel;
use sealmem_replay::Run;
use sealmem_trace::Pattern;

use crate::context::Load;
use crate::{Context, Error};

/// A pass over memory is timed on this much, which is one tree of three levels, and scaled.
const SAMPLE_BYTES: u64 = 2 << 20;

/// Two machines of one kind, the link between them, and the cipher of their secure channel.
#[derive(Clone, Debug)]
#[must_use]
pub struct TransferModel {
    /// The link's speed.
    pub link_bytes_per_second: f64,
    /// Its delay each way.
    pub delay: Duration,
    /// The speed of AES-GCM on a core.
    pub cipher_bytes_per_second: f64,
    normal: Memory,
    secure: Memory,
    /// The MACs and nodes that go with a byte of data.
    metadata_per_byte: f64,
}

/// The seconds that each byte takes in a pass over one kind of memory.
#[derive(Clone, Copy, Debug)]
struct Memory {
    read: f64,
    write: f64,
}

/// The seconds of each step of one transfer.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct ModelledTransfer {
    /// The secure channel's copies, out of secure memory at the sender and into it at the receiver.
    pub copies: f64,
    /// Its encryption and decryption.
    pub cipher: f64,
    /// From one memory to the other, as fast as the link and the memories allow, and the ack back.
    pub remote_write: f64,
    /// Delegation's check of every line, by the receiver's controller.
    pub verify: f64,
}

impl TransferModel {
    /// What the MMT paper measured of its link of 100 Gbit.
    pub const LINK_BYTES_PER_SECOND: f64 = 11e9;
    /// What it measured of AES-GCM with AES-NI.
    pub const CIPHER_BYTES_PER_SECOND: f64 = 2.2e9;

    /// Two of `machine` under the scheme `mmt`, with those speeds and no delay.
    ///
    /// # Errors
    /// If there is no such machine.
    pub fn of(machine: &str) -> Result<Self, Error> {
        let pass = |keys: &str| {
            let size = format!(
                "workload.footprint={SAMPLE_BYTES} workload.accesses={}",
                SAMPLE_BYTES / 64
            );
            let keys = format!("machine={machine} scheme=none,mmt {size} {keys}");
            Context::new(&[], false)?.replay(&Load::Workload(Pattern::Sequential), &keys)
        };
        let reads = pass("workload.read_fraction=1 workload.prefill=true")?;
        let writes = pass("workload.read_fraction=0")?;
        let settings = Context::settings(&format!("machine={machine}"))?;
        let seconds = |run: &Run| Some(settings.timing()?.seconds(run.timing.as_ref()?.cycles));
        let per_byte = |run: &Run| seconds(run).unwrap_or(f64::NAN) / SAMPLE_BYTES as f64;
        let [normal, secure] = [0, 1].map(|scheme| Memory {
            read: per_byte(&reads[scheme]),
            write: per_byte(&writes[scheme]),
        });
        let storage = &reads[1].storage;
        Ok(Self {
            link_bytes_per_second: Self::LINK_BYTES_PER_SECOND,
            delay: Duration::ZERO,
            cipher_bytes_per_second: Self::CIPHER_BYTES_PER_SECOND,
            normal,
            secure,
            metadata_per_byte: (storage.mac_bytes + storage.tree_bytes) as f64
                / storage.data_bytes as f64,
        })
    }

    /// A transfer of so many `bytes` of data.
    pub fn transfer(&self, channel: Channel, bytes: u64) -> ModelledTransfer {
        let (Self { normal, secure, .. }, bytes) = (self, bytes as f64);
        // The network's card reads and writes memory as it lies, with no cryptography.
        let per_byte = self.link_bytes_per_second.recip().max(normal.read).max(normal.write);
        let remote_write = |bytes| bytes * per_byte + 2.0 * self.delay.as_secs_f64();
        match channel {
            Channel::Secure => ModelledTransfer {
                copies: bytes * (secure.read + normal.write + normal.read + secure.write),
                cipher: 2.0 * bytes / self.cipher_bytes_per_second,
                remote_write: remote_write(bytes),
                verify: 0.0,
            },
            Channel::Delegation => ModelledTransfer {
                remote_write: remote_write(bytes * (1.0 + self.metadata_per_byte)),
                verify: bytes * secure.read,
                ..ModelledTransfer::default()
            },
            _ => ModelledTransfer {
                remote_write: remote_write(bytes),
                ..ModelledTransfer::default()
            },
        }
    }
}

impl ModelledTransfer {
    /// Of all its steps.
    pub fn seconds(&self) -> f64 {
        self.copies + self.cipher + self.remote_write + self.verify
    }
}

#[test]
fn each_step_takes_what_its_slowest_part_allows() {
    let mut model = TransferModel::of("mmt").unwrap();
    let is_near = |seconds: f64, expected: f64| (seconds / expected - 1.0).abs() < 0.001;
    // Its memory carries at most 6.4 GB/s, which is less than the link does. A verified read also fetches a line of MACs.
    let delegation = model.transfer(Channel::Delegation, 6_400_000);
    assert!((1.14e-3..1.4e-3).contains(&delegation.remote_write), "{delegation:?}");
    assert!((2e-3..2.4e-3).contains(&delegation.verify), "{delegation:?}");

    model.link_bytes_per_second = 1e8;
    model.cipher_bytes_per_second = 1e9;
    model.delay = Duration::from_millis(5);
    let secure = model.transfer(Channel::Secure, 1_000_000);
    assert!(is_near(secure.remote_write, 0.01 + 0.01));
    assert!(is_near(secure.cipher, 0.002));
    assert!(is_near(
        model.transfer(Channel::Delegation, 1 << 21).remote_write,
        0.01 + 2_393_152e-8
    ));
}
