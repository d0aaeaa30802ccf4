//! Looks for builtins and assembler directives that macros put together from pieces.

use super::assembly::{self, Assembly};
use super::builtins::{BUILTINS, Builtin};
use super::graph::Graph;
use super::limits::Budget;
use super::outline::Outline;
use super::pasting::{Pieces, Uses};
use super::{splice, unsettled};
use crate::common::outcome::Reason;

/// Fails with the reason for a bypass. Otherwise tells whether a pasted name may show a path.
pub(super) fn check(graph: &Graph, source: &[u8]) -> Result<bool, Reason> {
    let mut shows_paths = false;
    let mut computes_assembly = (graph.outlines()).any(|own| own.assembly == Assembly::Computed);
    if graph.outlines().any(|outline| outline.starts_builtin) {
        let [anywhere, in_conditions] = pasted_pieces(graph, source)?;
        for &(name, builtin) in BUILTINS {
            let pieces = match builtin.is_only_for_conditions() {
                true => &in_conditions,
                false => &anywhere,
            };
            match builtin {
                _ if !pieces.can_make(name) => {}
                Builtin::Path => shows_paths = true,
                Builtin::Assembly => computes_assembly = true,
                _ => return Err(unsettled(format!("macros may paste {name} together"))),
            }
        }
    }
    if computes_assembly {
        let options = graph.options.iter().flat_map(|own| own.defines.iter());
        let mut found = { options }.any(assembly::has_makings_of_directive);
        graph.read_all(source, |piece| {
            found = found || assembly::has_makings_of_directive(piece);
        })?;
        if found {
            return Err(unsettled(
                "macros may put together the assembler's .include or .incbin",
            ));
        }
    }
    Ok(shows_paths)
}

/// The words that may be pasted anywhere, and those that may be pasted in a condition.
pub(super) fn pasted_pieces(graph: &Graph, source: &[u8]) -> Result<[Pieces; 2], Reason> {
    let (mut uses, budget) = (Uses::default(), &mut Budget::new());
    let mut find = || {
        let definitions = graph
            .outlines()
            .flat_map(|own: &Outline| own.defines.iter());
        { definitions }.try_for_each(|line| uses.add_definition(line, budget))?;
        for text in &graph.texts {
            // A call may go on over many lines, so the text is not taken in pieces.
            let add = |text: &[u8]| uses.add_calls(&splice::joined(text), budget);
            let added = graph.with_text(text, source, add);
            added.map_err(|error| unsettled(format!("fails: {error}")))??;
        }
        Ok([uses.pieces(false, budget)?, uses.pieces(true, budget)?])
    };
    find().map_err(|Reason { cause, text }| {
        Reason::new(cause, format!("checking for pasted names {text}"))
    })
}
