//! The first two phases of translation: trigraphs, and lines joined by a backslash.

use std::borrow::Cow;

use memchr::{memchr_iter, memmem};

/// The text with its lines joined. Text that has trigraphs gives a second reading with them
/// replaced, since they are on in OpenCL C and off in recent C++.
pub(super) fn readings(text: &[u8]) -> impl Iterator<Item = Cow<'_, [u8]>> {
    let replaced = match replace_trigraphs(text) {
        Cow::Owned(replaced) => Some(Cow::Owned(join_lines(&replaced).into_owned())),
        Cow::Borrowed(_) => None,
    };
    std::iter::once(join_lines(text)).chain(replaced)
}

fn replace_trigraphs(text: &[u8]) -> Cow<'_, [u8]> {
    let edits = memmem::find_iter(text, b"??").filter_map(|found| {
        // Matches do not overlap, so in `???=` the trigraph starts one byte after the match.
        let start = found + usize::from(text.get(found + 2) == Some(&b'?'));
        let last = text.get(start + 2)?;
        let index = b"=/'()!<>-".iter().position(|known| known == last)?;
        Some((start, 3, &b"#\\^[]|{}~"[index..=index]))
    });
    apply(text, edits)
}

fn join_lines(text: &[u8]) -> Cow<'_, [u8]> {
    let edits = memchr_iter(b'\\', text).filter_map(|start| {
        let rest = &text[start + 1..];
        // Clang allows blanks between the backslash and the end of the line.
        let blanks = rest
            .iter()
            .position(|byte| !b" \t\x0b\x0c".contains(byte))?;
        let newline = match rest[blanks..] {
            [b'\r', b'\n', ..] | [b'\n', b'\r', ..] => 2,
            [b'\r' | b'\n', ..] => 1,
            _ => return None,
        };
        Some((start, 1 + blanks + newline, &[][..]))
    });
    apply(text, edits)
}

/// Applies edits, each a start, a length and a replacement. Copies nothing if there are none.
fn apply(text: &[u8], edits: impl Iterator<Item = (usize, usize, &'static [u8])>) -> Cow<'_, [u8]> {
    let mut edits = edits.peekable();
    if edits.peek().is_none() {
        return Cow::Borrowed(text);
    }
    let mut edited = Vec::with_capacity(text.len());
    let mut copied = 0;
    for (start, length, replacement) in edits {
        edited.extend_from_slice(&text[copied..start]);
        edited.extend_from_slice(replacement);
        copied = start + length;
    }
    edited.extend_from_slice(&text[copied..]);
    Cow::Owned(edited)
}
