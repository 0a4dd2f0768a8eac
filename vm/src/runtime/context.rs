//! An instance, laid out so that code finds everything from one pointer.
//!
//! A [`Context`] is followed in its allocation by the cells of its globals, and a cell for each table, each memory
//! and each imported function. An imported global's cell holds the address of its value.

use std::alloc::{self, Layout};
use std::cell::{Cell, OnceCell};
use std::ptr::{self, NonNull};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use patchpoint_optimizer::layout::WORD;
use patchpoint_optimizer::wasm::Type;

use super::native_fields::NativeFields;
use super::segments::Segments;
use super::{FunctionReference, Handle, LinearMemory, Runtime, TableData, TagData};
use crate::code::{Code, Function, TieringHook};
use crate::module::{Decoded, Item};
use crate::types::{Descriptor, Header};
use crate::{ExternType, GlobalType};

#[repr(C)]
pub(crate) struct Context {
    /// A copy of those of its first memory.
    pub memory_base: Cell<*mut u8>,
    pub memory_length: Cell<u64>,
    pub runtime: Handle<Runtime>,
    /// The module's functions, by index.
    pub functions: *const Function,
    /// The descriptor of each of the module's types.
    pub descriptors: *const Header,
    pub native: NativeFields,
    pub offsets: Offsets,
    pub code: Arc<Code>,
    pub tiering: Arc<dyn TieringHook>,
    pub tags: Box<[Handle<TagData>]>,
    pub(super) segments: Segments,
    /// References to its own functions, made when first needed, in groups.
    references: Box<[OnceCell<Box<[FunctionReference]>>]>,
}

/// How many references to an instance's functions are made at once.
const GROUP: u32 = 16;

/// Where the cells after a context are, in bytes from its start.
#[derive(Clone, Copy)]
pub(crate) struct Offsets {
    pub globals: u32,
    pub tables: u32,
    pub memories: u32,
    pub imports: u32,
    end: u32,
}

/// Something that an instance can import or export.
#[derive(Clone, Copy)]
pub(crate) enum Export {
    Function(Handle<FunctionReference>),
    Table(Handle<TableData>),
    Memory(Handle<LinearMemory>),
    Global(GlobalCell),
    Tag(Handle<TagData>),
}

#[derive(Clone, Copy)]
pub(crate) struct GlobalCell {
    /// Its lower cell, and its upper if it is a vector.
    pub cells: [Option<Handle<Cell<u64>>>; 2],
    pub ty: Handle<GlobalType>,
}

impl GlobalCell {
    pub fn get(&self) -> u128 {
        self.cells.iter().flatten().rev().fold(0, |bits, cell| bits << 64 | u128::from(cell.get()))
    }

    pub fn set(&self, bits: u128) {
        self.cells.iter().flatten().zip([0, 64]).for_each(|(cell, shift)| cell.set((bits >> shift) as u64));
    }
}

impl Export {
    pub fn ty(&self) -> ExternType {
        match self {
            Self::Function(function) => ExternType::Func(function.func_type().clone()),
            Self::Table(table) => ExternType::Table(table.ty()),
            Self::Memory(memory) => ExternType::Memory(memory.ty()),
            Self::Global(global) => ExternType::Global((*global.ty).clone()),
            Self::Tag(tag) => ExternType::Tag(tag.ty.clone()),
        }
    }
}

impl Offsets {
    pub fn of(module: &Decoded) -> Self {
        let globals = size_of::<Context>().next_multiple_of(WORD as usize) as u32;
        let tables = globals + WORD * module.info.globals.len() as u32;
        let memories = tables + WORD * module.tables.len() as u32;
        let imports = memories + WORD * module.memories.len() as u32;
        Self { globals, tables, memories, imports, end: imports + WORD * module.info.imported_functions }
    }

    fn layout(self) -> Layout {
        Layout::from_size_align(self.end as usize, 16).expect("validation limits the number of cells")
    }
}

