//! Memories, tables, globals and tags, as the host holds them.
//!
//! Each belongs to one store. With another, a method gives an error if it can, and panics if not.

use std::cell::Cell;

use super::store::{runtime_mut, runtime_to_change};
use super::stored::Stored;
use crate::error::bail;
use crate::runtime::{Export, GlobalWords, LinearMemory, Runtime, TableData, TagData};
use crate::{
    AsContext, AsContextMut, Error, ExternType, Func, GlobalType, MemoryType, Mutability, Ref, Result, SharedMemory,
    StoreContext, StoreContextMut, TableType, TagType, Trap, Val,
};

macro_rules! externs {
    ($($(#[$doc:meta])* $kind:ident, $held:ident, $export:ident, $into:ident;)*) => {
        /// Something that a module can import or export.
        #[derive(Clone, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum Extern {
            $($(#[$doc])* $kind($kind),)*
            /// A memory that threads share, which belongs to no store.
            SharedMemory(SharedMemory),
        }

        impl Extern {
            $(
                #[doc = concat!("The [`", stringify!($kind), "`], if it is one.")]
                pub fn $into(self) -> Option<$kind> {
                    if let Self::$kind(item) = self { Some(item) } else { None }
                }
            )*

            /// # Safety
            /// `runtime` must own it.
            pub(crate) unsafe fn from_export(runtime: &Runtime, export: Export) -> Self {
                if let Export::Memory(memory) = export && let Some(shared) = memory.shared() {
                    return Self::SharedMemory(super::SharedMemory(shared.clone()));
                }
                // SAFETY: the caller's.
                unsafe { match export { $(Export::$export(item) => Self::$kind($kind($held::new(runtime, item)))),* } }
            }

            pub(crate) fn to_export<'s>(&self, runtime: &'s Runtime) -> Result<Export<'s>> {
                match self {
                    $(Self::$kind(item) => item.0.get(runtime).map(Export::$export),)*
                    Self::SharedMemory(memory) => memory.import(runtime).map(Export::Memory),
                }
            }
        }

        $(
            impl From<$kind> for Extern {
                fn from(item: $kind) -> Self {
                    Self::$kind(item)
                }
            }
        )*
    };
}

externs! {
    /// A function.
    Func, Stored, Function, into_func;
    /// A global.
    Global, StoredGlobal, Global, into_global;
    /// A table.
    Table, Stored, Table, into_table;
    /// A memory.
    Memory, Stored, Memory, into_memory;
    /// A tag.
    Tag, Stored, Tag, into_tag;
}

impl Extern {
    /// The [`SharedMemory`], if it is one.
    pub fn into_shared_memory(self) -> Option<SharedMemory> {
        if let Self::SharedMemory(memory) = self { Some(memory) } else { None }
    }

    /// Its type.
    pub fn ty(&self, store: impl AsContext) -> ExternType {
        match self {
            Self::SharedMemory(memory) => ExternType::Memory(memory.ty()),
            _ => self.to_export(runtime(&store)).unwrap_or_else(|error| panic!("{error}")).ty(),
        }
    }

    /// Fails unless the store can import it.
    pub(super) fn check_store(&self, runtime: &Runtime) -> Result<()> {
        match self {
            Self::SharedMemory(memory) => memory.check_engine(runtime),
            _ => self.to_export(runtime).map(drop),
        }
    }
}

impl From<SharedMemory> for Extern {
    fn from(memory: SharedMemory) -> Self {
        Self::SharedMemory(memory)
    }
}

fn runtime(store: &impl AsContext) -> &Runtime {
    store.as_context().runtime()
}

/// A linear memory that is not [shared](SharedMemory).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Memory(pub(crate) Stored<LinearMemory>);

impl Memory {
    /// A new memory, full of zeros.
    pub fn new(mut store: impl AsContextMut, ty: MemoryType) -> Result<Self> {
        if ty.is_shared() {
            bail!("a memory whose type is shared is made with `SharedMemory::new`");
        }
        let runtime = runtime_mut(&mut store);
        // SAFETY: the store has just made it.
        Ok(Self(unsafe { Stored::new(runtime, runtime.new_memory(&ty, None)?) }))
    }

    /// Its type, with its present size as the minimum.
    pub fn ty(&self, store: impl AsContext) -> MemoryType {
        self.0.expect(runtime(&store)).ty()
    }

    /// Its size, in pages.
    pub fn size(&self, store: impl AsContext) -> u64 {
        self.0.expect(runtime(&store)).pages()
    }

    /// The size of its pages in bytes: 65,536 or 1.
    pub fn page_size(&self, store: impl AsContext) -> u64 {
        self.ty(store).page_size()
    }

    /// The base-2 logarithm of that: 16 or 0.
    pub fn page_size_log2(&self, store: impl AsContext) -> u8 {
        self.ty(store).page_size_log2()
    }

    /// Its size, in bytes.
    pub fn data_size(&self, store: impl AsContext) -> usize {
        self.data(&store).len()
    }

    /// The address of its bytes, which growing may change.
    pub fn data_ptr(&self, store: impl AsContext) -> *mut u8 {
        self.0.expect(runtime(&store)).bytes().cast()
    }

    /// Adds pages, and gives the old size.
    pub fn grow(&self, mut store: impl AsContextMut, pages: u64) -> Result<u64> {
        let runtime = runtime_to_change(&mut store)?;
        let grown = runtime.grow_memory(self.0.get(runtime)?, pages)?;
        grown.ok_or_else(|| Error::msg(format!("cannot grow the memory by {pages} pages")))
    }

    /// Its bytes.
    pub fn data<'a, T: 'a>(&self, store: impl Into<StoreContext<'a, T>>) -> &'a [u8] {
        // SAFETY: the store is borrowed for `'a`, so nothing writes or grows the memory.
        unsafe { &*self.0.expect(store.into().runtime()).bytes() }
    }

    /// Its bytes.
    pub fn data_mut<'a, T: 'a>(&self, store: impl Into<StoreContextMut<'a, T>>) -> &'a mut [u8] {
        self.data_and_store_mut(store).0
    }

    /// Its bytes, and the host's data in the store.
    pub fn data_and_store_mut<'a, T: 'a>(&self, store: impl Into<StoreContextMut<'a, T>>) -> (&'a mut [u8], &'a mut T) {
        let store = store.into();
        // SAFETY: the store is borrowed exclusively for `'a`, so nothing else reaches the memory.
        (unsafe { &mut *self.0.expect(runtime(&store)).bytes() }, store.into_data_mut())
    }

    /// Fills `buffer` with the bytes at `offset`.
    pub fn read(&self, store: impl AsContext, offset: usize, buffer: &mut [u8]) -> Result<()> {
        self.0.get(runtime(&store))?;
        let bytes = self.data(&store).get(offset..).and_then(|rest| rest.get(..buffer.len()));
        buffer.copy_from_slice(bytes.ok_or(Trap::MemoryOutOfBounds)?);
        Ok(())
    }

    /// Writes `bytes` at `offset`.
    pub fn write(&self, mut store: impl AsContextMut, offset: usize, bytes: &[u8]) -> Result<()> {
        self.0.get(runtime_to_change(&mut store)?)?;
        let place = self.data_mut(&mut store).get_mut(offset..).and_then(|rest| rest.get_mut(..bytes.len()));
        place.ok_or(Trap::MemoryOutOfBounds)?.copy_from_slice(bytes);
        Ok(())
    }
}

/// A table of references.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Table(Stored<TableData>);

impl Table {
    /// A new table, full of `fill`.
    pub fn new(mut store: impl AsContextMut, ty: TableType, fill: Ref) -> Result<Self> {
        let runtime = runtime_mut(&mut store);
        let table = runtime.new_table(&ty, fill.to_bits(runtime, ty.element())?)?;
        // SAFETY: the store has just made it.
        Ok(Self(unsafe { Stored::new(runtime, table) }))
    }

    /// Its type, with its present size as the minimum.
    pub fn ty(&self, store: impl AsContext) -> TableType {
        self.0.expect(runtime(&store)).ty()
    }

    /// How many elements it has.
    pub fn size(&self, store: impl AsContext) -> u64 {
        self.0.expect(runtime(&store)).length.get()
    }

    /// The element at `index`, if there is one.
    pub fn get(&self, store: impl AsContext, index: u64) -> Option<Ref> {
        let runtime = store.as_context().runtime();
        let table = self.0.expect(runtime);
        // SAFETY: a table's elements have its type.
        Some(unsafe { Ref::from_bits(runtime, table.ty().element(), table.get(index).ok()?) })
    }

    /// Sets the element at `index`.
    pub fn set(&self, mut store: impl AsContextMut, index: u64, element: Ref) -> Result<()> {
        let runtime = runtime_to_change(&mut store)?;
        let table = self.0.get(runtime)?;
        let bits = element.to_bits(runtime, table.ty().element())?;
        Ok(table.write(index, 1, |_| bits)?)
    }

    /// Adds `count` copies of `fill`, and gives the old size.
    pub fn grow(&self, mut store: impl AsContextMut, count: u64, fill: Ref) -> Result<u64> {
        let runtime = runtime_to_change(&mut store)?;
        let table = self.0.get(runtime)?;
        let grown = runtime.grow_table(table, count, fill.to_bits(runtime, table.ty().element())?)?;
        grown.ok_or_else(|| Error::msg(format!("cannot grow the table by {count} elements")))
    }
}

/// A global variable.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Global(StoredGlobal);

/// The [`Stored`] form of [`GlobalWords`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct StoredGlobal([Option<Stored<Cell<u64>>>; 2], Stored<GlobalType>);

impl StoredGlobal {
    /// # Safety
    /// `runtime` must own it.
    unsafe fn new(runtime: &Runtime, GlobalWords { words, ty }: GlobalWords) -> Self {
        // SAFETY: the caller's.
        unsafe { Self(words.map(|word| word.map(|word| Stored::new(runtime, word))), Stored::new(runtime, ty)) }
    }

    fn get<'s>(&self, runtime: &'s Runtime) -> Result<GlobalWords<'s>> {
        Ok(GlobalWords { ty: self.1.get(runtime)?, words: self.0.map(|word| word.map(|word| word.expect(runtime))) })
    }

    #[track_caller]
    fn expect<'s>(&self, runtime: &'s Runtime) -> GlobalWords<'s> {
        self.get(runtime).unwrap_or_else(|error| panic!("{error}"))
    }
}

