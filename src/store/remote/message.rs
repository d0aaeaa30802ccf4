//! A request, and its answer.

use std::time::Duration;

use ureq::http::{HeaderMap, Method, StatusCode};
use url::Url;

use super::Failure;

/// Enough for credentials, and to find an error's code in.
pub(super) const SMALL_ANSWER: u64 = 64 << 10;

#[derive(Clone)]
pub(super) struct Request<'a> {
    pub method: Method,
    pub url: Url,
    pub headers: Vec<(&'static str, String)>,
    pub body: &'a [u8],
    /// The most bytes that the answer may have.
    pub limit: u64,
    pub may_use_proxy: bool,
}

impl<'a> Request<'a> {
    pub fn new(method: Method, url: Url, body: &'a [u8]) -> Self {
        Self {
            method,
            url,
            headers: Vec::new(),
            body,
            limit: SMALL_ANSWER,
            may_use_proxy: true,
        }
    }

    pub fn get(url: Url, limit: u64) -> Self {
        Self {
            limit,
            ..Self::new(Method::GET, url, &[])
        }
    }

    pub fn put(url: Url, body: &'a [u8]) -> Self {
        Self::new(Method::PUT, url, body).with("content-type", "application/octet-stream")
    }

    pub fn with(mut self, name: &'static str, value: impl Into<String>) -> Self {
        self.headers.push((name, value.into()));
        self
    }
}

pub(super) struct Answer {
    pub status: StatusCode,
    pub headers: HeaderMap,
    /// All of a successful answer, or an error page if it is small.
    pub body: Vec<u8>,
}

impl Answer {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    pub fn failure(&self) -> Failure {
        let mut failure = Failure::of_status(self.status);
        let seconds = self
            .header("retry-after")
            .and_then(|text| text.parse().ok());
        failure.retry_after = seconds.map(Duration::from_secs);
        failure
    }

    pub fn success(self) -> Result<Vec<u8>, Failure> {
        match self.status.is_success() {
            true => Ok(self.body),
            false => Err(self.failure()),
        }
    }

    pub fn found(self) -> Result<Option<Vec<u8>>, Failure> {
        match self.status {
            StatusCode::NOT_FOUND | StatusCode::GONE => Ok(None),
            _ => self.success().map(Some),
        }
    }
}
