//! Copies and fills in a far memory, of each length that is written out and a little more, against Rust's slices.

use std::fmt::Write;

use patchpoint::{Instance, Module, Store, Trap};
use patchpoint_tests::Mode;

const SIZE: usize = 200;
const LONGEST: usize = 66;

#[test]
fn a_constant_length_changes_just_its_bytes_or_traps_and_changes_none() {
    let mut text = format!(r#"(module (memory (export "memory") i64 {SIZE} (pagesize 1))"#);
    for length in 0..=LONGEST {
        for (name, source) in [("copy", "(local.get 1)"), ("fill", "(i32.wrap_i64 (local.get 1))")] {
            let operation = format!("(memory.{name} (local.get 0) {source} (i64.const {length}))");
            write!(text, r#"(func (export "{name} {length}") (param i64 i64) {operation})"#).unwrap();
        }
    }
    let before: Vec<u8> = (1..=SIZE as u8).collect();
    for mode in Mode::tiers() {
        let engine = mode.engine();
        let mut store = Store::new(&engine, ());
        let instance = Instance::new(&mut store, &Module::new(&engine, text.clone() + ")").unwrap(), &[]).unwrap();
        let memory = instance.get_memory(&mut store, "memory").unwrap();
        for length in 0..=LONGEST {
            let last = SIZE - length;
            for (to, from) in
                [(0, 100), (10, 11), (11, 10), (last, 0), (0, last), (last + 1, 0), (0, last + 1), (3, 0x1ab)]
            {
                let (mut copied, mut filled) = (before.clone(), before.clone());
                let copies = (to <= last && from <= last).then(|| copied.copy_within(from..from + length, to));
                let fills = (to <= last).then(|| filled[to..to + length].fill(from as u8));
                for (name, outcome, expected) in [("copy", copies, copied), ("fill", fills, filled)] {
                    memory.write(&mut store, 0, &before).unwrap();
                    let run =
                        instance.get_typed_func::<(u64, u64), ()>(&mut store, &format!("{name} {length}")).unwrap();
                    let found =
                        run.call(&mut store, (to as u64, from as u64)).map_err(|it| *it.downcast_ref().unwrap());
                    assert_eq!(found, outcome.ok_or(Trap::MemoryOutOfBounds), "{mode}: {name} {to} {from} {length}");
                    assert_eq!(memory.data(&store), expected, "{mode}: {name} {to} {from} {length}");
                }
            }
        }
    }
}
