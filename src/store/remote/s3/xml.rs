//! The XML that S3 and STS answer in.

use super::super::message::Answer;
use super::super::{Failure, FailureKind};

/// `None` if `page` is not whole, well-formed XML.
pub(super) fn parse(page: &[u8]) -> Option<roxmltree::Document<'_>> {
    roxmltree::Document::parse(str::from_utf8(page).ok()?.trim_start()).ok()
}

/// The text of each element called `name` that has any.
pub(super) fn texts<'a>(
    page: &'a roxmltree::Document,
    name: &'a str,
) -> impl Iterator<Item = &'a str> {
    let elements = page.descendants().filter(move |own| own.has_tag_name(name));
    elements.filter_map(|element| element.text())
}

pub(super) fn text(page: &[u8], name: &str) -> Option<String> {
    texts(&parse(page)?, name).next().map(String::from)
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
