//! The terms of rules: their meaning in any domain, their text, and the programs that compute them.

use patchpoint_optimizer::ir::Operation;
use patchpoint_optimizer::isa::x64::rules::{Instruction, MACHINE_OPS};
use patchpoint_optimizer::passes::rules::{self, Rule, Term};
use patchpoint_optimizer::wasm::{BinaryOp, Type};

use crate::domain::{Domain, signed};
use crate::isa::ir::{self, Ir, Meaning, width};
use crate::isa::x64::{ABSENT, Mnemonic, Shape, X64};
use crate::isa::{Inst, Isa, MOST_OPERANDS};
use crate::machine::{Machine, Scale, State};

pub fn pattern(rule: &Rule) -> Term {
    Term::Apply(rule.operation, rule.operands.clone())
}

/// Reads an expression alone, as a rule whose result means nothing.
pub fn parse(text: &str) -> Result<Rule, String> {
    Ok(rules::parse(&format!("{text} => 0"), &MACHINE_OPS)?.swap_remove(0))
}

pub fn operands(term: &Term) -> &[Term] {
    match term {
        Term::Apply(_, operands) | Term::Machine(_, _, operands) => operands,
        Term::Literal(..) | Term::Name { .. } => &[],
    }
}

/// A term and all within it, each before its operands.
pub fn parts(term: &Term) -> Vec<&Term> {
    std::iter::once(term).chain(operands(term).iter().flat_map(parts)).collect()
}

/// A term with each of its leaves replaced.
pub fn map_leaves(term: &Term, leaf: &mut impl FnMut(&Term) -> Term) -> Term {
    let mut inner = || operands(term).iter().map(|operand| map_leaves(operand, leaf)).collect();
    match *term {
        Term::Apply(operation, _) => Term::Apply(operation, inner()),
        Term::Machine(instruction, ty, _) => Term::Machine(instruction, ty, inner()),
        _ => leaf(term),
    }
}

/// Whether it is computed when a rule is applied.
pub fn is_constant(term: &Term) -> bool {
    parts(term).into_iter().all(|part| !matches!(part, Term::Name { is_constant: false, .. } | Term::Machine(..)))
}

/// How many operations are left in it for the program to do.
pub fn size(term: &Term) -> usize {
    parts(term).into_iter().filter(|part| !operands(part).is_empty() && !is_constant(part)).count()
}

/// Whether there is no float and no reference in it.
pub fn is_integer(term: &Term) -> bool {
    parts(term).into_iter().all(|part| match *part {
        Term::Apply(operation, _) => Meaning::of(operation).is_some(),
        Term::Machine(_, ty, _) => matches!(ty, Type::I32 | Type::I64),
        _ => true,
    })
}

/// Whether instruction selection can match it and compute it: it is plain arithmetic of one width.
pub fn is_selectable(term: &Term) -> bool {
    let is_plain = |part: &Term| match *part {
        Term::Apply(Operation::Binary(op), _) => !op.is_test() && !op.can_trap(),
        _ => !matches!(part, Term::Apply(..)),
    };
    size(term) > 0 && parts(term).into_iter().all(|part| is_plain(part) || is_constant(part))
}

/// What the names of a pattern stand for in a term that it matches.
pub fn bind<'t>(pattern: &Term, term: &'t Term, bindings: &mut [Option<&'t Term>]) -> bool {
    match (pattern, term) {
        (Term::Name { index, is_constant: wants_constant }, _) => {
            (!wants_constant || is_constant(term)) && *bindings[*index].get_or_insert(term) == term
        }
        (Term::Apply(wanted, patterns), Term::Apply(operation, terms)) => {
            wanted == operation && patterns.iter().zip(terms).all(|(pattern, term)| bind(pattern, term, bindings))
        }
        _ => pattern == term,
    }
}

