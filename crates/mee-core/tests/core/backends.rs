//! Every back end that this CPU runs must agree with the plain reference.

use aes::Aes128;
use aes::cipher::{BlockCipherEncrypt, KeyInit};
use hmac::{Hmac, Mac as _};
use mee_core::{
    Backend, BackendError, ByteOrder, Cipher, CipherError, Claim, Keys, Lfsr56, Line, LineAddr,
    Mac, Nonce, Stored, Suite, Tag, TagNonce, TreeHash, Wiring, reference,
};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use sha2::Sha256;

/// Words that are often all ones or one bit, where carries and reductions go wrong.
fn word() -> impl Strategy<Value = u64> {
    prop_oneof![4 => any::<u64>(), 1 => Just(0), 1 => Just(u64::MAX), 1 => (0..64).prop_map(|bit| 1u64 << bit)]
}

fn line() -> impl Strategy<Value = Line> {
    prop::array::uniform8(word()).prop_map(Line::from_words)
}

fn keys() -> impl Strategy<Value = Keys> {
    (any::<[u8; 16]>(), any::<[u8; 16]>(), line())
        .prop_map(|(encryption, mask, hash)| Keys::from_bytes(encryption, mask, *hash.as_bytes()))
}

fn wiring() -> impl Strategy<Value = Wiring> {
    let orders = prop_oneof![Just(ByteOrder::Little), Just(ByteOrder::Big)];
    let nonces = prop_oneof![Just(TagNonce::Packed), Just(TagNonce::CounterBlock)];
    (orders, nonces).prop_map(|(order, nonce)| Wiring::new(order, nonce))
}

/// The paper's `x` and `y`.
fn coordinates() -> impl Strategy<Value = (u64, u64)> {
    (word(), word()).prop_map(|(x, y)| (x >> 6, y >> 8))
}

fn nonce((x, y): (u64, u64)) -> Nonce {
    Nonce::new(LineAddr::from_number(x), Lfsr56::from_word(y))
}

