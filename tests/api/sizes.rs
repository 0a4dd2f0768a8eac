//! The limits in the manual: a module at each works, and one past it is refused with the limit's name.

use patchpoint::{Engine, Instance, Memory, MemoryType, Module, Result, Store, text};
use patchpoint_tests::Mode;

use crate::instantiate;

fn load(module: impl AsRef<[u8]>) -> Result<Instance> {
    let engine = Engine::default();
    Instance::new(Store::new(&engine, ()), &Module::new(&engine, module)?, &[])
}

#[track_caller]
fn assert_limit<M: AsRef<[u8]>>(limit: usize, name: &str, module: impl Fn(usize) -> M) {
    load(module(limit)).unwrap();
    assert_refused(load(module(limit + 1)), &[name, &limit.to_string()]);
}

#[track_caller]
fn assert_refused<T: std::fmt::Debug>(outcome: Result<T>, parts: &[&str]) {
    let message = outcome.unwrap_err().to_string();
    assert!(parts.iter().all(|part| message.contains(part)), "{message}");
}

/// A number in five bytes.
fn number(value: usize) -> [u8; 5] {
    std::array::from_fn(|index| (value >> (7 * index)) as u8 & 0x7f | if index < 4 { 0x80 } else { 0 })
}

/// A module whose one function has this body.
fn with_body(body: &[u8]) -> Vec<u8> {
    let start = b"\0asm\x01\0\0\0\x01\x04\x01\x60\0\0\x03\x02\x01\0\x07\x05\x01\x01f\0\0\x0a";
    [start, &number(body.len() + 6)[..], &[1], &number(body.len()), body].concat()
}

#[test]
fn a_function() {
    assert_limit(1000, "parameters", |count| format!("(func (param{}))", " i32".repeat(count)));
    assert_limit(1000, "results", |count| format!("(func (result{}) unreachable)", " i32".repeat(count)));
    assert_limit(50_000, "locals", |count| with_body(&[&[1], &number(count)[..], b"\x7f\x0b"].concat()));
    assert_limit(7_654_321, "function body size", |bytes| {
        // Constants of 18 bytes that are dropped, and then `nop`s.
        let mut body = [&[0], &[&b"\xfd\x0c"[..], &[0; 16], b"\x1a"].concat().repeat(bytes / 19 - 1)[..]].concat();
        body.resize(bytes - 1, 1);
        with_body(&[&body[..], b"\x0b"].concat())
    });
    assert_limit(10_000, "try_table", |count| format!("(func (try_table{}))", " (catch_all 0)".repeat(count)));
}

#[test]
fn the_operands_of_a_function() {
    let many = format!("(func (result{}) unreachable)", " i32".repeat(1000));
    let calls = |count| format!("{many} (func {} unreachable)", "call 0 ".repeat(count));
    load(calls(10_000)).unwrap();
    assert_refused(load(calls(100_000)), &["limit on operands", "16,777,216"]);
}

#[test]
fn types_and_names() {
    assert_limit(10_000, "fields", |count| format!("(type (struct (field{})))", " i8".repeat(count)));
    assert_limit(63, "depth", |depth| {
        (0..depth)
            .fold("(type (sub (struct)))".to_owned(), |types, index| format!("{types} (type (sub {index} (struct)))"))
    });
    assert_limit(100_000, "name's length", |length| format!(r#"(func (export "{}"))"#, "x".repeat(length)));
}

/// The count alone is enough to refuse them.
#[test]
fn the_entries_of_a_section() {
    for (section, name, limit) in [
        (1, "types", 1_000_000),
        (2, "imports", 1_000_000),
        (3, "functions", 1_000_000),
        (4, "tables", 100_000),
        (5, "memories", 100),
        (6, "globals", 1_000_000),
        (7, "exports", 1_000_000),
        (9, "element segments", 100_000),
        (11, "data segments", 100_000),
        (13, "tags", 1_000_000),
    ] {
        let module = |count| [&b"\0asm\x01\0\0\0"[..], &[section, 5], &number(count)].concat();
        assert_refused(load(module(limit)), &["end-of-file"]);
        assert_refused(load(module(limit + 1)), &[name, &format!("limit of {limit}")]);
    }
}

#[test]
fn a_table() {
    assert_limit(10_000_000, "table's size", |count| format!("(table {count} funcref)"));
    let text =
        r#"(table 9999999 funcref) (func (export "grow") (result i32) (table.grow (ref.null func) (i32.const 1)))"#;
    let mut store = Store::<()>::default();
    let grow = instantiate(&mut store, text, &[]).get_typed_func::<(), i32>(&store, "grow").unwrap();
    assert_eq!([(); 2].map(|()| grow.call(&mut store, ()).unwrap()), [9_999_999, -1]);
}

#[test]
fn a_memory() {
    assert_refused(load("(memory 65537)"), &["memory size", "65536"]);
    assert_refused(load("(memory i64 262145)"), &["max-memory-size", "17179869184"]);
    for pages in [65_537, 200_000] {
        assert_refused(Memory::new(Store::<()>::default(), MemoryType::new(pages, None)), &["limit", "65536 pages"]);
    }
}

/// A `switch`, as compilers emit it: a block for each arm, and one `br_table` that names them all.
#[test]
fn blocks_in_text_nest_as_deeply_as_compilers_make_them() {
    const ARMS: i32 = 50_000;
    let labels: String = (0..ARMS).map(|arm| format!(" $arm{arm}")).collect();
    let blocks: String = (0..ARMS).rev().map(|arm| format!("(block $arm{arm}")).collect();
    let arms: String = (0..ARMS).map(|arm| format!(") (return (i32.const {arm}))")).collect();
    let text =
        format!(r#"(func (export "f") (param i32) (result i32) {blocks} (br_table{labels} (local.get 0)) {arms})"#);
    let mut store = Store::<()>::default();
    let switch = instantiate(&mut store, &text, &[]).get_typed_func::<i32, i32>(&store, "f").unwrap();
    assert_eq!([0, 31_337, -1].map(|arm| switch.call(&mut store, arm).unwrap()), [0, 31_337, ARMS - 1]);

    assert_limit(250_000, "nesting", |depth| format!("(func {}{})", "block ".repeat(depth), "end ".repeat(depth)));
}

#[test]
fn a_label_names_the_innermost_block_that_has_it() {
    let code = |[a, b, c, d, e]: [&str; 5]| {
        let body = format!(
            "block $x block $y block $x br {a} end br {b} try_table $y (catch_all {c}) br {d} end try $x delegate {e} end end"
        );
        text::assemble(format!("(func {body})").as_bytes()).unwrap()
    };
    assert_eq!(code(["$x", "$x", "$y", "$y", "$x"]), code(["0", "1", "0", "0", "1"]));
    assert_refused(load("(func (block $gone) (br $gone))"), &["$gone"]);
}

#[test]
fn blocks_in_a_binary_module_nest_without_a_limit_of_their_own() {
    const DEPTH: usize = 1_000_000;
    let mut store = Store::new(&Mode::default().engine(), ());
    let body = [&[0], &b"\x02\x40".repeat(DEPTH)[..], b"\x0c", &number(DEPTH - 1), &[0x0b; DEPTH + 1]].concat();
    let module = Module::new(store.engine(), with_body(&body)).unwrap();
    let instance = Instance::new(&mut store, &module, &[]).unwrap();
    instance.get_typed_func::<(), ()>(&store, "f").unwrap().call(&mut store, ()).unwrap();
}
