//! The one error type of the crate.

use std::fmt;
use std::io;
use std::path::Path;

use serde::Serialize;

/// A result whose error is [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// The class of an [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The compiler or linker refused the program. [`Error::logs`] says why.
    Build,
    /// Another OpenCL call failed. [`Error::code`] says how.
    OpenCl,
    /// There is no OpenCL loader, or no driver for it to load.
    NoRuntime,
    /// No device matches the request, or an archive has no binary for the device.
    NoDevice,
    /// No kernel, entry or program has the given name.
    NotFound,
    /// An argument or a file's content makes no sense.
    InvalidInput,
    /// A setting is wrong.
    Setting,
    /// An archive or bundle is damaged, untrusted or past a limit.
    Archive,
    /// A file could not be read or written.
    Io,
    /// An entry could not be finished, rebuilt or stored.
    Store,
    /// The remote tier failed.
    Remote,
}

/// What one device's compiler said about a build.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct BuildLog {
    /// The device's name.
    pub device: String,
    /// The whole log. Often empty after a build that succeeded.
    pub text: String,
}

/// Why something failed. It prints the whole story, with `CL_` names and every device's log.
#[derive(Clone)]
pub struct Error(Box<Details>);

#[derive(Clone)]
struct Details {
    kind: ErrorKind,
    message: String,
    /// What to do about it, the best advice first.
    hints: Vec<&'static str>,
    code: Option<i32>,
    io_kind: Option<io::ErrorKind>,
    logs: Vec<BuildLog>,
}

impl Error {
    pub(crate) fn new(kind: ErrorKind, message: impl fmt::Display) -> Self {
        Self(Box::new(Details {
            kind,
            message: message.to_string(),
            hints: Vec::new(),
            code: None,
            io_kind: None,
            logs: Vec::new(),
        }))
    }

    pub(crate) fn invalid(message: impl fmt::Display) -> Self {
        Self::new(ErrorKind::InvalidInput, message)
    }

    pub(crate) fn io(action: &str, path: &Path, error: io::Error) -> Self {
        let path = path.display();
        Self::new(ErrorKind::Io, format!("cannot {action} {path}: {error}")).caused_by(&error)
    }

    pub(crate) fn caused_by(mut self, error: &io::Error) -> Self {
        self.0.io_kind = Some(error.kind());
        self
    }

    pub(crate) fn opencl(call: &str, code: i32) -> Self {
        let name = cl3::error_codes::error_text(code);
        let mut error = Self::new(
            ErrorKind::OpenCl,
            format!("{call} failed with {name} ({code})"),
        );
        error.0.code = Some(code);
        error
    }

    /// Adds advice on what to do.
    pub(crate) fn hint(mut self, hint: &'static str) -> Self {
        self.0.hints.push(hint);
        self
    }

    /// What went wrong, without hints or logs.
    pub(crate) fn message(&self) -> &str {
        &self.0.message
    }

    pub(crate) fn first_hint(&self) -> Option<&str> {
        self.0.hints.first().copied()
    }

    /// The same OpenCL status, in better words.
    pub(crate) fn reworded(mut self, kind: ErrorKind, message: String) -> Self {
        (self.0.kind, self.0.message) = (kind, message);
        self
    }

    /// Turns a failed compile or link call into a build error.
    pub(crate) fn with_logs(mut self, logs: Vec<BuildLog>) -> Self {
        self.0.kind = ErrorKind::Build;
        self.0.logs = logs;
        self
    }

    /// The compiler's lines about errors, without its warnings; or else the whole story.
    pub(crate) fn gist(&self) -> String {
        let lines = self.0.logs.iter().flat_map(|log| log.text.lines());
        let errors = Vec::from_iter(lines.filter(|line| line.to_lowercase().contains("error")));
        match errors.is_empty() {
            true => self.to_string(),
            false => errors.join("\n"),
        }
    }

    /// The class of the error.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// The status that OpenCL returned, such as -11, if it was OpenCL that failed.
    pub fn code(&self) -> Option<i32> {
        self.0.code
    }

    /// The name of [`code`](Self::code), such as `CL_BUILD_PROGRAM_FAILURE`.
    pub fn code_name(&self) -> Option<&'static str> {
        self.0.code.map(cl3::error_codes::error_text)
    }

    /// What the system or a [`Resolver`](crate::Resolver) reported, if a file was the trouble.
    pub fn io_kind(&self) -> Option<io::ErrorKind> {
        self.0.io_kind
    }

    /// Each device's log, for an error of kind [`ErrorKind::Build`]; otherwise empty.
    pub fn logs(&self) -> &[BuildLog] {
        &self.0.logs
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.message)?;
        for hint in &self.0.hints {
            write!(f, "; {hint}")?;
        }
        for BuildLog { device, text } in &self.0.logs {
            match text.trim_end() {
                "" => write!(f, "\n{device} gave no build log")?,
                text => write!(f, "\nbuild log of {device}:\n{text}")?,
            }
        }
        Ok(())
    }
}

// `unwrap` and `main` print this form, and a compiler's log is unreadable once escaped.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}: {self}", self.0.kind)
    }
}

impl std::error::Error for Error {}

impl From<opencl3::error_codes::ClError> for Error {
    fn from(error: opencl3::error_codes::ClError) -> Self {
        Self::opencl("an OpenCL call", error.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_device_without_a_log_is_named_all_the_same() {
        let log = |device: &str, text: &str| BuildLog {
            device: device.into(),
            text: text.into(),
        };
        let error = Error::invalid("failed").with_logs(vec![log("A", "\n"), log("B", "oops\n")]);
        assert_eq!(
            error.to_string(),
            "failed\nA gave no build log\nbuild log of B:\noops"
        );
    }
}
