//! What an entry keeps in place of a header that the compiler did not read.
//!
//! Such a header may be private to the host, so its text is not stored. But it is part of the key.
//! Its stub gives a scan the same result: the header's digest, and the names that it includes.
//! The stub starts with `#error`, so no compile that reads it can put code under that key.

use super::graph::Graph;
use super::outline::Request;
use crate::common::digest::Digest;

const START: &[u8] = b"#error clstash did not store this header, because the first compiler did \
    not read it. Its SHA-256 is ";

/// The digest of the header that `text` is the stub of.
pub(crate) fn stands_for(text: &[u8]) -> Option<Digest> {
    let mut digest = [0; 32];
    hex::decode_to_slice(text.strip_prefix(START)?.get(..64)?, &mut digest).ok()?;
    Some(Digest(digest))
}

pub(super) fn of(graph: &Graph, digest: Digest) -> Vec<u8> {
    let mut stub = [START, digest.to_string().as_bytes(), b"\n"].concat();
    let is_its = |header: usize| graph.headers[header].digest == digest;
    let Some(text) = (graph.texts.iter()).find(|text| text.header.is_some_and(is_its)) else {
        return stub;
    };
    let mut add_line = |parts: &[&[u8]]| stub.extend([&parts.concat()[..], b"\n"].concat());
    let outline = &text.outline;
    for Request { name, angled, next } in &text.requests {
        let directive: &[u8] = if *next {
            b"#include_next "
        } else {
            b"#include "
        };
        let (open, close) = if *angled {
            (b"<", b">")
        } else {
            (b"\"", b"\"")
        };
        add_line(&[directive, open, name, close]);
    }
    // Only the macros that other files' computed includes use, and so show in the signature.
    for (directive, lines) in [
        ("#define", &outline.defines),
        ("#undef", &outline.undefines),
    ] {
        for line in lines
            .about(|name| graph.words_in_names.contains(name))
            .iter()
        {
            add_line(&[directive.as_bytes(), line]);
        }
    }
    for (is_there, line) in [
        (outline.pragma_once, "#pragma once"),
        (outline.imports, "#import"),
        (graph.shows_paths, "__FILE__"),
    ] {
        if is_there {
            add_line(&[line.as_bytes()]);
        }
    }
    stub
}
