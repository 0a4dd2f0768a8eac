//! What code that is entered at a patchpoint can know of the prologue that it skips.

use super::builder::Builder;
use crate::ir::{Block, Inst, Op, ShadowFrame};
use crate::job::Error;
use crate::wasm::{Body, Instruction, Reader};

impl Builder<'_, '_> {
    /// The local through which the first block stores after it has read a global, unless anything assigns that local later. Every
    /// call runs that block before any loop, so what it stored to is in bounds from then on.
    pub fn shadow_frame(&self, first: Block, body: Body, params: usize) -> Result<Option<ShadowFrame>, Error> {
        let store = |inst: &Inst| match inst.op {
            Op::Store(op, offset) => {
                let slot = self.function.values[inst.args[0]].slot?;
                (params as u32..self.function.locals).contains(&slot).then_some(())?;
                Some((slot, offset.checked_add(op.width())?, inst.position.offset))
            }
            _ => None,
        };
        let insts = self.function.blocks[first].insts.iter();
        let stores = insts.skip_while(|inst| !matches!(inst.op, Op::GlobalGet(_))).filter_map(store);
        let Some((slot, _, since)) = stores.clone().next() else { return Ok(None) };

        // Code that an exit leaves out may have run too, so this reads the body and not the IR.
        let mut reader = Reader::new(body, &mut Vec::new())?;
        while let Some((offset, instruction)) = reader.read()? {
            if let Instruction::LocalSet(local) | Instruction::LocalTee(local) = instruction
                && offset > since
                && self.local_types[local as usize].1 == slot
            {
                return Ok(None);
            }
        }
        let ends = stores.filter(|&(own, ..)| own == slot).map(|(_, end, _)| end);
        Ok(ends.max().map(|reached| ShadowFrame { slot, reached }))
    }
}
