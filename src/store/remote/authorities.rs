//! The certificate authorities that vouch for a server.

use std::path::Path;

use rustls::pki_types::CertificateDer;
use rustls_native_certs::{load_certs_from_paths, load_native_certs};

use super::Failure;

pub(super) struct Authorities {
    pub roots: Vec<CertificateDer<'static>>,
    /// For a person: how many, and from where.
    pub origin: String,
}

impl Authorities {
    /// Those in `file` alone. Without one, those that `SSL_CERT_FILE` and `SSL_CERT_DIR` name, as
    /// in OpenSSL. Without those, the system's and Mozilla's, since a bare container has none.
    pub fn load(file: Option<&Path>) -> Result<Self, Failure> {
        let [named_file, folders] = ["SSL_CERT_FILE", "SSL_CERT_DIR"].map(super::variable);
        let named = [("SSL_CERT_FILE", &named_file), ("SSL_CERT_DIR", &folders)]
            .map(|(name, value)| Some(format!("{name} ({})", value.as_ref()?)));
        let named = Vec::from_iter(named.into_iter().flatten()).join(" and ");
        let (found, place) = match file {
            Some(file) => (
                load_certs_from_paths(Some(file), None),
                file.display().to_string(),
            ),
            None if named.is_empty() => (load_native_certs(), named),
            None => {
                let mut found = load_certs_from_paths(named_file.as_ref().map(Path::new), None);
                for folder in folders.iter().flat_map(std::env::split_paths) {
                    let more = load_certs_from_paths(None, Some(&folder));
                    found.certs.extend(more.certs);
                    found.errors.extend(more.errors);
                }
                (found, named)
            }
        };
        let count = found.certs.len();
        if place.is_empty() {
            let mozilla = webpki_root_certs::TLS_SERVER_ROOT_CERTS;
            return Ok(Self {
                roots: [&found.certs[..], mozilla].concat(),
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
            roots: found.certs,
            origin: format!("{count} from {place}"),
        })
    }
}
