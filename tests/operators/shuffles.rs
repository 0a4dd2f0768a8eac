//! The shuffles that are one instruction, and those that differ from them in one index, against their definition.

use std::fmt::Write;

use patchpoint::{Instance, Module, Store};
use patchpoint_tests::Mode;

fn patterns() -> Vec<[usize; 16]> {
    let mut patterns = Vec::new();
    for (width, start) in [1, 2, 4, 8].into_iter().flat_map(|width| [(width, 0), (width, 8)]) {
        let lanes = (start..start + 8).step_by(width).flat_map(|lane| [lane, lane + 16]);
        patterns.push(lanes.flat_map(|lane| lane..lane + width).collect::<Vec<_>>().try_into().unwrap());
    }
    for bits in (1..256).step_by(13) {
        patterns.push(std::array::from_fn(|at| if bits >> (at / 2) & 1 == 1 { at + 16 } else { at }));
        patterns.push(std::array::from_fn(|at| [0, 0, 16, 16][at / 4] + (bits >> (at / 4 * 2)) % 4 * 4 + at % 4));
    }
    patterns.extend((0..=16).map(|skipped| std::array::from_fn(|at| at + skipped)));
    let mut random = fastrand::Rng::with_seed(1);
    let variants = |exact: [usize; 16]| {
        let mut near = exact;
        near[random.usize(..16)] ^= 1 << random.usize(..5);
        [exact, exact.map(|index| index ^ 16), near]
    };
    patterns.into_iter().flat_map(variants).collect()
}

#[test]
fn each_byte_comes_from_its_index() {
    let (patterns, mut body) = (patterns(), String::new());
    for (place, pattern) in (32..).step_by(16).zip(&patterns) {
        let indices = pattern.map(|index| index.to_string()).join(" ");
        write!(body, "(v128.store (i32.const {place}) (i8x16.shuffle {indices} (local.get 0) (local.get 1)))").unwrap();
    }
    let text = format!(
        r#"(module (memory (export "memory") 1) (func (export "run") (local v128 v128)
            (local.set 0 (v128.load (i32.const 0))) (local.set 1 (v128.load (i32.const 16))) {body}))"#
    );
    for mode in Mode::tiers() {
        let engine = mode.engine();
        let mut store = Store::new(&engine, ());
        let instance = Instance::new(&mut store, &Module::new(&engine, &text).unwrap(), &[]).unwrap();
        let memory = instance.get_memory(&mut store, "memory").unwrap();
        memory.write(&mut store, 0, &(0..32).collect::<Vec<u8>>()).unwrap();
        instance.get_typed_func::<(), ()>(&mut store, "run").unwrap().call(&mut store, ()).unwrap();
        for (found, pattern) in memory.data(&store)[32..].chunks(16).zip(&patterns) {
            assert_eq!(found, pattern.map(|index| index as u8), "{mode}");
        }
    }
}
