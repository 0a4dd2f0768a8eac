//! Known bits and ranges. They drop masks, extensions and a switch's clamp, decide tests, and move a constant from an
//! address into its offset where the sum cannot wrap.
//!
//! A value's range comes from its definition. It narrows below a branch that tests the value, and after an access
//! through it, which would have trapped near the top of the address space. A phi in a loop header may be anything.
//!
//! In a module with structs or arrays, the same drops null and bounds checks. There it also knows [`counters`], and the
//! [`order`] of values that were compared.
//!
//! Part of the walk. Changes edges.

mod counters;
mod order;
mod range;

use hashbrown::HashMap;

use self::counters::Counter;
use self::order::Order;
use self::range::Range;
use super::Context;
use super::walk::{Time, Visitor, Walk};
use crate::analysis::Scoped;
use crate::ir::{Block, Expression, Function, IdVec, Inst, Op, Operation, Value, id};
use crate::job::Target;
use crate::wasm::{BinaryOp, BuiltinKind, LoadOp, ModuleInfo, Storage, Type, UnaryOp};

id! {
    /// A range that was found for some value.
    Fact, "fact"
}

pub(super) struct Ranges<'m> {
    module: &'m ModuleInfo,
    latest: Scoped<Value, Option<Fact>>,
    /// Each range, and the time from which it was true.
    facts: IdVec<Fact, (Range, Time)>,
    order: Option<Order>,
    counters: HashMap<Value, Counter>,
    /// For each signed remainder by a power of two: its dividend, the mask of that power, and when it was read.
    remainders: HashMap<Value, (Value, u64, Time)>,
    is_native: bool,
}

impl Visitor for Ranges<'_> {
    fn enter(&mut self, walk: &mut Walk, block: Block) {
        self.latest.enter(walk.depth());
        self.order.iter_mut().for_each(|order| order.enter(walk.depth()));
        if !self.counters.is_empty() {
            self.start_counters(walk, block);
        }
        let data = &walk.function.blocks[block];
        if !data.phis.is_empty() && data.preds.iter().all(|edge| edge.block < block) {
            for phi in data.live_phis() {
                let range = phi.args.iter().map(|&arg| self.range(walk, arg)).reduce(Range::union);
                self.latest.set_for_good(phi.dest, range.map(|range| self.facts.add((range, walk.now()))));
            }
        }
        if let Some((condition, is_true)) = walk.branch_taken() {
            self.assume(walk, condition, is_true);
        }
    }

    #[inline]
    fn visit<'a>(&mut self, walk: &mut Walk<'_, 'a>, inst: &mut Inst<'a>) {
        let range = match inst.op {
            Op::Unary(_) | Op::Binary(_) => inst.expression().map(|expression| self.compute(walk, inst, expression)),
            Op::Copy => Some(self.copy(walk, inst)),
            Op::Select => {
                self.decide(walk, &mut inst.args[2]);
                Some(self.range(walk, inst.args[0]).union(self.range(walk, inst.args[1])))
            }
            Op::Load(op, offset) => {
                inst.op = Op::Load(op, self.access(walk, &mut inst.args[0], offset, op.width()));
                (op.width() < 4 || op.width() == 4 && op.ty() == Type::I64).then(|| Range::loaded_by(op))
            }
            Op::Store(op, offset) => {
                inst.op = Op::Store(op, self.access(walk, &mut inst.args[0], offset, op.width()));
                None
            }
            Op::Locate(memory) => {
                let end = self.range(walk, inst.args[0]).max.saturating_add(self.range(walk, inst.args[1]).max);
                if end <= self.module.memories[memory as usize].least_bytes {
                    inst.args[1] = walk.function.values.constant(Type::I64, 0);
                }
                None
            }
            Op::GlobalGet(word) if self.module.object_global(word).is_some() => Some(Range::OBJECT),
            Op::Allocate { .. } => Some(Range::OBJECT),
            Op::Builtin(builtin) if builtin.kind == BuiltinKind::New => Some(Range::OBJECT),
            Op::Read(field) if field.storage == Storage::I8 => Some(Range::loaded_by(LoadOp::I32Load8U)),
            Op::Read(field) if field.storage == Storage::I16 => Some(Range::loaded_by(LoadOp::I32Load16U)),
            Op::TrapIf(_) => {
                self.decide(walk, &mut inst.args[0]);
                return self.assume(walk, inst.args[0], false);
            }
            Op::Branch { .. } => return self.decide(walk, &mut inst.args[0]),
            Op::Switch(table) => return self.bound(walk, &mut inst.args[0], table),
            _ => None,
        };
        if let (Some(dest), Some(range)) = (inst.dest, range) {
            self.latest.set_for_good(dest, Some(self.facts.add((range, walk.next()))));
        }
    }
}

