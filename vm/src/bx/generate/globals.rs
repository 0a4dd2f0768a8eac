//! The script's globals. Where it can be, an object is in a constant global, so that its length is plain to the optimizer.

use wasm_encoder::{ConstExpr, Ieee64, ValType};

use super::body::Body;
use super::layout::Object;
use super::places::{Home, Place};
use crate::bx::program::{Expression, ExpressionKind, Variable};

/// Adds the Wasm globals for one of the script's, and to `start` whatever they need at run time.
pub fn define<'s>(start: &mut Body<'_, '_, 's>, variable: &Variable, value: &Expression<'s>) -> Home {
    if let ExpressionKind::Constant(bits) = value.kind {
        return add(start, variable, bits);
    }
    let home = add(start, variable, 0);
    let place = start.home(home, variable.ty);
    start.assign(place, value, value.span);
    home
}

fn add(start: &mut Body, variable: &Variable, value: i64) -> Home {
    let (layout, ty, name) = (start.layout, variable.ty, variable.name.text);
    let (first, before) = (start.module.globals.len(), start.bytes.len());
    if !variable.is_addressed && !layout.types.is_aggregate(ty) {
        for part in layout.values(ty) {
            start.module.add_global(name, part, true, &constant(part, value));
        }
        return Home::Value(Place::Global(first));
    }
    // The code since `before` is the global's value.
    let add_constant = |start: &mut Body| {
        let value = ConstExpr::raw(start.bytes.drain(before..));
        start.module.add_global(name, layout.reference(layout.box_of(ty), false), false, &value);
    };
    match layout.leaves(ty) {
        Some((element, length)) if layout.types.is_aggregate(element) && layout.is_constant(element) => {
            let array = layout.index(Object::Elements(element));
            start.constant(element, 0);
            start.code().i32_const(length as i32).array_new(array);
            add_constant(start);
            start.renew_elements(element, Place::Global(first));
        }
        _ if layout.is_constant(ty) => {
            start.constant(ty, value);
            start.make_box(ty);
            add_constant(start);
        }
        _ => {
            let reference = layout.reference(layout.box_of(ty), true);
            start.module.add_global(name, reference, true, &constant(reference, 0));
            start.constant(ty, value);
            start.code().global_set(first);
        }
    }
    Home::Boxed(Place::Global(first))
}

/// An integer or a float's bits, or else null.
pub fn constant(ty: ValType, value: i64) -> ConstExpr {
    match ty {
        ValType::Ref(reference) => ConstExpr::ref_null(reference.heap_type),
        ValType::I32 => ConstExpr::i32_const(value as i32),
        ValType::F64 => ConstExpr::f64_const(Ieee64::new(value as u64)),
        _ => ConstExpr::i64_const(value),
    }
}
