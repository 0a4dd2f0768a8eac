//! An instance, laid out so that code finds everything from one pointer.
//!
//! A [`Context`] is followed in its allocation by the words of its globals, and a word for each table, each memory,
//! each imported function and each tag. An imported global's word holds the address of its value. Last comes its
//! [flat table](super::flat_table).

use std::alloc::{self, Layout};
use std::cell::{Cell, OnceCell};
use std::ptr::{self, NonNull};
use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use patchpoint_optimizer::layout::WORD;
use patchpoint_optimizer::wasm::Type;

use super::counting::Counting;
use super::flat_table::FlatTable;
use super::memory::NOT_SHARED;
use super::native_fields::NativeFields;
use super::segments::Segments;
use super::{
    Export, FunctionReference, GlobalWords, Handle, LinearMemory, Runtime, TableData, TagData, address_of, part_at,
};
use crate::code::{Code, Function, Place, TieringHook};
use crate::module::{Decoded, Item};
use crate::types::{Descriptor, Header};

#[repr(C)]
pub(crate) struct Context {
    /// A copy of those of its first memory.
    pub memory_base: Cell<*mut u8>,
    pub memory_length: Cell<u64>,
    pub counting: Counting,
    pub runtime: Handle<Runtime>,
    /// The module's functions, by index.
    pub functions: *const Function,
    /// The descriptor of each of the module's types.
    pub descriptors: *const Header,
    pub native: NativeFields,
    /// More copies of what its first memory has.
    pub shared_length: Handle<AtomicU64>,
    pub(super) is_memory_shared: bool,
    pub offsets: Offsets,
    pub code: Arc<Code>,
    pub tiering: Arc<dyn TieringHook>,
    pub(super) segments: Segments,
    /// References to its own functions, made when first needed, in groups.
    references: Box<[OnceCell<Box<[FunctionReference]>>]>,
}

/// How many references to an instance's functions are made at once.
const GROUP: u32 = 16;

/// Where the words after a context are, in bytes from its start.
#[derive(Clone, Copy)]
pub(crate) struct Offsets {
    pub globals: u32,
    pub tables: u32,
    pub memories: u32,
    pub imports: u32,
    tags: u32,
    pub flat: u32,
    end: u32,
}

impl Offsets {
    pub fn of(module: &Decoded) -> Self {
        let globals = size_of::<Context>().next_multiple_of(WORD as usize) as u32;
        let tables = globals + WORD * module.info.globals.len() as u32;
        let memories = tables + WORD * module.tables.len() as u32;
        let imports = memories + WORD * module.memories.len() as u32;
        let tags = imports + WORD * module.info.imported_functions;
        let flat = tags + WORD * module.info.tags.len() as u32;
        Self { globals, tables, memories, imports, tags, flat, end: flat + 2 * WORD * FlatTable::length_in(module) }
    }

    pub fn flat_length(self) -> u32 {
        (self.end - self.flat) / (2 * WORD)
    }

    fn layout(self) -> Layout {
        Layout::from_size_align(self.end as usize, 16).expect("validation limits the number of words")
    }
}

/// All of an instance's tables, memories and tags, and its imports, each in the order of their indices.
#[derive(Default)]
pub(super) struct Parts<'s> {
    pub tables: Vec<&'s TableData>,
    pub memories: Vec<&'s LinearMemory>,
    pub tags: Vec<&'s TagData>,
    pub functions: Vec<&'s FunctionReference>,
    pub globals: Vec<GlobalWords<'s>>,
}

/// Owns a context and the words after it.
struct Allocation(NonNull<Context>, Layout);

impl Drop for Allocation {
    fn drop(&mut self) {
        // SAFETY: `Context::allocate` made and filled it with this layout.
        unsafe {
            self.0.drop_in_place();
            alloc::dealloc(self.0.as_ptr().cast(), self.1);
        }
    }
}

