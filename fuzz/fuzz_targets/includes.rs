//! The scanner ends without a panic on any input, and its fields notice an edit to any header.
//!
//! The input is the options, the source and up to four headers, separated by `@`.
#![no_main]

use clstash::scanner::scan_includes;

const NAMES: [&str; 4] = ["a", "b", "d/a", "d/b"];

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let mut parts = input.split(|&byte| byte == b'@');
    let options = String::from_utf8_lossy(parts.next().unwrap_or_default());
    let options: Vec<_> = options.lines().map(str::to_owned).collect();
    let source = parts.next().unwrap_or_default();
    let mut headers: Vec<_> = NAMES.into_iter().zip(parts).collect();
    let before = scan_includes(source, &options, &headers);
    let reached = before.embedded().last().copied();
    let index = headers.iter().position(|&(name, _)| Some(name) == reached);
    if let (None, Some(index)) = (before.doubt(), index) {
        let edited = [b" ", headers[index].1].concat();
        headers[index].1 = &edited;
        assert_ne!(
            before.fields(),
            scan_includes(source, &options, &headers).fields()
        );
    }
});
