//! Loads and stores: the bytes that each touches, and how they become a value.

use wasmparser::MemArgTarget;

use super::numeric::Bits;
use super::{Type, operations};

/// The immediates of a load or a store.
#[derive(Clone, Copy, Debug, Default)]
pub struct Access {
    /// The memory's index.
    pub memory: u32,
    /// What is added to the address. For a 32-bit memory it fits in 32 bits.
    pub offset: u64,
}

impl Access {
    /// How far an access of this width reaches beyond its address. Where that is more than any memory's length, it is
    /// some such number that leaves a bounds check room to calculate without overflow.
    pub fn reach(self, width: u32) -> u64 {
        self.offset.min(1 << 62) + u64::from(width)
    }
}

impl From<wasmparser::MemArg> for Access {
    #[inline(always)]
    fn from(immediates: wasmparser::MemArg) -> Self {
        // Validation refuses an access to an array.
        let (MemArgTarget::Memory(memory) | MemArgTarget::Array(memory)) = immediates.target;
        Self { memory, offset: immediates.offset }
    }
}

impl std::fmt::Display for Access {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        if self.memory > 0 {
            write!(f, "{} ", self.memory)?;
        }
        write!(f, "offset={}", self.offset)
    }
}

macro_rules! accesses {
    ($(#[$doc:meta])* $ops:ident, $one:ident, $visitor:ident; $($op:ident: $stored:ty as $value:ty;)*) => {
        operations! { $(#[$doc])* $ops { $($op)* } }

        /// Receives the type that stands for an access.
        #[allow(missing_docs)]
        pub trait $visitor {
            type Output;
            fn visit<O: $one>(self) -> Self::Output;
        }

        $(
            #[doc = concat!("`", stringify!($op), "` as a type.")]
            pub struct $op;
            accesses!(@$one $op, $stored, $value);
        )*

        impl $ops {
            /// The type of the value.
            pub const fn ty(self) -> Type {
                match self { $(Self::$op => <$value as Bits>::TYPE),* }
            }

            /// How many bytes of memory it touches.
            pub const fn width(self) -> u32 {
                match self { $(Self::$op => size_of::<$stored>() as u32),* }
            }

            /// Calls the visitor with the type that stands for this access.
            #[inline]
            pub fn visit<V: $visitor>(self, visitor: V) -> V::Output {
                match self { $(Self::$op => visitor.visit::<$op>()),* }
            }
        }
    };
    (@Load $op:ident, $stored:ty, $value:ty) => {
        impl Load for $op {
            const OP: LoadOp = LoadOp::$op;
            #[inline(always)]
            fn value(bits: u64) -> u64 {
                let bytes = *bits.to_le_bytes().first_chunk().expect("no load is wider");
                <$value>::from(<$stored>::from_le_bytes(bytes)).encode()
            }
        }
    };
    (@Store $op:ident, $stored:ty, $value:ty) => {
        impl Store for $op {
            const OP: StoreOp = StoreOp::$op;
        }
    };
}

/// One load as a type, so that an interpreter can have a handler made for it.
pub trait Load: 'static {
    /// The load.
    const OP: LoadOp;
    /// The bits of the value that it makes of the bytes that it reads, which are the low ones of `bits`.
    fn value(bits: u64) -> u64;
}

/// One store as a type, so that an interpreter can have a handler made for it.
pub trait Store: 'static {
    /// The store, which writes the low bytes of a value's bits.
    const OP: StoreOp;
}

accesses! {
    /// A load from linear memory.
    LoadOp, Load, LoadVisitor;
    I32Load: u32 as u32;
    I64Load: u64 as u64;
    F32Load: f32 as f32;
    F64Load: f64 as f64;
    I32Load8S: i8 as i32;
    I32Load8U: u8 as u32;
    I32Load16S: i16 as i32;
    I32Load16U: u16 as u32;
    I64Load8S: i8 as i64;
    I64Load8U: u8 as u64;
    I64Load16S: i16 as i64;
    I64Load16U: u16 as u64;
    I64Load32S: i32 as i64;
    I64Load32U: u32 as u64;
}

accesses! {
    /// A store to linear memory.
    StoreOp, Store, StoreVisitor;
    I32Store: u32 as u32;
    I64Store: u64 as u64;
    F32Store: u32 as f32;
    F64Store: u64 as f64;
    I32Store8: u8 as u32;
    I32Store16: u16 as u32;
    I64Store8: u8 as u64;
    I64Store16: u16 as u64;
    I64Store32: u32 as u64;
}

impl LoadOp {
    /// Whether it extends the sign of what it reads.
    pub const fn is_signed(self) -> bool {
        matches!(self, Self::I32Load8S | Self::I32Load16S | Self::I64Load8S | Self::I64Load16S | Self::I64Load32S)
    }
}
