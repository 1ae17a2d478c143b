//! Flattening a TOML file into keys and values that know their line.

use toml::de::{DeTable, DeValue};

use super::SettingError;

/// The version of the file's format. A file that names none has this one.
const VERSION: &str = "1";

pub(super) struct Entry {
    pub(super) key: String,
    pub(super) value: String,
    pub(super) origin: String,
}

/// Every entry but the version, in the order of the file.
pub(super) fn entries(name: &str, text: &str) -> Result<Vec<Entry>, SettingError> {
    let origin = |offset: usize| {
        let line = text.bytes().take(offset).filter(|byte| *byte == b'\n').count() + 1;
        format!("{name}, line {line}")
    };
    let table = DeTable::parse(text).map_err(|error| {
        let origin = origin(error.span().map_or(0, |span| span.start));
        let example = "write `key = value` and put text and sizes in quotes: size = \"64KiB\"";
        SettingError(format!("{origin}: this is not TOML ({}); {example}", error.message()))
    })?;
    let mut found = Vec::new();
    flatten("", table.get_ref(), &mut found);
    found.sort_by_key(|(offset, key, _)| (key != "version", *offset));

    let mut entries = Vec::new();
    for (offset, key, value) in found {
        if key != "version" {
            entries.push(Entry { key, value, origin: origin(offset) });
        } else if value != VERSION {
            let problem = format!("this release reads version {VERSION}, not {value}");
            return Err(SettingError(format!("{}: {problem}; a newer one may", origin(offset))));
        }
    }
    Ok(entries)
}

fn flatten(prefix: &str, table: &DeTable<'_>, found: &mut Vec<(usize, String, String)>) {
    for (key, value) in table {
        let path = format!("{prefix}{}", key.get_ref());
        match value.get_ref() {
            DeValue::Table(inner) => flatten(&format!("{path}."), inner, found),
            value => found.push((key.span().start, path, as_text(value))),
        }
    }
}

/// The value as it would be written on the command line.
fn as_text(value: &DeValue<'_>) -> String {
    match value {
        DeValue::String(text) => text.to_string(),
        DeValue::Integer(number) => number.to_string(),
        DeValue::Float(number) => number.to_string(),
        DeValue::Boolean(truth) => truth.to_string(),
        DeValue::Array(items) => {
            items.iter().map(|item| as_text(item.get_ref())).collect::<Vec<_>>().join(",")
        }
        DeValue::Datetime(_) | DeValue::Table(_) => format!("a {}", value.type_str()),
    }
}
