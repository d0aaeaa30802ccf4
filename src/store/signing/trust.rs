//! The signers that a reader accepts.

use std::fmt;
use std::str::FromStr;

use super::PublicKey;

/// Whose remote entries and bundles are accepted: some public keys, or anyone's.
///
/// It parses from what `CLSTASH_TRUST` takes: keys separated by commas or spaces, or `any`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Trust {
    /// `None` accepts anything.
    keys: Option<Vec<PublicKey>>,
}

impl Trust {
    /// Accepts everything, signed or not: whoever can write to the remote can run code here.
    pub const fn any() -> Self {
        Self { keys: None }
    }

    /// Accepts only what one of `keys` has signed.
    pub fn keys(keys: impl IntoIterator<Item = PublicKey>) -> Self {
        Self {
            keys: Some(keys.into_iter().collect()),
        }
    }

    /// The accepted signers, or `None` if no signature is needed.
    pub fn signers(&self) -> Option<&[PublicKey]> {
        self.keys.as_deref()
    }
}

impl fmt::Display for Trust {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some(keys) = &self.keys else {
            return f.write_str("any");
        };
        let keys: Vec<_> = keys.iter().map(PublicKey::to_string).collect();
        f.write_str(&keys.join(","))
    }
}

/// Text that is not a [`Trust`]. The message never repeats the text, which may be a secret.
#[derive(Debug, thiserror::Error)]
#[error(transparent)]
pub(crate) struct ParseTrustError(Mistake);

#[derive(Debug, thiserror::Error)]
enum Mistake {
    #[error("expected public keys or `any`")]
    Empty,
    #[error("`any` cannot be listed beside keys, as it would switch them off")]
    AnyAmongKeys,
    #[error("item {0}: {1}")]
    Item(usize, crate::Error),
}

impl FromStr for Trust {
    type Err = ParseTrustError;

    fn from_str(text: &str) -> Result<Self, ParseTrustError> {
        let items: Vec<_> = text
            .split(|c: char| c == ',' || c.is_whitespace())
            .filter(|item| !item.is_empty())
            .collect();
        let parse = |(item, place): (&&str, _)| item.parse().map_err(|e| Mistake::Item(place, e));
        let keys = match items[..] {
            [] => Err(Mistake::Empty),
            ["any"] => Ok(None),
            _ if items.contains(&"any") => Err(Mistake::AnyAmongKeys),
            _ => items
                .iter()
                .zip(1..)
                .map(parse)
                .collect::<Result<_, _>>()
                .map(Some),
        };
        keys.map(|keys| Self { keys }).map_err(ParseTrustError)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const OLD: PublicKey = PublicKey([1; 32]);
    const NEW: PublicKey = PublicKey([2; 32]);

    #[test]
    fn lists_parse_however_they_are_spaced() {
        let both = Trust::keys([OLD, NEW]);
        for text in [
            both.to_string(),
            format!("{OLD} {NEW}"),
            format!(" {OLD},\r\n{NEW},\n"),
        ] {
            assert_eq!(text.parse::<Trust>().unwrap(), both);
        }
        assert_eq!("any\n".parse::<Trust>().unwrap(), Trust::any());
    }

    #[test]
    fn a_mistake_never_widens_trust() {
        let message = |text: &str| text.parse::<Trust>().unwrap_err().to_string();
        assert!(message(" , ").contains("expected"));
        assert!(message(&format!("{OLD},any")).contains("beside"));
        assert!(message(&format!("{OLD},ed25519:12")).starts_with("item 2"));
    }
}
