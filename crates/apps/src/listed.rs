//! A choice goes to a worker as its place in the list of all, since the worker is the same program.

use enclave_migration::{Method, Tracker};
use mmt_forest::Channel;
use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

pub(crate) trait Listed: Copy + PartialEq + 'static {
    const LIST: &[Self];
}

impl Listed for Channel {
    const LIST: &[Self] = Self::ALL;
}

impl Listed for Method {
    const LIST: &[Self] = Self::ALL;
}

impl Listed for Tracker {
    const LIST: &[Self] = Self::ALL;
}

pub(crate) fn serialize<T: Listed, S: Serializer>(choice: &T, to: S) -> Result<S::Ok, S::Error> {
    T::LIST.iter().position(|listed| listed == choice).serialize(to)
}

pub(crate) fn deserialize<'de, T: Listed, D: Deserializer<'de>>(from: D) -> Result<T, D::Error> {
    let place = Option::<usize>::deserialize(from)?;
    place
        .and_then(|place| T::LIST.get(place).copied())
        .ok_or_else(|| Error::custom("no such choice"))
}
