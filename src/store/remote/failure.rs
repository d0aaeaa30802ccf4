//! What went wrong with a server, in words that hold no secret.

use std::io;
use std::time::Duration;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum FailureKind {
    /// The same request may work if it is made again.
    Passing,
    /// The same, but making it again could cost as long a wait.
    TimedOut,
    /// The server is well, but a build has no time to spend on it just now.
    NotAsked,
    /// The server asks for fewer requests.
    Throttled,
    /// This request is refused, though others may not be: stores answer 403 for an absent object
    /// to a reader who may not list.
    Forbidden,
    /// The answer is past the size limit.
    Oversized,
    /// Nothing will work until someone changes a setting.
    Lasting,
}

#[derive(Clone, Debug, thiserror::Error)]
#[error("{text}")]
pub(crate) struct Failure {
    pub kind: FailureKind,
    /// How long the server asked to be left alone.
    pub retry_after: Option<Duration>,
    text: String,
}

impl Failure {
    pub fn new(kind: FailureKind, text: impl Into<String>) -> Self {
        Self {
            kind,
            retry_after: None,
            text: text.into(),
        }
    }

    pub(super) fn setup(text: impl Into<String>) -> Self {
        Self::new(FailureKind::Lasting, text)
    }

    pub(super) fn timeout() -> Self {
        Self::new(FailureKind::TimedOut, "the server did not answer in time")
    }

    pub(super) fn of_status(status: ureq::http::StatusCode) -> Self {
        let kind = match status.as_u16() {
            403 => FailureKind::Forbidden,
            429 | 503 => FailureKind::Throttled,
            408 | 500 | 502 | 504 => FailureKind::Passing,
            _ => FailureKind::Lasting,
        };
        Self::new(kind, format!("the server answered {status}"))
    }

    /// Whether requests for other objects are bound to fail too.
    pub fn is_outage(&self) -> bool {
        !matches!(self.kind, FailureKind::Forbidden | FailureKind::Oversized)
    }

    /// A server that will not be written to can still be read.
    pub fn of_writing(mut self) -> Self {
        if self.kind == FailureKind::Lasting {
            self.kind = FailureKind::Forbidden;
        }
        self
    }

    /// No request can work without credentials, so a refusal of them concerns every object.
    #[cfg(feature = "s3")]
    pub(super) fn signing_in_with(mut self, source: &dyn std::fmt::Display) -> Self {
        if !self.is_outage() {
            self.kind = FailureKind::Lasting;
        }
        self.text = format!("cannot sign in with {source}: {}", self.text);
        self
    }

    pub fn noting(mut self, note: &str) -> Self {
        self.text = format!("{} ({note})", self.text);
        self
    }
}

impl From<ureq::Error> for Failure {
    /// Only messages that cannot quote a URL are passed on: a URL may hold credentials.
    fn from(error: ureq::Error) -> Self {
        use ureq::Error;
        let passing = |text: &str| Self::new(FailureKind::Passing, text);
        let tls = |error: &rustls::Error| {
            let failure = Self::setup(format!("TLS failed: {error}"));
            match error {
                rustls::Error::InvalidCertificate(rustls::CertificateError::UnknownIssuer) => {
                    failure.noting(
                        "add its authority to the system's store, or name it in SSL_CERT_FILE",
                    )
                }
                _ => failure,
            }
        };
        match error {
            Error::Timeout(_) => Self::timeout(),
            Error::Io(error) => match error.get_ref().and_then(|inner| inner.downcast_ref()) {
                Some(error) => tls(error),
                None => passing(&error.to_string()),
            },
            Error::Rustls(error) => tls(&error),
            Error::HostNotFound => passing("the host was not found"),
            Error::ConnectProxyFailed(why) if why.contains("407") => {
                Self::setup("the proxy answered 407: it wants a user and password, or others")
            }
            Error::ConnectProxyFailed(why) => passing(&format!("no tunnel was opened: {why}")),
            Error::Http(_) | Error::InvalidProxyUrl => {
                Self::setup("an address or a token holds characters that HTTP does not allow")
            }
            _ => passing("the server's answer is not valid HTTP"),
        }
    }
}

impl From<Failure> for io::Error {
    fn from(failure: Failure) -> Self {
        Self::other(failure)
    }
}
