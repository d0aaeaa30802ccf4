//! Servers on loopback, each started by one test and stopped when it is dropped.

#![allow(dead_code, reason = "each test program uses some of the servers")]

pub mod distance;
pub mod faulty;
pub mod mock;
#[cfg_attr(windows, path = "nginx_windows.rs")]
pub mod nginx;
pub mod objects;
pub mod proxy;
pub mod seaweed;

use std::net::TcpListener;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

/// A child process that ends with its owner.
struct Process(Child);

impl Process {
    fn start(command: &mut Command, how_to_install: &str) -> Self {
        // The user's own credentials and proxies stay out of it.
        let search_path = format!("{}:/usr/sbin", std::env::var("PATH").unwrap());
        command.env_clear().env("PATH", search_path);
        let child = command.stdin(Stdio::null()).spawn();
        Self(child.unwrap_or_else(|error| panic!("{error}: {how_to_install}")))
    }

    /// Whether `is_ready` came true while the process lived.
    fn wait_until(&mut self, mut is_ready: impl FnMut() -> bool) -> bool {
        let started = Instant::now();
        while self.0.try_wait().unwrap().is_none() && started.elapsed() < Duration::from_secs(90) {
            if is_ready() {
                return true;
            }
            std::thread::sleep(Duration::from_millis(20));
        }
        false
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

/// Ports that were free a moment ago.
pub fn free_ports<const N: usize>() -> [u16; N] {
    let listeners = [(); N].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
    listeners.map(|listener| listener.local_addr().unwrap().port())
}

/// An HTTP client of the tests' own, which reports any status as it is.
pub fn agent() -> ureq::Agent {
    let config = ureq::Agent::config_builder()
        .proxy(None)
        .http_status_as_error(false);
    config.build().new_agent()
}
