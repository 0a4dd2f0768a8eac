//! What the library can call besides BX's own procedures: single Wasm instructions, and WASI.

use super::types::Type;

/// A parameter or a result.
#[derive(Clone, Copy, PartialEq)]
pub enum Slot {
    Of(Type),
    /// An `int` in BX, and an `i32` without a sign in Wasm.
    Narrow,
}

impl Slot {
    pub fn ty(self) -> Type {
        if let Self::Of(ty) = self { ty } else { Type::INT }
    }
}

const I32: Slot = Slot::Narrow;
const INT: Slot = Slot::Of(Type::INT);
const FLOAT: Slot = Slot::Of(Type::FLOAT);
const STRING: Slot = Slot::Of(Type::STRING);
const BYTES: Slot = Slot::Of(Type::BYTES);
pub const VOID: Slot = Slot::Of(Type::VOID);

macro_rules! intrinsics {
    ($($(#[$comment:meta])* $intrinsic:ident = $name:ident($($parameter:ident),*) -> $result:ident;)*) => {
        #[derive(Clone, Copy, PartialEq)]
        pub enum Intrinsic {
            $($(#[$comment])* $intrinsic,)*
        }

        impl Intrinsic {
            pub fn named(name: &str) -> Option<Self> {
                match name {
                    $(stringify!($name) => Some(Self::$intrinsic),)*
                    _ => None,
                }
            }

            pub fn signature(self) -> (&'static [Slot], Slot) {
                match self {
                    $(Self::$intrinsic => (&[$($parameter),*], $result),)*
                }
            }
        }
    };
}

intrinsics! {
    Load8 = load8(I32) -> I32;
    Load32 = load32(I32) -> I32;
    Load64 = load64(I32) -> INT;
    Store8 = store8(I32, I32) -> VOID;
    Store32 = store32(I32, I32) -> VOID;
    Store64 = store64(I32, INT) -> VOID;
    /// To, from, and how many bytes.
    CopyMemory = copy_memory(I32, I32, I32) -> VOID;
    /// By so many pages. It gives how many there were, or 2^32 - 1.
    GrowMemory = grow_memory(I32) -> I32;

    NewBytes = new_bytes(I32) -> BYTES;
    Capacity = capacity(BYTES) -> I32;
    GetByte = get(BYTES, I32) -> I32;
    SetByte = set(BYTES, I32, I32) -> VOID;
    /// To, from, and how many.
    CopyBytes = copy_bytes(BYTES, I32, BYTES, I32, I32) -> VOID;
    /// A string is an array and a *window*, which has its start in the upper 32 bits and its length in the lower.
    StringOf = string_of(BYTES, INT) -> STRING;
    BytesOf = bytes_of(STRING) -> BYTES;
    StartOf = start_of(STRING) -> INT;
    /// It needs the library's `refuse_slice`.
    Slice = checked_slice(STRING, INT, INT) -> STRING;

    SquareRoot = square_root(FLOAT) -> FLOAT;
    RoundDown = round_down(FLOAT) -> FLOAT;
    /// To the nearest integer.
    Round = round(FLOAT) -> FLOAT;
    Magnitude = magnitude(FLOAT) -> FLOAT;
    Convert = convert(INT) -> FLOAT;
    /// Toward zero, or to the nearest end of the range.
    Truncate = truncate(FLOAT) -> INT;
    BitsOf = bits_of(FLOAT) -> INT;
    FloatOf = float_of(INT) -> FLOAT;
    LeadingZeros = leading_zeros(INT) -> INT;

    /// Gives back its argument, which may have any type.
    Same = same(INT) -> INT;
    /// The bit of each built-in exception that would be caught now.
    Handled = handled() -> I32;
    /// Stops the script with a cause, a value and a limit.
    Fault = fault(I32, INT, INT) -> VOID;
}

/// A function of `wasi_snapshot_preview1`.
pub struct SystemCall {
    pub name: &'static str,
    pub parameters: &'static [Slot],
    pub result: Slot,
}

const fn call(name: &'static str, parameters: &'static [Slot]) -> SystemCall {
    SystemCall { name, parameters, result: I32 }
}

pub static SYSTEM_CALLS: [SystemCall; 13] = [
    call("args_get", &[I32; 2]),
    call("args_sizes_get", &[I32; 2]),
    call("clock_time_get", &[I32, INT, I32]),
    call("environ_get", &[I32; 2]),
    call("environ_sizes_get", &[I32; 2]),
    call("fd_close", &[I32]),
    call("fd_fdstat_get", &[I32; 2]),
    call("fd_prestat_dir_name", &[I32; 3]),
    call("fd_prestat_get", &[I32; 2]),
    call("fd_read", &[I32; 4]),
    call("fd_write", &[I32; 4]),
    call("path_open", &[I32, I32, I32, I32, I32, INT, INT, I32, I32]),
    SystemCall { result: VOID, ..call("proc_exit", &[I32]) },
];
