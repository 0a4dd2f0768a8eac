//! Sorts Wasm's hundreds of operators into the few kinds that a translator must tell apart.

use wasmparser::{BlockType, BrTable, FrameKind, FrameStack, TryTable, VisitOperator, VisitSimdOperator};

use super::ReferenceInstruction::{self, *};
use super::{
    Access, AtomicOp, BinaryOp, Builtin, BuiltinKind, Cast, Int128Op, LoadOp, StoreOp, Type, UnaryOp, VectorInstruction,
};

/// A validated function body: its locals, then its instructions.
#[derive(Clone, Copy)]
pub struct Body<'b> {
    /// The encoded body.
    pub bytes: &'b [u8],
    /// The offset of `bytes` in the module.
    pub offset: u32,
}

/// A Wasm instruction.
#[derive(Clone, Debug)]
#[allow(missing_docs)]
pub enum Instruction<'a> {
    Unreachable,
    Nop,
    Block(BlockType),
    Loop(BlockType),
    If(BlockType),
    TryTable(TryTable),
    /// The legacy `try`, its clauses (`None` catches all), the `delegate` that may end it, and `rethrow`.
    Try(BlockType),
    Catch(Option<u32>),
    Delegate(u32),
    Rethrow(u32),
    Else,
    End,
    Br(u32),
    BrIf(u32),
    BrTable(BrTable<'a>),
    Return,
    Call {
        function: u32,
        tail: bool,
    },
    CallIndirect {
        ty: u32,
        table: u32,
        tail: bool,
    },
    CallRef {
        ty: u32,
        tail: bool,
    },
    Throw(u32),
    ThrowRef,
    Drop,
    Select,
    LocalGet(u32),
    LocalSet(u32),
    LocalTee(u32),
    GlobalGet(u32),
    GlobalSet(u32),
    Constant(Type, u64),
    Unary(UnaryOp),
    Binary(BinaryOp),
    Load(LoadOp, Access),
    Store(StoreOp, Access),
    Atomic(AtomicOp, Access),
    Int128(Int128Op),
    Builtin(Builtin),
    Vector(VectorInstruction),
    Reference(ReferenceInstruction),
    /// An operator of a feature that validation refuses.
    Unsupported,
}

impl Instruction<'_> {
    /// Whether the next instruction may run more or less often than this one, exceptions and traps aside. Fuel is
    /// charged in advance, one unit for each instruction, up to and including such a one.
    pub fn ends_stretch(&self) -> bool {
        use Instruction::*;
        match *self {
            Call { tail, .. } | CallIndirect { tail, .. } | CallRef { tail, .. } => tail,
            Reference(instruction) => instruction.branches(),
            Loop(_) | If(_) | Else | Catch(_) | Delegate(_) | End | Br(_) | BrIf(_) | BrTable(_) | Return => true,
            Unreachable | Throw(_) | ThrowRef | Rethrow(_) => true,
            _ => false,
        }
    }
}

/// The visitor that makes an [`Instruction`] of each operator.
#[derive(Clone, Copy)]
pub struct Classify;

