//! Remotes: real servers on loopback, and mocks for what those cannot show.

#[cfg(unix)]
#[path = "../fake_driver/mod.rs"]
mod fake_driver;
mod faults;
#[path = "../fleet/mod.rs"]
mod fleet;
mod http;
#[cfg(unix)]
mod merging;
#[cfg(unix)]
mod neighbours;
mod networks;
#[cfg(target_os = "linux")]
mod records;
#[cfg(unix)]
mod s3;
#[path = "../servers/mod.rs"]
mod servers;
mod sign_in;
#[path = "../support/mod.rs"]
mod support;
mod uploads;
