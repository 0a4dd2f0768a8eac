//! The frame, and each way into and out of it other than a call or a return.
//!
//! ```text
//! rsp → | tier 0's slots … | r13 r12 r11, if an exception may land | rbx | ← rbp
//! ```

use super::stack::slot;
use super::{COUNTS, Compiler, in_context, is_number, unit};
use crate::isa::x64::assembler::{AluOp, BitwiseOp, Condition, Label, Rm, Size};
use crate::isa::x64::pauses::pause;
use crate::isa::x64::register::{CONVENTION, Encoded, R10, RAX, RBP, RCX, RDI, RDX, RSI, RSP, SCRATCH, processor, xmm};
use crate::layout::WORD;
use crate::machine::{BaselineCode, BaselineRequest};
use crate::processor::Reg;
use crate::stack_maps::Root;
use crate::wasm::TrapCode;

/// A debug build has a local for each value that it computes, and validation allows 50,000.
pub(super) const MOST_SLOTS: u32 = 1 << 16;

/// So many locals are zeroed in each turn of a loop, if there are several times as many.
const ZEROED_AT_ONCE: usize = 16;

/// Stands for the address of the counts, and takes as many bytes as any.
const NO_ADDRESS: u64 = 1 << 63;

/// Code that seldom runs.
pub(super) enum Aside {
    Trap(TrapCode),
    Pause {
        code: TrapCode,
        back: Label,
    },
    SampleCall {
        back: Label,
    },
    SampleTurn {
        back: Label,
        slots: u32,
    },
    /// An exception from a call lands.
    Land,
}

