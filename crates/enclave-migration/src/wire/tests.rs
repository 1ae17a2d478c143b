//! Version 2, and what needs a key that the API never shows.

use super::*;
use crate::batch::Batch;
use crate::heap::{Map, Memory, Regions, Residency, Trees};
use crate::metadata::Metadata;
use crate::pages::SPAN;
use crate::{Heap, Region};

/// The frames and bodies of a root handoff, and then a page of post-copy, one on each line.
const FIXTURE: &str = include_str!("../../tests/fixtures/migration-2.hex");

#[test]
fn every_frame_has_the_bytes_of_version_2() {
    let key = Secret([5; 32].into());
    let pages = Pages { span: 300, mask: 1 << 63 | 5 };
    let hello = |purpose, method| {
        Frame::Hello(Hello {
            migration: [1; 16],
            purpose,
            method,
            enclave: [2; 32],
            capacity_bytes: 64 << 20,
            committed_bytes: 8 << 20,
            is_plain: false,
        })
    };
    let instance = [3; 16];
    let status = |status| Frame::Status { instance, status };
    let frames = [
        hello(Purpose::Faults, Method::PreCopy),
        hello(Purpose::Begin, Method::RootHandoff),
        hello(Purpose::Resume, Method::PostCopy),
        hello(Purpose::Cancel, Method::StopAndCopy),
        Frame::Welcome,
        Frame::Failed("no".to_owned()),
        status(Status::Spawned),
        status(Status::Filling),
        status(Status::Filled),
        status(Status::Ready),
        status(Status::Running),
        Frame::Done { instance, receipt: [4; 32] },
        Frame::Refused { instance, reason: "no".to_owned() },
        Frame::PageKey { key: key.clone(), pages: 300 },
        Frame::Metadata { lengths: [400, 5, 500], fingerprint: 600 },
        Frame::Key(key),
        Frame::Want(Want { spans: vec![pages], only_changed: true, wrapping: Wrapping::Raw }),
        Frame::Fault { spans: vec![pages], neighbours: vec![pages], wrapping: Wrapping::Framed },
        Frame::Nodes(Group { tree: 31, level: 2, index: 700 }),
        Frame::Pages { pages, written: 4, wrapping: Wrapping::Framed },
        Frame::Early(pages),
        Frame::End,
        Frame::Ping,
        Frame::Progress,
        Frame::Bye,
    ];

    let fixture = include_str!("../../tests/fixtures/frames-2.hex");
    assert_eq!(frames.len(), fixture.lines().count());
    for (frame, line) in frames.iter().zip(fixture.lines()) {
        let (bytes, name) = line.split_once(' ').unwrap();
        let bytes = hex::decode(bytes).unwrap();
        assert_eq!(*frame.encode().unwrap(), bytes, "{name}");
        assert_eq!(*Frame::decode(&bytes).unwrap().encode().unwrap(), bytes, "{name}");
    }
}

#[test]
fn a_key_has_the_receipt_of_version_2() {
    let receipt = hex::encode(Secret([5; 32].into()).receipt().unwrap());
    assert_eq!(receipt, "c31a3320b487b155bc815a55989aaad4f950de511297b4bda8cca54043ad0066");
}

#[test]
fn a_migration_of_version_2_opens() {
    let mut lines = FIXTURE.lines().map(|line| hex::decode(line).unwrap());
    let mut next = || lines.next().unwrap();
    let Ok(Frame::Hello(hello)) = Frame::decode(&next()) else { panic!() };
    let (sealed, Ok(Frame::Key(key))) = (next(), Frame::decode(&next())) else { panic!() };
    let metadata = Metadata::open(sealed.clone(), &key, hello.migration).unwrap();
    assert_eq!(metadata.seal(&key, hello.migration).unwrap(), sealed);
    let Metadata { table, roots } = metadata;
    let globals = next();
    let trees = Trees::new(Map::new(hello.capacity_bytes).unwrap()).unwrap();
    trees.set_roots(roots.unwrap());
    let (pages, written) = loop {
        match Frame::decode(&next()).unwrap() {
            Frame::Nodes(group) => trees.install_nodes(group, &next()).unwrap(),
            Frame::Pages { pages, written, .. } => break (pages, written),
            _ => panic!(),
        }
    };
    let mut batch = Batch::new();
    let spans = trees.map.spans();
    batch.pages = pages;
    batch.written = pages.within(written);
    batch.data[..4096].copy_from_slice(&next());
    batch.tags[..512].copy_from_slice(&next());
    let residency = Residency::new(Memory::Trees(trees), spans, false);
    residency.take(&mut batch).unwrap();
    residency.adopt(pages).unwrap();
    assert_eq!(residency.wrapping(), Wrapping::Raw);

    let regions = Regions::new(spans * SPAN, table).unwrap();
    let heap = Heap::assemble(regions, residency.memory, None);
    let mut text = [0; 14];
    heap.read(postcard::from_bytes::<Region>(&globals).unwrap(), 0, &mut text).unwrap();
    assert_eq!((&text, hello.method), (b"attack at dawn", Method::RootHandoff));

    let mut page = next();
    let tag = next().try_into().unwrap();
    key.for_pages().unwrap().sealer(hello.migration).unwrap().open(0, &mut page, tag).unwrap();
    assert!(page.starts_with(&text));
}

#[test]
fn another_version_and_bytes_left_over_are_refused() {
    let ping = Frame::Ping.encode().unwrap();
    assert!(Frame::decode(&ping).is_ok());
    assert!(Frame::decode(&[1, ping[1]]).is_err());
    assert!(Frame::decode(&[2, ping[1], 0]).is_err());
}

#[test]
fn a_type_of_globals_has_the_fingerprint_of_version_2() {
    let (_, fingerprint) =
        crate::enclave::globals::decode::<(u8, Option<Region>)>(&[7, 1, 1, 2, 3]).unwrap();
    assert_eq!(fingerprint, 0x137d_0c41_5776_a4a4);
}
