//! The rules in which systems differ. The code that differs is in a file for each system.

pub(crate) const FILES_IGNORE_CASE: bool = cfg!(any(windows, target_vendor = "apple"));

pub(crate) const VARIABLES_IGNORE_CASE: bool = cfg!(windows);

/// Otherwise it escapes the next letter.
pub(crate) const BACKSLASH_SEPARATES_FOLDERS: bool = cfg!(windows);

/// In a path it names a drive, or a stream of another file.
pub(crate) const COLON_IS_SPECIAL: bool = cfg!(windows);

/// Otherwise the system names a user's folders.
pub(crate) const HOME_IS_A_VARIABLE: bool = cfg!(unix);

/// A process knows its working folder by its real path, however it came there.
pub(crate) const WORKING_FOLDER_IS_RESOLVED: bool = cfg!(unix);
