//! The back door opens on what the model keeps, and on nothing else.

use std::collections::BTreeSet;

use sealmem_engine::Role;
use sealmem_golden::Error;

use super::*;

#[test]
fn only_lines_and_words_that_protect_something_are_served() {
    for mut config in every_config() {
        config.size_bytes = 64 << 10;
        config.base = 1 << 20;
        let name = config.scheme.name();
        let mut model = Model::new(config.clone(), keys()).unwrap();
        let layout = model.layout().clone();
        let mut lines = BTreeSet::new();
        let mut words = BTreeSet::new();
        for address in layout.data().step_by(64) {
            let mut latest = LineAddr::containing(address);
            lines.insert(latest);
            for location in layout.locate(address).iter().filter(|location| !location.on_chip) {
                if location.in_side_band {
                    words.insert(latest);
                } else {
                    latest = location.line;
                    lines.insert(latest);
                }
            }
        }
        let regions = layout.manifest().regions.iter().flat_map(|region| region.lines.clone());
        lines.extend(regions.map(LineAddr::from_number));
        let near = (config.base - 128..config.base + layout.region_bytes() + 128).step_by(64);
        for line in near.chain([1 << 62]).map(LineAddr::containing) {
            let served = [model.peek(line).is_ok(), model.poke(line, &Line::ZERO).is_ok()];
            assert_eq!(served, [lines.contains(&line); 2], "{name} {line}");
            let served =
                [model.peek_side_band(line).is_ok(), model.poke_side_band(line, 0).is_ok()];
            assert_eq!(served, [words.contains(&line); 2], "{name} {line}");
        }
    }
}

#[test]
fn what_passes_through_is_served_but_not_by_a_tree_alone() {
    let mut config = named("sgx");
    let outside = LineAddr::containing(1 << 40);
    config.pass_through = true;
    let mut model = Model::new(config.clone(), keys()).unwrap();
    model.poke(outside, &Line::from([5; 64])).unwrap();
    assert_eq!(model.step(&read(1 << 40)).unwrap().response(), Some(&[5; 64][..]));

    let tree = Model::tree(config, keys()).unwrap();
    for location in model.layout().locate(0) {
        assert_eq!(model.peek(location.line).is_ok(), !location.on_chip);
        assert_eq!(
            tree.peek(location.line).is_ok(),
            !location.on_chip && location.role != Role::Mac
        );
    }
    for line in [outside, LineAddr::containing(0)] {
        assert!(matches!(tree.peek(line), Err(Error::Usage(_))));
    }
}
