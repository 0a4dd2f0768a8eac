//! The memory that holds a module's native code, and the calls between its functions.
//!
//! It is one range, so that every call is a 32-bit displacement, seen through two mappings so that none is both writable
//! and executable. A call of a function that has no native code yet goes to a thunk that jumps through the function's
//! native entry, and is patched to go directly once that code is installed. If the code is withdrawn, its
//! calls go back to the thunk.

use std::fs::{File, OpenOptions};
use std::io::{self, Write};
use std::mem::offset_of;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::{Arc, Mutex};

use hashbrown::HashMap;
use patchpoint_optimizer::EnteredAt;
use patchpoint_optimizer::machine::NativeCode;
use patchpoint_optimizer::wasm::TrapCode;

use super::signals::Registration;
use crate::ProfilingStrategy;
use crate::engine::lock;
use crate::error::Printable;
use crate::runtime::{Context, Mapping};
use crate::tiering::{Code, Function, SourceMap};

/// Mapped when the first function is compiled.
#[derive(Default)]
pub(crate) struct CodeSpace {
    space: Mutex<Option<Space>>,
    is_denied: AtomicBool,
}

struct Space {
    // Fields are dropped in order: the range stops being ours to the signal handler before it is unmapped.
    _registration: Registration,
    writable: Mapping,
    executable: Mapping,
    /// Functions fill the range from its start, and thunks from its end.
    free: std::ops::Range<usize>,
    /// In the order of their addresses.
    functions: Vec<Arc<NativeFunction>>,
    /// Where the thunk of a function is.
    thunks: HashMap<u32, usize>,
    /// The displacements that call each function.
    callers: HashMap<u32, Vec<u32>>,
    perf_map: Option<File>,
}

/// A function in tier 2.
pub(crate) struct NativeFunction {
    pub index: u32,
    pub map: SourceMap,
    pub spills: u32,
    pub vectorized_loops: u32,
    #[cfg_attr(not(feature = "inspect"), allow(dead_code))]
    pub instructions: u32,
    /// The offset of each instruction that may fault, in order.
    traps: Vec<(u32, TrapCode)>,
}

impl NativeFunction {
    pub fn address(&self) -> usize {
        self.map.start
    }

    pub(super) fn trap_at(&self, pc: usize) -> Option<TrapCode> {
        let index = self.traps.binary_search_by_key(&(pc - self.address()), |&(at, _)| at as usize).ok()?;
        Some(self.traps[index].1)
    }
}

impl CodeSpace {
    /// Whether the system has refused to make memory executable, so that compiling more would be in vain.
    pub fn is_denied(&self) -> bool {
        self.is_denied.load(Relaxed)
    }

    /// Makes compiled code runnable. Nothing calls it before it is [installed](CodeSpace::install).
    pub fn add(
        &self,
        owner: &Code,
        index: u32,
        entry: EnteredAt,
        mut code: NativeCode,
    ) -> io::Result<Arc<NativeFunction>> {
        let mut sites: Vec<_> = code.traps.iter().map(|trap| (trap.pc, trap.position)).collect();
        sites.extend(code.calls.iter().map(|call| (call.return_pc - 1, call.position)));
        sites.sort_by_key(|&(at, _)| at);

        let mut space = lock(&self.space);
        let space = match &mut *space {
            Some(space) => space,
            empty => empty.insert(Space::new(owner).inspect_err(|error| {
                self.is_denied.store(error.kind() == io::ErrorKind::PermissionDenied, Relaxed);
            })?),
        };
        let start = space.free.start.next_multiple_of(64);
        if start + code.bytes.len() + code.relocations.len() * THUNK > space.free.end {
            return Err(io::ErrorKind::OutOfMemory.into());
        }
        space.free.start = start + code.bytes.len();
        for relocation in &code.relocations {
            let at = start + relocation.at as usize;
            space.callers.entry(relocation.function).or_default().push(at as u32);
            let target = match relocation.function {
                callee if callee == index && entry == EnteredAt::Call => start,
                callee => space.callee(callee, &owner.functions[callee as usize]),
            };
            code.bytes[relocation.at as usize..][..4].copy_from_slice(&displacement(at, target).to_le_bytes());
        }
        space.write(start, &code.bytes);

        let map = SourceMap {
            start: space.executable.start().expose_provenance() + start,
            length: code.bytes.len(),
            sites,
            landings: code.calls.iter().filter_map(|call| Some((call.return_pc, call.landing?))).collect(),
            inlined: code.inlined,
        };
        if let Some(file) = &mut space.perf_map {
            let name = owner
                .module
                .function_name(index)
                .map_or(format!("function {index}"), |name| Printable(name).to_string());
            let at = if let EnteredAt::Patchpoint(offset) = entry { format!(" at {offset:#x}") } else { String::new() };
            // One write is one line, whatever other modules add. Profiling is no reason to fail.
            let _ = file.write_all(format!("{:x} {:x} {name}{at}\n", map.start, map.length).as_bytes());
        }
        let traps = code.traps.iter().map(|trap| (trap.pc, trap.code)).collect();
        let NativeCode { spills, vectorized_loops, instructions, .. } = code;
        let function = Arc::new(NativeFunction { index, map, spills, vectorized_loops, instructions, traps });
        space.functions.push(function.clone());
        Ok(function)
    }

