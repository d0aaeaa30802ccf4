//! Where a remote is. The address may hold secrets; what it prints does not.

use std::fmt;
use std::str::FromStr;

use url::Url;

use super::Failure;

/// An `s3://`, `http://` or `https://` folder.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct Address(Url);

impl Address {
    /// The whole address, secrets included. Its path ends with a slash.
    pub fn url(&self) -> &Url {
        &self.0
    }

    /// The address of a path below this one, with the same credentials and query.
    pub(super) fn join<'a>(&self, segments: impl IntoIterator<Item = &'a str>) -> Url {
        let mut url = self.0.clone();
        if let Ok(mut path) = url.path_segments_mut() {
            path.pop_if_empty().extend(segments);
        }
        url
    }
}

impl FromStr for Address {
    type Err = Failure;

    /// No message repeats `text`: where it does not parse, its secrets cannot be told apart.
    fn from_str(text: &str) -> Result<Self, Failure> {
        let refuse = |why: &str| Err(Failure::setup(format!("not a usable address: {why}")));
        let expected = "expected s3://BUCKET/PREFIX, https://HOST/PATH or http://HOST/PATH";
        let escape = "percent-encode any `/`, `?`, `#` or `@` in a password or path";
        let mut url = match Url::parse(text.trim()) {
            Ok(url) => url,
            Err(_) if text.contains('@') => return refuse(escape),
            Err(error) => return refuse(&format!("{error}; {expected}")),
        };
        if !matches!(url.scheme(), "s3" | "http" | "https") || url.host().is_none() {
            return refuse(expected);
        }
        // `https://user:12/34@host` parses, with the password as its port and path.
        if url[url::Position::BeforePath..].contains('@') || url.fragment().is_some() {
            return refuse(escape);
        }
        if url.scheme() == "s3" && (url.authority().contains([':', '@']) || url.query().is_some()) {
            return refuse(
                "an s3:// address is a bucket and a prefix; \
                 credentials, region and endpoint come from the AWS variables or profile",
            );
        }
        url.set_path(&format!("{}/", url.path().trim_end_matches('/')));
        Ok(Self(url))
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let place = &self.0[url::Position::BeforeHost..url::Position::AfterPath];
        write!(f, "{}://{}", self.0.scheme(), place.trim_end_matches('/'))
    }
}

impl fmt::Debug for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spellings_of_one_folder_agree() {
        for (text, object) in [
            ("s3://bucket", "s3://bucket/x"),
            ("S3://bucket/a/b/", "s3://bucket/a/b/x"),
            (" https://host.test/a//\r\n", "https://host.test/a/x"),
            (
                "http://u:p@host.test:81/a?t=1",
                "http://u:p@host.test:81/a/x?t=1",
            ),
        ] {
            let address: Address = text.parse().unwrap();
            assert_eq!(address.join(["x"]).as_str(), object);
        }
    }

    #[test]
    fn secrets_are_printed_neither_from_good_addresses_nor_from_bad() {
        for (text, is_usable) in [
            ("https://user:hunter2@host.test/a", true),
            ("https://hunter2@host.test/a", true),
            ("https://host.test/a?token=hunter2", true),
            ("https://user:12/hunter2@host.test/a", false),
            ("https://user:hunter2/x@host.test/a", false),
            ("https://hunter2#x@host.test/a", false),
            ("user:hunter2@host.test/a", false),
            ("ftp://user:hunter2@host.test", false),
            ("s3://id:hunter2@bucket/a", false),
            ("s3://bucket/a?secret=hunter2", false),
            ("/srv/hunter2", false),
        ] {
            let parsed = text.parse::<Address>();
            assert_eq!(parsed.is_ok(), is_usable, "{text}");
            assert!(!format!("{parsed:?}").contains("hunter2"), "{text}");
        }
    }
}
