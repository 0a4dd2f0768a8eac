//! Writes the code for the instructions that do not branch.

use patchpoint_optimizer::bytecode::{Counters, HEADER_SLOTS};
use patchpoint_optimizer::ir::Position;
use patchpoint_optimizer::layout::WORD;
use patchpoint_optimizer::wasm::{
    self, Access, AtomicOp, BinaryOp, Builtin, BuiltinKind, Instruction, Int128Op, LoadOp, ModuleInfo, NanFilter,
    Signature, Storage, StoreOp, TrapCode, UnaryOp, VectorInstruction, VectorOp,
};
use wasmparser::Result;

use super::control::Label;
use super::prefixes::{Handlers, Prefix, joinable};
use crate::code::{SourceMap, StackCode};
use crate::execute::interpreter::instructions as i;
use crate::execute::interpreter::machine::{Handler, Step, handler, handler_units};
use crate::execute::interpreter::operands::{
    Callee, Consecutive, Defined, Immediate, Import, Imported, InMemory, Indirect, Many, Off, Own, Plain, Reference,
    Slot, Stack, ToStack, Top,
};

/// The constant 0, as an argument.
pub(super) const ZERO: u32 = 1;

/// Working memory that outlasts one function.
#[derive(Default)]
pub(super) struct Buffers {
    units: Vec<u32>,
    counters: Vec<Counters>,
    labels: Vec<Label>,
}

pub(super) struct Emitter<'m> {
    pub module: &'m ModuleInfo,
    pub units: Vec<u32>,
    pub counters: Vec<Counters>,
    pub labels: Vec<Label>,
    pub map: SourceMap,
    pub prefix: Prefix,
    with_sites: bool,
    /// The code unit that has the cost of the stretch of code being written, if it uses fuel.
    charge: Option<usize>,
    /// How many slots the locals take, and the indices of those that are vectors.
    locals: u32,
    vector_locals: Vec<u32>,
    /// The height of the operand stack, and the greatest that it has had.
    pub height: u32,
    highest: u32,
    pub is_reachable: bool,
    /// How many constructs were opened in code that cannot be reached.
    pub skipped: u32,
}

impl<'m> Emitter<'m> {
    pub fn new(
        module: &'m ModuleInfo,
        function: u32,
        locals: u32,
        vector_locals: Vec<u32>,
        buffers: Buffers,
        with_sites: bool,
    ) -> Self {
        let locals = locals + vector_locals.len() as u32;
        let Buffers { mut units, mut counters, labels } = buffers;
        counters.clear();
        units.clear();
        units.push(0);
        let map = SourceMap::default();
        let mut emitter = Self {
            module,
            units,
            counters,
            labels,
            map,
            prefix: Prefix::default(),
            with_sites,
            charge: None,
            locals,
            vector_locals,
            height: 0,
            highest: 0,
            is_reachable: true,
            skipped: 0,
        };
        let signature = module.function_signature(function);
        let params = signature.params.len() as u32;
        emitter.labels.push(Label::function(signature.results.len() as u32));
        emitter.emit::<i::CountStackCall, _>([]);
        emitter.emit::<i::ZeroLocals, _>([params * WORD, locals - params]);
        emitter.check_deadline();
        emitter
    }

    /// # Safety
    /// It must have been given the whole of a valid body.
    pub unsafe fn finish(mut self) -> (StackCode, Buffers) {
        // A frame too large for its code unit is larger than any stack, so the slots that wrapped are never reached.
        self.units[0] = self.locals.saturating_add(self.highest).saturating_add(1).saturating_mul(WORD);
        self.map.landings.sort_unstable();
        let Self { units, counters, labels, map, .. } = self;
        // SAFETY: the caller's.
        (unsafe { StackCode::new(&units, &counters, map) }, Buffers { units, counters, labels })
    }

    /// [`Emitter::add`], where it is not worth inlining.
    #[inline(never)]
    pub fn add_any(&mut self, instruction: Instruction, offset: u32) -> Result<()> {
        self.add(instruction, offset, false)
    }