    /// Makes `native` the code that native calls of `function` run.
    pub fn install(&self, function: &Function, native: &NativeFunction) {
        let mut space = lock(&self.space);
        let space = space.as_mut().expect("the code is in this space");
        function.native.store(native.address(), Release);
        let target = native.address() - space.executable.start().addr();
        if let Some(&thunk) = space.thunks.get(&native.index) {
            space.patch(thunk + 1, target);
        }
        space.redirect_callers(native.index, target);
    }

    /// Sends native calls of the function with this index to the interpreter again, if there is room for its thunk.
    pub fn withdraw(&self, function: &Function, index: u32) -> bool {
        let mut space = lock(&self.space);
        let Some(space) = space.as_mut().filter(|space| space.free.len() >= THUNK) else { return false };
        function.native.store(super::interpreter_stub(), Release);
        let thunk = space.thunk(index);
        space.patch(thunk + 1, thunk + 5);
        space.redirect_callers(index, thunk);
        true
    }

    /// The function that holds `pc`, an address inside an instruction or just past it.
    pub(super) fn find(&self, pc: usize) -> Option<Arc<NativeFunction>> {
        let space = lock(&self.space);
        let functions = &space.as_ref()?.functions;
        let before = &functions[..functions.partition_point(|function| function.address() < pc)];
        before.last().filter(|function| function.map.contains(pc)).cloned()
    }
}

/// The size of a thunk.
const THUNK: usize = 32;

impl Space {
    fn new(owner: &Code) -> io::Result<Self> {
        // Several versions of every function fit. Pages cost nothing until they are written.
        let size = owner.module.source.len().saturating_mul(32).clamp(16 << 20, 1 << 30).next_power_of_two();
        let (writable, executable) = Mapping::for_code(size)?;
        let open =
            || OpenOptions::new().append(true).create(true).open(format!("/tmp/perf-{}.map", std::process::id()));
        Ok(Self {
            _registration: Registration::new(executable.start().addr(), size),
            writable,
            executable,
            free: 0..size,
            functions: Vec::new(),
            thunks: HashMap::new(),
            callers: HashMap::new(),
            perf_map: (owner.engine.config().profiler == ProfilingStrategy::PerfMap).then(open).and_then(Result::ok),
        })
    }

    /// Where a displacement leads to call a function.
    fn callee(&mut self, index: u32, function: &Function) -> usize {
        let installed = function.native.load(Acquire).wrapping_sub(self.executable.start().addr());
        if installed < self.executable.len() { installed } else { self.thunk(index) }
    }

    fn redirect_callers(&self, index: u32, target: usize) {
        self.callers.get(&index).into_iter().flatten().for_each(|&at| self.patch(at as usize, target));
    }

    fn thunk(&mut self, index: u32) -> usize {
        if !self.thunks.contains_key(&index) {
            self.free.end -= THUNK;
            let functions = offset_of!(Context, functions) as u32;
            let function = index * size_of::<Function>() as u32;
            let thunk: [&[u8]; 6] = [
                &[0xe9, 0, 0, 0, 0], // jmp to the next instruction, until it is patched
                &[0x49, 0x8b, 0x87], // mov rax, [r15 + functions]
                &functions.to_le_bytes(),
                &[0x48, 0x05], // add rax, function
                &function.to_le_bytes(),
                &[0xff, 0x20], // jmp [rax]
            ];
            self.write(self.free.end, &thunk.concat());
        }
        *self.thunks.entry(index).or_insert(self.free.end)
    }

    /// Writes code that nothing runs yet.
    fn write(&mut self, at: usize, bytes: &[u8]) {
        assert!(at + bytes.len() <= self.writable.len());
        // SAFETY: the range is inside the mapping, and nothing else reads or writes it.
        unsafe { std::ptr::copy_nonoverlapping(bytes.as_ptr(), self.writable.start().add(at), bytes.len()) };
    }

    /// Makes the displacement at `at` lead to `target`. Another thread may be running it, and either target is right for
    /// that thread, but a mix of the two is not: one that the CPU might fetch in two parts is left as it is.
    fn patch(&self, at: usize, target: usize) {
        const FETCHED_TOGETHER: usize = 16;
        if at / FETCHED_TOGETHER == (at + 3) / FETCHED_TOGETHER {
            // SAFETY: `at` is a displacement in the mapping. `xchg` writes it at once, however it is aligned.
            unsafe {
                let place = self.writable.start().add(at);
                std::arch::asm!("xchg [{}], {:e}", in(reg) place, inout(reg) displacement(at, target) => _, options(nostack));
            }
        }
    }
}

/// What the last four bytes of a jump or a call, which are at `at`, hold to lead to `target`.
fn displacement(at: usize, target: usize) -> u32 {
    target.wrapping_sub(at + 4) as u32
}
