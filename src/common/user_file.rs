//! Small TOML files that a person wrote: the config file, a list of devices, a manifest.

use std::io;
use std::path::Path;

const MAX_FILE_SIZE: u64 = 1 << 20;

pub(crate) fn user_file_text(path: &Path) -> io::Result<String> {
    let metadata = std::fs::metadata(path)?;
    if !metadata.is_file() || metadata.len() > MAX_FILE_SIZE {
        return Err(io::Error::other(
            "it is not a regular file of at most 1 MiB",
        ));
    }
    String::from_utf8(std::fs::read(path)?).map_err(|error| {
        let line = line_number(error.as_bytes(), error.utf8_error().valid_up_to());
        io::Error::other(format!("line {line} is not UTF-8; save the file as UTF-8"))
    })
}

pub(crate) fn line_number(text: &[u8], offset: usize) -> usize {
    memchr::memchr_iter(b'\n', &text[..offset]).count() + 1
}

/// What to do about an error of syntax in `text`. The parser cannot name a cause that only
/// looks like the right character.
pub(crate) fn syntax_help(text: &str, error: &toml::de::Error) -> &'static str {
    let before = error.span().and_then(|span| text.get(..span.start));
    let start = before
        .and_then(|before| before.rfind('\n'))
        .map_or(0, |end| end + 1);
    let line = text[start..].lines().next().unwrap_or_default();
    if error.message().contains("duplicate") {
        "give each key once, and start each table of a list with its [[heading]]"
    } else if line.contains('\r') {
        "save the file with LF or CRLF line ends"
    } else if line.starts_with("```") {
        "remove the lines with ```"
    } else if line.contains(['“', '”', '‘', '’']) {
        "use straight quotes"
    } else if line.contains(|c: char| c.is_whitespace() && !c.is_ascii()) {
        "the line has a space that is not the plain one; type it again"
    } else if line.contains('\\') {
        "separate folders with /, or put a text that has backslashes in 'single quotes'"
    } else {
        "write key = \"text\", key = 4 or key = [\"a\", \"b\"], and # before a comment"
    }
}
