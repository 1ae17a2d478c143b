//! The private decoders, for the fuzz targets.

use std::sync::Arc;

use crate::attest::transport::Message;
use crate::wire::Frame;
use crate::{Channel, Forest, ForestConfig, MemoryKind};

/// Takes `frame` for a frame that has opened, and if it is an offer, installs `body` under its roots.
///
/// # Panics
/// If a frame does not come back from its own encoding, or a tree that verified cannot be read.
pub fn receive(frame: &[u8], mut body: &[u8]) {
    let Ok(frame) = Frame::decode(frame) else { return };
    assert!(
        frame.encode().and_then(|bytes| Frame::decode(&bytes)).is_ok_and(|again| again == frame)
    );
    let config = ForestConfig::new().levels(2).memory_bytes(8 << 16);
    let (Frame::Offer(offer), Ok(forest)) = (frame, Forest::new(0, config).map(Arc::new)) else {
        return;
    };
    let granules = offer
        .check(Channel::Delegation, &forest.shape)
        .and_then(|()| forest.lease(offer.bytes, MemoryKind::Secure));
    for (granule, root) in granules.into_iter().flatten().zip(offer.roots) {
        let ranges = forest.shape.ranges(&root.pages);
        let filled = granule.take_frame().and_then(|mut frame| {
            let bytes = frame.bytes_mut()?;
            for range in ranges {
                std::io::Read::read_exact(&mut body, &mut bytes[range])?;
            }
            granule.put_frame(frame);
            granule.install(root)
        });
        if filled.is_ok() {
            assert!(granule.read(0, &mut vec![0; forest.shape.data_bytes]).is_ok());
        }
    }
}
