//! The checker has to notice a wrong allocation.

use bumpalo::Bump;

use super::*;
use crate::layout::Layout;
use crate::wasm::{ModuleInfo, Signature};
use crate::x64::select::select;
use crate::{Body, Budget, Entry, Job, Options, Profile, Program, Target, decode, passes};

/// One function of six `i32`s, which calls itself with them reversed and multiplies the result by each.
struct Reversal(ModuleInfo, Vec<u8>);

impl Reversal {
    fn new() -> Self {
        const LOCAL_GET: u8 = 0x20;
        const CALL: u8 = 0x10;
        const I32_MUL: u8 = 0x6c;
        const END: u8 = 0x0b;
        let signature = Signature { params: [Type::I32; 6].into(), results: [Type::I32].into() };
        let module =
            ModuleInfo { signatures: vec![signature], canonical: vec![0], functions: vec![0], ..ModuleInfo::default() };
        let mut body = vec![0];
        body.extend((0..6).rev().flat_map(|local| [LOCAL_GET, local]).chain([CALL, 0]));
        body.extend((0..6).flat_map(|local| [LOCAL_GET, local, I32_MUL]).chain([END]));
        Self(module, body)
    }
}

impl Program for Reversal {
    fn module(&self) -> &ModuleInfo {
        &self.0
    }

    fn body(&self, _: u32) -> Option<Body<'_>> {
        Some(Body { bytes: &self.1, offset: 0 })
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
    let (program, options, arena) = (Reversal::new(), Options::default(), Bump::new());
    let (entry, target, budget) = (Entry::Call, Target::Native, Budget::for_body(0));
    let job = Job { program: &program, function: 0, entry, target, options: &options, budget, observer: None };
    let mut function = decode::decode(&arena, &job).unwrap();
    passes::optimize(&mut function, &job).unwrap();
    let loops = Loops::new(&function);
    let frequencies = Frequencies::new(&function, &loops);
    let code = select(&mut function, &program.0, &Layout::default(), &loops, &frequencies, true);
    let input = Input { function: &function, code: &code, loops: &loops, frequencies: &frequencies };
    let mut allocation = allocate(input, &job).unwrap();

    // With one block there is nothing to claim.
    assert_eq!(function.blocks.len(), 1);
    let is_accepted = |allocation: &Allocation| check::check(input, allocation, |_, _| {}).is_ok();
    assert!(is_accepted(&allocation) && allocation.moves.len() >= 6);
    for index in 0..allocation.moves.len() {
        let lost = std::mem::replace(&mut allocation.moves[index], Move::Swap(Reg::RAX, Reg::RAX));
        assert!(!is_accepted(&allocation), "{lost:?} was not missed");
        allocation.moves[index] = lost;
    }
    for index in 0..allocation.places.len() {
        let right = std::mem::replace(&mut allocation.places[index], Place::Reg(Reg::R10));
        assert!(right == Place::Reg(Reg::R10) || !is_accepted(&allocation), "{right:?} was not missed");
        allocation.places[index] = right;
    }
}
