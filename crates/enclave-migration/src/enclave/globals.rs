//! An enclave's globals as bytes, with a fingerprint of their type.
//!
//! Postcard's bytes do not say what they are: those of a `u64` read as an `i64` with another value. So each end decodes them,
//! and hashes what its type asks for on the way: each kind of value, and the names of fields and variants.

use std::cell::Cell;
use std::fmt;

use serde::de::{
    DeserializeOwned, DeserializeSeed, Deserializer, EnumAccess, MapAccess, SeqAccess,
    VariantAccess, Visitor,
};
use zeroize::Zeroizing;

use crate::Error;

/// The constants of the FNV-1a hash. It only has to tell honest types apart, and to be the same in every build.
const FNV_BASIS: u64 = 0xcbf2_9ce4_8422_2325;
const FNV_PRIME: u64 = 0x0100_0000_01b3;

/// Serialised globals, with the fingerprint of their type.
pub(crate) struct Encoded {
    pub(crate) bytes: Zeroizing<Vec<u8>>,
    pub(crate) fingerprint: u64,
}

impl Encoded {
    /// The globals, if they are of the type `G`.
    pub(crate) fn decode<G: DeserializeOwned>(&self) -> Result<G, Error> {
        let (globals, fingerprint) = decode(&self.bytes)?;
        if fingerprint == self.fingerprint { Ok(globals) } else { Err(Error::Globals) }
    }
}

/// The value that is all of `bytes`, and the fingerprint of its type.
pub(crate) fn decode<G: DeserializeOwned>(bytes: &[u8]) -> Result<(G, u64), Error> {
    let mut postcard = postcard::Deserializer::from_bytes(bytes);
    let hash = Cell::new(FNV_BASIS);
    let globals = G::deserialize(Hashing(&mut postcard, TypeHasher(&hash)));
    match (globals, postcard.finalize()) {
        (Ok(globals), Ok([])) => Ok((globals, hash.get())),
        _ => Err(Error::Globals),
    }
}

/// The running hash of what a type asks its deserialiser for.
#[derive(Clone, Copy)]
struct TypeHasher<'a>(&'a Cell<u64>);

/// Wraps a deserialiser, a visitor or an accessor. It hashes each request, passes it on, and wraps what it hands out.
struct Hashing<'a, T>(T, TypeHasher<'a>);

impl TypeHasher<'_> {
    fn add(self, word: u64) {
        self.0.set((self.0.get().rotate_left(23) ^ word).wrapping_mul(FNV_PRIME));
    }

    fn add_names(self, names: &[&str]) {
        for name in names {
            self.add(hash_of(name));
        }
    }
}

const fn hash_of(name: &str) -> u64 {
    let mut hash = FNV_BASIS;
    let mut rest = name.as_bytes();
    while let [byte, others @ ..] = rest {
        hash = (hash ^ *byte as u64).wrapping_mul(FNV_PRIME);
        rest = others;
    }
    hash
}

/// Defines methods that hash their own name, and their `names` or `length` if any. A type's name is left out, since it
/// may differ between programs.
macro_rules! hash_requests {
    ($($method:ident($($argument:ident: $type:ty),*) $(with $names:ident)? $(of $length:ident)?;)*) => {$(
        fn $method<V: Visitor<'de>>(self, $($argument: $type,)* visitor: V) -> Result<V::Value, Self::Error> {
            self.1.add(const { hash_of(stringify!($method)) });
            $(self.1.add_names($names);)?
            $(self.1.add($length as u64);)?
            self.0.$method($($argument,)* Hashing(visitor, self.1))
        }
    )*};
}

macro_rules! pass_values {
    ($($method:ident($type:ty);)*) => {$(
        fn $method<E: serde::de::Error>(self, value: $type) -> Result<Self::Value, E> {
            self.0.$method(value)
        }
    )*};
}

type Names = &'static [&'static str];

impl<'de, D: Deserializer<'de>> Deserializer<'de> for Hashing<'_, D> {
    type Error = D::Error;

