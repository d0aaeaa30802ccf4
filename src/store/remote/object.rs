//! Reading an object, and replacing it only if nobody else has since.

use url::Url;

use super::Failure;
use super::message::{Answer, Request};
use crate::store::signing::envelope::MAX_SIZE;

/// What to read of an object.
#[derive(Clone, Copy)]
pub(crate) enum Extent {
    /// All of it, perhaps from a cache on the way.
    Whole,
    /// All of it, as the server holds it now.
    Latest,
    /// At least so many bytes, as the server holds them now.
    Start(usize),
}

pub(crate) struct Object {
    pub bytes: Vec<u8>,
    /// Its `ETag`, unless that is weak, and so no use in a condition.
    pub tag: Option<String>,
}

/// What a put may replace. A server is free to ignore this.
#[derive(Clone, Debug)]
pub(crate) enum MayReplace {
    Anything,
    Nothing,
    Tagged(String),
}

/// What came of a put.
pub(crate) enum Put {
    Stored,
    /// Its condition was false, or another put was under way.
    Conflict(Failure),
    /// The server says that it does not know conditions.
    ConditionUnsupported,
}

impl Extent {
    pub(super) fn request(self, url: Url) -> Request<'static> {
        let request = Request::get(url, MAX_SIZE);
        match self {
            Self::Whole => request,
            Self::Latest => request.with("cache-control", "no-cache"),
            Self::Start(size) => Self::Latest
                .request(request.url)
                .with("range", format!("bytes=0-{}", size - 1)),
        }
    }
}

impl Object {
    /// Gives back any answer that holds no object.
    pub(super) fn of(answer: Answer) -> Result<Self, Box<Answer>> {
        let tag = answer.header("etag").filter(|tag| !tag.starts_with("W/"));
        let tag = tag.map(str::to_owned);
        match answer.status.as_u16() {
            200..300 => Ok(Self {
                bytes: answer.body,
                tag,
            }),
            // An empty object has no start.
            416 => Ok(Self {
                bytes: Vec::new(),
                tag,
            }),
            _ => Err(answer.into()),
        }
    }
}

impl MayReplace {
    pub(super) fn request<'a>(&self, url: Url, bytes: &'a [u8]) -> Request<'a> {
        let request = Request::put(url, bytes);
        match self {
            Self::Anything => request,
            Self::Nothing => request.with("if-none-match", "*"),
            Self::Tagged(tag) => request.with("if-match", tag),
        }
    }

    /// What `answer` says against the condition, if anything. The caller knows which answers mean
    /// that its kind of server `knows_no_conditions`.
    pub(super) fn refusal(&self, answer: &Answer, knows_no_conditions: bool) -> Option<Put> {
        match (self, answer.status.as_u16()) {
            (Self::Anything, _) => None,
            _ if knows_no_conditions => Some(Put::ConditionUnsupported),
            (_, 409 | 412) | (Self::Tagged(_), 404) => Some(Put::Conflict(answer.failure())),
            _ => None,
        }
    }

    /// The condition for replacing just `object`, or for filling its absence.
    pub fn only(object: Option<&Object>) -> Self {
        match object {
            Some(object) => object.tag.clone().map_or(Self::Anything, Self::Tagged),
            None => Self::Nothing,
        }
    }
}
