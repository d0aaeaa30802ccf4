//! The remote tier.
