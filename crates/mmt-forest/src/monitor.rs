//! The monitor: the only software that configures the forest.

mod enclave;
mod handle;
mod region;

use std::collections::BTreeMap;
use std::fmt;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;

pub use self::enclave::Enclave;
pub(crate) use self::enclave::Tenant;
pub use self::handle::{Object, ObjectId, Writable};
pub(crate) use self::region::{Region, Sealed};
use crate::attest::{Identity, Measurement, Node};
use crate::protocol::Ledger;
use crate::{Error, Forest, ForestConfig};

/// The trusted firmware of one node. It runs [enclaves](Enclave), gives each [object](Object) one owner, and
/// remembers every transfer that is open. None of that reaches a disk. A clone is the same monitor.
#[derive(Clone)]
pub struct Monitor(pub(crate) Arc<Core>);

pub(crate) struct Core {
    pub(crate) node: Node,
    pub(crate) forest: Arc<Forest>,
    pub(crate) ledger: Mutex<Ledger<Identity>>,
    registry: Mutex<Registry>,
}

#[derive(Default)]
struct Registry {
    last_number: u64,
    enclaves: BTreeMap<u64, Measurement>,
    /// Each object, with the number of the enclave that owns it.
    objects: BTreeMap<ObjectId, (u64, Weak<Region>)>,
}

impl Monitor {
    /// Takes charge of `node`. A node can have one monitor in its life, since a second would not know what the
    /// first had promised.
    ///
    /// # Errors
    /// If the sizes are impossible, or the node has had a monitor.
    pub fn new(node: Node, config: ForestConfig) -> Result<Self, Error> {
        let forest = Arc::new(Forest::new(node.identity().node_id(), config)?);
        if !node.claim() {
            return Err(Error::Config(format!(
                "{} has had a monitor; enrol another node",
                node.identity()
            )));
        }
        let ledger = Ledger::new(node.identity()).into();
        Ok(Self(Arc::new(Core { node, forest, ledger, registry: Mutex::default() })))
    }

    /// Its node.
    pub fn node(&self) -> &Node {
        &self.0.node
    }

    /// Its physical memory.
    pub fn forest(&self) -> &Forest {
        &self.0.forest
    }

    /// Starts an enclave that runs the software of `measurement`. The monitor vouches for that to its peers.
    pub fn launch(&self, measurement: Measurement) -> Enclave {
        let mut registry = self.0.registry.lock();
        let number = registry.next_number();
        registry.enclaves.insert(number, measurement);
        Enclave(Tenant { monitor: self.clone(), number, measurement })
    }

    /// What each running enclave runs, oldest first.
    pub fn enclaves(&self) -> Vec<Measurement> {
        self.0.registry.lock().enclaves.values().copied().collect()
    }

    /// Takes an object from its owner, erases its keys and frees its memory. Its handle then gives
    /// [`Error::Revoked`]. What has left for another node cannot be called back.
    ///
    /// # Errors
    /// If this monitor has no such object.
    pub fn revoke(&self, id: ObjectId) -> Result<(), Error> {
        let entry = self.0.registry.lock().objects.remove(&id);
        let region = entry.and_then(|(_, region)| region.upgrade()).ok_or(Error::Revoked)?;
        region.revoke();
        Ok(())
    }
}

impl Registry {
    fn next_number(&mut self) -> u64 {
        self.last_number += 1;
        self.last_number
    }
}

impl fmt::Debug for Monitor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Monitor")
            .field("node", self.node())
            .field("forest", self.forest())
            .finish_non_exhaustive()
    }
}
