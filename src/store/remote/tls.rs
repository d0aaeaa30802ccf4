//! TLS. ureq's own cannot be given a verifier, and would not resume sessions across connections.

use std::io::{Read, Write};
use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{WebPkiServerVerifier, verify_server_name};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{
    CertificateError, ClientConfig, ClientConnection, DigitallySignedStruct, RootCertStore,
    SignatureScheme, StreamOwned,
};
use ureq::Error;
use ureq::unversioned::transport::{
    Buffers, ConnectionDetails, Connector, Either, LazyBuffers, NextTimeout, Transport,
    TransportAdapter,
};

use super::Failure;

/// The settings for servers that `roots` vouch for.
pub(super) fn config(roots: Vec<CertificateDer<'static>>) -> Result<ClientConfig, Failure> {
    let unusable = |error: &dyn std::error::Error| Failure::setup(format!("TLS failed: {error}"));
    #[allow(deprecated, reason = "the other provider takes minutes to compile")]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let mut store = RootCertStore::empty();
    store.add_parsable_certificates(roots.iter().cloned());
    let usual = WebPkiServerVerifier::builder_with_provider(store.into(), provider.clone());
    let usual = usual.build().map_err(|error| unusable(&error))?;
    Ok(ClientConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .map_err(|error| unusable(&error))?
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(Verifier { usual, roots }))
        .with_no_client_auth())
}

/// Verifies as rustls does, and also accepts a server whose own certificate is one of the roots.
///
/// `openssl req -x509` marks a self-signed certificate as an authority, which rustls refuses in
/// a server and curl does not.
#[derive(Debug)]
struct Verifier {
    usual: Arc<WebPkiServerVerifier>,
    roots: Vec<CertificateDer<'static>>,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        own: &CertificateDer<'_>,
        chain: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        match self.usual.verify_server_cert(own, chain, name, ocsp, now) {
            // This error comes only after the certificate's dates have passed their check.
            Err(rustls::Error::InvalidCertificate(CertificateError::Other(error)))
                if error.0.downcast_ref() == Some(&webpki::Error::CaUsedAsEndEntity) =>
            {
                if !self.roots.iter().any(|root| root == own) {
                    return Err(CertificateError::UnknownIssuer.into());
                }
                verify_own_name(own, name).map(|()| ServerCertVerified::assertion())
            }
            verdict => verdict,
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        own: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        self.usual.verify_tls12_signature(message, own, signature)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        own: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        self.usual.verify_tls13_signature(message, own, signature)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.usual.supported_verify_schemes()
    }
}

/// As in curl, a certificate that lists no names counts for its subject's common name.
fn verify_own_name(own: &CertificateDer, name: &ServerName) -> Result<(), rustls::Error> {
    match verify_server_name(&ParsedCertificate::try_from(own)?, name) {
        Err(rustls::Error::InvalidCertificate(CertificateError::NotValidForNameContext {
            presented,
            ..
        })) if presented.is_empty() && has_common_name(own, &name.to_str()) => Ok(()),
        verdict => verdict,
    }
}

fn has_common_name(own: &CertificateDer, name: &str) -> bool {
    /// The identifier 2.5.4.3 in DER. The string's type, its length and its text follow.
    const COMMON_NAME: &[u8] = b"\x06\x03\x55\x04\x03";
    webpki::EndEntityCert::try_from(own).is_ok_and(|own| {
        memchr::memmem::find_iter(own.subject(), COMMON_NAME).any(|at| {
            let [_, length, rest @ ..] = &own.subject()[at + COMMON_NAME.len()..] else {
                return false;
            };
            let text = rest.get(..usize::from(*length));
            text.is_some_and(|text| text.eq_ignore_ascii_case(name.as_bytes()))
        })
    })
}

/// Wraps the connection to an `https` address.
#[derive(Debug)]
pub(super) struct Tls(pub Option<Arc<ClientConfig>>);

pub(super) struct Encrypted {
    buffers: LazyBuffers,
    stream: StreamOwned<ClientConnection, TransportAdapter>,
}

impl<In: Transport> Connector<In> for Tls {
    type Out = Either<In, Encrypted>;

    fn connect(
        &self,
        details: &ConnectionDetails,
        inner: Option<In>,
    ) -> Result<Option<Self::Out>, Error> {
        let Some(inner) = inner else { return Ok(None) };
        // ureq refuses an `https` connection that is left plain.
        let Some(config) = self.0.clone().filter(|_| details.needs_tls()) else {
            return Ok(Some(Either::A(inner)));
        };
        let host = details.uri.host().unwrap_or_default();
        let name = ServerName::try_from(host.trim_matches(['[', ']']).to_owned());
        let connection = ClientConnection::new(config, name.map_err(|_| Error::HostNotFound)?)?;
        let socket = TransportAdapter::new(inner.boxed(), details.current_time.clone());
        let sizes = details.config;
        // The handshake is made with the first request.
        Ok(Some(Either::B(Encrypted {
            buffers: LazyBuffers::new(sizes.input_buffer_size(), sizes.output_buffer_size()),
            stream: StreamOwned::new(connection, socket),
        })))
    }
}

impl Transport for Encrypted {
    fn transmit_output(&mut self, amount: usize, timeout: NextTimeout) -> Result<(), Error> {
        self.stream.sock.set_timeout(timeout);
        self.stream.write_all(&self.buffers.output()[..amount])?;
        Ok(self.stream.flush()?)
    }

    fn await_input(&mut self, timeout: NextTimeout) -> Result<bool, Error> {
        self.stream.sock.set_timeout(timeout);
        let amount = self.stream.read(self.buffers.input_append_buf())?;
        self.buffers.input_appended(amount);
        Ok(amount > 0)
    }

    fn buffers(&mut self) -> &mut dyn Buffers {
        &mut self.buffers
    }

    fn is_open(&mut self) -> bool {
        self.stream.sock.get_mut().is_open()
    }

    fn is_tls(&self) -> bool {
        true
    }
}

impl std::fmt::Debug for Encrypted {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Encrypted").finish_non_exhaustive()
    }
}
