//! A role for an OpenID Connect token, as an EKS service account or a CI job has.

use std::fmt;

use ureq::http::Method;
use url::{Url, form_urlencoded};

use super::lease::{Grant, Lease, read_token};
use crate::store::remote::client::Client;
use crate::store::remote::message::Request;
use crate::store::remote::s3::profile::Profile;
use crate::store::remote::s3::settings::Settings;
use crate::store::remote::s3::xml;
use crate::store::remote::{Failure, TimeLimit, Variables};

#[derive(Clone, PartialEq, Eq)]
pub(in super::super) struct WebIdentity {
    sts: Url,
    token_file: String,
    role: String,
    session_name: String,
}

impl WebIdentity {
    pub fn find(
        variables: Variables,
        profile: &Profile,
        settings: &Settings,
    ) -> Result<Option<Self>, Failure> {
        let setting = |key: &str| {
            variables(&format!("AWS_{}", key.to_uppercase())).or_else(|| profile.get(key))
        };
        let Some(token_file) = setting("web_identity_token_file") else {
            return Ok(None);
        };
        let no_role = "a web identity needs a role: set AWS_ROLE_ARN, or role_arn in the profile";
        Ok(Some(Self {
            sts: settings.sts()?,
            token_file,
            role: setting("role_arn").ok_or_else(|| Failure::setup(no_role))?,
            session_name: setting("role_session_name").unwrap_or_else(|| "clstash".into()),
        }))
    }

    pub fn role(&self) -> &str {
        &self.role
    }

    /// The token is the proof, so this request is not signed.
    pub(super) fn fetch(&self, client: &Client, time_limit: TimeLimit) -> Result<Lease, Failure> {
        let form = form_urlencoded::Serializer::new(String::new())
            .append_pair("Action", "AssumeRoleWithWebIdentity")
            .append_pair("Version", "2011-06-15")
            .append_pair("RoleArn", &self.role)
            .append_pair("RoleSessionName", &self.session_name)
            .append_pair("WebIdentityToken", &read_token(&self.token_file)?)
            .finish();
        let request = Request::new(Method::POST, self.sts.clone(), form.as_bytes())
            .with("content-type", "application/x-www-form-urlencoded");
        let page = xml::success(client.send(&request, time_limit)?)?;
        let field = |name| {
            xml::text(&page, name)
                .ok_or_else(|| Failure::setup(format!("the answer has no {name}")))
        };
        let grant = Grant {
            version: None,
            access_key_id: field("AccessKeyId")?,
            secret_access_key: field("SecretAccessKey")?,
            session_token: Some(field("SessionToken")?),
            expiration: Some(field("Expiration")?),
        };
        grant.lease()
    }
}

impl fmt::Display for WebIdentity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let sts = self.sts.origin().ascii_serialization();
        write!(
            f,
            "the web identity for the role {:?}, from {sts}",
            self.role
        )
    }
}