    /// Adds a validated instruction. It is inlined where the kind of instruction is known, which leaves one arm.
    #[inline(always)]
    pub fn add(&mut self, instruction: Instruction, offset: u32, on_vectors: bool) -> Result<()> {
        if self.with_sites {
            self.note_site(offset);
        }
        if self.module.counts_fuel && self.is_reachable {
            self.charge_fuel(instruction.ends_stretch());
        }
        let filter = instruction.may_make_nan().filter(|_| self.module.has_canonical_nans && self.is_reachable);
        match instruction {
            Instruction::Else => self.open_else(),
            Instruction::Catch(tag) => self.open_catch(tag, offset),
            Instruction::End => self.close(0, offset),
            Instruction::Delegate(depth) => self.close(depth, offset),
            Instruction::Block(_)
            | Instruction::Loop(_)
            | Instruction::If(_)
            | Instruction::TryTable(_)
            | Instruction::Try(_)
                if !self.is_reachable =>
            {
                self.skipped += 1;
            }
            _ if !self.is_reachable => {}
            Instruction::Nop => {}
            Instruction::Unreachable => {
                self.emit::<i::Trap, _>([TrapCode::Unreachable as u32]);
                self.is_reachable = false;
            }
            Instruction::Block(ty) => self.open_block(ty),
            Instruction::Loop(ty) => self.open_loop(ty, offset),
            Instruction::If(ty) => self.open_if(ty, offset),
            Instruction::TryTable(table) => self.open_try(table.ty, table.catches),
            Instruction::Try(ty) => self.open_try(ty, Vec::new()),
            Instruction::Rethrow(depth) => self.rethrow(depth),
            Instruction::Br(depth) => self.branch(depth),
            Instruction::BrIf(depth) => self.branch_if(depth, Some(offset)),
            Instruction::BrTable(table) => self.branch_table(&table, offset)?,
            Instruction::Return => self.branch(self.labels.len() as u32 - 1),
            Instruction::Call { function, tail } => self.call_function(function, tail),
            Instruction::CallIndirect { ty, table, tail } => {
                self.height -= 1;
                self.call::<Indirect<Off>>(&[self.slot(self.height), table, ty], self.module.signature(ty), tail);
            }
            Instruction::CallRef { ty, tail } => {
                self.height -= 1;
                self.call::<Reference<Off>>(&[self.slot(self.height)], self.module.signature(ty), tail);
            }
            Instruction::Throw(tag) => self.throw_new(tag),
            Instruction::ThrowRef => self.throw(self.height - 1, 0),
            Instruction::Drop => self.set_top(self.height - 1 - u32::from(on_vectors)),
            Instruction::Select if on_vectors => self.vector_operation(VectorOp::V128Select, 0),
            Instruction::Select => {
                self.emit::<i::Select<Stack, (Stack, Stack), ToStack>, _>([]);
                self.height -= 2;
            }
            Instruction::LocalGet(index) => match self.local(index) {
                (slot, true) => self.get_vector(slot),
                (slot, false) => self.push_local(slot),
            },
            Instruction::LocalSet(index) => match self.local(index) {
                (slot, true) => {
                    self.tee_vector(slot);
                    self.set_top(self.height - 2);
                }
                (slot, false) => self.pop::<i::Copy<Stack>>(slot),
            },
            Instruction::LocalTee(index) => match self.local(index) {
                (slot, true) => self.tee_vector(slot),
                (slot, false) => self.emit_joined(joinable::<i::Copy<Top>>(), [slot]),
            },
            Instruction::GlobalGet(index) => {
                self.module.global_words(index).for_each(|word| match self.module.globals[word as usize].imported {
                    true => self.push::<i::GlobalGet<Imported, ToStack>, _>([word]),
                    false => self.push::<i::GlobalGet<Defined, ToStack>, _>([word]),
                });
            }
            Instruction::GlobalSet(index) => {
                self.module.global_words(index).rev().for_each(|word| {
                    match self.module.globals[word as usize].imported {
                        true => self.pop::<i::GlobalSet<Stack, Imported>>(word),
                        false => self.pop::<i::GlobalSet<Stack, Defined>>(word),
                    }
                });
            }
            Instruction::Constant(_, bits) => match u32::try_from(bits) {
                Ok(narrow) => self.push_number(narrow),
                Err(_) => self.push::<i::Push<Immediate>, _>([bits as u32, (bits >> 32) as u32]),
            },
            Instruction::Unary(op) => self.unary(op),
            Instruction::Binary(op) => self.binary(op),
            Instruction::Load(op, access) => self.load(op, access),
            Instruction::Store(op, access) => self.store(op, access),
            Instruction::Atomic(op, access) => self.atomic(op, access),
            Instruction::Int128(op) => self.int128(op),
            Instruction::Builtin(builtin) => self.builtin_on_stack(builtin.in_module(self.module)),
            Instruction::Reference(instruction) => self.reference(instruction),
            Instruction::Vector(instruction) => self.vector(instruction),
            Instruction::Unsupported => unreachable!("validation refuses this operator"),
        }
        if let Some(filter) = filter {
            self.filter_nan(filter);
        }
        Ok(())
    }

