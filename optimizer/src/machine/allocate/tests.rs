//! The checker has to notice a wrong allocation.

use bumpalo::Bump;

use super::*;
use crate::analysis::{Frequencies, Loops};
use crate::ir::{EnteredAt, Function, Op, Position};
use crate::job::{Budget, PassOptions, Profile, Program, Target};
use crate::machine::{Code, Inst, Kind, Operand, Role};
use crate::processor::{Processor, RegSet};
use crate::wasm::{Body, ModuleInfo};

/// Six registers for arguments, and one that nothing gets.
const SMALL: Processor = Processor {
    integers: RegSet::between(0, 5),
    floats: RegSet::EMPTY,
    callee_saves: RegSet::EMPTY,
    scratch: RegSet::of(&[UNUSED]),
    cycle_breakers: [UNUSED; 2],
    swaps_integers: true,
    zero_extends: true,
    adds_while_moving: true,
    wraps_addresses: false,
    loop_alignments: [0; 2],
    vector_bytes: 32,
    has_atomic_updates: true,
    tears_stores: false,
    switch_comparisons: 12,
};
const UNUSED: Reg = Reg::new(6);

/// Takes six values, passes them to a call in reverse, and then reads each.
fn reversal(function: &mut Function) -> Code {
    let values = [(); 6].map(|()| function.values.temporary(Type::I32));
    let mut code = Code::default();
    let mut push = |kind, clobbers, operands: Vec<(Value, Role)>| {
        let (first_operand, operand_count) = (code.operands.len() as u32, operands.len() as u8);
        code.insts.push(Inst { kind, position: Position::default(), clobbers, first_operand, operand_count });
        code.operands.extend(operands.into_iter().map(|(value, role)| Operand { value, role }));
    };
    push(Kind::Plain, SMALL.integers, values.into_iter().zip(SMALL.integers.map(Role::FixedDef)).collect());
    push(Kind::Call, SMALL.integers, values.into_iter().rev().zip(SMALL.integers.map(Role::FixedUse)).collect());
    values.into_iter().for_each(|value| push(Kind::Plain, RegSet::EMPTY, vec![(value, Role::Use)]));
    code.blocks.push(0..code.insts.len() as u32);
    let end = function.inst(Op::Return, None, &[], Position::default());
    function.blocks[Block::ENTRY].insts.push(end);
    code
}

struct Empty(ModuleInfo);

impl Program for Empty {
    fn module(&self) -> &ModuleInfo {
        &self.0
    }

    fn body(&self, _: u32) -> Option<Body<'_>> {
        None
    }

    fn profile(&self, _: u32) -> Profile {
        Profile::default()
    }

    fn calls(&self, _: u32) -> u32 {
        0
    }
}

#[test]
fn the_checker_notices_each_lost_move_and_each_misplaced_operand() {
    let (program, options, arena) = (Empty(ModuleInfo::default()), PassOptions::default(), Bump::new());
    let (entry, target, budget) = (EnteredAt::Call, Target::Native, Budget::for_body(0));
    let job = Job { program: &program, function: 0, entry, target, options: &options, budget, observer: None };
    let mut function = Function::new(&arena, 0, entry);
    let code = reversal(&mut function);
    let loops = Loops::new(&function);
    let frequencies = Frequencies::new(&function, &loops);
    let input = Input { processor: &SMALL, function: &function, code: &code, loops: &loops, frequencies: &frequencies };
    let mut allocation = allocate(input, &job).unwrap();

    // With one block there is nothing to claim.
    assert_eq!(function.blocks.len(), 1);
    let is_accepted = |allocation: &Allocation| check::check(input, allocation, |_, _| {}).is_ok();
    assert!(is_accepted(&allocation) && allocation.moves.len() >= 6);
    for index in 0..allocation.moves.len() {
        let lost = std::mem::replace(&mut allocation.moves[index], Move::Swap(UNUSED, UNUSED));
        assert!(!is_accepted(&allocation), "{lost:?} was not missed");
        allocation.moves[index] = lost;
    }
    for index in 0..allocation.places.len() {
        let right = std::mem::replace(&mut allocation.places[index], Place::Reg(UNUSED));
        assert!(!is_accepted(&allocation), "{right:?} was not missed");
        allocation.places[index] = right;
    }
}
