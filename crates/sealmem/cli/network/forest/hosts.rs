//! The file that lists the hosts of a job.

use std::net::SocketAddr;
use std::path::Path;

use sealmem::papers::network::apps::Hosts;

use crate::cli::failure::Failure;
use crate::cli::network::values::address;
use crate::cli::source;

/// Reads a file of hosts. It has `HOST:PORT` on each line, as for timely's own programs, and may
/// have blank lines and comments after `#`.
pub(super) fn read(path: &Path) -> Result<Vec<SocketAddr>, Failure> {
    let (name, text) = source::read_text(path)?;
    let entries = text.lines().map(|line| line.split('#').next().unwrap_or_default().trim());
    let mut addresses = Vec::new();
    for (line, entry) in (1..).zip(entries).filter(|(_, entry)| !entry.is_empty()) {
        let refuse = |problem: &str| Failure::bad_input(format!("{name}, line {line}: {problem}"));
        if addresses.len() == Hosts::MOST {
            return Err(refuse(&format!("a job has at most {} hosts", Hosts::MOST)));
        }
        let address = address(entry).map_err(|problem| refuse(&problem))?;
        if address.port() == 0 || addresses.contains(&address) {
            return Err(refuse(
                "give each process an address of its own, with a port that is not 0",
            ));
        }
        addresses.push(address);
    }
    if addresses.is_empty() {
        return Err(Failure::bad_input(format!(
            "{name} names no host; write HOST:PORT on a line for each"
        )));
    }
    Ok(addresses)
}
