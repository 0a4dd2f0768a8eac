//! Calls and returns, by the convention of [`crate::isa::x64`].

use super::frame::Aside;
use super::stack::{Place, register};
use super::{Compiler, are_numbers, in_context};
use crate::bytecode::Counted;
use crate::isa::x64::assembler::{AluOp, Condition, Label, Rm, Size};
use crate::isa::x64::register::{CONVENTION, R9, R10, RAX};
use crate::layout::WORD;
use crate::machine::BaselineRequest;
use crate::wasm::{Builtin, BuiltinKind, Signature, TrapCode, Type};

impl Compiler<'_> {
    pub(super) fn call_function(&mut self, function: u32, tail: bool) -> Option<()> {
        let Signature { params, results } = self.module.function_signature(function);
        (are_numbers(params) && are_numbers(results)).then_some(())?;
        self.pass(params, self.places.len() - params.len());
        if function < self.module.imported_functions {
            self.asm.mov(Size::Qword, RAX, in_context(self.layout.imports + WORD * function));
            self.call_stub(self.layout.stubs.call_reference, tail, results);
        } else if tail {
            self.leave();
            self.asm.jump_to_function(function);
            self.is_reachable = false;
        } else {
            let landing = self.landing();
            self.asm.call_function(function, landing);
            self.receive(results);
        }
        Some(())
    }

    pub(super) fn call_indirect(&mut self, ty: u32, table: u32, tail: bool) -> Option<()> {
        let (Signature { params, results }, layout) = (self.module.signature(ty), self.layout);
        (are_numbers(params) && are_numbers(results)).then_some(())?;
        let index = self.slot_at(self.top());
        self.spill(self.top());
        self.places.pop();
        self.pass(params, self.places.len() - params.len());

        self.asm.mov(Size::Qword, RAX, index);
        self.asm.mov(Size::Qword, R10, in_context(layout.tables + WORD * table));
        self.asm.alu(AluOp::Cmp, Size::Qword, RAX, Rm::at(R10, layout.table_length as i32));
        self.trap_if(Condition::AboveOrEqual, TrapCode::TableOutOfBounds);
        self.asm.mov(Size::Qword, R10, Rm::at(R10, layout.table_entries as i32));
        self.asm.mov(Size::Qword, RAX, Rm::indexed(R10, RAX, WORD.ilog2() as u8, 0));
        if tail {
            self.asm.mov_immediate(R10, ty.into());
            self.asm.call_through(in_context(layout.stubs.check_reference), None);
        } else {
            let counts = u64::from(self.add_counters(Counted::Targets)) * size_of::<u32>() as u64;
            self.asm.mov_immediate(R10, counts << u32::BITS | u64::from(ty));
        }
        self.call_stub(if tail { layout.stubs.call_reference } else { layout.stubs.call_counted }, tail, results);
        Some(())
    }

    fn call_stub(&mut self, stub: u32, tail: bool, results: &[Type]) {
        if tail {
            self.leave();
            self.asm.jump_through(in_context(stub));
            self.is_reachable = false;
        } else {
            let landing = self.landing();
            self.asm.call_through(in_context(stub), landing);
            self.receive(results);
        }
    }

    /// Where an exception from the call at hand lands.
    fn landing(&mut self) -> Option<Label> {
        self.may_catch().then(|| self.aside(Aside::Land))
    }

    pub(super) fn builtin(&mut self, builtin: Builtin) -> Option<()> {
        let (params, result) = (builtin.kind.params(), builtin.result(self.module));
        (are_numbers(params) && are_numbers(result.as_slice())).then_some(())?;
        self.pass(params, self.places.len() - params.len());
        let stub = match builtin.kind {
            BuiltinKind::MemoryCopy if !builtin.is_metered => self.layout.stubs.memory_copy,
            BuiltinKind::MemoryFill if !builtin.is_metered => self.layout.stubs.memory_fill,
            _ => {
                self.asm.mov_immediate(RAX, builtin.number().into());
                self.asm.mov_immediate(R9, u64::from(builtin.second) << u32::BITS | u64::from(builtin.first));
                self.layout.stubs.builtin
            }
        };
        self.asm.call_through(in_context(stub), None);
        self.receive(result.as_slice());
        Some(())
    }

    pub(super) fn request(&mut self, request: BaselineRequest) {
        self.asm.mov_immediate(RAX, request as u64);
        self.asm.call_through(in_context(self.layout.stubs.baseline), None);
    }

    /// Pops the operands from `first` on, to where a callee with these parameters expects them.
    fn pass(&mut self, params: &[Type], first: usize) {
        self.spill_below(first);
        let arguments = || (first..).zip(params).zip(CONVENTION.arguments(params.iter().copied()));
        // Each that is left in a register is in the right one, so no move overwrites another's source.
        for ((depth, _), dest) in arguments() {
            if self.places[depth] == Place::Register && dest != Some(register(depth)) {
                self.spill(depth);
            }
        }
        for ((depth, &ty), dest) in arguments() {
            match dest {
                Some(dest) => self.copy(Size::of(ty), dest, depth),
                None => {
                    let word = self.buffer(depth - first);
                    self.write(word, depth);
                }
            }
        }
        self.places.truncate(first);
    }

    /// Pushes the results of a call.
    fn receive(&mut self, results: &[Type]) {
        for (index, &ty) in results.iter().enumerate() {
            let dest = self.push_register();
            let source = if index == 0 { CONVENTION.result(ty).into() } else { self.buffer(index) };
            self.asm.mov(Size::of(ty), dest, source);
        }
    }

    /// Returns the top operands. It leaves their places as they are.
    pub(super) fn give_back(&mut self) {
        let results = &self.module.function_signature(self.job.function).results;
        let first = self.places.len() - results.len();
        for index in 1..results.len() {
            let word = self.buffer(index);
            self.write(word, first + index);
        }
        if let Some(&ty) = results.first() {
            self.copy(Size::of(ty), CONVENTION.result(ty), first);
        }
        self.leave();
        self.asm.ret();
    }

    /// A word of the buffer. It changes `r10`.
    pub(super) fn buffer(&mut self, index: usize) -> Rm {
        self.asm.mov(Size::Qword, R10, in_context(self.layout.buffer));
        Rm::at(R10, index as i32 * WORD as i32)
    }
}
