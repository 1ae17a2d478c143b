//! One end is a process that is killed in the middle of a move. The other is this one, whose trees can be seen.

use std::io::{self, Read, Write};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread;
use std::time::Duration;

use sealmem::attest::{Machine, Measurement, Node};
use sealmem::forest::{Enclave, Error, ForestConfig, Monitor, Options, Outcome, RootState};

use super::{LONGEST, Site, content};

const BYTES: usize = 4 << 20;
/// More than attestation and a sealed root take.
const PREAMBLE_BYTES: u64 = 16 << 10;

/// It passes a number of bytes from its first caller, and no answer after the preamble. Its second caller is
/// put through, unhindered, to the address that is sent to `heal`.
struct Choke {
    address: SocketAddr,
    is_choked: Receiver<()>,
    heal: Sender<SocketAddr>,
}

impl Choke {
    fn start(first: SocketAddr, bytes: u64) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let (address, (choked, is_choked), (heal, healed)) =
            (listener.local_addr().unwrap(), mpsc::channel(), mpsc::channel::<SocketAddr>());
        thread::spawn(move || -> io::Result<()> {
            let caller = listener.accept()?.0;
            let callee = TcpStream::connect(first)?;
            let answers = callee.try_clone()?;
            let gate = std::sync::Arc::new(());
            let is_open = std::sync::Arc::downgrade(&gate);
            let mut back = caller.try_clone()?;
            thread::spawn(move || {
                let mut buffer = [0; 4096];
                while let Ok(bytes @ 1..) = (&answers).read(&mut buffer) {
                    is_open.upgrade().map(|_| back.write_all(&buffer[..bytes]));
                }
            });
            io::copy(&mut (&caller).take(PREAMBLE_BYTES), &mut &callee)?;
            drop(gate);
            io::copy(&mut (&caller).take(bytes - PREAMBLE_BYTES), &mut &callee)?;
            let second = choked.send(()).ok().and_then(|()| healed.recv().ok());
            let _ = [caller, callee].map(|stream| stream.shutdown(Shutdown::Both));
            let Some(second) = second else { return Ok(()) };

            let caller = listener.accept()?.0;
            let callee = TcpStream::connect(second)?;
            let relay = |mut from: &TcpStream, mut to: &TcpStream| {
                io::copy(&mut from, &mut to).and_then(|_| to.shutdown(Shutdown::Write))
            };
            thread::scope(|scope| {
                scope.spawn(|| relay(&callee, &caller));
                relay(&caller, &callee)
            })
        });
        Self { address, is_choked, heal }
    }
}

fn join(site: &Site) -> Enclave {
    let machine = Machine::load(site.folder.path("sealmem-authority/machine.json")).unwrap();
    let node = Node::enrol(&machine, Measurement::default(), site.authority).unwrap();
    Monitor::new(node, ForestConfig::new()).unwrap().launch(Measurement::of("sealmem file 1"))
}

#[test]
fn a_sender_never_writes_again_what_a_killed_receiver_may_have_had() {
    let site = Site::new();
    let closure_bytes = BYTES as u64 + 2 * 296_000;
    for (passed_bytes, arrives) in [(1 << 20, false), (closure_bytes, true)] {
        let (enclave, (mut receiver, address)) = (join(&site), site.receiver("-"));
        // All of the closure passes only if the limit is never reached, so a second one follows it.
        let choke = Choke::start(address, passed_bytes + PREAMBLE_BYTES);
        let connection = enclave.connect(choke.address, Options::new()).unwrap();
        let [moving, _behind] = [0, 1].map(|label| {
            let mut object = enclave.allocate(BYTES as u64).unwrap();
            object.write(0, &content(BYTES)).unwrap();
            connection.send(object, label)
        });
        choke.is_choked.recv_timeout(LONGEST).unwrap();
        if arrives {
            let mut output = vec![0; BYTES];
            receiver.0.stdout.as_mut().unwrap().read_exact(&mut output).unwrap();
            assert!(output == content(BYTES));
        }
        drop(receiver);
        assert_eq!(moving.object().state(), RootState::Sending);

        // The same machine starts again, and is asked what became of it.
        let (_again, address) = site.receiver("-");
        choke.heal.send(address).unwrap();
        let Outcome::InDoubt(object) = moving.wait() else { panic!("it is not in doubt") };
        assert_eq!((object.state(), connection.stats().reconnections), (RootState::ReadOnly, 1));
        assert!(object.to_vec().unwrap() == content(BYTES));
    }
}

#[test]
fn a_receiver_keeps_nothing_of_a_closure_whose_sender_was_killed() {
    let site = Site::new();
    site.folder.write("in", content(BYTES));
    let enclave = join(&site);
    let options = Options::new().patience(Duration::from_millis(50));
    let forest = enclave.monitor().forest();
    let listener = enclave.listen("127.0.0.1:0".parse().unwrap(), options).unwrap();
    let free_roots = forest.free_roots();
    let choke = Choke::start(listener.address(), 3 << 20);
    let sender = site.sender("in", choke.address);
    let connection = listener.accept_within(LONGEST).unwrap();
    choke.is_choked.recv_timeout(LONGEST).unwrap();
    drop((sender, choke));
    assert!(matches!(connection.receive_within(LONGEST), Err(Error::PeerGone)));
    assert_eq!(forest.free_roots(), free_roots);
}

#[test]
fn the_command_whose_peer_is_killed_fails_and_leaves_no_file() {
    for kills_sender in [true, false] {
        let site = Site::new();
        let (receiver, address) = site.receiver("out --patience 50ms");
        let mut sender = site.sender("- --patience 50ms", address);
        let mut input = sender.0.stdin.take().unwrap();
        input.write_all(&content(20 << 20)).unwrap();
        let (killed, left) = if kills_sender { (sender, receiver) } else { (receiver, sender) };
        drop((killed, input));
        left.finish(3).is_error_with(&[if kills_sender { "not written" } else { "has stored" }]);
        assert!(!site.folder.path("out").exists());
    }
}
