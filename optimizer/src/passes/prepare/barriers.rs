//! Puts a barrier after each write of a reference into an object, so that a minor collection finds it.
//!
//! Selection needs that. What can be switched off is that a barrier is left out where the collector cannot need it:
//!
//! - The value is null, an `i31` or a function, none of which is in the heap.
//! - The object was made in the same block, and no collection can have started since. It is young, so a minor collection that
//!   reaches it follows all its fields.
//! - The object is a struct that has had a barrier in that stretch. One card stands for all of a struct.

use bumpalo::collections::Vec as ArenaVec;

use super::Preparation;
use crate::ir::{Effects, Function, Inst, Op};
use crate::passes::BARRIERS;
use crate::wasm::{BuiltinKind, Field, Storage, UnaryOp};

pub fn run(function: &mut Function, Preparation { job, .. }: &Preparation) {
    let writes_reference = |inst: &Inst| matches!(inst.op, Op::Write(Field { storage: Storage::Ref, .. }));
    if !function.blocks.iter().any(|block| block.insts.iter().any(writes_reference)) {
        return;
    }
    let (drops, mut is_outside) = (BARRIERS.is_on(job.options), function.values.table(false));
    for inst in function.blocks.iter().flat_map(|block| &block.insts) {
        if let Some(dest) = inst.dest.filter(|&dest| !function.values.is_variable(dest)) {
            is_outside[dest] = inst.op == Op::Unary(UnaryOp::RefFromBits) || is_builtin(inst, BuiltinKind::RefFunc);
        }
    }
    // For each object, the last stretch between two collections in which it needed no further barrier.
    let (mut covered, mut stretch) = (function.values.table(0), 0);
    for block in function.blocks.ids() {
        if !function.blocks[block].insts.iter().any(writes_reference) {
            continue;
        }
        stretch += 1;
        for inst in std::mem::replace(&mut function.blocks[block].insts, ArenaVec::new_in(function.arena)) {
            let is_new = matches!(inst.op, Op::Allocate { .. }) || is_builtin(&inst, BuiltinKind::New);
            stretch += u32::from(is_new || matches!(inst.op, Op::Builtin(_)) || inst.op.effects() == Effects::all());
            // A variable that is assigned holds another object from here on.
            inst.dest.into_iter().for_each(|dest| covered[dest] = if is_new { stretch } else { 0 });
            let mut barrier = None;
            if let (Op::Write(field), Some((&value, place)), true) =
                (inst.op, inst.args.split_last(), writes_reference(&inst))
            {
                let is_needless =
                    function.values.is_constant(value) || is_outside[value] || covered[place[0]] == stretch;
                if !(drops && is_needless) {
                    covered[place[0]] = if field.is_element() { 0 } else { stretch };
                    barrier = Some(function.inst(Op::Barrier(field), None, place, inst.position));
                }
            }
            function.blocks[block].insts.extend(std::iter::once(inst).chain(barrier));
        }
    }
}

fn is_builtin(inst: &Inst, kind: BuiltinKind) -> bool {
    matches!(inst.op, Op::Builtin(builtin) if builtin.kind == kind)
}
