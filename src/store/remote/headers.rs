//! OpenCL headers from a URL.

use std::io;
use std::time::Duration;

use super::client::Client;
use super::message::Request;
use super::{Address, Failure, TimeLimit};

const MAX_SIZE: u64 = 16 << 20;

/// Longer than a remote's deadline: a build cannot do without its header.
const DEADLINE: Duration = Duration::from_secs(10);

/// The header `name` below `base_url`. `None` if the server has none, or the name leads outside.
pub(crate) fn fetch_header(base_url: &str, name: &str) -> io::Result<Option<Vec<u8>>> {
    let base: Address = base_url.parse()?;
    if base.url().scheme() == "s3" {
        return Err(Failure::setup("headers need an http:// or https:// address").into());
    }
    let Some(segments) = segments_below(name) else {
        return Ok(None);
    };
    Client::default()
        .follow(
            Request::get(base.join(segments), MAX_SIZE),
            TimeLimit::within(DEADLINE),
        )
        .and_then(|answer| answer.found())
        .map_err(|failure| io::Error::other(format!("header {name:?} at {base}: {failure}")))
}

fn segments_below(name: &str) -> Option<Vec<&str>> {
    // URLs drop tabs and line breaks, which could turn a harmless segment into `..`.
    if name.starts_with(['/', '\\']) || name.contains(char::is_control) {
        return None;
    }
    let mut segments = Vec::new();
    for segment in name.split(['/', '\\']) {
        match segment {
            "" | "." => {}
            ".." => _ = segments.pop()?,
            _ => segments.push(segment),
        }
    }
    (!segments.is_empty()).then_some(segments)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_stays_text_and_stays_below_the_base() {
        let base: Address = "http://host.test/cl".parse().unwrap();
        let path = |name| segments_below(name).map(|path| base.join(path).path().to_owned());
        assert_eq!(path("a/./b/../x.h").unwrap(), "/cl/a/x.h");
        assert_eq!(path("é #?.h").unwrap(), "/cl/%C3%A9%20%23%3F.h");
        assert_eq!(path("%2e%2e/x.h").unwrap(), "/cl/%252e%252e/x.h");
        for outside in ["../x.h", "a/../../x.h", "..\\x.h", "/x.h", ".\t./x.h", ""] {
            assert_eq!(path(outside), None, "{outside}");
        }
    }
}
