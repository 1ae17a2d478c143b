//! Changes to a genuine store of each version and to its anchor. None may give other data.

#![no_main]

use std::io;
use std::sync::{Arc, Mutex};

use sealmem::store::{Anchor, Disk, Error, Key, Options, SealedFile};

macro_rules! fixture {
    ($name:literal) => {
        include_bytes!(concat!("../../tests/fixtures/", $name))
    };
}

/// Each is a file, its anchor and its key.
const STORES: [[&[u8]; 3]; 4] = [
    [fixture!("store-1/store"), fixture!("store-1/anchor"), fixture!("store-1/key")],
    [fixture!("store-1/cut-store"), fixture!("store-1/cut-anchor"), fixture!("store-1/key")],
    [fixture!("store-2/store"), fixture!("store-2/anchor"), fixture!("store-2/key")],
    [fixture!("store-2/staged-store"), fixture!("store-2/staged-anchor"), fixture!("store-1/key")],
];

/// Bytes that serve as a disk or as an anchor.
#[derive(Clone)]
struct Bytes(Arc<Mutex<Vec<u8>>>);

impl Disk for Bytes {
    fn read_at(&mut self, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        let bytes = self.0.lock().unwrap();
        let found = bytes.get(offset as usize..offset as usize + buffer.len());
        buffer.copy_from_slice(found.ok_or(io::ErrorKind::UnexpectedEof)?);
        Ok(())
    }

    fn write_at(&mut self, offset: u64, data: &[u8]) -> io::Result<()> {
        let mut bytes = self.0.lock().unwrap();
        let length = bytes.len().max(offset as usize + data.len());
        bytes.resize(length, 0);
        bytes[offset as usize..][..data.len()].copy_from_slice(data);
        Ok(())
    }

    fn sync(&mut self) -> io::Result<()> {
        Ok(())
    }

    fn size(&mut self) -> io::Result<u64> {
        Ok(self.0.lock().unwrap().len() as u64)
    }

    fn set_size(&mut self, bytes: u64) -> io::Result<()> {
        self.0.lock().unwrap().truncate(bytes as usize);
        Ok(())
    }
}

impl Anchor for Bytes {
    fn load(&mut self) -> io::Result<Option<Vec<u8>>> {
        Ok(Some(self.0.lock().unwrap().clone()))
    }

    fn replace(&mut self, _: Option<&[u8]>, new: &[u8]) -> io::Result<bool> {
        *self.0.lock().unwrap() = new.to_vec();
        Ok(true)
    }
}

/// The content, after a commit to its first byte.
fn write_and_read(file: Vec<u8>, anchor: Vec<u8>, key: &Key) -> Result<Vec<u8>, Error> {
    let [file, anchor] = [file, anchor].map(|bytes| Bytes(Arc::new(Mutex::new(bytes))));
    let mut store: SealedFile = Options::new().open_on(file, key, anchor)?;
    store.find_damage()?;
    store.write_at(0, b"!")?;
    store.commit()?;
    let mut content = vec![0; store.size() as usize];
    store.read_at(0, &mut content)?;
    Ok(content)
}

libfuzzer_sys::fuzz_target!(|input: (u8, u32, Vec<(u32, u8)>, &[u8])| {
    let (which, cut, flips, anchor_flips) = input;
    let [file, anchor, key] = STORES[usize::from(which) % STORES.len()];
    let key = Key::parse(key).unwrap();
    let genuine = write_and_read(file.to_vec(), anchor.to_vec(), &key).unwrap();

    let mut file = file.to_vec();
    for (at, change) in flips {
        let at = at as usize % file.len();
        file[at] ^= change;
    }
    file.truncate(file.len().saturating_sub(cut as usize));
    let mut anchor = anchor.to_vec();
    for (byte, change) in anchor.iter_mut().zip(anchor_flips) {
        *byte ^= change;
    }
    if let Ok(content) = write_and_read(file, anchor, &key) {
        assert!(content == genuine);
    }
});
