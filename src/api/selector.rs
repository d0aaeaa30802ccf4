//! Choosing devices.

use std::path::Path;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::DeviceInfo;
use crate::common::error::{Error, ErrorKind, Result};
use crate::common::user_file::{syntax_help, user_file_text};

/// Picks devices across platforms.
///
/// | Text | Picks |
/// |---|---|
/// | `gpu`, `cpu`, `accelerator` | every device of that type |
/// | `0`, `1`, … | the device with that [index](DeviceInfo::index) |
/// | `all` | every device |
/// | anything else | every device with that text in its name, its platform's or its driver's |
///
/// The default is the first GPU, or else the first device.
///
/// ```
/// let devices = "all".parse::<clstash::DeviceSelector>()?.select()?;
/// let contexts = clstash::DeviceInfo::contexts(&devices)?; // one for each platform
/// assert!(!contexts.is_empty());
/// # Ok::<(), clstash::Error>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct DeviceSelector {
    rules: Vec<Rule>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
enum Rule {
    Text(String),
    Listed(Listed),
}

/// A table of a device configuration. What it leaves out matches anything.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Listed {
    platform: Option<String>,
    name: Option<String>,
    count: Option<usize>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Configuration {
    #[serde(default)]
    device: Vec<Listed>,
}

impl DeviceSelector {
    /// Reads a configuration, as [`configuration`](Self::configuration) writes it:
    ///
    /// ```toml
    /// [[device]]
    /// platform = "NVIDIA CUDA"
    /// name = "NVIDIA H200"
    /// count = 2                # at most; leave out any line to match all
    /// ```
    ///
    /// Names are matched whole, in any case and spacing. A device that the machine lacks is passed over.
    ///
    /// # Errors
    /// If the file cannot be read, or has a mistake; the message gives its line.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let text = user_file_text(path).map_err(|error| Error::io("read", path, error))?;
        let wrong =
            |why: &dyn std::fmt::Display| Error::invalid(format!("{}: {why}", path.display()));
        let configuration: Configuration = toml::from_str(&text)
            .map_err(|error| wrong(&format_args!("{error}help: {}", syntax_help(&text, &error))))?;
        match configuration.device.is_empty() {
            true => Err(wrong(
                &"it lists no device; `clstash devices --write-config` writes one",
            )),
            false => Ok(Self {
                rules: configuration.device.into_iter().map(Rule::Listed).collect(),
            }),
        }
    }

    /// The text of a configuration that picks `devices`, with a count for each kind.
    pub fn configuration(devices: &[DeviceInfo]) -> String {
        let mut device: Vec<Listed> = Vec::new();
        for info in devices {
            let (platform, name) = (Some(info.platform.clone()), Some(info.name.clone()));
            match device
                .iter_mut()
                .find(|listed| listed.platform == platform && listed.name == name)
            {
                Some(listed) => listed.count = listed.count.map(|count| count + 1),
                None => device.push(Listed {
                    platform,
                    name,
                    count: Some(1),
                }),
            }
        }
        toml::to_string(&Configuration { device }).expect("strings and counts are valid TOML")
    }

    /// Picks what either selector picks. The default adds nothing to another.
    #[must_use]
    pub fn or(mut self, other: Self) -> Self {
        self.rules.extend(other.rules);
        self
    }

    /// The devices that it picks on this machine: at least one, in the loader's order.
    ///
    /// # Errors
    /// [`ErrorKind::NoDevice`], listing the devices that there are, if a text picks none or
    /// nothing is picked; or as [`DeviceInfo::all`].
    pub fn select(&self) -> Result<Vec<DeviceInfo>> {
        let all = DeviceInfo::all()?;
        let none = |what: String| {
            let listed: Vec<_> = all
                .iter()
                .map(|d| {
                    format!(
                        "\n  {}: {} ({}, {})",
                        d.index, d.name, d.device_type, d.platform
                    )
                })
                .collect();
            let message = match listed.is_empty() {
                true => "the OpenCL drivers that are installed have no device here; install your GPU's, or \
                         one for the CPU (on Debian or Ubuntu, `apt install pocl-opencl-icd`)".into(),
                false => format!("no device matches {what}; these are here:{}", listed.concat()),
            };
            Error::new(ErrorKind::NoDevice, message)
        };
        let mut picked = Vec::new();
        if self.rules.is_empty() {
            picked.extend(
                all.iter()
                    .find(|device| device.device_type == "gpu")
                    .or(all.first()),
            );
        }
        for rule in &self.rules {
            let found = rule.pick(&all);
            if let (Rule::Text(text), []) = (rule, found.as_slice()) {
                return Err(none(format!("{text:?}")));
            }
            picked.extend(found);
        }
        let picked: Vec<_> = all
            .iter()
            .filter(|device| picked.contains(device))
            .cloned()
            .collect();
        if picked.is_empty() {
            let wanted = self.rules.iter().filter_map(|rule| match rule {
                Rule::Listed(listed) => Some(toml::Value::try_from(listed).ok()?.to_string()),
                Rule::Text(_) => None,
            });
            Err(none(format!(
                "the configuration ({})",
                Vec::from_iter(wanted).join(" or ")
            )))
        } else {
            Ok(picked)
        }
    }
}

impl Rule {
    fn pick<'a>(&self, all: &'a [DeviceInfo]) -> Vec<&'a DeviceInfo> {
        let those = |wanted: &dyn Fn(&DeviceInfo) -> bool| {
            all.iter().filter(|d| wanted(d)).collect::<Vec<_>>()
        };
        match self {
            Self::Listed(Listed {
                platform,
                name,
                count,
            }) => {
                let words =
                    |text: &str| Vec::from_iter(text.split_whitespace().map(str::to_lowercase));
                let is = |wanted: &Option<String>, own: &str| {
                    wanted.as_ref().is_none_or(|w| words(w) == words(own))
                };
                let mut found =
                    those(&|device| is(platform, &device.platform) && is(name, &device.name));
                found.truncate(count.unwrap_or(usize::MAX));
                found
            }
            Self::Text(text) => match (text.to_lowercase().as_str(), text.parse::<usize>()) {
                ("all", _) => those(&|_| true),
                (kind @ ("gpu" | "cpu" | "accelerator"), _) => {
                    those(&|device| device.device_type == kind)
                }
                // A longer number, such as 4090, is part of a name.
                (_, Ok(index)) if index < all.len().max(100) => {
                    those(&|device| device.index == index)
                }
                (part, _) => those(&|d| {
                    [&*d.name, &d.platform, d.driver]
                        .iter()
                        .any(|own| own.to_lowercase().contains(part))
                }),
            },
        }
    }
}

impl FromStr for DeviceSelector {
    type Err = Error;

    /// Fails only on blank text.
    fn from_str(text: &str) -> Result<Self> {
        match text.trim() {
            "" => Err(Error::invalid(
                "a device selector is a type, an index, part of a name, or `all`",
            )),
            text => Ok(Self {
                rules: vec![Rule::Text(text.to_owned())],
            }),
        }
    }
}
