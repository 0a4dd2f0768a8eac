//! Folds operations on constants, applies the [rules](rules), and simplifies what a branch, a select or a store reads.
//! Afterwards a constant operand stands on the right wherever it can, and no condition is an `eqz` or a `ne 0`.
//!
//! Part of the walk. Changes edges.

pub(crate) mod index;
pub mod rules;

use self::index::{Index, Shape};
use self::rules::{MOST_NAMES, Rule, Term};
use super::walk::{Time, Visitor, Walk};
use super::{Context, FOUND_RULES};
use crate::ir::{Expression, Inst, Op, Operation, Position, Value};
use crate::job::Target;
use crate::wasm::{BinaryOp, StoreOp, Type, UnaryOp};

/// An instruction and those made for it are rewritten at most this often, so that no set of rules can loop.
const MOST_REWRITES: u32 = 8;

static RULES: Index = Index::new(&[&rules::WRITTEN, &rules::FOUND]);

pub(super) struct Algebra {
    is_native: bool,
    uses_found: bool,
    rewrites_left: u32,
}

impl Visitor for Algebra {
    #[inline]
    fn visit<'a>(&mut self, walk: &mut Walk<'_, 'a>, inst: &mut Inst<'a>) {
        match inst.op {
            Op::Unary(_) | Op::Binary(_) => {
                self.rewrites_left = MOST_REWRITES;
                self.simplify(walk, inst);
            }
            Op::Branch { flipped } => {
                let is_negated = simplify_condition(walk, &mut inst.args[0]);
                inst.op = Op::Branch { flipped: flipped != is_negated };
                if is_negated {
                    walk.function.exchange_successors(walk.block());
                }
            }
            Op::Select => simplify_select(walk, inst),
            Op::Store(..) => while simplify_store(walk, inst) {},
            _ => {}
        }
    }
}

/// What each name in a rule's pattern stands for.
type Bindings = [Option<Value>; MOST_NAMES];

impl Algebra {
    pub fn new(context: &Context) -> Self {
        let uses_found = FOUND_RULES.is_on(context.job.options);
        Self { is_native: context.job.target == Target::Native, uses_found, rewrites_left: 0 }
    }

    fn simplify<'a>(&mut self, walk: &mut Walk<'_, 'a>, inst: &mut Inst<'a>) {
        while self.rewrites_left > 0 && self.rewrite(walk, inst) {}
    }

    /// Tells whether a rule applied.
    fn rewrite<'a>(&mut self, walk: &mut Walk<'_, 'a>, inst: &mut Inst<'a>) -> bool {
        let Some(mut expression) = inst.expression() else { return false };
        let (values, arena) = (&mut walk.function.values, walk.function.arena);
        match (expression.operation, [values.bits(expression.args[0]), values.bits(expression.args[1])]) {
            (operation, [Some(first), Some(second)]) => {
                if let Ok(bits) = operation.evaluate(first, second) {
                    inst.rewrite(Op::Copy, &[values.constant(operation.result(), bits)], arena);
                }
                return false;
            }
            (Operation::Binary(op), [Some(_), None]) => {
                if let Some(swapped) = op.swapped() {
                    expression.args.reverse();
                    expression.operation = Operation::Binary(swapped);
                    inst.rewrite(Op::Binary(swapped), &expression.args, arena);
                }
            }
            _ => {}
        }
        let Some((rule, bindings)) = self.find_rule(walk, expression) else { return false };
        self.rewrites_left -= 1;
        match &rule.result {
            Term::Apply(operation, operands) if evaluate(walk, &rule.result, &bindings).is_none() => {
                let result = self.build_operands(walk, *operation, operands, &bindings, inst.position);
                inst.rewrite(result.operation.into(), result.operands(), arena);
            }
            leaf => inst.rewrite(Op::Copy, &[self.build(walk, leaf, &bindings, inst.position)], arena),
        }
        true
    }

    fn find_rule(&self, walk: &Walk, expression: Expression) -> Option<(&'static Rule, Bindings)> {
        let shape = |arg: Value| match walk.function.values.bits(arg) {
            Some(bits) => Shape::constant(bits),
            None => walk.expression(arg).map_or(Shape::OTHER, |(made, _)| Shape::of(made.operation)),
        };
        let shapes = [shape(expression.args[0]), shape(expression.args[1])];
        RULES.candidates(expression.operation, shapes).find_map(|entry| {
            let (rule, mut bindings) = (&entry.rule, [None; MOST_NAMES]);
            let applies = (self.is_native || !rule.is_for_native)
                && (self.uses_found || !entry.file.is_found)
                && matches_operands(walk, &rule.operands, expression, walk.now(), &mut bindings)
                && rule
                    .condition
                    .as_ref()
                    .is_none_or(|term| evaluate(walk, term, &bindings).is_some_and(|bits| bits != 0));
            applies.then(|| (entry.applied(), bindings))
        })
    }

    fn build(&mut self, walk: &mut Walk, term: &Term, bindings: &Bindings, position: Position) -> Value {
        match term {
            Term::Literal(ty, bits) => walk.function.values.constant(*ty, *bits),
            Term::Name { index, .. } => bindings[*index].expect("a result uses only the names of its pattern"),
            Term::Apply(operation, operands) => match evaluate(walk, term, bindings) {
                Some(bits) => walk.function.values.constant(operation.result(), bits),
                None => {
                    let expression = self.build_operands(walk, *operation, operands, bindings, position);
                    let mut inst = walk.temporary(expression, position);
                    self.simplify(walk, &mut inst);
                    walk.emit(inst)
                }
            },
            Term::Machine(..) => unreachable!("only selection has machine instructions"),
        }
    }

    fn build_operands(
        &mut self,
        walk: &mut Walk,
        operation: Operation,
        operands: &[Term],
        bindings: &Bindings,
        position: Position,
    ) -> Expression {
        let first = self.build(walk, &operands[0], bindings, position);
        let second = operands.get(1).map_or(first, |operand| self.build(walk, operand, bindings, position));
        Expression { operation, args: [first, second] }
    }
}

