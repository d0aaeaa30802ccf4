//! The certificate authorities that vouch for a server.

use std::path::Path;

use rustls::pki_types::CertificateDer;
use rustls_native_certs::{load_certs_from_paths, load_native_certs};
use ureq::tls::{Certificate, RootCerts};

use super::Failure;

pub(super) struct Authorities {
    pub roots: RootCerts,
    /// For a person: how many, and from where.
    pub origin: String,
}

impl Authorities {
    /// Those in `file` alone. Without one, those that `SSL_CERT_FILE` and `SSL_CERT_DIR` name, as
    /// in OpenSSL. Without those, the system's and Mozilla's, since a bare container has none.
    pub fn load(file: Option<&Path>) -> Result<Self, Failure> {
        let named = ["SSL_CERT_FILE", "SSL_CERT_DIR"]
            .map(|name| Some(format!("{name} ({})", super::variable(name)?)));
        let (found, place) = match file {
            Some(file) => (
                load_certs_from_paths(Some(file), None),
                file.display().to_string(),
            ),
            None => (
                load_native_certs(),
                Vec::from_iter(named.into_iter().flatten()).join(" and "),
            ),
        };
        let count = found.certs.len();
        let own = |der: &CertificateDer| Certificate::from_der(der).to_owned();
        let found_roots = found.certs.iter().map(own);
        if place.is_empty() {
            let mozilla = webpki_root_certs::TLS_SERVER_ROOT_CERTS;
            let built_in = mozilla.iter().map(|der| Certificate::from_der(der));
            return Ok(Self {
                roots: found_roots.chain(built_in).into(),
                origin: format!(
                    "{count} from the system's store, and {} built in",
                    mozilla.len()
                ),
            });
        }
        if count == 0 {
            let why = found.errors.first().map(ToString::to_string);
            let why = why.unwrap_or_else(|| "no PEM certificate is there".into());
            return Err(Failure::setup(format!(
                "certificate authorities in {place}: {why}"
            )));
        }
        Ok(Self {
            roots: found_roots.into(),
            origin: format!("{count} from {place}"),
        })
    }
}
