//! `store verify` and `store info`.

use sealmem::Size;
use sealmem::store::{Damage, SealedFile};
use serde_json::{Value, json};

use super::StoreArgs;
use crate::cli::failure::{Failure, Status};
use crate::cli::output;

pub(super) fn verify(store: &StoreArgs, is_json: bool) -> Result<(), Failure> {
    let file = store.open_to_read()?;
    let damage = file.find_damage().map_err(|error| store.explain(error))?;
    let printed = if is_json {
        let mut report = describe(store, &file);
        report["intact"] = damage.is_empty().into();
        report["damage"] = damage.iter().map(describe_damage).collect();
        output::print_json(&report)
    } else if damage.is_empty() {
        let name = store.file.display();
        let commit = file.commits();
        output::print(format_args!(
            "{name} is intact, and at its latest commit, number {commit}.\n"
        ))
    } else {
        print_damage(&damage)
    };
    if damage.is_empty() {
        return printed;
    }
    let remedy =
        "restore an intact copy of the latest commit, or save the rest with `store copy --salvage`";
    Err(damage_failure(store, &damage, remedy))
}

pub(super) fn print_damage(damage: &[Damage]) -> Result<(), Failure> {
    output::print_with(|out| {
        for Damage { data, file_offset, .. } in damage {
            if data.is_empty() {
                write!(
                    out,
                    "damaged: the header, which holds no data and which any write repairs"
                )?;
            } else {
                write!(out, "damaged: {} bytes at offset {}", data.end - data.start, data.start)?;
            }
            writeln!(out, " (byte {file_offset} of the file)")?;
        }
        Ok(())
    })
}

/// Sums up `damage`, and ends with `next`.
pub(super) fn damage_failure(store: &StoreArgs, damage: &[Damage], next: &str) -> Failure {
    let bytes: u64 = damage.iter().map(|part| part.data.end - part.data.start).sum();
    let places = if damage.len() == 1 { "place" } else { "places" };
    let message = format!(
        "{}: altered data in {} {places}, and {bytes} bytes cannot be read; {next}",
        store.file.display(),
        damage.len(),
    );
    Failure { status: Status::CheckFailed, message }
}

pub(super) fn info(store: &StoreArgs, is_json: bool) -> Result<(), Failure> {
    let file = store.open_to_read()?;
    if is_json {
        return output::print_json(&describe(store, &file));
    }
    let disk = disk_bytes(store).map(|bytes| ["on disk".to_owned(), format!("{:#}", Size(bytes))]);
    let rows = [
        ["size".to_owned(), format!("{:#} ({} bytes)", Size(file.size()), file.size())],
        ["commits".to_owned(), file.commits().to_string()],
        ["id".to_owned(), hex::encode(file.id())],
        ["format".to_owned(), file.format_version().to_string()],
    ];
    output::print(output::columns(rows.into_iter().chain(disk)))
}

fn describe(store: &StoreArgs, file: &SealedFile) -> Value {
    json!({
        "schema": 1,
        "size_bytes": file.size(),
        "commits": file.commits(),
        "id": hex::encode(file.id()),
        "format_version": file.format_version(),
        "disk_bytes": disk_bytes(store),
    })
}

fn describe_damage(damage: &Damage) -> Value {
    json!({
        "offset": damage.data.start,
        "length": damage.data.end - damage.data.start,
        "file_offset": damage.file_offset,
    })
}

/// What the file takes without its holes.
#[cfg(unix)]
fn disk_bytes(store: &StoreArgs) -> Option<u64> {
    Some(std::os::unix::fs::MetadataExt::blocks(&store.file.metadata().ok()?) * 512)
}

#[cfg(not(unix))]
fn disk_bytes(_: &StoreArgs) -> Option<u64> {
    None
}
