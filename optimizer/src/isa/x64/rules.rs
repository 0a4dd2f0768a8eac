//! The rules of instruction selection, and the instructions that they may name.

use crate::passes::rules::{File, MachineOp};

/// The rules, which the superoptimizer found.
pub const SELECTION: File =
    File { path: "isa/x64/found.rules", text: include_str!("found.rules"), is_found: true, machine_ops: &MACHINE_OPS };

macro_rules! instructions {
    ($($(#[$doc:meta])* $instruction:ident $name:literal $arity:literal;)*) => {
        /// An instruction that is no operation of Wasm's. It has its operands in Intel's order.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[allow(missing_docs)]
        pub enum Instruction { $($(#[$doc])* $instruction),* }

        const ALL: &[Instruction] = &[$(Instruction::$instruction),*];

        /// Each [`Instruction`], as the reader of rules knows it.
        pub const MACHINE_OPS: [MachineOp; ALL.len()] =
            [$(MachineOp { name: $name, arity: $arity, number: Instruction::$instruction as u8 }),*];
    };
}

instructions! {
    /// `base + (index << SCALE) + DISPLACEMENT`.
    Lea "x64.lea" 4;
    Andn "x64.andn" 2;
    Blsr "x64.blsr" 1;
    Blsi "x64.blsi" 1;
    Blsmsk "x64.blsmsk" 1;
    Bzhi "x64.bzhi" 2;
    Bts "x64.bts" 2;
    Btr "x64.btr" 2;
    Btc "x64.btc" 2;
}

impl Instruction {
    /// The one that an entry of [`MACHINE_OPS`] stands for.
    pub fn of(op: MachineOp) -> Self {
        ALL[usize::from(op.number)]
    }

    /// Its entry there.
    pub fn op(self) -> MachineOp {
        MACHINE_OPS[self as usize]
    }
}
