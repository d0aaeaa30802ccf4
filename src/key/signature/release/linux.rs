//! The release of Linux.

/// The distribution's release and not the kernel's, so that an image hits on any host.
pub(super) fn read() -> String {
    let files = ["/etc/os-release", "/usr/lib/os-release"];
    let text = files
        .iter()
        .find_map(|path| std::fs::read_to_string(path).ok());
    let value = |prefix| {
        let mut lines = text.as_deref()?.lines();
        Some(
            lines
                .find_map(|line| line.strip_prefix(prefix))?
                .trim_matches(['"', '\'']),
        )
    };
    let words: Vec<_> = ["ID=", "VERSION_ID="]
        .into_iter()
        .filter_map(value)
        .collect();
    words.join(" ")
}
