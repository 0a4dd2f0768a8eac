//! From native code to the host's functions.
//!
//! Wasm's arguments are already where a C function expects its own, so the stub only adds three more and calls an
//! [`Entry`]. A function with Rust types has one made for it, which the compiler reduces to little more than its body.

use std::marker::PhantomData;

use patchpoint_optimizer::wasm::Type;

use super::adapters::{Passing, Registers, note_exit};
use crate::execute::TypedSignature;
use crate::runtime::{Body, Context, HostFunction, Unwind, Words};

/// It gets the argument registers, the function, the calling instance, and the stub's frame pointer.
#[rustfmt::skip]
type Entry = unsafe extern "C" fn(
    u64, u64, u64, u64, u64, u64, f64, f64, f64, f64, f64, f64, f64, f64, &HostFunction, &Context, *const usize,
) -> Answer;

/// Returned in two registers.
#[repr(C)]
struct Answer {
    first_result: u64,
    unwinds: bool,
}

/// The entry of any host function.
pub(in crate::execute) fn untyped_host_entry() -> usize {
    enter::<Untyped> as Entry as usize
}

/// The entry of one whose body is a `B`.
pub(in crate::execute) fn typed_host_entry<B: Body, S: TypedSignature>() -> usize {
    enter::<Typed<B, S>> as Entry as usize
}

trait Way {
    /// Calls `host` with the arguments in `registers`, where it leaves the results, and gives their types.
    ///
    /// # Safety
    /// `host` must be a function that this way is for.
    unsafe fn call<'h>(host: &'h HostFunction, context: &Context, registers: &mut Registers) -> Outcome<'h>;
}

type Outcome<'h> = Result<&'h [Type], Unwind>;

struct Untyped;

impl Way for Untyped {
    unsafe fn call<'h>(host: &'h HostFunction, context: &Context, registers: &mut Registers) -> Outcome<'h> {
        let runtime = &*context.runtime;
        let words = runtime.task.free_words().map_err(|trap| runtime.fail(trap))?;
        registers.take(&host.signature.params, Passing::Arguments, runtime.task.buffer(), words);
        host.call(runtime, Some(context), words)?;
        registers.give(&host.signature.results, Passing::Results, runtime.task.buffer(), words);
        Ok(&host.signature.results)
    }
}

struct Typed<B, S>(PhantomData<(B, S)>);

impl<B: Body, S: TypedSignature> Way for Typed<B, S> {
    #[inline(always)]
    unsafe fn call<'h>(host: &'h HostFunction, context: &Context, registers: &mut Registers) -> Outcome<'h> {
        const MOST: usize = 16;
        const { assert!(S::PARAMS.len() <= MOST && S::RESULTS.len() <= MOST) };
        let (runtime, mut values) = (&*context.runtime, [0; MOST]);
        // SAFETY: the body is a `B`, and touches only the words of its arguments and results.
        let (body, words) = unsafe { (&*std::ptr::from_ref(host.body()).cast::<B>(), Words::new(values.as_mut_ptr())) };
        registers.take(S::PARAMS, Passing::Arguments, runtime.task.buffer(), words);
        runtime.run_host(host, words, || body(runtime, Some(context), words))?;
        registers.give(S::RESULTS, Passing::Results, runtime.task.buffer(), words);
        Ok(S::RESULTS)
    }
}

#[rustfmt::skip]
unsafe extern "C" fn enter<How: Way>(
    a: u64, b: u64, c: u64, d: u64, e: u64, f: u64,
    s: f64, t: f64, u: f64, v: f64, w: f64, x: f64, y: f64, z: f64,
    host: &HostFunction, context: &Context, exit: *const usize,
) -> Answer {
    // SAFETY: only native code calls this.
    unsafe { note_exit(context, exit) };
    let floats = [s, t, u, v, w, x, y, z].map(f64::to_bits);
    let mut registers = Registers { integers: [a, b, c, d, e, f], floats, next_context: 0 };
    // SAFETY: a function holds the entry that was made for it.
    match unsafe { How::call(host, context, &mut registers) } {
        Ok([first, ..]) if first.is_float() => Answer { first_result: registers.floats[0], unwinds: false },
        outcome => Answer { first_result: registers.integers[0], unwinds: outcome.is_err() },
    }
}
