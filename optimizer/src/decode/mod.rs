//! Turns a Wasm body into IR, out of SSA: locals are variables, and operands are temporaries.

mod builder;
mod bulk;
mod control;
mod exceptions;
mod exits;
mod int128;
mod limits;
mod memory;
mod nans;
mod objects;
mod patchpoints;
mod prologue;
mod references;
mod vectors;

use bumpalo::Bump;

use self::builder::Task;
use crate::analysis;
use crate::ir::{EnteredAt, Function, Op};
use crate::job::{Error, Exits, Job, Target};

/// The IR of the job's function, from the job's entry.
pub fn decode<'a>(arena: &'a Bump, job: &Job) -> Result<Function<'a>, Error> {
    let _span = tracing::debug_span!("decode").entered();
    let profiling = job.target == Target::Bytecode { profiling: true };
    let task = Task { function: job.function, entry: job.entry, profiling, exits: job.options.exits, is_callee: false };
    let (mut function, root) = builder::build(arena, job, task)?;
    if let Some(root) = root {
        patchpoints::enter_at(&mut function, &root);
    }
    rank_exits(&mut function, job);
    analysis::order(&mut function);
    if !function.patchpoints.is_empty() {
        patchpoints::attach_state(&mut function, &job.budget);
    }
    Ok(function)
}

/// The IR of the job's function from its ordinary entry, with one patchpoint: that of the loop at `offset`.
pub fn decode_with_patchpoint<'a>(arena: &'a Bump, job: &Job, offset: u32) -> Result<Function<'a>, Error> {
    let task = Task {
        function: job.function,
        entry: EnteredAt::Call,
        profiling: true,
        exits: job.options.exits,
        is_callee: false,
    };
    let (mut function, _) = builder::build(arena, job, task)?;
    let is_other =
        |op: Op| matches!(op, Op::Patchpoint(index) if function.patchpoints[index as usize].offset != offset);
    function.blocks.iter_mut().for_each(|block| block.retain_insts(|inst| !is_other(inst.op)));
    analysis::order(&mut function);
    patchpoints::attach_state(&mut function, &job.budget);
    Ok(function)
}

/// The IR of a function that the job's function calls, with no patchpoints, for inlining.
pub fn decode_callee<'a>(arena: &'a Bump, job: &Job, callee: u32, exits: Exits) -> Result<Function<'a>, Error> {
    let task = Task { function: callee, entry: EnteredAt::Call, profiling: false, exits, is_callee: true };
    let (mut function, _) = builder::build(arena, job, task)?;
    analysis::order(&mut function);
    Ok(function)
}

/// Bytecode is laid out by rank, so this puts its exits last, where no other block has to jump over them.
pub(crate) fn rank_exits(function: &mut Function, job: &Job) {
    for block in function.blocks.iter_mut().filter(|_| job.target != Target::Native) {
        if block.insts.last().is_some_and(|last| matches!(last.op, Op::Exit(_))) {
            block.rank = u32::MAX;
        }
    }
}
