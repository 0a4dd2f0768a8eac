//! What a function body may refer to.

use wasmparser::{BlockType, ValType};

/// The type of a value. A value is held as 64 bits, with zeros above an `I32` or an `F32`; a null reference is 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[allow(missing_docs)]
pub enum Type {
    I32,
    I64,
    F32,
    F64,
    Ref,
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
            ValType::V128 => unreachable!("validation refuses SIMD"),
        }
    }

    /// Whether it is `F32` or `F64`.
    pub const fn is_float(self) -> bool {
        matches!(self, Self::F32 | Self::F64)
    }

    /// Whether it uses all 64 bits.
    pub const fn is_wide(self) -> bool {
        !matches!(self, Self::I32 | Self::F32)
    }

    const fn as_list(self) -> &'static [Self] {
        match self {
            Self::I32 => &[Self::I32],
            Self::I64 => &[Self::I64],
            Self::F32 => &[Self::F32],
            Self::F64 => &[Self::F64],
            Self::Ref => &[Self::Ref],
        }
    }
}

/// The type of a function.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[allow(missing_docs)]
pub struct Signature {
    pub params: Box<[Type]>,
    pub results: Box<[Type]>,
}

/// A global, as code sees it.
#[derive(Clone, Copy, Debug)]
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

/// The parts of a module that its code refers to by index.
#[derive(Clone, Debug, Default)]
pub struct ModuleInfo {
    /// The signature of each type.
    pub signatures: Vec<Signature>,
    /// For each type, the first type of the module that is equal to it.
    pub canonical: Vec<u32>,
    /// The type of each function, imports first.
    pub functions: Vec<u32>,
    /// How many functions are imported.
    pub imported_functions: u32,
    /// Each global, imports first.
    pub globals: Vec<GlobalInfo>,
    /// The type of each tag, imports first.
    pub tags: Vec<u32>,
}

impl ModuleInfo {
    /// The signature with a type index.
    pub fn signature(&self, ty: u32) -> &Signature {
        &self.signatures[ty as usize]
    }

    /// The signature of a function.
    pub fn function_signature(&self, function: u32) -> &Signature {
        self.signature(self.functions[function as usize])
    }

    /// The types of the values that a tag's exceptions carry.
    pub fn payload(&self, tag: u32) -> &[Type] {
        &self.signature(self.tags[tag as usize]).params
    }

    /// The parameters and the results of a block.
    pub fn block_signature(&self, ty: BlockType) -> (&[Type], &[Type]) {
        match ty {
            BlockType::Empty => (&[], &[]),
            BlockType::Type(result) => (&[], Type::of(result).as_list()),
            BlockType::FuncType(index) => (&self.signature(index).params, &self.signature(index).results),
        }
    }
}
