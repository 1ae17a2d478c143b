//! The bytes of version 2. Version 1 had the same, but for the list of revoked machines and three refusals.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::thread;

use serde::de::DeserializeOwned;

use super::*;
use crate::enrolment::{Admission, Answer, Application, Presentation};
use crate::evidence::{Certificate, Credential, Evidence, Quote, Report, Role};
use crate::keys::{PublicKey, SecretKey, Signature};
use crate::socket::{DEFAULT_TIMEOUT, set_timeout};
use crate::{Identity, LinkReader, LinkWriter};

const CREDENTIAL: Credential = Credential {
    identity: Identity { node_id: 300, incarnation: [4; 16] },
    measurement: Measurement::from_bytes([3; 32]),
    machine_key: PublicKey([1; 32]),
    node_key: PublicKey([2; 32]),
};

/// Each line has bytes in hex, and then their name.
fn lines(fixture: &str) -> Vec<Vec<u8>> {
    fixture.lines().map(|line| hex::decode(line.split(' ').next().unwrap()).unwrap()).collect()
}

/// Its bytes, which must come back from decoding.
fn encoded<T: Serialize + DeserializeOwned>(message: T) -> Vec<u8> {
    let bytes = postcard::to_stdvec(&message).unwrap();
    assert_eq!(postcard::to_stdvec(&postcard::from_bytes::<T>(&bytes).unwrap()).unwrap(), bytes);
    bytes
}

fn sockets() -> [TcpStream; 2] {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let ends =
        [TcpStream::connect(listener.local_addr().unwrap()).unwrap(), listener.accept().unwrap().0];
    for end in ends.iter() {
        set_timeout(end, DEFAULT_TIMEOUT).unwrap();
    }
    ends
}

#[test]
fn every_message_has_the_bytes_of_version_2() {
    use Refusal::{Credential, Machine, Measurement, Quote, Unavailable};
    let [endorsement, quote] = [5, 6].map(|byte| Signature::from_bytes([byte; 64]));
    let Identity { node_id, incarnation } = CREDENTIAL.identity;
    let measurement = CREDENTIAL.measurement;
    let evidence = || Evidence { credential: CREDENTIAL, endorsement, quote };
    let mut messages = vec![
        encoded(Presentation { machine_key: CREDENTIAL.machine_key, certificate: endorsement }),
        encoded(Answer::Ok(endorsement)),
        encoded(Application { measurement, incarnation, quote }),
        encoded(Answer::Ok(Admission { node_id, endorsement })),
        encoded(evidence()),
        encoded(Answer::Ok(evidence())),
    ];
    let refusals = [
        Machine,
        Quote,
        Measurement,
        Credential,
        Unavailable,
        Refusal::Revoked,
        Refusal::OtherSoftware,
        Refusal::OtherMachine,
    ];
    messages.extend(refusals.map(|refusal| encoded(Answer::<()>::Err(refusal))));
    messages.push(encoded(vec![CREDENTIAL.machine_key.0]));
    assert_eq!(messages, lines(include_str!("../../tests/fixtures/messages-2.hex")));
}

#[test]
fn every_statement_has_the_signature_of_version_1() {
    let key = SecretKey([9; 32]);
    let Credential { identity, measurement, machine_key, node_key } = CREDENTIAL;
    let incarnation = identity.incarnation;
    let quote =
        |role| key.sign(&Quote { measurement, node_key, incarnation, role, session: [7; 32] });
    let signatures = [
        key.sign(&Certificate(machine_key)),
        key.sign(&Report(machine_key)),
        key.sign(&CREDENTIAL),
        quote(Role::Applicant),
        quote(Role::Initiator),
        quote(Role::Responder),
    ];
    let fixture = lines(include_str!("../../tests/fixtures/signatures-1.hex"));
    assert_eq!(fixture, signatures.map(|signature| signature.unwrap().to_bytes()));
}

#[test]
fn a_link_seals_and_opens_the_frames_of_version_1_under_its_first_two_keys() {
    const MESSAGE: &[u8] = b"attack at dawn";
    const FIRST_OF_SECOND_KEY: usize = 1 << 16;
    let secret = [8; 32];
    let fixture = lines(include_str!("../../tests/fixtures/link-1.hex"));

    let [near, mut far] = sockets();
    let mut sent = Vec::new();
    let sending = thread::spawn(move || {
        let mut writer = LinkWriter::new(near, &secret);
        for _ in 0..=FIRST_OF_SECOND_KEY {
            writer.send(MESSAGE)?;
        }
        writer.finish()
    });
    far.read_to_end(&mut sent).unwrap();
    sending.join().unwrap().unwrap();
    let frames = Vec::from_iter(sent.chunks(fixture[0].len()));
    assert_eq!(fixture, [0, 1, FIRST_OF_SECOND_KEY].map(|number| frames[number]));

    let [mut near, far] = sockets();
    near.write_all(&fixture[..2].concat()).unwrap();
    let mut reader = LinkReader::new(far, &secret);
    for _ in 0..2 {
        assert_eq!(reader.receive(MESSAGE.len()).unwrap(), MESSAGE);
    }
}
