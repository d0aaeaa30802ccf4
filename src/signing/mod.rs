//! Ed25519 signatures and whom to trust.
