//! The keys that change a part of a scheme.

use sealmem_engine::integrity_tree::Monolithic;
use sealmem_engine::mee_core::{ByteOrder, TagNonce};
use sealmem_engine::parse::{boolean, count, list, one_of, positive};
use sealmem_engine::{
    Counters, Family, Mac, Parts, Scheme, TagPacking, TagRegion, TagSite, TreeHash, Update,
};

use crate::catalogue::Catalogue;

/// Changes a scheme, and says whether it had the part.
pub(crate) type Change = Box<dyn Fn(&mut Scheme) -> Result<bool, String>>;

/// Reads the change that a key's value asks for.
pub(crate) type ReadChange = fn(&str, &Catalogue) -> Result<Change, String>;

/// Makes `change` to each scheme that has parts.
fn of_parts(change: impl Fn(&mut Parts) -> Result<bool, String> + 'static) -> Change {
    Box::new(move |scheme| scheme.parts_mut().map_or(Ok(false), &change))
}

/// Makes `change` to each scheme for which `has_part` holds.
fn when(
    has_part: impl Fn(&Parts) -> bool + 'static,
    change: impl Fn(&mut Parts) + 'static,
) -> Result<Change, String> {
    Ok(of_parts(move |parts| {
        if !has_part(parts) {
            return Ok(false);
        }
        change(parts);
        Ok(true)
    }))
}

pub(crate) fn has_hash_tree(parts: &Parts) -> bool {
    matches!(parts.family, Family::Hashes(_))
}

fn has_counter_tree(parts: &Parts) -> bool {
    matches!(parts.family, Family::Counters(_))
}

fn has_reader_of(key: &'static str) -> impl Fn(&Parts) -> bool {
    move |parts| parts.update.reads().contains(&key)
}

fn counter_format(text: &str) -> Result<Counters, String> {
    text.parse::<Counters>().map_err(|error| error.to_string())
}

/// Gives every split format among `formats` minors of `bits`, and says whether there was one.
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

pub(crate) fn counters(text: &str, _: &Catalogue) -> Result<Change, String> {
    let format = counter_format(text)?;
    when(|_| true, move |parts| parts.counters = format.clone())
}

pub(crate) fn minor_bits(text: &str, _: &Catalogue) -> Result<Change, String> {
    let bits = positive(text)?;
    Ok(of_parts(move |parts| narrow(std::slice::from_mut(&mut parts.counters), bits)))
}

pub(crate) fn mac(text: &str, _: &Catalogue) -> Result<Change, String> {
    let choices: Vec<_> = Mac::ALL.iter().copied().map(Some).chain([None]).collect();
    let mac = one_of(text, &choices, |mac| mac.map_or("none", Mac::name))?;
    when(|parts| parts.mac.is_some(), move |parts| parts.mac = mac)
}

/// A tree over the data would be another scheme without its MACs, so it keeps them.
pub(crate) fn placement(text: &str, _: &Catalogue) -> Result<Change, String> {
    let site = one_of(text, TagSite::ALL, |site| site.name())?;
    when(
        move |parts| parts.mac.is_some() && (parts.tags != TagSite::Tree || site == parts.tags),
        move |parts| parts.tags = site,
    )
}

pub(crate) fn byte_order(text: &str, _: &Catalogue) -> Result<Change, String> {
    let order = one_of(text, ByteOrder::ALL, |order| order.name())?;
    when(|_| true, move |parts| parts.wiring.byte_order = order)
}

pub(crate) fn tag_nonce(text: &str, _: &Catalogue) -> Result<Change, String> {
    let nonce = one_of(text, TagNonce::ALL, |nonce| nonce.name())?;
    when(|parts| parts.mac == Some(Mac::CarterWegman), move |parts| parts.wiring.tag_nonce = nonce)
}

pub(crate) fn tag_packing(text: &str, _: &Catalogue) -> Result<Change, String> {
    let packing = one_of(text, TagPacking::ALL, |packing| packing.name())?;
    when(Parts::has_mee_layout, move |parts| parts.tag_packing = packing)
}

