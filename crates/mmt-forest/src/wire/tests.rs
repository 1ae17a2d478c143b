//! Version 2, and what needs a tree's key, which the API never shows.

use std::io::{Read, Write};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::thread;

use super::*;
use crate::attest::{Authority, Measurement, Node};
use crate::{Enclave, ForestConfig, GlobalAddress, MemoryKind, Monitor, Options, Refusal};

/// A version 2 offer of 5,000 bytes in a tree of two levels, and on the second line its body.
const FIXTURE: &str = include_str!("../../tests/fixtures/closure-2.hex");

fn anywhere() -> SocketAddr {
    ([127, 0, 0, 1], 0).into()
}

fn enclaves() -> [Enclave; 2] {
    let folder = tempfile::tempdir().unwrap();
    let authority = Authority::open(&folder).unwrap();
    let machine = authority.machine().unwrap();
    let server = authority.serve(anywhere(), |_, _| {}).unwrap();
    [(); 2].map(|()| {
        let node = Node::enrol(&machine, Measurement::default(), server.address()).unwrap();
        Monitor::new(node, ForestConfig::new().levels(2)).unwrap().launch(Measurement::default())
    })
}

fn fixture() -> (Offer, [Vec<u8>; 2]) {
    let parts: [_; 2] =
        std::array::from_fn(|line| hex::decode(FIXTURE.lines().nth(line).unwrap()).unwrap());
    let Ok(Frame::Offer(offer)) = Frame::decode(&parts[0]) else { panic!() };
    (offer, parts)
}

#[test]
fn every_frame_has_the_bytes_of_version_2() {
    use Refusal::{BadClosure, Closed, Interrupted, NoRoom};
    let [sender, receiver] = [1, 2].map(|byte| postcard::from_bytes(&[byte; 17]).unwrap());
    let id = Id { sender, receiver, number: 300 };
    let mut root = fixture().0.roots.remove(0);
    root.address = GlobalAddress { node_id: 8, serial: 9 };
    root.counter = 400;
    *root.key.0 = [6; 32];
    root.pages.0 = vec![3, 0];
    let hello = |channel| Hello {
        connection: 300,
        is_resumed: true,
        channel,
        levels: 3,
        enclave: [5; 32],
        timeout_ms: 10_000,
    };
    let offer = |mode| Offer {
        id,
        settled_below: 299,
        mode,
        label: 7,
        bytes: 5000,
        levels: 2,
        failures: 4,
        roots: vec![root.clone()],
    };
    let answer = |verdict| Frame::Answer(id, verdict);
    let frames = [
        &[Channel::Plain, Channel::Secure, Channel::Delegation].map(hello).map(Frame::Hello)[..],
        &[Mode::Move, Mode::Copy].map(offer).map(Frame::Offer),
        &[answer(Verdict::Committed)],
        &[BadClosure, NoRoom, Interrupted, Closed].map(Verdict::Aborted).map(answer),
        &[answer(Verdict::Unknown), Frame::Query(id), Frame::Ping, Frame::Bye],
    ]
    .concat();

    let fixture = include_str!("../../tests/fixtures/frames-2.hex");
    assert_eq!(frames.len(), fixture.lines().count());
    for (frame, line) in frames.iter().zip(fixture.lines()) {
        let (bytes, name) = line.split_once(' ').unwrap();
        let bytes = hex::decode(bytes).unwrap();
        assert_eq!(*frame.encode().unwrap(), bytes, "{name}");
        assert_eq!(*Frame::decode(&bytes).unwrap().encode().unwrap(), bytes, "{name}");
    }
}

#[test]
fn a_closure_of_version_2_opens() {
    let [enclave, _] = enclaves();
    let (offer, [sealed, body]) = fixture();
    let shape = &enclave.monitor().forest().shape;
    assert!(offer.check(Channel::Delegation, shape).is_ok());
    assert!(*Frame::Offer(offer.clone()).encode().unwrap() == sealed);
    let region = enclave.0.reserve(offer.bytes, MemoryKind::Secure).unwrap();
    let mut rest = &body[..];
    region.with_granules(|granules| {
        let ranges = shape.ranges(&offer.roots[0].pages);
        let mut frame = granules[0].take_frame().unwrap();
        let bytes = frame.bytes_mut().unwrap();
        for range in ranges {
            rest.read_exact(&mut bytes[range]).unwrap();
        }
        granules[0].put_frame(frame);
        granules[0].install(offer.roots[0].clone()).unwrap();
    });
    let mut text = [0; 14];
    region.read(4090, &mut text).unwrap();
    assert_eq!((&text, rest, offer.mode, offer.label), (b"attack at dawn", &[][..], Mode::Move, 7));
}

#[test]
fn an_offer_whose_lengths_do_not_agree_is_refused_and_so_is_version_1() {
    let shape = Shape::new(2).unwrap();
    let (offer, [mut sealed, _]) = fixture();
    let changes: [fn(&mut Offer); 4] = [
        |offer| offer.bytes = u64::MAX,
        |offer| offer.levels = 3,
        |offer| offer.roots.clear(),
        |offer| offer.roots[0].pages.0.push(1),
    ];
    for change in changes {
        let mut offer = offer.clone();
        change(&mut offer);
        assert!(offer.check(Channel::Delegation, &shape).is_err());
    }
    assert!(offer.check(Channel::Secure, &shape).is_err());
    assert!((0..sealed.len()).all(|length| Frame::decode(&sealed[..length]).is_err()));
    sealed[0] = 1;
    assert!(
        Frame::decode(&sealed).is_err_and(|error| error.to_string().contains("version 1, not 2"))
    );
}

#[test]
fn no_key_is_on_the_wire() {
    let [alice, bob] = enclaves();
    let listener = bob.listen(anywhere(), Options::new()).unwrap();
    let tap = TcpListener::bind(anywhere()).unwrap();
    let mut object = alice.allocate(5000).unwrap();
    let addresses = [tap.local_addr().unwrap(), listener.address()];
    object.write(4090, b"attack at dawn").unwrap();
    let root = object.0.0.seal().unwrap().roots.remove(0);

    let relay = |mut from: &TcpStream, mut to: &TcpStream| {
        let mut seen = Vec::new();
        let mut buffer = [0; 4096];
        while let Ok(bytes @ 1..) = from.read(&mut buffer) {
            seen.extend(&buffer[..bytes]);
            to.write_all(&buffer[..bytes]).unwrap();
        }
        let _ = to.shutdown(Shutdown::Write);
        seen
    };
    let seen: Vec<u8> = thread::scope(|scope| {
        scope.spawn(|| {
            alice
                .connect(addresses[0], Options::new())
                .unwrap()
                .send(object, 0)
                .wait()
                .into_result()
                .unwrap()
        });
        scope.spawn(|| listener.accept().unwrap().receive().unwrap());
        let near = tap.accept().unwrap().0;
        let far = TcpStream::connect(addresses[1]).unwrap();
        thread::scope(|scope| {
            [scope.spawn(|| relay(&near, &far)), scope.spawn(|| relay(&far, &near))]
                .map(|relay| relay.join().unwrap())
                .concat()
        })
    });
    let keys = root.derive_keys(2).unwrap();
    let secrets = [
        &root.key.0[..],
        keys.expose_encryption_key(),
        keys.expose_mask_key(),
        keys.expose_hash_key(),
    ];
    assert!(seen.len() > 2 * 4096);
    assert!(
        secrets
            .iter()
            .flat_map(|secret| secret.chunks(8))
            .all(|part| !seen.windows(8).any(|window| window == part))
    );
}
