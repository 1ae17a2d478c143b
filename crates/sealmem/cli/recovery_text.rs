//! How every command shows a recovery and its cost.

use sealmem::{Layout, Recovery, RecoveryCost};
use serde_json::{Value, json};

pub(crate) const WHOLE_MEMORY: &str = "A recovery's cost is for the whole memory, since hardware must read a \
                                       line to learn that it is blank. Its time is a model's estimate.";

/// What a crash wipes by design, if anything.
pub(crate) fn wiped(layout: &Layout) -> Option<String> {
    let (first, last) = layout.volatile_data()?.into_inner();
    Some(format!("the volatile data at {first:#x} to {last:#x}, which then reads as zeros"))
}

pub(crate) fn json(recovery: Option<Recovery>) -> Value {
    json!(recovery.map(
        |recovery| json!({ "rebuild": recovery.name, "level": recovery.level, "stop_loss": recovery.stop_loss, "consistent": recovery.is_consistent, "keeps_counters": recovery.keeps_counters })
    ))
}

pub(crate) fn cost_json(cost: Option<RecoveryCost>, seconds: Option<f64>) -> Value {
    let mut json = json!(cost);
    if cost.is_some() {
        json["seconds"] = json!(seconds);
    }
    json
}
