//! The MEE's encryption with a choice of MAC.

use core::fmt;

use ctutils::CtEq;

use crate::digest::{Digester, nonzero};
use crate::{
    Backend, BackendError, Cipher, CipherError, Claim, Digest, Keys, Line, LineAddr, Nonce, Stored,
    Tag, TreeHash, Wiring,
};

/// The function that tags a line under a nonce. A tag takes one 64-bit word.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Mac {
    /// The MEE's, of 56 bits. One repeated nonce lets an adversary forge any line.
    CarterWegman,
    /// The first 64 bits of HMAC-SHA-256.
    HmacSha256,
    /// The first 64 bits of AES of a POLYVAL hash, as in AES-GCM-SIV.
    Polyval,
}

impl Mac {
    /// Every MAC.
    pub const ALL: &[Self] = &[Self::CarterWegman, Self::HmacSha256, Self::Polyval];

    /// Its name in settings.
    pub const fn name(self) -> &'static str {
        match self {
            Self::CarterWegman => "carter-wegman",
            Self::HmacSha256 => "hmac-sha256",
            Self::Polyval => "polyval",
        }
    }

    /// Whether its key stays safe if two lines are tagged under one nonce.
    pub const fn survives_repeated_nonces(self) -> bool {
        self.function().is_some()
    }

    #[inline(always)]
    const fn function(self) -> Option<TreeHash> {
        match self {
            Self::CarterWegman => None,
            Self::HmacSha256 => Some(TreeHash::HmacSha256),
            Self::Polyval => Some(TreeHash::Polyval),
        }
    }
}

/// All the cryptography of one memory: counter mode, a [`Mac`], and any [`TreeHash`].
///
/// Its keys are wiped on drop and `Debug` does not show them.
///
/// ```
/// use mee_core::{Backend, Keys, Line, LineAddr, Mac, Nonce, Suite};
///
/// let keys = Keys::from_bytes([1; 16], [2; 16], [3; 64]);
/// let suite = Suite::new(&keys, Mac::HmacSha256, Backend::fastest())?;
/// let (nonce, mut line) = (Nonce::new(LineAddr::containing(0x40), 1u64), Line::from([7; 64]));
///
/// let tag = suite.seal(nonce, &mut line);
/// assert!(suite.open(nonce, &mut line.clone(), tag ^ 1).is_err());
/// suite.open(nonce, &mut line, tag)?;
/// assert_eq!(line, Line::from([7; 64]));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone)]
pub struct Suite {
    cipher: Cipher,
    mac: Mac,
    /// The bits of a tag that are those of its counter.
    counter_mask: u64,
    digester: Digester,
}

impl Suite {
    /// Expands `keys`. Those of HMAC and POLYVAL are derived from the mask key.
    ///
    /// # Errors
    /// If this CPU lacks the back end's instructions.
    pub fn new(keys: &Keys, mac: Mac, backend: Backend) -> Result<Self, BackendError> {
        Self::wired(keys, mac, Wiring::default(), backend)
    }

    /// The same, with another wiring of AES.
    ///
    /// # Errors
    /// As for [`new`](Self::new).
    pub fn wired(
        keys: &Keys,
        mac: Mac,
        wiring: Wiring,
        backend: Backend,
    ) -> Result<Self, BackendError> {
        let cipher = Cipher::with(keys, wiring, backend)?;
        Ok(Self { cipher, mac, counter_mask: 0, digester: Digester::new(keys, backend) })
    }

    /// The same, where the low `bits` of each tag are those of its counter, in clear, which leaves as many fewer
    /// for the MAC. It changes nothing for Carter-Wegman.
    #[must_use]
    pub fn with_counter_bits_in_tags(mut self, bits: u32) -> Self {
        self.counter_mask = !u64::MAX.unbounded_shl(bits);
        self
    }

    /// The MEE's own operations under the same keys.
    #[inline(always)]
    pub fn cipher(&self) -> &Cipher {
        &self.cipher
    }

    /// The MAC in use.
    pub fn mac(&self) -> Mac {
        self.mac
    }

    /// Encrypts `line` in place and returns the ciphertext's tag.
    #[inline(always)]
    pub fn seal(&self, nonce: Nonce, line: &mut Line) -> u64 {
        match self.mac {
            Mac::CarterWegman => self.cipher.seal(nonce, line).value(),
            _ => {
                self.cipher.apply_pad(nonce, line);
                self.tag(nonce, line)
            }
        }
    }

