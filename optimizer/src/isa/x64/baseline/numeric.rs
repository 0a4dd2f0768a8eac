//! Operations on numbers, and accesses to memory.

use super::stack::{Place, register};
use super::{Compiler, unit};
use crate::bytecode::Counted;
use crate::isa::x64::assembler::{AluOp, Condition, CountOp, Extension, FloatOp, Precision, Rm, ShiftOp, Size};
use crate::isa::x64::register::{MEMORY, R10, RAX, RDI, RDX, RSI, xmm};
use crate::machine::BaselineRequest;
use crate::wasm::{BinaryOp, LoadOp, StoreOp, TrapCode, UnaryOp};

impl Compiler<'_> {
    pub(super) fn unary(&mut self, op: UnaryOp) {
        use {Extension::*, UnaryOp::*};
        match &mut self.comparison {
            Some((condition, _)) if op == I32Eqz => return *condition = condition.negated(),
            Some(_) => self.settle_comparison(),
            None => {}
        }
        let (size, result) = (Size::of(op.operand()), Size::of(op.result()));
        match op {
            I32Eqz | I64Eqz => {
                self.push(Place::Constant(0));
                self.comparison = Some((Condition::Equal, size));
            }
            I64ExtendI32U | I32ReinterpretF32 | I64ReinterpretF64 | F32ReinterpretI32 | F64ReinterpretI64 => {}
            I32WrapI64 => self.extend(Zero(Size::Dword)),
            I32Extend8S | I64Extend8S => self.extend(Sign(Size::Byte, result)),
            I32Extend16S | I64Extend16S => self.extend(Sign(Size::Word, result)),
            I64Extend32S | I64ExtendI32S => self.extend(Sign(Size::Dword, result)),
            I32Clz | I64Clz => self.count_bits(CountOp::Lzcnt, size),
            I32Ctz | I64Ctz => self.count_bits(CountOp::Tzcnt, size),
            I32Popcnt | I64Popcnt => self.count_bits(CountOp::Popcnt, size),
            F32ConvertI32S | F32ConvertI64S | F64ConvertI32S | F64ConvertI64S => {
                let (depth, source) = (self.top(), self.source(self.top()));
                self.asm.integer_to_float(Precision::of(op.result()), size, xmm(0), source);
                self.asm.mov(result, register(depth), xmm(0));
                self.result_at(depth);
            }
            _ => self.evaluate(BaselineRequest::Unary, op as u32, self.top()),
        }
    }

    fn extend(&mut self, extension: Extension) {
        let (depth, source) = (self.top(), self.source(self.top()));
        self.asm.load(extension, register(depth), source);
        self.result_at(depth);
    }

    fn count_bits(&mut self, op: CountOp, size: Size) {
        let (depth, source) = (self.top(), self.source(self.top()));
        self.asm.count(op, size, register(depth), source);
        self.result_at(depth);
    }

    pub(super) fn binary(&mut self, op: BinaryOp) {
        use BinaryOp::*;
        let (left, size) = (self.top() - 1, Size::of(op.operand()));
        let constant = self.immediate(left + 1, size);
        let mut compare = |condition| self.comparison = Some((condition, size));
        match op {
            I32Eq | I64Eq => return compare(Condition::Equal),
            I32Ne | I64Ne => return compare(Condition::NotEqual),
            I32LtS | I64LtS => return compare(Condition::Less),
            I32LtU | I64LtU => return compare(Condition::Below),
            I32GtS | I64GtS => return compare(Condition::Greater),
            I32GtU | I64GtU => return compare(Condition::Above),
            I32LeS | I64LeS => return compare(Condition::LessOrEqual),
            I32LeU | I64LeU => return compare(Condition::BelowOrEqual),
            I32GeS | I64GeS => return compare(Condition::GreaterOrEqual),
            I32GeU | I64GeU => return compare(Condition::AboveOrEqual),
            I32Add | I64Add => self.alu(AluOp::Add, size, left),
            I32Sub | I64Sub => self.alu(AluOp::Sub, size, left),
            I32And | I64And => self.alu(AluOp::And, size, left),
            I32Or | I64Or => self.alu(AluOp::Or, size, left),
            I32Xor | I64Xor => self.alu(AluOp::Xor, size, left),
            I32Mul | I64Mul => {
                let (dest, source) = (self.fill(size, left), self.source(left + 1));
                self.asm.multiply(size, dest, source);
            }
            I32Shl | I64Shl => self.shift(ShiftOp::Shl, size, left),
            I32ShrS | I64ShrS => self.shift(ShiftOp::Sar, size, left),
            I32ShrU | I64ShrU => self.shift(ShiftOp::Shr, size, left),
            I32Rotl | I64Rotl if constant.is_some() => self.shift(ShiftOp::Rol, size, left),
            I32Rotr | I64Rotr if constant.is_some() => self.shift(ShiftOp::Ror, size, left),
            I32DivU | I64DivU | I32RemU | I64RemU => self.divide(false, matches!(op, I32RemU | I64RemU), size, left),
            I32DivS | I64DivS | I32RemS | I64RemS if constant.is_some_and(|divisor| divisor != -1) => {
                self.divide(true, matches!(op, I32RemS | I64RemS), size, left);
            }
            F32Add | F64Add => self.float(FloatOp::Add, op, left),
            F32Sub | F64Sub => self.float(FloatOp::Sub, op, left),
            F32Mul | F64Mul => self.float(FloatOp::Mul, op, left),
            F32Div | F64Div => self.float(FloatOp::Div, op, left),
            F32Gt | F64Gt => self.order(Condition::Above, op, left, left + 1),
            F32Ge | F64Ge => self.order(Condition::AboveOrEqual, op, left, left + 1),
            F32Lt | F64Lt => self.order(Condition::Above, op, left + 1, left),
            F32Le | F64Le => self.order(Condition::AboveOrEqual, op, left + 1, left),
            _ => self.evaluate(BaselineRequest::Binary, op as u32, left),
        }
        self.result_at(left);
    }

    fn alu(&mut self, op: AluOp, size: Size, left: usize) {
        let dest = self.fill(size, left);
        match self.immediate(left + 1, size) {
            Some(value) => self.asm.alu_immediate(op, size, dest, value),
            None => {
                let source = self.source(left + 1);
                self.asm.alu(op, size, dest, source);
            }
        }
    }

    /// The processor takes a count modulo the width, as Wasm does.
    fn shift(&mut self, op: ShiftOp, size: Size, left: usize) {
        let dest = self.fill(size, left);
        match self.immediate(left + 1, size) {
            Some(count) => self.asm.shift(op, size, dest, Some((count as u32 % size.bits()) as u8)),
            None => {
                let count = self.fill(size, left + 1);
                self.asm.shift_by(op, size, dest, dest.into(), count);
            }
        }
    }

    /// A signed divisor must not be -1.
    fn divide(&mut self, is_signed: bool, is_remainder: bool, size: Size, left: usize) {
        self.spill_below(left);
        self.copy(size, R10, left + 1);
        self.copy(size, RAX, left);
        if self.immediate(left + 1, size).is_none_or(|divisor| divisor == 0) {
            self.asm.test(size, R10, R10);
            self.trap_if(Condition::Equal, TrapCode::DivisionByZero);
        }
        if is_signed {
            self.asm.extend_dividend(size);
        } else {
            self.asm.mov_immediate(RDX, 0);
        }
        self.asm.divide(is_signed, size, R10.into());
        self.asm.mov(size, register(left), if is_remainder { RDX } else { RAX });
    }

    /// Brings two operands to `xmm0` and `xmm1`.
    fn floats(&mut self, op: BinaryOp, first: usize, second: usize) -> Precision {
        let precision = Precision::of(op.operand());
        self.copy(precision.size(), xmm(0), first);
        self.copy(precision.size(), xmm(1), second);
        precision
    }

    fn float(&mut self, instruction: FloatOp, op: BinaryOp, left: usize) {
        let precision = self.floats(op, left, left + 1);
        self.asm.float(instruction, precision, xmm(0), xmm(0), xmm(1));
        self.asm.mov(precision.size(), register(left), xmm(0));
    }

    /// The condition must be false for a NaN.
    fn order(&mut self, condition: Condition, op: BinaryOp, first: usize, second: usize) {
        let precision = self.floats(op, first, second);
        self.asm.order(precision, xmm(0), xmm(1));
        self.flag_to(register(first.min(second)), condition);
    }

    /// Has the runtime compute an operation on the operands from `first` on.
    fn evaluate(&mut self, request: BaselineRequest, op: u32, first: usize) {
        self.spill_below(self.places.len());
        (first..self.places.len()).zip([RDI, RSI]).for_each(|(depth, dest)| self.copy(Size::Qword, dest, depth));
        self.asm.mov_immediate(RDX, op.into());
        self.request(request);
        self.asm.mov(Size::Qword, register(first), RAX);
        self.result_at(first);
    }

    pub(super) fn select(&mut self) {
        let counts = self.add_counters(Counted::Share { of: true });
        self.count(counts);
        let condition = self.test();
        let first = self.top() - 1;
        let (dest, other) = (self.fill(Size::Qword, first), self.source(first + 1));
        self.asm.move_if(condition.negated(), Size::Qword, dest, other);
        self.flag_to(RAX, condition);
        self.asm.alu_into(AluOp::Add, Size::Dword, unit(counts + 1), RAX);
        self.result_at(first);
    }

    pub(super) fn load(&mut self, op: LoadOp, offset: u32) {
        let (depth, width) = (self.top(), Size::within(op.width()));
        let extension = if op.is_signed() { Extension::Sign(width, Size::of(op.ty())) } else { Extension::Zero(width) };
        let address = self.address(depth, offset);
        self.asm.load(extension, register(depth), address);
        self.result_at(depth);
    }

    pub(super) fn store(&mut self, op: StoreOp, offset: u32) {
        let (value, width) = (self.top(), Size::within(op.width()));
        let address = self.address(value - 1, offset);
        match self.immediate(value, width) {
            Some(bits) => self.asm.store_immediate(width, address, bits),
            None => {
                let register = self.fill(Size::of(op.ty()), value);
                self.asm.store(width, address, register);
            }
        }
        self.places.truncate(value - 1);
    }

    /// A place in the near memory, or in the guard pages behind it.
    fn address(&mut self, depth: usize, offset: u32) -> Rm {
        if let Place::Constant(address) = self.places[depth]
            && let Ok(sum) = i32::try_from(address + u64::from(offset))
        {
            return Rm::at(MEMORY, sum);
        }
        let address = self.fill(Size::Dword, depth);
        if let Ok(offset) = i32::try_from(offset) {
            return Rm::indexed(MEMORY, address, 0, offset);
        }
        self.asm.mov_immediate(RAX, offset.into());
        self.asm.alu(AluOp::Add, Size::Qword, RAX, address);
        Rm::indexed(MEMORY, RAX, 0, 0)
    }
}
