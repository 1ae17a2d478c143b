//! The entry points, with good arguments and with bad. `.ci/hardware` calls them from C and SystemVerilog.

#![allow(unsafe_code, clippy::undocumented_unsafe_blocks, reason = "each buffer is a local array")]
#![allow(clippy::unwrap_used, reason = "helpers of tests")]

use std::ffi::{CStr, CString, c_char};
use std::mem::MaybeUninit;
use std::ptr::{null, null_mut};

use sealmem_ffi::*;

/// The status of a call that has one output, and that output, which is always written.
fn call<T>(function: impl FnOnce(Option<&mut MaybeUninit<T>>) -> i32) -> (i32, T) {
    let mut output = MaybeUninit::uninit();
    (function(Some(&mut output)), unsafe { output.assume_init() })
}

#[track_caller]
fn ok<T>(function: impl FnOnce(Option<&mut MaybeUninit<T>>) -> i32) -> T {
    let (status, output) = call(function);
    all_ok([status]);
    output
}

#[track_caller]
fn all_ok<const N: usize>(statuses: [i32; N]) {
    assert_eq!(statuses, [SEALMEM_OK; N], "{}", text(sealmem_last_error()));
}

#[track_caller]
fn fails(status: i32, expected: i32, reason: &str) {
    let error = text(sealmem_last_error());
    assert_eq!(status, expected, "{error}");
    assert!(error.contains(reason), "{status}: {error}");
}

#[track_caller]
fn invalid(status: i32, reason: &str) {
    fails(status, SEALMEM_INVALID, reason);
}

fn text(pointer: *const c_char) -> String {
    unsafe { CStr::from_ptr(pointer) }.to_str().unwrap().to_owned()
}

fn config(scheme: &CStr) -> *mut SealmemConfig {
    let config = ok(|out| unsafe { sealmem_config_new(scheme.as_ptr(), out) });
    all_ok([unsafe { sealmem_config_toml(config, c"[memory]\nsize = '2MiB'".as_ptr()) }]);
    config
}

fn written(config: *mut SealmemConfig) -> *mut SealmemModel {
    let model = ok(|out| sealmem_model_new(config, out));
    all_ok([unsafe { sealmem_write(model, 0x40, [7; 64].as_ptr(), 64) }]);
    model
}

fn json(model: *mut SealmemModel) -> String {
    text(ok(|out| sealmem_get_json(model, out)))
}

#[test]
fn keys_are_the_callers_or_the_seeds() {
    let config = config(c"sgx");
    let mut expected = Vec::new();
    let by_seed = json(written(config));
    assert_eq!(json(written(config)), by_seed);
    all_ok([unsafe { sealmem_config_set(config, c"seed = 1".as_ptr()) }]);
    assert_ne!(json(written(config)), by_seed);

    let key = |name: &CStr, key: &[u8]| unsafe {
        sealmem_config_key(config, name.as_ptr(), key.as_ptr(), key.len() as u32)
    };
    invalid(key(c"k_enc", &[1; 64]), "k_enc has 16 bytes, not 64");
    invalid(key(c"enc", &[1; 16]), "the keys are k_enc");
    all_ok([key(c"k_enc", &[1; 16]), key(c"k_mac", &[2; 16])]);
    invalid(call(|out| sealmem_model_new(config, out)).0, "give all of");
    all_ok([key(c"k_hash", &[3; 64])]);

    let same = sealmem_engine::Config::new(sealmem_engine::Scheme::sgx(), 2 << 20);
    let keys = sealmem_engine::Keys::from_bytes([1; 16], [2; 16], [3; 64]);
    let request = sealmem_golden::Request::Write { address: 0x40, data: vec![7; 64] };
    let record = sealmem_golden::Model::new(same, keys).unwrap().step(&request).unwrap();
    record.write_json_line(&mut expected).unwrap();
    assert_eq!(json(written(config)).as_bytes(), expected);
}

