//! Queries and getters compare by value, and refuse slips.

use super::*;

#[test]
fn a_slip_is_refused_even_by_a_record_with_no_operations() {
    let record = memory("sgx").step(&Request::Flush).unwrap();
    for (query, reason) in [
        ("typo", "no query"),
        ("op=conuter", "it takes transfer, drain"),
        ("direction=wirte", "it takes read, write"),
        ("role=tag", "it takes data, mac, tree"),
        ("role=mac op=tag", "it takes transfer, drain"),
        ("opp=counter", "no field `opp`"),
        ("levle=0", "no field `levle`"),
        ("op=counter hit=1", "no field `hit`"),
        ("hit=1 dirty=1", "no field `dirty`"),
        ("level=0 level=1", "twice"),
        ("level=", "a number"),
        ("hit=2", "true, false"),
        ("address=0x41", "a multiple of 64"),
        ("address=00000640", "a multiple of 64"),
        ("address=null", "cannot be `null`"),
        ("line_bytes=00", "64 bytes"),
    ] {
        let error = record.find(query).err().unwrap().to_string();
        assert!(error.contains(reason), "{query}: {error}");
    }
    assert_eq!(record.position("op=done", 0).unwrap(), None);
    assert!(record.position("op=done", 1).is_err());
    let fields = record.fields();
    assert_eq!(fields.number("address").unwrap(), None);
    assert!(fields.number("typo").is_err());
    assert!(fields.number("data_bytes").is_err());
    assert!(fields.bytes("address").is_err());
    assert!(fields.name("number").is_err());
}

#[test]
fn numbers_and_flags_are_compared_by_value() {
    let record = memory("sgx").step(&write(0x40, 1)).unwrap();
    let all = |query| record.find(query).unwrap().collect::<Vec<_>>();
    for [query, same] in [
        ["address=0x40", "address=64"],
        ["address=0x40", "address=0x00000040"],
        ["address=0xc00040", "address=0XC00040"],
        ["level=1", "level=0x1"],
        ["hit=false", "hit=0"],
    ] {
        assert!((1..record.operations().len()).contains(&all(query).len()), "{query}");
        assert_eq!(all(query), all(same));
    }
    assert!(all("hit=1").is_empty());
}

#[test]
fn the_table_allows_every_operation_that_happens() {
    for config in every_config() {
        run(&config, |_, record| {
            for (index, operation) in record.operations().iter().enumerate() {
                let query: String =
                    operation.iter().map(|(name, value)| format!("{name}={value} ")).collect();
                assert_eq!(record.position(&query, index).unwrap(), Some(index));
            }
        });
    }
}
