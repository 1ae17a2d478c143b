//! Attestation and links, over loopback.

#![cfg(test)]

use std::fs;
use std::io::{Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::path::Path;
use std::sync::mpsc;
use std::time::Duration;

use sealmem_attest::transport::{Dialler, Listener, Message, Queue, Settings, Trouble};
use sealmem_attest::{Authority, Error, Link, Machine, Measurement, Node, Refusal, Server};
use serde::{Deserialize, Serialize};
use tempfile::tempdir;

fn anywhere() -> SocketAddr {
    ([127, 0, 0, 1], 0).into()
}

fn start(folder: &Path) -> (Machine, Server) {
    let authority = Authority::open(folder).unwrap();
    (authority.machine().unwrap(), authority.serve(anywhere(), |_, _| {}).unwrap())
}

fn enrol((machine, authority): &(Machine, Server)) -> Node {
    Node::enrol(machine, Measurement::default(), authority.address()).unwrap()
}

fn linked() -> (Link, Link) {
    let folder = tempdir().unwrap();
    let world = start(folder.path());
    let (links, accepted) = mpsc::channel();
    let server =
        enrol(&world).listen(anywhere(), move |_, link| links.send(link).unwrap()).unwrap();
    (enrol(&world).connect(server.address()).unwrap(), accepted.recv().unwrap().unwrap())
}

#[test]
fn no_node_id_is_given_twice_across_restarts_and_one_folder_serves_one_authority() {
    let folder = tempdir().unwrap();
    let mut ids = Vec::new();
    for _ in 0..3 {
        let world = start(folder.path());
        assert!(matches!(Authority::open(&folder), Err(Error::InUse(_))));
        std::thread::scope(|scope| {
            let nodes = [(); 4].map(|()| scope.spawn(|| enrol(&world)));
            ids.extend(nodes.map(|node| node.join().unwrap().identity().node_id()));
        });
    }
    ids.sort_unstable();
    assert_eq!(ids, Vec::from_iter(1..=12));
}

#[test]
fn a_measurement_is_refused_until_it_is_allowed() {
    let folder = tempdir().unwrap();
    let other = Measurement::of("other");
    let attempt = || {
        let (_, authority) = start(folder.path());
        Node::enrol(&Authority::manufacture(&folder).unwrap(), other, authority.address())
    };
    assert!(matches!(attempt(), Err(Error::Refused(Refusal::Measurement))));
    Authority::open(&folder).unwrap().allow(other).unwrap();
    attempt().unwrap();
}

#[test]
fn a_node_or_a_machine_of_another_authority_is_refused() {
    let folders = [(); 2].map(|()| tempdir().unwrap());
    let [ours, theirs] = folders.each_ref().map(|folder| start(folder.path()));
    let (links, heard) = mpsc::channel();
    let server = enrol(&ours).listen(anywhere(), move |_, link| _ = links.send(link)).unwrap();
    assert!(matches!(
        enrol(&theirs).connect(server.address()),
        Err(Error::Refused(Refusal::Credential))
    ));
    let link = heard.recv_timeout(Duration::from_secs(20)).unwrap();
    assert!(matches!(link, Err(Error::Untrusted(Refusal::Credential))));
    let strayed = Node::enrol(&theirs.0, Measurement::default(), ours.1.address());
    assert!(matches!(strayed, Err(Error::UnknownAuthority)));
    let error = enrol(&ours).connect(ours.1.address()).unwrap_err().to_string();
    assert!(error.contains("an authority was taken for a node"), "{error}");
}

#[test]
fn silent_and_babbling_callers_hold_nobody_up() {
    let folder = tempdir().unwrap();
    let world = start(folder.path());
    let listener = enrol(&world).listen(anywhere(), |_, _| {}).unwrap();
    let mut silent = Vec::new();
    for address in [world.1.address(), listener.address()] {
        silent.extend((0..100).map(|_| TcpStream::connect(address).unwrap()));
        for garbage in [
            &b"GET / HTTP/1.1\r\n\r\n"[..],
            b"\x16\x03\x01\xff\xff",
            b"\x16\x03\x01\x00\x04\x07\x00\x00\x00",
        ] {
            let mut babbler = TcpStream::connect(address).unwrap();
            babbler.write_all(garbage).unwrap();
            let _ = babbler.read_to_end(&mut Vec::new());
        }
    }
    enrol(&world).connect(listener.address()).unwrap();
    // The oldest were hung up on, and the newest still wait.
    for stream in silent.iter() {
        stream.set_nonblocking(true).unwrap();
    }
    assert!(matches!(silent[0].read(&mut [0]), Ok(0)));
    assert!(silent[199].read(&mut [0]).is_err());
}

#[test]
fn an_oversized_or_forged_frame_ends_the_link() {
    for (raw, expected) in [
        (&[0xff; 4][..], "4294967295 bytes is over the limit of 4194304"),
        (&[0; 20], "does not verify"),
    ] {
        let (near, mut far) = linked();
        let mut writer = near.split().1;
        writer
            .send(b"first")
            .and_then(|()| writer.send_raw(raw))
            .and_then(|()| writer.send(b"last"))
            .unwrap();
        writer.flush().unwrap();
        assert_eq!(far.receive(5).unwrap(), b"first");
        assert!(far.receive(usize::MAX).unwrap_err().to_string().contains(expected));
        assert!(matches!(far.receive(5), Err(Error::Closed)));
    }
}

#[test]
fn a_peer_that_trickles_times_out() {
    let (near, mut far) = linked();
    far.set_timeout(Duration::from_millis(100)).unwrap();
    let mut writer = near.split().1;
    let closer = far.closer().unwrap();
    let trickle = std::thread::spawn(move || {
        for _ in 0..300 {
            writer.send_raw(&[0]).and_then(|()| writer.flush())?;
            std::thread::sleep(Duration::from_millis(10));
        }
        Ok::<_, Error>(())
    });
    assert!(matches!(far.split().0.receive_raw(&mut [0; 300]), Err(Error::TimedOut)));
    closer.close();
    assert!(trickle.join().unwrap().is_err());
}

#[test]
fn a_damaged_file_is_named_with_its_line_and_left_alone() {
    for (name, text, parts) in [
        (
            "authority.json",
            "{\n\"version\": 1,\n\"authority_key\": 7}",
            &["line 3", "new folder"][..],
        ),
        ("authority.json", "{\"version\": 2}", &["version 1, not 2"]),
        ("allowed.txt", "# mine\n\nabc\n", &["line 3", "64 hex digits"]),
        ("allowed.txt", "#sealmem-allowed 2\n", &["line 1", "the sealmem that wrote it"]),
        ("revoked.txt", "abc\n", &["line 1", "machine's id"]),
        ("machine.json", "", &["line 1", "first starts"]),
    ] {
        let folder = tempdir().unwrap();
        fs::write(folder.path().join(name), text).unwrap();
        let error = Authority::open(&folder)
            .and_then(|authority| authority.machine())
            .unwrap_err()
            .to_string();
        assert!(error.contains(name), "{error}");
        assert!(parts.iter().all(|part| error.contains(part)), "{error}");
        assert_eq!(fs::read_to_string(folder.path().join(name)).unwrap(), text);
    }
}

#[test]
fn a_measurement_is_the_bytes_of_a_sha_256() {
    let digest = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad";
    assert_eq!(hex::encode(Measurement::of("abc").as_bytes()), digest);
    let bytes = hex::FromHex::from_hex(digest).unwrap();
    assert_eq!(Measurement::from_bytes(bytes), Measurement::of("abc"));
}

#[test]
fn a_revoked_machine_cannot_enrol_and_later_nodes_refuse_its_earlier_ones() {
    let folder = tempdir().unwrap();
    let world = start(folder.path());
    let leaked = Authority::manufacture(&folder).unwrap();
    let enrol_leaked = || Node::enrol(&leaked, Measurement::default(), world.1.address());
    let thief = enrol_leaked().unwrap();
    Authority::revoke(&folder, leaked.id().unwrap()).unwrap();
    assert!(matches!(enrol_leaked(), Err(Error::Refused(Refusal::Revoked))));

    let honest = enrol(&world);
    let [at_thief, at_honest] =
        [&thief, &honest].map(|node| node.listen(anywhere(), |_, _| {}).unwrap());
    assert!(matches!(honest.connect(at_thief.address()), Err(Error::Untrusted(Refusal::Revoked))));
    assert!(matches!(thief.connect(at_honest.address()), Err(Error::Refused(Refusal::Revoked))));
}

#[derive(Debug, Serialize, Deserialize)]
struct Hello<const VERSION: u8>;

impl<const VERSION: u8> Message for Hello<VERSION> {
    const VERSION: u8 = VERSION;
}

struct Ignored;

impl From<Error> for Ignored {
    fn from(_: Error) -> Self {
        Self
    }
}

impl Trouble for Ignored {
    fn turned_away(self, _: SocketAddr) -> Self {
        self
    }
}

/// Calls a listener of version 1 that has `listening` as its settings.
fn call<const VERSION: u8>(
    (caller, calling): (&Node, Settings<Ignored>),
    (callee, listening): (&Node, Settings<Ignored>),
) -> Result<(), Error> {
    let echo = |mut link: Link, hello: Hello<1>, _: &Queue<()>| Ok(hello.send(link.writer())?);
    let listener = Listener::start(callee, anywhere(), listening, echo)?;
    Dialler::new(caller, listener.server().address(), &calling)
        .call(Hello::<VERSION>, &|| true)
        .map(drop)
}

#[test]
fn each_end_checks_the_software_the_machine_and_the_version_of_the_other() {
    let folder = tempdir().unwrap();
    let other = Measurement::of("other");
    Authority::open(&folder).unwrap().allow(other).unwrap();
    let world = start(folder.path());
    let machine = Authority::manufacture(&folder).unwrap();
    let usual = enrol(&world);
    let unusual = Node::enrol(&machine, other, world.1.address()).unwrap();
    let expecting = |software, machines: &[&Machine]| Settings {
        peer_software: Some(software),
        peer_machines: machines.iter().map(|machine| machine.id().unwrap()).collect(),
        ..Settings::default()
    };
    let lenient = || (&unusual, expecting(Measurement::default(), &[]));

    for (settings, refusal) in [
        (Settings::default(), Some(Refusal::OtherSoftware)),
        (expecting(other, &[&world.0]), Some(Refusal::OtherMachine)),
        (expecting(other, &[&world.0, &machine]), None),
    ] {
        let as_caller = call::<1>((&usual, settings.clone()), lenient()).err();
        let as_callee = call::<1>(lenient(), (&usual, settings)).err();
        let expected = [refusal.map(Error::Untrusted), refusal.map(Error::Refused)];
        assert_eq!(format!("{:?}", [as_caller, as_callee]), format!("{expected:?}"));
    }
    let error =
        call::<2>((&usual, Settings::default()), (&usual, Settings::default())).unwrap_err();
    assert!(error.to_string().contains("speaks version 1, not 2"), "{error}");
}

#[test]
fn silent_callers_go_before_a_slow_one_and_a_blocked_log_holds_nobody_up() {
    let folder = tempdir().unwrap();
    let world = start(folder.path());
    let log = std::sync::Arc::new(std::sync::Mutex::new(0));
    let blocked = log.lock().unwrap();
    let own_log = log.clone();
    let count = move |_, link: Result<Link, Error>| {
        if link.is_err() {
            *own_log.lock().unwrap() += 1;
        }
    };
    let listener = enrol(&world).listen(anywhere(), count).unwrap();
    let caller = enrol(&world);

    let mut slow = TcpStream::connect(listener.address()).unwrap();
    slow.write_all(b"\x16").unwrap();
    let mut silent = std::collections::VecDeque::new();
    for _ in 0..15 {
        // This also gives the threads of earlier callers their turns.
        caller.connect(listener.address()).unwrap();
        silent.extend((0..40).map(|_| TcpStream::connect(listener.address()).unwrap()));
        silent.drain(..silent.len().saturating_sub(100));
    }
    slow.set_nonblocking(true).unwrap();
    assert_eq!(slow.read(&mut [0]).unwrap_err().kind(), std::io::ErrorKind::WouldBlock);

    drop((listener, blocked));
    while std::sync::Arc::strong_count(&log) > 1 {
        std::thread::sleep(Duration::from_millis(10));
    }
    assert_eq!(*log.lock().unwrap(), 17);
}
