//! What an entry keeps in place of a header that the compiler did not read.
//!
//! Such a header may be private to the host, so its text is not stored. But it is part of the key.
//! Its stub gives a scan the same result: the header's digest, and the names that it includes.
//! The stub starts with `#error`, so no compile that reads it can put code under that key.

use super::graph::Graph;
use super::header::STUB_START;
use super::outline::Request;
use crate::common::digest::Digest;

pub(super) fn of(graph: &Graph, digest: Digest) -> Vec<u8> {
    let mut stub = [STUB_START, digest.to_string().as_bytes(), b"\n"].concat();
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