#[rustfmt::skip]
macro_rules! classify {
    (Unreachable) => { Instruction::Unreachable };
    (Nop) => { Instruction::Nop };
    (Block $ty:ident) => { Instruction::Block($ty) };
    (Loop $ty:ident) => { Instruction::Loop($ty) };
    (If $ty:ident) => { Instruction::If($ty) };
    (TryTable $table:ident) => { Instruction::TryTable($table) };
    (Try $ty:ident) => { Instruction::Try($ty) };
    (Catch $tag:ident) => { Instruction::Catch(Some($tag)) };
    (CatchAll) => { Instruction::Catch(None) };
    (Delegate $depth:ident) => { Instruction::Delegate($depth) };
    (Rethrow $depth:ident) => { Instruction::Rethrow($depth) };
    (Else) => { Instruction::Else };
    (End) => { Instruction::End };
    (Br $depth:ident) => { Instruction::Br($depth) };
    (BrIf $depth:ident) => { Instruction::BrIf($depth) };
    (BrTable $table:ident) => { Instruction::BrTable($table) };
    (Return) => { Instruction::Return };
    (Call $function:ident) => { Instruction::Call { function: $function, tail: false } };
    (ReturnCall $function:ident) => { Instruction::Call { function: $function, tail: true } };
    (CallIndirect $ty:ident $table:ident) => { Instruction::CallIndirect { ty: $ty, table: $table, tail: false } };
    (ReturnCallIndirect $ty:ident $table:ident) => { Instruction::CallIndirect { ty: $ty, table: $table, tail: true } };
    (Throw $tag:ident) => { Instruction::Throw($tag) };
    (ThrowRef) => { Instruction::ThrowRef };
    (Drop) => { Instruction::Drop };
    (Select) => { Instruction::Select };
    (TypedSelect $ty:ident) => { Instruction::Select };
    (LocalGet $local:ident) => { Instruction::LocalGet($local) };
    (LocalSet $local:ident) => { Instruction::LocalSet($local) };
    (LocalTee $local:ident) => { Instruction::LocalTee($local) };
    (GlobalGet $global:ident) => { Instruction::GlobalGet($global) };
    (GlobalSet $global:ident) => { Instruction::GlobalSet($global) };
    (I32Const $value:ident) => { Instruction::Constant(Type::I32, u64::from($value as u32)) };
    (I64Const $value:ident) => { Instruction::Constant(Type::I64, $value as u64) };
    (F32Const $value:ident) => { Instruction::Constant(Type::F32, u64::from($value.bits())) };
    (F64Const $value:ident) => { Instruction::Constant(Type::F64, $value.bits()) };
    (RefNull $ty:ident) => { Instruction::Constant(Type::Ref, 0) };
    (CallRef $ty:ident) => { Instruction::CallRef { ty: $ty, tail: false } };
    (ReturnCallRef $ty:ident) => { Instruction::CallRef { ty: $ty, tail: true } };
    // Both hierarchies hold a value in the same way.
    (AnyConvertExtern) => { Instruction::Nop };
    (ExternConvertAny) => { Instruction::Nop };
    (StructNew $ty:ident) => { Instruction::Reference(StructNew($ty)) };
    (StructNewDefault $ty:ident) => { Instruction::Reference(StructNewDefault($ty)) };
    (StructGet $ty:ident $field:ident) => { Instruction::Reference(StructGet($ty, $field)) };
    (StructGetU $ty:ident $field:ident) => { Instruction::Reference(StructGet($ty, $field)) };
    (StructGetS $ty:ident $field:ident) => { Instruction::Reference(StructGetS($ty, $field)) };
    (StructSet $ty:ident $field:ident) => { Instruction::Reference(StructSet($ty, $field)) };
    (ArrayNew $ty:ident) => { Instruction::Reference(ArrayNew($ty)) };
    (ArrayNewDefault $ty:ident) => { Instruction::Reference(ArrayNewDefault($ty)) };
    (ArrayNewFixed $ty:ident $length:ident) => { Instruction::Reference(ArrayNewFixed($ty, $length)) };
    (ArrayGet $ty:ident) => { Instruction::Reference(ArrayGet($ty)) };
    (ArrayGetU $ty:ident) => { Instruction::Reference(ArrayGet($ty)) };
    (ArrayGetS $ty:ident) => { Instruction::Reference(ArrayGetS($ty)) };
    (ArraySet $ty:ident) => { Instruction::Reference(ArraySet($ty)) };
    (ArrayLen) => { Instruction::Reference(ArrayLen) };
    (ArrayFill $ty:ident) => { Instruction::Reference(ArrayFill($ty)) };
    (RefI31) => { Instruction::Reference(RefI31) };
    (I31GetS) => { Instruction::Reference(I31GetS) };
    (I31GetU) => { Instruction::Reference(I31GetU) };
    (RefAsNonNull) => { Instruction::Reference(RefAsNonNull) };
    (BrOnNull $depth:ident) => { Instruction::Reference(BrOnNull($depth)) };
    (BrOnNonNull $depth:ident) => { Instruction::Reference(BrOnNonNull($depth)) };
    (RefTestNonNull $ty:ident) => { Instruction::Reference(RefTest(Cast::to($ty, false))) };
    (RefTestNullable $ty:ident) => { Instruction::Reference(RefTest(Cast::to($ty, true))) };
    (RefCastNonNull $ty:ident) => { Instruction::Reference(RefCast(Cast::to($ty, false))) };
    (RefCastNullable $ty:ident) => { Instruction::Reference(RefCast(Cast::to($ty, true))) };
    (BrOnCast $depth:ident $from:ident $to:ident) => {
        Instruction::Reference(BrOnCast($depth, Cast::to($to.heap_type(), $to.is_nullable())))
    };
    (BrOnCastFail $depth:ident $from:ident $to:ident) => {
        Instruction::Reference(BrOnCastFail($depth, Cast::to($to.heap_type(), $to.is_nullable())))
    };
    // All the others are found by name, while this crate is compiled.
    ($op:ident $($immediate:ident)*) => {{
        let immediates: &[Access] = &[$((&$immediate).as_access()),*];
        let immediate = |position: usize| immediates.get(position).copied().unwrap_or_default();
        if let Some(op) = const { BinaryOp::from_name(stringify!($op)) } {
            Instruction::Binary(op)
        } else if let Some(op) = const { UnaryOp::from_name(stringify!($op)) } {
            Instruction::Unary(op)
        } else if let Some(op) = const { LoadOp::from_name(stringify!($op)) } {
            Instruction::Load(op, immediate(0))
        } else if let Some(op) = const { StoreOp::from_name(stringify!($op)) } {
            Instruction::Store(op, immediate(0))
        } else if let Some(op) = const { AtomicOp::from_name(stringify!($op)) } {
            Instruction::Atomic(op, immediate(0))
        } else if let Some(op) = const { Int128Op::from_name(stringify!($op)) } {
            Instruction::Int128(op)
        } else if let Some(kind) = const { BuiltinKind::from_name(stringify!($op)) } {
            Instruction::Builtin(kind.with(immediate(0).memory, immediate(1).memory))
        } else {
            Instruction::Unsupported
        }
    }};
}

