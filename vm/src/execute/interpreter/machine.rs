//! The interpreter's registers, its frames, and the way it goes from one handler to the next.
//!
//! The methods of [`Machine`] are safe to call from a [`Step`] because of one invariant, which the tier-0 translator and
//! the bytecode back end uphold for a validated body: an instruction has the operands that its step reads, its slots
//! lie in the frame whose size the code declares, and its targets are instructions. That size is checked on entry.

use std::ptr;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use patchpoint_optimizer::bytecode::{HANDLER_WORDS, HEADER_CELLS};
use patchpoint_optimizer::wasm::{Type, VectorBytes};

use super::calls::CallNative;
use crate::Trap;
use crate::code::{EntryPoint, Function};
use crate::execute::Entrance;
use crate::runtime::{Cells, Context, Handle, RunningFrame};

/// What one instruction does.
///
/// A handler can end in a jump only if it never lends out the address of a local. So a step passes the machine, or any
/// array, only to functions that are `#[inline(always)]`, which the standard library's adapters are not.
pub(super) trait Step: 'static {
    /// Reads all of the instruction's operands, unless it stops or jumps.
    fn run(m: &mut Machine) -> Result<Flow, Stop>;
}

pub(super) enum Flow {
    Next,
    Jumped,
}

/// Why handlers gave control back.
#[derive(Clone, Copy)]
pub(super) enum Stop {
    Trap(Trap),
    /// The activation's first frame has returned.
    Finished,
    /// The frame is for a function that must first be asked where its code is.
    Resolve,
    /// The frame is for a function whose best code does not fit below the limit.
    NoRoom,
    /// The frame is for a function that has native code.
    Native,
    /// A call of native code did not return, and its frame is gone.
    Unwind,
    /// The frame is for the reference in the accumulator, which is the host's or another instance's.
    Foreign,
    /// The exception in the accumulator is thrown.
    Throw,
    /// The function's count ran out in this tier: at its start, or at a patchpoint.
    StackCall,
    StackTurn,
    BytecodeCall,
    BytecodeTurn,
}

impl From<Trap> for Stop {
    #[inline(always)]
    fn from(trap: Trap) -> Self {
        Self::Trap(trap)
    }
}

/// The registers. Across handlers they stay in those of the CPU.
pub(super) struct Machine {
    ip: *const u32,
    /// The frame's first slot. Its [`Header`] is just below.
    fp: *mut u64,
    memory: *mut u8,
    context: Handle<Context>,
    integer: u64,
    /// Tier 0's next free operand.
    sp: *mut u64,
    single: f32,
    double: f64,
}

/// The way back from a frame. The word before `return_ip` is the caller's slot for the results.
#[derive(Clone, Copy)]
#[repr(C)]
struct Header {
    return_ip: *const u32,
    caller_fp: *mut u64,
    caller_context: Handle<Context>,
    /// Unset in a frame for the host.
    function: *const Function,
}

const _: () = assert!(size_of::<Header>() <= HEADER_CELLS as usize * size_of::<u64>());
const _: () = assert!(size_of::<Handler>() <= HANDLER_WORDS * size_of::<u32>());

/// Code of one instruction, which stops.
#[repr(C, packed(4))]
struct Stub(u32, Handler);

static RESOLVE: Stub = Stub(0, handler::<Stopping<0>>());
static NATIVE: Stub = Stub(0, handler::<Stopping<1>>());
/// By the number of results.
static NATIVE_IN_PLACE: [Stub; 2] = [Stub(0, handler::<CallNative<0>>()), Stub(0, handler::<CallNative<1>>())];
static FINISH: Stub = Stub(0, handler::<Stopping<2>>());

struct Stopping<const WHICH: usize>;

impl<const WHICH: usize> Step for Stopping<WHICH> {
    #[inline(always)]
    fn run(_: &mut Machine) -> Result<Flow, Stop> {
        Err([Stop::Resolve, Stop::Native, Stop::Finished][WHICH])
    }
}

/// The entry of a function whose code is not made yet, or has been made anew.
pub(crate) fn unresolved_entry() -> EntryPoint {
    RESOLVE.entry()
}

/// The entry of a function that has native code.
pub(crate) fn native_entry(signature: &patchpoint_optimizer::wasm::Signature) -> EntryPoint {
    if Entrance::fits_in_place(signature) { &NATIVE_IN_PLACE[signature.results.len()] } else { &NATIVE }.entry()
}

