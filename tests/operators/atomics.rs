//! Each atomic instruction, on each kind of memory, against a model in Rust.

use std::fmt::Write;

use patchpoint::{Instance, Module, Store, Trap};
use patchpoint_tests::Mode;

/// The memories of a module, the last of which is tested; the type of its addresses; and its length.
const MEMORIES: [(&str, &str, u64); 8] = [
    ("(memory $m 1)", "i32", 65536),
    ("(memory $m i64 1)", "i64", 65536),
    ("(memory 1) (memory $m 2)", "i32", 131072),
    ("(memory $m 1003 (pagesize 1))", "i32", 1003),
    ("(memory $m 1 2 shared)", "i32", 65536),
    ("(memory $m i64 1 2 shared)", "i64", 65536),
    ("(memory 1) (memory $m 2 2 shared)", "i32", 131072),
    ("(memory $m 1003 2000 shared (pagesize 1))", "i32", 1003),
];

const KINDS: [&str; 9] = ["load", "store", "add", "sub", "and", "or", "xor", "xchg", "cmpxchg"];
const WIDTHS: [(&str, u64); 7] = [("i32", 1), ("i32", 2), ("i32", 4), ("i64", 1), ("i64", 2), ("i64", 4), ("i64", 8)];

/// It is odd, so that the alignment of the address alone tells nothing.
const OFFSET: u64 = 3;

/// What the eight bytes at [`PLACE`] hold before each instruction, and what a `cmpxchg` may write.
const OLD: u64 = 0x8899_aabb_ccdd_eeff;
const REPLACEMENT: u64 = 0x1122_3344_5566_7788;
const PLACE: u64 = 64;

fn name(kind: &str, ty: &str, width: u64) -> String {
    let is_narrow = width < if ty == "i32" { 4 } else { 8 };
    let (bits, suffix) = if is_narrow { ((8 * width).to_string(), "_u") } else { (String::new(), "") };
    match kind {
        "load" => format!("{ty}.atomic.load{bits}{suffix}"),
        "store" => format!("{ty}.atomic.store{bits}"),
        _ => format!("{ty}.atomic.rmw{bits}.{kind}{suffix}"),
    }
}

/// A function of an address and an operand that gives the result and the bytes at [`PLACE`]. The plain store before the
/// instruction must reach it, and must not be forwarded past it to the plain load. A second function drops the result.
fn function(kind: &str, ty: &str, width: u64, address_type: &str) -> String {
    let narrow = |ty: &str, value: &str| if ty == "i32" { format!("(i32.wrap_i64 {value})") } else { value.into() };
    let (name, place) = (name(kind, ty, width), format!("({address_type}.const {PLACE})"));
    let mut operands = narrow(address_type, "(local.get 0)");
    if kind != "load" {
        operands += &narrow(ty, "(local.get 1)");
    }
    if kind == "cmpxchg" {
        operands += &narrow(ty, &format!("(i64.const {REPLACEMENT})"));
    }
    let result = match (kind, ty) {
        ("store", _) => "(i64.const 0)",
        (_, "i32") => "(i64.extend_i32_u)",
        _ => "",
    };
    format!(
        r#"(func (export "{name}") (param i64 i64) (result i64 i64)
            (i64.store $m {place} (i64.const {OLD})) (atomic.fence)
            ({name} $m offset={OFFSET} {operands}) {result} (i64.load $m {place}))
        (func (export "unused {name}") (param i64 i64) (result i64)
            (i64.store $m {place} (i64.const {OLD}))
            ({name} $m offset={OFFSET} {operands}) {result} (drop) (i64.load $m {place}))"#
    )
}

fn model(kind: &str, width: u64, operand: u64) -> (u64, u64) {
    let mask = u64::MAX >> (64 - 8 * width);
    let new = match kind {
        "add" => OLD.wrapping_add(operand),
        "sub" => OLD.wrapping_sub(operand),
        "and" => OLD & operand,
        "or" => OLD | operand,
        "xor" => OLD ^ operand,
        "store" | "xchg" => operand,
        "cmpxchg" if (OLD ^ operand) & mask == 0 => REPLACEMENT,
        _ => OLD,
    };
    (if kind == "store" { 0 } else { OLD & mask }, OLD & !mask | new & mask)
}

