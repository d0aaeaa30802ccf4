//! The signature: readable text that holds all that can change a build's result.

mod field;

pub(crate) use field::Field;
