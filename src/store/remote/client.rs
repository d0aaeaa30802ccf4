//! One HTTP exchange, bounded in time and size.

use std::io::Read;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};
use std::time::Instant;

use base64::Engine as _;
use percent_encoding::percent_decode_str;
use ureq::http::{self, Method, header};
use ureq::tls::{RootCerts, TlsConfig};
use ureq::unversioned::transport::{Connector, DefaultConnector};
use ureq::{Agent, AsSendBody};
use url::{Position, Url};

use super::authorities::Authorities;
use super::message::{Answer, Request, SMALL_ANSWER};
use super::proxy::Proxy;
use super::transport::{Forwarding, Lookup};
use super::{Failure, FailureKind, TimeLimit, variable};

const MAX_REDIRECTS: usize = 5;

#[derive(Default)]
pub(super) struct Client {
    /// A file that replaces all other certificate authorities.
    authorities: Option<PathBuf>,
    plain: OnceLock<Agent>,
    /// With the origin of its authorities, which take milliseconds to read.
    secure: OnceLock<Result<(Agent, String), Failure>>,
}

impl Client {
    #[cfg(feature = "s3")]
    pub fn trusting(authorities: Option<PathBuf>) -> Self {
        Self {
            authorities,
            ..Self::default()
        }
    }

    /// The way to `server`, for a person: the proxy, and the authorities if it has TLS.
    pub fn describe(&self, server: &Url) -> Result<Vec<String>, Failure> {
        let proxy = Proxy::choose(server, &variable)?;
        let ignores_one = server.scheme() == "http" && variable("HTTP_PROXY").is_some();
        let mut facts = vec![match &proxy {
            Some(proxy) => format!("requests go through {proxy}"),
            None if ignores_one && variable("http_proxy").is_none() => {
                "no proxy is used: as in curl, HTTP_PROXY counts only in lower case".into()
            }
            None => "no proxy is used".into(),
        }];
        if has_tls(server, proxy.as_ref()) {
            facts.push(format!("certificate authorities: {}", self.secure()?.1));
        }
        Ok(facts)
    }

    /// Sends a GET, and follows its redirects.
    pub fn follow(&self, mut request: Request, time_limit: TimeLimit) -> Result<Answer, Failure> {
        for _ in 0..=MAX_REDIRECTS {
            let answer = self.send(&request, time_limit)?;
            let location = answer
                .header("location")
                .filter(|_| answer.status.is_redirection());
            let Some(location) = location else {
                return Ok(answer);
            };
            let Ok(mut next) = request.url.join(location) else {
                break;
            };
            if next.scheme() != "https" && next.scheme() != request.url.scheme() {
                return Err(Failure::setup(
                    "the server redirects to a less safe protocol",
                ));
            }
            // A password is for one server, and goes nowhere else.
            if next.origin() == request.url.origin() {
                let _ = next.set_username(request.url.username());
                let _ = next.set_password(request.url.password());
            }
            request.url = next;
        }
        Err(Failure::setup("the server's redirects lead nowhere"))
    }

    pub fn send(&self, request: &Request, time_limit: TimeLimit) -> Result<Answer, Failure> {
        let proxy = match request.may_use_proxy {
            true => Proxy::choose(&request.url, &variable)?,
            false => None,
        };
        let answer = self.exchange(request, proxy.as_ref(), time_limit);
        let answer = answer.and_then(|answer| match answer.status.as_u16() {
            407 => Err(answer.failure()),
            _ => Ok(answer),
        });
        answer.map_err(|failure| match &proxy {
            Some(proxy) => failure.noting(&format!("through {proxy}")),
            None => failure,
        })
    }

    fn exchange(
        &self,
        request: &Request,
        proxy: Option<&Proxy>,
        time_limit: TimeLimit,
    ) -> Result<Answer, Failure> {
        let agent = match has_tls(&request.url, proxy) {
            true => &self.secure()?.0,
            false => self
                .plain
                .get_or_init(|| agent(RootCerts::new_with_certs(&[]))),
        };
        let forwarder = proxy.filter(|proxy| proxy.forwards(&request.url));
        let tunnel = proxy.filter(|_| forwarder.is_none());
        let tunnel = tunnel.map(|proxy| ureq::Proxy::new(proxy.url.as_str()));
        let mut head = head(request, forwarder);
        // In an app, a connection that stayed open could be shared with a forked child, or be closed
        // by the app and its number given to a file.
        if time_limit != TimeLimit::Bulk || forwarder.is_some() {
            head = head.header(header::CONNECTION, "close");
        }

        let (mut nothing, mut body) = ((), request.body);
        let body = match request.method {
            Method::GET => nothing.as_body(),
            _ => body.as_body(),
        };
        let config = agent.configure_request(head.body(body).map_err(ureq::Error::from)?);
        let config = config.proxy(tunnel.transpose()?);
        // The system may still be sending a body that it has taken from us.
        let (wait, long_wait) = (
            Some(time_limit.time_for(0)?),
            Some(time_limit.time_for(request.body.len())?),
        );
        let config = match time_limit {
            TimeLimit::Until(_) => config.timeout_global(wait),
            TimeLimit::Bulk => config
                .timeout_resolve(wait)
                .timeout_connect(wait)
                .timeout_send_request(wait)
                .timeout_send_body(long_wait)
                .timeout_recv_response(long_wait)
                .timeout_per_read(long_wait),
        };
        let (head, body) = agent.run(config.build())?.into_parts();
        let body = match head.status.is_success() {
            true => read_body(body, request.limit, time_limit)?,
            false => read_body(body, SMALL_ANSWER, time_limit).unwrap_or_default(),
        };
        Ok(Answer {
            status: head.status,
            headers: head.headers,
            body,
        })
    }

