//! Turns the faults of native code into traps.
//!
//! The handler takes a signal only if the CPU raised it in code that is registered here and, for a bad access, at an
//! address reserved for the running instance's memory. It passes every other to the handler that came before it.

use std::ffi::{c_int, c_void};
use std::mem::MaybeUninit;
use std::ptr;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicPtr, AtomicUsize};
use std::sync::{Mutex, Once, OnceLock};

use super::processor;
use super::reservation::{LEAD, REACH};
use crate::sys::{TrapRoute, lock};

/// The last is only handled once an access has had to be [repeated](processor::start_step), which hardly any process needs.
const SIGNALS: [c_int; 5] = [libc::SIGSEGV, libc::SIGBUS, libc::SIGILL, libc::SIGFPE, libc::SIGTRAP];
const STEPPED: usize = 4;

/// It is the same for all code.
static ROUTE: OnceLock<TrapRoute> = OnceLock::new();

/// What was done for each of [`SIGNALS`] before.
static PREVIOUS: [OnceLock<libc::sigaction>; 5] = [const { OnceLock::new() }; _];

/// The registered ranges: a list that a handler can read without a lock, since its nodes are reused and never freed.
static RANGES: AtomicPtr<Node> = AtomicPtr::new(ptr::null_mut());

struct Node {
    /// The start of a range plus the logarithm of its size, so that both change at once; 0 if the node is free.
    range: AtomicUsize,
    next: Option<&'static Node>,
}

const LOGARITHM: usize = 63;

/// Keeps a range of code registered.
pub(super) struct Registration(&'static Node);

impl Registration {
    /// `start` is that of a page, and `size` a power of two.
    pub fn new(start: usize, size: usize, route: TrapRoute) -> Self {
        ROUTE.get_or_init(|| route);
        (0..STEPPED).for_each(install);
        let range = start | size.ilog2() as usize;
        if let Some(node) = nodes().find(|node| node.range.compare_exchange(0, range, Release, Relaxed).is_ok()) {
            return Self(node);
        }
        static ADDING: Mutex<()> = Mutex::new(());
        let _turn = lock(&ADDING);
        let node: &Node = Box::leak(Box::new(Node { range: AtomicUsize::new(range), next: nodes().next() }));
        RANGES.store(ptr::from_ref(node).cast_mut(), Release);
        Self(node)
    }
}

impl Drop for Registration {
    fn drop(&mut self) {
        self.0.range.store(0, Release);
    }
}

fn nodes() -> impl Iterator<Item = &'static Node> {
    // SAFETY: only leaked nodes are stored there.
    std::iter::successors(unsafe { RANGES.load(Acquire).as_ref() }, |node| node.next)
}

/// Whether an address is in the memory for native code. It may be asked in a handler.
pub(crate) fn is_registered(pc: usize) -> bool {
    let mut ranges = nodes().map(|node| node.range.load(Acquire));
    ranges.any(|range| range != 0 && pc.wrapping_sub(range & !LOGARITHM) >> (range & LOGARITHM) == 0)
}

/// Handles the signal at this position in [`SIGNALS`] from now on.
fn install(position: usize) {
    static INSTALLED: [Once; 5] = [const { Once::new() }; _];
    // SAFETY: zeros are a valid `sigaction`, and the handler does only what is safe in one. It finds the earlier
    // action, since that is stored before it is installed.
    INSTALLED[position].call_once(|| unsafe {
        let mut action: libc::sigaction = MaybeUninit::zeroed().assume_init();
        PREVIOUS[position].get_or_init(|| {
            let mut previous = action;
            libc::sigaction(SIGNALS[position], ptr::null(), &mut previous);
            previous
        });
        action.sa_sigaction = handle as *const () as usize;
        action.sa_flags = libc::SA_SIGINFO | libc::SA_ONSTACK;
        libc::sigaction(SIGNALS[position], &action, ptr::null_mut());
    });
}

