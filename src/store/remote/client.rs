//! HTTP requests, with their proxies, passwords and redirects.

use std::path::PathBuf;
use std::sync::OnceLock;

use base64::Engine as _;
use percent_encoding::percent_decode_str;
use ureq::http::{self, header};
use url::{Position, Url};

use super::authorities::Authorities;
use super::connections::Connections;
use super::message::{Answer, Request};
use super::proxy::Proxy;
use super::{Failure, TimeLimit, tls, variable};

const MAX_REDIRECTS: usize = 5;

#[derive(Default)]
pub(super) struct Client {
    /// A file that replaces all other certificate authorities.
    authorities: Option<PathBuf>,
    plain: OnceLock<Connections>,
    /// With the origin of its authorities, which take milliseconds to read.
    secure: OnceLock<Result<(Connections, String), Failure>>,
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
        let connections = match has_tls(&request.url, proxy) {
            true => &self.secure()?.0,
            false => self.plain.get_or_init(|| Connections::new(None)),
        };
        let forwarder = proxy.filter(|proxy| proxy.forwards(&request.url));
        let tunnel = proxy.filter(|_| forwarder.is_none());
        let tunnel = tunnel.map(|proxy| ureq::Proxy::new(proxy.url.as_str()));
        let mut head = head(request, forwarder);
        if forwarder.is_some() {
            head = head.header(header::CONNECTION, "close");
        }
        let message = head.body(request.body.to_vec());
        let message = message.map_err(ureq::Error::from)?;
        connections.send(message, tunnel.transpose()?, request.limit, time_limit)
    }

    fn secure(&self) -> Result<&(Connections, String), Failure> {
        let make = || {
            let Authorities { roots, origin } = Authorities::load(self.authorities.as_deref())?;
            Ok((Connections::new(Some(tls::config(roots)?)), origin))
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
