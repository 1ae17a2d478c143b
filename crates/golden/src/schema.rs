//! The one table of kinds of operation, their fields, and what each field may hold.

use self::FieldType::{Address, Bytes, Count, Flag, Line, Name, Register, Word};
use crate::Error;

/// A kind of operation, or the record's own fields.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Kind {
    /// The value of `op`, which a record's own fields lack.
    pub(crate) op: Option<&'static str>,
    pub(crate) columns: &'static [Column],
}

/// One field of a kind.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Column {
    pub(crate) name: &'static str,
    pub(crate) field_type: FieldType,
    pub(crate) may_be_null: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum FieldType {
    Flag,
    Count,
    Word,
    /// The address of a line, so a multiple of 64.
    Address,
    Bytes,
    /// Exactly 64 bytes.
    Line,
    Name(&'static [&'static str]),
    /// The name of one of the scheme's own registers.
    Register,
}

const fn always(name: &'static str, field_type: FieldType) -> Column {
    Column { name, field_type, may_be_null: false }
}

const fn maybe(name: &'static str, field_type: FieldType) -> Column {
    Column { name, field_type, may_be_null: true }
}

const REQUESTS: FieldType = Name(&[
    "read",
    "write",
    "flush",
    "crash",
    "shut_down",
    "recover",
    "verify",
    "update",
    "advance",
    "fence",
    "poke",
    "poke_side_band",
    "preset",
    "reset",
]);
const OUTCOMES: FieldType = Name(&["ok", "violation", "exhausted", "locked", "unrecoverable"]);
const ROLES: FieldType = Name(&["data", "mac", "tree", "region"]);

const DIRECTION: Column = always("direction", Name(&["read", "write"]));
const ROLE: Column = always("role", ROLES);
const LEVEL: Column = always("level", Count);
const LEVEL_IF_TREE: Column = maybe("level", Count);
const ADDRESS: Column = always("address", Address);
const LINE: Column = always("line_bytes", Line);
const SIDE_BAND: Column = maybe("side_band", Word);
const SLOT: Column = always("slot", Count);
const NEW: Column = always("new", Word);
const INDEX: Column = always("index", Count);
const REGISTER_NAME: Column = always("register", Register);

pub(crate) static RECORD: Kind = Kind {
    op: None,
    columns: &[
        always("version", Count),
        always("number", Count),
        always("request", REQUESTS),
        maybe("address", Word),
        maybe("length", Count),
        maybe("index", Count),
        maybe("data_bytes", Bytes),
        always("outcome", OUTCOMES),
        maybe("response_bytes", Bytes),
        maybe("fault_role", ROLES),
        maybe("fault_level", Count),
        maybe("fault_address", Address),
    ],
};

macro_rules! operations {
    ($($kind:ident $op:literal: $($column:expr),*;)*) => {
        $(pub(crate) static $kind: Kind =
            Kind { op: Some($op), columns: &[always("op", Name(&[$op])), $($column),*] };)*
        pub(crate) static OPERATIONS: &[&Kind] = &[$(&$kind),*];
    };
}

operations! {
    TRANSFER "transfer":
        DIRECTION, ROLE, LEVEL_IF_TREE, ADDRESS, LINE, SIDE_BAND, always("queued", Flag);
    DRAIN "drain": ROLE, LEVEL_IF_TREE, ADDRESS, LINE, SIDE_BAND;
    LOOKUP "lookup": LEVEL, ADDRESS, always("hit", Flag);
    EVICTION "eviction": LEVEL, ADDRESS, always("dirty", Flag);
    COUNTER "counter": LEVEL, ADDRESS, SLOT, maybe("old", Word), NEW, always("overflow", Flag);
    PAD "pad":
        DIRECTION, ADDRESS, maybe("counter", Word), maybe("nonce_bytes", Line),
        maybe("pad_bytes", Line), maybe("plaintext_bytes", Line), always("ciphertext_bytes", Line);
    TAG "tag":
        DIRECTION, always("role", Name(&["data", "tree"])), LEVEL_IF_TREE, ADDRESS,
        maybe("counter", Word), LINE, maybe("hash", Word), maybe("tag", Word), maybe("stored", Word);
    HASH "hash":
        DIRECTION, LEVEL, ADDRESS, LINE, SLOT, maybe("hash_bytes", Bytes),
        maybe("stored_bytes", Bytes);
    DONE "done":;
    BACKGROUND "background":;
    COUNT "count": SLOT, NEW;
    ROOT "root": LEVEL, INDEX, LINE;
    CIPHER "cipher":
        DIRECTION, ADDRESS, always("plaintext_bytes", Line), always("ciphertext_bytes", Line);
    MAC "mac": DIRECTION, ADDRESS, LINE, always("mac_bytes", Bytes), maybe("stored_bytes", Bytes);
    REGISTER "register": REGISTER_NAME, INDEX, LINE;
    REGISTER_COUNT "register_count": REGISTER_NAME, SLOT, NEW;
}

impl Kind {
    pub(crate) fn position(&self, name: &str) -> Option<usize> {
        self.columns.iter().position(|column| column.name == name)
    }
}

/// The error for a field that none of `kinds` has. It lists those that they have.
pub(crate) fn no_field(name: &str, kinds: &[&Kind]) -> Error {
    let names = listed(kinds.iter().flat_map(|kind| kind.columns).map(|column| column.name));
    Error::usage(format!("there is no field `{}` here; there are {names}", name.escape_debug()))
}

/// Each of `items` once, in order.
pub(crate) fn listed<'a>(items: impl Iterator<Item = &'a str>) -> String {
    let mut once = Vec::new();
    for item in items {
        if !once.contains(&item) {
            once.push(item);
        }
    }
    once.join(", ")
}

impl FieldType {
    /// What it holds, in words: one phrase, or each of its names. `registers` are the scheme's own.
    pub(crate) fn choices<'a>(self, registers: &'a [&'static str]) -> &'a [&'static str] {
        match self {
            Flag => &["true", "false", "1", "0"],
            Count | Word => &["a number like 64 or 0x40"],
            Address => &["a multiple of 64 like 64 or 0x40"],
            Bytes => &["bytes in hex"],
            Line => &["64 bytes in hex"],
            Name(names) => names,
            Register if registers.is_empty() => &["nothing, since the scheme owns no register"],
            Register => registers,
        }
    }

    /// The type by which a caller gets or checks it.
    pub(crate) fn class(self) -> Class {
        match self {
            Flag | Count | Word | Address => Class::Number,
            Bytes | Line => Class::Bytes,
            Name(_) | Register => Class::Name,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Class {
    Number,
    Bytes,
    Name,
}

impl Class {
    pub(crate) fn noun(self) -> &'static str {
        match self {
            Self::Number => "a number",
            Self::Bytes => "bytes",
            Self::Name => "a name",
        }
    }
}
