//! `sealmem settings` and `sealmem machines`.

use sealmem::replay::Machine;
use serde_json::{Map, json};

use crate::cli::args::ListArgs;
use crate::cli::catalogue::Catalogue;
use crate::cli::failure::{CommandResult, Status};
use crate::cli::output;

pub(crate) fn settings(args: &ListArgs, catalogue: &Catalogue) -> CommandResult {
    let keys = catalogue.settings().keys();
    if args.json {
        let settings = keys
            .iter()
            .map(|key| json!({ "key": key.name, "default": key.default, "meaning": key.meaning }));
        output::print_json(&json!({ "schema": 1, "settings": Vec::from_iter(settings) }))?;
    } else {
        let rows = keys.iter().map(|key| [key.name, &key.default, key.meaning]);
        output::print(output::columns([["key", "default", "meaning"]].into_iter().chain(rows)))?;
    }
    Ok(Status::Passed)
}

pub(crate) fn machines(args: &ListArgs) -> CommandResult {
    if args.json {
        let machines = Machine::ALL.iter().map(|machine| {
            let values = machine.values().map(|(key, value)| (key.to_owned(), json!(value)));
            json!({ "name": machine.name(), "summary": machine.summary(), "settings": Map::from_iter(values) })
        });
        output::print_json(&json!({ "schema": 1, "machines": Vec::from_iter(machines) }))?;
    } else {
        output::print(machine_tables())?;
    }
    Ok(Status::Passed)
}

/// A line about each machine, and then a row for each key with a column for each machine.
fn machine_tables() -> String {
    let summaries = Machine::ALL.iter().map(|machine| [machine.name(), machine.summary()]);
    let mut rows = vec![vec!["key"]];
    for machine in Machine::ALL {
        rows[0].push(machine.name());
        for (row, (key, value)) in (1..).zip(machine.values()) {
            rows.resize(rows.len().max(row + 1), vec![key]);
            rows[row].push(value);
        }
    }
    output::columns(summaries) + "\n" + &output::columns(rows)
}
