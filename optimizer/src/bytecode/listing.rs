//! Bytecode as text, for people: `s3` is a slot, `out1` a cell of the outgoing area, and `acc` an accumulator.

use std::fmt::Write;

use super::select::{Instruction, Operand, Selection};
use super::slots::Slots;
use super::{Address, Arguments, Callee, Opcode, Pointer, Sink, Source, Test};
use crate::ir::Function;
use crate::wasm::{self, AtomicOp, Builtin, TrapCode, Type};

pub(super) fn list(function: &Function, selection: &Selection, slots: &Slots) -> String {
    let mut text = format!("frame: {} slots, {} outgoing\n", slots.count, selection.outgoing);
    for (block, range) in selection.blocks.entries() {
        let _ = writeln!(text, "{block}:");
        for instruction in &selection.instructions[range.start as usize..range.end as usize] {
            if !slots.is_idle(selection, instruction) {
                let mut reader = Reader { function, slots, operands: selection.operands(instruction).iter() };
                let _ = writeln!(text, "  {}", reader.line(instruction));
            }
        }
    }
    text
}

/// Takes the operands of one instruction in the order of their words.
struct Reader<'r, 'a> {
    function: &'r Function<'a>,
    slots: &'r Slots,
    operands: std::slice::Iter<'r, Operand>,
}