    /// Checks `line` against the word that holds its tag, and decrypts it in place.
    ///
    /// # Errors
    /// If they do not match. `line` is then zeros.
    #[inline(always)]
    pub fn open(&self, nonce: Nonce, line: &mut Line, word: u64) -> Result<(), CipherError> {
        if self.mac == Mac::CarterWegman {
            return self.cipher.open(nonce, line, Tag::from_word(word));
        }
        if !self.matches(nonce, line, word) {
            *line = Line::ZERO;
            return Err(CipherError::Forged { index: 0 });
        }
        self.cipher.apply_pad(nonce, line);
        Ok(())
    }

    /// The tag of `line` as it is.
    #[inline]
    pub fn tag(&self, nonce: Nonce, line: &Line) -> u64 {
        match self.mac.function() {
            None => self.cipher.tag(nonce, line).value(),
            Some(function) => {
                self.tag_of(nonce, self.digester.digests(function, [(nonce, line)])[0].first_word())
            }
        }
    }

    #[inline(always)]
    fn tag_of(&self, nonce: Nonce, mac: u64) -> u64 {
        mac & !self.counter_mask | nonce.counter() & self.counter_mask
    }

    /// Whether `word` holds the tag of `line`, in constant time. Bits above a tag are ignored.
    #[inline]
    pub fn matches(&self, nonce: Nonce, line: &Line, word: u64) -> bool {
        self.holds(word, self.tag(nonce, line))
    }

    /// Calls `verdict` with what [`matches`](Self::matches) says of each nonce, line and word, in order. HMACs are
    /// computed several at a time.
    #[inline]
    pub fn matches_batch(&self, claims: &[(Nonce, &Line, u64)], mut verdict: impl FnMut(bool)) {
        if self.mac != Mac::HmacSha256 {
            return claims
                .iter()
                .for_each(|(nonce, line, word)| verdict(self.matches(*nonce, line, *word)));
        }
        self.digester.hmac_batch(
            claims,
            |(nonce, line, _)| (*nonce, *line),
            |(nonce, _, word), mac| verdict(self.holds(*word, self.tag_of(*nonce, mac))),
        );
    }

    /// The place of the first of `claims` that is false. It checks them all, several at a time. A claim of a tag is
    /// taken to be of [HMAC](Mac::HmacSha256), whatever this suite's own MAC is.
    pub fn first_false(&self, claims: &[Claim]) -> Option<usize> {
        let mut first = None;
        let mut place = 0;
        self.digester.hmac_batch(
            claims,
            |claim| (claim.nonce, &claim.line),
            |claim, mac| {
                let is_true = match claim.stored {
                    Stored::Tag(word) => word.ct_eq(&self.tag_of(claim.nonce, mac)).into(),
                    Stored::PackedTag(tag) => tag == Tag::from_word(self.tag_of(claim.nonce, mac)),
                    Stored::Hash(word) => word.ct_eq(&nonzero(mac)).into(),
                };
                if !is_true {
                    first.get_or_insert(place);
                }
                place += 1;
            },
        );
        first
    }

    /// Whether `word` holds `tag`, in constant time. Bits above a tag are ignored.
    #[inline]
    fn holds(&self, word: u64, tag: u64) -> bool {
        let word = if self.mac == Mac::CarterWegman { Tag::from_word(word).value() } else { word };
        tag.ct_eq(&word).into()
    }

    /// The hash of the node `line` at `address`. Its nonce has the counter 0.
    #[inline]
    pub fn hash(&self, function: TreeHash, address: LineAddr, line: &Line) -> Digest {
        self.digester.digests(function, [(Nonce::new(address, 0u64), line)])[0]
    }

    /// 64 bits of HMAC of `line` under `label`, for a scheme's own use. Its counter is too wide for any nonce, so it
    /// is never a tag or the hash of a node.
    #[inline]
    pub fn keyed_hash(&self, label: u64, line: &Line) -> u64 {
        let apart = Nonce { x: label, y: u64::MAX };
        self.digester.digests(TreeHash::HmacSha256, [(apart, line)])[0].first_word()
    }
}

impl fmt::Debug for Suite {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let backend = self.cipher.backend();
        f.debug_struct("Suite")
            .field("mac", &self.mac)
            .field("backend", &backend)
            .finish_non_exhaustive()
    }
}
