//! `chip.json`: the trusted state, in both directions.

use std::collections::BTreeMap;

use mee_core::Lfsr56;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::BadLine;
use crate::chip::{Ending, Fixed};
use crate::config_json::{PARAMETERS, rewiring};
use crate::{
    Chip, Config, Controller, Keys, LINE_BYTES, Layout, Line, Persistent, Reencryption, Register,
    Registers, Scheme,
};

/// The latest version of the dump format. It adds what a scheme can own, and a cache for MACs.
const VERSION: u64 = 2;
const REMEDY: &str = "the file is damaged, so copy or make the dump again";

/// The number of the last word of each file, by which one that is cut off is known.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(super) struct Ends {
    #[serde(rename = "memory.hex")]
    pub(super) memory: Option<u64>,
    #[serde(rename = "sideband.hex")]
    pub(super) side_band: Option<u64>,
}

#[derive(Deserialize)]
struct Versioned {
    version: u64,
}

#[derive(Deserialize)]
struct File {
    config: Value,
    region_bytes: u64,
    // With this, a key that may be null may still not be missing.
    #[serde(deserialize_with = "Option::deserialize")]
    keys: Option<KeyBytes>,
    #[serde(with = "hex")]
    root_bytes: Vec<u8>,
    #[serde(deserialize_with = "Option::deserialize")]
    reencryption: Option<Record>,
    /// The scheme's own, by name, in hex.
    #[serde(default)]
    registers: BTreeMap<String, String>,
    ending: Ending,
    last_words: Ends,
}

#[derive(Deserialize)]
struct KeyBytes {
    #[serde(with = "hex")]
    k_enc_bytes: [u8; 16],
    #[serde(with = "hex")]
    k_mac_bytes: [u8; 16],
    #[serde(with = "hex")]
    k_hash_bytes: [u8; 64],
}

#[derive(Serialize, Deserialize)]
struct Record {
    leaf: u64,
    slot: usize,
    #[serde(with = "hex")]
    old_leaf_bytes: [u8; LINE_BYTES],
}

pub(super) fn describe(chip: &Chip, ends: Ends) -> Value {
    let keys = chip.fixed.keys.as_ref().map(|keys| {
        json!({
            "k_enc_bytes": hex::encode(keys.expose_encryption_key()),
            "k_mac_bytes": hex::encode(keys.expose_mask_key()),
            "k_hash_bytes": hex::encode(keys.expose_hash_key()),
        })
    });
    let mut root = chip.root().to_vec();
    // Only Table 1 has a root with nodes to spare.
    root.resize(stored_root_nodes(chip.layout()), Line::from_words([Lfsr56::INIT.value(); 8]));
    let record = |record: Reencryption| Record {
        leaf: record.leaf,
        slot: record.slot,
        old_leaf_bytes: *record.old.as_bytes(),
    };
    let mut file = json!({
        "version": version_of(chip),
        "config": stored_config(chip),
        "region_bytes": chip.layout().region_bytes(),
        "keys": keys,
        "root_bytes": hex::encode(bytemuck::cast_slice::<_, u8>(&root)),
        "reencryption": chip.reencryption().map(record),
        "ending": chip.ending,
        "last_words": ends,
    });
    for own in &chip.layout().manifest().registers {
        let lines =
            (0..own.register.lines()).map(|index| chip.registers().get(own.register, index));
        let bytes = lines.flat_map(|line| *line.as_bytes()).take(own.register.bytes() as usize);
        file["registers"][own.name] = json!(hex::encode(bytes.collect::<Vec<_>>()));
    }
    file
}

/// The first version that can hold `chip`, so that as many readers as possible can open it.
fn version_of(chip: &Chip) -> u64 {
    let manifest = chip.layout().manifest();
    let fits_version_1 = manifest.registers.is_empty()
        && manifest.regions.is_empty()
        && !manifest.has_own_protection()
        && chip.config().mac_cache_bytes == 0
        && chip.config().scheme.parts().is_none_or(|parts| rewiring(parts).next().is_none());
    if fits_version_1 { 1 } else { VERSION }
}

/// The settings as the format has them. It names a controller only for a tree, and
/// knows no overlapped one. Nothing that a memory stores depends on its controller.
fn stored_config(chip: &Chip) -> Value {
    let mut config = chip.config().clone();
    if config.controller == Controller::Overlapped {
        config.controller = config.scheme.paper_controller();
    }
    let mut json = json!(config);
    if let Some(settings) = json.as_object_mut() {
        settings
            .retain(|key, _| key != PARAMETERS && (key != "controller" || !chip.root().is_empty()));
    }
    json
}

