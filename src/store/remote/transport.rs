//! Our changes to the way that ureq reaches a server.

use std::sync::{Mutex, Weak};
use std::time::Instant;

use ureq::Error;
use ureq::config::Config;
use ureq::http::Uri;
use ureq::unversioned::resolver::{DefaultResolver, ResolvedSocketAddrs, Resolver};
use ureq::unversioned::transport::{Buffers, ConnectionDetails, Connector, NextTimeout, Transport};

use crate::host::mutex::lock;

/// Remembers the last name's addresses. ureq would look it up for each request, even on a kept
/// connection. A failure ends the connection's thread, and this with it.
#[derive(Debug, Default)]
pub(super) struct RememberedLookup(Mutex<Option<(Uri, ResolvedSocketAddrs)>>);

impl Resolver for RememberedLookup {
    fn resolve(
        &self,
        uri: &Uri,
        config: &Config,
        _timeout: NextTimeout,
    ) -> Result<ResolvedSocketAddrs, Error> {
        let mut last = lock(&self.0);
        if let Some((known, addresses)) = &*last
            && (known.scheme(), known.authority()) == (uri.scheme(), uri.authority())
        {
            return Ok(addresses.clone());
        }
        // With a timeout, ureq would start a thread, and panic if it could not.
        let addresses = DefaultResolver::default().resolve(uri, config, NextTimeout::default())?;
        *last = Some((uri.clone(), addresses.clone()));
        Ok(addresses)
    }
}

/// Never waited for, since a forked child may have inherited it locked.
static LAST_SIGN: Mutex<Option<Instant>> = Mutex::new(None);

/// When any connection of this process last moved bytes. A distant server shows life in this way
/// well before its first answer.
pub(crate) fn last_sign_of_life() -> Option<Instant> {
    LAST_SIGN
        .try_lock()
        .map_or(Some(Instant::now()), |last| *last)
}

/// What has crossed a connection for the current request.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Traffic {
    pub last_sign: Option<Instant>,
    pub received: usize,
    /// False while the request uses a kept connection.
    pub has_connected: bool,
    pub is_in_body: bool,
}

/// Notes each sign of life, and stops the transfer once nobody holds the [`Traffic`].
#[derive(Debug)]
pub(super) struct Watching(pub Weak<Mutex<Traffic>>);

#[derive(Debug)]
pub(super) struct Watched {
    inner: Box<dyn Transport>,
    traffic: Weak<Mutex<Traffic>>,
}

impl<In: Transport> Connector<In> for Watching {
    type Out = Watched;

    fn connect(&self, _: &ConnectionDetails, inner: Option<In>) -> Result<Option<Watched>, Error> {
        let Some(inner) = inner else { return Ok(None) };
        let watched = Watched {
            inner: inner.boxed(),
            traffic: self.0.clone(),
        };
        watched.note(|traffic| traffic.has_connected = true)?;
        Ok(Some(watched))
    }
}

impl Watched {
    fn note(&self, change: impl FnOnce(&mut Traffic)) -> Result<(), Error> {
        let traffic = self.traffic.upgrade().ok_or(Error::ConnectionFailed)?;
        let mut traffic = lock(&traffic);
        traffic.last_sign = Some(Instant::now());
        if let Ok(mut last) = LAST_SIGN.try_lock() {
            *last = traffic.last_sign;
        }
        change(&mut traffic);
        Ok(())
    }
}

impl Transport for Watched {
    fn transmit_output(&mut self, amount: usize, timeout: NextTimeout) -> Result<(), Error> {
        self.note(|_| {})?;
        self.inner.transmit_output(amount, timeout)
    }

    fn await_input(&mut self, timeout: NextTimeout) -> Result<bool, Error> {
        let before = self.inner.buffers().input().len();
        let has_more = self.inner.await_input(timeout)?;
        let amount = self.inner.buffers().input().len().saturating_sub(before);
        self.note(|traffic| traffic.received += amount)?;
        Ok(has_more)
    }

    fn buffers(&mut self) -> &mut dyn Buffers {
        self.inner.buffers()
    }

    fn is_open(&mut self) -> bool {
        self.inner.is_open()
    }

    fn is_tls(&self) -> bool {
        self.inner.is_tls()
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

impl<In: Transport> Connector<In> for Forwarding {
    type Out = Connection;

    fn connect(
        &self,
        details: &ConnectionDetails,
        chained: Option<In>,
    ) -> Result<Option<Connection>, Error> {
        let has_slash = details.uri.path().starts_with("/http://");
        Ok(chained.map(|inner| Connection {
            inner: inner.boxed(),
            has_slash,
        }))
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
