//! Fuel and deadlines, which cost nothing when they are not asked for.
//!
//! Each check is one instruction that may trap and does nothing else that the IR can see. So it keeps its order among the other
//! traps and the writes, which makes fuel exact, and it splits no block and hides nothing from the passes.

use super::builder::Builder;
use crate::ir::{Block, Op};
use crate::wasm::{Builtin, BuiltinKind, Instruction, Type};

/// The instruction that pays for the stretch of code being read, and how many instructions that has had.
pub(super) struct Charge {
    block: Block,
    index: usize,
    units: u64,
}

impl Builder<'_, '_> {
    /// Comes before each instruction that can be reached.
    pub fn charge_fuel(&mut self, instruction: &Instruction) {
        if !self.module.counts_fuel {
            return;
        }
        let mut charge = self.charge.take().unwrap_or_else(|| self.start_charge());
        charge.units += 1;
        if instruction.ends_stretch() {
            let units = self.function.values.constant(Type::I64, charge.units);
            self.function.blocks[charge.block].insts[charge.index].args[0] = units;
        } else {
            self.charge = Some(charge);
        }
    }

    fn start_charge(&mut self) -> Charge {
        let block = self.current();
        self.charge_length(0);
        Charge { block, index: self.function.blocks[block].insts.len() - 1, units: 0 }
    }

    /// Takes the fuel for a bulk operation that is written out, as the runtime would: after its checks, and before its work.
    pub fn charge_length(&mut self, length: u64) {
        if self.module.counts_fuel {
            let units = self.constant(Type::I64, length);
            self.emit(Op::Charge, None, &[units]);
        }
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
        let first = self.stack.len() - builtin.kind.params().len();
        for depth in first..first + addresses {
            self.checked_bytes(0, self.stack[depth], length);
        }
        self.charge_length(length);
        Builtin { is_metered: false, ..builtin }
    }

    /// Comes at the start of each loop, and of a function that is not inlined. Whatever runs for long passes one of those.
    pub fn check_deadline(&mut self) {
        if self.module.has_deadline {
            self.emit(Op::CheckDeadline, None, &[]);
        }
    }
}
