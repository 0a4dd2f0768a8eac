//! Hands each operator to the validator, then to the emitter.

use std::cell::Cell;

use patchpoint_optimizer::Body;
use patchpoint_optimizer::wasm::Classify;
use wasmparser::{
    BinaryReader, FrameKind, FrameStack, FuncValidator, FuncValidatorAllocations, Result, ValType, ValidatorResources,
    VisitOperator, VisitSimdOperator,
};

use super::emitter::{Buffers, Emitter};
use crate::code::StackCode;
use crate::module::{Decoded, FEATURES, MOST_OPERANDS, OPERAND_LIMIT};

thread_local! {
    /// A program translates thousands of small functions as it starts, so they share their working memory.
    static SPARE: Cell<(FuncValidatorAllocations, Buffers)> = Cell::default();
}

/// A `throw` or a clause may become thousands of code units. This bounds their memory, and keeps each distance within one.
const MOST_UNITS: usize = 1 << 26;

/// A function in stack code, or the limit that it is past.
type Translation = std::result::Result<StackCode, &'static str>;

struct Visitor<'m> {
    validator: FuncValidator<&'m ValidatorResources>,
    emitter: Emitter<'m>,
    offset: u64,
}

/// The code of a function, whose map has sites only if they are asked for.
pub(super) fn translate(module: &Decoded, function: u32, body: Body, with_sites: bool) -> Result<Translation> {
    let (allocations, buffers) = SPARE.try_with(Cell::take).unwrap_or_default();
    let mut reader = BinaryReader::new_features(body.bytes, body.offset.into(), FEATURES);
    let mut validator = module.validator(function, FEATURES, allocations);
    validator.read_locals(&mut reader)?;
    let locals = (0..validator.len_locals()).filter(|&local| validator.get_local_type(local) == Some(ValType::V128));
    let emitter = Emitter::new(&module.info, function, validator.len_locals(), locals.collect(), buffers, with_sites);
    let mut visitor = Visitor { validator, emitter, offset: 0 };
    while !reader.eof() {
        visitor.offset = reader.original_position();
        reader.visit_operator(&mut visitor)??;
        if visitor.validator.operand_stack_height() > MOST_OPERANDS {
            return Ok(Err(OPERAND_LIMIT));
        }
        if visitor.emitter.units.len() > MOST_UNITS {
            return Ok(Err("stack code, 256 MiB"));
        }
    }
    reader.finish_expression(&visitor)?;
    // SAFETY: the validator has accepted all of it.
    let (code, buffers) = unsafe { visitor.emitter.finish() };
    let _ = SPARE.try_with(|spare| spare.set((visitor.validator.into_allocations(), buffers)));
    Ok(Ok(code))
}

impl Visitor<'_> {
    /// Whether the operand at `depth` from the top is a vector.
    fn is_vector(&self, depth: usize) -> bool {
        self.validator.get_operand_type(depth) == Some(Some(ValType::V128))
    }
}

macro_rules! visit_all {
    ($(@$proposal:ident $op:ident $({ $($arg:ident: $ty:ty),* })? => $visit:ident ($($arity:tt)*))*) => {$(
        #[allow(clippy::clone_on_copy)]
        fn $visit(&mut self $($(, $arg: $ty)*)?) -> Result<()> {
            let on_vectors = visit_all!(@on_vectors self $op);
            self.validator.visitor(self.offset).$visit($($($arg.clone()),*)?)?;
            if const { is_translated(stringify!($proposal)) } {
                self.emitter.add(Classify.$visit($($($arg),*)?), self.offset as u32, on_vectors)
            } else {
                unreachable!("validation refuses this operator")
            }
        }
    )*};
    // These do not say what type they work on.
    (@on_vectors $self:ident Drop) => { $self.is_vector(0) };
    (@on_vectors $self:ident Select) => { $self.is_vector(1) };
    (@on_vectors $self:ident TypedSelect) => { $self.is_vector(1) };
    (@on_vectors $self:ident $op:ident) => { false };
}

macro_rules! visit_vectors {
    ($(@$proposal:ident $op:ident $({ $($arg:ident: $ty:ty),* })? => $visit:ident ($($arity:tt)*))*) => {$(
        fn $visit(&mut self $($(, $arg: $ty)*)?) -> Result<()> {
            self.validator.simd_visitor(self.offset).$visit($($($arg),*)?)?;
            self.emitter.add_any(Classify.$visit($($($arg),*)?), self.offset as u32)
        }
    )*};
}

/// Whether any operator of one of `wasmparser`'s groups can pass validation.
const fn is_translated(group: &str) -> bool {
    matches!(
        group.as_bytes(),
        b"mvp"
            | b"sign_extension"
            | b"saturating_float_to_int"
            | b"bulk_memory"
            | b"reference_types"
            | b"function_references"
            | b"gc"
            | b"tail_call"
            | b"exceptions"
            | b"legacy_exceptions"
            | b"threads"
            | b"wide_arithmetic"
    )
}

impl<'a> VisitOperator<'a> for Visitor<'_> {
    type Output = Result<()>;

    fn simd_visitor(&mut self) -> Option<&mut dyn VisitSimdOperator<'a, Output = Self::Output>> {
        Some(self)
    }

    wasmparser::for_each_visit_operator!(visit_all);
}

impl VisitSimdOperator<'_> for Visitor<'_> {
    wasmparser::for_each_visit_simd_operator!(visit_vectors);
}

impl FrameStack for Visitor<'_> {
    #[inline]
    fn current_frame(&self) -> Option<FrameKind> {
        self.validator.get_control_frame(0).map(|frame| frame.kind)
    }
}