    #[cold]
    fn filter_nan(&mut self, filter: NanFilter) {
        match filter {
            NanFilter::Scalar(_, equals, nan) => {
                let result = self.slot(self.height - 1);
                self.push::<i::Push<Immediate>, _>([nan as u32, (nan >> 32) as u32]);
                (0..2).for_each(|_| self.push::<i::Push<Slot>, _>([result]));
                self.binary(equals);
                self.emit::<i::Select<Stack, (Stack, Stack), ToStack>, _>([]);
                self.height -= 2;
            }
            NanFilter::Lanes(equals, nans) => {
                let result = self.slot(self.height - 2);
                self.vector(VectorInstruction::Constant([nans; 2]));
                (0..2).for_each(|_| self.get_vector(result));
                self.vector_operation(equals, 0);
                self.vector_operation(VectorOp::V128Bitselect, 0);
            }
        }
    }

    #[inline(always)]
    pub fn unary(&mut self, op: UnaryOp) {
        self.emit_joined(op.visit(OnStack), []);
    }

    #[inline(always)]
    pub fn binary(&mut self, op: BinaryOp) {
        self.emit_joined(op.visit(OnStack), []);
        self.height -= 1;
    }

    #[inline(always)]
    pub fn load(&mut self, op: LoadOp, access: Access) {
        if !self.module.is_near(access.memory) {
            return self.load_far(op, access);
        }
        self.emit_joined(op.visit(OnStack), [access.offset as u32]);
    }

    #[inline(always)]
    pub fn store(&mut self, op: StoreOp, access: Access) {
        if !self.module.is_near(access.memory) {
            return self.write_far(Storage::stored_by(op), access);
        }
        self.emit_joined(op.visit(OnStack), [access.offset as u32]);
        self.height -= 2;
    }

    #[inline(never)]
    fn load_far(&mut self, op: LoadOp, access: Access) {
        let (storage, steps) = Storage::loaded_by(op);
        self.read_far(storage, access);
        steps.for_each(|step| self.unary(step));
    }

    pub fn read_far(&mut self, storage: Storage, Access { memory, offset }: Access) {
        self.read::<InMemory>(storage, &[memory, offset as u32, (offset >> 32) as u32], 1);
    }

    #[inline(never)]
    pub fn write_far(&mut self, storage: Storage, Access { memory, offset }: Access) {
        self.write::<InMemory>(storage, &[memory, offset as u32, (offset >> 32) as u32], 1);
    }

    #[inline(never)]
    fn atomic(&mut self, op: AtomicOp, Access { memory, offset }: Access) {
        if op == AtomicOp::AtomicFence {
            return self.emit::<i::Fence, _>([]);
        }
        let first = self.height - 1 - op.operands().len() as u32;
        let [a, b, c] = [first, first + 1, first + 2].map(|at| if at < self.height { self.slot(at) } else { ZERO });
        self.emit::<i::Atomic, _>([op as u32, memory, offset as u32, (offset >> 32) as u32, a, b, c, a]);
        self.set_top(first + u32::from(op.result().is_some()));
    }

    #[inline(never)]
    fn int128(&mut self, op: Int128Op) {
        self.emit::<i::Int128, _>([op as u32]);
        self.height = self.height - 2 * op.halves() + 2;
    }

    /// A local's first slot, and whether it is a vector.
    #[inline(always)]
    fn local(&self, index: u32) -> (u32, bool) {
        let before = self.vector_locals.partition_point(|&vector| vector < index);
        ((index + before as u32) * WORD, self.vector_locals.get(before) == Some(&index))
    }

    /// Adds an instruction that pushes a word.
    #[inline(always)]
    pub fn push<S: Step, const COUNT: usize>(&mut self, operands: [u32; COUNT]) {
        self.emit::<S, _>(operands);
        self.set_height(self.height + 1);
    }

    /// Adds an instruction that pops a word.
    #[inline(always)]
    pub fn pop<S: Step>(&mut self, operand: u32) {
        self.emit_joined(joinable::<S>(), [operand]);
        self.height -= 1;
    }

    /// Adds the instruction that gives the stack this height.
    pub fn set_top(&mut self, height: u32) {
        self.emit::<i::SetTop, _>([self.slot(height)]);
        self.set_height(height);
    }

    /// Notes that the stack has this height now.
    #[inline(always)]
    pub fn set_height(&mut self, height: u32) {
        self.height = height;
        self.reach(height);
    }

    #[cold]
    fn charge_fuel(&mut self, ends_stretch: bool) {
        let at = self.charge.unwrap_or_else(|| {
            self.emit::<i::Charge, _>([0]);
            self.units.len() - 1
        });
        self.units[at] += 1;
        self.charge = (!ends_stretch).then_some(at);
    }

