//! The compiler's own names through which the clock, paths and other files reach a program.

/// What a program learns through a name.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Builtin {
    Clock,
    /// The path of a file.
    Path,
    /// Whether a header exists.
    HeaderTest,
    /// Whether a file for `#embed` exists.
    EmbedTest,
    /// Whatever the assembler is told to read.
    Assembly,
}

pub(super) const BUILTINS: &[(&str, Builtin)] = &[
    ("__DATE__", Builtin::Clock),
    ("__TIME__", Builtin::Clock),
    ("__TIMESTAMP__", Builtin::Clock),
    ("__FILE__", Builtin::Path),
    ("__FILE_NAME__", Builtin::Path),
    ("__BASE_FILE__", Builtin::Path),
    ("__builtin_FILE", Builtin::Path),
    ("__builtin_FILE_NAME", Builtin::Path),
    ("__builtin_source_location", Builtin::Path),
    ("__has_include", Builtin::HeaderTest),
    ("__has_include_next", Builtin::HeaderTest),
    ("__has_embed", Builtin::EmbedTest),
    ("__asm", Builtin::Assembly),
    ("__asm__", Builtin::Assembly),
];

impl Builtin {
    pub fn named(word: &[u8]) -> Option<Self> {
        let known = BUILTINS.iter().find(|(name, _)| name.as_bytes() == word);
        known.map(|&(_, builtin)| builtin)
    }

    /// Whether the name of some builtin starts with `word`.
    pub fn may_start_with(word: &[u8]) -> bool {
        let mut names = BUILTINS.iter().map(|(name, _)| name.as_bytes());
        names.any(|name| name.starts_with(word))
    }

    /// Whether compilers take it only in `#if` and `#elif`.
    pub fn is_only_for_conditions(self) -> bool {
        matches!(self, Self::HeaderTest | Self::EmbedTest)
    }
}