    fn secure(&self) -> Result<&(Agent, String), Failure> {
        let make = || {
            let Authorities { roots, origin } = Authorities::load(self.authorities.as_deref())?;
            Ok((agent(roots), origin))
        };
        // Made outside the cell's lock, in case the app forks meanwhile.
        if self.secure.get().is_none() {
            let _ = self.secure.set(make());
        }
        self.secure
            .get_or_init(make)
            .as_ref()
            .map_err(Failure::clone)
    }
}

fn has_tls(server: &Url, proxy: Option<&Proxy>) -> bool {
    server.scheme() == "https" || proxy.is_some_and(|proxy| proxy.url.scheme() == "https")
}

fn agent(roots: RootCerts) -> Agent {
    #[allow(deprecated, reason = "the other provider takes minutes to compile")]
    let provider = rustls::crypto::ring::default_provider();
    let tls = TlsConfig::builder()
        .unversioned_rustls_crypto_provider(Arc::new(provider))
        .root_certs(roots);
    let config = Agent::config_builder()
        .tls_config(tls.build())
        .http_status_as_error(false)
        .max_redirects(0)
        .max_idle_connections(64)
        .max_idle_connections_per_host(64)
        .user_agent(concat!("clstash/", env!("CARGO_PKG_VERSION")));
    Agent::with_parts(
        config.build(),
        DefaultConnector::new().chain(Forwarding),
        Lookup,
    )
}

/// The credentials in URLs move into headers.
fn head(request: &Request, forwarder: Option<&Proxy>) -> http::request::Builder {
    let up_to = |url: &Url, end| format!("{}://{}", url.scheme(), &url[Position::BeforeHost..end]);
    let mut headers = request.headers.clone();
    let mut target = up_to(&request.url, Position::AfterQuery);
    headers.extend(basic(&request.url).map(|value| ("authorization", value)));
    if let Some(Proxy { url, .. }) = forwarder {
        target = format!("{}/{target}", up_to(url, Position::AfterPort));
        headers.push((
            "host",
            request.url[Position::BeforeHost..Position::AfterPort].into(),
        ));
        headers.extend(basic(url).map(|value| ("proxy-authorization", value)));
    }
    let head = http::Request::builder().method(&request.method).uri(target);
    (headers.into_iter()).fold(head, |head, (name, value)| head.header(name, value))
}

fn basic(url: &Url) -> Option<String> {
    let credentials = format!("{}:{}", url.username(), url.password().unwrap_or_default());
    let decoded: Vec<u8> = percent_decode_str(&credentials).collect();
    (credentials != ":")
        .then(|| format!("Basic {}", base64::prelude::BASE64_STANDARD.encode(decoded)))
}

fn read_body(body: ureq::Body, limit: u64, time_limit: TimeLimit) -> Result<Vec<u8>, Failure> {
    let oversized = || {
        let text = format!(
            "the answer is larger than the limit of {}",
            bytesize::ByteSize(limit)
        );
        Failure::new(FailureKind::Oversized, text)
    };
    let too_slow = || Failure::new(FailureKind::Passing, "the transfer was too slow");
    let announced = body.content_length().unwrap_or(0);
    if announced > limit {
        return Err(oversized());
    }
    let (started, mut reader) = (Instant::now(), body.into_reader());
    let mut bytes = Vec::with_capacity(announced as usize);
    // On the heap: this may be an app's thread, with a small stack.
    let mut buffer = vec![0; 16 << 10];
    loop {
        match reader.read(&mut buffer).map_err(ureq::Error::from) {
            Ok(0) => return Ok(bytes),
            Ok(count) => bytes.extend_from_slice(&buffer[..count]),
            Err(ureq::Error::Timeout(_)) if time_limit != TimeLimit::Bulk => {
                return Err(too_slow().noting("`clstash pull` waits for large entries"));
            }
            Err(error) => return Err(error.into()),
        }
        if bytes.len() as u64 > limit {
            return Err(oversized());
        }
        let is_partial = bytes.len() as u64 != announced;
        if time_limit == TimeLimit::Bulk
            && is_partial
            && started.elapsed() > time_limit.time_for(bytes.len())?
        {
            return Err(too_slow());
        }
    }
}