/// Whether an entry leads to native code that [is called in place](CallNative).
#[inline(always)]
pub(super) fn is_native_in_place(entry: EntryPoint) -> bool {
    NATIVE_IN_PLACE.as_ptr_range().contains(&entry.pointer().cast_const().cast())
}

impl Stub {
    fn entry(&'static self) -> EntryPoint {
        // SAFETY: it is the size of a frame and an instruction, and lives for ever.
        unsafe { EntryPoint::new(ptr::from_ref(self).cast()) }
    }
}

/// The words that stand for a handler in code.
pub(super) fn handler_words(handler: Handler) -> [u32; HANDLER_WORDS] {
    let mut bytes = [0; 8];
    bytes[..size_of::<usize>()].copy_from_slice(&(handler as usize).to_ne_bytes());
    let [a, b, c, d, e, f, g, h] = bytes;
    [u32::from_ne_bytes([a, b, c, d]), u32::from_ne_bytes([e, f, g, h])]
}

pub(super) use dispatch::{Handler, handler};

/// Each handler ends by calling the next, which the compiler makes a jump.
#[cfg(tail_calls)]
mod dispatch {
    use super::*;

    pub(in crate::execute::interpreter) type Handler =
        fn(*const u32, *mut u64, *mut u8, Handle<Context>, u64, *mut u64, f32, f64) -> Stop;

    pub(in crate::execute::interpreter) const fn handler<S: Step>() -> Handler {
        |ip, fp, memory, context, integer, sp, single, double| {
            let mut m =
                Machine { ip: ip.wrapping_add(HANDLER_WORDS), fp, memory, context, integer, sp, single, double };
            match S::run(&mut m) {
                Ok(Flow::Next) => next(&m),
                Ok(Flow::Jumped) => {
                    // SAFETY: it is empty. It keeps a branch from becoming a conditional move, which would hide its
                    // outcome from the CPU's predictor.
                    unsafe { std::arch::asm!("", options(nomem, nostack, preserves_flags)) };
                    next(&m)
                }
                Err(stop) => save(m.ip, m.fp, stop, m.context, m.integer, m.sp),
            }
        }
    }

    #[inline(always)]
    fn next(m: &Machine) -> Stop {
        m.handler()(m.ip, m.fp, m.memory, m.context, m.integer, m.sp, m.single, m.double)
    }

    #[cold]
    #[inline(never)]
    fn save(ip: *const u32, fp: *mut u64, stop: Stop, context: Handle<Context>, integer: u64, sp: *mut u64) -> Stop {
        context.runtime.task.stopped.set(Some(crate::runtime::SavedRegisters { ip, fp, context, integer, sp }));
        // If the compiler knew the result, handlers would call this and not jump to it, and each would need a frame.
        std::hint::black_box(stop)
    }

    impl Machine {
        /// Runs handlers until one stops. The float accumulators are lost.
        #[inline]
        pub(in crate::execute::interpreter) fn run(&mut self) -> Stop {
            self.reload_memory();
            let stop = next(self);
            let stopped = self.context.runtime.task.stopped.get().expect("a handler that stops saves the registers");
            (self.ip, self.fp, self.context, self.integer, self.sp) =
                (stopped.ip, stopped.fp, stopped.context, stopped.integer, stopped.sp);
            stop
        }
    }
}

/// A loop calls each handler.
#[cfg(not(tail_calls))]
mod dispatch {
    use super::*;

    pub(in crate::execute::interpreter) type Handler = fn(&mut Machine) -> Result<Flow, Stop>;

    pub(in crate::execute::interpreter) const fn handler<S: Step>() -> Handler {
        S::run
    }

    impl Machine {
        /// Runs handlers until one stops.
        pub(in crate::execute::interpreter) fn run(&mut self) -> Stop {
            self.reload_memory();
            loop {
                let handler = self.handler();
                self.skip(HANDLER_WORDS);
                if let Err(stop) = handler(self) {
                    return stop;
                }
            }
        }
    }
}

/// Reading code.
impl Machine {
    #[inline(always)]
    fn handler(&self) -> Handler {
        // SAFETY: between instructions, `ip` is at a handler's address.
        unsafe { self.ip.cast::<Handler>().read_unaligned() }
    }

