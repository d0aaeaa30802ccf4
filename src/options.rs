//! Build options, split into words as a driver splits them.

/// One option, with its argument if it takes one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum BuildOption {
    /// `-I`: the folder, with any quotes removed.
    IncludeDir(String),
    /// `-D`: `NAME`, `NAME=VALUE` or `NAME(ARGS)=VALUE` as typed, quotes included.
    Define(String),
    /// `-U`: the name as typed.
    Undefine(String),
    /// Any other word as typed. `-include x.h` is two of these.
    Other(String),
}
