//! Two changes to the way that ureq reaches a server.

use std::net::Ipv4Addr;
use std::sync::mpsc;
use std::thread::Builder;

use ureq::Error;
use ureq::config::Config;
use ureq::http::Uri;
use ureq::unversioned::resolver::{DefaultResolver, ResolvedSocketAddrs, Resolver};
use ureq::unversioned::transport::{Buffers, ConnectionDetails, Connector, NextTimeout, Transport};

/// Bounds a lookup with a thread of ours. ureq's would take the app's signals, panic at a limit on
/// threads, and be started for an address in numbers too.
#[derive(Debug)]
pub(super) struct Lookup;

impl Resolver for Lookup {
    fn resolve(
        &self,
        uri: &Uri,
        config: &Config,
        timeout: NextTimeout,
    ) -> Result<ResolvedSocketAddrs, Error> {
        let is_numeric = uri
            .host()
            .is_some_and(|host| host.parse::<Ipv4Addr>().is_ok());
        let (uri, config) = (uri.clone(), config.clone());
        let look_up = move || DefaultResolver::default().resolve(&uri, &config, Default::default());
        if is_numeric {
            return look_up();
        }
        let (sender, answer) = mpsc::channel();
        crate::host::spawn(Builder::new(), move || sender.send(look_up()).is_ok())?;
        let answer = answer.recv_timeout(*timeout.after);
        answer.unwrap_or(Err(Error::Timeout(timeout.reason)))
    }
}

/// Lets a proxy forward plain HTTP. ureq would ask for a tunnel, which Squid grants only to port 443.
///
/// The request is addressed to `PROXY/http://HOST/PATH`, and its first line loses the slash before
/// `http`. Such a connection serves one request.
#[derive(Debug)]
pub(super) struct Forwarding;

#[derive(Debug)]
pub(super) struct Connection {
    inner: Box<dyn Transport>,
    has_slash: bool,
}

impl Connector<Box<dyn Transport>> for Forwarding {
    type Out = Connection;

    fn connect(
        &self,
        details: &ConnectionDetails,
        chained: Option<Box<dyn Transport>>,
    ) -> Result<Option<Connection>, Error> {
        let has_slash = details.uri.path().starts_with("/http://");
        Ok(chained.map(|inner| Connection { inner, has_slash }))
    }
}

impl Transport for Connection {
    fn transmit_output(&mut self, mut amount: usize, timeout: NextTimeout) -> Result<(), Error> {
        let output = &mut self.inner.buffers().output()[..amount];
        if std::mem::take(&mut self.has_slash)
            && let Some(slash) = memchr::memchr(b'/', output)
        {
            output.copy_within(slash + 1.., slash);
            amount -= 1;
        }
        self.inner.transmit_output(amount, timeout)
    }

    fn buffers(&mut self) -> &mut dyn Buffers {
        self.inner.buffers()
    }

    fn await_input(&mut self, timeout: NextTimeout) -> Result<bool, Error> {
        self.inner.await_input(timeout)
    }

    fn is_open(&mut self) -> bool {
        self.inner.is_open()
    }

    fn is_tls(&self) -> bool {
        self.inner.is_tls()
    }
}
