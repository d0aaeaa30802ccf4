//! Where AWS credentials come from, in the order of the AWS command line.
//!
//! A source that is set up but fails, or that we cannot use, is an error. Going on to the next
//! would sign as somebody else. `reqsign` does just that, and `aws-config` needs Tokio.

mod container;
mod instance;
mod lease;
mod process;
mod web_identity;

use std::fmt;

use rusty_s3::Credentials;

use self::container::Container;
use self::instance::Instance;
use self::lease::{Lease, Renewal};
use self::process::Process;
use self::web_identity::WebIdentity;
use super::profile::Profile;
use super::settings::Settings;
use crate::store::remote::client::Client;
use crate::store::remote::{Failure, TimeLimit, Variables};

/// It prints where the credentials come from, and nothing of them.
#[derive(Clone, PartialEq, Eq)]
pub(super) enum Source {
    Anonymous,
    Keys { keys: Credentials, place: String },
    WebIdentity(WebIdentity),
    Process(Process),
    Container(Container),
    Instance(Instance),
}

impl Source {
    /// Reads no token and asks no service yet.
    pub fn choose(
        variables: Variables,
        profile: &Profile,
        settings: &Settings,
    ) -> Result<Self, Failure> {
        if let Some(keys) = keys(&|name| variables(&name.to_uppercase()), "the variables")? {
            return Ok(keys);
        }
        let place = format!("the profile {:?}", profile.name);
        let refuse = |settings: &[&str]| match settings
            .iter()
            .find(|key| profile.get(key).is_some())
        {
            Some(key) => Err(Failure::setup(format!(
                "{place} signs in with {key}, which takes AWS's own program: use another profile, with \
                 `credential_process = aws configure export-credentials --profile {:?}`",
                profile.name
            ))),
            None => Ok(()),
        };
        // Keys or a process beside `role_arn` are only the means to assume that role.
        let identity = WebIdentity::find(variables, profile, settings)?;
        let is_chained = profile
            .get("source_profile")
            .or(profile.get("credential_source"))
            .is_some();
        let is_by_token = profile.get("web_identity_token_file").is_some()
            || (!is_chained
                && identity.as_ref().map(WebIdentity::role) == profile.get("role_arn").as_deref());
        if !is_by_token {
            refuse(&["role_arn"])?;
        }
        if let Some(identity) = identity {
            return Ok(Self::WebIdentity(identity));
        }
        refuse(&["sso_account_id", "sso_role_name"])?;
        if let Some(keys) = keys(&|name| profile.credentials.get(name).cloned(), &place)? {
            return Ok(keys);
        }
        refuse(&["login_session"])?;
        if let Some(line) = profile.get("credential_process") {
            return Process::new(line).map(Self::Process);
        }
        if let Some(keys) = keys(&|name| profile.config.get(name).cloned(), &place)? {
            return Ok(keys);
        }
        refuse(&["sso_session", "sso_start_url"])?;
        Ok(match Container::find(variables)? {
            Some(container) => Self::Container(container),
            None => Instance::find(variables, profile)?.map_or(Self::Anonymous, Self::Instance),
        })
    }

    pub fn credentials(
        &self,
        client: &Client,
        time_limit: TimeLimit,
    ) -> Result<Option<Credentials>, Failure> {
        let renew = |fetch: &dyn Fn(TimeLimit) -> Result<Lease, Failure>| {
            let renewed = Renewal::of(self).credentials(time_limit, fetch);
            renewed
                .map(Some)
                .map_err(|failure| failure.signing_in_with(self))
        };
        match self {
            Self::Anonymous => Ok(None),
            Self::Keys { keys, .. } => Ok(Some(keys.clone())),
            Self::WebIdentity(identity) => renew(&|time_limit| identity.fetch(client, time_limit)),
            Self::Process(process) => renew(&|time_limit| process.fetch(time_limit)),
            Self::Container(container) => renew(&|time_limit| container.fetch(client, time_limit)),
            Self::Instance(instance) => renew(&|time_limit| instance.fetch(client, time_limit)),
        }
    }

    /// Drops credentials that the server has refused before their time.
    pub fn forget(&self) {
        Renewal::of(self).forget();
    }
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Anonymous => f.write_str(
                "none, as no AWS access key, web identity, credential_process or container role was found",
            ),
            Self::Keys { place, .. } => write!(f, "the access key in {place}"),
            Self::WebIdentity(identity) => identity.fmt(f),
            Self::Process(process) => process.fmt(f),
            Self::Container(container) => container.fmt(f),
            Self::Instance(_) => f.write_str("the instance's role, from the metadata service"),
        }
    }
}

fn keys(setting: Variables, place: &str) -> Result<Option<Source>, Failure> {
    let names = [
        "aws_access_key_id",
        "aws_secret_access_key",
        "aws_session_token",
    ];
    let keys = match names.map(setting) {
        [None, None, _] => return Ok(None),
        [Some(id), Some(secret), None] => Credentials::new(id, secret),
        [Some(id), Some(secret), Some(token)] => Credentials::new_with_token(id, secret, token),
        _ => {
            return Err(Failure::setup(format!(
                "AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY go together, but only one is in {place}"
            )));
        }
    };
    let place = place.into();
    Ok(Some(Source::Keys { keys, place }))
}
