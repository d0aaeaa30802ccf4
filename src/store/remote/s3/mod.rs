//! S3 and the stores that speak its protocol.

mod profile;
mod settings;
mod sign_in;
#[cfg(test)]
mod tests;
mod xml;

use std::collections::BTreeSet;
use std::sync::{Mutex, MutexGuard};
use std::time::Duration;

use percent_encoding::percent_decode_str;
use rusty_s3::{Bucket, Credentials, S3Action};

use self::profile::Profile;
use self::settings::{Settings, is_region};
use self::sign_in::Source;
use super::client::Client;
use super::message::{Answer, Request};
use super::{
    Address, Backend, Extent, Failure, FailureKind, MayReplace, Object, PREFIX, Put, TimeLimit,
    keys_named_in, variable,
};
use crate::Key;
use crate::host::mutex::lock;
use crate::store::signing::envelope::MAX_SIZE;

/// How long a signed request stays valid: the clock skew that S3 itself allows.
const VALIDITY: Duration = Duration::from_secs(15 * 60);

/// A page has 1,000 keys. The limit ends a listing that goes round in circles.
const MAX_PAGES: usize = 10_000;

pub(super) struct S3 {
    settings: Settings,
    /// In the region that the server last named, or else that of the settings.
    bucket: Mutex<Bucket>,
    /// Empty, or ends with a slash.
    folder: String,
    source: Source,
    client: Client,
}

impl S3 {
    pub fn new(address: &Address) -> Result<Self, Failure> {
        let url = address.url();
        let profile = Profile::read(&variable, crate::host::environment::home_dir())?;
        let settings = Settings::new(&variable, &profile)?;
        let folder = percent_decode_str(url.path().trim_start_matches('/')).decode_utf8_lossy();
        Ok(Self {
            bucket: Mutex::new(settings.bucket(url.authority(), &settings.region)?),
            folder: folder.into_owned(),
            source: Source::choose(&variable, &profile, &settings)?,
            client: Client::trusting(settings.authorities.clone()),
            settings,
        })
    }

    fn bucket(&self) -> MutexGuard<'_, Bucket> {
        lock(&self.bucket)
    }

    /// Sends the request that `sign` makes, and once more if the bucket is in another region.
    /// No `Location` is followed: a signature holds for one host and region.
    fn send<'a>(
        &self,
        time_limit: TimeLimit,
        sign: impl Fn(&Bucket, Option<&Credentials>) -> Request<'a>,
    ) -> Result<Answer, Failure> {
        let credentials = self.source.credentials(&self.client, time_limit)?;
        let send = |bucket: &Bucket| {
            self.client
                .send(&sign(bucket, credentials.as_ref()), time_limit)
        };
        let bucket = self.bucket().clone();
        let answer = send(&bucket)?;
        let Some(region) = region_named_by(&answer).filter(|own| own != bucket.region()) else {
            return Ok(answer);
        };
        let moved = self.settings.bucket(bucket.name(), &region)?;
        *self.bucket() = moved.clone();
        send(&moved).map_err(|failure| failure.noting(&format!("in the bucket's region, {region}")))
    }

    fn success(&self, answer: Answer) -> Result<Vec<u8>, Failure> {
        let code = xml::error_code(&answer).unwrap_or_default();
        let is_elsewhere =
            answer.status.is_redirection() || code == "AuthorizationQueryParametersError";
        let region = region_named_by(&answer);
        if matches!(
            &*code,
            "ExpiredToken" | "InvalidToken" | "InvalidAccessKeyId"
        ) {
            self.source.forget();
        }
        xml::success(answer).map_err(|failure| match region {
            Some(region) if is_elsewhere => failure.noting(&format!(
                "the bucket is in {region}: set AWS_REGION and any endpoint to match"
            )),
            _ if is_elsewhere => failure.noting("the bucket is in another region: set AWS_REGION"),
            _ if failure.kind == FailureKind::Forbidden => {
                failure.noting(&format!("credentials: {}", self.source))
            }
            _ => failure,
        })
    }
}

