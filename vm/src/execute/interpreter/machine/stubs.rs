//! Code of one instruction, which stands in where there is no interpreted code. So a call never has to ask whether its
//! callee has any, nor a return whether its caller does.

use std::ptr;

use patchpoint_optimizer::wasm::Signature;

use super::{Continuation, Flow, Handler, Machine, Step, Stop, handler};
use crate::code::EntryPoint;
use crate::execute::{Called, Entrance};

/// The size of a frame, and an instruction without operands.
#[repr(C, packed(4))]
struct Stub(u32, Handler);

/// The reasons for which a stub just stops.
const STOPS: [Stop; 3] = [Stop::Resolve, Stop::Native, Stop::Finished];

static RESOLVE: Stub = Stub(0, handler::<Stopping<0>>());
static NATIVE: Stub = Stub(0, handler::<Stopping<1>>());
static FINISH: Stub = Stub(0, handler::<Stopping<2>>());
/// By the number of results.
static NATIVE_IN_PLACE: [Stub; 2] = [Stub(0, handler::<CallNative<0>>()), Stub(0, handler::<CallNative<1>>())];

/// The entry of a function whose code is not made yet, or has been made anew.
pub(crate) fn unresolved_entry() -> EntryPoint {
    RESOLVE.entry()
}

/// The entry of a function that has native code.
pub(crate) fn native_entry(signature: &Signature) -> EntryPoint {
    if Entrance::fits_in_place(signature) { &NATIVE_IN_PLACE[signature.results.len()] } else { &NATIVE }.entry()
}

/// Whether an entry leads to native code that [is called in place](CallNative).
#[inline(always)]
pub fn is_native_in_place(entry: EntryPoint) -> bool {
    NATIVE_IN_PLACE.as_ptr_range().contains(&entry.pointer().cast_const().cast())
}

/// The instruction that an activation's first frame returns to.
#[inline(always)]
pub(super) fn finish() -> *const u32 {
    (&raw const FINISH).cast::<u32>().wrapping_add(1)
}

impl Stub {
    fn entry(&'static self) -> EntryPoint {
        // SAFETY: it is the size of a frame and an instruction, and lives for ever.
        unsafe { EntryPoint::new(ptr::from_ref(self).cast()) }
    }
}

struct Stopping<const WHICH: usize>;

// SAFETY: it always stops.
unsafe impl<const WHICH: usize> Step for Stopping<WHICH> {
    #[inline(always)]
    unsafe fn run<Then: Continuation>(m: &mut Machine) -> Then::Output {
        // SAFETY: it is a stop.
        unsafe { Then::follow(m, Err(STOPS[WHICH])) }
    }
}

/// The whole of a function that has native code and [fits in place](Entrance::fits_in_place). Such calls are many while a
/// large program warms up, so they do not stop the handlers.
struct CallNative<const RESULTS: u32>;

// SAFETY: it stops, or returns to its caller with the function's results.
unsafe impl<const RESULTS: u32> Step for CallNative<RESULTS> {
    #[inline(always)]
    unsafe fn run<Then: Continuation>(m: &mut Machine) -> Then::Output {
        // SAFETY: this is the entry of the frame's function, which therefore fits and has this many results.
        unsafe {
            if m.is_first_frame() {
                return Then::follow(m, Err(Stop::Native));
            }
            let outcome = match Entrance::call_in_place(m.context(), m.function(), m.words()) {
                Called::Returned => {
                    m.return_slots(0, RESULTS);
                    Ok(Flow::Jumped)
                }
                Called::NoRoom => Err(Stop::NoRoom),
                Called::Unwound => {
                    m.pop_frame();
                    Err(Stop::Unwind)
                }
            };
            Then::follow(m, outcome)
        }
    }
}
