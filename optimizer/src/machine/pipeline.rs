//! The steps from a body to machine code.

use super::emit::{Emit, emit};
use super::select::select;
use super::{BlockLayout, Input, NativeCode, allocate};
use crate::job::{Error, Job, Statistics};
use crate::layout::Layout;
use crate::processor::Processor;
use crate::{decode, ir, passes};

/// Compiles the job's function for a processor whose instructions are `Op`s.
pub fn compile<Op: Emit>(job: &Job, layout: &Layout, processor: &Processor) -> Result<(NativeCode, Statistics), Error> {
    let arena = ir::arena();
    let mut function = decode::decode(&arena, job)?;
    let statistics = passes::optimize(&mut function, job, Some(processor))?;
    let (loops, frequencies) = &passes::prepare(&mut function, job, processor)?;
    job.spend_on(&function)?;
    let selection = tracing::debug_span!("selection").in_scope(|| select::<Op>(&mut function, job, layout, processor));
    let input = Input { processor, function: &function, code: &selection.code, loops, frequencies };
    let allocation = allocate(input, job)?;
    job.spend(selection.ops.len())?;
    let blocks = BlockLayout::new(input, &allocation, &job.program.profile(job.function));
    let native = emit(input, &selection, &allocation, &blocks, layout, job.options.trace);
    Ok((native.with_summary(input, &allocation), statistics))
}