/// An immediate in one form: an index stands where an access has that of its memory.
trait Immediate {
    fn as_access(&self) -> Access;
}

impl Immediate for u32 {
    fn as_access(&self) -> Access {
        Access { memory: *self, offset: 0 }
    }
}

impl Immediate for wasmparser::MemArg {
    fn as_access(&self) -> Access {
        (*self).into()
    }
}

/// Method lookup reaches this only for a fence's ordering and the immediates of unsupported operators.
trait Unread {
    fn as_access(&self) -> Access {
        Access::default()
    }
}

impl<T> Unread for &T {}

macro_rules! visit_all {
    ($(@$proposal:ident $op:ident $({ $($arg:ident: $ty:ty),* })? => $visit:ident ($($arity:tt)*))*) => {$(
        #[inline(always)]
        #[allow(unused_variables, clippy::needless_borrow)]
        fn $visit(&mut self $($(, $arg: $ty)*)?) -> Instruction<'a> {
            classify!($op $($($arg)*)?)
        }
    )*};
}

impl<'a> VisitOperator<'a> for Classify {
    type Output = Instruction<'a>;

    fn simd_visitor(&mut self) -> Option<&mut dyn VisitSimdOperator<'a, Output = Self::Output>> {
        Some(self)
    }

    wasmparser::for_each_visit_operator!(visit_all);
}

/// The decoder asks only to check that an `else` is in an `if`, which in a validated body it is. It would ask the like of
/// the legacy clauses, so [`Reader`](super::Reader) reads those itself.
impl FrameStack for Classify {
    fn current_frame(&self) -> Option<FrameKind> {
        Some(FrameKind::If)
    }
}
