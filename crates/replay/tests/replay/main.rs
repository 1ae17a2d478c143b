//! Replays, their settings and their timing.

#![cfg(test)]

mod arithmetic;
mod cores;
mod declared;
mod device;
mod figures;
mod monotony;
mod private_caches;
mod replay;
mod security_engine;
mod settings;
mod timing;
