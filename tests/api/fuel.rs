//! The fuel that bulk operations cost.

use patchpoint::{Engine, Instance, Store, StoreLimits, StoreLimitsBuilder, Trap};
use patchpoint_tests::Mode;

use crate::instantiate;

/// Each leaves nothing on the stack. `N` stands for its length, and what it works on has room for 300 at most.
const OPERATIONS: [&str; 19] = [
    "(memory.fill (i32.const 65236) (i32.const 7) N)",
    "(memory.copy (i32.const 65236) (i32.const 0) N)",
    "(memory.copy (i32.const 0) (i32.const 65236) N)",
    "(memory.fill $bytes (i32.const 0) (i32.const 7) N)",
    "(memory.copy $bytes 0 (i32.const 0) (i32.const 0) N)",
    "(memory.init $data (i32.const 0) (i32.const 0) N)",
    "(table.fill (i32.const 0) (ref.func $f) N)",
    "(table.copy (i32.const 0) (i32.const 0) N)",
    "(table.init $functions (i32.const 0) (i32.const 0) N)",
    "(array.fill $numbers (global.get $numbers) (i32.const 0) (i32.const 7) N)",
    "(array.copy $numbers $numbers (global.get $numbers) (i32.const 0) (global.get $numbers) (i32.const 0) N)",
    "(array.init_data $numbers $data (global.get $numbers) (i32.const 0) (i32.const 0) N)",
    "(array.init_elem $references $functions (global.get $references) (i32.const 0) (i32.const 0) N)",
    "(drop (array.new_data $numbers $data (i32.const 0) N))",
    "(drop (array.new_elem $references $functions (i32.const 0) N))",
    "(drop (array.new $numbers (i32.const 7) N))",
    "(drop (array.new_default $numbers N))",
    "(drop (memory.grow $growing N))",
    "(drop (table.grow $growing (ref.null func) N))",
];

/// The operations before this one trap if they are too long.
const FIRST_UNBOUNDED: usize = 15;

/// Nothing, what the optimizer writes out for arrays and for memories, and what it leaves to the runtime.
const LENGTHS: [u32; 5] = [0, 3, 100, 300, 301];

const PLENTY: u64 = 1 << 20;

/// Exports `"{operation} {length}"`, whose length is a constant, and `"{operation}"`, which takes it as its parameter.
fn module() -> String {
    let mut functions = String::new();
    for (index, operation) in OPERATIONS.iter().enumerate() {
        let constants = LENGTHS.map(|length| (format!("{index} {length}"), format!("(i32.const {length})")));
        for (name, length) in constants.into_iter().chain([(index.to_string(), "(local.get 0)".into())]) {
            functions += &format!(r#"(func (export "{name}") (param i32) {})"#, operation.replace('N', &length));
        }
    }
    format!(
        r#"(module
            (type $numbers (array (mut i8))) (type $references (array (mut funcref)))
            (memory (export "memory") 1) (memory $bytes 300 (pagesize 1)) (memory $growing (export "growing") 0 5000)
            (table 300 funcref) (table $growing (export "table") 0 5000 funcref)
            (global $numbers (ref $numbers) (array.new_default $numbers (i32.const 300)))
            (global $references (ref $references) (array.new_default $references (i32.const 300)))
            (data $data "{}") (elem $functions func {}) (func $f) {functions})"#,
        "x".repeat(300),
        "$f ".repeat(300)
    )
}

fn start(mode: &Mode) -> (Store<StoreLimits>, Instance) {
    let mut store = Store::new(&Engine::new(mode.config().consume_fuel(true)).unwrap(), StoreLimits::default());
    store.limiter(|limits| limits);
    let instance = instantiate(&mut store, &module(), &[]);
    (store, instance)
}

/// How a call with this much fuel ends, and how much it uses.
fn run(store: &mut Store<StoreLimits>, instance: Instance, name: &str, length: u32, fuel: u64) -> (Option<Trap>, u64) {
    store.set_fuel(fuel).unwrap();
    let outcome = instance.get_typed_func::<u32, ()>(&mut *store, name).unwrap().call(&mut *store, length);
    (outcome.err().map(|error| *error.downcast_ref().unwrap()), fuel - store.get_fuel().unwrap())
}

#[test]
fn each_byte_page_or_element_costs_one_unit_in_every_mode() {
    for mode in Mode::main() {
        let (mut store, instance) = start(&mode);
        for (index, operation) in OPERATIONS.iter().enumerate() {
            let instructions = operation.matches(['(', 'N']).count() as u64 + 1;
            for length in LENGTHS {
                for name in [index.to_string(), format!("{index} {length}")] {
                    let context = format!("{mode}: {operation} as {name:?}, of {length}");
                    let (trap, used) = run(&mut store, instance, &name, length, PLENTY);
                    if length > 300 && index < FIRST_UNBOUNDED {
                        // Its trap is the same however little fuel is left.
                        assert!(trap.is_some_and(|trap| trap.to_string().contains("out of bounds")), "{context}");
                        assert_eq!(run(&mut store, instance, &name, length, instructions).0, trap, "{context}");
                        assert_eq!(used, instructions, "{context}");
                        continue;
                    }
                    assert_eq!((trap, used), (None, instructions + u64::from(length)), "{context}");
                    assert_eq!(run(&mut store, instance, &name, length, used), (None, used), "{context}");
                    let short = run(&mut store, instance, &name, length, used - 1);
                    assert_eq!(short, (Some(Trap::OutOfFuel), used - 1), "{context}");
                }
            }
        }
    }
}

#[test]
fn work_that_cannot_be_paid_for_is_not_begun() {
    for mode in Mode::main() {
        let (mut store, instance) = start(&mode);
        for name in ["0", "0 100", "17", "18"] {
            assert_eq!(run(&mut store, instance, name, 100, 50).0, Some(Trap::OutOfFuel), "{mode}");
        }
        assert!(instance.get_memory(&mut store, "memory").unwrap().data(&store).iter().all(|&byte| byte == 0));
        assert_eq!(instance.get_memory(&mut store, "growing").unwrap().size(&store), 0);
        assert_eq!(instance.get_table(&mut store, "table").unwrap().size(&store), 0);
    }
}

#[test]
fn growth_that_is_refused_costs_only_its_instructions() {
    for mode in Mode::main() {
        let (mut store, instance) = start(&mode);
        *store.data_mut() = StoreLimitsBuilder::new().memory_size(0).table_elements(0).build();
        for (name, instructions) in [("17", 4), ("18", 5)] {
            for (length, fuel) in [(u32::MAX, 10), (5001, 10), (100, PLENTY)] {
                assert_eq!(run(&mut store, instance, name, length, fuel), (None, instructions), "{mode}");
            }
        }
    }
}