impl Reader<'_, '_> {
    fn line(&mut self, instruction: &Instruction) -> String {
        let (action, sink) = match instruction.opcode {
            Opcode::Copy(source) => (self.source(source, Type::I64), Some(Sink::Slot)),
            Opcode::CopyNarrow => (self.source(Source::Immediate, Type::I32), Some(Sink::Slot)),
            Opcode::Unary(op, source, sink) => {
                (format!("{} {}", wasm::spelling(op.name()), self.source(source, op.operand())), Some(sink))
            }
            Opcode::Binary(op, left, right, sink) => (self.binary(op, left, right), Some(sink)),
            Opcode::Select(then, otherwise, condition, sink) => {
                let condition = self.source(condition, Type::I32);
                let (otherwise, then) = (self.source(otherwise, Type::I64), self.source(then, Type::I64));
                (format!("select {then}, {otherwise}, {condition}"), Some(sink))
            }
            Opcode::CountChoice(source) => (format!("count_choice {}", self.source(source, Type::I32)), None),
            Opcode::Load(op, address, sink) => {
                (format!("{} {}", wasm::spelling(op.name()), self.address(address)), Some(sink))
            }
            Opcode::Store(op, address, source) => {
                let value = self.source(source, op.ty());
                (format!("{} {}, {value}", wasm::spelling(op.name()), self.address(address)), None)
            }
            Opcode::Atomic => {
                let (op, memory) = (AtomicOp::ALL[self.word() as usize], self.word());
                let (offset, arguments) = (self.source(Source::Immediate, Type::I64), self.arguments(3));
                let arguments = arguments[..=op.operands().len()].join(", ");
                (
                    format!("{}[{memory}, {offset}] {arguments}", wasm::spelling(op.name())),
                    op.result().map(|_| Sink::Slot),
                )
            }
            Opcode::CopyVector => (self.place(), Some(Sink::Slot)),
            Opcode::VectorConstant => {
                let words = [self.word(), self.word(), self.word(), self.word()].map(|word| format!("{word:#x}"));
                (format!("v128.const i32x4 {}", words.join(" ")), Some(Sink::Slot))
            }
            Opcode::Vector(op) => {
                let operands = self.arguments(op.params().len() as u32).join(", ");
                let lane = if op.has_lane() { format!("[{}]", self.word()) } else { String::new() };
                (format!("{}{lane} {operands}", wasm::spelling(op.name())), Some(Sink::Slot))
            }
            Opcode::VectorLoad(address) => (format!("v128.load {}", self.address(address)), Some(Sink::Slot)),
            Opcode::VectorStore(address) => {
                let value = self.place();
                (format!("v128.store {}, {value}", self.address(address)), None)
            }
            Opcode::Locate(sink) => {
                let (address, memory) = (self.arguments(1).remove(0), self.word());
                (format!("locate[{memory}] {address}, {}", self.source(Source::Immediate, Type::I64)), Some(sink))
            }
            Opcode::Allocate => {
                let action = format!("allocate[{}, {}]", self.word(), self.word());
                self.operands.next();
                (action, Some(Sink::Slot))
            }
            Opcode::Read(storage, pointer, sink) => {
                (format!("read.{} {}", storage.name().to_lowercase(), self.pointer(pointer)), Some(sink))
            }
            Opcode::Write(storage, pointer, source) => {
                let value = self.source(source, storage.ty());
                (format!("write.{} {}, {value}", storage.name().to_lowercase(), self.pointer(pointer)), None)
            }
            Opcode::Header(sink) => (format!("header {}", self.arguments(1)[0]), Some(sink)),
            Opcode::Descriptor(sink) => (format!("descriptor {}", self.word()), Some(sink)),
            Opcode::TrapIf(test) => {
                let test = self.test(test);
                (format!("trap {} if {test}", TrapCode::ALL[self.word() as usize].name()), None)
            }
            Opcode::GlobalGet { sink, .. } => (format!("global.get {}", self.word()), Some(sink)),
            Opcode::GlobalPoll => (format!("global.poll {}", self.word()), Some(Sink::Slot)),
            Opcode::GlobalSet { source, .. } => {
                let value = self.source(source, Type::I64);
                (format!("global.set {}, {value}", self.word()), None)
            }
            Opcode::MemoryCopy => (format!("memory.copy {}", self.arguments(3).join(", ")), None),
            Opcode::MemoryFill => (format!("memory.fill {}", self.arguments(3).join(", ")), None),
            Opcode::Builtin => {
                let (arguments, kind) = (self.gathered(Arguments::Many), Builtin::decode(self.word(), 0).kind);
                let (first, second) = (self.word(), self.word());
                (
                    format!("{}[{first}, {second}]({arguments})", wasm::spelling(kind.name())),
                    kind.result().map(|_| Sink::Slot),
                )
            }
            Opcode::Jump => (format!("jump {}", self.place()), None),
            Opcode::Branch { test, when, .. } => {
                let test = self.test(test);
                (format!("jump {} {} {test}", self.place(), if when { "if" } else { "unless" }), None)
            }
            Opcode::Switch { source, clamps, .. } => {
                let selector = self.source(source, Type::I32);
                let arms: Vec<_> = (0..=self.word()).map(|_| self.place()).collect();
                (format!("switch{} {selector} -> {}", if clamps { "" } else { ".bounded" }, arms.join(" ")), None)
            }
            Opcode::Call(callee, arguments) => {
                let call = format!("call {}", self.call(callee, arguments));
                (call, matches!(self.operands.as_slice().first(), Some(Operand::Write(_))).then_some(Sink::Slot))
            }
            Opcode::TailCall(callee) => (format!("tail_call {}", self.call(callee, Arguments::Many)), None),
            Opcode::Return => ("return".into(), None),
            Opcode::ReturnOne(source) => (format!("return {}", self.source(source, Type::I64)), None),
            Opcode::ReturnMany => (format!("return {}", self.gathered(Arguments::Many)), None),
            Opcode::Throw => (format!("throw {}", self.arguments(1)[0]), None),
            Opcode::Trap => (format!("trap {}", TrapCode::ALL[self.word() as usize].name()), None),
            Opcode::CountCall => ("count_call".into(), None),
            Opcode::Patchpoint => (format!("patchpoint {:#x}", self.word()), None),
            Opcode::Tally => ("tally".into(), None),
        };
        let mut line = match sink {
            None => action,
            Some(Sink::Accumulator) => format!("acc = {action}"),
            Some(Sink::Slot) => format!("{} = {action}", self.place()),
        };
        if let Some(Operand::Landing(block)) = self.operands.as_slice().last() {
            let _ = write!(line, " or land at {block}");
        }
        line
    }