impl<'m> Ranges<'m> {
    pub fn new(function: &Function, context: &Context<'m>) -> Self {
        let module = context.job.program.module();
        let has_objects = module.has_objects;
        let counters = (has_objects && context.in_ssa).then(|| counters::find(function, context.dominators(function)));
        Self {
            module,
            order: has_objects.then(|| Order::new(function)),
            remainders: HashMap::new(),
            counters: counters.unwrap_or_default(),
            latest: Scoped::new(function.values.table(None)),
            facts: IdVec::with_capacity(function.values.count()),
            is_native: context.job.target == Target::Native,
        }
    }

    #[inline(always)]
    fn range(&self, walk: &Walk, value: Value) -> Range {
        let values = &walk.function.values;
        if let Some(bits) = values.bits(value) {
            return Range::exactly(bits);
        }
        match self.latest.get(value).flatten().map(|fact| self.facts[fact]) {
            Some((range, since)) if walk.is_unchanged(value, since) => range,
            _ => Range::any(values[value].ty),
        }
    }

    #[inline]
    fn narrow(&mut self, walk: &Walk, value: Value, narrow: impl FnOnce(Range) -> Range) {
        let old = self.range(walk, value);
        let new = narrow(old);
        if new != old && !walk.function.values.is_constant(value) && self.latest.get(value).is_some() {
            self.latest.set(value, Some(self.facts.add((new, walk.now()))));
        }
    }

    fn assume(&mut self, walk: &Walk, condition: Value, is_true: bool) {
        let outcome = |test: BinaryOp| if is_true { Some(test) } else { test.negated() };
        self.narrow(walk, condition, |range| if is_true { range.within(1, u64::MAX) } else { Range::exactly(0) });
        let Some((Expression { operation, args: [left, right] }, read)) = walk.expression(condition) else { return };
        let (test, bits) = match operation {
            Operation::Unary(UnaryOp::I32Eqz) => (outcome(BinaryOp::I32Eq), Some(0)),
            Operation::Unary(UnaryOp::I64Eqz) => (outcome(BinaryOp::I64Eq), Some(0)),
            Operation::Binary(op) if op.is_test() => (outcome(op), walk.function.values.bits(right)),
            _ => return,
        };
        if let (Some(test), Some(bits), true) = (test, bits, walk.is_unchanged(left, read)) {
            self.narrow(walk, left, |range| range.passing(test, bits));
        }
        if let (Some(BinaryOp::I32Eq | BinaryOp::I64Eq), Some(0), true) = (test, bits, walk.is_unchanged(left, read))
            && let Some((Expression { operation: Operation::Binary(op), args: [masked, mask] }, read)) =
                walk.expression(left)
            && let (BinaryOp::I32And | BinaryOp::I64And, Some(mask)) = (op, walk.function.values.bits(mask))
            && walk.is_unchanged(masked, read)
        {
            self.narrow(walk, masked, |range| range.without(mask));
        }
        if let (Some(test), Operation::Binary(_)) = (test, operation) {
            self.relate(walk, test, [left, right]);
        }
    }