    #[inline(always)]
    pub fn word(&mut self) -> u32 {
        self.skip(1);
        self.word_behind(1)
    }

    /// The word `count` before the next.
    #[inline(always)]
    pub fn word_behind(&self, count: usize) -> u32 {
        // SAFETY: the instruction has this operand.
        unsafe { self.ip.sub(count).read() }
    }

    #[inline(always)]
    pub fn double_word(&mut self) -> u64 {
        u64::from(self.word()) | u64::from(self.word()) << 32
    }

    #[inline(always)]
    pub fn skip(&mut self, words: usize) {
        self.ip = self.ip.wrapping_add(words);
    }

    /// The count that is `index` words ahead. Threads that share the code may lose each other's updates.
    #[inline(always)]
    pub fn counter(&self, index: usize) -> &AtomicU32 {
        // SAFETY: the instruction has this operand, and code that counts is made of atomics.
        unsafe { &*self.ip.add(index).cast() }
    }

    #[inline(always)]
    pub fn count(&self, index: usize) {
        self.counter(index).store(self.counter(index).load(Relaxed).wrapping_add(1), Relaxed);
    }

    /// Goes to the target that is the next word.
    #[inline(always)]
    pub fn jump(&mut self) -> Flow {
        let from = self.ip;
        self.ip = from.wrapping_byte_offset(self.word() as i32 as isize);
        Flow::Jumped
    }

    /// An address inside the instruction that ran last, or just past it.
    #[inline(always)]
    pub fn ip(&self) -> *const u32 {
        self.ip
    }

    /// Goes to a landing block of the running code.
    pub fn land(&mut self, address: usize) {
        self.ip = self.ip.with_addr(address);
    }
}

/// Values.
impl Machine {
    /// The slot at a byte offset.
    #[inline(always)]
    pub fn get(&self, slot: u32) -> u64 {
        // SAFETY: the slot is in the frame.
        unsafe { self.fp.byte_add(slot as usize).read() }
    }

    #[inline(always)]
    pub fn set(&mut self, slot: u32, bits: u64) {
        // SAFETY: the slot is in the frame.
        unsafe { self.fp.byte_add(slot as usize).write(bits) }
    }

    /// The two slots from a byte offset, the lower half first.
    #[inline(always)]
    pub fn get_vector(&self, slot: u32) -> VectorBytes {
        // SAFETY: both slots are in the frame.
        let halves = unsafe { self.fp.byte_add(slot as usize).cast::<VectorBytes>().read() };
        to_little_endian(halves)
    }

    #[inline(always)]
    pub fn set_vector(&mut self, slot: u32, vector: VectorBytes) {
        // SAFETY: both slots are in the frame.
        unsafe { self.fp.byte_add(slot as usize).cast::<VectorBytes>().write(to_little_endian(vector)) }
    }

    /// Copies `count` slots, the lowest first.
    #[inline(always)]
    pub fn copy_slots(&mut self, from: u32, to: u32, count: u32) {
        copy_cells(self.fp.wrapping_byte_add(from as usize), self.fp.wrapping_byte_add(to as usize), count);
    }

    #[inline(always)]
    pub fn push(&mut self, bits: u64) {
        // SAFETY: the frame has room for the highest that the operand stack gets.
        unsafe { self.sp.write(bits) };
        self.sp = self.sp.wrapping_add(1);
    }

    #[inline(always)]
    pub fn pop(&mut self) -> u64 {
        self.sp = self.sp.wrapping_sub(1);
        // SAFETY: validation found an operand here.
        unsafe { self.sp.read() }
    }

    /// Makes `slot` the next free operand.
    #[inline(always)]
    pub fn set_top(&mut self, slot: u32) {
        self.sp = self.fp.wrapping_byte_add(slot as usize);
    }

    #[inline(always)]
    pub fn accumulator(&self, ty: Type) -> u64 {
        match ty {
            Type::F32 => self.single.to_bits().into(),
            Type::F64 => self.double.to_bits(),
            _ => self.integer,
        }
    }

    #[inline(always)]
    pub fn accumulate(&mut self, ty: Type, bits: u64) {
        match ty {
            Type::F32 => self.single = f32::from_bits(bits as u32),
            Type::F64 => self.double = f64::from_bits(bits),
            _ => self.integer = bits,
        }
    }

