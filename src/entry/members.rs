//! A cache entry: JavaCL's members, then ours.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Read};
use std::sync::Arc;

use serde::Serialize;
use serde::de::DeserializeOwned;
use twox_hash::XxHash3_128;

use super::container::{self, Damage, Level, Reader};
use super::{EARLIER, LAUNCH, Metadata, NATIVE, OURS, SIGNATURE, SOURCE, Summary};
use crate::common::digest::{Digest, Key};
use crate::key::signature::Signature;
use crate::recipe::kernel_info::{KernelInfo, KernelLimits};

const SUMMARY: &str = "clstash/summary.json";
const METADATA: &str = "clstash/metadata.json";
const KERNELS: &str = "clstash/kernels.json";
const LIMITS: &str = "clstash/limits.json";
const FILES: &str = "clstash/files/";

/// Small enough to stay in the CPU's cache, and to cost few page faults in a new process.
const READ_BUFFER: usize = 64 << 10;
/// Readers of gzip cap the length of a header.
const MAX_COMMENT: usize = 8 << 10;

/// An entry in memory. One that was read has had every byte verified.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Entry {
    pub signature: Signature,
    pub summary: Summary,
    pub metadata: Metadata,
    /// The members that a hit does not parse stay as bytes.
    pub(super) members: BTreeMap<String, Arc<Vec<u8>>>,
}

impl Entry {
    pub fn new(signature: Signature, summary: Summary, metadata: Metadata) -> Self {
        let members = BTreeMap::new();
        Self {
            signature,
            summary,
            metadata,
            members,
        }
    }

    /// Reads and verifies the entry that belongs under `key`.
    pub fn read(input: impl Read, key: Key) -> Result<Self, Damage> {
        Self::unpack(BufReader::with_capacity(READ_BUFFER, input), Some(key))
    }

    /// Reads and verifies an entry of any key.
    pub fn read_any(input: impl Read) -> Result<Self, Damage> {
        Self::unpack(BufReader::with_capacity(READ_BUFFER, input), None)
    }

    /// Reads only as far as the signature, which `key` verifies.
    pub fn read_signature(input: impl Read, key: Key) -> Result<Signature, Damage> {
        first_member(&mut Reader::new(BufReader::new(input)), Some(key))
    }

    /// Reads the signature and the summary. Unless another tool has repacked the archive,
    /// that leaves the binaries packed, and so the summary unverified.
    pub fn read_head(input: impl Read, key: Key) -> Result<(Signature, Summary), Damage> {
        let mut reader = Reader::new(BufReader::new(input));
        let signature = first_member(&mut reader, Some(key))?;
        match reader.comment().map(serde_json::from_slice) {
            Some(Ok(summary)) => Ok((signature, summary)),
            _ => Self::unpack_rest(reader, signature).map(|entry| (entry.signature, entry.summary)),
        }
    }

    fn unpack(input: impl BufRead, key: Option<Key>) -> Result<Self, Damage> {
        let mut reader = Reader::new(input).without_member_crcs();
        let signature = first_member(&mut reader, key)?;
        Self::unpack_rest(reader, signature)
    }

    fn unpack_rest(mut reader: Reader<impl BufRead>, signature: Signature) -> Result<Self, Damage> {
        let (mut members, mut digests) = (BTreeMap::new(), BTreeMap::new());
        while let Some((name, bytes)) = reader.next_member()? {
            if name != METADATA {
                digests.insert(name.clone(), checksum(&bytes));
            }
            members.insert(name, Arc::new(bytes));
        }
        digests.insert(SIGNATURE.into(), checksum(signature.text().as_bytes()));
        let metadata: Metadata = parse(
            METADATA,
            members.remove(METADATA).as_deref().map(Vec::as_slice),
        )?;
        if metadata.digests != digests {
            return Err(Damage("its members do not match their digests".into()));
        }
        members.retain(|name, _| !name.starts_with(EARLIER));
        let summary = members.remove(SUMMARY).map(Arc::unwrap_or_clone);
        if reader
            .comment()
            .is_some_and(|copy| Some(copy) != summary.as_deref())
        {
            return Err(Damage("its header does not match its content".into()));
        }
        let summary = parse(SUMMARY, summary.as_deref())?;
        Ok(Self {
            signature,
            summary,
            metadata,
            members,
        })
    }

