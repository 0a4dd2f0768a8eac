//! Fuel and deadlines. Each is ordinary IR over globals that the program cannot name, so the passes improve it like any
//! other code, and it costs nothing when it is not asked for.

use super::builder::Builder;
use crate::ir::{Block, Op};
use crate::wasm::{BinaryOp, Builtin, BuiltinKind, Instruction, TrapCode, Type};

/// The chance that a limit is reached at one check.
const REACHED: f32 = 1e-5;

/// The subtraction that pays for the stretch of code being read, and how many instructions that has had.
pub(super) struct Charge {
    block: Block,
    index: usize,
    units: u64,
}

impl Builder<'_, '_> {
    /// Comes before each instruction that can be reached.
    pub fn charge_fuel(&mut self, instruction: &Instruction) {
        let Some(fuel) = self.module.fuel else { return };
        let mut charge = self.charge.take().unwrap_or_else(|| self.start_charge(fuel));
        charge.units += 1;
        if instruction.ends_stretch() {
            let units = self.function.values.constant(Type::I64, charge.units);
            self.function.blocks[charge.block].insts[charge.index].args[1] = units;
        } else {
            self.charge = Some(charge);
        }
    }

    fn start_charge(&mut self, fuel: u32) -> Charge {
        let (block, zero) = (self.current(), self.function.values.constant(Type::I64, 0));
        self.apply(Op::GlobalGet(fuel), 0, Some(Type::I64));
        self.stack.push(zero);
        let index = self.function.blocks[block].insts.len();
        self.apply(Op::Binary(BinaryOp::I64Sub), 2, Some(Type::I64));
        let left = self.stack[self.stack.len() - 1];
        self.emit(Op::GlobalSet(fuel), None, &[left]);
        self.stack.push(zero);
        self.trap_if(BinaryOp::I64LtS, TrapCode::OutOfFuel);
        Charge { block, index, units: 0 }
    }

    /// Takes the fuel for a bulk operation that is written out, as the runtime would: after its checks, and before its work.
    pub fn charge_length(&mut self, length: u64) {
        let Some(fuel) = self.module.fuel else { return };
        let (units, zero) = (self.constant(Type::I64, length), self.constant(Type::I64, 0));
        let before = self.compute(Op::GlobalGet(fuel), Type::I64, &[]);
        let left = self.binary(BinaryOp::I64Sub, before, units);
        self.emit(Op::GlobalSet(fuel), None, &[left]);
        let is_spent = self.binary(BinaryOp::I64LtS, left, zero);
        self.emit(Op::TrapIf(TrapCode::OutOfFuel), None, &[is_spent]);
    }

    /// Pays here for a copy or a fill of a constant length, whose operands are on the stack, so that a back end may still
    /// write it out. Gives the builtin that remains to be run.
    pub fn prepay(&mut self, builtin: Builtin) -> Builtin {
        let addresses = match builtin.kind {
            BuiltinKind::MemoryCopy if builtin.is_metered => 2,
            BuiltinKind::MemoryFill if builtin.is_metered => 1,
            _ => return builtin,
        };
        let Some(length) = self.function.values.bits(self.top()) else { return builtin };
        let (first, reach) = (self.stack.len() - builtin.kind.params().len(), self.constant(Type::I64, length));
        for depth in first..first + addresses {
            self.compute(Op::Locate(0), Type::I64, &[self.stack[depth], reach]);
        }
        self.charge_length(length);
        Builtin { is_metered: false, ..builtin }
    }

    /// Comes at the start of the function and of each loop.
    pub fn check_deadline(&mut self) {
        let Some([epoch, deadline]) = self.module.deadline else { return };
        self.apply(Op::GlobalPoll(epoch), 0, Some(Type::I64));
        self.apply(Op::GlobalGet(deadline), 0, Some(Type::I64));
        self.trap_if(BinaryOp::I64GeU, TrapCode::Interrupt);
    }

    /// Traps if a test holds of the top two entries of the stack.
    fn trap_if(&mut self, test: BinaryOp, code: TrapCode) {
        let (trap, next) = (self.function.add_block(self.offset), self.function.add_block(self.offset));
        self.apply(Op::Binary(test), 2, Some(Type::I32));
        // Its branch is not the Wasm instruction's, whose counts it must not join.
        let offset = std::mem::take(&mut self.offset);
        self.fork(trap, next, REACHED);
        self.offset = offset;
        self.block = Some(trap);
        self.leave(Op::Trap(code), 0);
        self.block = Some(next);
    }
}