#[test]
fn bad_settings_say_what_would_work() {
    let new = |scheme: *const c_char| call(|out| unsafe { sealmem_config_new(scheme, out) });
    invalid(new(c"sgz".as_ptr()).0, "sgx");
    invalid(new(c"\xff".as_ptr()).0, "not UTF-8");
    assert_eq!(new(null()), (SEALMEM_INVALID, null_mut()));
    invalid(unsafe { sealmem_config_new(c"sgx".as_ptr(), None) }, "`config` is a null pointer");
    invalid(call(|out| sealmem_model_new(config(c"all"), out)).0, "name only one");
    invalid(call(|out| sealmem_tree_new(config(c"mac-only"), out)).0, "has no tree");

    let config = config(c"sgx");
    let set = |setting: &CStr| unsafe { sealmem_config_set(config, setting.as_ptr()) };
    invalid(set(c"tree.levels"), "has no value");
    invalid(set(c"tree.level=3"), "did you mean `tree.levels`?");
    invalid(unsafe { sealmem_config_toml(config, c"scheme = 'all'\nsise = 1".as_ptr()) }, "line 2");
    written(config);
    all_ok([set(c"memory.size=5000")]);
    invalid(call(|out| sealmem_model_new(config, out)).0, "try 8KiB");
}

#[test]
fn bad_handles_and_buffers_are_refused_and_take_no_step() {
    let config = config(c"sgx");
    let mut line = [1; 65];
    let model = written(config);
    let bytes = line.as_mut_ptr();
    invalid(sealmem_flush(null_mut()), "no model");
    invalid(sealmem_flush(config.cast()), "of another kind");
    invalid(sealmem_config_free(model.cast()), "no configuration");
    unsafe {
        invalid(
            sealmem_get_bytes(model, SEALMEM_RECORD, c"data_bytes".as_ptr(), bytes, 8),
            "has 64",
        );
        invalid(sealmem_read(model, 0, null_mut(), 64), "null pointer");
        invalid(sealmem_read(model, 0, bytes, 65), "at most 64 bytes");
        invalid(sealmem_read(model, 2 << 20, bytes, 64), "do not lie within");
        invalid(sealmem_write(model, 0, null(), 0), "1 to 64 bytes");
        invalid(sealmem_verify(model, 0, bytes, 8), "a line has 64 bytes");
        invalid(sealmem_peek(model, 0x41, bytes, 64), "like 0x40");
        invalid(sealmem_poke(model, 0, bytes, 63), "a line has 64 bytes");
        invalid(sealmem_poke(model, 1 << 62, bytes, 64), "memory has no data");
        invalid(sealmem_root(model, u64::MAX, bytes, 64), "so no node");
        all_ok([
            sealmem_flush(model),
            sealmem_check_number(model, SEALMEM_RECORD, c"number".as_ptr(), 1),
        ]);
    }
    assert_eq!(line[63..], [0, 1]);
    invalid(sealmem_poke_side_band(model, 0, 0), "no side band");
    all_ok([
        sealmem_config_free(config),
        sealmem_model_free(model),
        sealmem_model_free(null_mut()),
    ]);
    invalid(sealmem_flush(model), "freed");
    invalid(sealmem_model_free(model), "freed");
}

