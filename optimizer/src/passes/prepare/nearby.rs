//! Folds `x + K` into the access that it is the address of.
//!
//! The sum wraps at 2³², and the processor's address arithmetic does not. Compilers count on that: `x` may be a negative index, and `K`
//! an array's address. But once `x` itself has been accessed it is within the memory, and then a sum with a small `K` can only wrap
//! from one end of a memory of nearly 4 GiB to the other. The folded access faults there, and the runtime repeats it at the right
//! address. So this is exact, and slow only for a program whose arrays straddle address 0.
//!
//! In the same way `x + L` is reached from `x + K`, if that has just been accessed.

use bumpalo::collections::Vec as ArenaVec;

use super::Preparation;
use crate::analysis::{Dominators, Scoped};
use crate::ir::{Function, IdVec, Inst, Op, Value};
use crate::layout::NEARBY;
use crate::wasm::BinaryOp;

/// A sum stands in for its root for this many instructions of its block, which is how much longer it may need a register.
const LONGEST_HELD: usize = 48;

/// The widest access.
const WIDEST: u32 = 16;

/// A value that is another plus a constant.
#[derive(Clone, Copy)]
struct Sum {
    root: Value,
    shift: u32,
    /// Whether all its uses are as the address of an access with no offset, so that it may go.
    is_address: bool,
}

pub fn run(function: &mut Function, Preparation { processor, .. }: &Preparation) {
    let Some(sums) = processor.wraps_addresses.then(|| find_sums(function)).flatten() else { return };
    let dominators = Dominators::new(function);
    let mut is_accessed = Scoped::new(function.values.table(false));
    // For each root, the last sum that was accessed as it is, and the time until which that may be used.
    let (mut anchors, mut now, mut last_break) = (function.values.table(None::<(Value, usize)>), 0, 0);
    let (mut added, mut previous) = (Vec::new(), None);
    for &block in dominators.preorder() {
        is_accessed.enter(dominators.depth(block));
        for index in 0..function.blocks[block].insts.len() {
            let inst = &function.blocks[block].insts[index];
            now += 1;
            if matches!(inst.op, Op::Call(_) | Op::Builtin(_)) || inst.op.is_terminator() {
                (last_break, previous) = (now, None);
            }
            if offset(inst).is_none() {
                continue;
            }
            let (address, position) = (inst.args[0], inst.position);
            let near = sums[address].filter(|sum| sum.is_address).and_then(|Sum { root, shift, .. }| {
                let recent = anchors[root].filter(|&(_, time)| time > last_break && now - time <= LONGEST_HELD);
                let recent = recent.and_then(|(anchor, _)| Some((anchor, shift.wrapping_sub(sums[anchor]?.shift))));
                let mut ways = is_accessed[root].then_some((root, shift)).into_iter().chain(recent);
                ways.find(|&(_, distance)| distance.cast_signed().unsigned_abs() <= NEARBY - WIDEST)
            });
            let new = match (near, previous) {
                (None, _) => {
                    is_accessed.set(address, true);
                    sums[address].into_iter().for_each(|sum| anchors[sum.root] = Some((address, now)));
                    address
                }
                (Some((anchor, 0)), _) => anchor,
                // A load and the store after it keep one address, so that they can become one instruction.
                (Some(_), Some((old, new))) if old == address => new,
                (Some((anchor, distance)), _) => {
                    let new = function.values.temporary(function.values[address].ty);
                    added.push((
                        index,
                        function.inst(Op::Nearby(distance.cast_signed()), Some(new), &[anchor], position),
                    ));
                    previous = Some((address, new));
                    new
                }
            };
            function.blocks[block].insts[index].args[0] = new;
        }
        if !added.is_empty() {
            let insts = &mut function.blocks[block].insts;
            let old = std::mem::replace(insts, ArenaVec::with_capacity_in(insts.len() + added.len(), function.arena));
            let mut added = added.drain(..).peekable();
            for (index, inst) in old.into_iter().enumerate() {
                insts.extend(added.next_if(|(before, _)| *before == index).map(|(_, sum)| sum));
                insts.push(inst);
            }
        }
    }
}

/// The offset of an access, whose first argument is its address.
fn offset(inst: &Inst) -> Option<u32> {
    match inst.op {
        Op::Load(_, offset) | Op::Store(_, offset) | Op::VectorLoad(offset) | Op::VectorStore(offset) => Some(offset),
        _ => None,
    }
}

/// `None` if no sum is only an address.
fn find_sums(function: &Function) -> Option<IdVec<Value, Option<Sum>>> {
    let mut sums = function.values.table(None::<Sum>);
    for inst in function.blocks.iter().flat_map(|block| &block.insts) {
        for &arg in &inst.args[usize::from(offset(inst) == Some(0))..] {
            sums[arg].iter_mut().for_each(|sum| sum.is_address = false);
        }
        if let (Op::Binary(BinaryOp::I32Add), Some(dest), &[root, constant]) = (inst.op, inst.dest, &*inst.args) {
            sums[dest] = function.values.bits(constant).map(|bits| Sum { root, shift: bits as u32, is_address: true });
        }
    }
    for &arg in function.blocks.iter().flat_map(|block| &block.phis).flat_map(|phi| &phi.args) {
        sums[arg].iter_mut().for_each(|sum| sum.is_address = false);
    }
    sums.iter().flatten().any(|sum| sum.is_address).then_some(sums)
}
