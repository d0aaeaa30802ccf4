//! The files that name the drivers to the loader. It passes over a faulty one in silence.

use std::fs;
use std::path::{Path, PathBuf};

use super::Findings;
use crate::common::user_file::user_file_text;

pub(super) fn check(findings: &mut Findings) {
    let named = crate::host::environment::non_empty("OCL_ICD_VENDORS");
    let place = named.map_or_else(|| "/etc/OpenCL/vendors".into(), PathBuf::from);
    let mut files = match fs::read_dir(&place) {
        Ok(folder) => Vec::from_iter(folder.flatten().map(|file| file.path())),
        Err(_) => vec![place],
    };
    files.sort();
    for file in files {
        if let Some(fault) = fault_of(&file) {
            findings.warning(
                format_args!("the loader cannot use {}: {fault}", file.display()),
                "a vendor file ends in .icd, and has the driver's library alone on a line that ends in LF",
            );
        }
    }
}

fn fault_of(file: &Path) -> Option<String> {
    let extension = file.extension()?;
    if !extension.eq_ignore_ascii_case("icd") || !file.exists() {
        return None;
    }
    let text = match user_file_text(file) {
        Ok(text) => text,
        Err(error) => return Some(error.to_string()),
    };
    let line = text.split('\n').next().unwrap_or_default();
    let fault = match line {
        _ if extension != "icd" => "its extension is not in lower case",
        "" => "its first line is empty",
        _ if line.starts_with('\u{feff}') => "it starts with a byte order mark",
        _ if line.contains('\r') => "its line ends in a carriage return",
        _ if line.trim() != line => "there is space around the library's name",
        _ => return None,
    };
    Some(fault.into())
}
