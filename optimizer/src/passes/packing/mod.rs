//! Packs the float operations that end in stores to neighbouring places into one vector operation each.
//!
//! From two `f64` or four `f32` stores side by side, [`tree`] follows what they store for as long as all lanes do the same. Each lane
//! keeps its own operations in their order, so no result changes. [`accesses`] says which loads and stores may become one, so that every
//! trap stays where it was and finds the same in memory.
//!
//! ```text
//! x = load p[8];  y = load p[0]            v = v128.load p[0]
//! store q[8], x * k;  store q[0], y * k    v128.store q[0], v * splat(k)
//! ```
//!
//! For native code. Needs SSA. Keeps the edges.

mod accesses;
mod tree;

use self::accesses::Accesses;
use self::tree::Tree;
use super::{Context, Outcome};
use crate::analysis::Addresses;
use crate::ir::{Block, Function, Inst, Op};
use crate::job::Error;
use crate::wasm::{StoreOp, Type};

/// A pack must save this many instructions. A vector load waits for any separate stores before it, so one is not enough.
const LEAST_GAIN: i32 = 2;

/// The lanes of a pack are at most this many instructions from its first store.
const WINDOW: usize = 128;

pub(super) fn run(function: &mut Function, context: &Context) -> Result<Outcome, Error> {
    let has_stores =
        |&block: &Block| function.blocks[block].insts.iter().filter(|inst| float_store(inst).is_some()).count() > 1;
    let blocks: Vec<Block> = function.blocks.ids().filter(has_stores).collect();
    if blocks.is_empty() {
        return Ok(Outcome::SAME_EDGES);
    }
    let (mut uses, addresses) = (function.count_reads(), Addresses::new(function));
    let least_bytes = context.job.program.module().memories.first().map_or(0, |memory| memory.least_bytes);
    let mut allowance = context.job.budget.allowance(function, "packing");
    for block in blocks {
        let mut first = 0;
        while let Some(inst) = function.blocks[block].insts.get(first) {
            if float_store(inst).is_none() {
                first += 1;
                continue;
            }
            let insts = &function.blocks[block].insts;
            let window = first.saturating_sub(WINDOW)..insts.len().min(first + WINDOW);
            if !allowance.take(window.len() / 4) {
                return Ok(Outcome::SAME_EDGES);
            }
            let accesses = Accesses {
                insts: &insts[window.clone()],
                values: &function.values,
                addresses: &addresses,
                least_bytes,
                is_shared: context.job.program.module().is_shared(0),
            };
            let trees = accesses.stores_with(first - window.start).map(|stores| Tree::grow(&accesses, &uses, stores));
            match trees.filter(|tree| tree.gain >= LEAST_GAIN).max_by_key(|tree| tree.gain) {
                Some(tree) => first -= tree.apply(function, block, window.clone(), &mut uses, first - window.start),
                None => first += 1,
            }
        }
    }
    Ok(Outcome::SAME_EDGES)
}

/// The type and the offset of a store of a float.
fn float_store(inst: &Inst) -> Option<(Type, u32)> {
    match inst.op {
        Op::Store(op @ (StoreOp::F32Store | StoreOp::F64Store), offset) => Some((op.ty(), offset)),
        _ => None,
    }
}
