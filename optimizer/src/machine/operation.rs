//! What selection hands to emission: the machine instructions that every processor has, and how calls pass their values.

use super::{Code, Kind};
use crate::processor::Reg;
use crate::wasm::{TrapCode, Type};

/// What selection makes of a function.
pub struct Selection<Op> {
    pub code: Code,
    /// What each of [`Code::insts`] does.
    pub ops: Vec<Op>,
    /// The constants of vector instructions.
    pub vectors: Vec<u128>,
    /// Whether the function counts how often it is called, if it makes calls itself.
    pub counts_calls: bool,
    /// Whether the first memory is shared.
    pub is_memory_shared: bool,
}

/// The position of an operand in its instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Arg(pub u8);

/// What a call calls.
#[derive(Clone, Copy, Debug)]
pub enum CallTarget {
    /// A function of this module.
    Function(u32),
    /// The stub whose address is at this offset in the context.
    Stub(u32),
    /// The function reference in the first stub register, which must have this type or a subtype.
    Reference(u32),
    /// The same for the entry of the first table whose index is in the first stub register, which has a flat copy.
    Flat(u32),
}

/// A machine instruction that is selected in the same way for every processor. Operands with fixed registers are not named.
#[derive(Clone, Copy, Debug)]
pub enum GenericOp {
    /// Nothing: its results are already in their registers, as arguments or as the result of a call.
    Receive,
    /// Takes `size` bytes from the heap, whose free runs are at `runs`. It may call, but then keeps every register.
    Allocate {
        dest: Arg,
        runs: Arg,
        scratch: Arg,
        size: u32,
    },
    /// [`crate::ir::Op::Header`].
    Header {
        dest: Arg,
        reference: Arg,
    },
    /// The index of the function that a table's entry refers to if that is of this instance, else -1.
    OwnIndex {
        dest: Arg,
        entry: Arg,
    },
    /// The same for the entry at an index in the flat table.
    FlatIndex {
        dest: Arg,
        index: Arg,
    },
    /// Repeats the write of a table's entry in its flat copy, if it has one.
    WriteFlat {
        table: Arg,
        index: Arg,
        entry: Arg,
        scratch: [Arg; 2],
    },
    Call(CallTarget),
    Jump,
    /// Goes where `selector` says in this entry of [`crate::ir::Function::switches`].
    Switch {
        table: u32,
        selector: Arg,
        scratch: Arg,
    },
    Invoke(CallTarget),
    Return,
    TailCall(CallTarget),
    /// This entry of [`crate::ir::Function::exits`]. Its operands are the callee-saves, and then the values.
    Exit(u32),
    Trap(TrapCode),
}

impl GenericOp {
    /// What the allocator has to know of it.
    #[inline]
    pub fn kind(self) -> Kind {
        match self {
            Self::Call(_) | Self::Invoke(_) => Kind::Call,
            Self::Allocate { .. } => Kind::Allocation,
            _ => Kind::Plain,
        }
    }
}

/// The registers that carry values into and out of a call.
pub struct Convention {
    /// The first is also where code that is entered at a patchpoint gets the address of the tier-0 slots.
    pub integer_arguments: [Reg; 6],
    pub float_arguments: [Reg; 8],
    /// For a first result that is an integer, and for one that is a float.
    pub results: [Reg; 2],
    /// The first stub register.
    pub stub_operand: Reg,
}

impl Convention {
    /// Where the first result of a call is.
    #[inline]
    pub fn result(&self, ty: Type) -> Reg {
        self.results[usize::from(ty.is_float())]
    }

    /// The register of each argument in a list of these types; `None` for one that goes through the buffer.
    #[inline]
    pub fn arguments(&self, types: impl Iterator<Item = Type>) -> impl Iterator<Item = Option<Reg>> {
        let (mut integers, mut floats) = (self.integer_arguments.iter(), self.float_arguments.iter());
        types.map(move |ty| if ty.is_float() { floats.next() } else { integers.next() }.copied())
    }
}
