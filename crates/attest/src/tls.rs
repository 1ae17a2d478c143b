//! The mutual TLS 1.3 handshake, with raw Ed25519 keys and no resumption.
//!
//! TLS ends with its handshake. Its exporter keys the link's own frames, so that bytes that are ciphertext
//! already can travel between them on the same socket.

mod session;
#[cfg(test)]
mod tests;
mod verifier;

use std::net::TcpStream;
use std::sync::Arc;

use rustls::client::{AlwaysResolvesClientRawPublicKeys, Resumption};
use rustls::pki_types::PrivatePkcs8KeyDer;
use rustls::server::{AlwaysResolvesServerRawPublicKeys, NoServerSessionStorage};
use rustls::sign::CertifiedKey;
use rustls::{
    AlertDescription, ClientConfig, ClientConnection, Connection, ServerConfig, ServerConnection,
    crypto, version,
};
use zeroize::Zeroizing;

pub(crate) use self::session::Session;
use self::verifier::RawKeyVerifier;
use crate::keys::{PublicKey, SecretKey};
use crate::socket::{self, DEFAULT_TIMEOUT};
use crate::{Error, LinkReader, LinkWriter};

/// The DER that comes before the 32 bytes of an Ed25519 key, from RFC 8410.
const SECRET_PREFIX: &[u8] = b"\x30\x2e\x02\x01\x00\x30\x05\x06\x03\x2b\x65\x70\x04\x22\x04\x20";
const PUBLIC_PREFIX: &[u8] = b"\x30\x2a\x30\x05\x06\x03\x2b\x65\x70\x03\x21\x00";
const MAX_RECORDS: usize = 16;
const MAX_RECORD_BYTES: usize = (16 << 10) + 256;

/// The protocol that follows the handshake. Its ALPN name carries its version.
#[derive(Clone, Copy)]
pub(crate) enum Service {
    Authority,
    Link,
}

pub(crate) struct Tls {
    client: Arc<ClientConfig>,
    server: Arc<ServerConfig>,
}

impl Tls {
    pub(crate) fn new(key: &SecretKey, service: Service) -> Result<Self, Error> {
        #[allow(
            deprecated,
            reason = "it has no post-quantum key exchange, which an emulator can do without"
        )]
        let provider = Arc::new(crypto::ring::default_provider());
        let secret = Zeroizing::new([SECRET_PREFIX, &key.0].concat());
        let signer = crypto::ring::sign::any_eddsa_type(&PrivatePkcs8KeyDer::from(&secret[..]))
            .map_err(failed)?;
        let own = Arc::new(CertifiedKey::new(
            vec![[PUBLIC_PREFIX, &key.public()?.0].concat().into()],
            signer,
        ));
        let verifier = Arc::new(RawKeyVerifier(provider.signature_verification_algorithms));
        let name = match service {
            Service::Authority => "sealmem-authority/2",
            Service::Link => "sealmem-link/2",
        };
        let mut client = ClientConfig::builder_with_provider(provider.clone())
            .with_protocol_versions(&[&version::TLS13])
            .map_err(failed)?
            .dangerous()
            .with_custom_certificate_verifier(verifier.clone())
            .with_client_cert_resolver(Arc::new(AlwaysResolvesClientRawPublicKeys::new(
                own.clone(),
            )));
        client.resumption = Resumption::disabled();
        client.alpn_protocols = vec![name.into()];
        let mut server = ServerConfig::builder_with_provider(provider)
            .with_protocol_versions(&[&version::TLS13])
            .map_err(failed)?
            .with_client_cert_verifier(verifier)
            .with_cert_resolver(Arc::new(AlwaysResolvesServerRawPublicKeys::new(own)));
        server.session_storage = Arc::new(NoServerSessionStorage {});
        server.send_tls13_tickets = 0;
        server.alpn_protocols = vec![name.into()];
        Ok(Self { client: client.into(), server: server.into() })
    }

    /// Runs the client's side of the handshake. `stream` must have its timeout already.
    pub(crate) fn initiate(&self, stream: TcpStream) -> Result<Session, Error> {
        let name = stream.peer_addr()?.ip().into();
        establish(ClientConnection::new(self.client.clone(), name).map_err(failed)?.into(), stream)
    }

    pub(crate) fn accept(&self, stream: TcpStream) -> Result<Session, Error> {
        socket::set_timeout(&stream, DEFAULT_TIMEOUT)?;
        establish(ServerConnection::new(self.server.clone()).map_err(failed)?.into(), stream)
    }
}

fn establish(mut tls: Connection, mut stream: TcpStream) -> Result<Session, Error> {
    stream.set_nodelay(true)?;
    run_handshake(&mut tls, &mut stream)?;
    let key = tls
        .peer_certificates()
        .and_then(|keys| keys.first()?.strip_prefix(PUBLIC_PREFIX)?.try_into().ok());
    let peer_key = PublicKey(key.filter(|_| tls.alpn_protocol().is_some()).ok_or_else(not_ours)?);
    let export = |label: &str| {
        tls.export_keying_material([0; 32], label.as_bytes(), None)
            .map(Zeroizing::new)
            .map_err(failed)
    };
    let up = export("EXPORTER-sealmem-initiator")?;
    let down = export("EXPORTER-sealmem-responder")?;
    let (sending, receiving) =
        if matches!(tls, Connection::Client(_)) { (up, down) } else { (down, up) };
    Ok(Session {
        peer_key,
        binding: *export("EXPORTER-sealmem-binding")?,
        reader: LinkReader::new(stream.try_clone()?, &receiving),
        writer: LinkWriter::new(stream, &sending),
    })
}

/// Completes the TLS handshake. It reads one record at a time, or rustls would swallow the first frames of the link.
fn run_handshake(tls: &mut Connection, stream: &mut TcpStream) -> Result<(), Error> {
    for _ in 0..MAX_RECORDS {
        while tls.wants_write() {
            tls.write_tls(stream)?;
        }
        if !tls.is_handshaking() {
            return Ok(());
        }
        let record = read_record(stream)?;
        let mut rest = &record[..];
        while !rest.is_empty() && tls.read_tls(&mut rest)? > 0 {
            if let Err(error) = tls.process_new_packets() {
                // The alert tells the peer why.
                let _ = tls.write_tls(stream);
                return Err(failed(error));
            }
        }
    }
    Err(not_ours())
}

fn read_record(stream: &mut TcpStream) -> Result<Vec<u8>, Error> {
    let mut header = [0; 5];
    socket::fill(stream, &mut header, DEFAULT_TIMEOUT)?;
    let length = usize::from(u16::from_be_bytes([header[3], header[4]]));
    if !matches!(header, [20..=23, 3, ..]) || length > MAX_RECORD_BYTES {
        return Err(not_ours());
    }
    let mut record = header.to_vec();
    record.resize(header.len() + length, 0);
    socket::fill(stream, &mut record[header.len()..], DEFAULT_TIMEOUT)?;
    Ok(record)
}

fn not_ours() -> Error {
    Error::Handshake("the other side does not speak this protocol".to_owned())
}

fn failed(error: rustls::Error) -> Error {
    match error {
        rustls::Error::NoApplicationProtocol
        | rustls::Error::AlertReceived(AlertDescription::NoApplicationProtocol) => {
            Error::Handshake(
                "the versions differ, or an authority was taken for a node or a node for one; use the same sealmem on both ends, and check the address"
                    .to_owned(),
            )
        }
        _ => Error::Handshake(error.to_string()),
    }
}
