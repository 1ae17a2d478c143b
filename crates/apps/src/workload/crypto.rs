//! A service that encrypts parts of a file on request, with an allocation for each, like the paper's OpenSSL.

use enclave_migration::{Error, Heap, Region, attest};
use ring::aead::{AES_256_GCM, Aad, LessSafeKey, Nonce, UnboundKey};
use serde::{Deserialize, Serialize};

use super::{Array, Random};

const PART_BYTES: u64 = 64 << 10;
const TAG_BYTES: u64 = 16;

#[derive(Serialize, Deserialize)]
pub(super) struct Service {
    file: Array<u64>,
    key: [u8; 32],
    requests: u64,
    /// The sealed part of the request before, which the next one opens and frees.
    reply: Option<Region>,
}

impl Service {
    pub(super) fn new(heap: &Heap, bytes: u64, random: &mut Random) -> Result<Self, Error> {
        let file = Array::from_fn(heap, bytes / 8, |_| random.next())?;
        Ok(Self { file, key: [(); 32].map(|()| random.next() as u8), requests: 0, reply: None })
    }

    pub(super) fn step(&mut self, heap: &Heap, random: &mut Random) -> Result<u64, Error> {
        let failed = |_| Error::from(attest::Error::Crypto);
        let key = LessSafeKey::new(UnboundKey::new(&AES_256_GCM, &self.key).map_err(failed)?);
        let nonce = |request: u64| {
            Nonce::assume_unique_for_key(bytemuck::cast([
                request as u32,
                (request >> 32) as u32,
                0,
            ]))
        };
        let mut part = vec![0; (PART_BYTES + TAG_BYTES) as usize];
        let mut answer = 0;
        if let Some(reply) = self.reply.take() {
            heap.read(reply, 0, &mut part)?;
            key.open_in_place(nonce(self.requests), Aad::empty(), &mut part).map_err(failed)?;
            answer = part.last_chunk().map_or(0, |tag| u64::from_le_bytes(*tag));
            heap.free(reply)?;
        }
        self.requests += 1;
        part.truncate(PART_BYTES as usize);
        heap.read(
            self.file.region,
            random.below(self.file.region.len() / PART_BYTES) * PART_BYTES,
            &mut part,
        )?;
        key.seal_in_place_append_tag(nonce(self.requests), Aad::empty(), &mut part)
            .map_err(failed)?;
        heap.write(*self.reply.insert(heap.allocate(part.len() as u64)?), 0, &part).map(|()| answer)
    }

    pub(super) fn regions(&self) -> [Region; 1] {
        [self.file.region]
    }
}

#[test]
fn it_frees_what_it_allocates_and_notices_a_changed_reply() {
    super::on_a_heap(|heap, random| {
        let mut service = Service::new(heap, 1 << 20, random)?;
        for _ in 0..200 {
            service.step(heap, random)?;
        }
        heap.write(service.reply.unwrap(), 0, &[0; 16])?;
        assert!(service.step(heap, random).is_err());
        Ok(())
    });
}
