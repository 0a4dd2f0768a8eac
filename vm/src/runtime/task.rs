//! A task: one call from the host in progress, with the calls that its host functions make into the same store.
//!
//! It runs on [stacks](super::stacks) of its own, in the standard floating-point mode, so nothing about the caller's
//! thread matters. Host functions run on the task's native stack, in the host's mode. If one calls back from some other
//! stack, such as a coroutine's, the task goes on on a further native stack, since it cannot know where the last one's
//! frames end. A store has one running task, and parks the others: see [`super::fiber`].

use std::any::Any;
use std::cell::{Cell, RefCell};
use std::mem::ManuallyDrop;
use std::ptr;

use super::fiber::Suspender;
use super::stacks::{NativeBounds, StackSizes, Stacks};
use super::{Context, Handle, MOST_WORDS, Runtime, Words};
use crate::code::Place;
use crate::error::bail;
use crate::sys::{FloatMode, NativeStack, stack_pointer};
use crate::{Error, Result, Trap};

/// The most native stacks that one task may have.
const MOST_SWITCHES: u32 = 1000;

/// The least that the interpreters of a task within another get, if any task may have that much.
const LEAST_NESTED: usize = 64 << 10;

/// A task's state. All but its sizes mean nothing before it starts.
#[repr(C)]
pub(crate) struct Task {
    /// No frame of bytecode reaches past this, and from here on every call runs in tier 0.
    pub limit: Cell<*mut u64>,
    /// No frame at all reaches past this.
    pub end: Cell<*mut u64>,
    /// The first free word, while the host or native code runs.
    top: Cell<*mut u64>,
    /// The start of the interpreters' stack: native code's buffer, then the frames.
    start: Cell<*mut u64>,
    pub(super) sizes: StackSizes,
    native: Cell<NativeBounds>,
    /// The innermost frames of native code, if any is running.
    native_frames: Cell<*const NativeFrames>,
    /// The interpreted frame that is in the middle of an instruction which may collect.
    pub running_frame: Cell<Option<RunningFrame>>,
    /// The first frame of the innermost activation of the interpreter, which tells a profiler whether that is what runs.
    pub activation: Cell<*const u64>,
    /// Without tail calls, where on the native stack that activation keeps its place in the code, and its frame.
    pub interpreter_state: Cell<[usize; 2]>,
    pub(super) host_mode: Cell<FloatMode>,
    /// How many native stacks the tasks that wait for this one have.
    pub(super) nesting: Cell<u32>,
    /// What can suspend the innermost call from the host, and what the next such call will have for that.
    pub(super) suspender: Cell<*const Suspender>,
    pub(super) next_suspender: Cell<*const Suspender>,
    /// Whether it has filled a part of its stacks.
    pub is_deep: Cell<bool>,
    /// Why frames are being unwound, if not for an exception.
    pub(super) failure: RefCell<Option<Failure>>,
    /// The exception being thrown, or the last that reached the host; 0 if there is none.
    pub(super) thrown: Cell<u64>,
    /// The frames unwound so far.
    pub(super) trace: RefCell<Vec<(Handle<Context>, Place)>>,
    /// Its position among the parked tasks, if it is one of those.
    pub(super) place: Cell<usize>,
    /// Where the interpreter stopped.
    #[cfg_attr(not(tail_calls), allow(dead_code))]
    pub stopped: Cell<Option<SavedRegisters>>,
}

pub(super) enum Failure {
    Error(Error),
    Panic(Box<dyn Any + Send>),
}

/// The frames from where native code was entered to where it last called out. This record lies just outside them.
pub(crate) struct NativeFrames {
    /// The frame pointer of the stub that called out, below which it saved the callee-saves and the instance.
    pub exit: Cell<*const usize>,
    /// Whether it saved all other general registers too.
    pub has_all_registers: Cell<bool>,
    pub outer: *const NativeFrames,
    /// The end of the interpreted frames that are further out.
    #[cfg_attr(not(feature = "inspect"), allow(dead_code))]
    pub top: *const u64,
}

#[derive(Clone, Copy)]
pub(crate) struct RunningFrame {
    pub context: *const Context,
    pub slots: *const u64,
    /// The end of the slots that are in use.
    pub top: *const u64,
    /// Just past the instruction.
    pub ip: *const u32,
}

/// The registers that the last handler left, in a build where handlers pass them as arguments.
#[derive(Clone, Copy)]
#[cfg_attr(not(tail_calls), allow(dead_code))]
pub(crate) struct SavedRegisters {
    pub ip: *const u32,
    pub fp: *mut u64,
    pub context: *const Context,
    pub integer: u64,
    pub sp: *mut u64,
}

