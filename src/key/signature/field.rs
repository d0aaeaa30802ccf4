//! One line of a signature.

/// One fact about a build. Explanations compare the values filed under a tag and subject.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Field {
    /// The kind of fact, such as `device` or `include`.
    pub tag: String,
    /// What the fact is about, such as `driver` or a header's name.
    pub subject: String,
    pub value: String,
}

impl Field {
    pub fn new(tag: &str, subject: impl Into<String>, value: impl Into<String>) -> Self {
        Self {
            tag: tag.to_owned(),
            subject: subject.into(),
            value: value.into(),
        }
    }
}
