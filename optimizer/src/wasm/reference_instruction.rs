//! The instructions on structs, arrays and `i31`s, and those that test a reference.

use wasmparser::{AbstractHeapType, HeapType};

use super::{Builtin, BuiltinKind, operations};

/// An instruction on references. The first number of one on a struct or an array is its type.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs)]
pub enum ReferenceInstruction {
    StructNew(u32),
    StructNewDefault(u32),
    /// With the index of the field, as are the next two.
    StructGet(u32, u32),
    StructGetS(u32, u32),
    StructSet(u32, u32),
    ArrayNew(u32),
    ArrayNewDefault(u32),
    /// With the length.
    ArrayNewFixed(u32, u32),
    ArrayGet(u32),
    ArrayGetS(u32),
    ArraySet(u32),
    ArrayLen,
    ArrayFill(u32),
    RefI31,
    I31GetS,
    I31GetU,
    RefAsNonNull,
    RefTest(Cast),
    RefCast(Cast),
    /// With the depth of the label, as are the others that branch.
    BrOnNull(u32),
    BrOnNonNull(u32),
    BrOnCast(u32, Cast),
    BrOnCastFail(u32, Cast),
}

impl ReferenceInstruction {
    /// Whether it may branch.
    pub fn branches(self) -> bool {
        matches!(self, Self::BrOnNull(_) | Self::BrOnNonNull(_) | Self::BrOnCast(..) | Self::BrOnCastFail(..))
    }
}

operations! {
    /// Which references besides null a cast lets pass. `All` and `None` are the tops and the bottoms of the hierarchies.
    CastKind { All None Eq I31 Struct Array Defined }
}

/// The type that a reference is tested for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Cast {
    /// What passes.
    pub kind: CastKind,
    /// For [`CastKind::Defined`], the type's index.
    pub ty: u32,
    /// Whether null passes.
    pub is_nullable: bool,
}

impl Cast {
    pub(super) fn to(target: HeapType, is_nullable: bool) -> Self {
        use AbstractHeapType as Abstract;
        let (kind, ty) = match target {
            HeapType::Concrete(index) | HeapType::Exact(index) => {
                (CastKind::Defined, index.as_module_index().unwrap_or_default())
            }
            HeapType::Abstract { ty, .. } => match ty {
                Abstract::Any | Abstract::Func | Abstract::Extern | Abstract::Exn | Abstract::Cont => {
                    (CastKind::All, 0)
                }
                Abstract::Eq => (CastKind::Eq, 0),
                Abstract::I31 => (CastKind::I31, 0),
                Abstract::Struct => (CastKind::Struct, 0),
                Abstract::Array => (CastKind::Array, 0),
                _ => (CastKind::None, 0),
            },
        };
        Self { kind, ty, is_nullable }
    }

    /// The builtin that tells whether a reference passes.
    pub fn builtin(self) -> Builtin {
        BuiltinKind::RefTest.with(self.ty, 2 * self.kind as u32 + u32::from(self.is_nullable))
    }

    /// The cast that gave a [builtin](Cast::builtin).
    pub fn of_builtin(builtin: Builtin) -> Self {
        Self {
            kind: CastKind::ALL[builtin.second as usize / 2],
            ty: builtin.first,
            is_nullable: builtin.second % 2 == 1,
        }
    }
}
