//! Building a program in a worker, as `clstash prewarm` does.

use super::ProgramBuilder;
use super::request::MadeFrom;
use crate::common::error::Result;
use crate::common::outcome::OutcomeKind;
use crate::driver::Needs;
use crate::engine::recipe_only;
use crate::queue::{Devices, Done, Headers, Job, Patience, Surroundings, Task};
use crate::recipe::Step;
use crate::store::remote_queue;

impl ProgramBuilder {
    /// Has a worker build and finish the program, so that a crash of the compiler costs only that.
    #[doc(hidden)]
    pub fn build_in_worker(self, patience: Patience) -> Result<Done> {
        let (engine, request) = self.into_request(MadeFrom::Description(Step::Build))?;
        let keyed = match engine.key_maker.make_key(&request) {
            Ok(keyed) => keyed,
            Err(reason) => {
                return Ok(Done {
                    outcome: Some(OutcomeKind::Bypass),
                    cause: Some(reason.cause.name().into()),
                    reason: reason.text,
                    ..Done::default()
                });
            }
        };
        let job = |archive| Job {
            name: request.name.clone(),
            task: Task::Build {
                archive,
                devices: Devices::of(&request.target),
                headers: Headers::Same,
                is_predicted: false,
            },
            needs: Needs {
                shapes: request.shapes.clone(),
                all_kernels: true,
                native_code: engine.settings.native_code,
                ..Needs::default()
            },
            surroundings: Surroundings::here(Some(request.target.driver)),
        };
        let done = engine
            .queue
            .workers
            .run_on(&recipe_only(&request, &keyed), job, patience);
        remote_queue::send_waiting(&engine.tiers);
        done
    }
}