/// A call from the host, which lasts until it is dropped.
pub(crate) struct HostCall<'r> {
    runtime: &'r Runtime,
    /// The stacks that it brought, unless it is made on the task's native stack.
    /// `drop` always takes them. Code that could free them as well would keep it from being inlined.
    stacks: ManuallyDrop<Option<Box<Stacks>>>,
    outer_suspender: *const Suspender,
}

impl Runtime {
    /// Starts a task, or goes on with the one whose host function is calling.
    #[inline(always)]
    pub fn begin_call(&self) -> Result<HostCall<'_>> {
        self.check_not_paused()?;
        let task = &self.task;
        let stacks =
            if task.native_stacks() == 0 { Some(task.take_stacks(NativeBounds::default(), 0)?) } else { task.go_on()? };
        Ok(HostCall {
            runtime: self,
            stacks: ManuallyDrop::new(stacks),
            outer_suspender: task.suspender.replace(task.next_suspender.take()),
        })
    }

    /// Exchanges the running task with a parked one.
    pub(super) fn swap_task(&self, other: &Task) {
        macro_rules! swap {
            ($($field:ident),*) => {
                let Task { sizes: _, place: _, $($field),* } = &self.task;
                $($field.swap(&other.$field);)*
            };
        }
        swap!(
            limit,
            end,
            top,
            start,
            native,
            native_frames,
            running_frame,
            activation,
            interpreter_state,
            host_mode,
            nesting,
            suspender,
            next_suspender,
            is_deep,
            failure,
            thrown,
            trace,
            stopped
        );
        // Native code keeps copies of these in its instance, and any instance may have frames in the task.
        if !self.task.native_frames.get().is_null() {
            self.roots.each_instance(|instance| {
                instance.native.stack_limit.set(self.task.native_limit());
                instance.native.buffer.set(self.task.buffer().pointer());
            });
        }
    }
}

#[cold]
fn no_stacks<T>(error: std::io::Error) -> Result<T> {
    bail!("the stacks of a call (max-wasm-stack) cannot be mapped, for lack of address space or of mappings: {error}")
}

impl HostCall<'_> {
    /// The native stack that it brought, if it did.
    pub(super) fn stack(&mut self) -> Option<&mut NativeStack> {
        self.stacks.as_mut().map(|stacks| &mut stacks.native)
    }

    /// Runs Wasm code, on the task's native stack and in the standard floating-point mode.
    #[inline]
    pub fn run<R>(&mut self, code: impl FnOnce() -> R) -> R {
        let (task, host) = (&self.runtime.task, FloatMode::current());
        let (outer, _restore) = (task.host_mode.replace(host), host.set_on_drop());
        if !host.is_standard() {
            host.standard().set();
        }
        let result = match &mut *self.stacks {
            Some(stacks) => stacks.native.run(code),
            None => code(),
        };
        task.host_mode.set(outer);
        result
    }
}

impl Drop for HostCall<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        self.runtime.task.suspender.set(self.outer_suspender);
        let (Some(mut stacks), task) = (self.stacks.take(), &self.runtime.task) else { return };
        let outer = stacks.outer;
        task.native.set(outer);
        if task.is_deep.get() {
            stacks.trim();
        }
        if outer.count == 0 {
            task.start.set(ptr::null_mut());
            task.is_deep.set(false);
        } else {
            // Native code keeps a copy of the limit in its instance, and any instance may have frames further out.
            self.runtime.roots.each_instance(|instance| instance.native.stack_limit.set(outer.limit));
        }
        stacks.give_back();
    }
}

impl Task {
    pub(super) fn new(sizes: StackSizes) -> Self {
        let null = || Cell::new(ptr::null_mut());
        Self {
            limit: null(),
            end: null(),
            top: null(),
            start: null(),
            sizes,
            native: Cell::default(),
            native_frames: Cell::new(ptr::null()),
            running_frame: Cell::new(None),
            activation: Cell::new(ptr::null()),
            interpreter_state: Cell::default(),
            host_mode: Cell::default(),
            nesting: Cell::new(0),
            suspender: Cell::new(ptr::null()),
            next_suspender: Cell::new(ptr::null()),
            place: Cell::new(0),
            is_deep: Cell::new(false),
            failure: RefCell::new(None),
            thrown: Cell::new(0),
            trace: RefCell::default(),
            stopped: Cell::default(),
        }
    }

    /// For a call from a host function: further stacks, unless it comes from the one that is in use.
    #[inline(never)]
    fn go_on(&self) -> Result<Option<Box<Stacks>>> {
        let (outer, here) = (self.native.get(), stack_pointer());
        match self.native_stacks() {
            _ if (outer.floor + 1..outer.top).contains(&here) => Ok(None),
            switches @ ..MOST_SWITCHES if !(outer.bottom..outer.top).contains(&here) => {
                self.take_stacks(outer, switches).map(Some)
            }
            _ => self.overflow(),
        }
    }