    fn compute<'a>(&mut self, walk: &mut Walk<'_, 'a>, inst: &mut Inst<'a>, expression: Expression) -> Range {
        use {BinaryOp::*, Operation::*, UnaryOp::*};
        let Expression { operation, args } = expression;
        let [left, right] = [self.range(walk, args[0]), self.range(walk, args[1])];
        let decided = self.compare(walk, expression).map(|holds| Range::exactly(holds.into()));
        let result = decided.unwrap_or_else(|| Range::after(operation, [left, right]));
        let arena = walk.function.arena;
        if let Some(bits) = result.constant().filter(|_| walk.function.effects(inst).is_empty()) {
            inst.rewrite(Op::Copy, &[walk.function.values.constant(operation.result(), bits)], arena);
            return result;
        }
        if operation == Unary(I64ExtendI32U)
            && let Some((Expression { operation: Unary(I32WrapI64), args: [wide, _] }, read)) = walk.expression(args[0])
            && walk.holds(wide, read)
            && self.range(walk, wide).max <= u32::MAX.into()
        {
            inst.rewrite(Op::Copy, &[wide], arena);
            return self.range(walk, wide);
        }
        let is_flag = left.max <= 1;
        let is_like_unsigned = || left.union(right).is_nonnegative(operation.operand());
        let (op, count) = match (operation, right.constant()) {
            (Binary(I32And | I64And), Some(mask)) if left.ones & !mask == 0 => (Op::Copy, 1),
            (Binary(I32Ne), Some(0)) | (Binary(I32Eq), Some(1)) if is_flag => (Op::Copy, 1),
            (Binary(I32Xor | I32Ne), Some(1)) if is_flag => (Op::Unary(I32Eqz), 1),
            (Unary(I32Extend8S | I64Extend8S), _) if left.signed_width <= 8 => (Op::Copy, 1),
            (Unary(I32Extend16S | I64Extend16S), _) if left.signed_width <= 16 => (Op::Copy, 1),
            (Unary(I64Extend32S), _) if left.signed_width <= 32 => (Op::Copy, 1),
            (Unary(I64ExtendI32S), _) if is_like_unsigned() => (Op::Unary(I64ExtendI32U), 1),
            (Binary(I32DivS), _) if is_like_unsigned() => (Op::Binary(I32DivU), 2),
            (Binary(I64DivS), _) if is_like_unsigned() => (Op::Binary(I64DivU), 2),
            (Binary(I32RemS), _) if is_like_unsigned() => (Op::Binary(I32RemU), 2),
            (Binary(I64RemS), _) if is_like_unsigned() => (Op::Binary(I64RemU), 2),
            (Binary(op @ (I32DivS | I64DivS | I32RemS | I64RemS)), Some(divisor))
                if divisor.is_power_of_two() && right.is_nonnegative(op.operand()) =>
            {
                self.divide_by_power(walk, inst, op, divisor);
                return result;
            }
            (Binary(I32Eq | I64Eq | I32Ne | I64Ne), Some(0)) | (Unary(I32Eqz | I64Eqz), _) => {
                self.test_remainder(walk, inst);
                return result;
            }
            _ => return result,
        };
        inst.rewrite(op, &args[..count], arena);
        result
    }

    /// A multiple of the divisor needs no rounding, whatever its sign.
    fn divide_by_power<'a>(&mut self, walk: &mut Walk<'_, 'a>, inst: &mut Inst<'a>, op: BinaryOp, divisor: u64) {
        use BinaryOp::*;
        let (dividend, mask) = (inst.args[0], divisor - 1);
        if matches!(op, I32RemS | I64RemS) {
            let dest = inst.dest.filter(|&dest| !walk.function.values.is_variable(dest));
            self.remainders.extend(dest.map(|dest| (dest, (dividend, mask, walk.now()))));
        } else if self.range(walk, dividend).ones & mask == 0 {
            let count = walk.function.values.constant(op.operand(), divisor.ilog2().into());
            inst.rewrite(
                Op::Binary(if op == I32DivS { I32ShrS } else { I64ShrS }),
                &[dividend, count],
                walk.function.arena,
            );
        }
    }

    /// Such a remainder is zero exactly if the low bits of its dividend are.
    fn test_remainder(&self, walk: &mut Walk, test: &mut Inst) {
        if let Some(&(dividend, mask, read)) = self.remainders.get(&test.args[0])
            && walk.holds(dividend, read)
        {
            let ty = walk.function.values[dividend].ty;
            let operation = Operation::Binary(if ty == Type::I32 { BinaryOp::I32And } else { BinaryOp::I64And });
            let args = [dividend, walk.function.values.constant(ty, mask)];
            let masked = walk.temporary(Expression { operation, args }, test.position);
            test.args[0] = walk.emit(masked);
        }
    }

    /// A fixed variable need not be set to the constant that it holds: the copy from its last version costs nothing.
    fn copy(&self, walk: &Walk, inst: &mut Inst) -> Range {
        let range = self.range(walk, inst.args[0]);
        if let Some(held) = inst.dest.and_then(|dest| walk.previous_version(dest))
            && range.constant().is_some_and(|bits| self.range(walk, held).constant() == Some(bits))
        {
            inst.args[0] = held;
        }
        range
    }

    fn decide(&self, walk: &mut Walk, condition: &mut Value) {
        let range = self.range(walk, *condition);
        if range.min > 0 || range.max == 0 {
            *condition = walk.function.values.constant(Type::I32, range.min.min(1));
        }
    }

    /// Gives the new offset of an access.
    fn access(&mut self, walk: &Walk, address: &mut Value, mut offset: u32, width: u32) -> u32 {
        if let Some((Expression { operation: Operation::Binary(BinaryOp::I32Add), args }, read)) =
            walk.expression(*address)
            && let Some(addend) = walk.function.values.bits(args[1])
            && walk.holds(args[0], read)
            && self.range(walk, args[0]).max + addend <= u32::MAX.into()
            && let Ok(sum) = i32::try_from(u64::from(offset) + addend)
        {
            (*address, offset) = (args[0], sum as u32);
        }
        let highest = (1u64 << 32).saturating_sub(u64::from(offset) + u64::from(width));
        self.narrow(walk, *address, |range| range.within(0, highest));
        offset
    }

    /// Native code lengthens a table by a little to lose its clamp. Bytecode counts each arm, so its tables stay.
    fn bound(&self, walk: &mut Walk, selector: &mut Value, table: u32) {
        let range = self.range(walk, *selector);
        let arms = &mut walk.function.switches[table as usize];
        let last = arms.len() - 1;
        if range.constant().is_some() || range.min >= last as u64 {
            *selector = walk.function.values.constant(Type::I32, range.min);
        } else if range.max <= if self.is_native { 2 * last + 8 } else { last } as u64 {
            arms.resize(arms.len().max(range.max as usize + 1), arms[last]);
            walk.function.bounded_switches.insert(table);
        }
    }
}
