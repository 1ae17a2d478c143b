//! The handshake of version 2, and its refusal of version 1.

use std::net::TcpListener;
use std::thread;

use super::*;

#[test]
fn a_caller_that_has_only_the_names_of_version_2_gets_the_same_keys() {
    let names = Vec::from_iter(include_str!("../../tests/fixtures/handshake-2.txt").lines());
    for (service, protocol) in [(Service::Authority, names[0]), (Service::Link, names[1])] {
        let tls = Tls::new(&SecretKey([9; 32]), service).unwrap();
        let mut config = ClientConfig::clone(&tls.client);
        config.alpn_protocols = vec![protocol.into()];
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = listener.local_addr().unwrap();
        let mut stream = TcpStream::connect(address).unwrap();
        socket::set_timeout(&stream, DEFAULT_TIMEOUT).unwrap();
        let accepting = thread::spawn(move || tls.accept(listener.accept().unwrap().0).unwrap());

        let mut caller = ClientConnection::new(config.into(), address.ip().into()).unwrap().into();
        run_handshake(&mut caller, &mut stream).unwrap();
        let [up, down, binding] = [2, 3, 4]
            .map(|at| caller.export_keying_material([0; 32], names[at].as_bytes(), None).unwrap());
        let mut session = accepting.join().unwrap();
        assert_eq!(session.binding, binding);
        session.send(&1u8).unwrap();
        assert_eq!(LinkReader::new(stream.try_clone().unwrap(), &down).receive(1).unwrap(), [1]);
        let mut writer = LinkWriter::new(stream, &up);
        writer.send(&[2]).and_then(|()| writer.flush()).unwrap();
        assert_eq!(session.receive::<u8>().unwrap(), 2);
    }
}

#[test]
fn both_ends_are_told_that_a_peer_of_version_1_has_another_version() {
    let names = include_str!("../../tests/fixtures/handshake-1.txt").lines();
    for (service, name) in [Service::Authority, Service::Link].into_iter().zip(names) {
        let [current, mut old] = [(); 2].map(|()| Tls::new(&SecretKey([9; 32]), service).unwrap());
        Arc::make_mut(&mut old.client).alpn_protocols = vec![name.into()];
        Arc::make_mut(&mut old.server).alpn_protocols = vec![name.into()];
        for (caller, callee) in [(&old, &current), (&current, &old)] {
            let listener = TcpListener::bind("127.0.0.1:0").unwrap();
            let stream = socket::connect(listener.local_addr().unwrap(), DEFAULT_TIMEOUT).unwrap();
            thread::scope(|scope| {
                let accepted = scope.spawn(|| callee.accept(listener.accept().unwrap().0).err());
                for error in [caller.initiate(stream).err(), accepted.join().unwrap()] {
                    assert!(error.unwrap().to_string().contains("the versions differ"));
                }
            });
        }
    }
}
