//! What the manufacturer, a machine and the authority each vouch for.

use serde::{Deserialize, Serialize};

use crate::keys::{PublicKey, Signature, Statement};
use crate::tls::Session;
use crate::wire::WireMeasurement;
use crate::{Identity, MachineId, Measurement, Peer, Refusal};

/// The manufacturer's statement that this is the key of a machine that it made.
#[derive(Serialize)]
pub(crate) struct Certificate(pub(crate) PublicKey);

/// The authority's statement that it has checked this machine's certificate.
#[derive(Serialize)]
pub(crate) struct Report(pub(crate) PublicKey);

/// A machine's statement that it runs this software, and that this node is at this end of this session. Only the
/// signature travels, so a verifier can fill in nothing but what it knows itself.
#[derive(Serialize)]
pub(crate) struct Quote {
    #[serde(with = "WireMeasurement")]
    pub(crate) measurement: Measurement,
    pub(crate) node_key: PublicKey,
    pub(crate) incarnation: [u8; 16],
    pub(crate) role: Role,
    pub(crate) session: [u8; 32],
}

#[derive(Clone, Copy, Serialize)]
pub(crate) enum Role {
    Applicant,
    Initiator,
    Responder,
}

/// The authority's statement that it admitted this node.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Credential {
    pub(crate) identity: Identity,
    #[serde(with = "WireMeasurement")]
    pub(crate) measurement: Measurement,
    pub(crate) machine_key: PublicKey,
    pub(crate) node_key: PublicKey,
}

/// What each end of a link shows the other.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Evidence {
    pub(crate) credential: Credential,
    pub(crate) endorsement: Signature,
    pub(crate) quote: Signature,
}

impl Credential {
    pub(crate) fn peer(&self) -> Peer {
        let Self { identity, measurement, machine_key, .. } = *self;
        Peer { identity, measurement, machine: MachineId(machine_key.0) }
    }

    pub(crate) fn quote(&self, role: Role, session: &Session) -> Quote {
        let Self { identity, measurement, .. } = *self;
        Quote {
            measurement,
            node_key: self.node_key,
            incarnation: identity.incarnation,
            role,
            session: session.binding,
        }
    }
}

impl Evidence {
    /// Verifies the evidence, and returns the peer that holds the other end of `session` in `role`.
    pub(crate) fn check(
        &self,
        authority: PublicKey,
        role: Role,
        session: &Session,
    ) -> Result<Peer, Refusal> {
        let Self { credential, endorsement, quote } = self;
        if !authority.has_signed(credential, endorsement) || credential.node_key != session.peer_key
        {
            Err(Refusal::Credential)
        } else if !credential.machine_key.has_signed(&credential.quote(role, session), quote) {
            Err(Refusal::Quote)
        } else {
            Ok(credential.peer())
        }
    }
}

impl Statement for Certificate {
    const CONTEXT: &str = "sealmem certificate 1";
}

impl Statement for Report {
    const CONTEXT: &str = "sealmem report 1";
}

impl Statement for Quote {
    const CONTEXT: &str = "sealmem quote 1";
}

impl Statement for Credential {
    const CONTEXT: &str = "sealmem credential 1";
}
