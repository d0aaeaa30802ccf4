//! What the cache did for one build, and why.

use std::fmt;

use serde::{Deserialize, Serialize};
use strum::{Display, IntoStaticStr};

/// Whether a build came from the cache. There will never be a fourth kind.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, Display, IntoStaticStr,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum OutcomeKind {
    /// The program was loaded from a stored binary.
    Hit,
    /// The program was compiled because no usable entry had its key.
    Miss,
    /// The program was built without the cache.
    Bypass,
}

/// The class of a miss or bypass. Statistics count by it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, IntoStaticStr)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
#[non_exhaustive]
pub enum Cause {
    /// Nothing like this program was built before.
    New,
    /// The source, or a module's specialization constant, differs from the nearest entry's.
    SourceChanged,
    /// A header differs, appeared or went away.
    HeaderChanged,
    /// The options or macros differ.
    OptionsChanged,
    /// The platform, the driver or one of its compiler libraries differs.
    DriverChanged,
    /// The devices differ.
    DeviceChanged,
    /// A variable that the driver's compiler reads differs.
    VariableChanged,
    /// The operating system differs.
    OsChanged,
    /// The entry was there once, and was evicted or removed.
    Removed,
    /// An earlier build left a recipe, but no binaries yet.
    Unfinished,
    /// The entry failed verification.
    Damaged,
    /// The driver would not load a sound entry.
    Refused,
    /// The entry comes from a place or a signer that is not trusted.
    Untrusted,
    /// A fresh compile was asked for.
    Refresh,
    /// The cache is switched off, for all programs or for this one.
    Off,
    /// There is no usable cache folder.
    NoFolder,
    /// The inputs cannot be pinned down, as with `__TIME__`.
    Unsettled,
    /// An input is past a documented limit.
    Limit,
    /// This driver's binaries are known not to reload.
    BrokenDriver,
    /// The app supplied the binaries.
    OwnBinaries,
}

impl Cause {
    /// The name used in statistics, the event log and JSON, such as `header-changed`.
    pub fn name(self) -> &'static str {
        self.into()
    }
}

/// A cause, with the words that tell a person about it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Reason {
    pub cause: Cause,
    pub text: String,
}

impl Reason {
    pub fn new(cause: Cause, text: impl Into<String>) -> Self {
        Self {
            cause,
            text: text.into(),
        }
    }
}

/// What the cache did for one build. It prints as `miss: header common.h changed`.
///
/// In JSON it has `outcome`, `cause` and `reason`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Outcome {
    #[serde(rename = "outcome")]
    kind: OutcomeKind,
    cause: Option<Cause>,
    reason: String,
}

impl Outcome {
    /// Hit, miss or bypass.
    pub fn kind(&self) -> OutcomeKind {
        self.kind
    }

    /// The class of a miss or bypass; `None` for a hit.
    pub fn cause(&self) -> Option<Cause> {
        self.cause
    }

    /// Why, for a person to read.
    pub fn reason(&self) -> &str {
        &self.reason
    }

    pub(crate) fn hit(reason: impl Into<String>) -> Self {
        Self {
            kind: OutcomeKind::Hit,
            cause: None,
            reason: reason.into(),
        }
    }

    pub(crate) fn miss(reason: Reason) -> Self {
        Self {
            kind: OutcomeKind::Miss,
            cause: Some(reason.cause),
            reason: reason.text,
        }
    }

    pub(crate) fn bypass(reason: Reason) -> Self {
        Self {
            kind: OutcomeKind::Bypass,
            ..Self::miss(reason)
        }
    }

    /// Adds what else a person should know.
    pub(crate) fn and(mut self, remark: impl fmt::Display) -> Self {
        self.reason = format!("{}; {remark}", self.reason);
        self
    }
}

/// Control characters from names and options are escaped, so this is safe on a terminal.
impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{}: {}",
            self.kind,
            crate::common::report::printable(&self.reason)
        )
    }
}