    #[inline(always)]
    pub fn context(&self) -> Handle<Context> {
        self.context
    }

    /// Memory may have moved after anything that can grow it.
    #[inline(always)]
    pub fn reload_memory(&mut self) {
        self.memory = self.context.memory_base.get();
    }

    #[inline(always)]
    fn access<Bytes>(&self, address: u32, offset: u32) -> Result<*mut Bytes, Trap> {
        let end = u64::from(address) + u64::from(offset) + size_of::<Bytes>() as u64;
        if end > self.context.memory_length.get() {
            return Err(Trap::MemoryOutOfBounds);
        }
        Ok(self.memory.wrapping_add(end as usize - size_of::<Bytes>()).cast())
    }

    #[inline(always)]
    pub fn load<Bytes: Copy>(&self, address: u32, offset: u32) -> Result<Bytes, Trap> {
        // SAFETY: `access` found the bytes inside memory, and they are read as an array of bytes.
        self.access::<Bytes>(address, offset).map(|place| unsafe { place.read_unaligned() })
    }

    /// Loads straight into a slot. Returned in a `Result`, a vector is moved in pieces, and the processor cannot forward
    /// those to the next step's read of the whole.
    #[inline(always)]
    pub fn load_vector(&mut self, address: u32, offset: u32, slot: u32) -> Result<(), Trap> {
        let place = self.access::<VectorBytes>(address, offset)?;
        // SAFETY: `access` found the bytes inside memory.
        self.set_vector(slot, unsafe { place.read() });
        Ok(())
    }

    #[inline(always)]
    pub fn store<Bytes: Copy>(&mut self, address: u32, offset: u32, bytes: Bytes) -> Result<(), Trap> {
        // SAFETY: `access` found the bytes inside memory, of which the host has no borrow while Wasm runs.
        self.access::<Bytes>(address, offset).map(|place| unsafe { place.write_unaligned(bytes) })
    }
}

/// Frames.
impl Machine {
    /// A machine in a new activation's first frame, whose slots are `cells` and which returns its results to them.
    #[inline]
    pub fn start(context: Handle<Context>, cells: Cells) -> Self {
        let (ip, fp) = (Self::finish(), cells.pointer());
        let mut m = Self { ip, fp, memory: ptr::null_mut(), context, integer: 0, sp: fp, single: 0.0, double: 0.0 };
        m.push_frame(0);
        m
    }

    fn finish() -> *const u32 {
        (&raw const FINISH.1).cast()
    }

    #[inline(always)]
    fn header(&self) -> *mut Header {
        header_of(self.fp)
    }

    /// Makes a frame whose first slot is this one's `slot`, and which returns to the next instruction.
    #[inline(always)]
    pub fn push_frame(&mut self, slot: u32) {
        let caller_fp = self.fp;
        self.fp = caller_fp.wrapping_byte_add(slot as usize);
        let header = self.header();
        // SAFETY: a frame has room for the header of each frame that it calls.
        unsafe {
            ((*header).return_ip, (*header).caller_fp, (*header).caller_context) = (self.ip, caller_fp, self.context)
        };
    }

    /// Whether this frame has room for the code at `entry`, if it must end by `limit`.
    #[inline(always)]
    pub fn has_room(&self, entry: EntryPoint, limit: *mut u64) -> bool {
        // SAFETY: code starts with the size of its frame.
        self.fp.addr() as u64 + u64::from(unsafe { entry.pointer().read() }) <= limit.addr() as u64
    }

    /// Runs `function` in this frame from `entry`. Unless [`Machine::has_room`] holds, the machine must stop.
    #[inline(always)]
    pub fn enter(&mut self, function: &Function, entry: EntryPoint) -> Flow {
        // SAFETY: every frame has a header.
        unsafe { (*self.header()).function = function };
        self.ip = entry.pointer().wrapping_add(1);
        Flow::Jumped
    }

    /// Gives this frame to another instance.
    pub fn switch_to(&mut self, context: Handle<Context>) {
        self.context = context;
    }

    /// The function that was last entered in this frame.
    #[inline(always)]
    pub fn function(&self) -> Handle<Function> {
        // SAFETY: a function was entered in this frame.
        unsafe { function_in(self.fp) }
    }

