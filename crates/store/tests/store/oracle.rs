//! The oracle attacks the store as a black box, whose disk is its wire.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::io;
use std::rc::Rc;

use sealmem_engine::{Line, LineAddr, Role, Store};
use sealmem_oracle::{Alarm, BlackBox, Oracle, Place, Property, Report, Subject, Verdict, Wire};
use sealmem_store::{Disk, Error, Options, SealedFile};
use send_wrapper::SendWrapper;

use crate::machine::Machine;
use crate::{PAGE, TOP_AT, block_at, key, leaf_at};

/// Each of the oracle's lines is the start of a block of the store.
const LINES: u64 = 512;

/// The oracle attacks lines and cuts the power between them, so a block crosses the wire as its first line.
struct WireState {
    wire: Wire,
    /// Each block that was ever written, by its first line.
    blocks: BTreeMap<[u8; 64], Vec<u8>>,
    /// The last plaintext of each slot of data, which turns its ciphertext into its pad.
    plaintexts: BTreeMap<LineAddr, Line>,
    is_empty: bool,
}

/// It never shrinks or discards, so old blocks stay within the adversary's reach.
#[derive(Clone)]
struct WireDisk(SendWrapper<Rc<RefCell<WireState>>>);

fn line_of(file_offset: usize) -> LineAddr {
    LineAddr::from_number((file_offset / PAGE) as u64)
}

fn data_slots(line: LineAddr) -> [LineAddr; 2] {
    [0, 128 * PAGE].map(|slot| line_of(block_at(line.number() as usize) + slot))
}

impl Disk for WireDisk {
    fn read_at(&mut self, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        let mut state = self.0.borrow_mut();
        for (at, block) in (offset as usize..).step_by(PAGE).zip(buffer.chunks_mut(PAGE)) {
            let mut line = Line::ZERO;
            state.wire.read(line_of(at), &mut line)?;
            block.fill(0);
            match state.blocks.get(line.as_bytes()) {
                Some(known) => block.copy_from_slice(known),
                None => block[..64].copy_from_slice(line.as_bytes()),
            }
        }
        Ok(())
    }

    fn write_at(&mut self, offset: u64, data: &[u8]) -> io::Result<()> {
        let state = &mut *self.0.borrow_mut();
        state.is_empty = false;
        for (at, block) in (offset as usize..).step_by(PAGE).zip(data.chunks(PAGE)) {
            let first: [u8; 64] = block[..64].try_into().unwrap();
            state.blocks.insert(first, block.to_vec());
            let line = Line::from(first);
            match state.plaintexts.get(&line_of(at)) {
                None => state.wire.write(line_of(at), &line)?,
                // A digest of the pad stands for the nonce, which is inside the box.
                Some(plain) => {
                    let pad: [u64; 8] = std::array::from_fn(|at| line.word(at) ^ plain.word(at));
                    let digest = BuildHasherDefault::<DefaultHasher>::new().hash_one(pad);
                    state.wire.write_sealed(line_of(at), digest >> 8, &line)?;
                }
            }
        }
        Ok(())
    }

    fn sync(&mut self) -> io::Result<()> {
        Ok(())
    }

    fn size(&mut self) -> io::Result<u64> {
        Ok(if self.0.borrow().is_empty { 0 } else { TOP_AT as u64 })
    }

    fn set_size(&mut self, _: u64) -> io::Result<()> {
        Ok(())
    }
}

struct StoreUnderTest {
    disk: WireDisk,
    anchor: Machine,
    file: Result<SealedFile, Alarm>,
    has_alarmed: bool,
    /// A flaw to show that the oracle looks: the anchor as it was before the last write, which a
    /// recovery falls back on.
    fallback: Option<Machine>,
}

impl StoreUnderTest {
    fn new(wire: Wire, is_flawed: bool) -> Self {
        let state = WireState {
            wire,
            blocks: BTreeMap::new(),
            plaintexts: BTreeMap::new(),
            is_empty: true,
        };
        let disk = WireDisk(SendWrapper::new(Rc::new(RefCell::new(state))));
        let anchor = Machine::default();
        let size = LINES * PAGE as u64;
        let file = options().create_on(disk.clone(), size, &key(), anchor.clone()).map_err(alarm);
        Self { fallback: is_flawed.then(|| anchor.fork()), disk, anchor, file, has_alarmed: false }
    }

