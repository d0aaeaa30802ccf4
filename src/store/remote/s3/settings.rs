//! Region and endpoints, from the AWS variables and then the profile.

use std::path::PathBuf;

use rusty_s3::{Bucket, UrlStyle};
use url::Url;

use super::profile::Profile;
use crate::store::remote::{Failure, Variables};

/// For each of AWS's partitions: how its regions start, its domain, and its domain for IPv4 and
/// IPv6 together, if we know of one.
const PARTITIONS: [(&str, &str, Option<&str>); 7] = [
    (
        "cn-",
        "amazonaws.com.cn",
        Some("api.amazonwebservices.com.cn"),
    ),
    ("eusc-", "amazonaws.eu", None),
    ("us-iso-", "c2s.ic.gov", None),
    ("us-isob-", "sc2s.sgov.gov", None),
    ("us-isof-", "csp.hci.ic.gov", None),
    ("eu-isoe-", "cloud.adc-e.uk", None),
    ("", "amazonaws.com", Some("api.aws")),
];

#[derive(Clone, Copy, PartialEq, Eq)]
enum Service {
    S3,
    Sts,
}

pub(super) struct Settings {
    pub authorities: Option<PathBuf>,
    pub region: String,
    s3_endpoint: Option<String>,
    sts_endpoint: Option<String>,
    addressing_style: Option<String>,
    uses_fips: bool,
    uses_dual_stack: bool,
    s3_uses_dual_stack: bool,
}

impl Settings {
    pub fn new(variables: Variables, profile: &Profile) -> Result<Self, Failure> {
        let setting = |names: &[&str], keys: &[&str]| {
            let from_variables = names.iter().find_map(|name| variables(name));
            from_variables.or_else(|| keys.iter().find_map(|key| profile.get(key)))
        };
        let switch = |names: &[&str], key: &str| {
            let value = setting(names, &[key]).map(|value| value.to_lowercase());
            value.map_or(Ok(false), |value| value.parse()).map_err(|_| {
                let name = names
                    .first()
                    .map(|name| format!("{name} or "))
                    .unwrap_or_default();
                Failure::setup(format!("{name}the profile's {key} must be true or false"))
            })
        };
        let ignores_endpoints = switch(
            &["AWS_IGNORE_CONFIGURED_ENDPOINT_URLS"],
            "ignore_configured_endpoint_urls",
        )?;
        let endpoint = |own, key| {
            setting(&[own, "AWS_ENDPOINT_URL"], &[key, "endpoint_url"])
                .filter(|_| !ignores_endpoints)
        };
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
            uses_fips: switch(&["AWS_USE_FIPS_ENDPOINT"], "use_fips_endpoint")?,
            uses_dual_stack: switch(&["AWS_USE_DUALSTACK_ENDPOINT"], "use_dualstack_endpoint")?,
            s3_uses_dual_stack: switch(&[], "s3.use_dualstack_endpoint")?,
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
        let endpoint = self.endpoint(Service::S3, region)?;
        Bucket::new(endpoint, style, name.to_owned(), region.to_owned())
            .map_err(|_| Failure::setup("the bucket's name cannot be part of the S3 endpoint's"))
    }

    pub fn sts(&self) -> Result<Url, Failure> {
        self.endpoint(Service::Sts, &self.region)
    }

    fn endpoint(&self, service: Service, region: &str) -> Result<Url, Failure> {
        let (name, named, is_dual) = match service {
            Service::S3 => (
                "S3",
                &self.s3_endpoint,
                self.uses_dual_stack || self.s3_uses_dual_stack,
            ),
            Service::Sts => ("STS", &self.sts_endpoint, self.uses_dual_stack),
        };
        let text = match named {
            None => format!(
                "https://{}",
                amazons_host(service, region, self.uses_fips, is_dual)?
            ),
            Some(_) if self.uses_fips || is_dual => {
                return Err(Failure::setup(format!(
                    "an {name} endpoint is set, which cannot be combined with \
                     AWS_USE_FIPS_ENDPOINT or AWS_USE_DUALSTACK_ENDPOINT, or the profile's"
                )));
            }
            Some(named) => named.clone(),
        };
        let url = Url::parse(&text).ok();
        url.filter(|url| matches!(url.scheme(), "http" | "https"))
            .ok_or_else(|| {
                Failure::setup(format!(
                    "the {name} endpoint must be an http:// or https:// URL"
                ))
            })
    }
}

/// A region becomes part of a host's name.
pub(super) fn is_region(text: &str) -> bool {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_".contains(c);
    (1..64).contains(&text.len()) && text.chars().all(is_plain)
}

fn amazons_host(
    service: Service,
    region: &str,
    is_fips: bool,
    is_dual: bool,
) -> Result<String, Failure> {
    let partition = PARTITIONS.iter().find(|own| region.starts_with(own.0));
    let (_, domain, dual_domain) = *partition.expect("the last takes any region");
    let unknown = |kind| {
        Err(Failure::setup(format!(
            "no {kind} endpoint is known in {region}: turn that setting off, and name one in AWS_ENDPOINT_URL"
        )))
    };
    if is_fips && region.starts_with("cn-") {
        return unknown("FIPS");
    }
    let fips = if is_fips { "-fips" } else { "" };
    Ok(match (service, is_dual, dual_domain) {
        (_, true, None) => return unknown("dual-stack"),
        (Service::S3, true, _) => format!("s3{fips}.dualstack.{region}.{domain}"),
        (Service::S3, false, _) => format!("s3{fips}.{region}.{domain}"),
        (Service::Sts, true, Some(dual_domain)) => format!("sts{fips}.{region}.{dual_domain}"),
        // GovCloud's usual STS is its FIPS one.
        (Service::Sts, false, _) if region.starts_with("us-gov-") => {
            format!("sts.{region}.{domain}")
        }
        (Service::Sts, false, _) => format!("sts{fips}.{region}.{domain}"),
    })
}
