//! Stops a thread at even times and shows its registers, with no help from the code that it runs.
//!
//! The timer goes by the wall clock, since one for a thread's own time fires only at the scheduler's tick. While the thread waits for a
//! processor its signals merge, so such a wait adds one sample at most.

use std::cell::Cell;
use std::ffi::{c_int, c_void};
use std::hash::{BuildHasher, RandomState};
use std::marker::PhantomData;
use std::sync::Mutex;
use std::time::Duration;
use std::{io, ptr};

pub(crate) use super::clock::thread_time;
use super::{Guard, Interrupted, lock};

type Look<'s> = &'s dyn Fn(&Interrupted);

thread_local! {
    static LOOK: Cell<Option<Look<'static>>> = const { Cell::new(None) };
}

/// Samples this thread until it is dropped, and has the signal `SIGPROF` meanwhile.
pub(crate) struct Sampler<'s> {
    id: libc::timer_t,
    previous: libc::sigaction,
    _turn: Guard<'static, ()>,
    _look: PhantomData<Look<'s>>,
}

impl<'s> Sampler<'s> {
    /// The first sample comes at a random time within the period, so that every part of a short run has its chance.
    ///
    /// # Safety
    /// `look` must do only what is safe in a signal's handler, and the result must not be leaked.
    pub unsafe fn start(period: Duration, look: Look<'s>) -> io::Result<Self> {
        // The signal has one handler for the whole process.
        static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());
        let _turn = lock(&ONE_AT_A_TIME);
        let first = Duration::from_nanos(1 + RandomState::new().hash_one(()) % period.as_nanos().max(1) as u64);
        let time = |time: Duration| libc::timespec { tv_sec: time.as_secs() as _, tv_nsec: time.subsec_nanos().into() };
        // SAFETY: zeros are valid for these structures. The handler calls `look` only on this thread, and only until
        // the sampler, which borrows it, is dropped.
        unsafe {
            let (mut event, mut action): (libc::sigevent, libc::sigaction) = (std::mem::zeroed(), std::mem::zeroed());
            (event.sigev_notify, event.sigev_signo) = (libc::SIGEV_THREAD_ID, libc::SIGPROF);
            event.sigev_notify_thread_id = libc::gettid();
            let mut id = ptr::null_mut();
            if libc::timer_create(libc::CLOCK_MONOTONIC, &mut event, &mut id) != 0 {
                return Err(io::Error::last_os_error());
            }
            let mut sampler = Self { id, previous: action, _turn, _look: PhantomData };
            action.sa_sigaction = take_sample as *const () as usize;
            action.sa_flags = libc::SA_SIGINFO | libc::SA_RESTART;
            LOOK.set(Some(std::mem::transmute::<Look<'s>, Look<'static>>(look)));
            libc::sigaction(libc::SIGPROF, &action, &mut sampler.previous);
            libc::timer_settime(
                id,
                0,
                &libc::itimerspec { it_interval: time(period), it_value: time(first) },
                ptr::null_mut(),
            );
            Ok(sampler)
        }
    }
}

impl Drop for Sampler<'_> {
    fn drop(&mut self) {
        // SAFETY: the timer is ours. A signal that it had raised is delivered before `timer_delete` returns to us.
        unsafe {
            libc::timer_delete(self.id);
            libc::sigaction(libc::SIGPROF, &self.previous, ptr::null_mut());
        }
        LOOK.set(None);
    }
}

unsafe extern "C" fn take_sample(_: c_int, _: *mut libc::siginfo_t, state: *mut c_void) {
    // SAFETY: the kernel passes the thread's registers.
    let thread = interrupted(unsafe { &(*state.cast::<libc::ucontext_t>()).uc_mcontext });
    LOOK.get().into_iter().for_each(|look| look(&thread));
}

#[cfg(target_arch = "x86_64")]
fn interrupted(state: &libc::mcontext_t) -> Interrupted {
    use libc::*;
    let read = |register: c_int| state.gregs[register as usize] as usize;
    Interrupted {
        pc: read(REG_RIP),
        stack_pointer: read(REG_RSP),
        frame_pointer: read(REG_RBP),
        instruction_pointers: [REG_RDI, REG_RAX, REG_R10, REG_R11, REG_RCX, REG_RDX, REG_R8, REG_R9].map(read),
        frames: [REG_RSI, REG_RBX, REG_R12, REG_R13, REG_R14, REG_R15, REG_RBP].map(read),
    }
}

#[cfg(target_arch = "aarch64")]
fn interrupted(state: &libc::mcontext_t) -> Interrupted {
    let read = |register: usize| state.regs[register] as usize;
    Interrupted {
        pc: state.pc as usize,
        stack_pointer: state.sp as usize,
        frame_pointer: read(29),
        #[cfg(native)]
        link: read(30),
        instruction_pointers: [0, 8, 9, 10, 11, 19, 20, 21].map(read),
        frames: [1, 19, 20, 21, 22, 23, 24].map(read),
    }
}
