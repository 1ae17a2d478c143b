//! The file store, beside a plain file that `ring` seals in 4 KiB blocks. Both hold 1 GiB, and are warm.

use std::fs::File;
use std::hint::black_box;
use std::os::unix::fs::FileExt;

use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};
use ring::aead::{AES_128_GCM, Aad, LessSafeKey, Nonce, UnboundKey};
use sealmem::store::{FileAnchor, Key, SealedFile};
use tempfile::TempDir;

use crate::ratios::Bench;

const BLOCK: usize = 4096;
const BLOCKS: usize = (1 << 30) / BLOCK;
const SEALED_BLOCK: usize = BLOCK + 16;
/// The blocks of each call in sequence. The baseline is no faster with more or fewer.
const RUN: usize = 32;
/// The blocks of one turn in sequence, and of one commit.
const TURN: usize = (64 << 20) / BLOCK;
const SCATTERED: usize = 1000;

/// What both rivals do, in blocks.
trait Blocks {
    fn read(&mut self, first: usize, count: usize);
    fn write(&mut self, first: usize, count: usize);
    fn commit(&mut self);
}

pub(crate) fn run(bench: &mut Bench) {
    let files = std::cell::LazyCell::new(|| std::cell::RefCell::new(Files::new()));
    let mut compare = |name: &str, blocks: usize, work: fn(&mut dyn Blocks, &mut Cursor)| {
        let theirs = format!("plain-gcm/{name}");
        let ours = format!("store/{name}");
        let setup = || (&*files, [Cursor::new(), Cursor::new()]);
        bench.time_in_turn([&theirs, &ours], blocks as u64, setup, |(files, cursors), rival| {
            work(&mut *files.borrow_mut().rivals[rival], &mut cursors[rival]);
        });
        bench.compare(&ours, &theirs);
    };
    compare("read", TURN, |file, cursor| cursor.turn().for_each(|first| file.read(first, RUN)));
    compare("read-random", SCATTERED, |file, cursor| {
        (0..SCATTERED).for_each(|_| file.read(cursor.any(), 1));
    });
    compare("write", TURN, |file, cursor| {
        cursor.turn().for_each(|first| file.write(first, RUN));
        file.commit();
    });
    compare("write-random", SCATTERED, |file, cursor| {
        (0..SCATTERED).for_each(|_| file.write(cursor.any(), 1));
        file.commit();
    });
    compare("commit", 1, |file, cursor| {
        file.write(cursor.any(), 1);
        file.commit();
    });
}

/// Where a rival goes next. Both go the same way.
struct Cursor {
    next: usize,
    random: ChaCha8Rng,
}

impl Cursor {
    fn new() -> Self {
        Self { next: 0, random: ChaCha8Rng::seed_from_u64(1) }
    }

    fn turn(&mut self) -> impl Iterator<Item = usize> {
        let first = self.next;
        self.next = (first + TURN) % BLOCKS;
        (first..first + TURN).step_by(RUN)
    }

    fn any(&mut self) -> usize {
        self.random.random_range(0..BLOCKS)
    }
}

struct Files {
    rivals: [Box<dyn Blocks>; 2],
    _folder: TempDir,
}

impl Files {
    fn new() -> Self {
        // The system's own temporary folder may be in memory, where a sync costs nothing.
        let folder = TempDir::new_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
        let path = |name| folder.path().join(name);
        let plain = Plain {
            file: File::create_new(path("plain")).unwrap(),
            key: LessSafeKey::new(UnboundKey::new(&AES_128_GCM, &[7; 16]).unwrap()),
            buffer: vec![1; RUN * SEALED_BLOCK],
        };
        let size = (BLOCKS * BLOCK) as u64;
        let key = Key::generate().unwrap();
        let file = SealedFile::create(path("store"), size, &key, FileAnchor::new(path("anchor")));
        let store = Store { file: file.unwrap(), buffer: vec![1; RUN * BLOCK] };
        let mut rivals: [Box<dyn Blocks>; 2] = [Box::new(plain), Box::new(store)];
        for rival in &mut rivals {
            (0..BLOCKS).step_by(RUN).for_each(|first| rival.write(first, RUN));
            rival.commit();
        }
        Self { rivals, _folder: folder }
    }
}

struct Store {
    file: SealedFile,
    buffer: Vec<u8>,
}

impl Blocks for Store {
    fn read(&mut self, first: usize, count: usize) {
        let buffer = &mut self.buffer[..count * BLOCK];
        self.file.read_at((first * BLOCK) as u64, black_box(buffer)).unwrap();
    }

    fn write(&mut self, first: usize, count: usize) {
        self.file.write_at((first * BLOCK) as u64, &self.buffer[..count * BLOCK]).unwrap();
    }

    fn commit(&mut self) {
        self.file.commit().unwrap();
    }
}

/// The least that the job can cost: it works in place, with each tag beside its block. It has no
/// freshness and no atomicity, and it repeats its nonces.
struct Plain {
    file: File,
    key: LessSafeKey,
    buffer: Vec<u8>,
}

impl Blocks for Plain {
    fn read(&mut self, first: usize, count: usize) {
        let buffer = &mut self.buffer[..count * SEALED_BLOCK];
        self.file.read_exact_at(buffer, (first * SEALED_BLOCK) as u64).unwrap();
        for (number, block) in (first..).zip(buffer.chunks_mut(SEALED_BLOCK)) {
            black_box(self.key.open_in_place(nonce(number), Aad::empty(), block).unwrap());
        }
    }

    fn write(&mut self, first: usize, count: usize) {
        let buffer = &mut self.buffer[..count * SEALED_BLOCK];
        for (number, block) in (first..).zip(buffer.chunks_mut(SEALED_BLOCK)) {
            let (data, room) = block.split_at_mut(BLOCK);
            let tag = self.key.seal_in_place_separate_tag(nonce(number), Aad::empty(), data);
            room.copy_from_slice(tag.unwrap().as_ref());
        }
        self.file.write_all_at(buffer, (first * SEALED_BLOCK) as u64).unwrap();
    }

    fn commit(&mut self) {
        self.file.sync_data().unwrap();
    }
}

fn nonce(block: usize) -> Nonce {
    Nonce::try_assume_unique_for_key(&(block as u128).to_le_bytes()[..12]).unwrap()
}
