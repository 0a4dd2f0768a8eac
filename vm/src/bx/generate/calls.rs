//! Code for calls: of procedures, of WASI, and of the intrinsics that stand for single instructions.

use wasm_encoder::{MemArg, MemArgTarget};

use super::body::Body;
use super::faults::{CAUSE, HANDLED, LIMIT, VALUE};
use super::layout::Object;
use crate::bx::intrinsics::{Intrinsic, Slot};
use crate::bx::program::{Callee, Expression, ExpressionKind};
use crate::bx::source::Span;

const AT: MemArg = MemArg { offset: 0, align: 0, target: MemArgTarget::Memory(0), ordering: None };

impl<'s> Body<'_, '_, 's> {
    pub fn call(&mut self, callee: Callee, arguments: &[Expression<'s>], span: Span) {
        let (parameters, result) = match callee {
            Callee::Series(procedures) => return self.series(procedures, arguments, span),
            Callee::Procedure(_) => (&[][..], None),
            Callee::Intrinsic(intrinsic) => (intrinsic.signature().0, Some(intrinsic.signature().1)),
            Callee::Import(index) => {
                let call = self.module.program.imports[index as usize];
                (call.parameters, Some(call.result))
            }
        };
        for (position, argument) in arguments.iter().enumerate() {
            self.value(argument);
            if parameters.get(position) == Some(&Slot::Narrow) {
                self.code().i32_wrap_i64();
            }
        }
        self.at(span);
        match callee {
            Callee::Procedure(index) => self.call_procedure(index),
            Callee::Intrinsic(intrinsic) => self.intrinsic(intrinsic),
            Callee::Import(index) => _ = self.code().call(index),
            Callee::Series(_) => unreachable!("it has been written"),
        }
        if result == Some(Slot::Narrow) {
            self.code().i64_extend_i32_u();
        }
    }

    pub fn call_procedure(&mut self, index: u32) {
        let function = self.module.function_of(index);
        self.code().call(function);
    }

    /// The checker has seen to it that the program has this one.
    pub fn call_library(&mut self, name: &str) {
        self.call_procedure(self.module.program.library[name]);
    }

    /// As in any call, all the arguments are evaluated first.
    #[inline(never)]
    fn series(&mut self, procedures: &[u32], arguments: &[Expression<'s>], span: Span) {
        let is_literal =
            |argument: &Expression| matches!(argument.kind, ExpressionKind::Constant(_) | ExpressionKind::Text(_));
        let mut kept = Vec::new();
        for argument in arguments.iter().filter(|argument| !is_literal(argument)) {
            self.value(argument);
            let locals: Vec<_> = self.layout.values(argument.ty).map(|ty| self.borrow(ty)).collect();
            locals.iter().rev().for_each(|&local| _ = self.code().local_set(local));
            kept.push(locals);
        }
        self.at(span);
        let (mut arguments, mut kept) = (arguments.iter(), kept.into_iter());
        for &procedure in procedures {
            for argument in arguments.by_ref().take(self.module.program.procedures[procedure as usize].parameters) {
                if is_literal(argument) {
                    self.value(argument);
                    continue;
                }
                for local in kept.next().into_iter().flatten() {
                    self.code().local_get(local);
                    self.give_back(local);
                }
            }
            self.call_procedure(procedure);
        }
    }

    #[inline(never)]
    fn intrinsic(&mut self, intrinsic: Intrinsic) {
        use Intrinsic::*;
        let layout = self.layout;
        let bytes = || layout.index(Object::Bytes);
        if intrinsic == Slice {
            self.slice();
        }
        let mut code = if intrinsic == StartOf { self.window() } else { self.code() };
        match intrinsic {
            Load8 => code.i32_load8_u(AT),
            Load32 => code.i32_load(AT),
            Load64 => code.i64_load(AT),
            Store8 => code.i32_store8(AT),
            Store32 => code.i32_store(AT),
            Store64 => code.i64_store(AT),
            CopyMemory => code.memory_copy(0, 0),
            GrowMemory => code.memory_grow(0),
            NewBytes => code.array_new_default(bytes()),
            Capacity => code.array_len(),
            GetByte => code.array_get_u(bytes()),
            SetByte => code.array_set(bytes()),
            CopyBytes => code.array_copy(bytes(), bytes()),
            BytesOf => code.drop(),
            StartOf => code.i64_const(32).i64_shr_u(),
            SquareRoot => code.f64_sqrt(),
            RoundDown => code.f64_floor(),
            Round => code.f64_nearest(),
            Magnitude => code.f64_abs(),
            Convert => code.f64_convert_i64_s(),
            Truncate => code.i64_trunc_sat_f64_s(),
            BitsOf => code.i64_reinterpret_f64(),
            FloatOf => code.f64_reinterpret_i64(),
            LeadingZeros => code.i64_clz(),
            Handled => code.global_get(HANDLED),
            Fault => code.global_set(LIMIT).global_set(VALUE).global_set(CAUSE).unreachable(),
            Slice | StringOf | Same => &mut code,
        };
    }
}
