//! Encryption and tags under one set of keys.

use core::fmt;

use crate::backend::{Dispatch, job};
use crate::{Backend, BackendError, Keys, Line, Nonce, Tag, Wiring};

/// A batch compares this many tags at a time.
const GROUP: usize = 16;

/// The MEE's counter-mode encryption and Carter-Wegman MAC, keyed and bound to a back end.
///
/// The expanded keys are wiped on drop and `Debug` does not show them.
#[derive(Clone)]
pub struct Cipher(Dispatch);

/// Why a [`Cipher`] refused.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum CipherError {
    /// A line does not match its tag.
    #[error("line {index} of the batch does not match its tag")]
    #[non_exhaustive]
    Forged {
        /// The first such line's place in the batch; 0 for a single line.
        index: usize,
    },
    /// A batch does not have one nonce and one tag for each line.
    #[error("a batch needs as many nonces and tags as lines")]
    UnevenBatch,
}

impl Cipher {
    /// A cipher with the default wiring on the fastest back end that this CPU has.
    pub fn new(keys: &Keys) -> Self {
        Self(Dispatch::fastest(keys, Wiring::default()))
    }

    /// A cipher on a chosen back end. All back ends give the same bytes.
    ///
    /// # Errors
    /// If this CPU lacks the back end's instructions.
    pub fn with(keys: &Keys, wiring: Wiring, backend: Backend) -> Result<Self, BackendError> {
        Dispatch::new(keys, wiring, backend).map(Self).ok_or(BackendError::Unavailable(backend))
    }

    /// The back end in use.
    #[inline(always)]
    pub fn backend(&self) -> Backend {
        self.0.backend()
    }

    /// Encrypts `line` in place and returns the ciphertext's tag.
    #[inline(always)]
    pub fn seal(&self, nonce: Nonce, line: &mut Line) -> Tag {
        self.0.crypt::<{ job::SEAL }>(nonce, line)
    }

    /// Checks `line` against `tag` and decrypts it in place.
    ///
    /// # Errors
    /// If they do not match. `line` is then zeros.
    #[inline(always)]
    pub fn open(&self, nonce: Nonce, line: &mut Line, tag: Tag) -> Result<(), CipherError> {
        if self.0.crypt::<{ job::OPEN }>(nonce, line) == tag {
            return Ok(());
        }
        *line = Line::ZERO;
        Err(CipherError::Forged { index: 0 })
    }

    /// Seals each line under its nonce, several at a time where the back end can.
    ///
    /// # Errors
    /// If the slices differ in length. Nothing is changed.
    pub fn seal_batch(
        &self,
        nonces: &[Nonce],
        lines: &mut [Line],
        tags: &mut [Tag],
    ) -> Result<(), CipherError> {
        check_lengths(nonces, lines, tags)?;
        self.0.crypt_batch::<{ job::SEAL }>(nonces, lines, tags);
        Ok(())
    }

    /// Opens each line under its nonce and tag, several at a time where the back end can.
    ///
    /// # Errors
    /// If a line does not match its tag, that line and all after it are zeros and those before it
    /// are plaintext. If the slices differ in length, nothing is changed.
    #[inline]
    pub fn open_batch(
        &self,
        nonces: &[Nonce],
        lines: &mut [Line],
        tags: &[Tag],
    ) -> Result<(), CipherError> {
        check_lengths(nonces, lines, tags)?;
        let mut computed = [Tag::default(); GROUP];
        for start in (0..lines.len()).step_by(GROUP) {
            let group = start..lines.len().min(start + GROUP);
            let computed = &mut computed[..group.len()];
            let nonces = &nonces[group.clone()];
            let tags = &tags[group.clone()];
            self.0.crypt_batch::<{ job::OPEN }>(nonces, &mut lines[group], computed);
            if let Some(forged) = Tag::first_difference(computed, tags) {
                lines[start + forged..].fill(Line::ZERO);
                return Err(CipherError::Forged { index: start + forged });
            }
        }
        Ok(())
    }

    /// Checks each line of ciphertext against its tag, and decrypts nothing.
    ///
    /// # Errors
    /// If a line does not match its tag, or the slices differ in length.
    #[inline]
    pub fn check_batch(
        &self,
        nonces: &[Nonce],
        lines: &[Line],
        tags: &[Tag],
    ) -> Result<(), CipherError> {
        check_lengths(nonces, lines, tags)?;
        let mut computed = [Tag::default(); GROUP];
        for (start, tags) in (0..).step_by(GROUP).zip(tags.chunks(GROUP)) {
            let group = start..start + tags.len();
            let computed = &mut computed[..tags.len()];
            self.0.tag_batch(&nonces[group.clone()], &lines[group], computed);
            if let Some(forged) = Tag::first_difference(computed, tags) {
                return Err(CipherError::Forged { index: start + forged });
            }
        }
        Ok(())
    }

    /// Tags the eight 56-bit counters of a tree's node, and packs the tag among them.
    #[inline(always)]
    #[must_use]
    pub fn seal_counters(&self, nonce: Nonce, counters: &Line) -> Line {
        self.0.pack(nonce, counters)
    }

    /// Checks the tag that is packed in `line`, and leaves only its eight counters.
    ///
    /// # Errors
    /// If the tag is wrong. `line` is then all zeros.
    #[inline(always)]
    pub fn open_counters(&self, nonce: Nonce, line: &mut Line) -> Result<(), CipherError> {
        let [carried, computed] = self.0.unpack(nonce, line);
        if carried == computed {
            return Ok(());
        }
        *line = Line::ZERO;
        Err(CipherError::Forged { index: 0 })
    }

    /// Encrypts or decrypts `line` in place, with no authentication.
    #[inline(always)]
    pub fn apply_pad(&self, nonce: Nonce, line: &mut Line) {
        self.0.crypt::<{ job::PAD }>(nonce, line);
    }

    /// The tag of `line` as it is, which is how counter lines are authenticated.
    #[inline(always)]
    pub fn tag(&self, nonce: Nonce, line: &Line) -> Tag {
        self.0.tag(nonce, line)
    }

    /// The hash inside a tag, before it is truncated and masked. It reveals the hash key, so it is
    /// only for checking another implementation step by step.
    pub fn hash(&self, line: &Line) -> u64 {
        self.0.hash(line)
    }
}

fn check_lengths(nonces: &[Nonce], lines: &[Line], tags: &[Tag]) -> Result<(), CipherError> {
    let even = nonces.len() == lines.len() && tags.len() == lines.len();
    if even { Ok(()) } else { Err(CipherError::UnevenBatch) }
}

impl fmt::Debug for Cipher {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Cipher").field("backend", &self.backend()).finish_non_exhaustive()
    }
}