/// Whether a rule would rewrite a term.
pub fn applies(rule: &Rule, term: &Term) -> bool {
    let mut bindings = [None; rules::MOST_NAMES];
    matches!(term, Term::Apply(operation, _) if *operation == rule.operation)
        && bind(&pattern(rule), term, &mut bindings)
        && rule.condition.as_ref().is_none_or(|condition| {
            condition.evaluate(&|index| bindings[index]?.evaluate(&|_| None)).is_some_and(|bits| bits != 0)
        })
}

/// The value of a term on integers, and its first trap or zero.
pub fn evaluate<D: Domain>(domain: &D, term: &Term, names: &[D::Word]) -> (D::Word, D::Word) {
    let none = domain.constant(0);
    let (mut words, mut trap) = ([none; 4], none);
    for (word, operand) in words.iter_mut().zip(operands(term)) {
        let (value, own) = evaluate(domain, operand, names);
        (*word, trap) = (value, domain.choose(trap, trap, own));
    }
    match *term {
        Term::Literal(_, bits) => (domain.constant(bits), none),
        Term::Name { index, .. } => (names[index], none),
        Term::Apply(operation, _) => {
            let meaning = Meaning::of(operation).expect("the term is on integers");
            let (value, own) = meaning.apply(domain, Scale::FULL, words[0], words[1]);
            (value, domain.choose(trap, trap, own))
        }
        Term::Machine(op, ty, _) => (execute(domain, Instruction::of(op), width(ty), words), trap),
    }
}

/// Runs the real instruction, with its operands in the first two registers, and gives all of the first.
fn execute<D: Domain>(domain: &D, instruction: Instruction, bits: u32, words: [D::Word; 4]) -> D::Word {
    let isa = X64::default();
    let is_wanted = |shape: &(Shape, usize)| matches!(shape.0, Shape::Register(_) | Shape::Address);
    let mut forms = isa.forms().iter();
    let opcode = forms.position(|form| {
        machine_instruction(form.mnemonic) == Some(instruction)
            && form.bits == bits
            && form.shapes.iter().all(is_wanted)
    });
    let (first, second) = (domain.constant(0), domain.constant(1));
    let mut operands = [first; MOST_OPERANDS];
    match instruction {
        Instruction::Lea => operands[2..5].copy_from_slice(&[second, words[2], words[3]]),
        Instruction::Bts | Instruction::Btr | Instruction::Btc => operands[1] = second,
        _ => operands[2] = second,
    }
    let state = &mut State::new(domain, vec![first; isa.cells().len()]);
    state.cells[..2].copy_from_slice(&words[..2]);
    let mut machine = Machine { domain, state, operands: &operands, scale: Scale::FULL, choices: &[] };
    isa.execute(opcode.expect("each instruction has a form on registers"), &mut machine);
    state.cells[0]
}

fn machine_instruction(mnemonic: Mnemonic) -> Option<Instruction> {
    Some(match mnemonic {
        Mnemonic::Lea => Instruction::Lea,
        Mnemonic::Andn => Instruction::Andn,
        Mnemonic::Blsr => Instruction::Blsr,
        Mnemonic::Blsi => Instruction::Blsi,
        Mnemonic::Blsmsk => Instruction::Blsmsk,
        Mnemonic::Bzhi => Instruction::Bzhi,
        Mnemonic::Bts => Instruction::Bts,
        Mnemonic::Btr => Instruction::Btr,
        Mnemonic::Btc => Instruction::Btc,
        _ => return None,
    })
}

/// Writes terms, with `int` for one type or for none.
pub struct Printer {
    int: Option<Type>,
    /// The indices of the names so far, and whether each is a constant.
    names: Vec<(usize, bool)>,
}

impl Printer {
    pub fn new(int: Option<Type>) -> Self {
        Self { int, names: Vec::new() }
    }