    #[inline(always)]
    fn take_stacks(&self, outer: NativeBounds, switches: u32) -> Result<Box<Stacks>> {
        let mut stacks = Stacks::take(self.sizes).or_else(no_stacks)?;
        let (addresses, (for_native_code, for_host_calls)) =
            (stacks.native.addresses(), self.sizes.native_parts(switches));
        let (bottom, top, limit) = (addresses.start, addresses.end, addresses.end - for_native_code);
        self.native.set(NativeBounds { bottom, floor: limit - for_host_calls, limit, top, count: outer.count + 1 });
        stacks.outer = outer;
        if outer.count == 0 {
            // Like the native parts, these are halved for each task further out.
            let part = |bytes: usize| bytes.unbounded_shr(switches).max(bytes.min(LEAST_NESTED));
            self.start.set(stacks.interpreters.start());
            self.top.set(self.first_frame());
            self.limit.set(self.top.get().wrapping_byte_add(part(self.sizes.tier_0)));
            self.end.set(self.limit.get().wrapping_byte_add(part(self.sizes.optimized)));
            self.thrown.set(0);
        }
        Ok(stacks)
    }

    /// How many it has, with the tasks that wait for it.
    #[inline]
    pub(super) fn native_stacks(&self) -> u32 {
        self.native.get().count + self.nesting.get()
    }

    #[cold]
    fn overflow<T>(&self) -> Result<T> {
        self.is_deep.set(true);
        Err(Trap::StackOverflow.into())
    }

    /// Runs a host function's body in the host's floating-point mode. A change that it makes to the mode ends with it.
    #[inline(always)]
    pub(super) fn in_host_mode<R>(&self, body: impl FnOnce() -> R) -> R {
        let host = self.host_mode.get();
        if !host.is_standard() {
            host.set();
        }
        let result = body();
        host.standard().set();
        result
    }
}

/// The interpreters' stack.
impl Task {
    fn first_frame(&self) -> *mut u64 {
        self.start.get().wrapping_add(MOST_WORDS)
    }

    /// The words that hold frames, while the host or native code runs; `None` if there is no task.
    pub fn frames(&self) -> Option<std::ops::Range<*const u64>> {
        (!self.start.get().is_null()).then(|| self.first_frame().cast_const()..self.top.get().cast_const())
    }

    /// The free words, if the stack is not full.
    #[inline]
    pub fn free_words(&self) -> Result<Words, Trap> {
        // SAFETY: the word is before the end, and there is slack beyond that.
        (self.top.get() < self.end.get()).then(|| unsafe { Words::new(self.top.get()) }).ok_or(Trap::StackOverflow)
    }

    /// Runs `action` with the words below `top` out of reach of the calls that it makes. It must not panic. If the top
    /// moves, a frame's header must lie just below the new one.
    #[inline]
    pub fn with_top<R>(&self, top: Words, action: impl FnOnce() -> R) -> R {
        let old = self.top.replace(top.pointer());
        let result = action();
        self.top.set(old);
        result
    }

    /// Runs a part of an interpreted instruction that may collect. It must not panic, or call Wasm code.
    #[inline]
    pub fn within<R>(&self, frame: RunningFrame, action: impl FnOnce() -> R) -> R {
        self.running_frame.set(Some(frame));
        let result = action();
        self.running_frame.set(None);
        result
    }
}

/// Native code's stack.
impl Task {
    /// The words through which native code passes what finds no register.
    pub fn buffer(&self) -> Words {
        // SAFETY: the stack starts with as many words as can be touched.
        unsafe { Words::new(self.start.get()) }
    }

    /// The addresses of the native stack that is in use.
    #[cfg(feature = "inspect")]
    pub fn native_stack(&self) -> std::ops::Range<usize> {
        self.native.get().bottom..self.native.get().top
    }

    /// The lowest address that a frame of native code may have.
    #[inline]
    pub fn native_limit(&self) -> usize {
        self.native.get().limit
    }

    /// Whether there are so many bytes between the caller and that limit.
    #[inline]
    pub fn has_native_room(&self, bytes: usize) -> bool {
        stack_pointer() > self.native_limit() + bytes
    }

    /// Runs `action`, which enters native code. It must not panic.
    #[inline]
    pub fn with_native_frames<R>(&self, action: impl FnOnce() -> R) -> R {
        let outer = self.native_frames.get();
        let frames = NativeFrames {
            exit: Cell::new(ptr::null()),
            has_all_registers: Cell::new(false),
            outer,
            top: self.top.get(),
        };
        self.native_frames.set(&frames);
        let result = action();
        self.native_frames.set(outer);
        result
    }

    /// The innermost frames of native code, which live until the [`Task::with_native_frames`] that made them returns.
    #[inline]
    pub fn native_frames(&self) -> *const NativeFrames {
        self.native_frames.get()
    }
}
