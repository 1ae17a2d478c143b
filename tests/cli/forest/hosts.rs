//! `forest run --hosts`, with its hosts on loopback.

use std::io::Write;
use std::net::{SocketAddr, TcpListener, TcpStream};

use super::{Running, Site, background};

/// Writes the file `hosts`, with ports that were free just now on an address that no other test uses.
fn list_hosts(site: &Site, address: [u8; 4]) -> [SocketAddr; 3] {
    let address = if cfg!(target_os = "linux") { address } else { [127, 0, 0, 1] };
    let listeners = [(); 3].map(|()| TcpListener::bind(SocketAddr::from((address, 0))).unwrap());
    let hosts = listeners.map(|listener| listener.local_addr().unwrap());
    site.folder.write(
        "hosts",
        format!("\u{feff}# ours\r\n{}\r\n\r\n {} # second\r\n{}", hosts[0], hosts[1], hosts[2]),
    );
    hosts
}

fn start(site: &Site, job: &str, process: usize) -> Running {
    let line = format!(
        "forest run {job} --hosts hosts --process {process} --authority {}",
        site.authority
    );
    background(&site.folder, &line)
}

#[test]
fn callers_that_are_not_attested_neither_change_nor_stop_a_job() {
    let site = Site::new();
    site.folder.write("text", "To be, or not to be: that is the question. To sleep");
    let hosts = list_hosts(&site, [127, 0, 23, 1]);
    let mut running = vec![start(&site, "wordcount text --json", 0)];
    let call =
        || TcpStream::connect(hosts[0]).inspect_err(|_| std::thread::sleep(super::LONGEST / 6000));
    let mut strangers = Vec::from_iter((0..6000).filter_map(|_| call().ok()).take(4));
    for (stranger, bytes) in strangers.iter_mut().zip([&[1][..], &[2; 64], b"\x16\x03\x01\x00\x10"])
    {
        stranger.write_all(bytes).unwrap();
    }
    running.extend([2, 1].map(|process| start(&site, "wordcount text --json", process)));
    for process in running {
        let report = process.finish(0).json();
        assert_eq!(
            (&report["top"][0]["word"], &report["top"][0]["count"]),
            (&"to".into(), &3.into())
        );
        assert_eq!(report["runs"][0]["channel"], "delegation");
    }
}

#[test]
fn a_host_with_another_input_and_one_that_never_starts_are_named() {
    let site = Site::new();
    site.folder.write("one", "a b");
    site.folder.write("other", "a c");
    list_hosts(&site, [127, 0, 23, 2]);
    let first = start(&site, "wordcount one --patience 5s", 0);
    start(&site, "wordcount other", 1).finish(2).is_error_with(&["runs another job"]);
    first.finish(3).is_error_with(&["worker 1", "has not called"]);

    start(&site, "wordcount one", 3).finish(2).is_error_with(&["hosts has 3 hosts", "0 to 2"]);
    site.folder.write("hosts", "127.0.0.1:7410\n127.0.0.1\n");
    start(&site, "wordcount one", 0).finish(2).is_error_with(&["hosts, line 2", "write it like"]);
}
