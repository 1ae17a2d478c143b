//! The private decoders, for the fuzz targets.

use crate::authority::{file, list};
use crate::enrolment::{Admission, Answer, Application, Presentation};
use crate::evidence::Evidence;
use crate::{files, machine};

/// Takes `bytes` for each message and each file in turn.
pub fn decode(bytes: &[u8]) {
    if let Ok(Presentation { machine_key, certificate }) = postcard::from_bytes(bytes) {
        machine_key.has_signed(&crate::evidence::Certificate(machine_key), &certificate);
    }
    let _ = postcard::from_bytes::<Application>(bytes);
    let _ = postcard::from_bytes::<Answer<Admission>>(bytes);
    let _ = postcard::from_bytes::<Answer<Evidence>>(bytes);
    if let Ok(text) = str::from_utf8(bytes) {
        let _ = list::ALLOWED.parse(text);
        let _ = files::parse_json::<file::AuthorityFile>(text, "");
        let _ = files::parse_json::<machine::Fuses>(text, "");
    }
}