impl Global {
    /// A new global that holds `value`.
    pub fn new(mut store: impl AsContextMut, ty: GlobalType, value: Val) -> Result<Self> {
        let runtime = runtime_mut(&mut store);
        let bits = value.to_bits(runtime, ty.content())?;
        // SAFETY: the store has just made it.
        Ok(Self(unsafe { StoredGlobal::new(runtime, runtime.new_global(ty, bits)) }))
    }

    /// Its type.
    pub fn ty(&self, store: impl AsContext) -> GlobalType {
        self.0.expect(runtime(&store)).ty.clone()
    }

    /// Its value.
    pub fn get(&self, store: impl AsContext) -> Val {
        let runtime = store.as_context().runtime();
        let global = self.0.expect(runtime);
        // SAFETY: a global's value has its type.
        unsafe { Val::from_bits(runtime, global.ty.content(), global.get()) }
    }

    /// Sets its value, if it is mutable.
    pub fn set(&self, mut store: impl AsContextMut, value: Val) -> Result<()> {
        let runtime = runtime_to_change(&mut store)?;
        let global = self.0.get(runtime)?;
        if global.ty.mutability() == Mutability::Const {
            bail!("an immutable global cannot be set");
        }
        global.set(value.to_bits(runtime, global.ty.content())?);
        Ok(())
    }
}

/// A kind of exception.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Tag(pub(super) Stored<TagData>);

impl Tag {
    /// A new tag, unlike every other.
    pub fn new(mut store: impl AsContextMut, ty: &TagType) -> Result<Self> {
        let runtime = runtime_mut(&mut store);
        // SAFETY: the store has just taken it.
        Ok(Self(unsafe { Stored::new(runtime, runtime.objects.keep(TagData::new(ty.clone()))) }))
    }

    /// Its type.
    pub fn ty(&self, store: impl AsContext) -> TagType {
        self.0.expect(runtime(&store)).ty.clone()
    }

    /// Whether two tags of a store are the same.
    pub fn eq(a: &Self, b: &Self, store: impl AsContext) -> bool {
        std::ptr::eq(a.0.expect(runtime(&store)), b.0.expect(runtime(&store)))
    }
}