fn ciphers(keys: &Keys, wiring: Wiring) -> impl Iterator<Item = Cipher> {
    Backend::available().map(move |backend| Cipher::with(keys, wiring, backend).unwrap())
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(2016),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn a_hash_is_the_hmac_that_another_library_gives(
        keys in keys(), nodes in [(coordinates(), line()), (coordinates(), line())],
    ) {
        let mut key = [0, 1].map(|index| (0xff << 120 | index as u128).to_le_bytes());
        let source = Aes128::new(keys.expose_mask_key().into());
        key.iter_mut().for_each(|block| source.encrypt_block(block.into()));
        let nodes = nodes.each_ref().map(|(at, line)| (nonce(*at).line(), line));
        let expected = nodes.map(|(address, line)| {
            let hmac = Hmac::<Sha256>::new_from_slice(key.as_flattened()).unwrap();
            let nonce = u128::from(address.number()).to_le_bytes();
            hmac.chain_update(line.as_bytes()).chain_update(nonce).finalize().into_bytes()
        });
        for backend in Backend::available() {
            let suite = Suite::new(&keys, Mac::HmacSha256, backend)?;
            let singly = nodes.map(|(at, line)| suite.hash(TreeHash::HmacSha256, at, line));
            prop_assert!(singly.iter().zip(&expected).all(|(digest, bytes)| digest.matches(bytes)));
        }
    }

    #[test]
    fn a_batch_of_claims_gets_the_verdicts_of_single_ones(
        keys in keys(), lines in prop::collection::vec((coordinates(), line(), word()), 0..40),
    ) {
        for (mac, backend) in Mac::ALL.iter().flat_map(|mac| Backend::available().map(|backend| (*mac, backend))) {
            let suite = Suite::new(&keys, mac, backend)?;
            let mut verdicts = Vec::new();
            let error = |word: u64| if word.is_power_of_two() { word >> 8 } else { 0 };
            let claims: Vec<_> = lines.iter().map(|(at, line, word)| (nonce(*at), line, suite.tag(nonce(*at), line) ^ error(*word))).collect();
            suite.matches_batch(&claims, |verdict| verdicts.push(verdict));
            prop_assert_eq!(verdicts, lines.iter().map(|case| error(case.2) == 0).collect::<Vec<_>>());
        }
    }

    #[test]
    fn the_first_false_claim_is_found_in_whichever_lane_it_is(
        keys in keys(), lines in prop::collection::vec((coordinates(), line()), 1..40),
        wrong in any::<prop::sample::Index>(),
    ) {
        for backend in Backend::available() {
            let suite = Suite::new(&keys, Mac::HmacSha256, backend)?;
            let mut claims = Vec::from_iter(lines.iter().map(|(at, line)| {
                Claim { line: *line, nonce: nonce(*at), stored: Stored::Tag(suite.tag(nonce(*at), line)) }
            }));
            prop_assert_eq!(suite.first_false(&claims), None);
            wrong.get_mut(&mut claims).line.as_bytes_mut()[63] ^= 1;
            prop_assert_eq!(suite.first_false(&claims), Some(wrong.index(claims.len())));
        }
    }

    #[test]
    fn single_lines_match_the_reference(
        keys in keys(), wiring in wiring(), (x, y) in coordinates(), plain in line(),
    ) {
        let encrypted = reference::encrypt(&keys, wiring, x, y, &plain);
        let tag = Tag::from_word(reference::tag(&keys, wiring, x, y, &encrypted));
        for cipher in ciphers(&keys, wiring) {
            let nonce = nonce((x, y));
            let mut line = plain;
            prop_assert_eq!(cipher.hash(&line), reference::hash(&keys, &line), "{:?}", cipher);
            prop_assert_eq!(cipher.seal(nonce, &mut line), tag, "{:?}", cipher);
            prop_assert_eq!(line, encrypted);
            prop_assert_eq!(cipher.tag(nonce, &line), tag);
            prop_assert_eq!(cipher.open(nonce, &mut line, tag), Ok(()));
            prop_assert_eq!(line, plain);
            cipher.apply_pad(nonce, &mut line);
            prop_assert_eq!(line, encrypted);
        }
    }

    #[test]
    fn batches_of_any_length_match_the_reference(
        keys in keys(), wiring in wiring(),
        batch in prop::collection::vec((coordinates(), line()), 0..22),
    ) {
        let nonces: Vec<_> = batch.iter().map(|(at, _)| nonce(*at)).collect();
        let plain: Vec<_> = batch.iter().map(|(_, line)| *line).collect();
        let (encrypted, expected_tags): (Vec<_>, Vec<_>) = batch.iter().map(|&((x, y), line)| {
            let line = reference::encrypt(&keys, wiring, x, y, &line);
            (line, Tag::from_word(reference::tag(&keys, wiring, x, y, &line)))
        }).unzip();
        for cipher in ciphers(&keys, wiring) {
            let mut lines = plain.clone();
            let mut tags = vec![Tag::default(); plain.len()];
            cipher.seal_batch(&nonces, &mut lines, &mut tags)?;
            prop_assert_eq!((&lines, &tags), (&encrypted, &expected_tags), "{:?}", cipher);
            cipher.check_batch(&nonces, &lines, &tags)?;
            cipher.open_batch(&nonces, &mut lines, &tags)?;
            prop_assert_eq!(&lines, &plain);
        }
    }

    #[test]
    fn counter_lines_match_the_reference_and_refuse_any_bit_that_matters(
        keys in keys(), wiring in wiring(), (x, y) in coordinates(), raw in line(), bit in 0..512usize,
    ) {
        let expected_tag = |counters| Tag::from_word(reference::tag(&keys, wiring, x, y, counters));
        let counters = Line::from_words(raw.words().map(|word| word << 8 >> 8));
        let packed = expected_tag(&counters).pack(&counters);
        let mut flipped = packed;
        flipped.as_bytes_mut()[bit / 8] ^= 1 << (bit % 8);
        // Some of these keys are weak on purpose, so only the reference knows what must pass.
        let (claimed, carried) = Tag::unpack(&flipped);
        let passes = expected_tag(&claimed) == carried;
        for cipher in ciphers(&keys, wiring) {
            prop_assert_eq!(cipher.seal_counters(nonce((x, y)), &raw), packed, "{:?}", cipher);
            for (mut line, expected) in [(packed, Some(counters)), (flipped, passes.then_some(claimed))] {
                let opened = cipher.open_counters(nonce((x, y)), &mut line);
                prop_assert_eq!((opened.is_ok(), line), (expected.is_some(), expected.unwrap_or_default()));
            }
        }
    }

    #[test]
    fn a_forged_line_and_all_after_it_come_back_as_zeros(
        length in 1..40usize, forged: prop::sample::Index, bit in 0..512usize,
    ) {
        let keys = Keys::from_bytes([1; 16], [2; 16], std::array::from_fn(|i| i as u8 * 3 + 1));
        let index = forged.index(length);
        let nonces: Vec<_> = (0..length as u64).map(|x| nonce((x, 2))).collect();
        let plain = Line::from([7; 64]);
        for cipher in ciphers(&keys, Wiring::default()) {
            let mut lines = vec![plain; length];
            let mut tags = vec![Tag::default(); length];
            cipher.seal_batch(&nonces, &mut lines, &mut tags)?;
            lines[index].as_bytes_mut()[bit / 8] ^= 1 << (bit % 8);

            let mut alone = lines[index];
            prop_assert!(cipher.open(nonces[index], &mut alone, tags[index]).is_err());
            prop_assert_eq!(alone, Line::ZERO);

            let is_named = |result| matches!(result, Err(CipherError::Forged { index: at, .. }) if at == index);
            prop_assert!(is_named(cipher.check_batch(&nonces, &lines, &tags)));
            prop_assert!(is_named(cipher.open_batch(&nonces, &mut lines, &tags)));
            prop_assert!(lines[..index].iter().all(|line| *line == plain));
            prop_assert!(lines[index..].iter().all(|line| *line == Line::ZERO));
        }
    }

    #[test]
    fn a_packed_tag_comes_back_whatever_the_spare_bits_hold(
        counters in line(), tag in word(), spare: u8,
    ) {
        let counters = Line::from_words(counters.words().map(|word| word >> 8));
        let mut packed = Tag::from_word(tag).pack(&counters);
        for j in 0..8 {
            prop_assert_eq!(packed.word(j) >> 56, tag >> (7 * j) & 0x7f);
            packed.set_word(j, packed.word(j) | u64::from(spare >> j) << 63);
        }
        prop_assert_eq!(Tag::unpack(&packed), (counters, Tag::from_word(tag)));
    }
}

