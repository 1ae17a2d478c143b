//! The capabilities by which an enclave holds memory.

use std::fmt;
use std::ops::Deref;
use std::sync::Arc;

use super::Region;
use crate::attest::Identity;
use crate::{Error, GlobalAddress, MemoryKind, RootState};

/// The right to read a memory object, and to send copies of it. Dropping it frees the memory.
///
/// What came as a copy is only this, so it has no `write`:
///
/// ```compile_fail,E0599
/// fn scribble(mut copy: mmt_forest::Object) {
///     copy.write(0, b"mine now");
/// }
/// ```
pub struct Object(pub(crate) Arc<Region>);

/// The right to write an [`Object`] too, and to move it. There is only ever one, and a move consumes it:
///
/// ```compile_fail,E0382
/// fn cheat(mut object: mmt_forest::Writable, connection: &mmt_forest::Connection) {
///     let moving = connection.send(object, 0);
///     object.write(0, b"still mine");
/// }
/// ```
#[derive(Debug)]
pub struct Writable(pub(crate) Object);

/// The name by which a monitor knows an object. It gives no access, and names nothing at another monitor.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ObjectId {
    /// The node's whole identity, since nodes of two authorities can share an id but not an incarnation.
    pub(super) node: Identity,
    pub(super) number: u64,
}

impl Object {
    /// Its name on this node.
    pub fn id(&self) -> ObjectId {
        self.0.id
    }

    /// The object's size in bytes.
    pub fn len(&self) -> u64 {
        self.0.bytes
    }

    /// Whether the object's size is zero.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The kind of memory. It is secure, unless the object is for the [plain](crate::Channel::Plain) channel.
    pub fn kind(&self) -> MemoryKind {
        self.0.kind
    }

    /// The state of its roots.
    pub fn state(&self) -> RootState {
        self.0.state()
    }

    /// The global address of each of its trees.
    pub fn trees(&self) -> Vec<GlobalAddress> {
        self.0.with_granules(|granules| {
            granules.iter().filter_map(|granule| granule.global_address()).collect()
        })
    }

    /// Where the byte at `offset` is in the [forest](crate::Forest), if it has one.
    pub fn physical_address(&self, offset: u64) -> Option<u64> {
        let each = self.0.monitor.forest().tree_bytes();
        let start = self.0.with_granules(|granules| {
            Some(granules.get((offset / each) as usize)?.physical_address())
        });
        start.filter(|_| offset < self.len()).map(|start| start + offset % each)
    }

    /// Fills `buffer` with the bytes at `offset`.
    ///
    /// # Errors
    /// If the range is outside it, it is gone, or its memory was altered. `buffer` is then all zeros.
    pub fn read(&self, offset: u64, buffer: &mut [u8]) -> Result<(), Error> {
        self.0.read(offset, buffer).inspect_err(|_| buffer.fill(0))
    }

    /// All of it, in ordinary memory.
    ///
    /// # Errors
    /// As for [`read`](Self::read).
    pub fn to_vec(&self) -> Result<Vec<u8>, Error> {
        let mut content = vec![0; self.len() as usize];
        self.read(0, &mut content).map(|()| content)
    }
}

impl Writable {
    /// Writes `data` at `offset`.
    ///
    /// # Errors
    /// As for [`Object::read`], and while a copy of it is being sent.
    pub fn write(&mut self, offset: u64, data: &[u8]) -> Result<(), Error> {
        self.0.0.write(offset, data)
    }

    /// Encrypts it again under new keys and addresses. Every node that has held it, or a copy, knew the old ones.
    ///
    /// # Errors
    /// As for [`Object::read`], and if there is no room for one more tree. Its content is then as it was.
    pub fn rekey(&mut self) -> Result<(), Error> {
        self.0.0.rekey()
    }
}

impl Deref for Writable {
    type Target = Object;

    fn deref(&self) -> &Object {
        &self.0
    }
}

impl fmt::Debug for Object {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Object")
            .field("id", &self.id())
            .field("len", &self.len())
            .field("state", &self.state())
            .finish()
    }
}