impl Compiler<'_> {
    /// The callee-saves that the frame holds, each with its distance below `rbp`. The unwinder restores none of them.
    fn saved(&self) -> impl Iterator<Item = (Reg, u32)> + use<> {
        let count = if self.job.has_landings { usize::MAX } else { 1 };
        processor(self.module).callee_saves.into_iter().zip((1..).map(|index| WORD * index)).take(count)
    }

    fn frame_bytes(&self) -> u32 {
        (WORD * (self.job.slots + self.saved().count() as u32)).next_multiple_of(16)
    }

    pub(super) fn slots_in_use(&self) -> u32 {
        (self.locals.len() + self.places.len()) as u32
    }

    /// Where `rsp` points.
    fn frame_end(&self) -> Rm {
        Rm::at(RBP, -(self.frame_bytes() as i32))
    }

    fn save_registers(&mut self) {
        self.saved().for_each(|(register, below)| self.asm.store(Size::Qword, Rm::at(RBP, -(below as i32)), register));
        self.asm.mov_immediate(COUNTS, NO_ADDRESS);
        let past_address = self.asm.label();
        self.asm.bind(past_address);
        self.count_addresses.push(past_address);
        if self.module.has_shared_memory() {
            self.asm.alu(AluOp::Add, Size::Qword, COUNTS, in_context(self.layout.stripe));
            self.asm.mov(Size::Qword, COUNTS, Rm::at(COUNTS, 0));
        }
    }

    /// Drops the frame of a call in which nothing has landed.
    pub(super) fn leave(&mut self) {
        self.asm.mov(Size::Qword, COUNTS, Rm::at(RBP, -(WORD as i32)));
        self.asm.leave(true);
    }

    pub(super) fn prologue(&mut self) {
        self.asm.enter();
        self.asm.lea(Size::Qword, RAX, self.frame_end());
        self.asm.alu(AluOp::Cmp, Size::Qword, RAX, in_context(self.layout.stack_limit));
        self.trap_if(Condition::Less, TrapCode::StackOverflow);
        self.asm.mov(Size::Qword, RSP, RAX);
        self.save_registers();

        let params = &self.module.function_signature(self.job.function).params;
        for (index, (&ty, register)) in params.iter().zip(CONVENTION.arguments(params.iter().copied())).enumerate() {
            let word = register.filter(|register| !register.is_xmm()).unwrap_or_else(|| {
                let source = register.map_or_else(|| self.buffer(index), Rm::from);
                self.asm.mov(Size::of(ty), RAX, source);
                RAX
            });
            self.asm.store(Size::Qword, slot(index), word);
        }
        self.zero_locals(params.len());

        let back = self.asm.label();
        self.count(BaselineCode::CALLS);
        self.count_down(Aside::SampleCall { back }, back);
        self.check_deadline();
    }

    fn zero_locals(&mut self, mut first: usize) {
        if first < self.locals.len() {
            self.asm.bitwise(BitwiseOp::Xor, SCRATCH, SCRATCH, SCRATCH);
        }
        if let turns @ 4.. = (self.locals.len() - first) / ZEROED_AT_ONCE {
            let (again, bytes) = (self.asm.label(), |slots: usize| slots as i32 * WORD as i32);
            self.asm.mov_immediate(RAX, bytes(turns * ZEROED_AT_ONCE) as u64);
            self.asm.bind(again);
            for index in (0..ZEROED_AT_ONCE).step_by(2) {
                self.asm.store(
                    Size::Vector,
                    Rm::indexed(RSP, RAX, 0, bytes(first + index) - bytes(ZEROED_AT_ONCE)),
                    SCRATCH,
                );
            }
            self.asm.alu_immediate(AluOp::Sub, Size::Dword, RAX, bytes(ZEROED_AT_ONCE));
            self.asm.jump_if(Condition::NotEqual, again);
            first += turns * ZEROED_AT_ONCE;
        }
        // A frame has at least one slot after its locals.
        (first..self.locals.len()).step_by(2).for_each(|index| self.asm.store(Size::Vector, slot(index), SCRATCH));
    }

    /// Counts a call or a loop turn, and binds `back` after that.
    pub(super) fn count_down(&mut self, sample: Aside, back: Label) {
        let sample = self.aside(sample);
        self.asm.alu_immediate(AluOp::Sub, Size::Dword, unit(BaselineCode::COUNTDOWN), 1);
        self.asm.jump_if(Condition::LessOrEqual, sample);
        self.asm.bind(back);
    }

    pub(super) fn trap_if(&mut self, condition: Condition, code: TrapCode) {
        let trap = self.aside(Aside::Trap(code));
        self.asm.jump_if(condition, trap);
    }

    pub(super) fn aside(&mut self, aside: Aside) -> Label {
        let label = self.asm.label();
        self.asides.push((label, self.asm.position.offset, aside));
        label
    }

    /// Leaves the instruction at hand, and all that follows, to the interpreter.
    pub(super) fn resume_in_interpreter(&mut self) {
        self.spill_below(self.places.len());
        self.keep_slots();
        self.asm.mov_immediate(RSI, self.asm.position.offset.into());
        self.asm.mov_immediate(RDX, self.slots_in_use().into());
        self.hand_over(BaselineRequest::Resume);
        self.is_reachable = false;
    }

    fn keep_slots(&mut self) {
        self.asm.mov(Size::Qword, RDI, RSP);
        self.asm.mov_immediate(RSI, self.job.slots.into());
        self.request(BaselineRequest::KeepSlots);
    }

    fn hand_over(&mut self, request: BaselineRequest) {
        self.saved().for_each(|(register, below)| self.asm.mov(Size::Qword, register, Rm::at(RBP, -(below as i32))));
        self.asm.leave(true);
        self.asm.mov_immediate(RDI, self.job.function.into());
        self.asm.mov_immediate(RAX, request as u64);
        self.asm.jump_through(in_context(self.layout.stubs.baseline));
    }

    fn add_asides(&mut self) {
        let (taken_over, landed) = (self.asm.label(), self.asm.label());
        let asides = std::mem::take(&mut self.asides);
        for (label, offset, aside) in &asides {
            self.asm.bind(*label);
            self.asm.position.offset = *offset;
            match *aside {
                Aside::Trap(code) => self.asm.trap(code),
                Aside::Pause { code, back } => pause(&mut self.asm, &self.layout.stubs, code, back),
                Aside::SampleCall { back } => {
                    self.asm.mov_immediate(RDI, self.job.function.into());
                    self.request(BaselineRequest::SampleCall);
                    self.asm.jump(back);
                }
                Aside::SampleTurn { back, slots } => {
                    let numbers = [(RDI, self.job.function), (RSI, *offset), (RCX, slots)];
                    numbers.into_iter().for_each(|(register, number)| self.asm.mov_immediate(register, number.into()));
                    self.asm.mov(Size::Qword, RDX, RSP);
                    self.request(BaselineRequest::SampleTurn);
                    self.asm.test(Size::Qword, RAX, RAX);
                    self.asm.jump_if(Condition::Equal, back);
                    self.asm.jump(taken_over);
                }
                // Nothing more is counted, so that register can keep the offset over a request.
                Aside::Land => {
                    self.asm.mov_immediate(COUNTS, (*offset).into());
                    self.asm.jump(landed);
                }
            }
        }
        if !self.loops.is_empty() {
            self.asm.bind(taken_over);
            self.asm.mov(Size::Qword, RDI, RAX);
            self.asm.mov(Size::Qword, R10, xmm(0));
            self.leave();
            self.asm.jump_through(R10.into());
        }
        if asides.iter().any(|(.., aside)| matches!(aside, Aside::Land)) {
            self.asm.bind(landed);
            self.asm.lea(Size::Qword, RSP, self.frame_end());
            self.keep_slots();
            self.asm.mov(Size::Dword, RSI, COUNTS);
            self.hand_over(BaselineRequest::Land);
        }
    }

    /// Adds an entry for each loop.
    fn add_loop_entries(&mut self) -> Vec<Label> {
        if self.loops.is_empty() {
            return Vec::new();
        }
        let (shared, copy) = (self.asm.label(), self.asm.label());
        let add_entry = |index| {
            let entry = self.asm.label();
            self.asm.bind(entry);
            self.asm.mov_immediate(RSI, index);
            self.asm.jump(shared);
            entry
        };
        let entries = (0..self.loops.len() as u64).map(add_entry).collect();
        self.asm.bind(shared);
        self.asm.enter();
        self.asm.lea(Size::Qword, RSP, self.frame_end());
        self.save_registers();
        self.asm.mov_immediate(RCX, self.job.slots.into());
        self.asm.bind(copy);
        let last_of = |slots| Rm::indexed(slots, RCX, WORD.ilog2() as u8, -(WORD as i32));
        self.asm.mov(Size::Qword, RAX, last_of(RDI));
        self.asm.store(Size::Qword, last_of(RSP), RAX);
        self.asm.alu_immediate(AluOp::Sub, Size::Dword, RCX, 1);
        self.asm.jump_if(Condition::NotEqual, copy);
        self.jump_by(RSI, self.loops.iter().map(|&(_, header)| header).collect());
        entries
    }

    pub(super) fn finish(mut self) -> BaselineCode {
        self.add_asides();
        let entries = self.add_loop_entries();
        // The frame has nothing of its own for the collector.
        let callers_value = |register: Reg| match self.saved().find(|&(saved, _)| saved == register) {
            Some((_, below)) => Root::Frame(below),
            None => Root::Register(register.number()),
        };
        let (roots, frame_bytes): (Vec<_>, _) =
            (processor(self.module).callee_saves.into_iter().map(callers_value).collect(), self.frame_bytes());

        let (mut native, places) = self.asm.finish_and_locate(&[&entries[..], &self.count_addresses].concat());
        native.frame_bytes = frame_bytes;
        for call in native.calls.iter().filter(|_| self.job.needs_stack_maps) {
            native.stack_maps.add(call.return_pc, roots.iter().copied());
        }
        let (entries, past_addresses) = places.split_at(entries.len());
        BaselineCode {
            native,
            units: self.units,
            counters: self.counters,
            loops: self.loops.iter().zip(entries).map(|(&(offset, _), &entry)| (offset, entry)).collect(),
            references: (0..).zip(self.locals).filter(|&(_, ty)| !is_number(ty)).map(|(slot, _)| slot).collect(),
            count_addresses: past_addresses.iter().map(|past| past - size_of::<u64>() as u32).collect(),
        }
    }
}