unsafe extern "C" fn handle(signal: c_int, info: *mut libc::siginfo_t, state: *mut c_void) {
    // SAFETY: the kernel passes the signal's details and the thread's registers.
    unsafe {
        let (thread, from_cpu) = (&mut *state.cast::<libc::ucontext_t>(), (*info).si_code > 0);
        let is_ours = from_cpu && is_registered(processor::pc(thread));
        if !ROUTE.get().is_some_and(|route| is_ours && take(signal, (*info).si_addr().addr(), thread, route)) {
            pass_on(signal, info, state, from_cpu);
        }
    }
}

/// Deals with a signal that the processor raised at an address, and tells whether it was one that native code causes.
///
/// # Safety
/// The thread must have stopped in registered code.
unsafe fn take(signal: c_int, address: usize, thread: &mut libc::ucontext_t, route: &TrapRoute) -> bool {
    let context = processor::context(thread) as *const usize;
    // SAFETY: in registered code, that is a context.
    let [base, length] =
        [route.memory_base, route.memory_length].map(|field| unsafe { context.byte_add(field).read() });
    // SAFETY: that field always has the address of such a length.
    let shared = unsafe { context.byte_add(route.shared_length).cast::<&AtomicUsize>().read() };
    let length = length.max(shared.load(Acquire));
    let was_repeated = processor::end_step(thread, base);
    match signal {
        libc::SIGTRAP => return was_repeated,
        libc::SIGILL | libc::SIGFPE => {}
        _ if address.wrapping_sub(base).wrapping_add(LEAD) >= LEAD + REACH => return false,
        // SAFETY: the caller's.
        _ if !was_repeated && unsafe { processor::start_step(thread, address, base, length) } => {
            install(STEPPED);
            return true;
        }
        _ => {}
    }
    processor::divert(thread, route.stub);
    true
}

/// # Safety
/// The arguments must be those of a running handler.
unsafe fn pass_on(signal: c_int, info: *mut libc::siginfo_t, state: *mut c_void, from_cpu: bool) {
    let position = SIGNALS.iter().position(|&known| known == signal);
    let Some(previous) = position.and_then(|position| PREVIOUS[position].get()) else { return };
    // SAFETY: an action holds a function of the type that its flags say, unless it is one of the two constants.
    unsafe {
        if !matches!(previous.sa_sigaction, libc::SIG_DFL | libc::SIG_IGN) {
            prepare_for(signal, previous);
        }
        match previous.sa_sigaction {
            libc::SIG_IGN if !from_cpu => {}
            // A fault comes again when its instruction is retried, and any other signal is sent again.
            libc::SIG_DFL | libc::SIG_IGN => {
                libc::sigaction(signal, previous, ptr::null_mut());
                if !from_cpu || signal == libc::SIGTRAP {
                    libc::raise(signal);
                }
            }
            handler if previous.sa_flags & libc::SA_SIGINFO != 0 => {
                std::mem::transmute::<usize, extern "C" fn(c_int, *mut libc::siginfo_t, *mut c_void)>(handler)(
                    signal, info, state,
                );
            }
            handler => std::mem::transmute::<usize, extern "C" fn(c_int)>(handler)(signal),
        }
    }
}

/// Does what the kernel would before it ran the handler of `action`. The mask is put back when ours returns.
fn prepare_for(signal: c_int, action: &libc::sigaction) {
    // SAFETY: these calls are safe in a handler, and read only the sets, of which one is emptied first.
    unsafe {
        // Such a handler may just return, and count on the fault to end the process when it comes again.
        if action.sa_flags & libc::SA_RESETHAND != 0 {
            libc::signal(signal, libc::SIG_DFL);
        }
        if action.sa_flags & libc::SA_NODEFER != 0 {
            let mut own = MaybeUninit::uninit();
            libc::sigemptyset(own.as_mut_ptr());
            libc::sigaddset(own.as_mut_ptr(), signal);
            libc::pthread_sigmask(libc::SIG_UNBLOCK, own.as_ptr(), ptr::null_mut());
        }
        libc::pthread_sigmask(libc::SIG_BLOCK, &action.sa_mask, ptr::null_mut());
    }
}
