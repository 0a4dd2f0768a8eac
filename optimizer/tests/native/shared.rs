//! In a shared memory each load is one read, where in another it may be several.

use iced_x86::{OpKind, Register};
use patchpoint_optimizer::isa::x64;
use patchpoint_optimizer::layout::Layout;
use patchpoint_optimizer::wasm::MemoryInfo;
use patchpoint_optimizer::{EnteredAt, Target};

use crate::program::Module;
use crate::{checked, listing};

/// How many bytes the instructions of a function read from the memory, if that is not shared and if it is.
fn bytes_read(function: &str) -> [usize; 2] {
    [false, true].map(|is_shared| {
        let mut module = Module::from_text(&format!("(module (memory 1) {function})"));
        module.info.memories =
            vec![MemoryInfo { is_64: false, has_byte_pages: false, is_shared, least_bytes: 1 << 16 }];
        let options = checked();
        let (code, _) =
            x64::compile(&module.job(0, EnteredAt::Call, Target::Native, &options), &Layout::default()).unwrap();
        let reads = listing(&code)
            .into_iter()
            .filter(|it| it.memory_base() == Register::R14 && it.op0_kind() != OpKind::Memory);
        reads.map(|read| read.memory_size().size()).sum()
    })
}

#[test]
fn a_short_copy_has_no_pieces_that_overlap() {
    assert_eq!(bytes_read("(func (param i32 i32) (memory.copy (local.get 0) (local.get 1) (i32.const 28)))"), [32, 28]);
}

#[test]
fn a_load_with_another_reader_is_not_packed() {
    let function = "(func (param i32 i32) (result f64) (local f64 f64)
        (local.set 2 (f64.load (local.get 0))) (local.set 3 (f64.sqrt (f64.load offset=8 (local.get 0))))
        (f64.store offset=8 (local.get 1) (local.get 3)) (f64.store (local.get 1) (f64.sqrt (local.get 2))) (local.get 2))";
    assert_eq!(bytes_read(function), [24, 16]);
}

fn counted_loop(body: &str) -> String {
    format!(
        "(func (param $i i32) (param $end i32) (block $done (loop $again {body}
           (br_if $again (i32.lt_u (local.tee $i (i32.add (local.get $i) (i32.const 4))) (local.get $end))))))"
    )
}

#[test]
fn a_vector_operation_of_several_instructions_reads_its_operands_once() {
    let [minimum, sum] = ["min", "add"].map(|op| {
        let operands = "(f32.load offset=1000 (local.get $i)) (f32.load offset=2000 (local.get $i))";
        bytes_read(&counted_loop(&format!("(f32.store (local.get $i) (f32.{op} {operands}))")))
    });
    assert!(minimum[0] > sum[0] && minimum[1] == sum[1] && sum[1] == sum[0], "{minimum:?} {sum:?}");
}

#[test]
fn a_search_that_also_copies_stays_a_plain_loop() {
    let body = "(br_if $done (i32.eqz (i32.load8_u (local.get $i)))) (i32.store8 offset=4000 (local.get $i) (i32.load8_u (local.get $i)))";
    let [unshared, shared] = bytes_read(&counted_loop(body).replace("(i32.const 4)", "(i32.const 1)"));
    assert!(unshared > 32 && shared == 1, "{unshared} {shared}");
}