    pub fn rule(&mut self, rule: &Rule) -> String {
        let pattern = self.term(&pattern(rule));
        let condition = rule.condition.as_ref().map(|condition| format!(" if {}", self.term(condition)));
        format!("{pattern}{} => {}", condition.unwrap_or_default(), self.term(&rule.result))
    }

    pub fn term(&mut self, term: &Term) -> String {
        let name = match *term {
            Term::Literal(ty, bits) => {
                return match signed(width(ty), bits) {
                    _ if self.int == Some(ty) && bits == width(ty).into() => "BITS".into(),
                    small @ -4096..=4096 => small.to_string(),
                    _ => format!("{bits:#x}"),
                };
            }
            Term::Name { index, is_constant } => return self.name(index, is_constant),
            Term::Machine(op, ..) => op.name.into(),
            Term::Apply(operation, ref operands) => {
                let is_test = |term: &Term| matches!(term, Term::Apply(inner, _) if inner.is_test());
                let name = ir::name(operation.into());
                // The result of a test has 32 bits at any width.
                let follows_width = self.int == Some(operation.operand()) && !operands.iter().any(is_test);
                if follows_width { format!("int{}", &name[3..]) } else { name }
            }
        };
        format!(
            "({name}{})",
            operands(term).iter().map(|operand| format!(" {}", self.term(operand))).collect::<String>()
        )
    }

    fn name(&mut self, index: usize, is_constant: bool) -> String {
        if !self.names.contains(&(index, is_constant)) {
            self.names.push((index, is_constant));
        }
        let place = self.names.iter().filter(|name| name.1 == is_constant).position(|name| name.0 == index);
        let letters = if is_constant { "CDEFGHIJ" } else { "xyzwvuts" };
        letters[place.unwrap_or(0)..][..1].into()
    }
}

/// An expression as a program in the IR.
pub struct Lowered {
    pub isa: Ir,
    pub program: Vec<Inst>,
    /// The cell of each name.
    pub inputs: Vec<usize>,
    pub result: usize,
}

impl Lowered {
    /// The pattern of a rule, whose names must all stand for any value.
    pub fn new(rule: &Rule) -> Self {
        fn lower(term: &Term, lines: &mut Vec<String>) -> String {
            match term {
                Term::Literal(_, bits) => bits.to_string(),
                Term::Name { index, .. } => format!("x{index}"),
                Term::Apply(operation, operands) => {
                    let operands: Vec<_> = operands.iter().map(|operand| lower(operand, lines)).collect();
                    lines.push(format!("v{} = {} {}", lines.len(), ir::name((*operation).into()), operands.join(", ")));
                    format!("v{}", lines.len() - 1)
                }
                Term::Machine(..) => unreachable!("a pattern has no machine instruction"),
            }
        }
        let (mut isa, mut lines) = (Ir::default(), Vec::new());
        let inputs = (0..).zip(&rule.names).map(|(index, &ty)| isa.value(&format!("x{index}"), width(ty))).collect();
        lower(&pattern(rule), &mut lines);
        let program = isa.parse(&lines.join("\n")).expect("an expression on integers is a program");
        Self { result: program[program.len() - 1].operands[0] as usize, isa, program, inputs }
    }

    /// What another program leaves in the result, if that is a term.
    pub fn lift(&self, program: &[Inst]) -> Option<Term> {
        let mut cells = names_in(&self.inputs, self.isa.cells().len());
        for inst in program {
            let form = &self.isa.forms()[inst.opcode];
            let operands =
                form.args.iter().zip(&inst.operands[1..]).map(|(&(bits, is_constant), &operand)| match is_constant {
                    true => Some(Term::Literal(if bits == 64 { Type::I64 } else { Type::I32 }, operand)),
                    false => cells[operand as usize].clone(),
                });
            let mut operands = operands.collect::<Option<Vec<_>>>()?;
            cells[inst.operands[0] as usize] = match ir::operation(form.op) {
                Some(operation) => Some(Term::Apply(operation, operands)),
                None => operands.pop().filter(|_| operands.is_empty()),
            };
        }
        cells[self.result].take()
    }
}

