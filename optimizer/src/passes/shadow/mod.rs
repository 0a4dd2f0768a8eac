//! The slots of a shadow frame as indirect variables.
//!
//! C and its like keep a variable whose address is taken, and every variable of a debug build, in a *shadow frame*: some bytes of
//! linear memory at constant offsets from one base.
//!
//! # The algorithm
//!
//! | step | does |
//! | --- | --- |
//! | [`frame`] | finds the base and its slots by their shape, and says what each instruction means for them |
//! | [`plan`] | finds the loads whose slot is *held* in a variable on every way there, and what it takes to keep that so |
//! | [`runs`] | finds the stores that seem to go through one pointer, so that they come to share a guard |
//! | [`report`] | says why the other loads stay, for `vm explain` |
//! | this file | makes those loads copies, and asks for SSA, which gives the variables their phis |
//!
//! # Why it is right
//!
//! Every store stays, so memory is always as in tier 0, for a trap, an exit, or a program that reads a dead frame. Where a slot is
//! held, its variable equals its bytes:
//!
//! - A load of the slot, or a store of just the slot, sets the variable.
//! - A store that is known to overlap it in any other way ends that, and so does a call or a bulk operation.
//! - A store through another pointer is followed by a *guard*. Unless its address lies above the whole frame, the slots are loaded again.
//!
//! A load that goes, or that is added, cannot trap: an access from the same base has reached as far, and memory never shrinks.
//!
//! # An example
//!
//! ```text
//! store fp[8], 0                     store fp[8], 0;  i = 0
//! loop:                              loop:
//!   store (load fp[8]), 7              store i, 7;  if (i <= fp + 11) i = load fp[8]
//!   store fp[8], load fp[8] + 4        store fp[8], i + 4;  i = i + 4
//! ```
//!
//! Needs SSA. Changes edges, and asks for SSA to be built again.

mod frame;
mod plan;
mod report;
mod runs;
mod slots;

use self::frame::Frame;
use self::plan::{Edit, Plan};
use self::runs::Run;
use self::slots::Slots;
use super::{Context, Outcome};
use crate::ir::{Block, Function, IdVec, Inst, Op, Position, Value, ValueFlags};
use crate::job::{Budget, Error, Target};
use crate::wasm::{BinaryOp, Type};

/// The chance that a guard loads the slots again. The heap and the frames of callers lie above a frame.
const HITS: f32 = 0.01;

pub(super) fn run(function: &mut Function, context: &Context) -> Result<Outcome, Error> {
    // Another round costs half as much again as the compilation, which bytecode that will soon be replaced does not earn back.
    if context.job.target == (Target::Bytecode { profiling: true }) {
        return Ok(Outcome::SAME_EDGES);
    }
    let Some((frame, frequencies)) = frame::find(function) else { return Ok(Outcome::SAME_EDGES) };
    let mut allowance = context.job.budget.allowance(function, "shadow frames");
    let plan = plan::make(function, &frame, &frequencies, &mut allowance);
    if context.job.observer.is_some() {
        function.frame_slots = report::describe(function, &frame, &frequencies, plan.as_ref());
    }
    let Some(plan) = plan else { return Ok(Outcome::SAME_EDGES) };
    context.job.spend(Budget::PART * plan.additions)?;
    context.add_indirect(plan.promoted.count() as u32);
    context.ask_for_ssa();
    let blocks = function.blocks.len();
    Rewriter::new(function, &frame).apply(&plan);
    Ok(Outcome::changed(function.blocks.len() - blocks))
}

struct Rewriter<'r, 'a> {
    function: &'r mut Function<'a>,
    frame: &'r Frame,
    variables: Vec<Value>,
    is_free: IdVec<Value, bool>,
    /// A free copy of the base, and the last address of the slots that have guards.
    base: Value,
    last: Value,
}

impl<'r, 'a> Rewriter<'r, 'a> {
    fn new(function: &'r mut Function<'a>, frame: &'r Frame) -> Self {
        let variables = frame.slots.iter().map(|slot| function.values.variable(slot.load.ty(), None)).collect();
        let [base, last] = [(); 2].map(|()| function.values.temporary(Type::I32));
        Self { is_free: runs::free_values(function, frame.base), function, frame, variables, base, last }
    }

    fn apply(&mut self, plan: &Plan) {
        for &(edge, slots) in &plan.reloads {
            let only_jumps = self.function.blocks[edge.block].terminator().op == Op::Jump;
            let block = if only_jumps { edge.block } else { self.function.split_edge(edge) };
            self.reload(block, slots);
        }
        for (block, edits) in plan.edits.entries().filter(|(_, edits)| !edits.is_empty()) {
            self.edit(block, edits, plan);
        }
    }

