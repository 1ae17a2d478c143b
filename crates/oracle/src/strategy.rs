//! The oracle's random runs, as [proptest](mod@proptest) strategies for tests of your own.
//!
//! ```
//! use proptest::test_runner::TestRunner;
//! use sealmem_engine::Scheme;
//! use sealmem_oracle::{Property, Subject, strategy};
//!
//! let subject = Subject::from(Scheme::sgx());
//! TestRunner::deterministic().run(&strategy::scripts(&subject, Property::Replay)?, |script| {
//!     proptest::prop_assert_eq!(script.play(&subject)?.broken, []);
//!     Ok(())
//! })?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! Each script has a machine, a working set and a mix of steps of its own. It shrinks by losing steps.

use std::sync::Arc;

/// The version that these strategies are for.
pub use proptest;
use proptest::collection::vec;
use proptest::prelude::*;

use crate::generate::{Machines, Run};
use crate::rng::{SeededRng, length_of_run};
use crate::script::Script;
use crate::{Error, Property, Subject};

/// The machines that one strategy draws.
const MACHINES: usize = 32;
/// The requests of the shortest scripts. The longest have 64 times as many.
const SHORTEST: u64 = 8;

/// Scripts that try to break `property` of `subject`.
///
/// # Errors
/// If the subject fits no machine.
pub fn scripts(subject: &Subject, property: Property) -> Result<BoxedStrategy<Script>, Error> {
    let machines = Machines::new(subject, 0)?;
    let mut rng = SeededRng::new(0, property as u64);
    let for_crashes = Property::PERSISTENT.contains(&property);
    let configs: Vec<_> = (0..MACHINES).map(|_| machines.draw(&mut rng, for_crashes)).collect();
    let from_seed = move |seed| {
        let mut rng = SeededRng::new(seed, 0);
        let config = rng.pick(&configs);
        let length = SHORTEST * length_of_run(rng.below(64));
        let run = Run::draw(Arc::clone(&config), &mut rng, property, length);
        let steps = [run.steps.clone(), run.ending(&mut rng, property)].concat();
        // Each starts as true, and shrinks to false.
        vec(prop::bool::weighted(1.0), steps.len()).prop_map(move |kept| {
            config.script(
                steps
                    .iter()
                    .zip(kept)
                    .filter(|(_, is_kept)| *is_kept)
                    .map(|(step, _)| *step)
                    .collect(),
            )
        })
    };
    Ok(any::<u64>().no_shrink().prop_flat_map(from_seed).boxed())
}