/// Owns a context and the cells after it.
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
    /// A context whose cells are all zero. The caller fills them before any code runs.
    pub(super) fn allocate(
        runtime: Handle<Runtime>,
        (code, tiering): (Arc<Code>, Arc<dyn TieringHook>),
        tags: Box<[Handle<TagData>]>,
    ) -> Handle<Self> {
        let module = &code.module;
        let offsets = Offsets::of(module);
        let context = Self {
            memory_base: Cell::new(ptr::dangling_mut()),
            memory_length: Cell::new(0),
            runtime,
            functions: code.functions.as_ptr(),
            descriptors: module.descriptors.as_ptr(),
            native: NativeFields::new(&runtime),
            offsets,
            tags,
            segments: Segments::new(module),
            references: vec![OnceCell::new(); module.info.functions.len().div_ceil(GROUP as usize)].into(),
            code,
            tiering,
        };
        let layout = offsets.layout();
        // SAFETY: the layout has room for a context, and the store keeps the allocation as long as it lives.
        unsafe {
            let pointer = NonNull::new(alloc::alloc_zeroed(layout).cast::<Self>());
            let pointer = pointer.unwrap_or_else(|| alloc::handle_alloc_error(layout));
            pointer.write(context);
            runtime.objects.keep(Allocation(pointer, layout));
            Handle::new(pointer)
        }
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

/// Indices come from validated code, so these do not check them.
impl Handle<Context> {
    #[inline(always)]
    pub fn cell(self, offset: u32) -> Handle<Cell<u64>> {
        debug_assert!((self.offsets.globals..self.offsets.end).contains(&offset));
        // SAFETY: the offset is that of one of the cells in this context's allocation.
        unsafe { Handle::new(self.pointer().byte_add(offset as usize).cast()) }
    }

    /// What the cell at `offset` points to.
    #[inline(always)]
    fn follow<T>(self, offset: u32) -> Handle<T> {
        // SAFETY: instantiation put a handle of the right type in each cell that is followed.
        unsafe { Handle::from_bits(self.cell(offset).get()).unwrap_unchecked() }
    }

    #[inline(always)]
    pub fn own_global(self, index: u32) -> Handle<Cell<u64>> {
        self.cell(size_of::<Context>().next_multiple_of(WORD as usize) as u32 + WORD * index)
    }

    #[inline(always)]
    pub fn imported_global(self, index: u32) -> Handle<Cell<u64>> {
        self.follow(self.offsets.globals + WORD * index)
    }

    /// The epoch, to which the cell of this global points.
    #[inline(always)]
    pub fn poll(self, index: u32) -> u64 {
        self.follow::<AtomicU64>(self.offsets.globals + WORD * index).load(Ordering::Relaxed)
    }

    fn global(self, index: u32) -> Handle<Cell<u64>> {
        let imported = self.code.module.info.globals[index as usize].imported;
        if imported { self.imported_global(index) } else { self.own_global(index) }
    }

    #[inline(always)]
    pub fn table(self, index: u32) -> Handle<TableData> {
        self.follow(self.offsets.tables + WORD * index)
    }

    #[inline(always)]
    pub fn memory(self, index: u32) -> Handle<LinearMemory> {
        self.follow(self.offsets.memories + WORD * index)
    }

    #[inline(always)]
    pub fn imported_function(self, index: u32) -> Handle<FunctionReference> {
        self.follow(self.offsets.imports + WORD * index)
    }

    #[inline(always)]
    pub fn descriptor(&self, ty: u32) -> &Descriptor {
        // SAFETY: the module, which the context keeps alive, has a descriptor for each of its types.
        unsafe { self.descriptors.add(ty as usize).read().descriptor() }
    }

    #[inline(always)]
    pub fn function(self, index: u32) -> Handle<Function> {
        // SAFETY: the code, which the context keeps alive, has an entry for each function.
        unsafe { Handle::new(NonNull::new_unchecked(self.functions.add(index as usize).cast_mut())) }
    }

    pub fn function_reference(self, index: u32) -> Handle<FunctionReference> {
        let info = &self.code.module.info;
        if index < info.imported_functions {
            return self.imported_function(index);
        }
        let reference = |index: u32| {
            let ty = info.canonical[info.functions[index as usize] as usize];
            let function = self.function(index).pointer().as_ptr().cast_const().cast();
            FunctionReference { header: self.descriptor(ty).header(), context: Some(self), function, ty, index }
        };
        let first = index - index % GROUP;
        let group = || (first..(first + GROUP).min(info.functions.len() as u32)).map(reference).collect();
        self.map(|context| &context.references[(index / GROUP) as usize].get_or_init(group)[(index % GROUP) as usize])
    }

    pub fn export(self, item: Item) -> Export {
        match item {
            Item::Function(index) => Export::Function(self.function_reference(index)),
            Item::Table(index) => Export::Table(self.table(index)),
            Item::Memory(index) => Export::Memory(self.memory(index)),
            Item::Tag(index) => Export::Tag(self.tags[index as usize]),
            Item::Global(index) => Export::Global(self.global_cell(index)),
        }
    }

    /// A global, by its index in Wasm.
    pub(super) fn global_cell(self, index: u32) -> GlobalCell {
        let ty = self.map(|context| &context.code.module.globals[index as usize]);
        let mut cells = self.code.module.info.global_words(index).map(|cell| self.global(cell));
        GlobalCell { cells: [cells.next(), cells.next()], ty }
    }

    /// Shows `visit` the references in its own globals and in its segments.
    pub(super) fn each_reference(self, mut visit: impl FnMut(u64)) {
        for (index, global) in (0..).zip(&self.code.module.info.globals) {
            if global.ty == Type::Ref && !global.imported {
                visit(self.own_global(index).get());
            }
        }
        self.segments.each_reference(visit);
    }
}
