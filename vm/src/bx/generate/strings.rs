//! Code for strings. `library/strings.bx` has how they are laid out, and most of what is done with them.

use hashbrown::HashMap;
use wasm_encoder::{BlockType, InstructionSink, ValType};

use super::body::{Body, Scratch};
use super::globals;
use super::helpers::Helper;
use super::layout::Object;
use crate::bx::fault::Cause;
use crate::bx::program::{Expression, string_operator};
use crate::bx::source::Span;
use crate::bx::syntax::tree::BinaryOp;
use crate::bx::types::Type;

/// All of a script's literals lie in one array, which `_start` makes.
pub struct Literals<'s> {
    pub bytes: Vec<u8>,
    starts: HashMap<&'s str, u32>,
    global: u32,
}

impl Default for Literals<'_> {
    /// The array's header says that it has no room to spare.
    fn default() -> Self {
        Self { bytes: vec![0; 4], starts: HashMap::new(), global: 0 }
    }
}

/// Replaces the window on the stack by its length.
fn window_length(code: &mut InstructionSink) {
    code.i64_const(u32::MAX.into()).i64_and();
}

impl<'s> Body<'_, '_, 's> {
    pub fn declare_literals(&mut self) {
        if self.layout.has_strings {
            let ty = self.layout.reference(Object::Bytes, true);
            self.module.literals.global = self.module.add_global("bx.literals", ty, true, &globals::constant(ty, 0));
            self.call_helper(Helper::Literals);
        }
    }

    /// This comes after all procedures, when every literal is known.
    pub fn make_literals(&mut self) {
        let (bytes, Literals { global, .. }) = (self.layout.index(Object::Bytes), &self.module.literals);
        let (global, length) = (*global, self.module.literals.bytes.len() as i32);
        self.code().i32_const(0).i32_const(length).array_new_data(bytes, 0).global_set(global);
    }

    pub fn text(&mut self, text: &'s str) {
        let Literals { bytes, starts, global } = &mut self.module.literals;
        let start = *starts.entry(text).or_insert_with(|| {
            bytes.extend(text.as_bytes());
            (bytes.len() - text.len()) as u32
        });
        let global = *global;
        self.code().global_get(global).i64_const(i64::from(start) << 32 | text.len() as i64);
    }

    /// Replaces the string on the stack by its window.
    pub fn window(&mut self) -> InstructionSink<'_> {
        let window = self.scratch(ValType::I64, Scratch::Position);
        self.code().local_set(window).drop().local_get(window);
        self.code()
    }

    pub fn string_length(&mut self, string: &Expression<'s>) {
        self.value(string);
        window_length(&mut self.window());
    }

    pub fn byte(&mut self, string: &Expression<'s>, index: &Expression<'s>, span: Span) {
        self.value(string);
        self.value(index);
        let [index, window] = [Scratch::Index, Scratch::Position].map(|role| self.scratch(ValType::I64, role));
        self.at(span).local_set(index).local_tee(window).i64_const(32).i64_shr_u();
        self.check_index(Cause::StringIndex, |code| window_length(code.local_get(window)));
        let bytes = self.layout.index(Object::Bytes);
        self.code().i64_add().i32_wrap_i64().array_get_u(bytes).i64_extend_i32_u();
    }

    /// Replaces a string, a start and an end by that part of it.
    pub fn slice(&mut self) {
        let [window, from, to] =
            [Scratch::Position, Scratch::Index, Scratch::End].map(|role| self.scratch(ValType::I64, role));
        let mut code = self.code();
        code.local_set(to).local_set(from).local_set(window).block(BlockType::Empty).local_get(to).local_get(window);
        window_length(&mut code);
        code.i64_le_u().if_(BlockType::Empty).local_get(from).local_get(to).i64_le_u().br_if(1).end();
        window_length(code.local_get(from).local_get(to).local_get(window));
        self.call_library("refuse_slice");
        let mut code = self.code();
        code.unreachable().end().local_get(window).i64_const(32).i64_shr_u().local_get(from).i64_add();
        code.i64_const(32).i64_shl().local_get(to).local_get(from).i64_sub().i64_or();
    }

    /// Applies an operator to the two strings on the stack.
    pub fn on_strings(&mut self, op: BinaryOp, span: Span) {
        self.at(span);
        self.call_library(string_operator(op));
        match op {
            BinaryOp::Add | BinaryOp::Equal => {}
            BinaryOp::NotEqual => _ = self.code().i32_eqz(),
            _ => {
                self.constant(Type::INT, 0);
                self.on_integers(op, span);
            }
        }
    }
}
