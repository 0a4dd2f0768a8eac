//! Entering a function at a loop header, and leaving it there.

use std::ops::Range;

use hashbrown::HashMap;

use crate::analysis::{Batch, Liveness, members};
use crate::ir::{Block, BlockData, Edge, EnteredAt, Function, IdVec, Op, Patchpoint, Value};
use crate::job::Budget;

/// Peeling copies at most about this many instructions.
const MOST_PEELED: usize = 2000;

/// The loop at which a function is entered.
pub(super) struct Root {
    pub header: Block,
    /// The variables on the operand stack there.
    pub operands: Vec<Value>,
    /// The header and the ranks of that loop, then of each loop around it.
    pub loops: Vec<(Block, Range<u32>)>,
}

/// Peels the loops around the root: the rest of their current turn runs in copies, after which each is entered by its
/// header again. Otherwise the root would dominate them all, and they would look like one loop.
pub(super) fn enter_at(function: &mut Function, root: &Root) {
    let mut cost = 0;
    let affordable = |(_, ranks): &&(Block, Range<u32>)| {
        let blocks = function.blocks.iter().filter(|block| ranks.contains(&block.rank));
        cost += blocks.map(|block| block.insts.len()).sum::<usize>();
        cost <= MOST_PEELED
    };
    let around = &root.loops[1..];
    let loops = &around[..around.iter().take_while(affordable).count()];

    // A block is copied once for each level that reaches it: the level is the innermost of `loops` whose header has not
    // been passed or left behind. Past the last level come the original blocks.
    let mut copies = HashMap::new();
    let mut temporaries = HashMap::new();
    let mut edges = vec![(Edge { block: Block::ENTRY, index: 0 }, 0)];
    while let Some((edge, mut level)) = edges.pop() {
        let target = function.blocks[edge.block].succs[edge.index as usize].block;
        let rank = function.blocks[target].rank;
        while loops.get(level).is_some_and(|(header, ranks)| *header == target || !ranks.contains(&rank)) {
            level += 1;
        }
        if level == loops.len() {
            continue;
        }
        let copy = *copies.entry((target, level)).or_insert_with(|| {
            let copy = copy_block(function, target, |function, value| {
                let ty = function.values[value].ty;
                *temporaries.entry((value, level)).or_insert_with(|| function.values.temporary(ty))
            });
            let count = function.blocks[copy].succs.len() as u32;
            edges.extend((0..count).map(|index| (Edge { block: copy, index }, level)));
            copy
        });
        function.redirect_edge(edge, copy);
    }
}

/// A block like `original`, with the same successors and with its temporaries renamed.
fn copy_block(
    function: &mut Function,
    original: Block,
    mut rename: impl FnMut(&mut Function, Value) -> Value,
) -> Block {
    let copy = function.add_block(function.blocks[original].rank);
    function.blocks[copy].is_landing = function.blocks[original].is_landing;
    for index in 0..function.blocks[original].insts.len() {
        let inst = &function.blocks[original].insts[index];
        let mut inst = function.inst(inst.op, inst.dest, inst.args, inst.position);
        for value in inst.args.iter_mut().chain(&mut inst.dest) {
            if function.values[*value].flags.is_empty() {
                *value = rename(function, *value);
            }
        }
        inst.op = function.duplicate_table(inst.op);
        function.blocks[copy].insts.push(inst);
    }
    for index in 0..function.blocks[original].succs.len() {
        let successor = function.blocks[original].succs[index];
        function.add_edge(copy, successor.block, successor.probability);
    }
    copy
}

/// Makes each patchpoint read every variable that is live there, before any pass has changed what that is.
pub(super) fn attach_state(function: &mut Function, budget: &Budget) {
    let states = live_states(function, budget).unwrap_or_else(|| root_states(function));
    for block in function.blocks.iter_mut() {
        if let Op::Patchpoint(index) = block.insts[0].op {
            let state = &states[index as usize];
            block.insts[0].args = function.arena.alloc_slice_copy(state);
            function.patchpoints[index as usize].slots =
                state.iter().filter_map(|&variable| function.values[variable].slot).collect();
        }
    }
}

/// The state of each patchpoint, unless they are too large for an allowance.
fn live_states(function: &Function, budget: &Budget) -> Option<Vec<Vec<Value>>> {
    let liveness = Liveness::new(function, |value| function.values.is_variable(value));
    let patchpoint = |data: &BlockData| if let Op::Patchpoint(index) = data.insts[0].op { Some(index) } else { None };
    let leading: IdVec<Block, _> = function.blocks.iter().map(patchpoint).collect();
    let variables: Vec<Value> = function.values.ids().filter(|&value| liveness.crosses_blocks(value)).collect();
    let (mut batch, mut allowance) = (Batch::new(function), budget.allowance(function, "patchpoints"));
    let mut states = vec![Vec::new(); function.patchpoints.len()];
    for variables in variables.chunks(Batch::SIZE) {
        batch.solve(function, &liveness, variables, &mut allowance).then_some(())?;
        for (&block, index) in batch.live_in.blocks().iter().filter_map(|block| Some((block, leading[*block]?))) {
            let live = batch.live_in[block];
            allowance.take(8 * live.count_ones() as usize).then_some(())?;
            states[index as usize].extend(members(live).map(|position| variables[position]));
        }
    }
    Some(states)
}

/// Leaves only the loop where the code is entered with a state, which is all that the entry assigns. The others just count.
fn root_states(function: &mut Function) -> Vec<Vec<Value>> {
    let assigned = function.blocks[Block::ENTRY].insts.iter().filter_map(|inst| inst.dest);
    let variables: Vec<Value> = assigned.filter(|&value| function.values.is_variable(value)).collect();
    let state = |patchpoint: &mut Patchpoint| {
        if function.entry == EnteredAt::Patchpoint(patchpoint.offset) {
            return variables.clone();
        }
        patchpoint.offset = Patchpoint::ONLY_COUNTS;
        Vec::new()
    };
    function.patchpoints.iter_mut().map(state).collect()
}
