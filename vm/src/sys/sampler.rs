//! Finds where a thread spends its time, with no help from the code that it runs.
//!
//! A timer interrupts the thread, and the handler looks for an address of known code in its registers: the program counter
//! for native code, and for bytecode the interpreter's instruction pointer, which is its handlers' first argument.

use std::cell::Cell;
use std::ffi::{c_int, c_void};
use std::io;
use std::ops::Range;
use std::ptr;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::{Duration, Instant};

use super::lock;

/// Where to look, in order. A handler may have its instruction pointer in a scratch register for a moment.
const REGISTERS: [c_int; 9] = {
    use libc::*;
    [REG_RIP, REG_RDI, REG_RAX, REG_R10, REG_R11, REG_RCX, REG_RDX, REG_R8, REG_R9]
};

struct Tally {
    /// In the order of their addresses, each with its position as it was given and its samples.
    ranges: Vec<(Range<usize>, usize, AtomicU32)>,
    total: AtomicU32,
}

thread_local! {
    static TALLY: Cell<*const Tally> = const { Cell::new(ptr::null()) };
}

/// The part of the time of `run` that is spent in each range of code; `None` on a system where that cannot be found.
pub(crate) fn sample<E: From<io::Error>>(
    ranges: impl Iterator<Item = Range<usize>>,
    period: Duration,
    run: impl FnOnce() -> Result<(), E>,
) -> Result<Option<Vec<Duration>>, E> {
    let mut ranges: Vec<_> = ranges.enumerate().map(|(position, range)| (range, position, AtomicU32::new(0))).collect();
    ranges.sort_by_key(|(range, ..)| range.start);
    let tally = Tally { ranges, total: AtomicU32::new(0) };

    // The signal has one handler for the whole process.
    static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());
    let _turn = lock(&ONE_AT_A_TIME);
    let timer = Timer::start(&tally, period)?;
    let start = Instant::now();
    run()?;
    let elapsed = start.elapsed();
    drop(timer);

    let mut times = vec![Duration::ZERO; tally.ranges.len()];
    for (_, position, samples) in &tally.ranges {
        times[*position] = elapsed * samples.load(Relaxed) / tally.total.load(Relaxed).max(1);
    }
    Ok(Some(times))
}

/// Samples this thread until it is dropped.
struct Timer<'t> {
    id: libc::timer_t,
    previous: libc::sigaction,
    _tally: &'t Tally,
}

impl<'t> Timer<'t> {
    fn start(tally: &'t Tally, period: Duration) -> io::Result<Self> {
        // SAFETY: zeros are valid for these structures. The handler reads the tally only on this thread, and only until
        // the timer, which borrows it, is dropped.
        unsafe {
            let (mut event, mut action): (libc::sigevent, libc::sigaction) = (std::mem::zeroed(), std::mem::zeroed());
            (event.sigev_notify, event.sigev_signo) = (libc::SIGEV_THREAD_ID, libc::SIGPROF);
            event.sigev_notify_thread_id = libc::gettid();
            let mut id = ptr::null_mut();
            if libc::timer_create(libc::CLOCK_MONOTONIC, &mut event, &mut id) != 0 {
                return Err(io::Error::last_os_error());
            }
            let mut timer = Self { id, previous: action, _tally: tally };
            action.sa_sigaction = take_sample as *const () as usize;
            action.sa_flags = libc::SA_SIGINFO | libc::SA_RESTART;
            TALLY.set(tally);
            libc::sigaction(libc::SIGPROF, &action, &mut timer.previous);
            let period = libc::timespec { tv_sec: period.as_secs() as _, tv_nsec: period.subsec_nanos().into() };
            libc::timer_settime(id, 0, &libc::itimerspec { it_interval: period, it_value: period }, ptr::null_mut());
            Ok(timer)
        }
    }
}

impl Drop for Timer<'_> {
    fn drop(&mut self) {
        // SAFETY: the timer is ours. A signal that it had raised is delivered before `timer_delete` returns to us.
        unsafe {
            libc::timer_delete(self.id);
            libc::sigaction(libc::SIGPROF, &self.previous, ptr::null_mut());
        }
        TALLY.set(ptr::null());
    }
}

unsafe extern "C" fn take_sample(_: c_int, _: *mut libc::siginfo_t, state: *mut c_void) {
    // SAFETY: the kernel passes the thread's registers, and a timer keeps its tally alive.
    let (registers, tally) = unsafe { (&(*state.cast::<libc::ucontext_t>()).uc_mcontext.gregs, TALLY.get().as_ref()) };
    let Some(tally) = tally else { return };
    let find = |address: usize| {
        let before = &tally.ranges[..tally.ranges.partition_point(|(range, ..)| range.start <= address)];
        before.last().filter(|(range, ..)| address <= range.end)
    };
    if let Some((.., samples)) = REGISTERS.iter().find_map(|&register| find(registers[register as usize] as usize)) {
        samples.fetch_add(1, Relaxed);
    }
    tally.total.fetch_add(1, Relaxed);
}
