//! The operand stack, and the instructions that do not branch.
//!
//! An entry of the stack is a value, so `local.get` and constants cost no instruction. An entry that names a local is
//! copied before that local is overwritten. Where paths meet, each entry is in the variable of its depth: the stack is
//! *settled* on entering any construct, so that only straight-line code ever sees anything else.

use bumpalo::Bump;
use bumpalo::collections::Vec as ArenaVec;
use hashbrown::HashMap;

use super::control::Construct;
use super::exits::Plan;
use super::limits::Charge;
use super::patchpoints::Root;
use crate::ir::{Block, Callee, EnteredAt, Function, Inst, Op, Position, Value};
use crate::job::{Budget, Error, Exits, Job, PassOptions, Profile, Target};
use crate::wasm::{BinaryOp, Body, Instruction, ModuleInfo, Outline, Reader, TrapCode, Type, UnaryOp, VectorOp};

/// More unsettled entries than this are settled, which bounds the search for a local on the stack.
const MOST_UNSETTLED: usize = 64;

/// A longer block keeps the room in which it was filled.
const LONGEST_MOVED: usize = 1024;

/// The steps for each operand of an instruction or a label.
const OPERAND: usize = 32;

/// The budget is charged whenever this many steps are owed.
const MOST_OWED: usize = 1000 * Budget::PART;

pub(super) struct Builder<'a, 'm> {
    pub function: Function<'a>,
    pub module: &'m ModuleInfo,
    pub profile: Profile,
    pub profiling: bool,
    /// The block being filled; `None` in code that cannot be reached.
    pub block: Option<Block>,
    /// The offset of the instruction being read.
    pub offset: u32,
    pub stack: Vec<Value>,
    pub constructs: Vec<Construct<'m>>,
    /// How many constructs were opened in code that cannot be reached.
    pub skipped: u32,
    pub root: Option<Root>,
    pub charge: Option<Charge>,
    pub plan: Option<Plan>,
    /// Each entry of the stack below this is in the variable of its depth.
    settled: usize,
    /// The type and the first slot of each local.
    pub local_types: Vec<(Type, u32)>,
    /// The variable of each local that was mentioned.
    locals: Vec<Option<Value>>,
    operands: HashMap<(usize, Type), Value>,
    /// Room for the instructions of a block that is being filled.
    spare: Vec<ArenaVec<'a, Inst<'a>>>,
    job: &'m Job<'m>,
    /// The steps for the instructions that were added since the budget was last charged.
    owed: usize,
}

/// What is to be decoded, and how.
#[derive(Clone, Copy)]
pub(super) struct Task {
    pub function: u32,
    pub entry: EnteredAt,
    pub profiling: bool,
    pub exits: Exits,
    /// Whether it is to be inlined.
    pub is_callee: bool,
}

