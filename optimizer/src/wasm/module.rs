//! What a function body may refer to.

use wasmparser::{BlockType, ValType};

use super::Shape;

/// The type of a value. A value is held in a word of 64 bits, with zeros above an `I32` or an `F32`; a null reference is 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[allow(missing_docs)]
pub enum Type {
    I32,
    I64,
    F32,
    F64,
    Ref,
    /// A vector, which takes two words. No constant has this type.
    V128,
    /// Two vectors side by side, within a vectorized loop of native code.
    V256,
    /// The lower or the upper word of a vector. Signatures, globals and the operand stack have vectors as two of these, so
    /// calls, branches and exceptions move only words.
    Half,
}

impl Type {
    /// The type that holds a validated Wasm type.
    pub fn of(ty: ValType) -> Self {
        match ty {
            ValType::I32 => Self::I32,
            ValType::I64 => Self::I64,
            ValType::F32 => Self::F32,
            ValType::F64 => Self::F64,
            ValType::Ref(_) => Self::Ref,
            ValType::V128 => Self::V128,
        }
    }

    /// Whether it is a float or a vector, which share their registers.
    pub const fn is_float(self) -> bool {
        matches!(self, Self::F32 | Self::F64 | Self::V128 | Self::V256)
    }

    /// Whether it uses all 64 bits.
    pub const fn is_wide(self) -> bool {
        !matches!(self, Self::I32 | Self::F32)
    }

    /// The types of its words.
    pub const fn words(self) -> &'static [Self] {
        match self {
            Self::I32 => &[Self::I32],
            Self::I64 => &[Self::I64],
            Self::F32 => &[Self::F32],
            Self::F64 => &[Self::F64],
            Self::Ref => &[Self::Ref],
            Self::V128 => &[Self::Half; 2],
            Self::V256 => &[Self::Half; 4],
            Self::Half => &[Self::Half],
        }
    }
}

/// The type of a function, word by word.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
pub struct Signature {
    pub params: Box<[Type]>,
    pub results: Box<[Type]>,
}

impl Signature {
    /// The type and the first tier-0 slot of each local of a function that declares these besides its parameters, and
    /// the number of slots that they take.
    pub fn locals(&self, declared: &[Type]) -> (Vec<(Type, u32)>, u32) {
        let mut locals = Vec::with_capacity(self.params.len() + declared.len());
        let (mut declared, mut slot) = (declared.iter(), 0);
        while let Some(&ty) = self.params.get(slot).or_else(|| declared.next()) {
            let ty = if ty == Type::Half { Type::V128 } else { ty };
            locals.push((ty, slot as u32));
            slot += ty.words().len();
        }
        (locals, slot as u32)
    }
}

/// One word of a global, as code sees it.
#[derive(Clone, Copy, Debug, Hash)]
pub struct GlobalInfo {
    /// Its type.
    pub ty: Type,
    /// Whether it can be set.
    pub mutable: bool,
    /// Whether another instance or the host holds its value.
    pub imported: bool,
    /// Its value, where that is the same in every instance and at all times.
    pub constant: Option<u64>,
}

/// A memory, as code sees it.
#[derive(Clone, Copy, Debug, Hash)]
pub struct MemoryInfo {
    /// Whether its addresses have 64 bits.
    pub is_64: bool,
    /// Whether its pages are single bytes, so that it may end where no guard page can begin.
    pub has_byte_pages: bool,
    /// Whether other threads may read, write and grow it while the code runs.
    pub is_shared: bool,
    /// It never has fewer bytes than this.
    pub least_bytes: u64,
}

