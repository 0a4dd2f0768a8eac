//! Sorts Wasm's hundreds of operators into the few kinds that a translator must tell apart.

use wasmparser::{BinaryReader, BlockType, BrTable, FrameKind, FrameStack, TryTable, VisitOperator, VisitSimdOperator};

use super::{BinaryOp, Builtin, BuiltinKind, LoadOp, StoreOp, Type, UnaryOp, VectorInstruction};
use crate::Body;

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
    Load(LoadOp, u32),
    Store(StoreOp, u32),
    Builtin(Builtin),
    Vector(VectorInstruction),
    /// An operator of a feature that validation refuses.
    Unsupported,
}

impl Instruction<'_> {
    /// Whether the next instruction may run more or less often than this one, exceptions and traps aside. Fuel is
    /// charged in advance, one unit for each instruction, up to and including such a one.
    pub fn ends_stretch(&self) -> bool {
        use Instruction::*;
        match *self {
            Call { tail, .. } | CallIndirect { tail, .. } => tail,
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
    // All the others are found by name, while this crate is compiled.
    ($op:ident $($immediate:ident)*) => {{
        let immediates: &[u32] = &[$((&$immediate).as_index()),*];
        let immediate = |position: usize| immediates.get(position).copied().unwrap_or(0);
        if let Some(op) = const { BinaryOp::from_name(stringify!($op)) } {
            Instruction::Binary(op)
        } else if let Some(op) = const { UnaryOp::from_name(stringify!($op)) } {
            Instruction::Unary(op)
        } else if let Some(op) = const { LoadOp::from_name(stringify!($op)) } {
            Instruction::Load(op, immediate(0))
        } else if let Some(op) = const { StoreOp::from_name(stringify!($op)) } {
            Instruction::Store(op, immediate(0))
        } else if let Some(kind) = const { BuiltinKind::from_name(stringify!($op)) } {
            Instruction::Builtin(kind.with(immediate(0), immediate(1)))
        } else {
            Instruction::Unsupported
        }
    }};
}

/// An immediate that fits in 32 bits once it is validated.
trait Index {
    fn as_index(&self) -> u32;
}

impl Index for u32 {
    fn as_index(&self) -> u32 {
        *self
    }
}

impl Index for wasmparser::MemArg {
    fn as_index(&self) -> u32 {
        self.offset as u32
    }
}

/// Method lookup reaches this only for the immediates of unsupported operators, which have no [`Index`].
trait NoIndex {
    fn as_index(&self) -> u32 {
        0
    }
}

impl<T> NoIndex for &T {}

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
/// the legacy clauses, so [`Reader`] reads those itself.
impl FrameStack for Classify {
    fn current_frame(&self) -> Option<FrameKind> {
        Some(FrameKind::If)
    }
}

/// Reads a body that is known to be valid.
pub struct Reader<'a>(BinaryReader<'a>);

impl<'a> Reader<'a> {
    /// Reads the locals that `body` declares onto the end of `locals`, and stops before its first instruction.
    pub fn new(body: Body<'a>, locals: &mut Vec<Type>) -> wasmparser::Result<Self> {
        let mut reader = BinaryReader::new(body.bytes, body.offset.into());
        for _ in 0..reader.read_var_u32()? {
            let count = reader.read_var_u32()?;
            locals.extend(std::iter::repeat_n(Type::of(reader.read()?), count as usize));
        }
        Ok(Self(reader))
    }

    /// The next instruction and its offset in the module; `None` after the last.
    #[inline]
    pub fn read(&mut self) -> wasmparser::Result<Option<(u32, Instruction<'a>)>> {
        if self.0.eof() {
            return Ok(None);
        }
        let offset = self.0.original_position() as u32;
        let mut ahead = self.0.clone();
        let clause = match ahead.read_u8()? {
            0x07 => Instruction::Catch(Some(ahead.read_var_u32()?)),
            0x18 => Instruction::Delegate(ahead.read_var_u32()?),
            0x19 => Instruction::Catch(None),
            _ => return Ok(Some((offset, self.0.visit_operator(&mut Classify)?))),
        };
        self.0 = ahead;
        Ok(Some((offset, clause)))
    }
}
