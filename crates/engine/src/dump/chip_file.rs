//! `chip.json`: the trusted state, in both directions.

use integrity_tree::Persistent;
use mee_core::Lfsr56;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::Flaw;
use crate::chip::{Ending, Fixed};
use crate::{Chip, Config, Controller, Keys, LINE_BYTES, Layout, Line, Reencryption, Scheme};

/// The version of the dump format.
const VERSION: u64 = 1;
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
    let record = |it: &Reencryption| Record {
        leaf: it.leaf,
        slot: it.slot,
        old_leaf_bytes: *it.old.as_bytes(),
    };
    json!({
        "version": VERSION,
        "config": stored_config(chip),
        "region_bytes": chip.layout().region_bytes(),
        "keys": keys,
        "root_bytes": hex::encode(bytemuck::cast_slice::<_, u8>(&root)),
        "reencryption": chip.reencryption().map(record),
        "ending": chip.ending,
        "last_words": ends,
    })
}

/// The settings as this version of the format has them. It names a controller only for a tree, and
/// knows no overlapped one. Nothing that a memory stores depends on its controller.
fn stored_config(chip: &Chip) -> Value {
    let mut config = chip.config().clone();
    if config.controller == Controller::Overlapped {
        config.controller = config.scheme.paper_controller();
    }
    let mut json = json!(config);
    if chip.root().is_empty()
        && let Some(settings) = json.as_object_mut()
    {
        settings.retain(|key, _| key != "controller");
    }
    json
}

pub(super) fn parse(text: &[u8], schemes: &[Scheme]) -> Result<(Chip, Ends), Flaw> {
    // The version comes first, since a newer file may have any other keys.
    let Versioned { version } = serde_json::from_slice(text).map_err(malformed)?;
    if version != VERSION {
        let remedy = if version > VERSION { "open it with a newer sealmem" } else { REMEDY };
        let problem =
            format!("this release reads dumps of version {VERSION}, not {version}; {remedy}");
        return Err(Flaw::new(line_of(text, "version"), problem));
    }
    let file: File = serde_json::from_slice(text).map_err(malformed)?;
    let blame =
        |key: &str, problem: String| Flaw::new(line_of(text, key), format!("{key}: {problem}"));
    let damaged = |key: &str, problem: String| blame(key, format!("{problem}; {REMEDY}"));

    let config = Config::from_json(&file.config, schemes).map_err(|it| blame("config", it))?;
    let layout = config.layout().map_err(|error| blame("config", error.to_string()))?;
    let (region_bytes, root_bytes) =
        (layout.region_bytes(), stored_root_nodes(&layout) * LINE_BYTES);
    if file.region_bytes != region_bytes {
        return Err(damaged("region_bytes", format!("the configuration gives {region_bytes}")));
    } else if file.keys.is_some() != layout.design().is_some() {
        return Err(damaged("keys", "they are null if, and only if, nothing is encrypted".into()));
    } else if file.root_bytes.len() != root_bytes {
        let found = file.root_bytes.len();
        return Err(damaged("root_bytes", format!("the root has {root_bytes} bytes, not {found}")));
    }
    let persistent = layout.design().map(|design| {
        let mut root: Vec<_> =
            file.root_bytes.as_chunks().0.iter().copied().map(Line::from).collect();
        root.resize(design.geometry.root().nodes() as usize, Line::ZERO);
        let record = |it: Record| Reencryption::new(it.leaf, it.slot, it.old_leaf_bytes.into());
        Persistent::new(design, root, file.reencryption.map(record))
    });
    let persistent =
        persistent.transpose().map_err(|it| damaged("reencryption", it.to_string()))?;
    let keys = file
        .keys
        .map(|it| Keys::from_bytes(it.k_enc_bytes, it.k_mac_bytes, it.k_hash_bytes).into());
    let fixed = Fixed { config, layout, backend: None, keys }.into();
    let chip = Chip { fixed, persistent: persistent.unwrap_or_default(), ending: file.ending };
    Ok((chip, file.last_words))
}

fn stored_root_nodes(layout: &Layout) -> usize {
    (layout.root_bytes() as usize).div_ceil(LINE_BYTES)
}

fn malformed(error: serde_json::Error) -> Flaw {
    let (text, line) = (error.to_string(), error.line().max(1) as u64);
    let cause = text.rsplit_once(" at line ").map_or(&*text, |(cause, _)| cause);
    match error.is_eof() {
        true => Flaw::new(line, "it is cut off; copy or make the dump again"),
        false => Flaw::new(line, format!("{cause}; {REMEDY}")),
    }
}

/// The first line that names `key`.
fn line_of(text: &[u8], key: &str) -> Option<u64> {
    let (text, quoted) = (String::from_utf8_lossy(text), format!("\"{key}\""));
    (1..).zip(text.lines()).find(|(_, line)| line.contains(&quoted)).map(|(number, _)| number)
}
