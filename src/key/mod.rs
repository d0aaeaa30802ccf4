//! What a key is made of: the signature's text, and the headers that a build reaches.

pub(crate) mod includes;
pub(crate) mod signature;
