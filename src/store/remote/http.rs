//! Plain GET and PUT: WebDAV, or a static site for reading.
//!
//! HTTP has no standard listing. Keys are read from the folder's page where the server makes
//! one, and from an index that writers keep for servers that do not.

use std::collections::BTreeSet;

use super::client::Client;

use super::{
    Address, Backend, Extent, Failure, FailureKind, MayReplace, Object, TimeLimit, keys_named_in,
    object_name,
};
use crate::Key;

const INDEX: &str = "v1-index";

/// How often a writer adds its keys again after another has written over them.
const INDEX_ROUNDS: usize = 4;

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
    fn keys_on(&self, page: &str, time_limit: TimeLimit) -> Result<Option<BTreeSet<Key>>, Failure> {
        let answer = self.client.follow(
            Extent::Latest.request(self.address.join([page])),
            time_limit,
        )?;
        match answer.status.as_u16() {
            400 | 403 | 405 => Ok(None),
            _ => Ok(answer.found()?.map(|page| keys_named_in(&page).collect())),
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
    ) -> Result<bool, Failure> {
        let answer = self.client.send(
            &may_replace.request(self.address.join([name]), bytes),
            time_limit,
        )?;
        if may_replace.was_refused(&answer) {
            return Ok(false);
        }
        let note = match answer.status.as_u16() {
            405 | 501 => "it does not take PUT at this address",
            404 | 409 | 500 => "the folder must exist on the server, and be writable",
            413 => "raise its limit on uploads: client_max_body_size in nginx",
            _ => return answer.success().map(|_| true),
        };
        Err(answer.failure().noting(note))
    }

    fn list(&self, time_limit: TimeLimit) -> Result<BTreeSet<Key>, Failure> {
        match [
            self.keys_on(INDEX, time_limit)?,
            self.keys_on("", time_limit)?,
        ] {
            [None, None] => Err(Failure::setup(format!(
                "the server shows neither the folder nor its {INDEX}: \
                 nothing was pushed to this address, or reading it is not allowed"
            ))),
            pages => Ok(pages.into_iter().flatten().flatten().collect()),
        }
    }

    /// Writers can race. A key that loses stays readable, and its writer announces it again.
    fn announce(&self, keys: &[Key], time_limit: TimeLimit) -> Result<(), Failure> {
        for _ in 0..INDEX_ROUNDS {
            let mut index = self.keys_on(INDEX, time_limit)?.unwrap_or_default();
            if keys.iter().all(|key| index.contains(key)) {
                return Ok(());
            }
            index.extend(keys);
            let lines: String = index.iter().map(|key| object_name(key) + "\n").collect();
            self.put(INDEX, lines.as_bytes(), &MayReplace::Anything, time_limit)?;
        }
        let text = format!("{INDEX} does not keep what is written to it");
        Err(Failure::new(FailureKind::Passing, text))
    }
}
