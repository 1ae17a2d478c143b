//! Reading the values of one case, and comparing them with ours.

use mee_core::{LINE_BYTES, Lfsr56, Line, LineAddr};
use serde_json::Value;

pub(super) enum CaseError {
    /// The file is not in the format.
    Malformed(String),
    /// An input is well formed and no such input exists, so the case has failed.
    Impossible(String),
}

/// A value in the file, and the path that names it.
pub(super) struct Case<'a> {
    path: String,
    value: &'a Value,
}

impl<'a> Case<'a> {
    pub(super) fn new(path: String, value: &'a Value) -> Self {
        Self { path, value }
    }

    fn field(&self, name: &str) -> Self {
        let dot = if self.path.is_empty() { "" } else { "." };
        Self::new(format!("{}{dot}{name}", self.path), &self.value[name])
    }

    fn item(&self, index: usize) -> Self {
        Self::new(format!("{}[{index}]", self.path), &self.value[index])
    }

    fn digits(&self) -> Result<&'a str, CaseError> {
        let is_hex =
            |text: &&str| !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_hexdigit());
        self.value.as_str().filter(is_hex).ok_or_else(|| self.malformed("a string of hex digits"))
    }

    fn as_number(&self, bits: u32) -> Result<u64, CaseError> {
        let number = u64::from_str_radix(self.digits()?, 16).ok();
        number
            .filter(|number| number.unbounded_shr(bits) == 0)
            .ok_or_else(|| self.impossible(&format!("does not fit in {bits} bits")))
    }

    pub(super) fn number(&self, name: &str) -> Result<u64, CaseError> {
        self.field(name).as_number(64)
    }

    pub(super) fn counter(&self, name: &str) -> Result<Lfsr56, CaseError> {
        self.field(name).as_number(56).map(Lfsr56::from_word)
    }

    pub(super) fn counters(&self, name: &str) -> Result<Line, CaseError> {
        let list = self.field(name);
        let mut line = Line::ZERO;
        list.check_length(8)?;
        for index in 0..8 {
            line.set_word(index, list.item(index).as_number(56)?);
        }
        Ok(line)
    }

    pub(super) fn text(&self, name: &str) -> Result<&'a str, CaseError> {
        let field = self.field(name);
        field.value.as_str().ok_or_else(|| field.malformed("a string"))
    }

    pub(super) fn line_address(&self, name: &str) -> Result<LineAddr, CaseError> {
        match self.number(name)? {
            address if address.is_multiple_of(LINE_BYTES as u64) => {
                Ok(LineAddr::containing(address))
            }
            _ => Err(self.field(name).impossible("is not the address of a line")),
        }
    }

    pub(super) fn bytes<const N: usize>(&self, name: &str) -> Result<[u8; N], CaseError> {
        let field = self.field(name);
        let mut bytes = [0; N];
        let decoded = hex::decode_to_slice(field.digits()?, &mut bytes);
        decoded.map(|()| bytes).map_err(|_| field.malformed(&format!("{} hex digits", 2 * N)))
    }

    /// Adds to `differences` each value of `ours` that this case does not have.
    pub(super) fn compare(
        &self,
        ours: &Value,
        differences: &mut Vec<String>,
    ) -> Result<(), CaseError> {
        match ours {
            Value::Object(fields) => fields
                .iter()
                .try_for_each(|(name, ours)| self.field(name).compare(ours, differences)),
            Value::Array(items) => {
                if self.value.as_array().is_some_and(|theirs| theirs.len() != items.len()) {
                    return Err(self.impossible(&format!("should have {} items", items.len())));
                }
                self.check_length(items.len())?;
                let mut numbered = items.iter().enumerate();
                numbered.try_for_each(|(index, ours)| self.item(index).compare(ours, differences))
            }
            _ => {
                let theirs = self.digits()?;
                let ours = ours.as_str().unwrap_or_default();
                // Leading zeros count in a string of bytes, and not in a number.
                let padding: &[char] = if self.path.ends_with("_bytes") { &[] } else { &['0'] };
                let [left, right] = [theirs, ours].map(|digits| digits.trim_start_matches(padding));
                if !left.eq_ignore_ascii_case(right) {
                    differences.push(format!("{} is {theirs}, and we compute {ours}", self.path));
                }
                Ok(())
            }
        }
    }

    fn check_length(&self, length: usize) -> Result<(), CaseError> {
        let fits = self.value.as_array().is_some_and(|items| items.len() == length);
        if fits { Ok(()) } else { Err(self.malformed(&format!("a list of {length}"))) }
    }

    fn malformed(&self, expected: &str) -> CaseError {
        let missing = if self.value.is_null() { "is missing and " } else { "" };
        CaseError::Malformed(format!("{} {missing}should be {expected}", self.path))
    }

    pub(super) fn impossible(&self, problem: &str) -> CaseError {
        CaseError::Impossible(format!("{} {problem}", self.path))
    }
}
