use std::collections::BTreeMap;
use std::io::{Cursor, Read, Seek, SeekFrom};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::*;
use crate::store::signing::{SigningKey, Trust};

type Entries = BTreeMap<Key, Vec<u8>>;

fn entries(count: usize) -> Entries {
    let entry = |n: usize| (Key::of(n.to_string()), format!("code {n}").into_bytes());
    (0..count).map(entry).collect()
}

fn write(entries: &Entries, signer: Option<&SigningKey>) -> Vec<u8> {
    let mut bytes = Vec::new();
    let mut writer = Writer::new(&mut bytes, signer).unwrap();
    for (key, archive) in entries {
        writer.add(*key, archive).unwrap();
    }
    writer.finish().unwrap();
    bytes
}

fn open(bytes: &[u8]) -> Result<Bundle, Fault> {
    Bundle::new(Box::new(Cursor::new(bytes.to_vec())))
}

fn verify(bytes: &[u8], trust: &Trust) -> Result<Entries, Fault> {
    let mut seen = Entries::new();
    open(bytes)?.verify(trust, |key, opened| drop(seen.insert(key, opened.archive)))?;
    Ok(seen)
}

#[test]
fn every_entry_comes_back_and_no_other() {
    for count in [0, 1, 2, 3, 8, 33] {
        let entries = entries(count);
        let bytes = write(&entries, None);
        assert_eq!(verify(&bytes, &Trust::any()).unwrap(), entries);
        let bundle = open(&bytes).unwrap();
        for (key, archive) in entries {
            assert_eq!(
                bundle.get(&key, &Trust::any()).unwrap().unwrap().archive,
                archive
            );
        }
        assert_eq!(bundle.get(&Key::of("other"), &Trust::any()).unwrap(), None);
    }
}

#[test]
fn damage_fails_verification_and_never_yields_other_bytes() {
    let entries = entries(3);
    let sound = write(&entries, None);
    for at in 0..sound.len() {
        let mut flipped = sound.clone();
        flipped[at] ^= 0x81;
        for damaged in [&flipped, &sound[..at]] {
            assert!(verify(damaged, &Trust::any()).is_err(), "at {at}");
            let Ok(bundle) = open(damaged) else { continue };
            for (key, archive) in &entries {
                if let Ok(Some(found)) = bundle.get(key, &Trust::any()) {
                    assert_eq!(found.archive, *archive);
                }
            }
        }
    }
    assert!(verify(&sound.repeat(2), &Trust::any()).is_err());
}

#[test]
fn a_lookup_reads_next_to_nothing_else() {
    struct Counted(Cursor<Vec<u8>>, Arc<AtomicUsize>);
    impl Read for Counted {
        fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
            self.1.fetch_add(buffer.len(), Ordering::Relaxed);
            self.0.read(buffer)
        }
    }
    impl Seek for Counted {
        fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
            self.0.seek(to)
        }
    }
    let read = Arc::new(AtomicUsize::new(0));
    let source = Counted(Cursor::new(write(&entries(5000), None)), read.clone());
    let bundle = Bundle::new(Box::new(source)).unwrap();
    assert!(bundle.get(&Key::of("7"), &Trust::any()).unwrap().is_some());
    assert!(read.load(Ordering::Relaxed) < 1200);
}

#[cfg(feature = "signing")]
#[test]
fn trust_applies_to_the_whole_and_to_each_lookup() {
    let [ours, theirs] = [1, 2].map(|seed| SigningKey::from_seed([seed; 32]));
    let trust = Trust::keys([ours.public_key()]);
    let entries = entries(2);
    for (signer, accepted) in [(Some(&ours), true), (Some(&theirs), false), (None, false)] {
        let bytes = write(&entries, signer);
        assert_eq!(verify(&bytes, &trust).is_ok(), accepted);
        let found = open(&bytes).unwrap().get(&Key::of("0"), &trust);
        assert_eq!(found.is_ok(), accepted);
    }
}

/// Bundles outlive releases: a change to these bytes needs a new version.
#[cfg(feature = "signing")]
#[test]
fn the_format_is_fixed() {
    let bytes = write(&entries(2), Some(&SigningKey::from_seed([1; 32])));
    assert_eq!(bytes.len(), 16 + 2 * (177 + 6 + 48) + 153);
    assert_eq!(
        Digest::of(bytes).to_string(),
        "1c260cf381e5af9dce4e6ed7fff5f6d61298bd870c08ce0b53e3469434e37187"
    );
}
