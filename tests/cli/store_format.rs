//! A store is verified and decrypted by the rules in `docs/store-format.md` alone. Nothing here uses the
//! project's own crates.

use aes_gcm_siv::{AeadInOut, Aes128GcmSiv, KeyInit};
use ring::{digest, hkdf, hmac};

use crate::dump::word;
use crate::ours;

const BLOCK: usize = 4096;

/// What the fixture of version 2 holds. Its last block is beneath a second leaf.
pub(crate) fn content() -> Vec<u8> {
    let mut content = vec![0; 524_295];
    content[4090..][..12].copy_from_slice(b"third commit");
    content[524_288..].copy_from_slice(b"sealmem");
    content
}

fn fixture(name: &str) -> Vec<u8> {
    std::fs::read(ours("tests/fixtures/store-2").join(name)).unwrap()
}

struct Length(usize);

impl hkdf::KeyType for Length {
    fn len(&self) -> usize {
        self.0
    }
}

fn derive(keys: &hkdf::Prk, label: &str, bytes: usize) -> Vec<u8> {
    let mut key = vec![0; bytes];
    let info = [b"sealmem store 2 ", label.as_bytes()];
    keys.expand(&info, Length(bytes)).unwrap().fill(&mut key).unwrap();
    key
}

fn checksum(fields: &[u8]) -> Vec<u8> {
    digest::digest(&digest::SHA256, fields).as_ref()[..8].to_vec()
}

/// The plaintext of the block that `link` names, whose slots are these blocks of the file.
fn open(
    (file, cipher): (&[u8], &Aes128GcmSiv),
    link: &[u8],
    slots: [usize; 2],
    [index, level]: [usize; 2],
) -> Vec<u8> {
    let Some(slot) = link[28].checked_sub(1) else { return vec![0; BLOCK] };
    let mut block = file[slots[usize::from(slot)] * BLOCK..][..BLOCK].to_vec();
    let position = [index as u64, level as u64].map(u64::to_le_bytes).concat();
    let nonce = link[..12].try_into().unwrap();
    let tag = link[12..28].try_into().unwrap();
    cipher.decrypt_inout_detached(nonce, &position, block.as_mut_slice().into(), tag).unwrap();
    block
}

#[test]
fn a_store_can_be_verified_and_decrypted_from_the_documented_rules() {
    let file = fixture("store");
    let anchor = fixture("anchor");
    let key = hex::decode(fixture("key").trim_ascii()).unwrap();
    let keys = hkdf::Salt::new(hkdf::HKDF_SHA256, &anchor[16..32]).extract(&key);

    assert_eq!(&anchor[..16], b"sealmem-anch\x02\0\0\0");
    assert_eq!([word(&anchor, 4), word(&anchor, 6), word(&anchor, 11)], [524_295, 3, 8192]);
    let mac_key = hmac::Key::new(hmac::HMAC_SHA256, &derive(&keys, "anchor", 64));
    assert_eq!(anchor[96..112], hmac::sign(&mac_key, &anchor[..96]).as_ref()[..16]);
    assert_eq!(anchor[112..], checksum(&anchor[..112]));

    let header = [b"sealmem-file\x02\0\0\0", &anchor[16..32]].concat();
    assert_eq!(file[..40], [&header[..], &checksum(&header)].concat());
    let status = [&anchor[48..88], &[0; 1 + 1024]].concat();
    assert!(file[BLOCK..].starts_with(&[&status[..], &checksum(&status)].concat()));

    let cipher = Aes128GcmSiv::new_from_slice(&derive(&keys, "block", 16)).unwrap();
    let store = (&file[..], &cipher);
    let subtree_blocks = [2, 258, 2 + 128 * 258, 2 + 128 * (2 + 128 * 258)];
    for (number, expected) in content().chunks(BLOCK).enumerate() {
        let mut link = anchor[56..88].to_vec();
        let mut start = 2;
        for level in (1..=4).rev() {
            let node = open(store, &link, [start, start + 1], [number >> (7 * level), level]);
            let child = (number >> (7 * (level - 1))) % 128;
            link = node[32 * child..][..32].to_vec();
            start += 2 + child * if level == 1 { 1 } else { subtree_blocks[level - 1] };
        }
        assert!(open(store, &link, [start, start + 128], [number, 0]).starts_with(expected));
    }
}