/// The blocks of a function, not yet ordered, and the loop where it is to be entered, if any.
pub(super) fn build<'a>(arena: &'a Bump, job: &Job, task: Task) -> Result<(Function<'a>, Option<Root>), Error> {
    let Task { function: index, entry, profiling, .. } = task;
    let (program, module) = (job.program, job.program.module());
    let signature = module.function_signature(index);
    let body = program.body(index).ok_or_else(|| Error::Broken(format!("function {index} has no valid body")))?;
    let mut declared = Vec::new();
    let mut reader = Reader::new(body, &mut declared)?;
    let (local_types, slots) = signature.locals(&declared);
    let profile = program.profile(index);
    let outline = if task.exits == Exits::Never { None } else { Outline::new(body, signature.params.len(), |_| true)? };
    let plan = outline.map(|outline| Plan::new(outline, &profile, task));
    let bytes = plan.as_ref().map_or(body.bytes.len(), Plan::kept_bytes);
    let mut function = Function::new(arena, index, entry);
    function.locals = slots;
    function.values.reserve(bytes / 3);
    function.blocks.reserve(bytes / 16);
    let start = function.add_block(body.offset);
    let mut builder = Builder {
        function,
        module,
        profile,
        profiling,
        block: Some(start),
        offset: body.offset,
        stack: Vec::new(),
        constructs: vec![Construct::function(&signature.results)],
        skipped: 0,
        root: None,
        charge: None,
        plan,
        settled: 0,
        locals: vec![None; local_types.len()],
        local_types,
        operands: HashMap::new(),
        spare: Vec::new(),
        job,
        owed: declared.len(),
    };
    if !task.is_callee {
        builder.check_deadline();
    }
    while let Some((offset, instruction)) = reader.read()? {
        builder.offset = offset;
        if builder.block.is_some() {
            builder.charge_fuel(&instruction);
            builder.add(instruction)?;
        } else {
            builder.skip(&instruction)?;
        }
        builder.keep_to_budget()?;
    }
    if entry != EnteredAt::Call && builder.root.is_none() && builder.plan.is_some() {
        // The profile does not show how the call came to its loop.
        return build(arena, job, Task { exits: Exits::Never, ..task });
    }
    if entry != EnteredAt::Call {
        builder.function.shadow_frame = builder.shadow_frame(start, body, signature.params.len())?;
    }
    builder.offset = body.offset;
    builder.fill_entry(signature.params.len(), start)?;
    job.spend(builder.owed + body.bytes.len() + Budget::PART * builder.function.blocks.len())?;
    Ok((builder.function, builder.root))
}

