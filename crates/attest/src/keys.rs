//! Ed25519 keys, and the statements that they sign.

use ring::rand::{SecureRandom, SystemRandom};
use ring::signature::{ED25519, Ed25519KeyPair, KeyPair, UnparsedPublicKey};
use serde::{Deserialize, Serialize};
use zeroize::ZeroizeOnDrop;

use crate::Error;

/// Something that is signed: as its `CONTEXT`, a zero byte and its encoding, so that no signature serves
/// for another kind.
pub(crate) trait Statement: Serialize {
    const CONTEXT: &str;
}

#[derive(Clone, Serialize, Deserialize, ZeroizeOnDrop)]
pub(crate) struct SecretKey(#[serde(with = "hex")] pub(crate) [u8; 32]);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct PublicKey(pub(crate) [u8; 32]);

/// An Ed25519 signature. It is kept in halves, since serde's arrays end at 32.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Signature([[u8; 32]; 2]);

pub(crate) fn random<const N: usize>() -> Result<[u8; N], Error> {
    let mut bytes = [0; N];
    SystemRandom::new().fill(&mut bytes).map(|()| bytes).map_err(|_| Error::Crypto)
}

impl SecretKey {
    pub(crate) fn generate() -> Result<Self, Error> {
        random().map(Self)
    }

    pub(crate) fn public(&self) -> Result<PublicKey, Error> {
        self.pair()?.public_key().as_ref().try_into().map(PublicKey).map_err(|_| Error::Crypto)
    }

    pub(crate) fn sign(&self, statement: &impl Statement) -> Result<Signature, Error> {
        let signature = self.pair()?.sign(&encode(statement).ok_or(Error::Crypto)?);
        signature.as_ref().try_into().map(Signature::from_bytes).map_err(|_| Error::Crypto)
    }

    fn pair(&self) -> Result<Ed25519KeyPair, Error> {
        Ed25519KeyPair::from_seed_unchecked(&self.0).map_err(|_| Error::Crypto)
    }
}

impl PublicKey {
    pub(crate) fn has_signed(&self, statement: &impl Statement, signature: &Signature) -> bool {
        let key = UnparsedPublicKey::new(&ED25519, self.0);
        encode(statement)
            .is_some_and(|message| key.verify(&message, signature.0.as_flattened()).is_ok())
    }
}

impl Signature {
    pub(crate) fn from_bytes(bytes: [u8; 64]) -> Self {
        Self([0, 32].map(|start| std::array::from_fn(|at| bytes[start + at])))
    }

    pub(crate) fn to_bytes(self) -> [u8; 64] {
        std::array::from_fn(|at| self.0[at / 32][at % 32])
    }
}

fn encode<S: Statement>(statement: &S) -> Option<Vec<u8>> {
    postcard::to_extend(statement, [S::CONTEXT.as_bytes(), &[0]].concat()).ok()
}
