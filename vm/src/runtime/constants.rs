//! Evaluates constant expressions. Their operands are where the collector does not look, so it must be paused.

use patchpoint_optimizer::wasm::{Field, ReferenceInstruction};

use super::arrays::Elements;
use super::{Context, address_of};
use crate::Trap;
use crate::module::{Expression, Term};

/// The bits of an expression's value.
pub(super) fn evaluate(context: &Context, expression: &Expression) -> Result<u128, Trap> {
    let mut stack = Vec::new();
    match expression {
        Expression::Term(term) => value(context, *term, &mut stack),
        Expression::Postfix(terms) => {
            for &term in terms {
                let result = value(context, term, &mut stack)?;
                stack.push(result);
            }
            Ok(stack[0])
        }
    }
}

fn value(context: &Context, term: Term, stack: &mut Vec<u128>) -> Result<u128, Trap> {
    let mut pop = || stack.pop().expect("validation found the operands");
    Ok(match term {
        Term::Constant(bits) => bits.into(),
        Term::Vector([low, high]) => u128::from(high) << 64 | u128::from(low),
        Term::Global(index) => context.global_words(index).get(),
        Term::Function(index) => address_of(context.function_reference(index)).into(),
        Term::Binary(op) => {
            let (right, left) = (pop() as u64, pop() as u64);
            op.evaluate(left, right).expect("validation allows only operations that cannot trap").into()
        }
        Term::Reference(instruction) => reference(context, instruction, pop)?.into(),
    })
}

fn reference(context: &Context, instruction: ReferenceInstruction, mut pop: impl FnMut() -> u128) -> Result<u64, Trap> {
    use ReferenceInstruction::*;
    let new = |ty: u32, length: u32| context.runtime.allocate(context.descriptor(ty), length);
    let shape = |ty: u32| context.code.module.info.shape(ty);
    let object = match instruction {
        RefI31 => return Ok(((pop() as u32) << 1 | 1).into()),
        StructNewDefault(ty) => new(ty, 0)?,
        ArrayNewDefault(ty) => new(ty, pop() as u32)?,
        StructNew(ty) => {
            let object = new(ty, 0)?;
            // SAFETY: these are the object's fields, and validation found a value for each.
            shape(ty).fields.iter().rev().for_each(|&field| unsafe { object.set(field, pop()) });
            object
        }
        ArrayNew(ty) => {
            let array = new(ty, pop() as u32)?;
            Elements::all(array).fill(pop());
            array
        }
        ArrayNewFixed(ty, length) => {
            let (array, element) = (new(ty, length)?, shape(ty).element());
            for index in (0..length).rev() {
                let offset = element.offset_at(index.into()).ok_or(Trap::AllocationTooLarge)?;
                // SAFETY: the array has this element, and validation found a value for it.
                unsafe { array.set(Field { offset, ..element }, pop()) };
            }
            array
        }
        _ => unreachable!("validation allows no other instruction here"),
    };
    Ok(object.bits())
}
