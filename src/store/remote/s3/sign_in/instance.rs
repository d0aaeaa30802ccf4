//! The role of an EC2 instance, by IMDSv2.

use ureq::http::Method;
use url::Url;

use super::lease::{Grant, Lease};
use crate::store::remote::client::Client;
use crate::store::remote::message::Request;
use crate::store::remote::s3::profile::Profile;
use crate::store::remote::{Failure, TimeLimit, Variables};

#[derive(Clone, PartialEq, Eq)]
pub(in super::super) struct Instance(Url);

impl Instance {
    /// AWS's own switch, but off unless it is set: an app should not call that address unasked.
    pub fn find(variables: Variables, profile: &Profile) -> Result<Option<Self>, Failure> {
        let switch = variables("AWS_EC2_METADATA_DISABLED");
        if !switch.is_some_and(|value| value.eq_ignore_ascii_case("false")) {
            return Ok(None);
        }
        let named = variables("AWS_EC2_METADATA_SERVICE_ENDPOINT")
            .or_else(|| profile.get("ec2_metadata_service_endpoint"));
        match Url::parse(named.as_deref().unwrap_or("http://169.254.169.254")) {
            Ok(url) if matches!(url.scheme(), "http" | "https") => Ok(Some(Self(url))),
            _ => Err(Failure::setup(
                "the metadata service's endpoint must be an http:// URL",
            )),
        }
    }

    pub(super) fn fetch(&self, client: &Client, time_limit: TimeLimit) -> Result<Lease, Failure> {
        let ask = |method, path: &str, (name, value): (_, &str)| {
            let mut request = Request::new(method, self.0.clone(), &[]).with(name, value);
            request.url.set_path(&format!("/latest/{path}"));
            request.may_use_proxy = false;
            let body = client.send(&request, time_limit)?.success()?;
            Ok::<_, Failure>(String::from_utf8_lossy(&body).trim().to_owned())
        };
        let token = ask(
            Method::PUT,
            "api/token",
            ("x-aws-ec2-metadata-token-ttl-seconds", "60"),
        )?;
        let get = |role: &str| {
            let path = format!("meta-data/iam/security-credentials/{role}");
            ask(Method::GET, &path, ("x-aws-ec2-metadata-token", &token))
        };
        Grant::from_json(get(&get("")?)?.as_bytes())?.lease()
    }
}