    fn binary(&mut self, op: wasm::BinaryOp, left: Source, right: Source) -> String {
        let right = self.source(right, op.operand());
        format!("{} {}, {right}", wasm::spelling(op.name()), self.source(left, op.operand()))
    }

    fn test(&mut self, test: Test) -> String {
        match test {
            Test::Value(source) => self.source(source, Type::I32),
            Test::Binary(op, left, right) => self.binary(op, left, right),
        }
    }

    fn pointer(&mut self, pointer: Pointer) -> String {
        let (base, index) = match pointer {
            Pointer::Field(base) => (base, String::new()),
            Pointer::Element(base, index) => (base, format!("[{}]", self.source(index, Type::I32))),
        };
        format!("[{} + {}]{index}", self.source(base, Type::I64), self.word())
    }

    fn address(&mut self, address: Address) -> String {
        let base = match address {
            Address::Plain(source) => self.source(source, Type::I32),
            Address::Sum(left, right) => {
                let right = self.source(right, Type::I32);
                format!("({} + {right})", self.source(left, Type::I32))
            }
        };
        match self.word() {
            0 => format!("[{base}]"),
            offset => format!("[{base} + {offset}]"),
        }
    }

    fn call(&mut self, callee: Callee, arguments: Arguments) -> String {
        let callee = match callee {
            Callee::Own | Callee::Import => self.word().to_string(),
            Callee::Indirect { counted } => {
                let (index, table) = (self.arguments(1).remove(0), self.word());
                self.operands.nth(usize::from(counted));
                format!("table{table}[{index}]")
            }
            Callee::Reference { counted } => {
                let reference = self.arguments(1).remove(0);
                if counted {
                    self.operands.next();
                }
                format!("[{reference}]")
            }
        };
        format!("{callee}({})", self.gathered(arguments))
    }

    /// The slot where values are gathered, which is left out, and the values.
    fn gathered(&mut self, arguments: Arguments) -> String {
        self.operands.next();
        let count = if let Arguments::Fixed(count) = arguments { count.into() } else { self.word() };
        self.arguments(count).join(", ")
    }

    fn arguments(&mut self, count: u32) -> Vec<String> {
        let mut argument = || match self.operands.as_slice() {
            [Operand::Word(_), ..] => (self.word() / 2).to_string(),
            _ => self.place(),
        };
        (0..count).map(|_| argument()).collect()
    }

    fn source(&mut self, source: Source, ty: Type) -> String {
        match (source, ty) {
            (Source::Slot, _) => self.place(),
            (Source::Accumulator, _) => "acc".into(),
            (Source::Immediate, Type::I32) => (self.word() as i32).to_string(),
            (Source::Immediate, Type::F32) => format!("{:?}", f32::from_bits(self.word())),
            (Source::Immediate, _) => {
                let bits = u64::from(self.word()) | u64::from(self.word()) << 32;
                if ty == Type::F64 { format!("{:?}", f64::from_bits(bits)) } else { (bits as i64).to_string() }
            }
        }
    }

    fn place(&mut self) -> String {
        match self.operands.next() {
            Some(&(Operand::Read(value) | Operand::Write(value))) => format!("s{}", self.slots.of[value]),
            Some(Operand::Outgoing(cell)) => format!("out{cell}"),
            Some(Operand::Target(block)) => block.to_string(),
            _ => unreachable!("function {} has an instruction without the operands of its opcode", self.function.index),
        }
    }

    fn word(&mut self) -> u32 {
        match self.operands.next() {
            Some(&Operand::Word(word)) => word,
            _ => unreachable!("function {} has an instruction without the operands of its opcode", self.function.index),
        }
    }
}
