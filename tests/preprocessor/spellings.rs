//! In random soups of comments, quotes and line ends, the scanner sees every include that clang does.

use fastrand::Rng;

use crate::{pick, preprocess, scan_in, seeds, write};

const CASES_PER_RUN: usize = 2000;
#[rustfmt::skip]
const PIECES: &[&[u8]] = &[
    b"\n", b"\n", b"\r\n", b"\r", b" ", b"\0", b"\x0c", b"\xe9", b"\xc2\xa0", b"\\", b"\\\n",
    b"\\ \r\n", b"??/", b"??/\n", b"?", b"??'", b"/", b"*", b"/*", b"*/", b"/**/", b"//", b"\"",
    b"'", b"x", b"<", b">", b"\n#warning ", b"\n#define M ", b"\n#pragma x ",
];

fn noise(random: &mut Rng, most: usize) -> Vec<u8> {
    (0..random.usize(..=most))
        .flat_map(|_| pick(random, PIECES))
        .copied()
        .collect()
}

#[test]
fn no_noise_hides_an_include() {
    for seed in seeds(1) {
        let random = &mut Rng::with_seed(seed);
        let folder = tempfile::tempdir().unwrap();
        // Each case is a header of its own, so that an open comment ends with it.
        let (mut program, mut cases) = (String::new(), Vec::new());
        for number in 0..CASES_PER_RUN {
            let mut text = noise(random, 8);
            let name = pick(random, &["\"x.h\"", "<x.h>"]);
            for part in ["\n", pick(random, &["#", "%:", "??="]), "inc", "lude", name] {
                text.extend(part.bytes());
                if random.u8(..4) == 0 {
                    text.extend(noise(random, 2));
                }
            }
            write(folder.path().join(format!("{number}.h")), &text);
            program += &format!("@\n#include \"{number}.h\"\n");
            cases.push(text);
        }
        write(folder.path().join("x.h"), "reached\n");
        let arguments = [
            "-I.".to_owned(),
            write(folder.path().join("all.cl"), program),
        ];
        let output = preprocess(folder.path(), &arguments).stdout;
        let output = String::from_utf8_lossy(&output);
        let mut compared = 0;
        for (text, result) in cases.iter().zip(output.split('@').skip(1)) {
            let scan = scan_in(folder.path(), text, &[]);
            if result.contains("reached") && scan.doubt().is_none() {
                // After an error, clang also tries a name without the punctuation around it.
                let found = scan.fields().iter().any(|(name, _)| name.contains("x.h"));
                assert!(found, "seed {seed}: {}", text.escape_ascii());
                compared += 1;
            }
        }
        assert!(
            compared > CASES_PER_RUN / 4,
            "only {compared} cases reached the header"
        );
    }
}
