//! Plain GET and PUT: WebDAV, or a static site for reading.
//!
//! HTTP has no standard listing. Keys are read from the folder's page where the server makes
//! one, and from an index that writers keep for servers that do not.

use std::collections::BTreeSet;

use super::client::Client;
use super::{
    Address, Backend, Extent, Failure, MayReplace, Object, Put, TimeLimit, keys_named_in,
    object_name,
};
use crate::Key;

const INDEX: &str = "v1-index";

const NEEDS_FOLDER: &str = "the folder must exist on the server, and be writable";

pub(super) struct Http {
    address: Address,
    client: Client,
}

impl Http {
    pub fn new(address: &Address) -> Self {
        Self {
            address: address.clone(),
            client: Client::default(),
        }
    }

    /// `None` if the server has no such page, or keeps it to itself.
    fn page(&self, name: &str, time_limit: TimeLimit) -> Result<Option<Object>, Failure> {
        let request = Extent::Latest.request(self.address.join([name]));
        match Object::of(self.client.follow(request, time_limit)?) {
            Ok(page) => Ok(Some(page)),
            Err(answer) if matches!(answer.status.as_u16(), 400 | 403 | 405) => Ok(None),
            Err(answer) => answer.found().map(|_| None),
        }
    }
}

impl Backend for Http {
    fn describe(&self) -> Result<Vec<String>, Failure> {
        let url = self.address.url();
        let has_user = !url.username().is_empty() || url.password().is_some();
        let credentials = match (has_user, url.query().is_some()) {
            (true, _) => "credentials: the user and password in the address",
            (false, true) => "credentials: none but the query in the address",
            (false, false) => "credentials: none",
        };
        Ok([vec![credentials.into()], self.client.describe(url)?].concat())
    }

    fn get(
        &self,
        name: &str,
        extent: Extent,
        time_limit: TimeLimit,
    ) -> Result<Option<Object>, Failure> {
        let answer = self
            .client
            .follow(extent.request(self.address.join([name])), time_limit)?;
        Object::of(answer)
            .map(Some)
            .or_else(|answer| answer.found().map(|_| None))
    }

    fn put(
        &self,
        name: &str,
        bytes: &[u8],
        may_replace: &MayReplace,
        time_limit: TimeLimit,
    ) -> Result<Put, Failure> {
        let answer = self.client.send(
            &may_replace.request(self.address.join([name]), bytes),
            time_limit,
        )?;
        let status = answer.status.as_u16();
        match may_replace.refusal(&answer, matches!(status, 400 | 501)) {
            // WebDAV also answers 409 for a folder that does not exist.
            Some(Put::Conflict(why)) if status == 409 => {
                return Ok(Put::Conflict(why.noting(NEEDS_FOLDER)));
            }
            Some(refusal) => return Ok(refusal),
            None => {}
        }
        let note = match status {
            400 => {
                "it must take any name for a file, which a build cache such as bazel-remote does not"
            }
            405 | 501 => "it does not take PUT at this address",
            404 | 409 | 500 => NEEDS_FOLDER,
            413 => "raise its limit on uploads: client_max_body_size in nginx",
            _ => return answer.success().map(|_| Put::Stored),
        };
        Err(answer.failure().noting(note))
    }

    fn list(&self, time_limit: TimeLimit) -> Result<BTreeSet<Key>, Failure> {
        match [self.page(INDEX, time_limit)?, self.page("", time_limit)?] {
            [None, None] => Err(Failure::setup(format!(
                "the server shows neither the folder nor its {INDEX}: \
                 nothing was pushed to this address, or reading it is not allowed"
            ))),
            pages => {
                let pages = pages.iter().flatten();
                Ok(pages.flat_map(|page| keys_named_in(&page.bytes)).collect())
            }
        }
    }

    fn announce(&self, keys: &[Key], time_limit: TimeLimit) -> Result<bool, Failure> {
        let page = self.page(INDEX, time_limit)?;
        let mut index = BTreeSet::from_iter(page.iter().flat_map(|own| keys_named_in(&own.bytes)));
        if keys.iter().all(|key| index.contains(key)) {
            return Ok(true);
        }
        index.extend(keys);
        let lines: String = index.iter().map(|key| object_name(key) + "\n").collect();
        let put = |may_replace| self.put(INDEX, lines.as_bytes(), &may_replace, time_limit);
        if let Put::ConditionUnsupported = put(MayReplace::only(page.as_ref()))? {
            put(MayReplace::Anything)?;
        }
        Ok(false)
    }
}
