//! The memory that holds a module's native code, and the calls between its functions.
//!
//! It is one range, so that every call reaches its target directly. A call of a function that has no native code yet goes to a thunk that jumps through the function's
//! native entry, and is patched to go directly once that code is installed. If the code is withdrawn, its
//! calls go back to the thunk.

use std::io;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::{Arc, Mutex};

use hashbrown::HashMap;
use patchpoint_optimizer::EnteredAt;
use patchpoint_optimizer::machine::NativeCode;

use super::branches::{MOST_CODE, THUNK_JUMP, aim, aimed};
use super::linked::ImageCode;
use super::native_function::Traced;
use super::{Code, Function, LinkedFunction, LinkedTables, NativeFunction, perf};
use crate::sys::{CodeMemory, CodeWriter, TrapRoute, lock};
use crate::{ProfilingStrategy, Result};

/// Mapped when the first function is compiled.
pub(crate) struct CodeSpace {
    pub(super) linkage: NativeLinkage,
    profiler: ProfilingStrategy,
    space: Mutex<Option<Space>>,
    /// With their addresses, in that order. They are added under the lock, and read without it.
    functions: boxcar::Vec<(usize, Arc<NativeFunction>)>,
    is_denied: AtomicBool,
    pub(super) image: ImageCode,
}

/// How native code gets back to the runtime.
#[derive(Clone, Copy)]
pub(crate) struct NativeLinkage {
    /// The native entry of a function that has no native code.
    pub interpreter_stub: usize,
    /// The code that jumps through the native entry of the function with this index. It starts with a jump to
    /// its next instruction.
    pub thunk: fn(u32) -> [u8; THUNK],
    pub traps: TrapRoute,
}

struct Space {
    /// Functions fill it from its start, and thunks from its end.
    memory: CodeMemory,
    links: Links,
}

/// The calls between functions, by their places in the memory.
struct Links {
    make_thunk: fn(u32) -> [u8; THUNK],
    /// Where the thunk of a function is.
    thunks: HashMap<u32, usize>,
    /// The displacements that call each function.
    callers: HashMap<u32, Vec<u32>>,
}

impl Code {
    /// Makes compiled code runnable. Nothing calls it before it is [installed](CodeSpace::install).
    ///
    /// # Safety
    /// The back end must have made `code` for this function and entry, from valid bodies.
    pub unsafe fn add_native(&self, index: u32, entry: EnteredAt, code: NativeCode) -> io::Result<Arc<NativeFunction>> {
        self.native.add(self, index, entry, code)
    }
}

impl CodeSpace {
    pub fn new(linkage: NativeLinkage, profiler: ProfilingStrategy) -> Self {
        Self {
            linkage,
            profiler,
            space: Mutex::default(),
            functions: boxcar::Vec::new(),
            is_denied: AtomicBool::new(false),
            image: ImageCode::default(),
        }
    }

    /// Whether the system has refused to make memory executable, so that compiling more would be in vain.
    pub fn is_denied(&self) -> bool {
        self.is_denied.load(Relaxed)
    }

    fn add(&self, owner: &Code, index: u32, entry: EnteredAt, mut code: NativeCode) -> io::Result<Arc<NativeFunction>> {
        let mut space = lock(&self.space);
        let space = self.mapped(&mut space, owner)?;
        let (addresses, mut memory) = (space.memory.addresses(), space.memory.writer()?);
        let start = memory.free().start.next_multiple_of(FUNCTION_ALIGNMENT);
        if start + code.bytes.len() + code.relocations.len() * THUNK > memory.free().end {
            return Err(io::ErrorKind::OutOfMemory.into());
        }
        for relocation in &code.relocations {
            let at = start + relocation.at as usize;
            space.links.callers.entry(relocation.function).or_default().push(at as u32);
            let target = match owner.functions[relocation.function as usize].native.load(Acquire) {
                _ if relocation.function == index && entry == EnteredAt::Call => start,
                installed if addresses.contains(&installed) => installed - addresses.start,
                _ => space.links.thunk(&mut memory, relocation.function),
            };
            aim(&mut code.bytes[relocation.at as usize..], at, target);
        }
        let traced = Traced::take(&mut code);
        memory.add_first(start, &code.bytes);
        // From here on any thread may run it.
        drop(memory);

        let (address, length) = (addresses.start + start, code.bytes.len());
        self.announce(owner, index, entry, address, length);
        let mut function = NativeFunction::new(index, entry, address, length, code);
        function.traced = traced;
        let function = Arc::new(function);
        self.functions.push((address, function.clone()));
        Ok(function)
    }

    /// Places the `length` bytes that `read` writes. It gives their address, their place in the memory and their tables, or
    /// `None` if there is no memory for them.
    pub(super) fn add_block(
        &self,
        owner: &Code,
        length: usize,
        read: impl FnOnce(&mut dyn FnMut(&[u8])) -> Result<LinkedTables>,
    ) -> Result<Option<(usize, usize, LinkedTables)>> {
        let mut space = lock(&self.space);
        let Ok(space) = self.mapped(&mut space, owner) else { return Ok(None) };
        let addresses = space.memory.addresses();
        let Ok(memory) = &mut space.memory.writer() else { return Ok(None) };
        let start = memory.free().start.next_multiple_of(FUNCTION_ALIGNMENT);
        if start + length > memory.free().end {
            return Ok(None);
        }
        let mut end = start;
        let linked = read(&mut |bytes| {
            memory.add_first(end, bytes);
            end += bytes.len();
        })?;

        let address = addresses.start + start;
        for &LinkedFunction { index, start, length } in &linked.index.functions {
            self.announce(owner, index, EnteredAt::Call, address + start as usize, length as usize);
        }
        Ok(Some((address, start, linked)))
    }

