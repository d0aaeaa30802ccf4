//! Describing a program.

use std::collections::BTreeSet;
use std::fmt::{self, Display};
use std::path::Path;
use std::sync::Arc;

use opencl3::types::cl_device_id;

use super::Resolver;
use super::macros::Macro;
use super::sources::Source;
use crate::common::error::{Error, Result};
use crate::engine::Engine;
use crate::opencl::{Context, Device};
use crate::recipe::options::{self, BuildOption};
use crate::recipe::shape::Shape;
use crate::recipe::{Constants, Embedded, check_case, embedded_name};

/// Describes a program, from [`Cache::program`](crate::Cache::program).
///
/// Nothing is read until the last call: [`build`](Self::build), [`compile`](Self::compile),
/// [`link`](Self::link) or [`load`](Self::load). That call also reports any wrong argument.
///
/// ```
/// # use clstash::opencl3::context::Context;
/// # let folder = tempfile::tempdir()?;
/// # let cache = clstash::Cache::builder().dir(folder.path()).build();
/// # let context = Context::from_device(&clstash::DeviceSelector::default().select()?[0].device())?;
/// let program = cache
///     .program(&context)
///     .header("scale.h", "#define SCALE(x) ((x) * FACTOR)")
///     .source("#include \"scale.h\"\n")
///     .source("kernel void scale(global float *v) { v[0] = SCALE(v[0]); }")
///     .define("FACTOR", "2.0f")
///     .mad_enable()
///     .build()?;
/// assert_eq!(program.options(), "-DFACTOR=2.0f -cl-mad-enable");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[must_use]
pub struct ProgramBuilder {
    pub(super) engine: Arc<Engine>,
    /// The context, or the first mistake that the caller made.
    pub(super) context: Result<Arc<Context>>,
    pub(super) name: Option<String>,
    pub(super) sources: Vec<Source>,
    pub(super) il: Option<Arc<[u8]>>,
    pub(super) constants: Constants,
    pub(super) items: Vec<Item>,
    pub(super) macros_in_source: bool,
    pub(super) embedded: Embedded,
    pub(super) resolvers: Vec<Box<dyn Resolver>>,
    pub(super) devices: Option<Vec<Device>>,
    pub(super) shapes: BTreeSet<Shape>,
    pub(super) adjust_fp64: bool,
    pub(super) cached: bool,
}

/// Options and macros share one list, because their order counts.
pub(super) enum Item {
    Option(BuildOption),
    Macro(Macro),
}

impl ProgramBuilder {
    pub(super) fn new(engine: Arc<Engine>, context: Result<Arc<Context>>) -> Self {
        Self {
            engine,
            context,
            name: None,
            sources: Vec::new(),
            il: None,
            constants: Constants::new(),
            items: Vec::new(),
            macros_in_source: false,
            embedded: Embedded::new(),
            resolvers: Vec::new(),
            devices: None,
            shapes: BTreeSet::new(),
            adjust_fp64: true,
            cached: true,
        }
    }

    fn refuse(mut self, error: Error) -> Self {
        self.context = self.context.and(Err(error));
        self
    }

    /// The program's name in logs and listings; no part of its key. By default it is the name
    /// of its first file, or else of its first kernel.
    pub fn name(mut self, name: impl Into<String>) -> Self {
        self.name = Some(name.into());
        self
    }

    /// Adds source text, as a string or as bytes. Several are joined as OpenCL joins them:
    /// with nothing in between.
    pub fn source(mut self, text: impl AsRef<[u8]>) -> Self {
        self.sources.push(Source::Text(text.as_ref().to_vec()));
        self
    }

    /// Adds a source file, of up to 256 MiB. Its folder is searched for headers, after all include
    /// folders.
    ///
    /// A file that is followed by more source gets a final line break. A byte order mark is
    /// dropped unless it comes first.
    pub fn source_file(mut self, path: impl AsRef<Path>) -> Self {
        self.sources.push(Source::File(path.as_ref().into()));
        self
    }

    /// Makes the program from a SPIR-V module in place of source.
    pub fn spirv(mut self, module: impl AsRef<[u8]>) -> Self {
        self.il = Some(module.as_ref().into());
        self
    }

    /// Sets a specialization constant of the [module](Self::spirv), as in `7_u32.to_ne_bytes()`.
    pub fn specialize(mut self, id: u32, value: impl AsRef<[u8]>) -> Self {
        self.constants.insert(id, value.as_ref().to_vec());
        self
    }

    /// Defines a macro, replacing an earlier one of that name. `name` may have parameters.
    ///
    /// The value is only ever a value. One that `-D` cannot carry on every driver, because of a
    /// space, a quote or a backslash, becomes a `#define` line at the top of the source.
    pub fn define(self, name: impl AsRef<str>, value: impl Display) -> Self {
        self.add_macro(name.as_ref(), Some(&value.to_string()))
    }

    /// Defines a macro with no value given, as `-D NAME` does: it expands to 1.
    pub fn define_flag(self, name: impl AsRef<str>) -> Self {
        self.add_macro(name.as_ref(), None)
    }

    /// [Defines](Self::define) each name and value, in order.
    pub fn defines(
        self,
        macros: impl IntoIterator<Item = (impl AsRef<str>, impl Display)>,
    ) -> Self {
        macros
            .into_iter()
            .fold(self, |builder, (name, value)| builder.define(name, value))
    }

