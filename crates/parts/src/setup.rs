//! How a scheme declares what it owns.

mod finish;

use std::collections::BTreeMap;
use std::ops::{Range, RangeInclusive};
use std::sync::Arc;

use integrity_tree::Anchor;
use mee_core::LINE_BYTES;
use sealmem_bus::{Region, Register, Stat};

use crate::{
    ConfigError, Dimensions, MacTable, Manifest, OwnRegister, Parameter, ParameterValue, Parts,
    Property, Protection, Recovering, Recovery, RecoveryFailure, Secrets, TagSite, parse,
};

/// The most of each kind that a scheme may have: regions, registers and statistics.
const MAX_OF_A_KIND: usize = 64;
/// 16 TiB.
const MAX_REGION_LINES: u64 = 1 << 38;
const MAX_REGISTER_BYTES: u32 = 64 << 10;
const MAX_ANCHORS: u16 = 512;

/// What a scheme declares itself to. Settings, reports, layouts, dumps and the adversary all work from that.
///
/// A declaration runs again for each size of memory and each set of settings, so it must depend on nothing else.
/// A name has letters, digits, `_` and `-`. One that is bad or taken, or a size past a limit, makes
/// [`finish`](Self::finish) fail.
#[derive(Debug)]
pub struct Setup<'a> {
    dimensions: &'a Dimensions,
    /// The text of each setting that was given.
    values: &'a BTreeMap<String, String>,
    manifest: Manifest,
    parts: Option<Parts>,
    macs: Option<MacTable>,
    /// The name and the length of each region, which is placed once all else is.
    regions: Vec<(&'static str, u64)>,
    anchors: Vec<Anchor>,
    /// The first mistake in the declaration.
    mistake: Option<String>,
}

impl<'a> Setup<'a> {
    /// An empty declaration, for a memory of `dimensions` and the settings in `values`.
    pub fn new(dimensions: &'a Dimensions, values: &'a BTreeMap<String, String>) -> Self {
        Self {
            dimensions,
            values,
            manifest: Manifest::default(),
            parts: None,
            macs: None,
            regions: Vec::new(),
            anchors: Vec::new(),
            mistake: None,
        }
    }

    /// How many lines of data the memory has.
    pub fn data_lines(&self) -> u64 {
        self.dimensions.size_bytes / LINE_BYTES as u64
    }

    /// A setting that is a whole number within `range`. Its `key` is like `scheme.name`.
    ///
    /// # Errors
    /// If it was given another value.
    pub fn param(
        &mut self,
        key: &'static str,
        default: u64,
        range: RangeInclusive<u64>,
        meaning: &'static str,
    ) -> Result<u64, ConfigError> {
        if !range.contains(&default) {
            self.note_mistake(format!("the default of `{key}`, {default}, is outside {range:?}"));
        }
        self.setting(key, default, meaning, ParameterValue::Count, parse::between(range))
    }

    /// A setting that is true or false.
    ///
    /// # Errors
    /// If it was given another value.
    pub fn flag(
        &mut self,
        key: &'static str,
        default: bool,
        meaning: &'static str,
    ) -> Result<bool, ConfigError> {
        self.setting(key, default, meaning, ParameterValue::Flag, parse::boolean)
    }

