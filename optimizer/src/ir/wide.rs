//! What the vectorizer adds to the IR: operations on pairs of vectors, which only native code has, and its verdict on each
//! loop. A processor whose [registers](crate::processor::Processor::vector_bytes) have 16 bytes is given no pair.

use std::fmt;

use super::Effects;
use crate::wasm::{Type, VectorOp};

/// An operation of a vectorized loop. A `V256` lives only from that loop's checks to its [`Wide::End`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Wide {
    /// A vector operation on each half. Both halves share its scalar operands.
    Halves(VectorOp),
    /// Converts four lanes between 32 bits in a `V128` and 64 bits in a `V256`, as this operation does two.
    Convert(VectorOp),
    /// Fills its result with the low lanes of a `V128`, each made wider.
    Extend {
        /// The bytes of a lane of the operand.
        from: u8,
        /// The bytes of a lane of the result.
        to: u8,
        /// Whether it extends with the sign.
        signed: bool,
    },
    /// Reads this many bytes at its last argument, an `i64`, plus an offset: in linear memory, or from a reference that
    /// comes first. It was checked beforehand, and nothing is stored between it and the operations that use it.
    Load(u8, i32),
    /// Writes the low bytes of its last argument to such a place.
    Store(u8, i32),
    /// The vector whose halves are its arguments.
    Join,
    /// The lower half.
    Low,
    /// The upper half.
    High,
    /// Exchanges the halves.
    Swap,
    /// The bytes of linear memory, as an `i64`.
    MemoryLength,
    /// The fuel that is left, as a signed `i64`.
    Fuel,
    /// Says that no `V256` is live any more, so that the back end can put the processor back as other code expects it.
    End,
}

impl Wide {
    /// What it reads and writes.
    pub const fn effects(self) -> Effects {
        match self {
            Self::Load(..) => Effects::READS,
            Self::Store(..) | Self::End => Effects::WRITES,
            Self::MemoryLength => Effects::READS_STORE,
            Self::Fuel => Effects::PINNED,
            _ => Effects::empty(),
        }
    }

    /// The type that holds this many bytes of lanes.
    pub const fn holding(bytes: u32) -> Type {
        if bytes > 16 { Type::V256 } else { Type::V128 }
    }

    /// The types of its operands and its result. Where there is a choice, it follows those that it is `given`.
    pub fn signature(self, given: &[Type], dest: Option<Type>) -> (Vec<Type>, Option<Type>) {
        use Type::*;
        let doubled = |ty: Type| if ty == V128 { V256 } else { ty };
        let place = || given.first().copied().filter(|&ty| ty == Ref).into_iter().chain([I64]);
        match self {
            Self::Halves(op) => (op.params().iter().copied().map(doubled).collect(), Some(V256)),
            Self::Convert(VectorOp::F32x4DemoteF64x2Zero) | Self::Low | Self::High => (vec![V256], Some(V128)),
            Self::Convert(_) => (vec![V128], Some(V256)),
            Self::Extend { .. } => (vec![V128], dest.filter(|&ty| ty == V128).or(Some(V256))),
            Self::Load(bytes, _) => (place().collect(), Some(Self::holding(bytes.into()))),
            Self::Store(bytes, _) => (place().chain([Self::holding(bytes.into())]).collect(), None),
            Self::Join => (vec![V128; 2], Some(V256)),
            Self::Swap => (vec![V256], Some(V256)),
            Self::MemoryLength | Self::Fuel => (vec![], Some(I64)),
            Self::End => (vec![], None),
        }
    }

    /// The words of its name, joined as those of Wasm's operations are, and its immediates.
    pub(super) fn spelling(self) -> (String, Vec<u32>) {
        match self {
            Self::Halves(op) => (op.name().into(), vec![]),
            Self::Convert(op) => (format!("Across{}", op.name()), vec![]),
            Self::Extend { from, to, signed } => {
                (if signed { "ExtendS" } else { "ExtendU" }.into(), vec![from.into(), to.into()])
            }
            Self::Load(bytes, offset) => ("Load".into(), vec![bytes.into(), offset as u32]),
            Self::Store(bytes, offset) => ("Store".into(), vec![bytes.into(), offset as u32]),
            _ => (format!("{self:?}"), vec![]),
        }
    }

    /// The operation with this [spelling](Self::spelling), in any case.
    pub(super) fn from_spelling(name: &str, immediates: &[u32]) -> Option<Self> {
        let [first, second] = [0, 1].map(|index| immediates.get(index).copied().unwrap_or(0));
        let extend = |signed| Self::Extend { from: first as u8, to: second as u8, signed };
        let accesses = [Self::Load, Self::Store].map(|access| access(first as u8, second as i32));
        let plain = [Self::Join, Self::Low, Self::High, Self::Swap, Self::MemoryLength, Self::Fuel, Self::End];
        let vectors = VectorOp::ALL.iter().flat_map(|&op| [Self::Halves(op), Self::Convert(op)]);
        let mut all = [extend(false), extend(true)].into_iter().chain(accesses).chain(plain).chain(vectors);
        all.find(|wide| wide.spelling().0.eq_ignore_ascii_case(name))
    }
}

/// What became of an innermost loop.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// It has a vector loop before it.
    Vectorized,
    /// It could not have one for this reason, and was unrolled.
    Unrolled(&'static str),
    /// It stays as it was, for this reason.
    Left(&'static str),
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Vectorized => f.write_str("vectorized"),
            Self::Unrolled(reason) => write!(f, "unrolled, but not vectorized: {reason}"),
            Self::Left(reason) => write!(f, "not vectorized: {reason}"),
        }
    }
}
