//! Applies the rules in `found.rules`. A pattern takes in only operations that have no other user.

use super::Selector;
use crate::ir::{Operation, Value};
use crate::isa::x64::assembler::{BitOp, Size};
use crate::isa::x64::instruction::{Address, Base, Op, SourceOperand};
use crate::isa::x64::rules::{Instruction, SELECTION};
use crate::machine::Role;
use crate::passes::index::{Index, Shape};
use crate::passes::rules::{MOST_NAMES, Term};
use crate::wasm::{BinaryOp, Type};

static RULES: Index = Index::new(&[&SELECTION]);

/// What each name in a rule's pattern stands for.
type Bindings = [Option<Value>; MOST_NAMES];

impl Selector<'_> {
    /// Selects an operation by the first rule that fits, and tells whether there is one.
    pub(super) fn by_rule(&mut self, op: BinaryOp, dest: Value, left: Value, right: Value) -> bool {
        let shapes = [left, right].map(|arg| match self.foldable_binary(arg) {
            Some((inner, ..)) => Shape::of(Operation::Binary(inner)),
            None => self.values.bits(arg).map_or(Shape::OTHER, Shape::constant),
        });
        for entry in RULES.candidates(Operation::Binary(op), shapes) {
            let (rule, mut bindings) = (&entry.rule, [None; MOST_NAMES]);
            if self.uses_rules
                && self.matches(&rule.operands, [left, right], &mut bindings)
                && rule
                    .condition
                    .as_ref()
                    .is_none_or(|term| self.evaluate(term, &bindings).is_some_and(|bits| bits != 0))
                && self.can_encode(&rule.result, &bindings)
            {
                // A result may read a value twice, so a load must stay a load.
                self.movable = None;
                self.compute(&entry.applied().result, dest, &bindings);
                return true;
            }
        }
        false
    }

    fn matches(&self, terms: &[Term], args: [Value; 2], bindings: &mut Bindings) -> bool {
        terms.iter().zip(args).all(|(term, value)| match term {
            Term::Literal(_, bits) => self.values.bits(value) == Some(*bits),
            Term::Name { index, is_constant } => {
                *is_constant == self.values.is_constant(value) && *bindings[*index].get_or_insert(value) == value
            }
            Term::Apply(operation, operands) => self.foldable_binary(value).is_some_and(|(op, left, right)| {
                Operation::Binary(op) == *operation && self.matches(operands, [left, right], bindings)
            }),
            Term::Machine(..) => false,
        })
    }

    fn evaluate(&self, term: &Term, bindings: &Bindings) -> Option<u64> {
        term.evaluate(&|index| self.values.bits(bindings[index]?))
    }

    /// The scale and the displacement of a `lea`, if it can have them.
    fn lea_constants(&self, ty: Type, operands: &[Term], bindings: &Bindings) -> Option<(u8, i32)> {
        let scale = self.evaluate(&operands[2], bindings).filter(|&scale| scale <= 3)?;
        let bits = self.evaluate(&operands[3], bindings)?;
        Some((scale as u8, if ty.is_wide() { i32::try_from(bits as i64).ok()? } else { bits as i32 }))
    }

    fn can_encode(&self, term: &Term, bindings: &Bindings) -> bool {
        match term {
            Term::Machine(op, ty, operands)
                if Instruction::of(*op) == Instruction::Lea
                    && self.lea_constants(*ty, operands, bindings).is_none() =>
            {
                false
            }
            Term::Apply(_, operands) | Term::Machine(_, _, operands) => {
                operands.iter().all(|operand| self.can_encode(operand, bindings))
            }
            Term::Literal(..) | Term::Name { .. } => true,
        }
    }

    fn value_of(&mut self, term: &Term, bindings: &Bindings) -> Value {
        match (term, self.evaluate(term, bindings)) {
            (_, Some(bits)) => self.constant(bits),
            (Term::Name { index, .. }, _) => bindings[*index].expect("a result uses only the names of its pattern"),
            _ => {
                let dest = self.temporary();
                self.compute(term, dest, bindings);
                dest
            }
        }
    }

    fn compute(&mut self, term: &Term, dest: Value, bindings: &Bindings) {
        let (Term::Apply(_, operands) | Term::Machine(_, _, operands)) = term else {
            unreachable!("a rule that needs no instruction belongs to simplification")
        };
        let [first, second] = [operands.first(), operands.get(1)].map(|operand| {
            let value = self.value_of(operand?, bindings);
            Some(if let Term::Machine(_, ty, _) = term { self.narrowed(value, Size::of(*ty)) } else { value })
        });
        let first = first.expect("an operation has an operand");
        match (term, second) {
            (&Term::Apply(Operation::Binary(op), _), Some(second)) => {
                self.integer_binary(op, Size::of(op.operand()), dest, first, second);
            }
            (&Term::Machine(op, ty, _), Some(index)) if Instruction::of(op) == Instruction::Lea => {
                let (scale, displacement) = self.lea_constants(ty, operands, bindings).expect("it can be encoded");
                let [base, index] =
                    [first, index].map(|it| (self.values.bits(it) != Some(0)).then(|| self.operand(it, Role::Use)));
                let address = Address { base: base.map_or(Base::Zero, Base::Operand), index, scale, displacement };
                let dest = self.operand(dest, Role::Def);
                self.push(Op::Lea { size: Size::of(ty), dest, address });
            }
            (&Term::Machine(op, ty, _), Some(other)) if Instruction::of(op) == Instruction::Andn => {
                let inverted = self.operand(first, Role::Use);
                let other = SourceOperand::Operand(self.operand(other, Role::UseOrSlot));
                let dest = self.operand(dest, Role::Def);
                self.push(Op::AndNot { size: Size::of(ty), dest, inverted, other });
            }
            (&Term::Machine(op, ty, _), place) => {
                let op = bit_op(Instruction::of(op));
                let source = self.operand(first, Role::UseOrSlot);
                let place =
                    place.map(|place| self.operand(place, if op.is_in_place() { Role::LateUse } else { Role::Use }));
                let dest = self.operand(dest, if op.is_in_place() { Role::DefInPlace } else { Role::Def });
                self.push(Op::Bits { op, size: Size::of(ty), dest, source, place });
            }
            _ => unreachable!("`superopt prove` lets a rule of selection compute only with binary operations"),
        }
    }
}

fn bit_op(instruction: Instruction) -> BitOp {
    match instruction {
        Instruction::Blsr => BitOp::Blsr,
        Instruction::Blsi => BitOp::Blsi,
        Instruction::Blsmsk => BitOp::Blsmsk,
        Instruction::Bzhi => BitOp::Bzhi,
        Instruction::Bts => BitOp::Bts,
        Instruction::Btr => BitOp::Btr,
        Instruction::Btc => BitOp::Btc,
        Instruction::Lea | Instruction::Andn => unreachable!("{instruction:?} has an operation of its own"),
    }
}
