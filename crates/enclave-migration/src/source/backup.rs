//! Saving pages: the paper's save thread, and the backup buffer that it fills.

use std::sync::{Arc, Once};
use std::thread;

use parking_lot::Mutex;
use sealmem_engine::MappedStore;

use crate::Error;
use crate::batch::{Batch, copy_runs};
use crate::heap::Memory;
use crate::keys::{Sealer, TAG_BYTES};
use crate::pages::{Pages, SPAN, SPAN_PAGES, commit_pages};
use crate::vector::PageVector;

/// They fill one huge page of the host.
const SPANS_PER_CHUNK: usize = 8;

/// The manager's only way into the enclave. It gives nothing but ciphertext.
pub(super) struct Saver {
    memory: Arc<Memory>,
    sealer: Sealer,
}

/// Each page is sealed into it once, and can be sent from it any number of times.
pub(super) struct Backup {
    saver: Saver,
    saved: PageVector,
    chunks: Box<[Mutex<Option<Box<Chunk>>>]>,
    save_thread: Once,
}

struct Chunk {
    data: MappedStore,
    tags: [[u8; SPAN_PAGES * TAG_BYTES]; SPANS_PER_CHUNK],
    written: [u64; SPANS_PER_CHUNK],
}

impl Saver {
    pub(super) fn new(memory: Arc<Memory>, sealer: Sealer) -> Self {
        Self { memory, sealer }
    }

    /// The enclave is paused, so a page that is sealed again after a lost link gives the very same bytes.
    pub(super) fn save(&self, pages: Pages, batch: &mut Batch) -> Result<(), Error> {
        (batch.pages, batch.written) =
            (pages, self.memory.save(&self.sealer, pages, [&mut batch.data, &mut batch.tags])?);
        Ok(())
    }
}

impl Backup {
    pub(super) fn new(saver: Saver, spans: usize) -> Self {
        let chunks = (0..spans.div_ceil(SPANS_PER_CHUNK)).map(|_| None.into()).collect();
        Self { saver, saved: PageVector::new(spans), chunks, save_thread: Once::new() }
    }

    /// Takes host memory for the first `pages`, none of which is saved yet. It calls `beat` all along.
    pub(super) fn commit(
        &self,
        pages: usize,
        mut beat: impl FnMut() -> Result<(), Error>,
    ) -> Result<(), Error> {
        Pages::all(0..pages).try_for_each(|pages| {
            self.with(pages, |[data, _], _| {
                commit_pages(data);
                Ok(())
            })?;
            beat()
        })
    }

    /// Starts to save the first `pages` in the background, unless it has already.
    pub(super) fn start(self: &Arc<Self>, pages: usize) {
        let backup = Arc::downgrade(self);
        let save_all = move || {
            Pages::all(0..pages)
                .all(|pages| backup.upgrade().is_some_and(|it| it.save(pages).is_ok()))
        };
        // Without the thread, each page is saved when it is fetched.
        self.save_thread
            .call_once(|| _ = thread::Builder::new().name("save".into()).spawn(save_all));
    }

    /// It saves at once any page that the thread has not reached.
    pub(super) fn fetch(&self, pages: Pages, batch: &mut Batch) -> Result<(), Error> {
        self.save(pages)?;
        if !self.saved.wait(pages) {
            return Err(sealmem_engine::Error::Locked.into());
        }
        self.with(pages, |[data, tags], written| {
            (batch.pages, batch.written) = (pages, pages.within(*written));
            copy_runs(batch.written, data, &mut batch.data);
            copy_runs(pages, tags, &mut batch.tags);
            Ok(())
        })
    }

    fn save(&self, pages: Pages) -> Result<(), Error> {
        let Saver { memory, sealer } = &self.saver;
        let save = |own| {
            self.with(own, |arrays, written| {
                memory.save(sealer, own, arrays).map(|it| *written |= it.mask)
            })
        };
        self.saved.install(pages, save).map(drop)
    }

    fn with(
        &self,
        pages: Pages,
        access: impl FnOnce([&mut [u8]; 2], &mut u64) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let (place, mut chunk) =
            (pages.span % SPANS_PER_CHUNK, self.chunks[pages.span / SPANS_PER_CHUNK].lock());
        let chunk = match &mut *chunk {
            Some(chunk) => chunk,
            unmade => unmade.insert(Box::new(Chunk {
                data: MappedStore::new(SPANS_PER_CHUNK * SPAN).map_err(Error::Host)?,
                tags: [[0; _]; _],
                written: [0; _],
            })),
        };
        access(
            [&mut chunk.data.bytes_mut()[place * SPAN..][..SPAN], &mut chunk.tags[place]],
            &mut chunk.written[place],
        )
    }
}
