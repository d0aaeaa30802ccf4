//! A shared library with one symbol and no code, which PoCL takes for a kernel's.

/// The fields of an ELF header that say which machine a file is for, with `e_ident`.
pub(super) const HEADER_SIZE: usize = 40 + 3 * WORD;

const WORD: usize = size_of::<usize>();
const IS_WIDE: bool = WORD == 8;
const SEGMENT_SIZE: usize = 8 + 6 * WORD;
const SYMBOL_SIZE: usize = 8 + 2 * WORD;
const SEGMENTS: usize = 3;
/// A multiple of every page size.
const ALIGNMENT: usize = 1 << 16;

#[derive(Default)]
struct Writer(Vec<u8>);

impl Writer {
    fn bytes(&mut self, bytes: &[u8]) -> &mut Self {
        self.0.extend(bytes);
        self
    }

    fn halves(&mut self, values: &[usize]) -> &mut Self {
        let bytes = values.iter().flat_map(|v| (*v as u16).to_ne_bytes());
        self.0.extend(bytes);
        self
    }

    fn ints(&mut self, values: &[u32]) -> &mut Self {
        self.0.extend(values.iter().flat_map(|v| v.to_ne_bytes()));
        self
    }

    fn words(&mut self, values: &[usize]) -> &mut Self {
        self.0.extend(values.iter().flat_map(|v| v.to_ne_bytes()));
        self
    }

    /// Readable and writable, and never executable.
    fn segment(&mut self, kind: u32, start: usize, size: usize, alignment: usize) {
        let (flags, place) = (
            elf::abi::PF_R | elf::abi::PF_W,
            [start, start, start, size, size],
        );
        match IS_WIDE {
            true => self.ints(&[kind, flags]).words(&place),
            false => self.ints(&[kind]).words(&place).ints(&[flags]),
        }
        .words(&[alignment]);
    }
}

/// A library that exports `symbol`, for the machine of the loaded library whose header is `like`.
pub(super) fn library(like: &[u8; HEADER_SIZE], symbol: &str) -> Vec<u8> {
    use elf::abi::*;
    const TAGS: usize = 6;
    let dynamic = (HEADER_SIZE + SEGMENTS * SEGMENT_SIZE).next_multiple_of(WORD);
    let symbols = dynamic + TAGS * 2 * WORD;
    let hash = symbols + 2 * SYMBOL_SIZE;
    let strings = hash + 5 * 4;
    let strings_size = symbol.len() + 2;

    let mut file = Writer::default();
    let flags_at = 24 + 3 * WORD;
    file.bytes(&like[..24])
        .words(&[0, HEADER_SIZE, 0])
        .bytes(&like[flags_at..flags_at + 4])
        .halves(&[HEADER_SIZE, SEGMENT_SIZE, SEGMENTS, 0, 0, 0]);
    file.segment(PT_LOAD, 0, strings + strings_size, ALIGNMENT);
    file.segment(PT_DYNAMIC, dynamic, symbols - dynamic, WORD);
    // Without this, the loader would make every stack of the app executable.
    file.segment(PT_GNU_STACK, 0, 0, 16);
    file.0.resize(dynamic, 0);
    let tags: [_; TAGS] = [
        (DT_HASH, hash),
        (DT_STRTAB, strings),
        (DT_SYMTAB, symbols),
        (DT_STRSZ, strings_size),
        (DT_SYMENT, SYMBOL_SIZE),
        (DT_NULL, 0),
    ];
    for (tag, value) in tags {
        file.words(&[tag as usize, value]);
    }
    let (kind, place) = ([STB_GLOBAL << 4 | STT_FUNC, STV_DEFAULT], [strings, 0]);
    file.bytes(&[0; SYMBOL_SIZE]).ints(&[1]);
    match IS_WIDE {
        true => file.bytes(&kind).halves(&[1]).words(&place),
        false => file.words(&place).bytes(&kind).halves(&[1]),
    };
    // One bucket, whose chain is the one symbol.
    file.ints(&[1, 2, 1, 0, 0]);
    file.bytes(&[0]).bytes(symbol.as_bytes()).bytes(&[0]);
    file.0
}