    /// Takes back a macro that was [defined](Self::define).
    pub fn undefine(mut self, name: impl AsRef<str>) -> Self {
        self.items
            .retain(|item| !matches!(item, Item::Macro(own) if own.name() == name.as_ref()));
        self
    }

    fn add_macro(self, name: &str, value: Option<&str>) -> Self {
        let definition = match Macro::new(name, value) {
            Ok(definition) => definition,
            Err(error) => return self.refuse(error),
        };
        let mut builder = self.undefine(definition.name());
        builder.items.push(Item::Macro(definition));
        builder
    }

    /// Passes every macro as a `#define` line rather than as `-D`. Line numbers stay right.
    pub fn macros_in_source(mut self, in_source: bool) -> Self {
        self.macros_in_source = in_source;
        self
    }

    /// Adds build options, as `clBuildProgram` takes them. `-I` among them is an include folder.
    pub fn options(mut self, text: impl AsRef<str>) -> Self {
        let text = text.as_ref();
        if text.contains('\0') {
            return self.refuse(Error::invalid(format!(
                "the options {text:?} hold a NUL character"
            )));
        }
        self.items
            .extend(options::parse(text).into_iter().map(Item::Option));
        self
    }

    /// Adds [options](Self::options) only on `os`: `linux`, `macos`, `windows`, or another value
    /// of [`std::env::consts::OS`].
    pub fn options_on(self, os: &str, text: impl AsRef<str>) -> Self {
        if os.eq_ignore_ascii_case(std::env::consts::OS) {
            self.options(text)
        } else {
            self
        }
    }

    /// Adds `-cl-fast-relaxed-math`.
    pub fn fast_relaxed_math(self) -> Self {
        self.options("-cl-fast-relaxed-math")
    }

    /// Adds `-cl-no-signed-zeros`.
    pub fn no_signed_zeros(self) -> Self {
        self.options("-cl-no-signed-zeros")
    }

    /// Adds `-cl-mad-enable`.
    pub fn mad_enable(self) -> Self {
        self.options("-cl-mad-enable")
    }

    /// Adds `-cl-finite-math-only`.
    pub fn finite_math_only(self) -> Self {
        self.options("-cl-finite-math-only")
    }

    /// Adds `-cl-unsafe-math-optimizations`.
    pub fn unsafe_math_optimizations(self) -> Self {
        self.options("-cl-unsafe-math-optimizations")
    }

    /// Adds a folder to search for headers. Its path may hold spaces and quotes.
    pub fn include_dir(mut self, dir: impl AsRef<Path>) -> Self {
        let dir = dir.as_ref();
        match dir.to_str().filter(|text| !text.contains('\0')) {
            Some("") => self.include_dir("."),
            Some(text) => {
                self.items
                    .push(Item::Option(BuildOption::IncludeDir(text.into())));
                self
            }
            None => self.refuse(Error::invalid(format!(
                "the include folder {dir:?} is not UTF-8 text"
            ))),
        }
    }

    /// Adds a header that the app holds, as from `include_str!`. It is found before those of any
    /// include folder, is keyed by its content, and is written to disk only to compile.
    ///
    /// `name` is a relative path, such as `math/noise.h`, that does not lead upwards.
    pub fn header(mut self, name: impl AsRef<str>, text: impl AsRef<[u8]>) -> Self {
        let name = name.as_ref();
        let Some(plain) = embedded_name(name) else {
            return self.refuse(Error::invalid(format!(
                "the header name {name:?} is not a path inside a folder"
            )));
        };
        if let Err(error) = check_case(&self.embedded, &plain) {
            return self.refuse(Error::invalid(error.to_string()));
        }
        self.embedded.insert(plain, text.as_ref().into());
        self
    }

    /// Adds another origin of headers, asked after those given by [`header`](Self::header).
    pub fn resolver(mut self, resolver: impl Resolver + 'static) -> Self {
        self.resolvers.push(Box::new(resolver));
        self
    }

    /// Builds for these devices of the context only.
    pub fn devices(mut self, devices: &[cl_device_id]) -> Self {
        self.devices = Some(devices.iter().copied().map(Device::from_raw).collect());
        self
    }

    /// Requires the entry to hold code for launches with this work-group shape.
    ///
    /// This matters on PoCL, and takes the `clstash` [command](crate::CacheBuilder::helper).
    /// Without that there is a warning, and [`finish`](crate::Program::finish) fails.
    /// An app need name none: its entries get the shapes that it launches.
    pub fn shape(mut self, shape: Shape) -> Self {
        self.shapes.insert(shape);
        self
    }

    /// Whether a pragma for `cl_khr_fp64` becomes one for `cl_amd_fp64`, or the other way, when
    /// the devices have only the other. On by default.
    pub fn adjust_fp64_pragma(mut self, adjust: bool) -> Self {
        self.adjust_fp64 = adjust;
        self
    }

    /// With `false`, this one program is built with no read or write of the cache.
    pub fn cached(mut self, cached: bool) -> Self {
        self.cached = cached;
        self
    }
}

impl fmt::Debug for ProgramBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ProgramBuilder")
            .field("name", &self.name)
            .finish_non_exhaustive()
    }
}
