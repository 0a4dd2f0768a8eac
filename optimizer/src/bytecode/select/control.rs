//! Chooses the bytecode for branches, calls and returns.

use super::Selector;
use super::places::Held;
use crate::bytecode::opcode::instruction as i;
use crate::bytecode::operands::{Argument, Arguments, Arms, Callee, Frames, Landing, Outgoing, Target};
use crate::bytecode::{Counted, HEADER_SLOTS, UNTYPED, form};
use crate::ir::{self, Block, Id, Op, Value};
use crate::wasm::{Signature, Type};

impl<'s> Selector<'s, '_> {
    pub(super) fn jump(&mut self, block: Block, successor: usize) {
        let target = self.blocks[block].succs[successor].block;
        if target.index() != block.index() + 1 {
            self.emit(i::Jump { target: Target(target) });
        }
    }

    pub(super) fn branch(&mut self, block: Block, condition: Value, flipped: bool) {
        // It jumps to the likelier successor, unless it can fall into that one.
        let succs = &self.blocks[block].succs;
        let taken = match succs.iter().position(|edge| edge.block.index() == block.index() + 1) {
            Some(next) => 1 - next,
            None => usize::from(succs[1].probability > succs[0].probability),
        };
        let mut when = taken == 0;
        let test = self.test(condition, |op| {
            let negated = op.negated().filter(|_| !when);
            when |= negated.is_some();
            negated.unwrap_or(op)
        });
        let counts = self.counts(Counted::Branch { jumps_when: (taken == 0) != flipped });
        self.emit(i::Branch { when, test, target: Target(succs[taken].block), counts });
        self.jump(block, 1 - taken);
    }

    pub(super) fn switch(&mut self, block: Block, selector: Value, table: u32) {
        let selector = self.variable_input(selector, Type::I32);
        let (arms, succs) = (&self.switches[table as usize], &self.blocks[block].succs);
        let counts = self.counts(Counted::Switch(arms.len() as u32));
        let arms = Arms(arms.iter().map(|&arm| succs[arm as usize].block).collect(), counts);
        self.emit(i::Switch { clamps: !self.bounded_switches.contains(&table), selector, arms });
    }

    pub(super) fn call(&mut self, callee: ir::Callee, args: &[Value], dest: Option<Value>, landing: Option<Block>) {
        let landing = Landing(landing);
        if callee == ir::Callee::Throw {
            let exception = self.argument(args[0]);
            self.held = Held::default();
            return self.emit(i::Throw { exception, landing });
        }
        let (callee, list) = self.call_operands(callee, args);
        let is_short = list.len() <= form::Arguments::MOST_FIXED.into();
        let arguments = if is_short { Arguments::Fixed(list) } else { Arguments::Many(list) };
        self.held = Held::default();
        self.produce(dest, UNTYPED, |dest| i::Call {
            callee,
            frame: Outgoing(HEADER_SLOTS),
            arguments,
            dest: dest.0,
            landing,
        });
    }

    pub(super) fn invoke(&mut self, block: Block, callee: ir::Callee, args: &[Value]) {
        let succs = &self.blocks[block].succs;
        self.call(callee, args, self.sole_result(succs[0].block), Some(succs[1].block));
        self.jump(block, 0);
    }

    pub(super) fn tail_call(&mut self, callee: ir::Callee, args: &[Value]) {
        let (callee, list) = self.call_operands(callee, args);
        self.emit(i::TailCall { callee, scratch: Outgoing(HEADER_SLOTS), arguments: Arguments::Many(list) });
    }

    pub(super) fn return_values(&mut self, values: &[Value]) {
        match *values {
            [] => self.emit(i::Return {}),
            [value] => {
                let value = self.input(value, UNTYPED);
                self.emit(i::ReturnOne { value });
            }
            _ => {
                self.reserve(values.len() as u32);
                let values = Arguments::Many(self.arguments(values));
                self.emit(i::ReturnMany { scratch: Outgoing(0), values });
            }
        }
    }

    pub(super) fn exit(&mut self, index: u32, values: &[Value]) {
        let mut description = Vec::new();
        ir::ExitFrame::encode(self.exits[index as usize], &mut description);
        self.reserve(values.len() as u32);
        let values = Arguments::Many(self.arguments(values));
        self.emit(i::Exit { scratch: Outgoing(0), values, frames: Frames(description) });
    }

    /// If `block` follows an `Invoke` whose callee has one result, the value that takes it.
    pub(super) fn sole_result(&self, block: Block) -> Option<Value> {
        let data = &self.blocks[block];
        let Op::Invoke(callee) = self.blocks[data.preds.first()?.block].terminator().op else { return None };
        let has_one = self.signature(callee)?.results.len() == 1;
        data.insts[0].dest.filter(|_| data.insts[0].op == Op::Result(0) && has_one)
    }

    /// What a call calls, and its arguments, for which this makes room in the outgoing area.
    fn call_operands(&mut self, callee: ir::Callee, args: &[Value]) -> (Callee, Vec<Argument>) {
        let (mut list, counts) = (self.arguments(args), self.counts(Counted::Targets));
        let mut last = || list.pop().expect("the last argument says what is called");
        let operand = match callee {
            ir::Callee::Function(index) if index < self.module.imported_functions => Callee::Import(index),
            ir::Callee::Function(index) => Callee::Own(index),
            ir::Callee::Indirect { ty, table } => Callee::Indirect { index: last(), table, ty, counts },
            ir::Callee::Reference { .. } => Callee::Reference(last(), counts),
            ir::Callee::Throw => unreachable!("a throw has an instruction of its own"),
        };
        let results = self.signature(callee).map_or(0, |signature| signature.results.len());
        self.reserve(HEADER_SLOTS + list.len().max(results) as u32);
        (operand, list)
    }

    /// A throw has none.
    fn signature(&self, callee: ir::Callee) -> Option<&'s Signature> {
        match callee {
            ir::Callee::Function(index) => Some(self.module.function_signature(index)),
            ir::Callee::Indirect { ty, .. } | ir::Callee::Reference { ty } => Some(self.module.signature(ty)),
            ir::Callee::Throw => None,
        }
    }
}
