//! Region and endpoints, from the AWS variables and then the profile.

use std::path::PathBuf;

use rusty_s3::{Bucket, UrlStyle};
use url::Url;

use super::profile::Profile;
use crate::store::remote::{Failure, Variables};

pub(super) struct Settings {
    pub authorities: Option<PathBuf>,
    pub region: String,
    s3_endpoint: Option<String>,
    sts_endpoint: Option<String>,
    addressing_style: Option<String>,
}

impl Settings {
    pub fn new(variables: Variables, profile: &Profile) -> Result<Self, Failure> {
        let setting = |names: &[&str], keys: &[&str]| {
            let from_variables = names.iter().find_map(|name| variables(name));
            from_variables.or_else(|| keys.iter().find_map(|key| profile.get(key)))
        };
        let endpoint = |own, key| setting(&[own, "AWS_ENDPOINT_URL"], &[key, "endpoint_url"]);
        let region = setting(&["AWS_REGION", "AWS_DEFAULT_REGION"], &["region"]);
        let region = region.unwrap_or_else(|| "us-east-1".into());
        if !is_region(&region) {
            return Err(Failure::setup(
                "the AWS region is not a name such as eu-west-1",
            ));
        }
        Ok(Self {
            authorities: setting(&["AWS_CA_BUNDLE"], &["ca_bundle"]).map(PathBuf::from),
            region,
            s3_endpoint: endpoint("AWS_ENDPOINT_URL_S3", "s3.endpoint_url"),
            sts_endpoint: endpoint("AWS_ENDPOINT_URL_STS", "sts.endpoint_url"),
            addressing_style: setting(&[], &["s3.addressing_style", "addressing_style"]),
        })
    }

    pub fn bucket(&self, name: &str, region: &str) -> Result<Bucket, Failure> {
        let style = match self.addressing_style.as_deref() {
            Some("virtual") => UrlStyle::VirtualHost,
            Some("path") => UrlStyle::Path,
            // Amazon's certificates do not cover a bucket with a dot in its name.
            _ if self.s3_endpoint.is_some() || name.contains('.') => UrlStyle::Path,
            _ => UrlStyle::VirtualHost,
        };
        let endpoint = endpoint("s3", self.s3_endpoint.as_deref(), region)?;
        Bucket::new(endpoint, style, name.to_owned(), region.to_owned())
            .map_err(|_| Failure::setup("the bucket's name cannot be part of the S3 endpoint's"))
    }

    pub fn sts(&self) -> Result<Url, Failure> {
        endpoint("sts", self.sts_endpoint.as_deref(), &self.region)
    }
}

/// A region becomes part of a host's name.
pub(super) fn is_region(text: &str) -> bool {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_".contains(c);
    (1..64).contains(&text.len()) && text.chars().all(is_plain)
}

fn endpoint(service: &str, named: Option<&str>, region: &str) -> Result<Url, Failure> {
    let country = if region.starts_with("cn-") { ".cn" } else { "" };
    let amazon = format!("https://{service}.{region}.amazonaws.com{country}");
    let url = Url::parse(named.unwrap_or(&amazon)).ok();
    url.filter(|url| matches!(url.scheme(), "http" | "https"))
        .ok_or_else(|| {
            let service = service.to_uppercase();
            Failure::setup(format!(
                "the {service} endpoint must be an http:// or https:// URL"
            ))
        })
}
