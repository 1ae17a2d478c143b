//! The authority, which admits nodes and numbers them.

pub(crate) mod file;
pub(crate) mod list;

use std::fmt;
use std::net::{SocketAddr, TcpStream};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use sealmem_files::{LockFile, OutputFolder};

use self::file::AuthorityFile;
use self::list::{ALLOWED, REVOKED};
use crate::enrolment::{Admission, Answer, Application, Presentation};
use crate::evidence::{Certificate, Credential, Quote, Report, Role};
use crate::keys::{PublicKey, SecretKey};
use crate::tls::{Service, Session, Tls};
use crate::{Error, Identity, Machine, MachineId, Measurement, Peer, Refusal, Server, files};

/// It checks each node's machine and measurement, and gives it a node id that it never gives again.
///
/// Its folder has `authority.json`, its keys and the next id; `allowed.txt`, the measurements that it admits;
/// and `machine.json`, one [`Machine`] to start with. It makes whichever is missing. `revoked.txt` has the
/// machines that were [revoked](Self::revoke).
pub struct Authority {
    folder: PathBuf,
    key: SecretKey,
    manufacturer: PublicKey,
    state: Mutex<AuthorityFile>,
    allowed: Vec<[u8; 32]>,
    /// The folder's lock. Two authorities that ran from one folder would give out the same ids.
    _lock: LockFile,
}

impl Authority {
    /// The name of the machine's file in its folder.
    pub const MACHINE_FILE: &str = "machine.json";

    /// Takes up the state in `folder`, or starts anew there.
    ///
    /// # Errors
    /// If a file is malformed or cannot be written, or another authority has the folder.
    pub fn open(folder: impl AsRef<Path>) -> Result<Self, Error> {
        let folder = folder.as_ref().to_owned();
        let unwritable = |problem| files::unwritable(&folder, problem);
        let _made = OutputFolder::create(&folder).map_err(unwritable)?;
        let Some(lock) =
            LockFile::try_acquire(folder.join("authority.lock")).map_err(unwritable)?
        else {
            return Err(Error::InUse(folder));
        };
        let state = AuthorityFile::open(&folder)?;
        if !ALLOWED.exists(&folder) {
            ALLOWED.add(&folder, Measurement::default().0, "  # sealmem")?;
        }
        let allowed = ALLOWED.read(&folder)?;
        REVOKED.read(&folder)?;
        let path = folder.join(Self::MACHINE_FILE);
        if !path.exists() {
            state.manufacture()?.save(&path)?;
        } else if Machine::load(&path)?.0.authority != state.authority_key.public()?.0 {
            let problem = "another authority made it; delete it to get a new one".to_owned();
            return Err(Error::BadFile { path, problem });
        }
        let key = state.authority_key.clone();
        let manufacturer = state.manufacturer_key.public()?;
        Ok(Self { folder, key, manufacturer, state: state.into(), allowed, _lock: lock })
    }

    /// Makes another machine for the authority in `folder`, which may be running.
    ///
    /// # Errors
    /// If the folder holds none.
    pub fn manufacture(folder: impl AsRef<Path>) -> Result<Machine, Error> {
        AuthorityFile::read(folder.as_ref())?.manufacture()
    }

    /// Revokes a machine of the authority in `folder`, which may be running. That machine can enrol no more, and each node
    /// that enrols from now on refuses links with it.
    ///
    /// # Errors
    /// If the folder holds no authority, or its list is malformed or cannot be written.
    pub fn revoke(folder: impl AsRef<Path>, machine: MachineId) -> Result<(), Error> {
        let folder = folder.as_ref();
        AuthorityFile::read(folder)?;
        // Without the lock, one of two concurrent revocations would be lost.
        let lock = LockFile::try_acquire(folder.join("revoked.lock"));
        let lock = lock.map_err(|problem| files::unwritable(folder, problem))?;
        let _held = lock.ok_or_else(|| Error::InUse(folder.to_owned()))?;
        REVOKED.add(folder, machine.0, "")
    }

    /// The machine in its folder.
    ///
    /// # Errors
    /// As for [`Machine::load`].
    pub fn machine(&self) -> Result<Machine, Error> {
        Machine::load(self.folder.join(Self::MACHINE_FILE))
    }

    /// Adds to the allow-list, for good. A new one has only the default measurement.
    ///
    /// # Errors
    /// If its file cannot be written.
    pub fn allow(&mut self, measurement: Measurement) -> Result<(), Error> {
        ALLOWED.add(&self.folder, measurement.0, "")?;
        self.allowed.push(measurement.0);
        Ok(())
    }

    /// Serves at `address` until the server is dropped, and tells `on_caller` what came of each caller. Of a flood of
    /// failures it is told about ten a second.
    ///
    /// # Errors
    /// If it cannot listen there.
    pub fn serve(
        self,
        address: SocketAddr,
        on_caller: impl Fn(SocketAddr, Result<Peer, Error>) + Send + Sync + 'static,
    ) -> Result<Server, Error> {
        let tls = Tls::new(&self.key, Service::Authority)?;
        Server::start(address, move |stream| self.enrol(&tls, stream), on_caller)
    }

    fn enrol(&self, tls: &Tls, stream: TcpStream) -> Result<Peer, Error> {
        let mut session = tls.accept(stream)?;
        let Presentation { machine_key, certificate } = session.receive()?;
        if !self.manufacturer.has_signed(&Certificate(machine_key), &certificate) {
            return Err(session.refuse(Refusal::Machine));
        }
        let revoked = REVOKED.read(&self.folder);
        let revoked = revoked.inspect_err(|_| drop(session.refuse(Refusal::Unavailable)))?;
        if revoked.contains(&machine_key.0) {
            return Err(session.refuse(Refusal::Revoked));
        }
        session.send(&Answer::Ok(self.key.sign(&Report(machine_key))?))?;

        let Application { measurement, incarnation, quote } = session.receive()?;
        let node_key = session.peer_key;
        let due = Quote {
            measurement,
            node_key,
            incarnation,
            role: Role::Applicant,
            session: session.binding,
        };
        if !machine_key.has_signed(&due, &quote) {
            return Err(session.refuse(Refusal::Quote));
        } else if !self.allowed.contains(&measurement.0) {
            return Err(session.refuse(Refusal::Measurement));
        }
        let node_id = self.issue_node_id(&mut session)?;
        let identity = Identity { node_id, incarnation };
        let credential = Credential { identity, measurement, machine_key, node_key };
        session
            .send(&Answer::Ok(Admission { node_id, endorsement: self.key.sign(&credential)? }))?;
        session.send(&revoked)?;
        Ok(credential.peer())
    }

    fn issue_node_id(&self, session: &mut Session) -> Result<u64, Error> {
        let issued =
            self.state.lock().unwrap_or_else(PoisonError::into_inner).issue_node_id(&self.folder);
        issued.inspect_err(|_| drop(session.refuse(Refusal::Unavailable)))
    }
}

impl fmt::Debug for Authority {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Authority").field("folder", &self.folder).finish_non_exhaustive()
    }
}