    /// Its slots, for a step that tells the collector of its [frame](RunningFrame).
    #[inline(always)]
    pub fn slots(&self) -> *const u64 {
        self.fp
    }

    /// The frame's slots, as the arguments of a call that leaves the interpreter.
    #[inline(always)]
    pub fn cells(&self) -> Cells {
        // SAFETY: the frame's header lies within its caller's frame, which is below the limit.
        unsafe { Cells::new(self.fp) }
    }

    /// The cells from one of the frame's slots on.
    #[inline(always)]
    pub fn cells_at(&self, slot: u32) -> Cells {
        // SAFETY: the slot is in the frame, or just past it.
        unsafe { Cells::new(self.fp.wrapping_byte_add(slot as usize)) }
    }

    /// Goes back to the caller, with no results.
    #[inline(always)]
    pub fn pop_frame(&mut self) {
        let header = self.header();
        // SAFETY: `push_frame` wrote these.
        (self.ip, self.fp, self.context) =
            unsafe { ((*header).return_ip, (*header).caller_fp, (*header).caller_context) };
        self.reload_memory();
        self.set_top(self.word_behind(1));
    }

    /// Goes back to the caller with the `count` results that start at `slot`.
    #[inline(always)]
    pub fn return_slots(&mut self, slot: u32, count: u32) {
        let results = self.fp.wrapping_byte_add(slot as usize);
        self.integer = self.get(slot);
        self.pop_frame();
        copy_cells(results, self.sp, count);
        self.sp = self.sp.wrapping_add(count as usize);
    }

    /// Whether the activation's first frame has been popped.
    pub fn is_finished(&self) -> bool {
        self.ip == Self::finish()
    }

    /// Whether this is the activation's first frame.
    pub fn is_first_frame(&self) -> bool {
        // SAFETY: `push_frame` wrote it.
        unsafe { (*self.header()).return_ip == Self::finish() }
    }
}

/// The function that was last entered in the frame that has these slots.
///
/// # Safety
/// The frame must be running, and be one in which a function was entered.
#[inline(always)]
pub(super) unsafe fn function_in(slots: *const u64) -> Handle<Function> {
    // SAFETY: `enter` put it in the header, and its module lives as long as the store.
    unsafe { Handle::new(ptr::NonNull::new_unchecked((*header_of(slots)).function.cast_mut())) }
}

/// The frame that called the one with these slots, and where its results go; `None` for an activation's first.
///
/// # Safety
/// The frame must be running.
pub(super) unsafe fn caller_of(slots: *const u64) -> Option<(RunningFrame, *const u64)> {
    let header = header_of(slots);
    // SAFETY: a first frame has a return address, and any other has a whole way back.
    unsafe {
        let ip = Some((*header).return_ip).filter(|&ip| ip != Machine::finish())?;
        let (context, slots) = ((*header).caller_context, (*header).caller_fp.cast_const());
        Some((RunningFrame { context, slots, top: header.cast(), ip }, slots.byte_add(ip.sub(1).read() as usize)))
    }
}

/// Makes `cells` a frame that has no interpreted caller.
///
/// # Safety
/// There must be room for a header below them.
#[inline(always)]
pub(super) unsafe fn mark_first_frame(cells: Cells) {
    // SAFETY: the caller's.
    unsafe { (*header_of(cells.pointer())).return_ip = Machine::finish() };
}

#[inline(always)]
fn header_of(slots: *const u64) -> *mut Header {
    slots.wrapping_sub(HEADER_CELLS as usize).cast_mut().cast()
}

/// Copies cells of one stack, the lowest first. They are few, so a call of `memmove` or a vector loop would cost more,
/// and volatile accesses keep the compiler from making either.
#[inline(always)]
fn copy_cells(from: *const u64, to: *mut u64, count: u32) {
    for index in 0..count as usize {
        // SAFETY: the callers' slots are in their frames.
        unsafe { to.add(index).write_volatile(from.add(index).read_volatile()) };
    }
}

/// Between two cells in the host's byte order and a vector's bytes, in either direction.
#[inline(always)]
fn to_little_endian(mut bytes: VectorBytes) -> VectorBytes {
    if cfg!(target_endian = "big") {
        bytes.chunks_mut(size_of::<u64>()).for_each(<[u8]>::reverse);
    }
    bytes
}