    /// A block with guards becomes a chain of blocks, whose last has its successors.
    fn edit(&mut self, block: Block, edits: &[(usize, Edit)], plan: &Plan) {
        let runs = runs::find(self.function, self.frame.base, &self.is_free, block, edits);
        let (mut current, mut edits, mut runs) = (block, edits.iter().peekable(), runs.into_iter().peekable());
        let successors =
            std::mem::replace(&mut self.function.blocks[block].succs, bumpalo::vec![in self.function.arena]);
        // While a run lasts: the block that takes it after a hit, and its end.
        let mut detour: Option<(Block, Run)> = None;
        for (index, mut inst) in self.function.take_insts(block).into_iter().enumerate() {
            if let Some((hit, _)) = detour {
                inst.dest.into_iter().for_each(|dest| self.function.values[dest].flags |= ValueFlags::NO_SSA);
                let copy = self.function.inst(inst.op, inst.dest, inst.args, inst.position);
                self.function.blocks[hit].insts.push(copy);
            }
            let edit = edits.next_if(|&&(at, _)| at == index).map(|&(_, edit)| edit);
            let (address, value) = (inst.args.first().copied(), inst.dest.or(inst.args.last().copied()));
            if let Some(Edit::Replace(slot)) = edit {
                inst.rewrite(Op::Copy, &[self.variables[slot]], self.function.arena);
            }
            self.function.blocks[current].insts.push(inst);
            match edit {
                None | Some(Edit::Replace(_)) => {}
                Some(Edit::Keep(slot)) => self.push(current, Op::Copy, self.variables[slot], value.as_slice()),
                Some(Edit::Start) => self.start(current, plan),
                Some(Edit::Guard(slots)) => {
                    let (hit, next) = self.guard(current, address.expect("a store has an address"));
                    current = next;
                    match runs.next_if(|run| run.first == index) {
                        Some(run) => detour = Some((hit, run)),
                        None => self.rejoin(hit, slots, next),
                    }
                    if let Some((hit, _)) = detour.take_if(|(_, run)| run.last == index) {
                        self.rejoin(hit, slots, next);
                    }
                }
            }
        }
        successors.iter().for_each(|to| self.function.blocks[to.block].preds[to.index as usize].block = current);
        self.function.blocks[current].succs = successors;
    }

    /// The last address is the highest of all if the sum wraps, as it may where the top slot has not been touched.
    fn start(&mut self, block: Block, plan: &Plan) {
        self.push(block, Op::Copy, self.base, &[self.frame.base]);
        let Some(top) = plan.guarded.last() else { return };
        let [sum, wraps] = [(); 2].map(|()| self.function.values.temporary(Type::I32));
        let [reach, highest] =
            [self.frame.slots[top].end() - 1, u32::MAX].map(|it| self.function.values.constant(Type::I32, it.into()));
        if plan.reached.contains(top) {
            return self.push(block, Op::Binary(BinaryOp::I32Add), self.last, &[self.base, reach]);
        }
        self.push(block, Op::Binary(BinaryOp::I32Add), sum, &[self.base, reach]);
        self.push(block, Op::Binary(BinaryOp::I32LtU), wraps, &[sum, self.base]);
        self.push(block, Op::Select, self.last, &[highest, sum, wraps]);
    }

    /// Ends a block with a guard, and gives the blocks for a hit and for a miss. An access's offset only adds to its address.
    fn guard(&mut self, block: Block, address: Value) -> (Block, Block) {
        let [hit, next] = [(); 2].map(|()| self.function.add_block(self.function.blocks[block].rank));
        let may_hit = self.function.values.temporary(Type::I32);
        self.push(block, Op::Binary(BinaryOp::I32LeU), may_hit, &[address, self.last]);
        let branch = self.function.inst(Op::Branch { flipped: false }, None, &[may_hit], Position::default());
        self.function.blocks[block].insts.push(branch);
        self.function.add_edge(block, hit, HITS);
        self.function.add_edge(block, next, 1.0 - HITS);
        (hit, next)
    }

    fn rejoin(&mut self, hit: Block, slots: Slots, next: Block) {
        self.function.end_with_jump(hit, next, Position::default());
        self.reload(hit, slots);
    }

    /// Loads slots just before a block's terminator.
    fn reload(&mut self, block: Block, slots: Slots) {
        for slot in slots {
            let op = Op::Load(self.frame.slots[slot].load, self.frame.slots[slot].offset);
            let load = self.inst(op, self.variables[slot], &[self.base]);
            self.function.blocks[block].append(load);
        }
    }

    fn push(&mut self, block: Block, op: Op, dest: Value, args: &[Value]) {
        let inst = self.inst(op, dest, args);
        self.function.blocks[block].insts.push(inst);
    }

    fn inst(&self, op: Op, dest: Value, args: &[Value]) -> Inst<'a> {
        self.function.inst(op, Some(dest), args, Position::default())
    }
}