pub(crate) fn tag_region(text: &str, _: &Catalogue) -> Result<Change, String> {
    let region = one_of(text, TagRegion::ALL, |region| region.name())?;
    when(Parts::has_mee_layout, move |parts| parts.tag_region = region)
}

/// A tree that is of that kind already keeps its hash or its counters.
pub(crate) fn kind(text: &str, _: &Catalogue) -> Result<Change, String> {
    let kinds = [
        ("hash", Family::Hashes(TreeHash::HmacSha256)),
        ("counter", Family::Counters(vec![Counters::Monolithic(Monolithic::EIGHT_OF_56)])),
        ("none", Family::None),
    ];
    let (_, family) = one_of(text, &kinds, |(name, _)| name)?;
    when(Parts::has_tree, move |parts| {
        if std::mem::discriminant(&parts.family) != std::mem::discriminant(&family) {
            parts.family = family.clone();
        }
    })
}

pub(crate) fn hash(text: &str, _: &Catalogue) -> Result<Change, String> {
    let hash = one_of(text, TreeHash::ALL, |hash| hash.name())?;
    when(has_hash_tree, move |parts| parts.family = Family::Hashes(hash))
}

pub(crate) fn tree_counters(text: &str, _: &Catalogue) -> Result<Change, String> {
    let family = Family::Counters(list(text, counter_format)?);
    when(has_counter_tree, move |parts| parts.family = family.clone())
}

pub(crate) fn tree_minor_bits(text: &str, _: &Catalogue) -> Result<Change, String> {
    let bits = positive(text)?;
    Ok(of_parts(move |parts| match &mut parts.family {
        Family::Counters(formats) => narrow(formats, bits),
        _ => Ok(false),
    }))
}

pub(crate) fn arity(text: &str, _: &Catalogue) -> Result<Change, String> {
    let arities: Vec<_> = list(text, positive::<u16>)?.into_iter().map(u64::from).collect();
    when(Parts::has_tree, move |parts| parts.arities.clone_from(&arities))
}

/// The old policy's claims go with it. An unsound policy is left to the schemes that are known for it.
pub(crate) fn policy(text: &str, catalogue: &Catalogue) -> Result<Change, String> {
    let update = one_of(text, &catalogue.policies, Update::name)?;
    Ok(Box::new(move |scheme| {
        let Some(parts) = scheme.parts_mut().filter(|parts| parts.has_tree()) else {
            return Ok(false);
        };
        if parts.update.name() == update.name() {
            return Ok(true);
        }
        if update.flaw().is_some() {
            let name = update.name();
            return Err(format!(
                "the policy {name} is known to be unsound; to study it, run the scheme that has it"
            ));
        }
        parts.update = update.clone();
        scheme.forget_inherited_claims();
        Ok(true)
    }))
}

pub(crate) fn stop_loss(text: &str, _: &Catalogue) -> Result<Change, String> {
    let writes = positive(text)?;
    when(has_reader_of("tree.stop_loss"), move |parts| parts.stop_loss = writes)
}

pub(crate) fn deferred(text: &str, _: &Catalogue) -> Result<Change, String> {
    let writes = count(text)?;
    when(has_reader_of("tree.deferred"), move |parts| parts.max_deferred = writes)
}

pub(crate) fn persist_levels(text: &str, _: &Catalogue) -> Result<Change, String> {
    let levels = positive(text)?;
    when(has_reader_of("tree.persist_levels"), move |parts| parts.persisted_levels = levels)
}

pub(crate) fn per_level(text: &str, _: &Catalogue) -> Result<Change, String> {
    let is_per_level = boolean(text)?;
    when(Parts::has_tree, move |parts| parts.has_cache_per_level = is_per_level)
}

pub(crate) fn write_through(text: &str, _: &Catalogue) -> Result<Change, String> {
    let is_through = boolean(text)?;
    when(|_| true, move |parts| parts.write_through = is_through)
}
