//! Reading the values of settings as people write them, on a command line or in any file.
//!
//! An error says what is wrong with the text, and how to write one that is right.

use std::ops::RangeInclusive;

use crate::Size;

/// A number of bytes, such as `64KiB`.
pub fn size(text: &str) -> Result<u64, String> {
    text.parse::<Size>().map(|size| size.0).map_err(|error| error.to_string())
}

/// A whole number, such as `1500`, `1_500`, `0x5dc`, `1.5k` or `15e2`. Its suffixes are decimal.
pub fn count<T: TryFrom<u64>>(text: &str) -> Result<T, String> {
    let plain = text.replace('_', "").to_ascii_lowercase();
    let number = match plain.strip_prefix("0x") {
        Some(digits) => u64::from_str_radix(digits, 16).ok(),
        None => scaled(&plain),
    };
    let number =
        number.ok_or_else(|| format!("`{text}` is not a count; write it like 8, 500k or 10M"))?;
    T::try_from(number).map_err(|_| format!("{number} is far too many"))
}

fn scaled(text: &str) -> Option<u64> {
    let with_exponent = text.replace('k', "e3").replace('m', "e6").replace('g', "e9");
    let (mantissa, exponent) = match with_exponent.split_once('e') {
        Some((mantissa, exponent)) if text.ends_with(['k', 'm', 'g']) || text.contains('e') => {
            (mantissa, exponent.parse::<u32>().ok()?)
        }
        _ => (text, 0),
    };
    let (whole, decimals) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let scale = 10u64.checked_pow(exponent.checked_sub(decimals.len() as u32)?)?;
    format!("{whole}{decimals}").parse::<u64>().ok()?.checked_mul(scale)
}

/// A [`count`] of at least 1.
pub fn positive<T: TryFrom<u64>>(text: &str) -> Result<T, String> {
    if count::<u64>(text)? == 0 { Err("it must be at least 1".to_owned()) } else { count(text) }
}

/// Reads a [`count`] within `range`.
pub fn between(range: RangeInclusive<u64>) -> impl Fn(&str) -> Result<u64, String> {
    move |text| within(count(text)?, &range)
}

/// Reads a [`fraction`] within `range`.
pub fn real(range: RangeInclusive<f64>) -> impl Fn(&str) -> Result<f64, String> {
    move |text| within(fraction(text)?, &range)
}

fn within<T: PartialOrd + std::fmt::Display>(
    value: T,
    range: &RangeInclusive<T>,
) -> Result<T, String> {
    if range.contains(&value) {
        return Ok(value);
    }
    Err(format!("it is from {} to {}, not {value}", range.start(), range.end()))
}

/// Items that are separated by commas.
pub fn list<T>(text: &str, read: impl Fn(&str) -> Result<T, String>) -> Result<Vec<T>, String> {
    text.split(',').map(|item| read(item.trim())).collect()
}

/// A finite number, such as `0.7`.
pub fn fraction(text: &str) -> Result<f64, String> {
    let number = text.parse().ok().filter(|number: &f64| number.is_finite());
    number.ok_or_else(|| format!("`{text}` is not a number; write it like 0.7"))
}

/// `true`, `on`, `yes` or `1`, or their opposites.
pub fn boolean(text: &str) -> Result<bool, String> {
    match &*text.to_ascii_lowercase() {
        "true" | "on" | "yes" | "1" => Ok(true),
        "false" | "off" | "no" | "0" => Ok(false),
        _ => Err(format!("`{text}` is neither true nor false")),
    }
}

/// The one of `choices` that has this `name`, in any case.
pub fn one_of<T: Clone>(text: &str, choices: &[T], name: impl Fn(&T) -> &str) -> Result<T, String> {
    let found = choices.iter().find(|choice| name(choice).eq_ignore_ascii_case(text));
    found.cloned().ok_or_else(|| {
        let names: Vec<_> = choices.iter().map(name).collect();
        let hint =
            nearest(text, names.iter().copied()).map(|name| format!("; did you mean `{name}`?"));
        format!("`{text}` is not one of {}{}", names.join(", "), hint.unwrap_or_default())
    })
}

/// The name that `wanted` is most likely a slip for, or a part of.
pub fn nearest<'a>(wanted: &str, names: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    let wanted = wanted.to_ascii_lowercase().replace(['-', '_'], ".");
    let likeness = |name: &str| {
        let name = name.replace(['-', '_'], ".");
        let tails = name.match_indices('.').map(|(dot, _)| &name[dot + 1..]);
        let of_tail = tails.map(|tail| 0.95 * strsim::jaro(&wanted, tail)).fold(0.0, f64::max);
        let of_start = if name.starts_with(&wanted) { 0.96 } else { 0.0 };
        let of_slip = if strsim::osa_distance(&wanted, &name) <= 1 { 0.99 } else { 0.0 };
        strsim::jaro(&wanted, &name).max(of_tail).max(of_start).max(of_slip)
    };
    let scored = names.map(|name| (name, likeness(name))).filter(|(_, score)| *score > 0.7);
    scored.reduce(|best, next| if next.1 > best.1 { next } else { best }).map(|(name, _)| name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn counts_are_exact_and_their_suffixes_decimal() {
        for text in ["1500", "1_500", "0x5DC", "1.5k", "15e2", "0.0015M"] {
            assert_eq!(count::<u64>(text), Ok(1500), "{text}");
        }
        assert_eq!(count::<u64>("18446744073709551615"), Ok(u64::MAX));
        for text in ["", "-1", "1.5", "1k5", "1kk", "k", "1,000", "1e30", "1KiB"] {
            assert!(count::<u64>(text).is_err(), "{text}");
        }
    }
}
