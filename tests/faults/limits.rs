//! Archives past the limits are refused before they cost memory or time.

use std::fs::{self, File};
use std::io::Read;

use flate2::{Compress, Compression, FlushCompress};

use super::*;

const MIB: usize = 1 << 20;
/// 400 MB of memory and 10 s of processor time, of which a build needs a small part.
const CAPS: &str = "ulimit -d 400000 && ulimit -t 10";

/// Deflate blocks that stand alone, so that they can be repeated.
fn deflate(bytes: &[u8]) -> Vec<u8> {
    let mut blocks = Vec::with_capacity(bytes.len() + 1024);
    let mut deflate = Compress::new(Compression::default(), false);
    let flush = FlushCompress::Full;
    deflate.compress_vec(bytes, &mut blocks, flush).unwrap();
    blocks
}

/// The start of a gzip file that unpacks to `zip`, and then to 4 GiB of zeros.
fn bomb(zip: &[u8]) -> Vec<u8> {
    let header = vec![0x1f, 0x8b, 8, 0, 0, 0, 0, 0, 0, 0xff];
    [header, deflate(zip), deflate(&vec![0; MIB]).repeat(4096)].concat()
}

/// The header of a STORED member. Its CRC is that of an empty one.
fn member(name: &str, size: usize) -> Vec<u8> {
    let size = (size as u32).to_le_bytes();
    let lengths = (name.len() as u32).to_le_bytes();
    let start = b"PK\x03\x04\x0a\0\0\0\0\0\0\0\x21\0\0\0\0\0";
    [&start[..], &size, &size, &lengths, name.as_bytes()].concat()
}

#[test]
fn an_archive_past_a_limit_is_a_quick_miss() {
    let lab = lab_with_kernel(Runtime::Rusticl);
    let entry = lab.app("k.cl").run().entry();
    let mut zip = Vec::new();
    let mut gzip = flate2::read::GzDecoder::new(File::open(&entry).unwrap());
    gzip.read_to_end(&mut zip).unwrap();
    let second_member = memchr::memmem::find_iter(&zip, b"PK\x03\x04").nth(1);
    let signature = &zip[..second_member.unwrap()];
    let signed = |rest: &[u8]| bomb(&[signature, rest].concat());
    let many = Vec::from_iter((0..20_000).flat_map(|n| member(&n.to_string(), 0)));

    let mut app = lab.app("k.cl");
    // Each thread's stack counts as memory, and Mesa starts threads for every core.
    app.env("LP_NUM_THREADS", "1");
    let capped = || after_shell(&lab, CAPS, &app).run().is("miss").gives(7);
    for (archive, words) in [
        (bomb(&member("SIGNATURE", 4000 * MIB)), "limit"),
        (signed(&member("SOURCE", 4000 * MIB)), "limit of 512 MiB"),
        (signed(&member("SOURCE", 500 * MIB)), "no memory"),
        (signed(&many), "limit of 16384 members"),
        (bomb(&zip), "other data follows"),
        (bomb(&[]), "damaged"),
    ] {
        fs::write(&entry, archive).unwrap();
        capped().because(words);
    }
    File::create(&entry).unwrap().set_len(100 << 30).unwrap();
    capped().because("damaged");
    lab.app("k.cl").run().is("hit").gives(7);
}
