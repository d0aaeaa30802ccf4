//! The first two phases of translation: trigraphs, and lines joined by a backslash.

use std::borrow::Cow;

use memchr::{memchr, memchr_iter, memmem};

use super::code::Code;

/// Joining lines takes a copy. Small pieces reuse one stretch of memory, where a copy of the
/// whole text would cost a new process more in page faults than all the lexing does.
const PIECE_SIZE: usize = 4 << 10;

/// Gives `read` the text with its lines joined, in pieces that cut no line or comment. Text with
/// trigraphs is given again with them replaced: they are on in OpenCL C and off in recent C++.
pub(super) fn read_joined(text: &[u8], mut read: impl FnMut(&[u8])) {
    read_pieces(text, &mut read);
    if let Cow::Owned(replaced) = replace_trigraphs(text) {
        read_pieces(&replaced, &mut read);
    }
}

/// As [`read_joined`], but only as OpenCL C reads it.
pub(super) fn read_as_c(text: &[u8], mut read: impl FnMut(&[u8])) {
    read_pieces(&replace_trigraphs(text), &mut read);
}

/// The whole text with its lines joined, as OpenCL C reads it.
pub(super) fn joined(text: &[u8]) -> Vec<u8> {
    let replaced = replace_trigraphs(text);
    apply(&replaced, splices(&replaced)).into_owned()
}

fn read_pieces(mut text: &[u8], read: &mut impl FnMut(&[u8])) {
    if splices(text).next().is_none() {
        return read(text);
    }
    let mut size = PIECE_SIZE;
    while !text.is_empty() {
        let newline = text.get(size..).and_then(|tail| memchr(b'\n', tail));
        let (piece, rest) = text.split_at(newline.map_or(text.len(), |at| size + at + 1));
        let joined = apply(piece, splices(piece));
        if rest.is_empty()
            || (joined.ends_with(b"\n") && Code::new(&joined).holds(joined.len() - 1))
        {
            read(&joined);
            (text, size) = (rest, PIECE_SIZE);
        } else {
            size = 2 * piece.len();
        }
    }
}

/// Where it starts, how many bytes it replaces, and with what.
type Edit = (usize, usize, &'static [u8]);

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

fn splices(text: &[u8]) -> impl Iterator<Item = Edit> {
    memchr_iter(b'\\', text).filter_map(|start| {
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
    })
}

/// Copies nothing if there are no edits.
fn apply(text: &[u8], edits: impl Iterator<Item = Edit>) -> Cow<'_, [u8]> {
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
