//! Prints one line for each public item in the rustdoc JSON that the argument names.

use std::error::Error;

use serde_json::Value;

/// The compiler derives these from a type's fields, and a program can hardly rely on them.
const UNLISTED_TRAITS: [&str; 6] =
    ["Freeze", "RefUnwindSafe", "StructuralPartialEq", "Unpin", "UnsafeUnpin", "UnwindSafe"];

fn main() -> Result<(), Box<dyn Error>> {
    let json = std::env::args_os().nth(1).ok_or("usage: list-api CRATE.json")?;
    let docs: Value = serde_json::from_slice(&std::fs::read(&json)?)?;
    let api = public_api::Builder::from_rustdoc_json(json).omit_blanket_impls(true).build()?;
    let (mut krate, mut trait_impl) = (String::new(), None);
    // The traits of one type share a line.
    let (mut traits, mut implementor) = (Vec::new(), String::new());
    for item in api.items() {
        let full = item.to_string();
        if krate.is_empty() {
            krate = format!("{}::", full.trim_start_matches("pub mod "));
        }
        // An error's layout and private fields are not promised.
        let line = shorten(without_private_fields(&full.replace("#[repr(u64)] ", "")), &krate);
        if trait_impl.is_some() && item.parent_id() == trait_impl && line.contains("fn ") {
            continue;
        }
        let plain_impl = line.strip_prefix("impl ").and_then(|rest| rest.split_once(" for "));
        if plain_impl.is_none_or(|(_, of)| of != implementor) && !traits.is_empty() {
            println!("impl {} for {implementor}", std::mem::take(&mut traits).join(" + "));
        }
        let is_trait_impl = line.starts_with("impl") && line.contains(" for ");
        if is_trait_impl {
            trait_impl = Some(item.id());
        }
        let is_unlisted =
            |name| line.contains(&format!(" {name} for")) || line.contains(&format!("!{name} for"));
        match plain_impl {
            _ if is_trait_impl && UNLISTED_TRAITS.iter().any(is_unlisted) => {}
            Some((name, of)) => {
                traits.push(name.to_owned());
                of.clone_into(&mut implementor);
            }
            None => println!("{line}{}", remark(&docs["index"][item.id().0.to_string()]["inner"])),
        }
    }
    if !traits.is_empty() {
        println!("impl {} for {implementor}", traits.join(" + "));
    }
    Ok(())
}

fn without_private_fields(line: &str) -> &str {
    let is_private = |fields: &str| fields.split(", ").all(|field| field == "_");
    let split = line.strip_suffix(')').and_then(|rest| rest.rsplit_once('('));
    split.filter(|(_, fields)| is_private(fields)).map_or(line, |(name, _)| name)
}

/// What a program can rely on, and a signature does not show.
fn remark(item: &Value) -> String {
    if item["function"]["has_body"] == false {
        return " // required".to_owned();
    }
    let is_unit = item["struct"]["kind"] == "unit";
    let generics = ["struct", "enum", "trait", "type_alias"].map(|kind| &item[kind]["generics"]);
    let parameters = generics.into_iter().filter_map(|it| it["params"].as_array()).flatten();
    let defaults = parameters.filter_map(|parameter| {
        let (name, default) = (parameter["name"].as_str()?, &parameter["kind"]["type"]["default"]);
        let shown = match default["resolved_path"]["path"].as_str() {
            Some(path) => path.rsplit("::").next()?.to_owned(),
            None if default["tuple"].as_array().is_some_and(Vec::is_empty) => "()".to_owned(),
            None => (!default.is_null()).then(|| default.to_string())?,
        };
        Some(format!("{name} = {shown}"))
    });
    let remarks = Vec::from_iter(is_unit.then(|| "unit".to_owned()).into_iter().chain(defaults));
    if remarks.is_empty() { String::new() } else { format!(" // {}", remarks.join(", ")) }
}

/// Leaves out the crate's own name, and the modules in which other crates keep their items.
fn shorten(line: &str, krate: &str) -> String {
    let is_in_path = |c: char| c.is_alphanumeric() || c == '_' || c == ':';
    let shorten_path = |piece: &str| {
        if let Some(own) = piece.strip_prefix(krate) {
            return own.to_owned();
        }
        match (piece.split_once("::"), piece.rsplit_once("::")) {
            (Some(("core" | "alloc", _)), Some((_, name))) => name.to_owned(),
            (Some(("std", rest)), Some((_, name))) if rest.starts_with("io::") => {
                format!("io::{name}")
            }
            (Some(("std", _)), Some((_, name))) => name.to_owned(),
            (Some((from, _)), Some((_, name))) => format!("{from}::{name}"),
            _ => piece.to_owned(),
        }
    };
    // `public-api` runs an associated type and its bound together.
    let line = line.replace("Itemcore::", "Item: core::").replace("Itercore::", "Iter: core::");
    line.split_inclusive(|c| !is_in_path(c)).map(shorten_path).collect()
}
