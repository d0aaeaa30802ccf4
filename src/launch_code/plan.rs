//! The one place that decides when code is generated.

use super::kernels;
use crate::driver::FinalCode;
use crate::driver::Target;
use crate::entry::{Entry, EntryState};
use crate::store::settings::{Finishing, Settings};

/// What an entry lacks that collecting will not bring.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Status {
    /// It has no binary, because asking this driver for one compiles every kernel.
    RecipeOnly,
    /// It lacks code for shapes that were named, or that it had before a refresh.
    LacksShapes,
    /// Each load makes the driver compile.
    LacksFinalCode,
    /// Some kernel lacks machine code that only the command can add, by compiling it again.
    LacksKernels,
    /// A load compiles nothing, but native code would load sooner.
    Improvable,
    /// Its driver's cache has an unknown layout, so only a second compile brings new launches.
    Gatherable,
    Whole,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Event {
    /// A miss has stored it.
    Stored,
    Hit,
    /// The app creates a kernel for the first time.
    Created,
    /// The program that left work on it is dropped.
    Dropped,
    /// The app or the user asks for it to be finished.
    Asked,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Action {
    Nothing,
    /// Mark it as pending, for the drop or for the command.
    Leave,
    /// Generate on a thread of our own, while the app goes on.
    GenerateBehind,
    /// Generate, and wait for that.
    Generate,
}

pub(crate) fn plan(status: Status, event: Event, finishing: Finishing) -> Action {
    use {Event::*, Finishing::*, Status::*};
    match (status, event, finishing) {
        (Whole, ..) => Action::Nothing,
        (_, Asked, _) => Action::Generate,
        (Gatherable, ..) => Action::Nothing,
        (_, Stored | Hit, Now) => Action::Generate,
        (LacksKernels, Created, _) => Action::Leave,
        (LacksFinalCode, Stored | Hit, OnDrop) => Action::GenerateBehind,
        (LacksFinalCode, Stored | Hit, _) | (RecipeOnly | LacksShapes, Stored, _) => Action::Leave,
        (LacksShapes, Hit, Later) => Action::Leave,
        (RecipeOnly | LacksShapes, Dropped, OnDrop) => Action::Generate,
        _ => Action::Nothing,
    }
}

impl Status {
    pub fn of(entry: &Entry, target: &Target, settings: &Settings) -> Self {
        let summary = &entry.summary;
        let has_native = summary
            .devices
            .iter()
            .all(|own| entry.native(own).is_some());
        let may_get_native = || summary.note.is_none() && objection(target, settings).is_none();
        match (&target.driver.final_code, summary.state) {
            (_, EntryState::Pending) => Self::RecipeOnly,
            (FinalCode::AfterLaunches(_), _) if target.known_launches().is_none() => {
                match entry.kernels().is_ok_and(|kernels| !kernels.is_empty()) {
                    true => Self::Gatherable,
                    false => Self::Whole,
                }
            }
            (FinalCode::AfterLaunches(_), _) if !entry.lacking().is_empty() => Self::LacksShapes,
            (FinalCode::InShaderCache(shaders), _)
                if settings.native_code && !kernels::lacking(entry, target, shaders).is_empty() =>
            {
                Self::LacksKernels
            }
            // Only an executable has limits, and anything to finish.
            (FinalCode::FromJit(_), _) if entry.has_limits() => {
                let has_file = |index| entry.launch_files(index).next().is_some();
                let may_get_file = || {
                    let binary = entry.binary(&summary.devices[0]).unwrap_or_default();
                    target.code_folder(0, binary).is_some()
                };
                let has_files = (0..summary.devices.len()).all(has_file);
                match (
                    has_native && objection(target, settings).is_none(),
                    has_files,
                ) {
                    (true, _) => Self::Whole,
                    (_, true) if may_get_native() => Self::Improvable,
                    (_, false) if may_get_native() || may_get_file() => Self::LacksFinalCode,
                    _ => Self::Whole,
                }
            }
            _ => Self::Whole,
        }
    }
}

/// Why this process neither makes nor loads native code, on a driver that has it. That is not
/// recorded in the entry: another setting, or a later release, may allow it.
pub(crate) fn objection(target: &Target, settings: &Settings) -> Option<String> {
    match &target.driver.final_code {
        FinalCode::FromJit(_) if !settings.native_code => {
            Some("native code is switched off".into())
        }
        FinalCode::FromJit(jit) => target.kinds.iter().find_map(jit.objection),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_whole_table() {
        use Action::{Generate as Now, GenerateBehind as Behind, Leave, Nothing as No};
        use Status::*;
        // For each event, the action with `on-drop`, `now` and `later`.
        #[rustfmt::skip]
        let table = [
            //               stored                hit                   created     dropped        asked
            (RecipeOnly,     [[Leave, Now, Leave],  [No, Now, No],        [No; 3],    [Now, No, No], [Now; 3]]),
            (LacksShapes,    [[Leave, Now, Leave],  [No, Now, Leave],     [No; 3],    [Now, No, No], [Now; 3]]),
            (LacksFinalCode, [[Behind, Now, Leave], [Behind, Now, Leave], [No; 3],    [No; 3],       [Now; 3]]),
            (LacksKernels,   [[No, Now, No],        [No, Now, No],        [Leave; 3], [No; 3],       [Now; 3]]),
            (Improvable,     [[No, Now, No],        [No, Now, No],        [No; 3],    [No; 3],       [Now; 3]]),
            (Gatherable,     [[No; 3],              [No; 3],              [No; 3],    [No; 3],       [Now; 3]]),
            (Whole,          [[No; 3],              [No; 3],              [No; 3],    [No; 3],       [No; 3]]),
        ];
        let events = [
            Event::Stored,
            Event::Hit,
            Event::Created,
            Event::Dropped,
            Event::Asked,
        ];
        let settings = [Finishing::OnDrop, Finishing::Now, Finishing::Later];
        for (status, expected) in table {
            let planned = events.map(|event| settings.map(|when| plan(status, event, when)));
            assert_eq!(planned, expected, "{status:?}");
        }
    }
}