#[test]
fn every_atomic_agrees_with_its_model() {
    let instructions = || KINDS.into_iter().flat_map(|kind| WIDTHS.map(|(ty, width)| (kind, ty, width)));
    for (memories, address_type, length) in MEMORIES {
        let mut text = String::from(memories);
        instructions().for_each(|(kind, ty, width)| text += &function(kind, ty, width, address_type));
        for mode in Mode::main() {
            let mut store = Store::new(&mode.engine(), ());
            let module = Module::new(store.engine(), &text).unwrap();
            let instance = Instance::new(&mut store, &module, &[]).unwrap();
            for (kind, ty, width) in instructions() {
                let name = name(kind, ty, width);
                let function = instance.get_typed_func::<(u64, u64), (u64, u64)>(&mut store, &name).unwrap();
                let unused = instance.get_typed_func::<(u64, u64), u64>(&mut store, &format!("unused {name}")).unwrap();
                for operand in [0x1ff, OLD] {
                    let left = unused.call(&mut store, (PLACE - OFFSET, operand)).unwrap();
                    assert_eq!(left, model(kind, width, operand).1, "{name} in {memories}, {mode}");
                }
                let mut run = |address: u64, operand| {
                    let outcome = function.call(&mut store, (address.wrapping_sub(OFFSET), operand));
                    outcome.map_err(|error| *error.downcast_ref::<Trap>().unwrap())
                };
                let context = format!("{name} in {memories}, {mode}");
                for operand in [0, 1, 0xff, 0x1ff, 0xeeff, 0xccdd_eeff, OLD, OLD ^ 1 << 63, u64::MAX] {
                    assert_eq!(run(PLACE, operand), Ok(model(kind, width, operand)), "{operand:#x}: {context}");
                }
                let end = length / width * width;
                assert!(run(end - width, 0).is_ok(), "{context}");
                // The address of the second is the greatest but two, so that the offset carries out of its type.
                for outside in [end, 0] {
                    assert_eq!(run(outside, 0), Err(Trap::MemoryOutOfBounds), "{context}");
                }
                for unaligned in (1..width).flat_map(|excess| [PLACE + excess, end + excess]) {
                    assert_eq!(run(unaligned, 0), Err(Trap::HeapMisaligned), "{context}");
                }
            }
        }
    }
}

#[test]
fn alone_nobody_is_notified_and_a_wait_times_out_or_traps() {
    for ((memories, ty, length), mode) in
        MEMORIES.into_iter().flat_map(|it| Mode::main().into_iter().map(move |mode| (it, mode)))
    {
        let mut text = String::from(memories);
        let waited =
            |result| if memories.contains("shared") { Ok(result) } else { Err(Trap::AtomicWaitNonSharedMemory) };
        let cases = [
            ("notify", "(i32.const 1)", Ok(0)),
            ("wait32", "(i32.const 0) (i64.const 1000)", waited(2)),
            ("wait64", "(i64.const 0x100000000) (i64.const -1)", waited(1)),
        ];
        let mut expected = Vec::new();
        for (name, operands, inside) in cases {
            let outside = length.next_multiple_of(8);
            for (address, outcome) in
                [(8, inside), (9, Err(Trap::HeapMisaligned)), (outside, Err(Trap::MemoryOutOfBounds))]
            {
                let instruction = format!("(memory.atomic.{name} $m ({ty}.const {address}) {operands})");
                write!(text, r#"(func (export "{instruction}") (result i32) {instruction})"#).unwrap();
                expected.push((instruction, outcome));
            }
        }
        let mut store = Store::new(&mode.engine(), ());
        let module = Module::new(store.engine(), &text).unwrap();
        let instance = Instance::new(&mut store, &module, &[]).unwrap();
        for (name, outcome) in expected {
            let result = instance.get_typed_func::<(), u32>(&mut store, &name).unwrap().call(&mut store, ());
            assert_eq!(result.map_err(|error| *error.downcast_ref().unwrap()), outcome, "{name} in {memories}, {mode}");
        }
    }
}
