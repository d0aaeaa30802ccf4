//! Builds with no clstash in them. The process ends with its sample, so nothing is released.

use std::ffi::CString;
use std::fs::File;
use std::path::Path;
use std::ptr::null_mut;

use anyhow::{Context as _, anyhow};
use clstash::DeviceInfo;
use clstash::opencl3::context::Context;
use clstash::opencl3::error_codes::ClError;
use clstash::opencl3::kernel::Kernel;
use clstash::opencl3::types::{cl_int, cl_program};
use clstash::plumbing::name_by_number;

#[derive(Clone, Copy, PartialEq, serde::Serialize, serde::Deserialize)]
pub enum Input {
    Source,
    Module,
    Binary,
}

pub struct Options {
    text: CString,
    /// The folders that `text` names by descriptor.
    _folders: Vec<File>,
}

impl Options {
    /// From options as [`clstash::Program::options`] spells them.
    pub fn new(options: &str, input: Input, device: &DeviceInfo) -> anyhow::Result<Self> {
        let (mut text, mut folders, mut rest) = (String::new(), Vec::new(), options);
        // PoCL's binaries were built with this, and a binary wants its original options.
        if input == Input::Binary && device.driver == "PoCL" {
            text += "-cl-kernel-arg-info ";
        }
        // Some drivers take no quoted folder.
        while let Some((before, quoted)) = rest.split_once("-I \"")
            && let Some((folder, after)) = quoted.split_once("\" ").or(quoted.rsplit_once('"'))
        {
            let folder = unquoted_name(folder, &mut folders);
            text += &format!("{before}{folder} ");
            rest = after;
        }
        Ok(Self {
            text: CString::new(text + rest)?,
            _folders: folders,
        })
    }
}

/// The option for `folder`, which is left out if there is no such folder.
fn unquoted_name(folder: &str, held: &mut Vec<File>) -> String {
    let opened = File::open(folder).ok();
    match opened.and_then(|opened| name_by_number(opened, 3)) {
        Some((folder, path)) => {
            held.push(folder);
            format!("-I {path}")
        }
        None if Path::new(folder).is_dir() => format!("-I \"{folder}\""),
        None => String::new(),
    }
}

pub fn build(
    context: &Context,
    input: Input,
    bytes: &[u8],
    options: &Options,
) -> anyhow::Result<cl_program> {
    let (raw, devices) = (context.get(), context.devices());
    let program = match input {
        Input::Source => from_source(context, bytes),
        Input::Module => cl3::program::create_program_with_il(raw, bytes),
        // SAFETY: the context has one device, and this is the one binary that its driver gave.
        Input::Binary => unsafe {
            cl3::program::create_program_with_binary(raw, devices, &[bytes])
        },
    };
    let program = program.map_err(failure("creating the program"))?;
    cl3::program::build_program(program, devices, &options.text, None, null_mut())
        .map_err(failure("building the program"))?;
    Ok(program)
}

/// cl3's own wrapper takes only UTF-8.
fn from_source(context: &Context, text: &[u8]) -> Result<cl_program, cl_int> {
    let missing = cl3::error_codes::DLOPEN_FUNCTION_NOT_AVAILABLE;
    let loader = cl3::load_library().as_ref().map_err(|_| missing)?;
    let (start, length, mut status) = (text.as_ptr().cast(), text.len(), missing);
    let program = loader.clCreateProgramWithSource(context.get(), 1, &start, &length, &mut status);
    program.filter(|program| !program.is_null()).ok_or(status)
}

pub fn kernel(program: cl_program, name: &str) -> anyhow::Result<Kernel> {
    let raw = cl3::kernel::create_kernel(program, &CString::new(name)?);
    let raw = raw.map_err(ClError);
    Ok(Kernel::new(raw.with_context(|| {
        format!("cannot create the kernel {name:?}")
    })?))
}

pub fn failure(step: impl std::fmt::Display) -> impl FnOnce(cl_int) -> anyhow::Error {
    move |code| anyhow!("{step} failed: {}", ClError(code))
}
