//! Why a stored recipe was not repeated.

use crate::common::error::{Error, ErrorKind};

pub(crate) enum Unrepeated {
    /// The headers that were read are not the recipe's, or did not hold still. Others may do.
    OtherHeaders(String),
    Failed(Error),
}

impl From<Error> for Unrepeated {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

impl From<Unrepeated> for Error {
    fn from(unrepeated: Unrepeated) -> Self {
        match unrepeated {
            Unrepeated::OtherHeaders(why) => Self::new(ErrorKind::NotFound, why),
            Unrepeated::Failed(error) => error,
        }
    }
}
