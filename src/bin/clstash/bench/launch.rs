//! The flags that describe a launch.

use std::path::PathBuf;
use std::str::FromStr;

use anyhow::{Context, anyhow, ensure};
use clstash::Shape;
use serde::{Deserialize, Serialize};

#[derive(clap::Args)]
#[command(next_help_heading = "Timing the first result")]
pub struct LaunchArgs {
    /// Launch this kernel too, and time its first result
    #[arg(long, value_name = "NAME", requires = "global")]
    kernel: Option<String>,
    /// The launch's work items, such as 4096 or 512x512
    #[arg(long, value_name = "SIZES", requires = "kernel")]
    global: Option<Sizes>,
    /// The launch's work-group shape [default: the first --shape, else the driver's choice]
    #[arg(long, value_name = "SHAPE", requires = "kernel")]
    local: Option<Shape>,
    /// The kernel's next argument: buffer:BYTES (zeros), file:PATH, local:BYTES, image:WxH (zeros,
    /// RGBA floats), or a scalar or vector such as int:512 or float2:0.5,2
    #[arg(long = "arg", value_name = "TYPE:VALUE", requires = "kernel")]
    arguments: Vec<Argument>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Launch {
    pub kernel: String,
    pub global: Vec<usize>,
    pub local: Option<Shape>,
    pub arguments: Vec<Argument>,
}

impl LaunchArgs {
    pub fn launch(self, shapes: &[Shape]) -> Option<Launch> {
        Some(Launch {
            kernel: self.kernel?,
            global: self.global?.0,
            local: self.local.or(shapes.first().copied()),
            arguments: self.arguments,
        })
    }
}

#[derive(Clone, Debug)]
struct Sizes(Vec<usize>);

impl FromStr for Sizes {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> anyhow::Result<Self> {
        let size = |size: &str| size.trim().parse().ok().filter(|&size: &usize| size > 0);
        let sizes: Option<Vec<_>> = text.split(['x', 'X', '×']).map(size).collect();
        let sizes = sizes.filter(|sizes| sizes.len() <= 3).map(Self);
        sizes.context("write one to three positive sizes, such as 4096 or 512x512")
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Argument {
    Buffer(usize),
    File(PathBuf),
    Local(usize),
    Image { width: usize, height: usize },
    Value(Vec<u8>),
}

/// The point is the compile, not the data, and every sample hashes all of it.
pub const MAX_BYTES: u64 = 1 << 30;
pub const PIXEL_BYTES: usize = 16;

impl FromStr for Argument {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> anyhow::Result<Self> {
        let (kind, value) = text
            .split_once(':')
            .context("write TYPE:VALUE, such as buffer:4096 or int:512")?;
        let bytes = || within_limit(value.trim().parse::<bytesize::ByteSize>().ok().map(|b| b.0));
        Ok(match kind.trim() {
            "buffer" => Self::Buffer(bytes()?),
            "local" => Self::Local(bytes()?),
            "file" => {
                let found = std::fs::metadata(value).map_err(|e| anyhow!("cannot read it: {e}"))?;
                within_limit(found.is_file().then_some(found.len()))?;
                Self::File(value.into())
            }
            "image" => {
                let [width, height] = value.parse::<Sizes>()?.0[..] else {
                    anyhow::bail!("an image has a width and a height, such as 512x512");
                };
                let size = width.saturating_mul(height).saturating_mul(PIXEL_BYTES);
                within_limit(Some(size as u64))?;
                Self::Image { width, height }
            }
            kind => Self::Value(vector(kind, value)?),
        })
    }
}

fn within_limit(bytes: Option<u64>) -> anyhow::Result<usize> {
    let bytes = bytes.filter(|bytes| (1..=MAX_BYTES).contains(bytes));
    Ok(bytes.context("its size must be from 1 byte to 1 GiB")? as usize)
}

fn vector(kind: &str, values: &str) -> anyhow::Result<Vec<u8>> {
    let element = kind.trim_end_matches(|c: char| c.is_ascii_digit());
    let count = match &kind[element.len()..] {
        "" => 1,
        count @ ("2" | "3" | "4" | "8" | "16") => count.parse()?,
        _ => anyhow::bail!("{kind:?} is not an OpenCL type, such as int, ulong or float4"),
    };
    let scalars = values.split(',').map(|value| scalar(element, value.trim()));
    let mut scalars = scalars.collect::<anyhow::Result<Vec<_>>>()?;
    let given = scalars.len();
    ensure!(given == count, "{kind} takes {count} values, not {given}");
    // Three elements take the room of four.
    scalars.resize(count.next_power_of_two(), vec![0; scalars[0].len()]);
    Ok(scalars.concat())
}

fn scalar(kind: &str, text: &str) -> anyhow::Result<Vec<u8>> {
    macro_rules! bytes_of {
        ($type:ty) => {
            (text.parse::<$type>().ok()).map(|value| value.to_ne_bytes().to_vec())
        };
    }
    let bytes = match kind {
        "char" => bytes_of!(i8),
        "uchar" => bytes_of!(u8),
        "short" => bytes_of!(i16),
        "ushort" => bytes_of!(u16),
        "int" => bytes_of!(i32),
        "uint" => bytes_of!(u32),
        "long" => bytes_of!(i64),
        "ulong" => bytes_of!(u64),
        "float" => text.strip_suffix('f').map_or(bytes_of!(f32), |bare| {
            scalar(kind, bare).ok().or(bytes_of!(f32))
        }),
        "double" => bytes_of!(f64),
        _ => anyhow::bail!(
            "{kind:?} is none of buffer, file, local, image, or a type such as int or float4"
        ),
    };
    bytes.with_context(|| format!("{text:?} is not a value of type {kind}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_have_the_layout_of_their_opencl_type() {
        let floats = [0.5_f32, -2.0, 3.0, 0.0].map(f32::to_ne_bytes).concat();
        for (text, bytes) in [("float3: 0.5f, -2,3", floats), ("char:-1", vec![255])] {
            assert_eq!(text.parse::<Argument>().unwrap(), Argument::Value(bytes));
        }
    }

    #[test]
    fn wrong_arguments_are_refused() {
        let wrong = "7 int: int:1.5 uchar:256 int2:1 int5:1,2,3,4,5 text:a buffer:0 buffer:2GiB \
                     image:4 image:99999999999x99999999999 file:/ local:lots";
        for text in wrong.split(' ') {
            assert!(text.parse::<Argument>().is_err(), "{text}");
        }
    }
}