fn names_in(inputs: &[usize], cells: usize) -> Vec<Option<Term>> {
    let name =
        |cell| inputs.iter().position(|&input| input == cell).map(|index| Term::Name { index, is_constant: false });
    (0..cells).map(name).collect()
}

/// What a native program leaves in `result`, as a term of one type. That is a guess, for a proof to confirm.
pub fn lift_native(program: &[Inst], inputs: &[usize], result: usize, ty: Type) -> Option<Term> {
    let isa = X64::default();
    let literal = |number: i64| Term::Literal(ty, number as u64 & crate::domain::mask(width(ty)));
    let mut cells = names_in(inputs, isa.cells().len());
    cells[ABSENT] = Some(literal(0));
    for inst in program {
        let form = &isa.forms()[inst.opcode];
        let mut operands = Vec::new();
        for &(shape, at) in &form.shapes {
            let (cell, number) = (
                |at: usize| cells[inst.operands[at] as usize].clone(),
                |at: usize| Some(literal(signed(form.bits, inst.operands[at]))),
            );
            match shape {
                Shape::Register(_) => operands.push(cell(at)),
                Shape::Address => operands.extend([cell(at), cell(at + 1), number(at + 2), number(at + 3)]),
                Shape::Immediate(_) | Shape::Count => operands.push(number(at)),
                _ => return None,
            }
        }
        let last = |count: usize| operands[operands.len() - count..].iter().cloned().collect::<Option<Vec<_>>>();
        let apply = |narrow: BinaryOp, wide: BinaryOp, operands: Vec<Term>| {
            Term::Apply(Operation::Binary(if ty.is_wide() { wide } else { narrow }), operands)
        };
        let with = |number: i64| Some([last(1)?, vec![literal(number)]].concat());
        use {BinaryOp::*, Mnemonic::*};
        cells[inst.operands[0] as usize] = Some(match form.mnemonic {
            Mov => last(1)?.remove(0),
            Movzx => apply(I32And, I64And, with(if form.shapes[1].0 == Shape::Register(8) { 0xff } else { 0xffff })?),
            Add => apply(I32Add, I64Add, last(2)?),
            Sub => apply(I32Sub, I64Sub, last(2)?),
            And => apply(I32And, I64And, last(2)?),
            Or => apply(I32Or, I64Or, last(2)?),
            Xor => apply(I32Xor, I64Xor, last(2)?),
            Imul if operands.len() > 1 => apply(I32Mul, I64Mul, last(2)?),
            Shl | Shlx => apply(I32Shl, I64Shl, last(2)?),
            Shr | Shrx => apply(I32ShrU, I64ShrU, last(2)?),
            Sar | Sarx => apply(I32ShrS, I64ShrS, last(2)?),
            Rorx => apply(I32Rotr, I64Rotr, last(2)?),
            Not => apply(I32Xor, I64Xor, with(-1)?),
            Neg => apply(I32Sub, I64Sub, [vec![literal(0)], last(1)?].concat()),
            other => {
                let op = machine_instruction(other)?.op();
                Term::Machine(op, ty, last(op.arity.into())?)
            }
        });
    }
    cells[result].take()
}

/// Whether [`lift_native`] knows an opcode, and selection would choose it.
pub fn can_lift(opcode: usize) -> bool {
    use Mnemonic::*;
    let form = &X64::default().forms()[opcode];
    let is_plain = matches!(form.mnemonic, Mov | Movzx | Add | Sub | And | Or | Xor | Imul | Not | Neg)
        || matches!(form.mnemonic, Shl | Shlx | Shr | Shrx | Sar | Sarx | Rorx);
    let has_count = form.shapes.iter().any(|&(shape, _)| shape == Shape::Count);
    !form.touches_memory() && (is_plain || machine_instruction(form.mnemonic).is_some() && !has_count)
}
