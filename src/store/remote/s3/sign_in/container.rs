//! The role of an ECS task, or of a pod under EKS Pod Identity.

use std::fmt;
use std::net::{Ipv4Addr, Ipv6Addr};

use url::{Host, Url};

use super::lease::{Grant, Lease, read_token};
use crate::store::remote::client::Client;
use crate::store::remote::message::{Request, SMALL_ANSWER};
use crate::store::remote::{Failure, TimeLimit, Variables};

const ECS: Ipv4Addr = Ipv4Addr::new(169, 254, 170, 2);
const EKS: Ipv4Addr = Ipv4Addr::new(169, 254, 170, 23);
const EKS_V6: Ipv6Addr = Ipv6Addr::new(0xfd00, 0xec2, 0, 0, 0, 0, 0, 0x23);

#[derive(Clone, PartialEq, Eq)]
pub(in super::super) struct Container {
    url: Url,
    token_file: Option<String>,
    token: Option<String>,
}

impl Container {
    pub fn find(variables: Variables) -> Result<Option<Self>, Failure> {
        let relative = variables("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI");
        let relative =
            relative.map(|path| format!("http://{ECS}/{}", path.trim_start_matches('/')));
        let Some(text) = relative.or_else(|| variables("AWS_CONTAINER_CREDENTIALS_FULL_URI"))
        else {
            return Ok(None);
        };
        let is_safe =
            |url: &Url| url.scheme() == "https" || (url.scheme() == "http" && is_near(url));
        let url = Url::parse(&text).ok().filter(is_safe).ok_or_else(|| {
            Failure::setup(
                "AWS_CONTAINER_CREDENTIALS_FULL_URI must be an https:// URL, or an http:// one on \
                 loopback or at the ECS or EKS agent",
            )
        })?;
        Ok(Some(Self {
            url,
            token_file: variables("AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE"),
            token: variables("AWS_CONTAINER_AUTHORIZATION_TOKEN"),
        }))
    }

    pub(super) fn fetch(&self, client: &Client, time_limit: TimeLimit) -> Result<Lease, Failure> {
        let mut request = Request::get(self.url.clone(), SMALL_ANSWER);
        request.may_use_proxy = !is_near(&self.url);
        let from_file = self.token_file.as_deref().map(read_token).transpose()?;
        if let Some(token) = from_file.or_else(|| self.token.clone()) {
            request = request.with("authorization", token);
        }
        Grant::from_json(&client.send(&request, time_limit)?.success()?)?.lease()
    }
}

/// The path is left out: on ECS, whoever knows it can have the credentials.
impl fmt::Display for Container {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "the container's role, from {}",
            self.url.origin().ascii_serialization()
        )
    }
}

/// Whether what is sent to `url` stays on this machine.
fn is_near(url: &Url) -> bool {
    match url.host() {
        Some(Host::Ipv4(address)) => address.is_loopback() || [ECS, EKS].contains(&address),
        Some(Host::Ipv6(address)) => address.is_loopback() || address == EKS_V6,
        host => host == Some(Host::Domain("localhost")),
    }
}