fn matches_operands(walk: &Walk, terms: &[Term], expression: Expression, read: Time, bindings: &mut Bindings) -> bool {
    terms.iter().zip(expression.args).all(|(term, value)| match term {
        Term::Literal(_, bits) => walk.function.values.bits(value) == Some(*bits),
        Term::Name { index, is_constant } => {
            (!is_constant || walk.function.values.is_constant(value))
                && *bindings[*index].get_or_insert(value) == value
                && walk.holds(value, read)
        }
        Term::Apply(operation, operands) => walk.expression(value).is_some_and(|(inner, inner_read)| {
            inner.operation == *operation
                && walk.is_unchanged(value, read)
                && matches_operands(walk, operands, inner, inner_read, bindings)
        }),
        Term::Machine(..) => false,
    })
}

/// The bits of a term in which everything is constant.
fn evaluate(walk: &Walk, term: &Term, bindings: &Bindings) -> Option<u64> {
    term.evaluate(&|index| walk.function.values.bits(bindings[index]?))
}

/// Strips `eqz` and `ne 0` from a condition, and tells whether that negated it.
fn simplify_condition(walk: &Walk, condition: &mut Value) -> bool {
    let mut is_negated = false;
    while let Some((Expression { operation, args: [inner, other] }, read)) = walk.expression(*condition) {
        let negates = match operation {
            Operation::Unary(UnaryOp::I32Eqz) => true,
            Operation::Binary(BinaryOp::I32Ne) if walk.function.values.bits(other) == Some(0) => false,
            _ => break,
        };
        if !walk.holds(inner, read) {
            break;
        }
        *condition = inner;
        is_negated ^= negates;
    }
    is_negated
}

fn simplify_select<'a>(walk: &mut Walk<'_, 'a>, inst: &mut Inst<'a>) {
    if simplify_condition(walk, &mut inst.args[2]) {
        inst.args.swap(0, 1);
    }
    let (values, arena) = (&mut walk.function.values, walk.function.arena);
    let (first, second, condition) = (inst.args[0], inst.args[1], inst.args[2]);
    match (values[first].ty, values.bits(first), values.bits(second), values.bits(condition)) {
        (.., Some(0)) => inst.rewrite(Op::Copy, &[second], arena),
        (.., bits) if bits.is_some() || first == second => inst.rewrite(Op::Copy, &[first], arena),
        (Type::I32, Some(1), Some(0), _) => inst.rewrite(Op::Binary(BinaryOp::I32Ne), &[condition, second], arena),
        (Type::I32, Some(0), Some(1), _) => inst.rewrite(Op::Unary(UnaryOp::I32Eqz), &[condition], arena),
        _ => {}
    }
}

/// Stores the operand of whatever made the value, if that kept all the bytes that are stored. Tells whether it did.
fn simplify_store(walk: &Walk, inst: &mut Inst) -> bool {
    use UnaryOp::*;
    let Op::Store(store, offset) = inst.op else { return false };
    let Some((Expression { operation, args: [inner, other] }, read)) = walk.expression(inst.args[1]) else {
        return false;
    };
    let bytes_kept = match operation {
        Operation::Unary(I32Extend8S | I64Extend8S) => 1,
        Operation::Unary(I32Extend16S | I64Extend16S) => 2,
        Operation::Unary(I64Extend32S | I32WrapI64 | I64ExtendI32S | I64ExtendI32U) => 4,
        Operation::Unary(I32ReinterpretF32 | F32ReinterpretI32) => 4,
        Operation::Unary(I64ReinterpretF64 | F64ReinterpretI64) => 8,
        Operation::Binary(BinaryOp::I32And | BinaryOp::I64And) => {
            walk.function.values.bits(other).map_or(0, |mask| mask.trailing_ones() / 8)
        }
        _ => 0,
    };
    if bytes_kept < store.width() || !walk.holds(inner, read) {
        return false;
    }
    let is_alike = |other: &&StoreOp| other.width() == store.width() && other.ty() == operation.operand();
    let Some(&store) = StoreOp::ALL.iter().find(is_alike) else { return false };
    (inst.op, inst.args[1]) = (Op::Store(store, offset), inner);
    true
}