#[test]
fn fields_are_found_read_and_checked_by_name() {
    let fresh = ok(|out| sealmem_model_new(config(c"sgx"), out));
    invalid(call(|out| sealmem_operations(fresh, out)).0, "no step was made");

    let model = written(config(c"bmt-eager"));
    let find = |query: &CStr, start| {
        call(|out| unsafe { sealmem_find(model, query.as_ptr(), start, out) })
    };
    let number = |at, field: &CStr| {
        call(|out| unsafe { sealmem_get_number(model, at, field.as_ptr(), out) })
    };
    let counter = find(c"op=counter", 0).1;
    let hash = find(c"op=hash direction=write level=1", 0).1;
    assert_eq!(
        [number(counter, c"new"), number(counter, c"old")],
        [(SEALMEM_OK, 1), (SEALMEM_ABSENT, 0)]
    );
    fails(find(c"op=counter", counter + 1).0, SEALMEM_ABSENT, "no operation");
    invalid(find(c"op=counter slto=1", 0).0, "no field `slto`");
    invalid(find(c"op=conuter", 0).0, "it takes transfer");
    invalid(find(c"direction=wirte", 0).0, "it takes read, write");
    for failed in [find(c"op=drain", 0).1, find(c"levle=0", 0).1] {
        assert_eq!(failed, SEALMEM_NO_OPERATION);
        invalid(number(failed, c"level").0, "so no operation");
        invalid(find(c"op=counter", failed).0, "so none from");
    }
    let check = |at, field: &CStr| unsafe { sealmem_check_number(model, at, field.as_ptr(), 0) };
    invalid(check(hash, c"hash_bytes"), "not a number");
    fails(check(counter, c"old"), SEALMEM_ABSENT, "`counter.old` is null");
    invalid(find(c"counter", 0).0, "no query");
    invalid(number(hash, c"hash_bytes").0, "not a number");
    invalid(number(ok(|out| sealmem_operations(model, out)), c"level").0, "so no operation");
    assert_eq!(
        text(ok(|out| unsafe { sealmem_get_text(model, hash, c"address".as_ptr(), out) })),
        "0x248000"
    );

    let field = c"hash_bytes".as_ptr();
    let mut bytes = [1; 64];
    all_ok([unsafe { sealmem_get_bytes(model, hash, field, bytes.as_mut_ptr(), 64) }]);
    assert_ne!(bytes[..8], [0; 8]);
    assert_eq!(bytes[8..], [0; 56]);
    all_ok([unsafe { sealmem_check_bytes(model, hash, field, bytes.as_ptr(), 8) }]);
    invalid(
        unsafe { sealmem_check_bytes(model, hash, field, bytes.as_ptr(), 64) },
        "8 bytes, not 64",
    );
    bytes[5] ^= 1;
    let status = unsafe { sealmem_check_bytes(model, hash, field, bytes.as_ptr(), 8) };
    fails(status, SEALMEM_MISMATCH, "record 0 at address 0x248000 on level 1: hash.hash_bytes");
}

#[test]
fn a_tree_alone_has_a_shape_a_side_band_and_a_scoreboard() {
    let tree = ok(|out| sealmem_tree_new(config(c"sit-eager"), out));
    let mut block = [0; 64];
    let scoreboard = ok(|out| sealmem_scoreboard_new(out));
    let mut shape = [0; 2];
    assert_eq!(ok(|out| sealmem_root_level(tree, out)), 3);
    let [nodes, siblings] = shape.each_mut().map(std::ptr::from_mut);
    unsafe {
        all_ok([sealmem_level_shape(tree, 1, nodes, siblings)]);
        assert_eq!([*nodes, *siblings], [64, 8]);
        all_ok([sealmem_level_shape(tree, 1, nodes, nodes)]);
        assert_eq!(*nodes, 8);
        invalid(sealmem_level_shape(tree, 1, null_mut(), siblings), "`nodes` is a null pointer");
    }
    invalid(call(|out| sealmem_node_address(tree, 4, 0, out)).0, "levels are 0 to 3");
    invalid(call(|out| sealmem_node_address(tree, 0, 512, out)).0, "has 512 nodes");

    let leaf = ok(|out| sealmem_node_address(tree, 0, 1, out));
    let bytes = block.as_mut_ptr();
    unsafe {
        all_ok([sealmem_advance(tree, 64, bytes, 64), sealmem_expect(scoreboard, tree, 9)]);
        fails(sealmem_check_answered(scoreboard), SEALMEM_MISMATCH, "actual null");
        invalid(sealmem_check_response(scoreboard, 9, SEALMEM_MISMATCH, bytes, 64), "no outcome");
        all_ok([sealmem_check_response(scoreboard, 9, SEALMEM_OK, bytes, 64), sealmem_flush(tree)]);
        all_ok([sealmem_observe_write(scoreboard, leaf, bytes, 64)]);
    }
    assert_eq!(block[8], 1);
    fails(sealmem_check_flushed(scoreboard, tree), SEALMEM_MISMATCH, "level 0: memory.side_band");
    let word = ok(|out| sealmem_peek_side_band(tree, leaf, out));
    all_ok([sealmem_observe_side_band(scoreboard, leaf, word)]);
    fails(sealmem_check_flushed(scoreboard, tree), SEALMEM_MISMATCH, "level 1: memory.counter[1]");

    all_ok([sealmem_poke_side_band(tree, leaf, !word)]);
    fails(unsafe { sealmem_verify(tree, 1, bytes, 64) }, SEALMEM_VIOLATION, "level 0");
    fails(sealmem_flush(tree), SEALMEM_LOCKED, "locked");
    all_ok([sealmem_check_answered(scoreboard)]);
    assert_eq!(block, [0; 64]);
}

