//! What disks, copies and power cuts do to a file.

use fastrand::Rng;

/// `sound` with one random fault.
pub fn damaged(sound: &[u8], random: &mut Rng) -> Vec<u8> {
    let mut bytes = sound.to_vec();
    while bytes == sound {
        let at = random.usize(..sound.len());
        let span = at..sound.len().min(at + random.usize(1..=4096));
        match random.u8(..8) {
            0 => bytes[at] ^= 1 << random.u8(..8),
            1 => bytes[at] = random.u8(..),
            2 => bytes.truncate(at),
            3 => bytes[span].fill(0),
            4 => random.fill(&mut bytes[span]),
            5 => drop(bytes.drain(span)),
            6 => drop(bytes.splice(at..at, sound[span].iter().copied())),
            _ => bytes.extend_from_slice(&sound[span]),
        }
    }
    bytes
}
