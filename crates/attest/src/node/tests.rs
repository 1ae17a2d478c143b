//! Liars that the public API cannot play.

use super::*;
use crate::Authority;

fn with_authority(test: impl FnOnce(&Machine, SocketAddr)) {
    let folder = tempfile::tempdir().unwrap();
    let authority = Authority::open(&folder).unwrap();
    let machine = authority.machine().unwrap();
    test(&machine, authority.serve(anywhere(), |_, _| {}).unwrap().address());
}

fn call(address: SocketAddr) -> TcpStream {
    socket::connect(address, DEFAULT_TIMEOUT).unwrap()
}

fn anywhere() -> SocketAddr {
    ([127, 0, 0, 1], 0).into()
}

#[test]
fn evidence_serves_only_its_own_node_session_and_role() {
    with_authority(|machine, authority| {
        let [alice, bob, thief] =
            [(); 3].map(|()| Node::enrol(machine, Measurement::default(), authority).unwrap());
        let server = bob.listen(anywhere(), |_, _| {}).unwrap();
        let answer = |caller: &Node, evidence: &dyn Fn(&Session) -> Evidence| {
            let mut session = caller.0.tls.initiate(call(server.address())).unwrap();
            session.send(&evidence(&session)).unwrap();
            session.receive::<Answer<Evidence>>().unwrap().into_result().err()
        };
        let earlier = alice.0.tls.initiate(call(server.address())).unwrap();
        let by_alice = |role, session: &Session| alice.evidence(role, session).unwrap();
        assert_eq!(answer(&alice, &|session| by_alice(Role::Initiator, session)), None);
        assert_eq!(answer(&alice, &|_| by_alice(Role::Initiator, &earlier)), Some(Refusal::Quote));
        assert_eq!(
            answer(&alice, &|session| by_alice(Role::Responder, session)),
            Some(Refusal::Quote)
        );
        assert_eq!(
            answer(&thief, &|session| by_alice(Role::Initiator, session)),
            Some(Refusal::Credential)
        );
        let renumbered = |session: &Session| {
            let mut evidence = by_alice(Role::Initiator, session);
            evidence.credential.identity.node_id += 1;
            evidence
        };
        assert_eq!(answer(&alice, &renumbered), Some(Refusal::Credential));
    });
}

#[test]
fn a_listener_whose_quote_is_not_for_this_session_is_refused() {
    with_authority(|machine, authority| {
        let [alice, bob] =
            [(); 2].map(|()| Node::enrol(machine, Measurement::default(), authority).unwrap());
        let lie = move |stream| {
            let mut session = bob.0.tls.accept(stream)?;
            session.receive::<Evidence>().unwrap();
            session.binding[0] ^= 1;
            session.send(&Answer::Ok(bob.evidence(Role::Responder, &session).unwrap()))
        };
        let server = Server::start(anywhere(), lie, |_, _| {}).unwrap();
        assert!(matches!(alice.connect(server.address()), Err(Error::Untrusted(Refusal::Quote))));
    });
}

#[test]
fn the_authority_refuses_a_reused_quote_and_a_forged_machine() {
    with_authority(|machine, authority| {
        let key = SecretKey::generate().unwrap();
        let fuses = &machine.0;
        let measurement = Measurement::default();
        let tls = Tls::new(&key, Service::Authority).unwrap();
        let mut first_quote = None;
        let refusals = [(); 2].map(|()| {
            let mut session = tls.initiate(call(authority)).unwrap();
            let machine_key = fuses.machine_key.public().unwrap();
            let certificate = Signature::from_bytes(fuses.certificate);
            session.send(&Presentation { machine_key, certificate }).unwrap();
            session.receive_answer::<Signature>().unwrap();
            let node_key = key.public().unwrap();
            let incarnation = [7; 16];
            let fresh = Quote {
                measurement,
                node_key,
                incarnation,
                role: Role::Applicant,
                session: session.binding,
            };
            let quote = *first_quote.get_or_insert(fuses.machine_key.sign(&fresh).unwrap());
            session.send(&Application { measurement, incarnation, quote }).unwrap();
            session.receive::<Answer<Admission>>().unwrap().into_result().err()
        });
        assert_eq!(refusals, [None, Some(Refusal::Quote)]);

        let mut forged = machine.clone();
        forged.0.machine_key = key;
        assert!(matches!(
            Node::enrol(&forged, measurement, authority),
            Err(Error::Refused(Refusal::Machine))
        ));
    });
}
