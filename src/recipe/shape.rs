//! Work-group shapes.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::common::error::{Error, Result};

/// No device takes a larger work-group, and PoCL's compiler can run out of memory on one.
const MAX_ITEMS: u64 = 8192;

/// The size of a work-group in three dimensions, written `64x1x1`.
///
/// PoCL generates code for each shape that a kernel is launched with.
///
/// ```
/// let shape: clstash::Shape = "16x16".parse()?;
/// assert_eq!(shape.sizes(), [16, 16, 1]);
/// # Ok::<(), clstash::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Shape([usize; 3]);

impl Shape {
    /// The three sizes.
    pub fn sizes(self) -> [usize; 3] {
        self.0
    }
}

impl FromStr for Shape {
    type Err = Error;

    /// Fails unless the text is one to three positive sizes, of at most 8,192 items in all.
    fn from_str(text: &str) -> Result<Self> {
        let wrong = || {
            Error::invalid(format!(
                "{text:?} is not a work-group shape: write one to three sizes, \
                 such as 64 or 16x16x1, of at most {MAX_ITEMS} items in all"
            ))
        };
        let mut sizes = [1_u16; 3];
        for (index, size) in text.split(['x', 'X', '×']).enumerate() {
            *sizes.get_mut(index).ok_or_else(wrong)? = size.trim().parse().map_err(|_| wrong())?;
        }
        match sizes.map(u64::from).iter().product() {
            1..=MAX_ITEMS => Ok(Self(sizes.map(usize::from))),
            _ => Err(wrong()),
        }
    }
}

impl Serialize for Shape {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Shape {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = String::deserialize(deserializer)?;
        text.parse().map_err(serde::de::Error::custom)
    }
}

impl fmt::Display for Shape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [x, y, z] = self.0;
        write!(f, "{x}x{y}x{z}")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn wrong_shapes_are_refused() {
        for text in ["", "0", "8x", "1x1x1x1", "-4", "4096x4096", "64,1,1"] {
            assert!(text.parse::<Shape>().is_err(), "{text}");
        }
    }
}