    /// A store locks only its handle, so that the rest can be saved. The oracle wants an alarm to be for
    /// good, so this never opens the file again after one.
    fn call(
        &mut self,
        call: impl FnOnce(&mut SealedFile) -> Result<(), Error>,
    ) -> Result<(), Alarm> {
        let outcome = call(self.file.as_mut().map_err(|alarm| alarm.clone())?).map_err(alarm);
        self.has_alarmed |= matches!(outcome, Err(Alarm::Integrity(_)));
        outcome
    }

    fn reopen(&mut self) -> Result<(), Alarm> {
        if self.has_alarmed || matches!(self.file, Err(Alarm::Integrity(_))) {
            return self.call(SealedFile::commit);
        }
        // The old handle must not tidy up after the new one has opened.
        self.file = Err(Alarm::Store);
        let open = |anchor: &Machine| options().open_on(self.disk.clone(), &key(), anchor.clone());
        let opened =
            open(&self.anchor).or_else(|error| self.fallback.as_ref().map_or(Err(error), open));
        self.file = opened.map_err(alarm);
        self.call(SealedFile::commit)
    }
}

fn options() -> Options {
    Options::new().cache_bytes(0)
}

fn alarm(error: Error) -> Alarm {
    match error {
        Error::Io(_) | Error::InDoubt { .. } => Alarm::Store,
        other => Alarm::Integrity(other.to_string()),
    }
}

impl BlackBox for StoreUnderTest {
    fn read(&mut self, line: LineAddr) -> Result<Line, Alarm> {
        let mut content = Line::ZERO;
        self.call(|file| file.read_at(line.number() * PAGE as u64, content.as_bytes_mut()))?;
        Ok(content)
    }

    fn write(&mut self, line: LineAddr, content: &Line) -> Result<(), Alarm> {
        if let Some(fallback) = &mut self.fallback {
            *fallback = self.anchor.fork();
        }
        self.disk.0.borrow_mut().plaintexts.extend(data_slots(line).map(|slot| (slot, *content)));
        self.call(|file| {
            file.write_at(line.number() * PAGE as u64, content.as_bytes())
                .and_then(|()| file.commit())
        })
    }

    fn locate(&self, line: LineAddr) -> Vec<Place> {
        let mut places = Vec::from(data_slots(line).map(|slot| Place::line(Role::Data, slot)));
        let leaf = leaf_at(line.number() as usize / 128);
        for (level, node) in (0..).zip([leaf, TOP_AT + 4 * PAGE, TOP_AT + 2 * PAGE, TOP_AT]) {
            places
                .extend([0, PAGE].map(|slot| Place::line(Role::Tree(level), line_of(node + slot))));
        }
        // The status block says which commit the file is at.
        places.push(Place::line(Role::Tree(4), line_of(PAGE)));
        places
    }

    fn flush(&mut self) -> Result<(), Alarm> {
        self.reopen()
    }

    fn recover(&mut self) -> Result<(), Alarm> {
        self.reopen()
    }
}

fn check(is_flawed: bool, claims: &[Property]) -> Report {
    let cases = std::env::var("SEALMEM_CASES").map_or(100, |cases| cases.parse().unwrap());
    let subject =
        Subject::black_box("store", LINES * 64, move |wire| StoreUnderTest::new(wire, is_flawed));
    Oracle::new().cases(cases).depth(2).check(&subject.claiming(claims)).unwrap()
}

#[test]
fn the_store_has_every_property() {
    let report = check(false, Property::ALL);
    assert!(
        Property::ALL.iter().all(|property| report[*property].verdict == Verdict::Holds),
        "{report}"
    );
}

#[test]
fn a_store_that_falls_back_on_its_previous_anchor_gives_old_data() {
    let report = check(true, &[Property::Replay]);
    assert_eq!(report[Property::Replay].verdict, Verdict::Broken, "{report}");
}