impl Context {
    /// A context whose own globals are all zero.
    ///
    /// # Safety
    /// `runtime` must own the parts, which must be those that the code's module declares, and never move.
    pub(super) unsafe fn allocate<'s>(
        runtime: &'s Runtime,
        (code, tiering): (Arc<Code>, Arc<dyn TieringHook>),
        parts: Parts<'s>,
    ) -> &'s Self {
        // SAFETY: the store will own the context too.
        let owner = unsafe { Handle::to(runtime) };
        let module = &code.module;
        let offsets = Offsets::of(module);
        let shared = parts.memories.first().and_then(|memory| memory.shared());
        let context = Self {
            // SAFETY: the store keeps the memory.
            shared_length: unsafe { Handle::to(shared.map_or(&NOT_SHARED, |shared| &shared.length.0)) },
            is_memory_shared: shared.is_some(),
            counting: Counting::new(&code, &*tiering),
            memory_base: Cell::new(ptr::dangling_mut()),
            memory_length: Cell::new(0),
            runtime: owner,
            functions: code.functions.as_ptr(),
            descriptors: module.descriptors.as_ptr(),
            native: NativeFields::new(runtime, &code),
            offsets,
            segments: Segments::new(module),
            references: module.info.functions.chunks(GROUP as usize).map(|_| OnceCell::new()).collect(),
            code,
            tiering,
        };
        let layout = offsets.layout();
        // SAFETY: the layout has room for a context, and the store keeps the allocation as long as it lives.
        unsafe {
            let pointer = NonNull::new(alloc::alloc_zeroed(layout).cast::<Self>());
            let pointer = pointer.unwrap_or_else(|| alloc::handle_alloc_error(layout));
            pointer.write(context);
            // The words after it are reached by their addresses.
            pointer.expose_provenance();
            runtime.objects.keep(Allocation(pointer, layout));
            let context = pointer.as_ref();
            context.connect(&parts);
            runtime.roots.add_instance(Handle::to(context));
            runtime.enlist(context);
            parts.memories.first().into_iter().for_each(|memory| memory.add_user(Handle::to(context)));
            context
        }
    }

    /// Fills the words that hold addresses.
    fn connect(&self, parts: &Parts) {
        let (info, offsets) = (&self.code.module.info, self.offsets);
        let set = |list: u32, index: u32, address: u64| self.word(list + WORD * index).set(address);
        (0..).zip(&parts.tables).for_each(|(index, &table)| set(offsets.tables, index, address_of(table)));
        (0..).zip(&parts.memories).for_each(|(index, &memory)| set(offsets.memories, index, address_of(memory)));
        (0..).zip(&parts.functions).for_each(|(index, &function)| set(offsets.imports, index, address_of(function)));
        (0..).zip(&parts.tags).for_each(|(index, &tag)| set(offsets.tags, index, address_of(tag)));
        for (index, global) in (0..).zip(&parts.globals) {
            let words = info.global_words(index).zip(global.words.into_iter().flatten());
            words.for_each(|(own, given)| set(offsets.globals, own, address_of(given)));
        }
        if let length @ 1.. = offsets.flat_length().into() {
            let keys = ptr::with_exposed_provenance_mut(ptr::from_ref(self).addr() + offsets.flat as usize);
            parts.tables[0].flat.set(FlatTable { keys, length, owner: self });
        }
    }

    fn word(&self, offset: u32) -> &Cell<u64> {
        assert!((self.offsets.globals..self.offsets.end).contains(&offset) && offset.is_multiple_of(WORD));
        // SAFETY: that is one of the words after it.
        unsafe { self.word_unchecked(offset) }
    }

    /// About the most that an instance takes besides its memories and tables.
    pub(super) fn most_bytes(module: &Decoded) -> u64 {
        let elements = module.elements.iter().map(|segment| segment.contents.len() as u64 * u64::from(WORD));
        let others = module.info.functions.len() * size_of::<FunctionReference>()
            + module.info.tags.len() * size_of::<TagData>();
        u64::from(Offsets::of(module).end) + others as u64 + elements.sum::<u64>()
    }

    pub(super) fn see_memory(&self, base: *mut u8, length: u64) {
        self.memory_base.set(base);
        self.memory_length.set(length);
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        self.code.stripes.iter().for_each(|stripes| stripes.leave(self.native.stripe()));
    }
}

/// What the interpreters do for an instruction. Its indices were validated, so these do not check them.
///
/// # Safety
/// Each index must be that of something of the kind that the method names, in this instance's module.
#[allow(clippy::missing_safety_doc, reason = "it is the same for all")]
impl Context {
    #[inline(always)]
    unsafe fn word_unchecked(&self, offset: u32) -> &Cell<u64> {
        debug_assert!((self.offsets.globals..self.offsets.end).contains(&offset));
        // SAFETY: the word is in this context's allocation, which was exposed.
        unsafe { &*ptr::with_exposed_provenance(ptr::from_ref(self).addr() + offset as usize) }
    }

    /// What the word at `offset` points to.
    #[inline(always)]
    unsafe fn follow<T>(&self, offset: u32) -> &T {
        // SAFETY: `connect` put the address of a part of the same store there.
        unsafe { part_at(self.word_unchecked(offset).get()).unwrap_unchecked() }
    }

    #[inline(always)]
    pub unsafe fn own_global(&self, index: u32) -> &Cell<u64> {
        // SAFETY: the caller's.
        unsafe { self.word_unchecked(size_of::<Context>().next_multiple_of(WORD as usize) as u32 + WORD * index) }
    }

    #[inline(always)]
    pub unsafe fn imported_global(&self, index: u32) -> &Cell<u64> {
        // SAFETY: the caller's.
        unsafe { self.follow(self.offsets.globals + WORD * index) }
    }

