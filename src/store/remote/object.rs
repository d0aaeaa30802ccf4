//! Reading an object, and replacing it only if nobody else has since.

use url::Url;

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

    /// Whether the condition may be why the put failed: it was false, or is not supported.
    pub(super) fn was_refused(&self, answer: &Answer) -> bool {
        !matches!(self, Self::Anything)
            && matches!(answer.status.as_u16(), 400 | 404 | 409 | 412 | 501)
    }
}