    /// Fails only if the entry is past a limit, and so could not be read back.
    pub fn to_bytes(&self, level: Level) -> Result<Vec<u8>, Damage> {
        let summary = json(&self.summary);
        let mut members = vec![(SIGNATURE, self.signature.text().as_bytes())];
        members.extend(
            self.members
                .iter()
                .map(|(name, bytes)| (name.as_str(), bytes.as_slice())),
        );
        members.push((SUMMARY, &summary));
        members[1..].sort_by_key(|(name, _)| (*name != SOURCE, name.starts_with(OURS)));
        let digests = members
            .iter()
            .map(|(name, bytes)| (name.to_string(), checksum(bytes)));
        let metadata = json(&Metadata {
            digests: digests.collect(),
            ..self.metadata.clone()
        });
        members.push((METADATA, &metadata));
        let comment = Some(summary.as_slice()).filter(|text| text.len() <= MAX_COMMENT);
        container::pack(&members, comment, level)
    }

    /// Changes when the entry gains or replaces code. It reads no member's bytes.
    #[cfg(feature = "http")]
    pub fn fingerprint(&self) -> u64 {
        let sizes = Vec::from_iter(self.members.iter().map(|(name, bytes)| (name, bytes.len())));
        let own = &self.metadata;
        XxHash3_128::oneshot(&json(&(
            sizes,
            &own.salt,
            own.refreshed,
            self.summary.state,
        ))) as u64
    }

    pub fn key(&self) -> Key {
        self.signature.key()
    }

    /// This entry with its binaries, but none of the code that the driver made of them.
    pub fn bases_only(&self) -> Self {
        let mut entry = self.clone();
        (entry.members).retain(|name, _| !name.starts_with(NATIVE) && !name.starts_with(LAUNCH));
        entry.metadata.variants.clear();
        entry
    }

    pub(super) fn member(&self, name: &str) -> Option<&[u8]> {
        self.members.get(name).map(|bytes| &bytes[..])
    }

    pub fn source(&self) -> Option<&[u8]> {
        self.member(SOURCE)
    }

    pub fn set_source(&mut self, text: &[u8]) {
        self.members.insert(SOURCE.into(), text.to_vec().into());
    }

    /// The binary as the driver gave it, by the device's archive name.
    pub fn binary(&self, device: &str) -> Option<&[u8]> {
        self.member(device).filter(|bytes| !bytes.is_empty())
    }

    pub fn set_binary(&mut self, device: &str, bytes: Vec<u8>) {
        self.members.insert(device.into(), bytes.into());
    }

    pub fn native(&self, device: &str) -> Option<&[u8]> {
        self.member(&format!("{NATIVE}{device}"))
    }

    pub fn set_native(&mut self, device: &str, bytes: Vec<u8>) {
        self.members
            .insert(format!("{NATIVE}{device}"), bytes.into());
    }

    pub fn kernels(&self) -> Result<Vec<KernelInfo>, Damage> {
        self.json(KERNELS)
    }

    /// This spares a hit parsing the list.
    pub fn has_kernels(&self) -> bool {
        self.member(KERNELS)
            .is_some_and(|list| list.contains(&b'{'))
    }

    pub fn kernel_names(&self) -> Vec<String> {
        let kernels = self.kernels().unwrap_or_default().into_iter();
        kernels.map(|kernel| kernel.name).collect()
    }

    pub fn set_kernels(&mut self, kernels: &[KernelInfo]) {
        self.set_json(KERNELS, &kernels);
    }

    /// Lists kernels of which only the names are known.
    pub fn name_kernels(&mut self, names: Vec<String>) {
        let named = |name| KernelInfo {
            name,
            attributes: String::new(),
            argument_count: 0,
            arguments: None,
        };
        self.set_kernels(&Vec::from_iter(names.into_iter().map(named)));
    }

    /// The source build's work-group info on each of the summary's devices.
    pub fn limits(&self) -> Result<Vec<Vec<KernelLimits>>, Damage> {
        self.json(LIMITS)
    }

    pub fn has_limits(&self) -> bool {
        self.member(LIMITS).is_some()
    }

    pub fn set_limits(&mut self, limits: &[Vec<KernelLimits>]) {
        self.set_json(LIMITS, &limits);
    }

    /// Keeps a file of the recipe, once however often it is added, and returns its member's name.
    pub fn add_file(&mut self, bytes: &[u8]) -> String {
        if self.source() == Some(bytes) {
            return SOURCE.into();
        }
        let name = format!("{FILES}{}", Digest::of(bytes));
        self.members
            .entry(name.clone())
            .or_insert_with(|| bytes.to_vec().into());
        name
    }

    /// The bytes of all its members.
    pub fn size(&self) -> usize {
        self.members.values().map(|bytes| bytes.len()).sum()
    }

    pub fn json<T: DeserializeOwned>(&self, name: &str) -> Result<T, Damage> {
        parse(name, self.member(name))
    }

    pub fn set_json(&mut self, name: &str, value: &impl Serialize) {
        self.members.insert(name.into(), json(value).into());
    }

