//! The values of flags: addresses and rates.

use std::net::{SocketAddr, ToSocketAddrs};

pub(crate) fn address(text: &str) -> Result<SocketAddr, String> {
    let found =
        text.to_socket_addrs().map_err(|error| format!("{error}; write it like 127.0.0.1:7400"))?;
    // A name such as localhost has both kinds, and the defaults are IPv4.
    found.min_by_key(SocketAddr::is_ipv6).ok_or_else(|| "that host has no address".to_owned())
}

pub(crate) fn bits_per_second(text: &str) -> Result<u64, &'static str> {
    let units = [("gbit", 1e9), ("mbit", 1e6), ("gbps", 1e9), ("mbps", 1e6)];
    let lower = text.to_lowercase();
    let rate =
        |(suffix, unit): (&str, f64)| Some(lower.strip_suffix(suffix)?.parse::<f64>().ok()? * unit);
    // With a capital B it may mean bytes.
    let bits =
        units.into_iter().find_map(rate).filter(|bits| bits.is_finite() && !text.contains("Bp"));
    bits.map(|bits| bits as u64).ok_or("write bits a second, like 100Mbit or 1Gbit")
}