impl Backend for S3 {
    fn describe(&self) -> Result<Vec<String>, Failure> {
        let bucket = self.bucket().clone();
        let (url, region) = (bucket.base_url(), bucket.region());
        let mut place = format!(
            "endpoint: {}, in {region}",
            url.origin().ascii_serialization()
        );
        if region != self.settings.region {
            place += &format!("; AWS_REGION={region} would spare each process a request");
        }
        let credentials = format!("credentials: {}", self.source);
        Ok([vec![place, credentials], self.client.describe(url)?].concat())
    }

    fn get(
        &self,
        name: &str,
        extent: Extent,
        time_limit: TimeLimit,
    ) -> Result<Option<Object>, Failure> {
        let path = format!("{}{name}", self.folder);
        let answer = self.send(time_limit, |bucket, credentials| {
            extent.request(bucket.get_object(credentials, &path).sign(VALIDITY))
        })?;
        if answer.status == 404 && xml::error_code(&answer).as_deref() != Some("NoSuchBucket") {
            return Ok(None);
        }
        Object::of(answer)
            .map(Some)
            .or_else(|answer| self.success(*answer).map(|_| None))
    }

    fn put(
        &self,
        name: &str,
        bytes: &[u8],
        may_replace: &MayReplace,
        time_limit: TimeLimit,
    ) -> Result<Put, Failure> {
        let path = format!("{}{name}", self.folder);
        let answer = self.send(time_limit, |bucket, credentials| {
            may_replace.request(bucket.put_object(credentials, &path).sign(VALIDITY), bytes)
        })?;
        // Any other 400, such as a token that has expired, says nothing about conditions.
        let code = xml::error_code(&answer).unwrap_or_default();
        match may_replace.refusal(&answer, answer.status == 501 || code == "NotImplemented") {
            Some(refusal) if code != "NoSuchBucket" => Ok(refusal),
            _ => self.success(answer).map(|_| Put::Stored),
        }
    }

    fn list(&self, time_limit: TimeLimit) -> Result<BTreeSet<Key>, Failure> {
        let prefix = format!("{}{PREFIX}", self.folder);
        let mut keys = BTreeSet::new();
        let mut next_page: Option<String> = None;
        for _ in 0..MAX_PAGES {
            let page = self.success(self.send(time_limit, |bucket, credentials| {
                // ListObjectsV2 is a GET of the bucket itself.
                let mut listing = bucket.get_object(credentials, "");
                listing.query_mut().insert("list-type", "2");
                listing.query_mut().insert("prefix", &prefix);
                if let Some(token) = &next_page {
                    listing.query_mut().insert("continuation-token", token);
                }
                Request::get(listing.sign(VALIDITY), MAX_SIZE)
            })?)?;
            let page = xml::parse(&page)
                .filter(|page| page.root_element().has_tag_name("ListBucketResult"))
                .ok_or_else(|| Failure::setup("the server's answer is not an S3 listing"))?;
            for path in xml::texts(&page, "Key") {
                keys.extend(keys_named_in(path.as_bytes()));
            }
            next_page = (xml::texts(&page, "NextContinuationToken").next()).map(String::from);
            if next_page.is_none() {
                return Ok(keys);
            }
        }
        Err(Failure::setup(format!(
            "the listing has over {MAX_PAGES} pages"
        )))
    }
}

/// Amazon names the right region in a header, or in the page of a refused signature.
fn region_named_by(answer: &Answer) -> Option<String> {
    if !matches!(answer.status.as_u16(), 301 | 302 | 307 | 400) {
        return None;
    }
    let header = answer.header("x-amz-bucket-region").map(str::to_owned);
    let region = header.or_else(|| xml::text(&answer.body, "Region"));
    region.filter(|region| is_region(region))
}
