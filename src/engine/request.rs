//! A request for a program.

use std::collections::BTreeSet;
use std::panic::RefUnwindSafe;
use std::path::PathBuf;
use std::sync::Arc;

use crate::common::digest::Key;
use crate::common::error::Result;
use crate::driver::Target;
use crate::key::includes::Includes;
use crate::key::signature::Signature;
use crate::opencl::Handle;
use crate::recipe::shape::Shape;
use crate::recipe::{Constants, Input, Recipe};
use crate::record::ProgramId;

pub(crate) struct Request {
    /// For people only: it is no part of the key.
    pub name: String,
    pub recipe: Recipe,
    /// The objects of a link.
    pub parts: Vec<Arc<dyn Part>>,
    pub target: Target,
    /// Work-group shapes that the entry must hold code for.
    pub shapes: BTreeSet<Shape>,
    /// False if the cache is switched off for this one program.
    pub cached: bool,
    /// The folder that stands for `/` in its paths, if a worker has written its headers there.
    pub header_tree: Option<PathBuf>,
    /// The only folders that may be read for it, if its recipe was shipped.
    pub readable: Option<Vec<PathBuf>>,
    /// If no app has asked for it yet, the milliseconds that its record gives as its cost.
    pub predicted_ms: Option<f64>,
}

/// A request's signature, whose digest is its key, and the headers that went into it.
pub(crate) struct Keyed {
    pub signature: Signature,
    pub includes: Includes,
}

/// A built object or library, as a link sees it.
pub(crate) trait Part: Send + Sync + RefUnwindSafe {
    fn request(&self) -> &Request;
    /// `None` for a bypass.
    fn keyed(&self) -> Option<&Keyed>;
    /// Whether its code comes from an entry.
    fn is_hit(&self) -> bool;
    /// The driver's program, if it is there yet. An executable's always is.
    fn loaded(&self) -> Option<&Handle>;
    /// The driver's program. An object that hit is loaded now or, if refused, compiled.
    fn handle(&self) -> Result<&Handle>;
    /// A fresh compile of the same inputs.
    fn compile_again(&self) -> Result<Handle>;

    fn key(&self) -> Option<Key> {
        self.keyed().map(Keyed::key)
    }
}

impl Request {
    pub fn new(name: String, recipe: Recipe, target: Target) -> Self {
        let (parts, shapes) = Default::default();
        Self {
            name,
            recipe,
            parts,
            target,
            shapes,
            cached: true,
            header_tree: None,
            readable: None,
            predicted_ms: None,
        }
    }
}

/// `None` for an app's own binaries, and for a link of a part that has no key.
pub(super) fn program_id(request: &Request, keyed: &Keyed) -> Option<ProgramId> {
    let (recipe, none) = (&request.recipe, Constants::new());
    let constants = match &recipe.input {
        Input::Binaries(_) => return None,
        Input::Il { constants, .. } => constants,
        _ => &none,
    };
    let parts = (request.parts.iter()).map(|part| program_id(part.request(), part.keyed()?));
    Some(ProgramId::new(
        recipe.step,
        keyed.signature.source_digest().unwrap_or_default(),
        (&recipe.options, recipe.typed.as_deref()),
        constants,
        &parts.collect::<Option<Vec<_>>>()?,
    ))
}

impl Keyed {
    pub fn key(&self) -> Key {
        self.signature.key()
    }
}
