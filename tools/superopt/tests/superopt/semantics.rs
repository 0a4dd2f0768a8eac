//! The IR's semantics against the interpreters', and the symbolic domain and the solver against the concrete domain.

use std::time::Duration;

use fastrand::Rng;
use patchpoint_optimizer::wasm::TrapCode;
use superopt::domain::{Concrete, Domain, Terms};
use superopt::equivalence::Input;
use superopt::isa::ir::{self, Ir, Meaning, width};
use superopt::isa::x64::X64;
use superopt::isa::{Inst, Isa, Kind};
use superopt::machine::{Scale, State, Trap, after};
use superopt::random::Choices;
use superopt::solver::{Answer, Limit, Solver};

use crate::skips;

#[test]
fn each_operation_means_what_it_does_to_the_interpreters() {
    let mut random = Rng::with_seed(1);
    for operation in ir::operations() {
        for _ in 0..3000 {
            let [a, b] = [(); 2].map(|()| random.integer(width(operation.operand())));
            let own = match Meaning::of(operation).unwrap().apply(&Concrete::PURE, Scale::FULL, a, b) {
                (value, 0) => Ok(value),
                (_, trap) if trap == Trap::Division as u64 => Err(TrapCode::DivisionByZero),
                _ => Err(TrapCode::IntegerOverflow),
            };
            assert_eq!(own, operation.evaluate(a, b), "{operation:?} {a:#x} {b:#x}");
        }
    }
}

/// An instruction with this opcode, whose cells are among the first `cells`.
pub fn random_inst(isa: &impl Isa, opcode: usize, cells: usize, random: &mut Rng) -> Inst {
    let operand = |&kind: &Kind| match kind {
        Kind::Cell(class) => {
            let fitting = (0..cells as u64).filter(|&cell| isa.cells()[cell as usize].classes & class != 0);
            random.pick(&fitting.collect::<Vec<_>>())
        }
        Kind::Immediate { bits, encoded } => Concrete::PURE.int(bits).sign_extend(encoded, random.integer(encoded)),
        Kind::Count(bits) => random.integer(8) % u64::from(bits),
        Kind::OneOf(values) => random.pick(values),
    };
    Inst::new(opcode, &isa.opcodes()[opcode].operands.iter().map(operand).collect::<Vec<_>>())
}

/// Runs short random programs on variables, which exercises the folding of terms, and compares with plain runs.
fn terms_agree_with_numbers(isa: &impl Isa, cells: usize) {
    let mut random = Rng::with_seed(2);
    for opcode in (0..isa.opcodes().len()).cycle().take(4 * isa.opcodes().len()) {
        let opcodes = [random.usize(..isa.opcodes().len()), opcode, random.usize(..isa.opcodes().len())];
        let program = opcodes.map(|opcode| random_inst(isa, opcode, cells, &mut random));
        let terms = Terms::default();
        let before = State::unknown(&terms, isa.cells());
        let end = after(isa, &terms, &program, &before);
        for mut input in Input::samples(isa, &program, 4, &mut random) {
            let cell = |variable| before.cells.iter().position(|&own| own == variable);
            let model = terms.evaluate(|it| cell(it).map_or(random.u64(..) & 0xff, |cell| input.state.cells[cell]));
            input.memory = terms.memory_in(&model);
            let expected = input.run(isa, &program);
            let stored = |state: &State<u64>| state.stores.iter().map(|it| (it.address, it.byte)).collect::<Vec<_>>();
            let text = isa.print(&program, &vec![0; isa.cells().len()]);
            assert_eq!(model.value(end.trap), expected.trap, "{text}");
            if expected.trap == 0 {
                assert_eq!(Vec::from_iter(end.cells.iter().map(|&cell| model.value(cell))), expected.cells, "{text}");
                let own = end.stores.iter().map(|store| (model.value(store.address), model.value(store.byte)));
                assert_eq!(Vec::from_iter(own), stored(&expected), "{text}");
            }
        }
    }
}

#[test]
fn symbolic_and_concrete_runs_agree() {
    terms_agree_with_numbers(&X64::default(), 3);
    terms_agree_with_numbers(&Ir::default(), 4);
}

/// Every primitive of a domain, on these words.
fn primitives<D: Domain>(domain: &D, bits: u32, [a, b, c]: [D::Word; 3]) -> Vec<D::Word> {
    let int = domain.int(bits);
    let unary = [int.low(a), int.ones(a), int.leading_zeros(a), int.trailing_zeros(a), int.sign_extend(bits / 2, a)];
    let sums = [int.add(a, b), int.sub(a, b), int.mul(a, b), int.mul_high(a, b), int.mul_high_signed(a, b)];
    let logic = [int.and(a, b), int.or(a, b), int.xor(a, b), int.shl(a, b), int.shr(a, b), int.sar(a, b)];
    let rest = [int.equal(a, b), int.below(a, b), int.less(a, b), int.divide(a, b), domain.divide(bits, c, a, b)];
    [&unary[..], &sums, &logic, &rest, &[domain.choose(c, a, b)]].concat()
}

#[test]
fn the_solver_reads_each_primitive_as_it_is_computed() {
    if skips("the solver's reading of terms") {
        return;
    }
    let (mut random, mut solver) = (Rng::with_seed(3), Solver::default());
    for bits in [4, 8, 32, 64].repeat(12) {
        let (terms, values) = (Terms::default(), [(); 3].map(|()| random.integer(bits)));
        let (int, logic, variables) = (terms.int(64), terms.logic(), [(); 3].map(|()| terms.variable(bits)));
        let results = primitives(&terms, bits, variables).into_iter().zip(primitives(&Concrete::PURE, bits, values));
        let differs =
            results.fold(logic.number(0), |any, (term, value)| logic.or(any, int.differ(term, int.number(value))));
        let given = variables
            .into_iter()
            .zip(values)
            .map(|(variable, value)| terms.int(bits).equal(variable, int.number(value)));
        let root = given.fold(differs, |all, is_given| logic.and(all, is_given));
        let answer = solver.solve(&terms, root, Limit::after(Duration::from_secs(120))).unwrap();
        assert!(matches!(answer, Answer::Never), "{bits} bits: {values:x?}");
    }
}