#[test]
fn a_log_replaces_an_earlier_log_and_no_other_file() {
    let folder = tempfile::tempdir().unwrap();
    let model = written(config(c"sgx"));
    let path = folder.path().join("file");
    let name = CString::new(path.to_str().unwrap()).unwrap();
    let start_log = || unsafe { sealmem_log(model, name.as_ptr()) };

    std::fs::write(&path, "somebody's keys").unwrap();
    fails(start_log(), SEALMEM_FAILED, "not a log");
    assert_eq!(std::fs::read_to_string(&path).unwrap(), "somebody's keys");

    std::fs::remove_file(&path).unwrap();
    for _ in 0..2 {
        all_ok([start_log(), sealmem_flush(model)]);
        assert_eq!(std::fs::read_to_string(&path).unwrap(), json(model));
    }
}

#[test]
fn the_log_has_each_record_as_soon_as_it_is_made() {
    let folder = tempfile::tempdir().unwrap();
    let model = written(config(c"sgx"));
    let log_to = |name| {
        let path = CString::new(folder.path().join(name).to_str().unwrap()).unwrap();
        unsafe { sealmem_log(model, path.as_ptr()) }
    };
    fails(log_to("missing/log"), SEALMEM_FAILED, "cannot create");
    all_ok([log_to("log")]);
    let mut expected = String::new();
    for (step, status) in [
        (sealmem_shut_down as extern "C" fn(_) -> _, SEALMEM_OK),
        (sealmem_recover, SEALMEM_OK),
        (sealmem_crash, SEALMEM_OK),
        (sealmem_recover, SEALMEM_UNRECOVERABLE),
    ] {
        assert_eq!(step(model), status);
        expected += &json(model);
        assert_eq!(std::fs::read_to_string(folder.path().join("log")).unwrap(), expected);
    }
}