pub(super) fn parse(text: &[u8], schemes: &[Scheme]) -> Result<(Chip, Ends), BadLine> {
    // The version comes first, since a newer file may have any other keys.
    let Versioned { version } = serde_json::from_slice(text).map_err(malformed)?;
    if !(1..=VERSION).contains(&version) {
        let remedy = if version > VERSION { "open it with a newer sealmem" } else { REMEDY };
        let problem =
            format!("this release reads dumps of versions 1 to {VERSION}, not {version}; {remedy}");
        return Err(BadLine::new(line_of(text, "version"), problem));
    }
    let file: File = serde_json::from_slice(text).map_err(malformed)?;
    let blame =
        |key: &str, problem: String| BadLine::new(line_of(text, key), format!("{key}: {problem}"));
    let damaged = |key: &str, problem: String| blame(key, format!("{problem}; {REMEDY}"));

    let config =
        Config::from_json(&file.config, schemes).map_err(|problem| blame("config", problem))?;
    let layout = config.layout().map_err(|error| blame("config", error.to_string()))?;
    let region_bytes = layout.region_bytes();
    let root_bytes = stored_root_nodes(&layout) * LINE_BYTES;
    if file.region_bytes != region_bytes {
        return Err(damaged("region_bytes", format!("the configuration gives {region_bytes}")));
    } else if file.keys.is_some() != layout.is_protected() {
        return Err(damaged("keys", "they are null if, and only if, nothing is encrypted".into()));
    } else if file.root_bytes.len() != root_bytes {
        let found = file.root_bytes.len();
        return Err(damaged("root_bytes", format!("the root has {root_bytes} bytes, not {found}")));
    }
    let mut registers = Registers::default();
    load_tree(&file, &layout, &mut registers)
        .map_err(|problem| damaged("reencryption", problem))?;
    load_own(&file, &layout, &mut registers).map_err(|problem| damaged("registers", problem))?;
    let keys = file
        .keys
        .map(|keys| Keys::from_bytes(keys.k_enc_bytes, keys.k_mac_bytes, keys.k_hash_bytes).into());
    let fixed = Fixed { config, layout, backend: None, keys }.into();
    let chip = Chip { fixed, persistent: Persistent::new(registers), ending: file.ending };
    Ok((chip, file.last_words))
}

/// Loads the root, and any record of a re-encryption.
fn load_tree(file: &File, layout: &Layout, registers: &mut Registers) -> Result<(), String> {
    let Some(design) = layout.design() else { return Ok(()) };
    let mut root = file.root_bytes.as_chunks().0.iter().copied().map(Line::from);
    for index in 0..design.geometry.root().nodes() as usize {
        registers.set(Register::ROOT, index, root.next().unwrap_or_default());
    }
    if let Some(Record { leaf, slot, old_leaf_bytes }) = file.reencryption {
        let record = Reencryption::new(leaf, slot, old_leaf_bytes.into());
        if record.new_leaf(design).is_none() {
            return Err("the record of a re-encryption is of no overflow in this tree".to_owned());
        }
        for (index, line) in record.to_lines().into_iter().enumerate() {
            registers.set(Register::REENCRYPTION, index, line);
        }
    }
    Ok(())
}

/// Loads the scheme's own registers.
fn load_own(file: &File, layout: &Layout, registers: &mut Registers) -> Result<(), String> {
    let declared = &layout.manifest().registers;
    if let Some(name) =
        file.registers.keys().find(|name| declared.iter().all(|own| own.name != *name))
    {
        return Err(format!("the scheme has no register `{}`", name.escape_debug()));
    }
    for own in declared {
        let size = own.register.bytes() as usize;
        let bytes = file.registers.get(own.name).and_then(|text| hex::decode(text).ok());
        let mut bytes = bytes
            .filter(|bytes| bytes.len() == size)
            .ok_or_else(|| format!("`{}` needs {size} bytes in hex", own.name))?;
        bytes.resize(own.register.lines() * LINE_BYTES, 0);
        for (index, line) in bytes.as_chunks().0.iter().enumerate() {
            registers.set(own.register, index, Line::from(*line));
        }
    }
    let Some(design) = layout.design() else { return Ok(()) };
    for (position, _) in design.anchors.iter().filter_map(|anchor| anchor.node_in(registers)) {
        if position.level >= design.geometry.root_level() || !design.geometry.has(position) {
            return Err("an anchor holds a node that the tree does not have".to_owned());
        }
    }
    Ok(())
}

fn stored_root_nodes(layout: &Layout) -> usize {
    (layout.root_bytes() as usize).div_ceil(LINE_BYTES)
}

fn malformed(error: serde_json::Error) -> BadLine {
    let text = error.to_string();
    let line = error.line().max(1) as u64;
    let cause = text.rsplit_once(" at line ").map_or(&*text, |(cause, _)| cause);
    if error.is_eof() {
        BadLine::new(line, "it is cut off; copy or make the dump again")
    } else {
        BadLine::new(line, format!("{cause}; {REMEDY}"))
    }
}

/// The first line that names `key`.
fn line_of(text: &[u8], key: &str) -> Option<u64> {
    let text = String::from_utf8_lossy(text);
    let quoted = format!("\"{key}\"");
    (1..).zip(text.lines()).find(|(_, line)| line.contains(&quoted)).map(|(number, _)| number)
}
