//! Sealing lines, beside `ring`'s AES-128-GCM. An item is 64 bytes, each under a fresh nonce.

use std::hint::black_box;

use ring::aead::{self, AES_128_GCM, Aad, LessSafeKey, UnboundKey};
use sealmem::mee_core::{Cipher, Lfsr56, Mac, Nonce, Suite, Tag, Wiring};
use sealmem::{Backend, Keys, LINE_BYTES, Line, LineAddr};

use crate::ratios::Bench;

pub(crate) const GCM_LINE: &str = "gcm/64B";
const GCM_BULK: &str = "gcm/16KiB";
const BATCH_LINES: usize = 256;

pub(crate) fn run(bench: &mut Bench) {
    gcm(bench, GCM_LINE, 1);
    for backend in Backend::available().rev() {
        let name = format!("seal/{}", backend.name());
        let cipher = cipher(backend);
        let mut number = 0;
        bench.time(&name, 1, Line::default, |line| {
            number += 1;
            black_box(cipher.seal(black_box(nonce(number)), black_box(line)));
        });
        bench.compare(&name, GCM_LINE);
    }

    hmac(bench);
    gcm(bench, GCM_BULK, BATCH_LINES);
    for backend in Backend::available().rev() {
        let name = format!("batch/{}", backend.name());
        let cipher = cipher(backend);
        let nonces: Vec<_> = (0..BATCH_LINES as u64).map(nonce).collect();
        let buffers = || (vec![Line::ZERO; BATCH_LINES], vec![Tag::default(); BATCH_LINES]);
        bench.time(&name, BATCH_LINES as u64, buffers, |(lines, tags)| {
            cipher.seal_batch(black_box(&nonces), black_box(lines), black_box(tags)).unwrap();
        });
        bench.compare(&name, GCM_BULK);
    }
}

fn gcm(bench: &mut Bench, name: &str, lines: usize) {
    let key = LessSafeKey::new(UnboundKey::new(&AES_128_GCM, &[1; 16]).unwrap());
    let mut number = 0u64;
    bench.time(
        name,
        lines as u64,
        || vec![0; lines * LINE_BYTES],
        |message| {
            number += 1;
            let mut nonce = [0; 12];
            nonce[..8].copy_from_slice(&number.to_le_bytes());
            let nonce = aead::Nonce::assume_unique_for_key(nonce);
            let _ =
                black_box(key.seal_in_place_separate_tag(nonce, Aad::empty(), black_box(message)));
        },
    );
}

fn cipher(backend: Backend) -> Cipher {
    Cipher::with(&Keys::from_bytes([1; 16], [2; 16], [3; 64]), Wiring::default(), backend).unwrap()
}

fn nonce(number: u64) -> Nonce {
    Nonce::new(LineAddr::from_number(number), Lfsr56::from_word(2))
}

/// Checking the HMACs of a page: one by one, and in a batch.
fn hmac(bench: &mut Bench) {
    let keys = Keys::from_bytes([1; 16], [2; 16], [3; 64]);
    let suite = Suite::new(&keys, Mac::HmacSha256, Backend::chosen().unwrap()).unwrap();
    let claims: Vec<_> = (0..64).map(|number| (nonce(number), &Line::ZERO, number)).collect();
    bench.time(
        "hmac/single",
        64,
        || (),
        |()| {
            for (nonce, line, word) in black_box(&claims) {
                black_box(suite.matches(*nonce, line, *word));
            }
        },
    );
    bench.time(
        "hmac/batch",
        64,
        || (),
        |()| suite.matches_batch(black_box(&claims), |verdict| _ = black_box(verdict)),
    );
    bench.compare("hmac/batch", "hmac/single");
}
