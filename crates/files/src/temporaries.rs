//! The list of this process's temporary files and folders, so that a signal leaves none behind.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

/// How long [`remove_temporaries`] waits for [`uninterrupted`] work, which a dead disk could hold up for ever.
const LONGEST_WAIT: Duration = Duration::from_secs(10);

static REGISTRY: Mutex<Registry> =
    Mutex::new(Registry { live: BTreeMap::new(), next_id: 0, busy_sections: 0 });
static SECTION_ENDED: Condvar = Condvar::new();

#[derive(Debug)]
struct Registry {
    /// In the order of their creation.
    live: BTreeMap<u64, (PathBuf, Removal)>,
    next_id: u64,
    /// Calls of [`uninterrupted`] that have not returned.
    busy_sections: usize,
}

/// Removes every temporary file and folder of this process, for a thread that is about to end it.
///
/// Keep the result until the process ends: it stops other threads from making or publishing another file.
/// This takes a lock, so call it from an ordinary thread and not from a signal handler.
pub fn remove_temporaries() -> Halted {
    let is_busy = |registry: &mut Registry| registry.busy_sections > 0;
    let waited = SECTION_ENDED.wait_timeout_while(registry(), LONGEST_WAIT, is_busy);
    let (mut registry, _) = waited.unwrap_or_else(PoisonError::into_inner);
    // The newest goes first, so that a folder is empty by its turn.
    while let Some((_, (path, removal))) = registry.live.pop_last() {
        removal.apply(&path);
    }
    Halted { _registry: registry }
}

/// While this lives, a thread that makes, publishes or drops one of this crate's files waits.
#[derive(Debug)]
#[must_use = "other threads can make new temporaries once this is dropped"]
pub struct Halted {
    _registry: MutexGuard<'static, Registry>,
}

/// Runs `work` to its end before [`remove_temporaries`] may start, as for publishing several files that
/// belong together. It should be brief. Calls may be nested.
pub fn uninterrupted<T>(work: impl FnOnce() -> T) -> T {
    struct Section;

    impl Drop for Section {
        fn drop(&mut self) {
            registry().busy_sections -= 1;
            SECTION_ENDED.notify_all();
        }
    }

    registry().busy_sections += 1;
    let _section = Section;
    work()
}

fn registry() -> MutexGuard<'static, Registry> {
    REGISTRY.lock().unwrap_or_else(PoisonError::into_inner)
}

/// How a temporary is removed.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Removal {
    File,
    FolderIfEmpty,
    FolderAndContents,
}

impl Removal {
    /// A failure is ignored: there is nobody to tell, and a folder that has been filled is meant to stay.
    fn apply(self, path: &Path) {
        let _ = match self {
            Self::File => fs::remove_file(path),
            Self::FolderIfEmpty => fs::remove_dir(path),
            Self::FolderAndContents => fs::remove_dir_all(path),
        };
    }
}

/// A path that is removed when this is dropped, or by [`remove_temporaries`].
#[derive(Debug)]
pub(crate) struct Temporary {
    id: u64,
    path: PathBuf,
}

impl Temporary {
    /// Call it in the same [`uninterrupted`] section that creates `path`, which must be absolute.
    pub(crate) fn register(path: PathBuf, removal: Removal) -> Self {
        let mut registry = registry();
        let id = registry.next_id;
        registry.next_id += 1;
        registry.live.insert(id, (path.clone(), removal));
        Self { id, path }
    }

    pub(crate) fn path(&self) -> &Path {
        &self.path
    }

    /// Gives up the path without removing it.
    pub(crate) fn forget(self) {
        registry().live.remove(&self.id);
    }
}

impl Drop for Temporary {
    fn drop(&mut self) {
        uninterrupted(|| {
            let entry = registry().live.remove(&self.id);
            if let Some((path, removal)) = entry {
                removal.apply(&path);
            }
        });
    }
}