    /// A setting that is one of `choices`, each with its name. The first is the default.
    ///
    /// # Errors
    /// If it was given another value, or there are no choices.
    pub fn choice<T: Copy>(
        &mut self,
        key: &'static str,
        choices: &[(&'static str, T)],
        meaning: &'static str,
    ) -> Result<T, ConfigError> {
        let default = *choices.first().ok_or(ConfigError::new(Some(key), "it has no choices"))?;
        let read = |text: &str| parse::one_of(text, choices, |choice| choice.0);
        let chosen =
            self.setting(key, default, meaning, |choice| ParameterValue::Choice(choice.0), read)?;
        Ok(chosen.1)
    }

    /// Has the oracle give the [parameter](Self::param) `key` this value on most of its small machines, unless the
    /// user sets it. Choose one with which a few requests reach what takes thousands by default.
    pub fn stress(&mut self, key: &str, value: u64) {
        match self.manifest.parameters.iter_mut().find(|parameter| parameter.key == key) {
            Some(Parameter { default: ParameterValue::Count(_), stress, .. }) => {
                *stress = Some(value);
            }
            Some(_) => self.note_mistake(format!("it stresses `{key}`, which is not a number")),
            None => self.note_mistake(format!("it stresses `{key}` before it declares that")),
        }
    }

    /// A count that reports show under `name`.
    pub fn stat(&mut self, name: &'static str) -> Stat {
        self.check_name("statistic", name, self.manifest.stats.clone());
        self.manifest.stats.push(name);
        Stat((self.manifest.stats.len() - 1) as u8)
    }

    /// So many `lines` of untrusted memory, which start as zeros. Their traffic is counted and timed, they are in
    /// a dump, and the oracle attacks them.
    pub fn region(&mut self, name: &'static str, lines: u64) -> Region {
        self.check_name("region", name, self.regions.iter().map(|region| region.0).collect());
        if !(1..=MAX_REGION_LINES).contains(&lines) {
            self.note_mistake(format!("the region `{name}` has 1 to 2^38 lines, not {lines}"));
        }
        self.regions.push((name, lines));
        Region((self.regions.len() - 1) as u8)
    }

    /// So many `bytes` on chip, which start as zeros and outlast a power cut. No adversary can change them.
    pub fn register(&mut self, name: &'static str, bytes: u32) -> Register {
        if !(1..=MAX_REGISTER_BYTES).contains(&bytes) {
            self.note_mistake(format!("the register `{name}` has 1 to 65536 bytes, not {bytes}"));
        }
        let register = Register::new(self.next_register(name), bytes);
        self.manifest.registers.push(OwnRegister { name, register });
        register
    }

    /// A register in which the policy can [anchor](integrity_tree::Nodes::anchor) the root of a subtree.
    pub fn anchor(&mut self, name: &'static str) -> Anchor {
        self.anchors(name, 1)[0]
    }

    /// A register with room for `count` anchors, from 1 to 512.
    pub fn anchors(&mut self, name: &'static str, count: u16) -> Vec<Anchor> {
        if !(1..=MAX_ANCHORS).contains(&count) {
            self.note_mistake(format!("the register `{name}` has 1 to 512 anchors, not {count}"));
        }
        let anchors = Anchor::table(self.next_register(name), count.max(1));
        self.manifest.registers.push(OwnRegister { name, register: anchors[0].register() });
        self.anchors.extend(&anchors);
        anchors
    }

    /// So many `bytes` of volatile state on chip, for the figure of storage. The state itself is the scheme's own.
    pub fn sram(&mut self, name: &'static str, bytes: u64) {
        self.manifest.sram.push((name, bytes));
    }

    /// Says that these [slots](integrity_tree::Geometry::root_slot) of a hash tree's root do not outlast a crash. All
    /// the data beneath them then reads as zeros, and the oracle expects that. Its counters start again, so the policy
    /// must [give them new ones](integrity_tree::Policy::starting_counters).
    pub fn volatile(&mut self, root_slots: Range<u64>) {
        self.manifest.volatile_slots = root_slots;
    }

    /// Claims `properties`, besides any that are claimed already. `sealmem check` fails if it breaks one.
    pub fn claim(&mut self, properties: &[Property]) {
        self.manifest.claims.extend(properties);
        self.manifest.claims.sort_unstable();
        self.manifest.claims.dedup();
    }

    /// Gives the scheme counters, and any tree over them. Its data path is then
    /// [`CounterMode`](crate::CounterMode), unless it has [its own](Self::protection).
    pub fn parts(&mut self, parts: Parts) {
        self.parts = Some(parts);
    }

    /// The [parts](Self::parts) that have been declared.
    pub fn declared_parts(&self) -> Option<&Parts> {
        self.parts.as_ref()
    }

    /// Gives the scheme a data path of its own, which `make` builds for each memory.
    pub fn protection<P: Protection + 'static>(
        &mut self,
        make: impl Fn(&Secrets<'_>) -> P + Send + Sync + 'static,
    ) {
        self.manifest.protection = Some(Arc::new(move |secrets| Box::new(make(secrets))));
    }

    /// For a data path of its own: a MAC of `bits` for each line, kept at `site`. It has up to 512 bits, and
    /// in a side band up to 64.
    pub fn macs(&mut self, bits: u32, site: TagSite) {
        let most = if site == TagSite::SideBand { u64::BITS } else { 8 * LINE_BYTES as u32 };
        if (1..=most).contains(&bits) {
            self.macs = Some(MacTable::own(site, bits));
        } else {
            self.note_mistake(format!("a MAC there has 1 to {most} bits, not {bits}"));
        }
    }

    /// Gives the scheme its own recovery from a crash, in place of [the one that follows](Recovery::implied) from its
    /// policy's durability. Reports call it `name` in JSON, and show people the `summary`.
    ///
    /// The memory is writable afterwards only if the policy
    /// [updates the root first](integrity_tree::Durability::updates_root_first).
    pub fn recovery(
        &mut self,
        name: &'static str,
        summary: &str,
        recover: impl Fn(&mut dyn Recovering) -> Result<(), RecoveryFailure> + Send + Sync + 'static,
    ) {
        self.manifest.recovery = Some(Recovery::new(name, summary, recover));
    }

    fn setting<T: Copy>(
        &mut self,
        key: &'static str,
        default: T,
        meaning: &'static str,
        show: impl Fn(T) -> ParameterValue,
        read: impl Fn(&str) -> Result<T, String>,
    ) -> Result<T, ConfigError> {
        let is_key =
            key.split_once('.').is_some_and(|(group, name)| is_name(group) && is_name(name));
        if !is_key || self.manifest.parameter(key).is_some() {
            self.note_mistake(format!(
                "give the setting `{key}` a key of its own, like scheme.name"
            ));
        }
        let value = match self.values.get(key) {
            Some(text) => read(text).map_err(|problem| ConfigError::new(Some(key), problem))?,
            None => default,
        };
        self.manifest.parameters.push(Parameter {
            key,
            meaning,
            default: show(default),
            value: show(value),
            stress: None,
        });
        Ok(value)
    }

    /// Checks `name`, and gives the number that its register is to have.
    fn next_register(&mut self, name: &str) -> u8 {
        let taken: Vec<_> = self.manifest.registers.iter().map(|own| own.name).collect();
        let number = Register::FIRST_OWN.saturating_add(taken.len() as u8);
        self.check_name("register", name, taken);
        number
    }

    fn check_name(&mut self, kind: &str, name: &str, taken: Vec<&str>) {
        if !is_name(name) || taken.contains(&name) {
            self.note_mistake(format!(
                "give the {kind} `{}` a name of its own, of letters, digits, _ and -",
                name.escape_debug()
            ));
        } else if taken.len() >= MAX_OF_A_KIND {
            self.note_mistake(format!("the {kind} `{name}` is past the limit of {MAX_OF_A_KIND}"));
        }
    }

    fn note_mistake(&mut self, mistake: String) {
        self.mistake.get_or_insert(mistake);
    }
}

fn is_name(name: &str) -> bool {
    name.starts_with(|first: char| first.is_ascii_alphabetic())
        && name.chars().all(|letter| letter.is_ascii_alphanumeric() || "_-".contains(letter))
}