    hash_requests! {
        deserialize_any(); deserialize_ignored_any(); deserialize_identifier();
        deserialize_i8(); deserialize_i16(); deserialize_i32(); deserialize_i64(); deserialize_i128();
        deserialize_u8(); deserialize_u16(); deserialize_u32(); deserialize_u64(); deserialize_u128();
        deserialize_bool(); deserialize_f32(); deserialize_f64(); deserialize_char();
        deserialize_str(); deserialize_string(); deserialize_bytes(); deserialize_byte_buf();
        deserialize_option(); deserialize_unit(); deserialize_seq(); deserialize_map();
        deserialize_unit_struct(name: &'static str);
        deserialize_newtype_struct(name: &'static str);
        deserialize_tuple(length: usize) of length;
        deserialize_tuple_struct(name: &'static str, length: usize) of length;
        deserialize_struct(name: &'static str, fields: Names) with fields;
        deserialize_enum(name: &'static str, variants: Names) with variants;
    }

    fn is_human_readable(&self) -> bool {
        self.0.is_human_readable()
    }
}

impl<'de, V: Visitor<'de>> Visitor<'de> for Hashing<'_, V> {
    type Value = V::Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.expecting(f)
    }

    pass_values! {
        visit_i8(i8); visit_i16(i16); visit_i32(i32); visit_i64(i64); visit_i128(i128);
        visit_u8(u8); visit_u16(u16); visit_u32(u32); visit_u64(u64); visit_u128(u128);
        visit_bool(bool); visit_f32(f32); visit_f64(f64); visit_char(char);
        visit_str(&str); visit_borrowed_str(&'de str); visit_bytes(&[u8]); visit_borrowed_bytes(&'de [u8]);
    }

    fn visit_none<E: serde::de::Error>(self) -> Result<Self::Value, E> {
        self.0.visit_none()
    }

    fn visit_unit<E: serde::de::Error>(self) -> Result<Self::Value, E> {
        self.0.visit_unit()
    }

    fn visit_some<D: Deserializer<'de>>(self, inner: D) -> Result<Self::Value, D::Error> {
        self.0.visit_some(Hashing(inner, self.1))
    }

    fn visit_newtype_struct<D: Deserializer<'de>>(self, inner: D) -> Result<Self::Value, D::Error> {
        self.0.visit_newtype_struct(Hashing(inner, self.1))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, elements: A) -> Result<Self::Value, A::Error> {
        self.0.visit_seq(Hashing(elements, self.1))
    }

    fn visit_map<A: MapAccess<'de>>(self, entries: A) -> Result<Self::Value, A::Error> {
        self.0.visit_map(Hashing(entries, self.1))
    }

    fn visit_enum<A: EnumAccess<'de>>(self, variants: A) -> Result<Self::Value, A::Error> {
        self.0.visit_enum(Hashing(variants, self.1))
    }
}

impl<'de, S: DeserializeSeed<'de>> DeserializeSeed<'de> for Hashing<'_, S> {
    type Value = S::Value;

    fn deserialize<D: Deserializer<'de>>(self, inner: D) -> Result<Self::Value, D::Error> {
        self.0.deserialize(Hashing(inner, self.1))
    }
}

impl<'de, A: SeqAccess<'de>> SeqAccess<'de> for Hashing<'_, A> {
    type Error = A::Error;

    fn next_element_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, A::Error> {
        self.0.next_element_seed(Hashing(seed, self.1))
    }

    fn size_hint(&self) -> Option<usize> {
        self.0.size_hint()
    }
}

impl<'de, A: MapAccess<'de>> MapAccess<'de> for Hashing<'_, A> {
    type Error = A::Error;

    fn next_key_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, A::Error> {
        self.0.next_key_seed(Hashing(seed, self.1))
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, A::Error> {
        self.0.next_value_seed(Hashing(seed, self.1))
    }

    fn size_hint(&self) -> Option<usize> {
        self.0.size_hint()
    }
}

impl<'de, 'a, A: EnumAccess<'de>> EnumAccess<'de> for Hashing<'a, A> {
    type Error = A::Error;
    type Variant = Hashing<'a, A::Variant>;

    fn variant_seed<S: DeserializeSeed<'de>>(
        self,
        seed: S,
    ) -> Result<(S::Value, Self::Variant), A::Error> {
        self.0.variant_seed(seed).map(|(name, content)| (name, Hashing(content, self.1)))
    }
}

impl<'de, A: VariantAccess<'de>> VariantAccess<'de> for Hashing<'_, A> {
    type Error = A::Error;

    hash_requests! {
        tuple_variant(length: usize) of length;
        struct_variant(fields: Names) with fields;
    }

    fn unit_variant(self) -> Result<(), A::Error> {
        self.0.unit_variant()
    }

    fn newtype_variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> Result<S::Value, A::Error> {
        self.0.newtype_variant_seed(Hashing(seed, self.1))
    }
}