    /// The space must be locked, and have a function's code there.
    fn announce(&self, owner: &Code, index: u32, entry: EnteredAt, address: usize, length: usize) {
        if self.profiler != ProfilingStrategy::None {
            // SAFETY: code can be read, and is patched only under the lock.
            let code = unsafe { std::slice::from_raw_parts(std::ptr::with_exposed_provenance(address), length) };
            perf::announce(self.profiler, &owner.module, index, entry, code);
        }
    }

    fn mapped<'s>(&self, space: &'s mut Option<Space>, owner: &Code) -> io::Result<&'s mut Space> {
        match space {
            Some(space) => Ok(space),
            empty => Ok(empty.insert(Space::new(owner).inspect_err(|error| {
                self.is_denied.store(error.kind() == io::ErrorKind::PermissionDenied, Relaxed);
            })?)),
        }
    }

    /// The code that calls a function, wherever that has its native entry.
    pub fn thunk_code(&self, index: u32) -> [u8; THUNK] {
        (self.linkage.thunk)(index)
    }

    /// Makes `native` the code that native calls of `function` run.
    pub fn install(&self, function: &Function, native: &NativeFunction) {
        let mut space = lock(&self.space);
        let space = space.as_mut().expect("the code is in this space");
        function.native.store(native.address(), Release);
        let target = native.address() - space.memory.addresses().start;
        // Calls that are not patched still reach right code: the thunk, or an earlier version.
        if let Ok(mut memory) = space.memory.writer() {
            space
                .links
                .thunks
                .get(&native.index)
                .into_iter()
                .for_each(|&thunk| redirect(&mut memory, thunk + THUNK_JUMP, target));
            space.links.redirect_callers(&mut memory, native.index, target);
            self.image.callers(native.index).into_iter().for_each(|at| redirect(&mut memory, at, target));
        }
    }

    /// Sends native calls of the function with this index to the interpreter again, if there is room for its thunk.
    pub fn withdraw(&self, function: &Function, index: u32) -> bool {
        let mut space = lock(&self.space);
        let Some(Space { memory, links, .. }) = &mut *space else { return false };
        let Some(mut memory) = memory.writer().ok().filter(|memory| memory.free().len() >= THUNK) else { return false };
        function.native.store(self.linkage.interpreter_stub, Release);
        let thunk = links.thunk(&mut memory, index);
        redirect(&mut memory, thunk + THUNK_JUMP, thunk + THUNK_JUMP + 4);
        links.redirect_callers(&mut memory, index, thunk);
        self.image.callers(index).into_iter().for_each(|at| redirect(&mut memory, at, thunk));
        true
    }

    /// The function that holds `pc`, an address inside an instruction or just past it. It writes nothing, so threads that unwind do not
    /// get in each other's way.
    pub fn find(&self, pc: usize) -> Option<&NativeFunction> {
        if let Some(linked) = self.image.find(pc) {
            return Some(linked);
        }
        let (mut low, mut high, mut last) = (0, self.functions.count(), None);
        while low < high {
            let middle = low.midpoint(high);
            match self.functions.get(middle) {
                Some((address, function)) if *address < pc => (low, last) = (middle + 1, Some(&**function)),
                _ => high = middle,
            }
        }
        last.filter(|function| function.map.contains(pc))
    }
}

/// What the address of native code is a multiple of.
pub(crate) const FUNCTION_ALIGNMENT: usize = 64;

/// The size of a thunk.
pub(crate) const THUNK: usize = 32;

impl Space {
    fn new(owner: &Code) -> io::Result<Self> {
        // Several versions of every function fit. Pages cost nothing until they are written.
        let size = owner.module.source.len().saturating_mul(32).clamp(16 << 20, MOST_CODE).next_power_of_two();
        let linkage = owner.native.linkage;
        Ok(Self {
            memory: CodeMemory::new(size, linkage.traps)?,
            links: Links { make_thunk: linkage.thunk, thunks: HashMap::new(), callers: HashMap::new() },
        })
    }
}

impl Links {
    fn redirect_callers(&self, memory: &mut CodeWriter, index: u32, target: usize) {
        self.callers.get(&index).into_iter().flatten().for_each(|&at| redirect(memory, at as usize, target));
    }

    fn thunk(&mut self, memory: &mut CodeWriter, index: u32) -> usize {
        *self.thunks.entry(index).or_insert_with(|| memory.add_last(&(self.make_thunk)(index)))
    }
}

/// Makes the displacement at `at` lead to `target`, which runs the same function as the old one.
fn redirect(memory: &mut CodeWriter, at: usize, target: usize) {
    // SAFETY: either target is right for a thread that is running the code.
    unsafe { memory.patch(at, |old| aimed(old, at, target)) };
}