    pub fn check_deadline(&mut self) {
        if self.module.has_deadline {
            self.emit::<i::CheckDeadline, _>([]);
        }
    }

    #[cold]
    fn note_site(&mut self, offset: u32) {
        self.map.sites.push((self.here(), Position { offset, inlined: 0 }));
    }

    fn call_function(&mut self, function: u32, tail: bool) {
        let signature = self.module.function_signature(function);
        if function < self.module.imported_functions {
            self.call::<Import>(&[function], signature, tail);
        } else {
            self.call::<Own>(&[function], signature, tail);
        }
    }

    fn call<Target: Callee>(&mut self, callee: &[u32], signature: &Signature, tail: bool) {
        let count = signature.params.len() as u32;
        let (first, frame) = (self.slot(self.height - count), self.height + HEADER_SLOTS);
        self.reach(frame + count);
        if tail {
            self.emit::<i::TailCall<Target, Consecutive>, _>([]);
            self.units.extend(callee.iter().chain(&[first, first, count]));
            self.is_reachable = false;
        } else {
            self.emit::<i::Call<Target, Consecutive>, _>([]);
            self.units.extend(callee.iter().chain(&[self.slot(frame), first, count, first]));
            self.may_throw(0);
            self.set_height(self.height - count + signature.results.len() as u32);
        }
    }

    pub fn builtin_on_stack(&mut self, builtin: Builtin) {
        let count = builtin.kind.params().len();
        let first = self.height - count as u32;
        let operands: [u32; Builtin::MOST_OPERANDS] = std::array::from_fn(|index| self.slot(first + index as u32));
        self.builtin(builtin, &operands[..count], first);
        self.set_top(first + u32::from(builtin.kind.result().is_some()));
    }

    /// Adds a builtin with these arguments, whose result goes to a depth. It leaves the height of the stack as it is, and
    /// may overwrite all above both.
    pub fn builtin(&mut self, builtin: Builtin, arguments: &[u32], result: u32) {
        match (builtin.kind, arguments) {
            (BuiltinKind::MemoryCopy, &[a, b, c]) if !builtin.is_metered => self.emit::<i::MemoryCopy, _>([a, b, c]),
            (BuiltinKind::MemoryFill, &[a, b, c]) if !builtin.is_metered => self.emit::<i::MemoryFill, _>([a, b, c]),
            _ => {
                let top = self.height.max(result);
                self.reach(top + Builtin::MOST_OPERANDS as u32);
                self.emit::<i::Builtin<Many>, _>([self.slot(top), arguments.len() as u32]);
                self.units.extend(arguments);
                self.units.extend([builtin.number(), builtin.first, builtin.second, self.slot(result)]);
            }
        }
    }

    /// Makes room in the frame for a stack of this height.
    #[inline(always)]
    pub fn reach(&mut self, height: u32) {
        self.highest = self.highest.max(height);
    }

    /// The slot of the operand at `depth`.
    pub fn slot(&self, depth: u32) -> u32 {
        self.locals.wrapping_add(depth).wrapping_mul(WORD)
    }

    /// The byte offset of the next code unit.
    pub fn here(&self) -> u32 {
        size_of_val(&*self.units) as u32
    }

    #[inline(always)]
    pub fn emit<S: Step, const COUNT: usize>(&mut self, operands: [u32; COUNT]) {
        self.emit_handler(handler::<S>(), operands);
    }

    #[inline(always)]
    pub fn emit_handler<const COUNT: usize>(&mut self, handler: Handler, operands: [u32; COUNT]) {
        // The compiler does not always inline `extend`, and a call of that costs more than these few units.
        for unit in handler_units(handler) {
            self.units.push(unit);
        }
        for unit in operands {
            self.units.push(unit);
        }
    }
}

/// Finds the handler that has all of an operation's operands on the stack.
struct OnStack;

macro_rules! on_stack {
    ($($visitor:ident, $op:ident, $ty:ident, $step:ty;)*) => {$(
        impl wasm::$visitor for OnStack {
            type Output = Handlers;
            #[inline(always)]
            fn visit<O: wasm::$op>(self) -> Handlers {
                if const { O::OP.$ty().is_float() } { (handler::<$step>(), None) } else { joinable::<$step>() }
            }
        }
    )*};
}

on_stack! {
    UnaryVisitor, Unary, operand, i::Unary<O, Stack, ToStack>;
    BinaryVisitor, Binary, operand, i::Binary<O, (Stack, Stack), ToStack>;
    LoadVisitor, Load, ty, i::Load<O, Plain<Stack>, ToStack>;
    StoreVisitor, Store, ty, i::Store<O, Stack, Plain<Stack>>;
}
