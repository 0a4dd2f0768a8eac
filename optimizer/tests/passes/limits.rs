//! The case that needs dead phis: `c = x; if (…) x = 1; use(c)`.

use bumpalo::Bump;
use patchpoint_optimizer::ir::{Function, Op, Value};
use patchpoint_optimizer::{EnteredAt, Error, PassOptions, Target, decode, passes};

use crate::processor::MADE_UP;
use crate::program::Module;

/// The loop gives `$x` a phi, and both arms belong to its web.
const FIXED: &str = "(func (param $x i32) (param $flag i32) (result i32) (local $c i32)
  (loop $again
    (local.set $c (local.get $x))
    (if (local.get $flag) (then
      (local.set $x (i32.const 1))
      (br_if $again (i32.load (i32.const 0))))))
  (local.get $c)) (memory 1)";

/// `$x` is a variable with two webs, and each is free.
const FREE: &str = "(func (param $x i32) (param $flag i32) (result i32) (local $c i32)
  (local.set $c (local.get $x))
  (if (local.get $flag) (then
    (local.set $x (i32.const 1))
    (i32.store (i32.const 0) (local.get $x))))
  (local.get $c)) (memory 1)";

#[test]
fn a_dead_phi_keeps_a_fixed_version_from_outliving_its_slot() {
    let (dead_phis, returned) = propagate(FIXED, |_| {}).unwrap();
    assert_eq!((dead_phis, returned), (1, Op::Copy));
}

#[test]
fn without_dead_phis_two_versions_are_live_at_once() {
    let leave_out = |function: &mut Function| {
        function.blocks.iter_mut().for_each(|block| block.phis.retain(|phi| !phi.args.is_empty()));
    };
    let fault = propagate(FIXED, leave_out).unwrap_err().to_string();
    assert!(fault.contains("after copy-propagation") && fault.contains("is live while its variable holds"), "{fault}");
}

#[test]
fn a_free_version_needs_no_dead_phi() {
    assert_eq!(propagate(FREE, |_| {}).unwrap(), (0, Op::Param(0)));
}

/// Builds SSA, tampers with it, and propagates copies. Gives the number of dead phis, and what made the result.
fn propagate(text: &str, tamper: impl Fn(&mut Function)) -> Result<(u32, Op), Error> {
    let (module, arena, options) =
        (Module::from_text(text), Bump::new(), PassOptions { verify: true, ..PassOptions::default() });
    let job = module.job(0, EnteredAt::Call, Target::Bytecode { profiling: false }, &options);
    let mut function = decode::decode(&arena, &job)?;
    let statistics = passes::run(&mut function, &job, &MADE_UP, &["ssa"])?;
    tamper(&mut function);
    let statistics_after = passes::run(&mut function, &job, &MADE_UP, &["copy-propagation"])?;
    assert_eq!(statistics_after.ssa_rounds, 0, "SSA is not built again");
    let insts = || function.blocks.iter().flat_map(|block| &block.insts);
    let returned: Value = insts().find(|inst| inst.op == Op::Return).unwrap().args[0];
    Ok((statistics.dead_phis, insts().find(|inst| inst.dest == Some(returned)).unwrap().op))
}