#[test]
fn an_uneven_batch_is_refused_untouched() {
    let cipher = Cipher::new(&Keys::from_bytes([1; 16], [2; 16], [3; 64]));
    let nonces = [Nonce::default(); 2];
    let mut lines = [Line::ZERO; 2];
    assert_eq!(cipher.seal_batch(&nonces, &mut lines, &mut []), Err(CipherError::UnevenBatch));
    assert_eq!(cipher.open_batch(&[], &mut lines, &[]), Err(CipherError::UnevenBatch));
    assert_eq!(lines, [Line::ZERO; 2]);
}

#[test]
fn keys_do_not_print() {
    let keys = Keys::from_bytes([0xab; 16], [0xab; 16], [0xab; 64]);
    assert_eq!(format!("{keys:?}"), "Keys { .. }");
    let cipher = Cipher::with(&keys, Wiring::default(), Backend::Portable).unwrap();
    assert_eq!(format!("{cipher:?}"), "Cipher { backend: Portable, .. }");
}

#[test]
fn a_back_end_for_another_cpu_is_refused() {
    let foreign = if cfg!(target_arch = "aarch64") { Backend::Aesni } else { Backend::Armv8 };
    let keys = Keys::from_bytes([1; 16], [2; 16], [3; 64]);
    let error = Cipher::with(&keys, Wiring::default(), foreign).unwrap_err();
    assert_eq!(error, BackendError::Unavailable(foreign));
    assert!(error.to_string().contains("it can run portable"));
}

/// Keeps a run that forces a back end, as under an emulator, from passing without it.
#[test]
fn a_forced_back_end_is_among_those_tested() {
    let wanted = Backend::from_env().unwrap().unwrap_or(Backend::Portable);
    assert!(Backend::available().any(|backend| backend == wanted));
}
