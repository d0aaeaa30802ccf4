//! PyOpenCL ends each source with a constant of a random name, to get past drivers' caches, which
//! can miss a header's edit. Our salt does the same, so the source is built without the constant.

const START: &[u8] = b"\n\n__constant int pyopencl_defeat_cache_";
const END: &[u8] = b" = 0;";
const DIGITS: usize = 32;

/// `text` as its author wrote it, if it has the suffix and nothing else could depend on that.
pub(super) fn without_suffix(text: &[u8]) -> Option<&[u8]> {
    let (rest, digits) = text.strip_suffix(END)?.split_last_chunk::<DIGITS>()?;
    let source = rest.strip_suffix(START)?;
    let is_apart = digits.iter().all(u8::is_ascii_hexdigit)
        && memchr::memmem::find(source, digits).is_none()
        && !source.trim_ascii_end().ends_with(b"\\");
    is_apart.then_some(source)
}

#[cfg(test)]
mod tests {
    use super::*;

    const NAME: &str = "pyopencl_defeat_cache_0123456789abcdef0123456789abcdef";

    fn suffixed(source: &str) -> Vec<u8> {
        format!("{source}\n\n__constant int {NAME} = 0;").into()
    }

    #[test]
    fn the_suffix_comes_off() {
        let source = "kernel void k() {}\n";
        assert_eq!(without_suffix(&suffixed(source)), Some(source.as_bytes()));
    }

    #[test]
    fn a_constant_that_may_matter_stays() {
        let used = suffixed(&format!("extern __constant int {NAME};"));
        let followed = [suffixed(""), b" kernel void k() {}".into()].concat();
        let other_value = format!("\n\n__constant int {NAME} = 1;").into();
        for text in [used, followed, other_value, suffixed("#define X \\")] {
            assert_eq!(without_suffix(&text), None);
        }
    }
}