    /// Takes a file of `other`'s recipe, as [`add_file`](Self::add_file) would.
    pub(super) fn take_file(&mut self, other: &Self, name: &str) -> Result<String, Damage> {
        match other.members.get(name).filter(|_| name.starts_with(FILES)) {
            Some(bytes) => _ = self.members.insert(name.into(), bytes.clone()),
            None => return Ok(self.add_file(other.file(name)?)),
        }
        Ok(name.into())
    }

    pub fn file(&self, name: &str) -> Result<&[u8], Damage> {
        self.member(name)
            .ok_or_else(|| Damage(format!("it lacks {name}")))
    }
}

fn first_member(reader: &mut Reader<impl BufRead>, key: Option<Key>) -> Result<Signature, Damage> {
    let first = reader.next_member()?.filter(|(name, _)| name == SIGNATURE);
    let text = first.and_then(|(_, bytes)| String::from_utf8(bytes).ok());
    let signature = Signature::from_text(text.ok_or_else(|| Damage("it has no signature".into()))?);
    match key {
        Some(key) if key != signature.key() => {
            Err(Damage("its signature is another build's".into()))
        }
        _ => Ok(signature),
    }
}

/// Guards against damage, not against an attacker: that is the job of folder permissions and
/// of signing. SHA-256 here would cost more than all the rest of a hit.
fn checksum(bytes: &[u8]) -> String {
    format!("{:032x}", XxHash3_128::oneshot(bytes))
}

fn parse<T: DeserializeOwned>(name: &str, bytes: Option<&[u8]>) -> Result<T, Damage> {
    let bytes = bytes.ok_or_else(|| Damage(format!("it lacks {name}")))?;
    serde_json::from_slice(bytes).map_err(|error| Damage(format!("{name}: {error}")))
}

fn json(value: &impl Serialize) -> Vec<u8> {
    serde_json::to_vec(value).expect("these types have string keys and no failing fields")
}

#[cfg(test)]
pub(super) mod tests {
    use super::*;
    use crate::entry::EntryState;

    const DEVICE: &str = "GPU|Vendor|1.0|FULL_PROFILE";

    pub fn entry(state: EntryState, variants: &[&str]) -> Entry {
        let summary = Summary {
            name: "blur.cl".into(),
            state,
            note: None,
            shapes: Default::default(),
            devices: vec![DEVICE.into()],
            compile_ms: 1.0,
        };
        let variants = variants
            .iter()
            .map(|v| (v.to_string(), ["0/blur".to_owned()].into()));
        let metadata = Metadata {
            variants: variants.collect(),
            ..Metadata::default()
        };
        let mut entry = Entry::new(
            Signature::from_text("format = 1\n".into()),
            summary,
            metadata,
        );
        entry.set_kernels(&[]);
        entry.set_binary(DEVICE, b"machine code".to_vec());
        entry.set_source(b"kernel void blur() {}");
        entry
    }

    #[test]
    fn members_come_in_javacls_order() {
        let bytes = entry(EntryState::Finished, &[])
            .to_bytes(Level::Local)
            .unwrap();
        let mut reader = Reader::new(bytes.as_slice());
        let names: Vec<_> = std::iter::from_fn(|| reader.next_member().unwrap())
            .map(|m| m.0)
            .collect();
        assert_eq!(
            names,
            [SIGNATURE, SOURCE, DEVICE, KERNELS, SUMMARY, METADATA]
        );
    }

    #[test]
    fn no_flipped_byte_changes_what_is_read() {
        let entry = entry(EntryState::Finished, &[]);
        let bytes = entry.to_bytes(Level::Local).unwrap();
        let accepted: Vec<_> = (0..bytes.len())
            .filter(|&at| {
                let mut damaged = bytes.clone();
                damaged[at] ^= 1;
                Entry::read(damaged.as_slice(), entry.key()).is_ok()
            })
            .collect();
        // The gzip header's text flag, time, level hint and OS mean nothing to any reader.
        assert_eq!(accepted, [3, 4, 5, 6, 7, 8, 9]);
    }

    #[test]
    fn a_swapped_binary_with_good_crcs_is_refused() {
        let entry = entry(EntryState::Finished, &[]);
        let bytes = entry.to_bytes(Level::Local).unwrap();
        let mut reader = Reader::new(bytes.as_slice());
        let mut members: Vec<_> = std::iter::from_fn(|| reader.next_member().unwrap()).collect();
        members[2].1 = b"other code".to_vec();
        let members: Vec<_> = members
            .iter()
            .map(|(n, b)| (n.as_str(), b.as_slice()))
            .collect();
        let swapped = container::pack(&members, None, Level::Transport).unwrap();
        assert!(Entry::read(swapped.as_slice(), entry.key()).is_err());
    }
}
