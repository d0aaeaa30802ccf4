//! Headers from other places than include folders.

use std::cell::RefCell;
use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use crate::common::error::{Error, ErrorKind, Result};
use crate::engine::{Target, scan};
use crate::key::includes::{Header, Place};
use crate::recipe::{Embedded, Recipe, embedded_name};

/// An origin of headers: an archive, a database, a generator. A closure will do.
///
/// It is asked on every build, hits too, because headers are keyed by their content. It is
/// asked for names in every branch of an `#if`, so a name that it lacks is no error.
///
/// ```
/// # use clstash::opencl3::context::Context;
/// # let folder = tempfile::tempdir()?;
/// # let cache = clstash::Cache::builder().dir(folder.path()).build();
/// # let context = Context::from_device(&clstash::DeviceSelector::default().select()?[0].device())?;
/// let program = cache
///     .program(&context)
///     .source("#include \"size.h\"\nkernel void size(global int *out) { *out = SIZE; }")
///     .resolver(|name: &str| Ok((name == "size.h").then(|| b"#define SIZE 8".to_vec())))
///     .build()?;
/// assert_eq!(program.includes()[0].name, "size.h");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub trait Resolver: Send {
    /// The header called `name`, a relative path such as `math/noise.h`, or `None`.
    ///
    /// # Errors
    /// If it cannot tell. The build then fails with that error.
    fn resolve(&self, name: &str) -> io::Result<Option<Vec<u8>>>;
}

impl<F: Fn(&str) -> io::Result<Option<Vec<u8>>> + Send> Resolver for F {
    fn resolve(&self, name: &str) -> io::Result<Option<Vec<u8>>> {
        self(name)
    }
}

/// A whole folder, embedded with `include_dir::include_dir!`.
#[cfg(feature = "include_dir")]
impl Resolver for include_dir::Dir<'static> {
    fn resolve(&self, name: &str) -> io::Result<Option<Vec<u8>>> {
        Ok(self
            .get_file(self.path().join(name))
            .map(|file| file.contents().to_vec()))
    }
}

/// Headers from under a URL. Each build asks the server for each header.
#[cfg(feature = "http")]
pub struct HttpResolver {
    base_url: String,
}

#[cfg(feature = "http")]
impl HttpResolver {
    /// With `https://example.org/kernels`, `noise.h` is `https://example.org/kernels/noise.h`.
    pub fn new(base_url: impl Into<String>) -> Self {
        Self {
            base_url: base_url.into(),
        }
    }
}

#[cfg(feature = "http")]
impl Resolver for HttpResolver {
    fn resolve(&self, name: &str) -> io::Result<Option<Vec<u8>>> {
        crate::store::remote::fetch_header(&self.base_url, name)
    }
}

// The URL is left out, because it may hold a password.
#[cfg(feature = "http")]
impl std::fmt::Debug for HttpResolver {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("HttpResolver").finish_non_exhaustive()
    }
}

/// A header that a program's directives lead to, in any branch of an `#if`.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Include {
    /// As the directive spells it.
    pub name: String,
    /// Where it was found, or `None` if the app or a [`Resolver`] gave it.
    pub path: Option<PathBuf>,
    /// Its content. Past the first 8 MiB of headers, a file is read again, and this is empty if it
    /// has changed since the build.
    pub text: Vec<u8>,
}

impl Include {
    pub(super) fn of(header: &Header) -> Self {
        let path = match &header.place {
            Place::File(path) => Some(path.clone()),
            Place::Embedded(_) => None,
        };
        Self {
            name: header.name.clone(),
            path,
            text: header.text().unwrap_or_default().to_vec(),
        }
    }
}

/// `held`, and what `resolvers` have of the headers that `recipe` reaches. Each is asked for
/// once, so the key and the compile see the same bytes.
pub(super) fn resolve(
    held: Embedded,
    resolvers: &[Box<dyn Resolver>],
    recipe: &Recipe,
    target: &Target,
) -> Result<Embedded> {
    let (found, failure) = (RefCell::new(held), RefCell::new(None));
    let look_up = |name: &str| -> io::Result<Option<Arc<[u8]>>> {
        let mut found = found.borrow_mut();
        if !found.contains_key(name) && failure.borrow().is_none() && embedded_name(name).is_some()
        {
            match resolvers
                .iter()
                .find_map(|resolver| resolver.resolve(name).transpose())
            {
                Some(Ok(text)) => _ = found.insert(name.to_owned(), text.into()),
                Some(Err(error)) => {
                    let message = format!("cannot get the header {name}: {error}");
                    failure.replace(Some(Error::new(ErrorKind::Io, message).caused_by(&error)));
                }
                None => {}
            }
        }
        Ok(found.get(name).cloned())
    };
    scan(recipe, target, Some(&look_up));
    match failure.into_inner() {
        Some(error) => Err(error),
        None => Ok(found.into_inner()),
    }
}
