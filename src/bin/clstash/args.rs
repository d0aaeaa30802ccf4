//! Flags that several commands share.

use std::path::{Path, PathBuf};

use anyhow::Context;

use clstash::{Cache, CacheBuilder, DeviceInfo, DeviceSelector, Mode, ProgramBuilder, Shape};

#[derive(Clone, clap::Args)]
#[command(next_help_heading = "Global options")]
pub struct Global {
    /// Print results as JSON
    #[arg(long, global = true)]
    pub json: bool,
    /// Print no progress and no remarks, only results and errors
    #[arg(long, short, global = true)]
    pub quiet: bool,
    /// The cache's folder, in place of CLSTASH_DIR
    #[arg(long, global = true, value_name = "DIR")]
    pub dir: Option<PathBuf>,
    /// The cache's mode, in place of CLSTASH_MODE
    #[arg(long, global = true, value_enum)]
    pub mode: Option<ModeFlag>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum ModeFlag {
    On,
    Off,
    ReadOnly,
    Refresh,
}

impl Global {
    /// The user's settings under these flags, with this very command as the helper.
    pub fn cache_builder(&self) -> anyhow::Result<CacheBuilder> {
        let mut builder = Cache::builder().helper(std::env::current_exe()?);
        if let Some(dir) = &self.dir {
            builder = builder.dir(dir);
        }
        Ok(match self.mode {
            None => builder,
            Some(ModeFlag::On) => builder.mode(Mode::On),
            Some(ModeFlag::Off) => builder.mode(Mode::Off),
            Some(ModeFlag::ReadOnly) => builder.mode(Mode::ReadOnly),
            Some(ModeFlag::Refresh) => builder.mode(Mode::Refresh),
        })
    }

    pub fn cache(&self) -> anyhow::Result<Cache> {
        Ok(self.cache_builder()?.try_build()?)
    }
}

#[derive(Clone, clap::Args)]
pub struct DeviceArgs {
    /// A type (gpu, cpu), an index, part of a device's or platform's name, or `all`; may be
    /// repeated [default: the first GPU, else the first device]
    #[arg(long, value_name = "SELECTOR")]
    pub device: Vec<DeviceSelector>,
    /// A configuration of devices, as `clstash devices --write-config` writes it
    #[arg(long, value_name = "FILE")]
    pub device_config: Option<PathBuf>,
}

impl DeviceArgs {
    /// `None` if the user named no devices.
    pub fn selector(&self) -> clstash::Result<Option<DeviceSelector>> {
        let configured = self
            .device_config
            .as_ref()
            .map(DeviceSelector::open)
            .transpose()?;
        Ok(self
            .device
            .iter()
            .cloned()
            .chain(configured)
            .reduce(DeviceSelector::or))
    }

    pub fn select(&self) -> clstash::Result<Vec<DeviceInfo>> {
        self.selector()?.unwrap_or_default().select()
    }
}

#[derive(Clone, Default, clap::Args, serde::Serialize, serde::Deserialize)]
pub struct ProgramArgs {
    /// Search DIR for headers; a file's own folder is searched last
    #[arg(short = 'I', value_name = "DIR")]
    pub include_dirs: Vec<PathBuf>,
    /// Define a macro
    #[arg(short = 'D', value_name = "NAME[=VALUE]")]
    pub defines: Vec<String>,
    /// Further build options, such as "-cl-mad-enable -w"
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    pub options: Vec<String>,
    /// A work-group shape to finish for, such as 64x1x1; may be repeated
    #[arg(long = "shape", value_name = "SHAPE")]
    pub shapes: Vec<Shape>,
}

impl ProgramArgs {
    /// Adds folders, then macros, then options: the order that the key has them in.
    pub fn apply(&self, program: ProgramBuilder) -> ProgramBuilder {
        let define = |program: ProgramBuilder, text: &String| match text.split_once('=') {
            Some((name, value)) => program.define(name, value),
            None => program.define_flag(text),
        };
        let program = self
            .include_dirs
            .iter()
            .fold(program, ProgramBuilder::include_dir);
        let program = self.defines.iter().fold(program, define);
        let program = self.options.iter().fold(program, ProgramBuilder::options);
        self.shapes
            .iter()
            .copied()
            .fold(program, ProgramBuilder::shape)
    }
}

/// Adds `file` as the source, or as the module if it is named `*.spv`.
pub fn with_file(program: ProgramBuilder, file: &Path) -> anyhow::Result<ProgramBuilder> {
    if file.extension().is_none_or(|extension| extension != "spv") {
        return Ok(program.source_file(file));
    }
    let module = std::fs::read(file).with_context(|| format!("cannot read {}", file.display()))?;
    Ok(program
        .name(file.file_name().unwrap_or_default().to_string_lossy())
        .spirv(module))
}

/// A setting's value as people read it; empty if it has none.
pub fn setting(cache: &Cache, name: &str) -> String {
    let found = cache.settings().into_iter().find(|own| own.name == name);
    found.map(|setting| setting.value).unwrap_or_default()
}
