//! The keys that change a part of a scheme.

use sealmem_engine::{Counters, Family, Mac, Parts, Scheme, TagSite, TreeHash, Update};

use super::value::{boolean, count, list, one_of, positive};

/// Changes a scheme's parts, and says whether it had the part.
pub(super) type Change = Box<dyn Fn(&mut Parts) -> Result<bool, String>>;

fn when(
    has_part: impl Fn(&Parts) -> bool + 'static,
    change: impl Fn(&mut Parts) + 'static,
) -> Result<Change, String> {
    Ok(Box::new(move |parts| Ok(has_part(parts).then(|| change(parts)).is_some())))
}

fn has_tree(parts: &Parts) -> bool {
    !matches!(parts.family, Family::None)
}

/// Whether the policy of that name reads `key`. A caller's own may read any.
pub(crate) fn policy_reads(policy: &str, key: &str) -> bool {
    let readers: &[&str] = match key {
        "tree.stop_loss" => &["lazy-computing", "shortcut"],
        "tree.deferred" => &["shortcut"],
        "tree.persist_levels" => &["persist"],
        _ => return true,
    };
    let is_built_in = Update::all().iter().any(|update| update.name() == policy);
    readers.contains(&policy) || !is_built_in
}

fn has_reader_of(key: &'static str) -> impl Fn(&Parts) -> bool {
    move |parts| policy_reads(parts.update.name(), key)
}

fn counter_format(text: &str) -> Result<Counters, String> {
    text.parse::<Counters>().map_err(|error| error.to_string())
}

/// Gives every split format among `formats` minors of `bits`.
fn narrow(formats: &mut [Counters], bits: u32) -> Result<bool, String> {
    let mut has_split = false;
    for format in formats {
        if let Counters::Split(split) = format {
            *split = split.with_minor_bits(bits).map_err(|error| error.to_string())?;
            has_split = true;
        }
    }
    Ok(has_split)
}

pub(super) fn counters(text: &str) -> Result<Change, String> {
    let format = counter_format(text)?;
    when(|_| true, move |parts| parts.counters = format.clone())
}

pub(super) fn minor_bits(text: &str) -> Result<Change, String> {
    let bits = positive(text)?;
    Ok(Box::new(move |parts| narrow(std::slice::from_mut(&mut parts.counters), bits)))
}

pub(super) fn mac(text: &str) -> Result<Change, String> {
    let choices: Vec<_> = Mac::ALL.iter().copied().map(Some).chain([None]).collect();
    let mac = one_of(text, &choices, |mac| mac.map_or("none", Mac::name))?;
    when(|parts| parts.mac.is_some(), move |parts| parts.mac = mac)
}

/// A tree over the data would be another scheme without its tags, so it keeps them.
pub(super) fn placement(text: &str) -> Result<Change, String> {
    let site = one_of(text, TagSite::ALL, |site| site.name())?;
    when(
        move |it| it.mac.is_some() && (it.tags != TagSite::Tree || site == it.tags),
        move |it| it.tags = site,
    )
}

pub(super) fn kind(text: &str) -> Result<Change, String> {
    let family_of = |name| Scheme::named(name).and_then(|it| Some(it.parts()?.family.clone()));
    let kinds = [("hash", "bmt-lazy"), ("counter", "sit-lazy"), ("none", "mac-only")];
    let family = family_of(one_of(text, &kinds, |kind| kind.0)?.1).unwrap_or(Family::None);
    when(has_tree, move |parts| {
        if std::mem::discriminant(&parts.family) != std::mem::discriminant(&family) {
            parts.family = family.clone();
        }
    })
}

pub(super) fn hash(text: &str) -> Result<Change, String> {
    let hash = one_of(text, TreeHash::ALL, |hash| hash.name())?;
    when(|it| matches!(it.family, Family::Hashes(_)), move |it| it.family = Family::Hashes(hash))
}

pub(super) fn tree_counters(text: &str) -> Result<Change, String> {
    let family = Family::Counters(list(text, counter_format)?);
    when(|it| matches!(it.family, Family::Counters(_)), move |it| it.family = family.clone())
}

pub(super) fn tree_minor_bits(text: &str) -> Result<Change, String> {
    let bits = positive(text)?;
    Ok(Box::new(move |parts| match &mut parts.family {
        Family::Counters(formats) => narrow(formats, bits),
        _ => Ok(false),
    }))
}

pub(super) fn arity(text: &str) -> Result<Change, String> {
    let arities: Vec<_> = list(text, positive::<u16>)?.into_iter().map(u64::from).collect();
    when(has_tree, move |parts| parts.arities.clone_from(&arities))
}

pub(super) fn policy(text: &str) -> Result<Change, String> {
    let update = one_of(text, &Update::all(), Update::name)?;
    when(has_tree, move |parts| parts.update = update.clone())
}

pub(super) fn stop_loss(text: &str) -> Result<Change, String> {
    let writes = positive(text)?;
    when(has_reader_of("tree.stop_loss"), move |parts| parts.stop_loss = writes)
}

pub(super) fn deferred(text: &str) -> Result<Change, String> {
    let steps = count(text)?;
    when(has_reader_of("tree.deferred"), move |parts| parts.max_deferred = steps)
}

pub(super) fn persist_levels(text: &str) -> Result<Change, String> {
    let levels = positive(text)?;
    when(has_reader_of("tree.persist_levels"), move |parts| parts.persisted_levels = levels)
}

pub(super) fn per_level(text: &str) -> Result<Change, String> {
    let is_per_level = boolean(text)?;
    when(has_tree, move |parts| parts.has_cache_per_level = is_per_level)
}

pub(super) fn write_through(text: &str) -> Result<Change, String> {
    let is_through = boolean(text)?;
    when(|_| true, move |parts| parts.write_through = is_through)
}