    #[inline(always)]
    pub unsafe fn table_unchecked(&self, index: u32) -> &TableData {
        // SAFETY: the caller's.
        unsafe { self.follow(self.offsets.tables + WORD * index) }
    }

    #[inline(always)]
    pub unsafe fn memory_unchecked(&self, index: u32) -> &LinearMemory {
        // SAFETY: the caller's.
        unsafe { self.follow(self.offsets.memories + WORD * index) }
    }

    #[inline(always)]
    pub unsafe fn imported_function(&self, index: u32) -> &FunctionReference {
        // SAFETY: the caller's.
        unsafe { self.follow(self.offsets.imports + WORD * index) }
    }

    #[inline(always)]
    pub unsafe fn descriptor_unchecked(&self, ty: u32) -> &Descriptor {
        // SAFETY: the module, which the context keeps alive, has a descriptor for each of its types.
        unsafe { self.descriptors.add(ty as usize).read().descriptor() }
    }

    #[inline(always)]
    pub unsafe fn function_unchecked(&self, index: u32) -> &Function {
        // SAFETY: the code, which the context keeps alive, has an entry for each function.
        unsafe { &*self.functions.add(index as usize) }
    }
}

/// These check their indices.
impl Context {
    #[inline]
    pub fn table(&self, index: u32) -> &TableData {
        assert!(index < (self.offsets.memories - self.offsets.tables) / WORD);
        // SAFETY: it has that table.
        unsafe { self.table_unchecked(index) }
    }

    #[inline]
    pub fn memory(&self, index: u32) -> &LinearMemory {
        assert!(index < (self.offsets.imports - self.offsets.memories) / WORD);
        // SAFETY: it has that memory.
        unsafe { self.memory_unchecked(index) }
    }

    #[inline]
    pub fn tag(&self, index: u32) -> &TagData {
        assert!(index < (self.offsets.flat - self.offsets.tags) / WORD);
        // SAFETY: it has that tag.
        unsafe { self.follow(self.offsets.tags + WORD * index) }
    }

    #[inline]
    pub fn descriptor(&self, ty: u32) -> &Descriptor {
        // SAFETY: the module, which the context keeps alive, keeps its types.
        unsafe { self.code.module.descriptors[ty as usize].descriptor() }
    }

    fn global(&self, index: u32) -> &Cell<u64> {
        let imported = self.code.module.info.globals[index as usize].imported;
        // SAFETY: it has that global.
        unsafe { if imported { self.imported_global(index) } else { self.own_global(index) } }
    }

    pub fn function_reference(&self, index: u32) -> &FunctionReference {
        let info = &self.code.module.info;
        if index < info.imported_functions {
            // SAFETY: it imports that function.
            return unsafe { self.imported_function(index) };
        }
        let reference = |index: u32| {
            let ty = info.canonical[info.functions[index as usize] as usize];
            let function = ptr::from_ref(&self.code.functions[index as usize]).cast();
            // SAFETY: the context owns the reference.
            let context = Some(unsafe { Handle::to(self) });
            FunctionReference { header: self.descriptor(ty).header(), context, function, ty, index }
        };
        let first = index - index % GROUP;
        let group = || (first..(first + GROUP).min(info.functions.len() as u32)).map(reference).collect();
        &self.references[(index / GROUP) as usize].get_or_init(group)[(index % GROUP) as usize]
    }

    pub fn export(&self, item: Item) -> Export<'_> {
        match item {
            Item::Function(index) => Export::Function(self.function_reference(index)),
            Item::Table(index) => Export::Table(self.table(index)),
            Item::Memory(index) => Export::Memory(self.memory(index)),
            Item::Tag(index) => Export::Tag(self.tag(index)),
            Item::Global(index) => Export::Global(self.global_words(index)),
        }
    }

    /// A global, by its index in Wasm.
    pub(super) fn global_words(&self, index: u32) -> GlobalWords<'_> {
        let mut words = self.code.module.info.global_words(index).map(|word| self.global(word));
        GlobalWords { words: [words.next(), words.next()], ty: &self.code.module.globals[index as usize] }
    }

    /// Shows `visit` the references in its own globals and in its segments.
    pub(super) fn each_reference(&self, mut visit: impl FnMut(u64)) {
        for (index, global) in (0..).zip(&self.code.module.info.globals) {
            if global.ty == Type::Ref && !global.imported {
                visit(self.global(index).get());
            }
        }
        self.segments.each_reference(visit);
    }

    /// Notes a frame of its code that is being unwound.
    pub fn trace(&self, place: Place) {
        let mut trace = self.runtime.task.trace.borrow_mut();
        if trace.len() < super::MOST_TRACED {
            // SAFETY: its own store keeps the trace.
            trace.push((unsafe { Handle::to(self) }, place));
        }
    }
}
