//! Turns a Wasm body into IR, out of SSA: locals are variables, and operands are temporaries.

mod builder;
mod control;
mod exceptions;
mod int128;
mod limits;
mod memory;
mod objects;
mod patchpoints;
mod references;
mod vectors;

use bumpalo::Bump;

use crate::analysis;
use crate::ir::{EnteredAt, Function, Op};
use crate::job::{Error, Job, Target};

/// The IR of the job's function, from the job's entry.
pub fn decode<'a>(arena: &'a Bump, job: &Job) -> Result<Function<'a>, Error> {
    let _span = tracing::debug_span!("decode").entered();
    let profiling = job.target == Target::Bytecode { profiling: true };
    let (mut function, root) = builder::build(arena, job, job.function, job.entry, profiling)?;
    if let Some(root) = root {
        patchpoints::enter_at(&mut function, &root);
    }
    analysis::order(&mut function);
    if !function.patchpoints.is_empty() {
        patchpoints::attach_state(&mut function, &job.budget);
    }
    Ok(function)
}

/// The IR of the job's function from its ordinary entry, with one patchpoint: that of the loop at `offset`.
pub fn decode_with_patchpoint<'a>(arena: &'a Bump, job: &Job, offset: u32) -> Result<Function<'a>, Error> {
    let (mut function, _) = builder::build(arena, job, job.function, EnteredAt::Call, true)?;
    let is_other =
        |op: Op| matches!(op, Op::Patchpoint(index) if function.patchpoints[index as usize].offset != offset);
    function.blocks.iter_mut().for_each(|block| block.retain_insts(|inst| !is_other(inst.op)));
    analysis::order(&mut function);
    patchpoints::attach_state(&mut function, &job.budget);
    Ok(function)
}

/// The IR of a function that the job's function calls, with no patchpoints, for inlining.
pub fn decode_callee<'a>(arena: &'a Bump, job: &Job, callee: u32) -> Result<Function<'a>, Error> {
    let (mut function, _) = builder::build(arena, job, callee, EnteredAt::Call, false)?;
    analysis::order(&mut function);
    Ok(function)
}