impl<'a> Builder<'a, '_> {
    fn add(&mut self, instruction: Instruction) -> Result<(), Error> {
        let filter = self.module.has_canonical_nans.then(|| instruction.may_make_nan()).flatten();
        match instruction {
            Instruction::Nop => {}
            Instruction::Unreachable => self.leave(Op::Trap(TrapCode::Unreachable), 0),
            Instruction::Block(ty) => self.open_block(ty),
            Instruction::Loop(ty) => self.open_loop(ty),
            Instruction::If(ty) => self.open_if(ty),
            Instruction::TryTable(table) => self.open_try(table.ty, table.catches),
            Instruction::Try(ty) => self.open_try(ty, Vec::new()),
            Instruction::Catch(tag) => self.open_catch(tag),
            Instruction::Delegate(depth) => self.close(depth)?,
            Instruction::Rethrow(depth) => {
                self.rethrow(self.constructs[self.constructs.len() - 1 - depth as usize].height)
            }
            Instruction::Else => self.open_else(),
            Instruction::End => self.close(0)?,
            Instruction::Br(depth) => self.branch(depth),
            Instruction::BrIf(depth) => self.branch_if(depth),
            Instruction::BrTable(table) => self.branch_table(&table)?,
            Instruction::Return => self.branch(self.constructs.len() as u32 - 1),
            Instruction::Call { function, tail } => {
                let signature = self.module.function_signature(function);
                self.call(Callee::Function(function), signature.params.len(), &signature.results, tail);
            }
            Instruction::CallIndirect { ty, table, tail } => {
                let signature = self.module.signature(ty);
                let callee = Callee::Indirect { ty: self.module.canonical[ty as usize], table };
                self.call(callee, signature.params.len() + 1, &signature.results, tail);
            }
            Instruction::CallRef { ty, tail } => {
                let (signature, reference) = (self.module.signature(ty), self.pop_non_null());
                self.stack.push(reference);
                let callee = Callee::Reference { ty: self.module.canonical[ty as usize] };
                self.call(callee, signature.params.len() + 1, &signature.results, tail);
            }
            Instruction::Throw(tag) => self.throw_new(tag),
            Instruction::ThrowRef => self.throw(0),
            Instruction::Drop => self.truncate(self.stack.len() - 1 - usize::from(self.is_vector(0))),
            Instruction::Select if self.is_vector(1) => self.vector_operation(VectorOp::V128Select, 0),
            Instruction::Select => {
                let ty = self.function.values[self.stack[self.stack.len() - 2]].ty;
                self.apply(Op::Select, 3, Some(ty));
            }
            Instruction::LocalGet(index) => self.get_local(index),
            Instruction::LocalSet(index) => self.set_local(index),
            Instruction::LocalTee(index) => {
                self.set_local(index);
                self.get_local(index);
            }
            Instruction::GlobalGet(index) => {
                for word in self.module.global_words(index) {
                    let global = self.module.globals[word as usize];
                    match global.constant {
                        Some(bits) => self.push_constant(global.ty, bits),
                        None => self.apply(Op::GlobalGet(word), 0, Some(global.ty)),
                    }
                }
            }
            Instruction::GlobalSet(index) => {
                let words = self.module.global_words(index);
                self.split_vectors(words.len());
                words.rev().for_each(|word| self.apply(Op::GlobalSet(word), 1, None));
            }
            Instruction::Vector(instruction) => self.vector(instruction),
            Instruction::Constant(ty, bits) => self.push_constant(ty, bits),
            Instruction::Reference(instruction) => self.reference(instruction),
            Instruction::Unary(UnaryOp::RefIsNull) => {
                let reference = self.pop();
                let is_null = self.with_null(BinaryOp::RefEq, reference);
                self.stack.push(is_null);
            }
            Instruction::Unary(op) => self.apply(Op::Unary(op), 1, Some(op.result())),
            Instruction::Binary(op) => self.apply(Op::Binary(op), 2, Some(op.result())),
            Instruction::Load(op, access) => self.load(op, access),
            Instruction::Store(op, access) => self.store(op, access),
            Instruction::Atomic(op, access) => self.atomic(op, access),
            Instruction::Int128(op) => self.int128(op),
            Instruction::Builtin(builtin) => self.any_builtin(builtin),
            Instruction::Unsupported => return Err(Error::Broken(format!("unknown operator at {:#x}", self.offset))),
        }
        filter.into_iter().for_each(|filter| self.filter_nan(filter));
        Ok(())
    }

    /// One Wasm instruction can become thousands, so whatever repeats within one calls this too.
    #[inline]
    pub fn keep_to_budget(&mut self) -> Result<(), Error> {
        if self.owed > MOST_OWED { self.job.spend(std::mem::take(&mut self.owed)) } else { Ok(()) }
    }

    /// Makes the entry block, which gives each variable its first value.
    fn fill_entry(&mut self, params: usize, start: Block) -> Result<(), Error> {
        self.block = Some(Block::ENTRY);
        let mut variables: Vec<Value> = self.locals.iter().flatten().copied().collect();
        let (given, first) = match (self.function.entry, &self.root) {
            (EnteredAt::Call, _) => (params as u32, start),
            (EnteredAt::Patchpoint(_), Some(root)) => {
                variables.extend(&root.operands);
                (u32::MAX, root.header)
            }
            (EnteredAt::Patchpoint(offset), None) => return Err(Error::Broken(format!("no loop at {offset:#x}"))),
        };
        // Parameters lead the block, so the halves of a vector are joined after all have arrived.
        let mut others = Vec::new();
        for variable in variables {
            let data = self.function.values[variable];
            match (data.slot.filter(|&slot| slot < given), data.ty) {
                (Some(slot), Type::V128) => {
                    let halves = [slot, slot + 1].map(|slot| {
                        let half = self.function.values.temporary(Type::Half);
                        self.emit(Op::Param(slot), Some(half), &[]);
                        half
                    });
                    others.push((variable, halves));
                }
                (Some(slot), _) => self.emit(Op::Param(slot), Some(variable), &[]),
                (None, ty) => others.push((variable, [self.function.values.constant(ty.words()[0], 0); 2])),
            }
        }
        for (variable, words) in others {
            match self.function.values[variable].ty {
                Type::V128 => self.emit(Op::Vector(VectorOp::V128Join, 0), Some(variable), &words),
                _ => self.emit(Op::Copy, Some(variable), &words[..1]),
            }
        }
        self.jump(first);
        Ok(())
    }

    pub fn call(&mut self, callee: Callee, operands: usize, results: &[Type], tail: bool) {
        self.split_vectors(operands);
        if tail {
            return self.leave(Op::TailCall(callee), operands);
        }
        if self.may_inline(callee) {
            self.note_continuation(operands);
        }
        match (self.landing(0), results) {
            (None, &[result]) => return self.apply(Op::Call(callee), operands, Some(result)),
            (None, _) => self.apply(Op::Call(callee), operands, None),
            (Some(landing), _) => self.invoke(callee, operands, landing),
        }
        for (index, &ty) in results.iter().enumerate() {
            self.apply(Op::Result(index as u32), 0, Some(ty));
        }
    }

    /// Whether a call could be inlined, as far as can be told at once.
    fn may_inline(&self, callee: Callee) -> bool {
        let Job { program, options, target, .. } = self.job;
        let is_small = |body: Body| body.bytes.len() <= self.job.most_inlined_bytes();
        self.plan.is_some()
            && options.level == PassOptions::MAX_LEVEL
            && if let Callee::Function(index) = callee {
                program.body(index).is_some_and(is_small)
            } else {
                *target == Target::Native && !options.defers_inlining
            }
    }

    pub fn local(&mut self, index: u32) -> Value {
        let (ty, slot) = self.local_types[index as usize];
        *self.locals[index as usize].get_or_insert_with(|| self.function.values.variable(ty, Some(slot)))
    }

    fn get_local(&mut self, index: u32) {
        let local = self.local(index);
        self.push_value(local);
    }

    fn set_local(&mut self, index: u32) {
        let (local, value) = (self.local(index), self.pop_value());
        if self.stack.len() - self.settled > MOST_UNSETTLED {
            self.settle();
        } else if self.stack[self.settled..].contains(&local) {
            let old = self.function.values.temporary(self.function.values[local].ty);
            self.emit(Op::Copy, Some(old), &[local]);
            self.stack[self.settled..].iter_mut().filter(|entry| **entry == local).for_each(|entry| *entry = old);
        }
        if self.function.values[value].ty == Type::Ref {
            self.name_box(value, local);
        }
        self.assign(local, value);
    }

    /// An object that was just made stands for the local that it is put in, so that its fields can go by that name.
    fn name_box(&mut self, object: Value, local: Value) {
        let last = self.function.blocks[self.current()].insts.last();
        let is_new = last.is_some_and(|last| matches!(last.op, Op::Write(_)) && last.args[0] == object);
        if is_new && self.function.values[object].flags.is_empty() {
            self.function.values[object].slot = self.function.values[local].slot;
        }
    }

    /// Stores `value`, which nothing else will read, in `variable`.
    pub fn assign(&mut self, variable: Value, value: Value) {
        let is_temporary = self.function.values[value].flags.is_empty();
        let block = self.current();
        match self.function.blocks[block].insts.last_mut() {
            _ if variable == value => {}
            // The old value of a local may be in several entries of the stack.
            Some(last) if is_temporary && last.dest == Some(value) && last.op != Op::Copy => last.dest = Some(variable),
            _ => self.emit(Op::Copy, Some(variable), &[value]),
        }
    }

    /// The variable for the operand at `depth`.
    pub fn operand(&mut self, depth: usize, ty: Type) -> Value {
        let slot = self.function.locals + depth as u32;
        *self.operands.entry((depth, ty)).or_insert_with(|| self.function.values.variable(ty, Some(slot)))
    }

    /// Puts every entry of the stack in the variable of its depth.
    pub fn settle(&mut self) {
        self.split_vectors(self.stack.len() - self.settled);
        for depth in self.settled..self.stack.len() {
            let value = self.stack[depth];
            self.stack[depth] = self.operand(depth, self.function.values[value].ty);
            self.emit_copy(self.stack[depth], value);
        }
        self.settled = self.stack.len();
    }

    /// Makes the stack as a label leaves it: `height` settled entries, then the variables for `types`.
    pub fn reset(&mut self, height: usize, types: &[Type]) {
        self.truncate(height);
        self.owed += OPERAND * types.len();
        for (index, &ty) in types.iter().enumerate() {
            let variable = self.operand(height + index, ty);
            self.stack.push(variable);
        }
        self.settled = self.stack.len();
    }

    pub fn truncate(&mut self, height: usize) {
        self.stack.truncate(height);
        self.settled = self.settled.min(height);
    }

    pub fn pop(&mut self) -> Value {
        let value = self.stack[self.stack.len() - 1];
        self.truncate(self.stack.len() - 1);
        value
    }

    pub fn top(&self) -> Value {
        self.stack[self.stack.len() - 1]
    }

    pub fn constant(&mut self, ty: Type, bits: u64) -> Value {
        self.function.values.constant(ty, bits)
    }

    pub fn push_constant(&mut self, ty: Type, bits: u64) {
        let constant = self.constant(ty, bits);
        self.stack.push(constant);
    }

    /// Adds an instruction that leaves the stack alone, and gives its result.
    pub fn compute(&mut self, op: Op, ty: Type, args: &[Value]) -> Value {
        let result = self.function.values.temporary(ty);
        self.emit(op, Some(result), args);
        result
    }

    pub fn unary(&mut self, op: UnaryOp, value: Value) -> Value {
        self.compute(Op::Unary(op), op.result(), &[value])
    }

    pub fn binary(&mut self, op: BinaryOp, left: Value, right: Value) -> Value {
        self.compute(Op::Binary(op), op.result(), &[left, right])
    }

    /// A value as a builtin can take it: a float becomes an integer.
    pub fn bits_of(&mut self, value: Value) -> Value {
        match self.function.values[value].ty {
            Type::F32 => self.unary(UnaryOp::I32ReinterpretF32, value),
            Type::F64 => self.unary(UnaryOp::I64ReinterpretF64, value),
            _ => value,
        }
    }

    /// Adds an instruction that takes its operands from the stack and leaves its result there.
    #[inline]
    pub fn apply(&mut self, op: Op, operands: usize, result: Option<Type>) {
        let height = self.stack.len() - operands;
        let dest = result.map(|ty| self.function.values.temporary(ty));
        let inst = self.function.inst(op, dest, &self.stack[height..], self.position());
        self.push(inst);
        self.truncate(height);
        self.stack.extend(dest);
    }

    pub fn emit(&mut self, op: Op, dest: Option<Value>, args: &[Value]) {
        let inst = self.function.inst(op, dest, args, self.position());
        self.push(inst);
    }

    /// The arena never frees what a vector outgrows. So a block is filled in spare room, and then gets just what it needs.
    #[inline]
    fn push(&mut self, inst: Inst<'a>) {
        self.owed += Budget::PART + OPERAND * inst.args.len();
        let (block, is_last) = (self.current(), inst.op.is_terminator());
        let insts = &mut self.function.blocks[block].insts;
        if insts.is_empty()
            && !is_last
            && let Some(spare) = self.spare.pop()
        {
            *insts = spare;
        }
        insts.push(inst);
        if is_last && (2..=LONGEST_MOVED).contains(&insts.len()) {
            let exact = ArenaVec::from_iter_in(insts.drain(..), self.function.arena);
            self.spare.push(std::mem::replace(insts, exact));
        }
    }

    pub fn emit_copy(&mut self, variable: Value, value: Value) {
        self.owed += OPERAND;
        if variable != value {
            self.emit(Op::Copy, Some(variable), &[value]);
        }
    }

    /// Ends the block with a terminator that has no successor.
    pub fn leave(&mut self, op: Op, operands: usize) {
        self.apply(op, operands, None);
        self.block = None;
    }

    pub fn jump(&mut self, target: Block) {
        self.emit(Op::Jump, None, &[]);
        self.function.add_edge(self.current(), target, 1.0);
        self.block = None;
    }

    pub fn current(&self) -> Block {
        self.block.expect("nothing is emitted for code that cannot be reached")
    }

    fn position(&self) -> Position {
        Position { offset: self.offset, inlined: 0 }
    }
}