/// The parts of a module that its code refers to by index.
#[derive(Clone, Debug, Default, Hash)]
pub struct ModuleInfo {
    /// The signature of each type; an empty one for a struct or an array.
    pub signatures: Vec<Signature>,
    /// The shape of each type.
    pub shapes: Vec<Shape>,
    /// Whether any of those is of a struct or an array that holds anything.
    pub has_objects: bool,
    /// For each type, the first type of the module that is equal to it.
    pub canonical: Vec<u32>,
    /// The type of each function, imports first.
    pub functions: Vec<u32>,
    /// How many functions are imported.
    pub imported_functions: u32,
    /// Each word of each global, imports first.
    pub globals: Vec<GlobalInfo>,
    /// The indices of the globals that are vectors, in order.
    pub vector_globals: Vec<u32>,
    /// Whether its code takes fuel for its work.
    pub counts_fuel: bool,
    /// Whether its code stops when a deadline has passed.
    pub has_deadline: bool,
    /// Whether each NaN that its arithmetic makes is replaced by the canonical one.
    pub has_canonical_nans: bool,
    /// The words in `globals` that always hold one struct or array, in order, each with its length if that is known.
    pub object_globals: Vec<(u32, Option<u32>)>,
    /// The type of each tag, imports first.
    pub tags: Vec<u32>,
    /// Each memory, imports first.
    pub memories: Vec<MemoryInfo>,
    /// For each table, whether its indices have 64 bits.
    pub wide_tables: Vec<bool>,
}

impl ModuleInfo {
    /// The signature with a type index.
    pub fn signature(&self, ty: u32) -> &Signature {
        &self.signatures[ty as usize]
    }

    /// The shape with a type index.
    pub fn shape(&self, ty: u32) -> &Shape {
        &self.shapes[ty as usize]
    }

    /// Adds the shape of the next type.
    pub fn add_shape(&mut self, shape: Shape) {
        self.has_objects |= !shape.fields.is_empty();
        self.shapes.push(shape);
    }

    /// The entry in [`ModuleInfo::object_globals`] for a word.
    pub fn object_global(&self, word: u32) -> Option<Option<u32>> {
        let position = self.object_globals.binary_search_by_key(&word, |&(own, _)| own).ok()?;
        Some(self.object_globals[position].1)
    }

    /// Whether a memory is the first, and has 32-bit addresses and pages of 64 KiB. Code reaches that one by the
    /// fastest means; any other is *far*, and each access to it checks its bounds.
    #[inline(always)]
    pub fn is_near(&self, memory: u32) -> bool {
        memory == 0 && self.memories.first().is_none_or(|first| !first.is_64 && !first.has_byte_pages)
    }

    /// Whether a memory is [shared](MemoryInfo::is_shared).
    #[inline]
    pub fn is_shared(&self, memory: u32) -> bool {
        self.memories.get(memory as usize).is_some_and(|memory| memory.is_shared)
    }

    /// Whether any is, so that several threads are likely to run the module's code at once.
    pub fn has_shared_memory(&self) -> bool {
        self.memories.iter().any(|memory| memory.is_shared)
    }

    /// The type of a memory's addresses.
    pub fn memory_address(&self, memory: u32) -> Type {
        if self.memories.get(memory as usize).is_some_and(|memory| memory.is_64) { Type::I64 } else { Type::I32 }
    }

    /// The type of a table's indices.
    pub fn table_index(&self, table: u32) -> Type {
        if self.wide_tables.get(table as usize) == Some(&true) { Type::I64 } else { Type::I32 }
    }

    /// The signature of a function.
    pub fn function_signature(&self, function: u32) -> &Signature {
        self.signature(self.functions[function as usize])
    }

    /// The positions in [`ModuleInfo::globals`] of a global's words.
    #[inline]
    pub fn global_words(&self, global: u32) -> std::ops::Range<u32> {
        let before = self.vector_globals.partition_point(|&vector| vector < global);
        let first = global + before as u32;
        first..first + 1 + u32::from(self.vector_globals.get(before) == Some(&global))
    }

    /// The types of the values that a tag's exceptions carry.
    pub fn payload(&self, tag: u32) -> &[Type] {
        &self.signature(self.tags[tag as usize]).params
    }

    /// The parameters and the results of a block.
    pub fn block_signature(&self, ty: BlockType) -> (&[Type], &[Type]) {
        match ty {
            BlockType::Empty => (&[], &[]),
            BlockType::Type(result) => (&[], Type::of(result).words()),
            BlockType::FuncType(index) => (&self.signature(index).params, &self.signature(index).results),
        }
    }
}