#[test]
#[cfg(target_os = "linux")]
fn a_failed_log_has_its_own_status_and_hides_no_outcome() {
    let model = written(config(c"sgx"));
    let mut line = [1; 64];
    let log_to_a_full_disk = || all_ok([unsafe { sealmem_log(model, c"/dev/full".as_ptr()) }]);
    log_to_a_full_disk();
    fails(sealmem_flush(model), SEALMEM_LOG_FAILED, "cannot write the log");
    assert!(json(model).contains(r#""request":"flush""#));
    all_ok([sealmem_flush(model), unsafe { sealmem_poke(model, 0x40, line.as_ptr(), 64) }]);
    log_to_a_full_disk();
    let status = unsafe { sealmem_read(model, 0x40, line.as_mut_ptr(), 64) };
    fails(status, SEALMEM_VIOLATION, "also, cannot write the log");
}

#[test]
fn a_refused_step_leaves_no_record() {
    let scoreboard = ok(|out| sealmem_scoreboard_new(out));
    for (address, bytes) in [(2 << 20, [0; 64].as_ptr()), (0, null())] {
        let model = written(config(c"sgx"));
        assert_eq!(unsafe { sealmem_write(model, address, bytes, 64) }, SEALMEM_INVALID);
        invalid(sealmem_expect(scoreboard, model, 0), "the latest was refused");
        let status = unsafe { sealmem_check_number(model, SEALMEM_RECORD, c"number".as_ptr(), 0) };
        invalid(status, "the latest was refused");
    }
}

#[test]
fn strings_outlast_later_calls() {
    let model = written(config(c"sgx"));
    let get = |field: &CStr| {
        ok(|out| unsafe { sealmem_get_text(model, SEALMEM_RECORD, field.as_ptr(), out) })
    };
    let given = [c"request", c"outcome", c"address", c"request"].map(get);
    assert_eq!(given.map(text), ["write", "ok", "0x40", "write"]);

    invalid(sealmem_flush(null_mut()), "no model");
    let [first, second] = [sealmem_last_error(), sealmem_last_error()];
    assert_eq!(first, second);
    assert!(text(first).contains("no model"));
}

#[test]
fn a_schemes_own_settings_registers_and_statistics_are_reached_by_name() {
    let config = config(c"amnt");
    all_ok([unsafe { sealmem_config_set(config, c"amnt.interval=1".as_ptr()) }]);
    let model = written(config);
    ok(|at| unsafe { sealmem_find(model, c"register=subtree_root".as_ptr(), 0, at) });
    let stat = |name: &CStr| call(|value| unsafe { sealmem_stat(model, name.as_ptr(), value) });
    assert_eq!(stat(c"subtree_moves"), (SEALMEM_OK, 1));
    invalid(stat(c"moves").0, "it has subtree_hits");
    all_ok([sealmem_fence(model)]);
    assert!(json(model).contains(r#""request":"fence""#));

    let name = c"subtree_root".as_ptr();
    let mut node = [0; 64];
    all_ok([unsafe { sealmem_register(model, name, 0, node.as_mut_ptr(), 64) }]);
    assert_ne!(node, [0; 64]);
    all_ok([unsafe { sealmem_check_register(model, name, 0, node.as_ptr(), 64) }]);
    node[8] ^= 1;
    let status = unsafe { sealmem_check_register(model, name, 0, node.as_ptr(), 64) };
    fails(status, SEALMEM_MISMATCH, "subtree_root[0].word[1]");
    invalid(unsafe { sealmem_register(model, name, 2, node.as_mut_ptr(), 64) }, "no line 2");

    let mut address = 1;
    let mut lines = 1;
    let status = unsafe { sealmem_region(model, name, &mut address, &mut lines) };
    invalid(status, "no region `subtree_root`; it has none");
    assert_eq!([address, lines], [0, 0]);
}

#[test]
fn a_controller_refuses_what_it_cannot_do_and_keeps_its_answer() {
    invalid(call(|out| sealmem_controller_new(config(c"sgx"), out)).0, "try hmt or hermes");
    let config = config(c"hmt");
    all_ok(
        [c"controller.backlog=1", c"timing=off"]
            .map(|setting| unsafe { sealmem_config_set(config, setting.as_ptr()) }),
    );
    let controller = ok(|out| sealmem_controller_new(config, out));

    invalid(sealmem_submit_verify(controller, 7, 512), "beyond the 512");
    all_ok([sealmem_submit_verify(controller, 7, 511)]);
    fails(sealmem_submit_verify(controller, 8, 0), SEALMEM_BUSY, "queue is full");
    fails(sealmem_controller_step(controller, SEALMEM_PROMOTE, 0), SEALMEM_BUSY, "not possible");
    invalid(sealmem_controller_step(controller, SEALMEM_WORK, 256), "levels are 0 to 3");
    invalid(sealmem_controller_step(controller, 9, 0), "no step");

    let mut line = [1; 64];
    invalid(unsafe { sealmem_controller_poke(controller, 0, line.as_ptr(), 64) }, "no node");
    let mut answer = |length| {
        call(|id| unsafe { sealmem_controller_answer(controller, id, line.as_mut_ptr(), length) })
    };
    assert_eq!(answer(64).0, SEALMEM_ABSENT);
    all_ok([sealmem_controller_flush(controller)]);
    invalid(answer(8).0, "64 bytes");
    assert_eq!(answer(64), (SEALMEM_OK, 7));
    all_ok([sealmem_controller_free(controller)]);
}

#[test]
fn a_scoreboard_can_ignore_blank_reads_and_a_model_says_what_it_has_not_reached() {
    let model = written(config(c"sgx"));
    let unreached = text(ok(|out| sealmem_unreached(model, out)));
    assert!(unreached.ends_with("an exhausted counter\na violation"), "{unreached}");

    let scoreboard = ok(|out| sealmem_scoreboard_new(out));
    invalid(unsafe { sealmem_scoreboard_ignore(scoreboard, c"all".as_ptr()) }, "blank-reads");
    all_ok([
        unsafe { sealmem_scoreboard_ignore(scoreboard, c"blank-reads".as_ptr()) },
        unsafe { sealmem_read(model, 0, [0; 64].as_mut_ptr(), 64) },
        sealmem_expect(scoreboard, model, 0),
        unsafe { sealmem_check_response(scoreboard, 0, SEALMEM_OK, [9; 64].as_ptr(), 64) },
    ]);
}

#[test]
fn an_engine_gives_each_step_of_a_request_and_none_of_one_that_failed() {
    let engine = ok(|out| sealmem_engine_new(config(c"mac-only"), out));
    let count = ok(|out| sealmem_engine_submit(engine, 0x1234, 0, out));
    let mut id = 0;
    let mut kind = 0;
    let mut is_critical = 0;
    let mut role = 0;
    let mut level = 0;
    let mut address = 0;
    let mut reads = Vec::new();
    for index in 0..count {
        all_ok(unsafe {
            [
                sealmem_engine_step(engine, index, &mut id, &mut kind, &mut is_critical),
                sealmem_engine_line(engine, index, &mut role, &mut level, &mut address),
            ]
        });
        if kind == SEALMEM_STEP_READ {
            let awaited = ok(|out| sealmem_engine_waits_for(engine, index, 0, out));
            fails(
                call(|out| sealmem_engine_waits_for(engine, index, 1, out)).0,
                SEALMEM_ABSENT,
                "no more",
            );
            reads.push((role, address == 0x1200, awaited, is_critical));
        }
    }
    reads.sort_unstable();
    let roles = [SEALMEM_ROLE_DATA, SEALMEM_ROLE_MAC, SEALMEM_ROLE_TREE];
    // The data, its MAC and its counters. Each waits for the request, and the answer waits for each.
    assert_eq!(reads, roles.map(|role| (role, role == SEALMEM_ROLE_DATA, 1, 1)));

    let counter =
        |name: &CStr| call(|out| unsafe { sealmem_engine_counter(engine, name.as_ptr(), out) });
    assert_eq!(counter(c"traffic.mac_reads"), (SEALMEM_OK, 1));
    all_ok([sealmem_engine_reset_counters(engine)]);
    assert_eq!(counter(c"traffic.mac_reads"), (SEALMEM_OK, 0));
    invalid(counter(c"mac_reads").0, "`mac_reads` is no counter");

    invalid(call(|out| sealmem_engine_submit(engine, 1 << 40, 1, out)).0, "0x10000000000");
    let status = unsafe { sealmem_engine_step(engine, 0, &mut id, &mut kind, &mut is_critical) };
    invalid(status, "has 0 steps");
    assert_eq!((id, ok(|out| sealmem_engine_fence(engine, out))), (0, 0));
    all_ok([sealmem_engine_free(engine)]);
}
