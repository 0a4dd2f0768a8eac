//! Lowering brings the IR into the form that selection expects, and so runs even when it is switched off.
//!
//! Afterwards a variable appears only in a `Copy` to or from an SSA value, which is a load or a store of its slot, so no
//! pattern can move a read of it past a write. No other copy is left, and a reference is an `i64`.
//!
//! What can be switched off is that conversions go too if they change no bit of a register. An `I32` and a small `I64` may
//! then stand for each other, so it is the operation, not the value, that says how wide an operand is.

use bumpalo::collections::Vec as ArenaVec;

use super::Preparation;
use crate::ir::{Block, Function, IdVec, Inst, Op, Position, Value, Values};
use crate::passes::LOWERING;
use crate::wasm::{BinaryOp, Type, UnaryOp};

pub fn run(function: &mut Function, Preparation { job, processor, .. }: &Preparation) {
    let drops_conversions = processor.zero_extends && LOWERING.is_on(job.options);
    function.is_lowered = true;
    let assigns_variable = |inst: &Inst| inst.dest.is_some_and(|dest| function.values.is_variable(dest));
    if function.blocks.iter().any(|block| block.insts.iter().any(assigns_variable)) {
        isolate_variables(function);
    }
    let mut aliases = function.values.table_with(|value, _| value);
    let values = &function.values;
    let mut is_narrow = values.table(false);
    for block in function.blocks.iter_mut() {
        block.phis.truncate(block.live_phis().count());
        block.retain_insts(|inst| {
            inst.args.iter_mut().for_each(|arg| *arg = aliases[*arg]);
            inst.op = on_integers(inst.op);
            if let Some(dest) = inst.dest {
                is_narrow[dest] = fits_32_bits(values, inst);
            }
            let (Some(dest), &[source]) = (inst.dest, &*inst.args) else { return true };
            let is_alias = match inst.op {
                Op::Copy => !values.is_variable(dest) && !values.is_variable(source),
                _ if !drops_conversions => false,
                Op::Unary(UnaryOp::I64ExtendI32U) => true,
                Op::Unary(UnaryOp::I32WrapI64) => values[source].ty == Type::I32 || is_narrow[source],
                _ => false,
            };
            if is_alias {
                aliases[dest] = source;
            }
            !is_alias
        });
    }
    for phi in function.blocks.iter_mut().flat_map(|block| block.phis.iter_mut()) {
        phi.args.iter_mut().for_each(|arg| *arg = aliases[*arg]);
    }
}

/// To the machine, a reference is an `i64`.
fn on_integers(op: Op) -> Op {
    match op {
        Op::Unary(UnaryOp::RefBits) => Op::Unary(UnaryOp::I32WrapI64),
        Op::Unary(UnaryOp::RefFromBits) => Op::Unary(UnaryOp::I64ExtendI32U),
        Op::Binary(BinaryOp::RefEq) => Op::Binary(BinaryOp::I64Eq),
        Op::Binary(BinaryOp::RefNe) => Op::Binary(BinaryOp::I64Ne),
        _ => op,
    }
}

/// Whether an instruction gives an `i64` whose upper half is zero.
fn fits_32_bits(values: &Values, inst: &Inst) -> bool {
    match inst.op {
        Op::Load(op, _) => !op.is_signed() && op.width() <= 4,
        Op::Unary(op) => matches!(op, UnaryOp::I64Clz | UnaryOp::I64Ctz | UnaryOp::I64Popcnt),
        Op::Binary(BinaryOp::I64ShrU) => values.bits(inst.args[1]).is_some_and(|count| count % 64 >= 32),
        Op::Binary(BinaryOp::I64And) => values.bits(inst.args[1]).is_some_and(|mask| mask >> 32 == 0),
        _ => false,
    }
}

fn isolate_variables(function: &mut Function) {
    let mentions_variable = |function: &Function, inst: &Inst| {
        inst.args.iter().chain(&inst.dest).any(|&value| function.values.is_variable(value))
    };
    let mut known = Known { copies: IdVec::default(), stretch: 0 };
    for block in function.blocks.ids() {
        load_phi_arguments(function, block);
    }
    for block in function.blocks.ids() {
        if !function.blocks[block].insts.iter().any(|inst| mentions_variable(function, inst)) {
            continue;
        }
        known.copies.resize(function.values.count(), None);
        known.stretch += 1;
        let old = std::mem::replace(&mut function.blocks[block].insts, ArenaVec::new_in(function.arena));
        function.blocks[block].insts.reserve(2 * old.len());
        for mut inst in old {
            let position = inst.position;
            for arg in inst.args.iter_mut() {
                *arg = known.read(function, block, *arg, position);
            }
            // Across a call the slot is as good a place as any.
            known.stretch += u32::from(matches!(inst.op, Op::Call(_)));
            let variable = inst.dest.filter(|&dest| function.values.is_variable(dest));
            let assignment =
                variable.map(|variable| (variable, function.values.temporary(function.values[variable].ty)));
            inst.dest = assignment.map(|(_, copy)| copy).or(inst.dest);
            function.blocks[block].insts.push(inst);
            if let Some((variable, copy)) = assignment {
                let store = function.inst(Op::Copy, Some(variable), &[copy], position);
                function.blocks[block].insts.push(store);
                known.copies[variable] = Some((known.stretch, copy));
            }
        }
    }
}

/// Reads each variable that is an argument of one of the block's phis at the end of that predecessor.
fn load_phi_arguments(function: &mut Function, block: Block) {
    for phi in 0..function.blocks[block].phis.len() {
        for index in 0..function.blocks[block].phis[phi].args.len() {
            let arg = function.blocks[block].phis[phi].args[index];
            if function.values.is_variable(arg) {
                let copy = function.values.temporary(function.values[arg].ty);
                let load = function.inst(Op::Copy, Some(copy), &[arg], Position::default());
                let pred = function.blocks[block].preds[index].block;
                let insts = &mut function.blocks[pred].insts;
                insts.insert(insts.len() - 1, load);
                function.blocks[block].phis[phi].args[index] = copy;
            }
        }
    }
}

/// The SSA value that each variable equals, within one stretch of a block.
struct Known {
    copies: IdVec<Value, Option<(u32, Value)>>,
    stretch: u32,
}

impl Known {
    fn read(&mut self, function: &mut Function, block: Block, value: Value, position: Position) -> Value {
        match self.copies[value] {
            _ if !function.values.is_variable(value) => value,
            Some((stretch, copy)) if stretch == self.stretch => copy,
            _ => {
                let copy = function.values.temporary(function.values[value].ty);
                let load = function.inst(Op::Copy, Some(copy), &[value], position);
                function.blocks[block].insts.push(load);
                self.copies[value] = Some((self.stretch, copy));
                copy
            }
        }
    }
}
