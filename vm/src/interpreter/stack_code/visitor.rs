//! Hands each operator to the validator, then to the emitter.

use std::cell::Cell;

use patchpoint_optimizer::Body;
use patchpoint_optimizer::wasm::Classify;
use wasmparser::{
    BinaryReader, FrameKind, FrameStack, FuncValidator, FuncValidatorAllocations, Result, ValidatorResources,
    VisitOperator,
};

use super::emitter::{Buffers, Emitter};
use crate::decode::{Decoded, FEATURES};
use crate::tiering::SourceMap;

thread_local! {
    /// A program translates thousands of small functions as it starts, so they share their working memory.
    static SPARE: Cell<(FuncValidatorAllocations, Buffers)> = Cell::default();
}

struct Visitor<'m> {
    validator: FuncValidator<&'m ValidatorResources>,
    emitter: Emitter<'m>,
    offset: u64,
}

/// The words of a function and their map, which has sites only if they are asked for.
pub(super) fn translate(
    module: &Decoded,
    function: u32,
    body: Body,
    with_sites: bool,
) -> Result<(Box<[u32]>, SourceMap)> {
    let (allocations, buffers) = SPARE.try_with(Cell::take).unwrap_or_default();
    let mut reader = BinaryReader::new_features(body.bytes, body.offset.into(), FEATURES);
    let mut validator = module.validator(function, FEATURES, allocations);
    validator.read_locals(&mut reader)?;
    let emitter = Emitter::new(&module.info, function, validator.len_locals(), buffers, with_sites);
    let mut visitor = Visitor { validator, emitter, offset: 0 };
    while !reader.eof() {
        visitor.offset = reader.original_position();
        reader.visit_operator(&mut visitor)??;
    }
    reader.finish_expression(&visitor)?;
    let (words, map, buffers) = visitor.emitter.finish();
    let _ = SPARE.try_with(|spare| spare.set((visitor.validator.into_allocations(), buffers)));
    Ok((words, map))
}

macro_rules! visit_all {
    ($(@$proposal:ident $op:ident $({ $($arg:ident: $ty:ty),* })? => $visit:ident ($($arity:tt)*))*) => {$(
        #[allow(clippy::clone_on_copy)]
        fn $visit(&mut self $($(, $arg: $ty)*)?) -> Result<()> {
            let height = self.validator.operand_stack_height();
            self.validator.visitor(self.offset).$visit($($($arg.clone()),*)?)?;
            visit_all!(@emit $proposal self, height, Classify.$visit($($($arg),*)?))
        }
    )*};
    (@emit $proposal:ident $self:ident, $height:ident, $instruction:expr) => {
        if const { is_translated(stringify!($proposal)) } {
            $self.emitter.add($instruction, $self.offset as u32, $height)
        } else {
            unreachable!("validation refuses this operator")
        }
    };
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
            | b"tail_call"
            | b"exceptions"
    )
}

impl<'a> VisitOperator<'a> for Visitor<'_> {
    type Output = Result<()>;
    wasmparser::for_each_visit_operator!(visit_all);
}

impl FrameStack for Visitor<'_> {
    #[inline]
    fn current_frame(&self) -> Option<FrameKind> {
        self.validator.get_control_frame(0).map(|frame| frame.kind)
    }
}
