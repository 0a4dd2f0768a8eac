//! Frames, blocks, branches and calls.

use super::Emitter;
use crate::ir::{Block, EnteredAt};
use crate::isa::x64::assembler::{AluOp, Condition, Label, Rm, Size};
use crate::isa::x64::instruction::{CallTarget, Op, SourceOperand};
use crate::isa::x64::pauses::{RED_ZONE, pause};
use crate::isa::x64::register::{CONTEXT, FUEL, R10, RAX, RBP, RSP};
use crate::machine::{Piece, PieceKind};
use crate::wasm::TrapCode;

/// A frame up to this size is made before it is checked: there is room for it below the limit.
const LARGEST_UNCHECKED: u32 = 4096;

impl Emitter<'_> {
    pub(super) fn prologue(&mut self) {
        let code = self.input.code;
        let size = (self.slot_size * (self.allocation.slots + code.variables.len() as u32)).next_multiple_of(16);
        self.asm.enter();
        if size <= RED_ZONE && !code.insts.iter().any(|inst| inst.is_safepoint()) {
            return;
        }
        self.frame = size;
        let lowest = if size > LARGEST_UNCHECKED { RAX } else { RSP };
        if size > LARGEST_UNCHECKED {
            self.asm.lea(Size::Qword, lowest, Rm::at(RSP, -(size as i32)));
        } else if size > 0 {
            self.asm.alu_immediate(AluOp::Sub, Size::Qword, lowest, size as i32);
        }
        self.asm.alu(AluOp::Cmp, Size::Qword, lowest, in_context(self.layout.stack_limit));
        // Signed, in case the frame is larger than the stack's address.
        self.trap_if(Condition::Less, TrapCode::StackOverflow);
        if lowest != RSP {
            self.asm.mov(Size::Qword, RSP, lowest);
        }
        let calls_own =
            |op: &Op| matches!(op, Op::Call(target) | Op::Invoke(target) if !matches!(target, CallTarget::Stub(_)));
        if self.selection.counts_calls && self.selection.ops.iter().any(calls_own) {
            self.count_down(self.layout.stubs.report_calls);
        }
    }

    pub(super) fn piece(&mut self, piece: Piece) {
        let data = self.block_layout.pieces[piece];
        if data.alignment > 0 {
            self.asm.align(data.alignment);
        }
        self.asm.bind(self.labels[piece]);
        (self.flags, self.frequency) = (None, data.frequency);
        self.contents(piece);
    }

    pub(super) fn contents(&mut self, piece: Piece) {
        let data = self.block_layout.pieces[piece];
        match data.kind {
            PieceKind::Block(block) => self.block(block),
            PieceKind::Edge(block, index) => {
                // New code is of no use to a call that is running, and any later one has code of its own.
                if data.is_unseen && self.input.function.entry == EnteredAt::Call {
                    self.count_down(self.layout.stubs.report_unseen_edges);
                }
                self.moves(self.allocation.on_edge(block, index as usize));
                self.go_to(self.block_layout.start_of(self.input.function.blocks[block].succs[index as usize].block));
            }
        }
    }

    pub(super) fn charge(&mut self, units: SourceOperand) {
        if let SourceOperand::Immediate(units) = units {
            self.asm.alu_immediate(AluOp::Sub, Size::Qword, FUEL, units);
        } else {
            let units = self.source(units);
            self.asm.alu(AluOp::Sub, Size::Qword, FUEL, units);
        }
        self.pause_if(Condition::Less, TrapCode::OutOfFuel);
    }

    /// A trap for fuel or the deadline, from which the host may let the code go on.
    pub(super) fn pause_if(&mut self, condition: Condition, code: TrapCode) {
        let back = self.asm.label();
        let pause = self.out_of_line(move |this| pause(&mut this.asm, &this.layout.stubs, code, back));
        self.asm.jump_if(condition, pause);
        self.asm.bind(back);
        self.flags = None;
    }

    /// Counts an event, and calls a stub for the last of each period.
    fn count_down(&mut self, stub: u32) {
        let done = self.asm.label();
        let report = self.out_of_line(move |this| {
            this.asm.alu_immediate(AluOp::Add, Size::Qword, RSP, -(RED_ZONE as i32));
            this.asm.call_aside(in_context(stub));
            this.asm.alu_immediate(AluOp::Sub, Size::Qword, RSP, -(RED_ZONE as i32));
            this.asm.jump(done);
        });
        self.asm.alu_immediate(AluOp::Sub, Size::Dword, in_context(self.layout.unseen_edge_countdown), 1);
        self.asm.jump_if(Condition::Below, report);
        self.asm.bind(done);
    }

    fn block(&mut self, block: Block) {
        let range = self.input.code.range(block);
        if self.input.function.blocks[block].is_landing {
            self.asm.lea(Size::Qword, RSP, Rm::at(RBP, -(self.frame as i32)));
        }
        for position in range.start..range.end - 1 {
            let op = self.begin(position);
            self.inst(op);
        }
        let successor = |index| self.block_layout.successor(block, index);
        match *self.begin(range.end - 1) {
            Op::Jump => {
                self.moves(self.allocation.on_edge(block, 0));
                self.go_to(successor(0));
            }
            Op::Branch(test) => {
                self.test(test);
                // If neither side is next, the likelier one gets the jump that is taken first.
                let is_likely = self.input.frequencies.probability(self.input.function, block, 0) >= 0.5;
                let jumps_if_true = self.next == Some(successor(1)) || self.next != Some(successor(0)) && is_likely;
                let condition = if jumps_if_true { test.condition } else { test.condition.negated() };
                self.asm.jump_if(condition, self.labels[successor(usize::from(!jumps_if_true))]);
                self.go_to(successor(usize::from(jumps_if_true)));
            }
            Op::Switch { table, selector, scratch } => self.switch(block, table, self.reg(selector), self.reg(scratch)),
            Op::Invoke(target) => {
                self.call(target, Some(self.labels[successor(1)]));
                self.go_to(successor(0));
            }
            Op::Return => {
                self.asm.leave(self.frame > 0);
                self.asm.ret();
            }
            Op::TailCall(target) => self.tail_call(target),
            Op::Exit(index) => self.exit(index),
            Op::Trap(code) => self.asm.trap(code),
            _ => unreachable!("a block ends in a terminator"),
        }
    }

    /// Ends a piece by going on in another.
    pub(super) fn go_to(&mut self, piece: Piece) {
        match self.block_layout.pieces[piece].kind {
            _ if self.next == Some(piece) => {}
            PieceKind::Block(block) if self.block_layout.pieces[piece].is_copied => self.block(block),
            _ if self.copy_dispatch(piece) => {}
            _ => self.asm.jump(self.labels[piece]),
        }
    }

    pub(super) fn call(&mut self, target: CallTarget, landing: Option<Label>) {
        let position = self.current;
        match target {
            CallTarget::Function(function) => self.asm.call_function(function, landing),
            CallTarget::Stub(stub) => self.asm.call_through(in_context(stub), landing),
            CallTarget::Reference(ty) | CallTarget::Flat(ty) => {
                let done = self.asm.label();
                let unusual = self.out_of_line(move |this| {
                    this.find_reference(target);
                    this.asm.mov_immediate(R10, ty.into());
                    this.asm.call_through(in_context(this.layout.stubs.call_checked), landing);
                    this.end_safepoint(position);
                    this.asm.jump(done);
                });
                let entry = self.resolve(target, ty, unusual);
                self.asm.call_through(entry, landing);
                self.asm.bind(done);
            }
        }
        self.end_safepoint(position);
    }

    fn tail_call(&mut self, target: CallTarget) {
        let through = match target {
            CallTarget::Function(function) => {
                self.asm.leave(self.frame > 0);
                return self.asm.jump_to_function(function);
            }
            CallTarget::Stub(stub) => in_context(stub),
            CallTarget::Reference(ty) | CallTarget::Flat(ty) => {
                let unusual = self.out_of_line(move |this| {
                    this.find_reference(target);
                    this.asm.mov_immediate(R10, ty.into());
                    this.asm.call_through(in_context(this.layout.stubs.check_reference), None);
                    this.tail_call(CallTarget::Stub(this.layout.stubs.call_reference));
                });
                self.resolve(target, ty, unusual)
            }
        };
        self.asm.leave(self.frame > 0);
        self.asm.jump_through(through);
    }
}

pub(super) fn in_context(offset: u32) -> Rm {
    Rm::at(CONTEXT, offset as i32)
}
