//! The keys and the sequence numbers of one direction of one link.

use ring::aead::{AES_128_GCM, Aad, LessSafeKey, Nonce, UnboundKey};
use ring::hkdf::{HKDF_SHA256, Prk};

use crate::Error;

pub(super) const TAG_BYTES: usize = 16;
/// The frames between changes of key. That is at most 256 GiB, within the limit that TLS 1.3 sets for one AES-GCM key.
const FRAMES_PER_KEY: u64 = 1 << 16;

/// Seals or opens the frames of one direction. A frame's number is its nonce and is never sent, so only the next frame
/// opens.
pub(super) struct Sealer {
    secret: Prk,
    key: Option<LessSafeKey>,
    next: u64,
}

impl Sealer {
    pub(super) fn new(secret: &[u8; 32]) -> Self {
        Self { secret: Prk::new_less_safe(HKDF_SHA256, secret), key: None, next: 0 }
    }

    pub(super) fn seal(&mut self, message: &mut [u8], tag: &mut [u8]) -> Result<(), Error> {
        let (key, nonce) = self.advance()?;
        let computed = key
            .seal_in_place_separate_tag(nonce, Aad::empty(), message)
            .map_err(|_| Error::Crypto)?;
        tag.copy_from_slice(computed.as_ref());
        Ok(())
    }

    pub(super) fn open<'a>(&mut self, sealed: &'a mut [u8]) -> Result<&'a mut [u8], Error> {
        let (key, nonce) = self.advance()?;
        key.open_in_place(nonce, Aad::empty(), sealed).map_err(|_| Error::Forged)
    }

    fn advance(&mut self) -> Result<(&LessSafeKey, Nonce), Error> {
        if self.next.is_multiple_of(FRAMES_PER_KEY) {
            let epoch = (self.next / FRAMES_PER_KEY).to_le_bytes();
            self.key = self
                .secret
                .expand(&[&epoch], &AES_128_GCM)
                .ok()
                .map(|material| LessSafeKey::new(UnboundKey::from(material)));
        }
        let mut nonce = [0; 12];
        nonce[..8].copy_from_slice(&self.next.to_le_bytes());
        self.next += 1;
        Ok((self.key.as_ref().ok_or(Error::Crypto)?, Nonce::assume_unique_for_key(nonce)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_frame_that_is_due_opens_and_the_key_changes_in_time() {
        let mut sender = Sealer::new(&[1; 32]);
        let mut seal = || {
            let mut frame = [0; 1 + TAG_BYTES];
            let (message, tag) = frame.split_at_mut(1);
            sender.seal(message, tag).map(|()| frame).unwrap()
        };
        let frames: Vec<_> = (0..=FRAMES_PER_KEY).map(|_| seal()).collect();
        let opens = |order: &[usize]| {
            let mut receiver = Sealer::new(&[1; 32]);
            order.iter().all(|at| receiver.open(&mut { frames[*at] }).is_ok())
        };
        assert!(opens(&Vec::from_iter(0..frames.len())));
        assert!(!opens(&[1]));
        assert!(!opens(&[0, 0]));
        assert!(!opens(&[0, 2]));

        let mut stale = Sealer::new(&[1; 32]);
        stale.advance().unwrap();
        stale.next = FRAMES_PER_KEY;
        stale.secret = Prk::new_less_safe(HKDF_SHA256, &[2; 32]);
        assert!(stale.open(&mut { frames[FRAMES_PER_KEY as usize] }).is_err());
    }
}
