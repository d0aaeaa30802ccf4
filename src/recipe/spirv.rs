//! Writing the values of specialization constants into a SPIR-V module.
//!
//! Some drivers keep those values beside the module, and leave them out of its binary. A module
//! whose defaults are the values gives the same program, and its binary is complete.

use std::collections::HashMap;

use super::Constants;

const MAGIC: u32 = 0x0723_0203;
const HEADER_WORDS: usize = 5;

// The numbers of instructions and of one decoration, from the SPIR-V specification.
const TYPE_INT: u32 = 21;
const SPEC_CONSTANT_TRUE: u32 = 48;
const SPEC_CONSTANT_FALSE: u32 = 49;
const SPEC_CONSTANT: u32 = 50;
const DECORATE: u32 = 71;
const GROUP_DECORATE: u32 = 74;
const SPEC_ID: u32 = 1;

/// `module` with `constants` for its defaults, or `None` if that changes nothing. What the driver
/// will refuse, such as a value of the wrong size, is left for it to refuse.
pub(crate) fn with_defaults(module: &[u8], constants: &Constants) -> Option<Vec<u8>> {
    if constants.is_empty() {
        return None;
    }
    let (chunks, tail) = module.as_chunks::<4>();
    let is_swapped = u32::from_ne_bytes(*chunks.first()?) != MAGIC;
    let in_order = |word: u32| if is_swapped { word.swap_bytes() } else { word };
    let mut words = Vec::from_iter(chunks.iter().map(|c| in_order(u32::from_ne_bytes(*c))));
    if words[0] != MAGIC {
        return None;
    }
    set_defaults(words.get_mut(HEADER_WORDS..)?, constants);
    let bytes = words.iter().flat_map(|word| in_order(*word).to_ne_bytes());
    Some(Vec::from_iter(bytes.chain(tail.iter().copied()))).filter(|changed| changed != module)
}

/// One pass does it, since a module declares decorations first, then types, then constants.
fn set_defaults(mut words: &mut [u32], constants: &Constants) {
    let (mut values, mut signed_types) = (HashMap::<u32, &[u8]>::new(), Vec::new());
    while let Some(length @ 1..) = words.first().map(|first| (first >> 16) as usize)
        && length <= words.len()
    {
        let instruction;
        (instruction, words) = words.split_at_mut(length);
        match (instruction[0] & 0xffff, instruction) {
            (DECORATE, &mut [_, target, SPEC_ID, id]) => {
                values.extend(constants.get(&id).map(|value| (target, &value[..])));
            }
            (GROUP_DECORATE, [_, group, targets @ ..]) => {
                if let Some(&value) = values.get(group) {
                    values.extend(targets.iter().map(|target| (*target, value)));
                }
            }
            (TYPE_INT, &mut [_, id, _, 1]) => signed_types.push(id),
            (SPEC_CONSTANT_TRUE | SPEC_CONSTANT_FALSE, [first, _, id]) => {
                if let Some(value) = values.get(id) {
                    let is_true = value.iter().any(|byte| *byte != 0);
                    let opcode = if is_true {
                        SPEC_CONSTANT_TRUE
                    } else {
                        SPEC_CONSTANT_FALSE
                    };
                    *first = *first & !0xffff | opcode;
                }
            }
            (SPEC_CONSTANT, [_, kind, id, default @ ..]) => {
                if let Some(value) = values.get(id) {
                    set_number(default, value, signed_types.contains(kind));
                }
            }
            _ => {}
        }
    }
}

/// A number narrower than a word is extended to fill it. A wider one has its low word first.
fn set_number(literal: &mut [u32], value: &[u8], is_signed: bool) {
    match (literal, value) {
        ([word], &[a]) if is_signed => *word = a as i8 as u32,
        ([word], &[a]) => *word = a.into(),
        ([word], &[a, b]) if is_signed => *word = i16::from_ne_bytes([a, b]) as u32,
        ([word], &[a, b]) => *word = u16::from_ne_bytes([a, b]).into(),
        ([word], &[a, b, c, d]) => *word = u32::from_ne_bytes([a, b, c, d]),
        ([low, high], _) => {
            if let Ok(number) = value.try_into().map(u64::from_ne_bytes) {
                (*low, *high) = (number as u32, (number >> 32) as u32);
            }
        }
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A signed 16-bit constant with the id 7.
    fn module(default: u32, to_bytes: fn(u32) -> [u8; 4]) -> Vec<u8> {
        let parts: [&[u32]; 4] = [
            &[MAGIC, 0x1_0000, 0, 3, 0],
            &[4 << 16 | DECORATE, 2, SPEC_ID, 7],
            &[4 << 16 | TYPE_INT, 1, 16, 1],
            &[4 << 16 | SPEC_CONSTANT, 1, 2, default],
        ];
        parts.concat().into_iter().flat_map(to_bytes).collect()
    }

    #[test]
    fn a_value_is_written_in_either_byte_order() {
        let set = |value: i16| Constants::from([(7, value.to_ne_bytes().into())]);
        for order in [u32::to_le_bytes, u32::to_be_bytes] {
            let whole = module(11, order);
            assert_eq!(
                with_defaults(&whole, &set(-2)),
                Some(module(0xffff_fffe, order))
            );
            assert_eq!(with_defaults(&whole, &set(11)), None);
            for length in 0..whole.len() {
                assert_eq!(with_defaults(&whole[..length], &set(-2)), None);
            }
        }
    }
}
