//! The little XML that S3 and STS answer in: elements with no attributes, around text.

use super::super::message::Answer;
use super::super::{Failure, FailureKind};

/// The text of each element called `name`.
pub(super) fn texts<'a>(page: &'a [u8], name: &str) -> impl Iterator<Item = String> + use<'a> {
    let (start, page) = (
        format!("<{name}>"),
        str::from_utf8(page).unwrap_or_default(),
    );
    let rests = Vec::from_iter(page.split(&start).skip(1));
    rests
        .into_iter()
        .filter_map(|rest| Some(unescape(rest.split_once('<')?.0)))
}

pub(super) fn text(page: &[u8], name: &str) -> Option<String> {
    texts(page, name).next().filter(|text| !text.is_empty())
}

/// The code of an error. The rest of the page is never shown: it can quote credentials.
pub(super) fn error_code(answer: &Answer) -> Option<String> {
    let is_word =
        |code: &String| code.len() <= 64 && code.bytes().all(|b| b.is_ascii_alphanumeric());
    let page = Some(&answer.body).filter(|_| !answer.status.is_success())?;
    text(page, "Code").filter(is_word)
}

/// The body of a success, or else a failure that names the error's code.
pub(super) fn success(answer: Answer) -> Result<Vec<u8>, Failure> {
    let Some(code) = error_code(&answer) else {
        return answer.success();
    };
    let mut failure = answer.failure().noting(&code);
    failure.kind = match (code.as_str(), failure.kind) {
        ("SlowDown" | "Throttling" | "ThrottlingException" | "RequestLimitExceeded", _) => {
            FailureKind::Throttled
        }
        ("RequestTimeout" | "IDPCommunicationError", _) => FailureKind::Passing,
        ("AccessDenied", kind) => kind,
        (_, FailureKind::Forbidden) => FailureKind::Lasting,
        (_, kind) => kind,
    };
    Err(failure)
}

fn unescape(text: &str) -> String {
    let character = |name: &str| match name {
        "amp" => Some('&'),
        "lt" => Some('<'),
        "gt" => Some('>'),
        "quot" => Some('"'),
        "apos" => Some('\''),
        _ => char::from_u32(match name.strip_prefix("#x") {
            Some(digits) => u32::from_str_radix(digits, 16).ok()?,
            None => name.strip_prefix('#')?.parse().ok()?,
        }),
    };
    let mut parts = text.split('&');
    let mut plain = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        let (name, rest) = part.split_once(';').unwrap_or(("amp", part));
        plain.extend(character(name).into_iter().chain(rest.chars()));
    }
    plain
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_is_unescaped_and_other_elements_are_passed_over() {
        let page = b"<R><KeyCount>2</KeyCount><Key>a&amp;lt;&#39;&#xE9;</Key><Key>b</Key><Key>cut";
        assert_eq!(Vec::from_iter(texts(page, "Key")), ["a&lt;'é", "b"]);
    }
}
