//! One function's code as bytes: the indices of the functions that it was compiled from, and its fields.
//!
//! Its hash covers these bytes and those functions' bodies. Only the list of indices is read before that is checked.

use patchpoint_optimizer::bytecode::{Counted, Counters, Location};
use patchpoint_optimizer::ir::{InlinedCall, Position};
use patchpoint_optimizer::machine::{CallSite, NativeCode, Relocation, TrapSite};
use patchpoint_optimizer::wasm::TrapCode;
use patchpoint_optimizer::{StackMaps, Statistics};

use super::entry::RecordBytes;
use super::portable::PortableBytecode;
use crate::Tier;

pub(crate) struct Record {
    pub code: Compiled,
    pub statistics: Statistics,
    /// How often the function's profile had proved wrong.
    pub recompilations: u32,
}

pub(crate) enum Compiled {
    Bytecode(PortableBytecode),
    Native(NativeCode),
}

impl Record {
    pub(super) fn tier(&self) -> Tier {
        if let Compiled::Native(_) = self.code { Tier::Native } else { Tier::Bytecode }
    }

    pub(super) fn encode(&self, sources: &[(u32, blake3::Hash)]) -> RecordBytes {
        let mut bytes = Vec::new();
        sources.iter().map(|&(function, _)| function).collect::<Vec<_>>().write(&mut bytes);
        self.write(&mut bytes);
        bytes.shrink_to_fit();
        let mut hasher = blake3::Hasher::new();
        sources.iter().for_each(|(_, fingerprint)| _ = hasher.update(fingerprint.as_bytes()));
        RecordBytes { hash: hasher.update(&bytes).finalize().into(), bytes }
    }

    pub(super) fn decode(stored: &RecordBytes, fingerprint: impl Fn(u32) -> Option<blake3::Hash>) -> Option<Self> {
        let (mut rest, mut hasher) = (stored.bytes.as_slice(), blake3::Hasher::new());
        for function in Vec::<u32>::read(&mut rest)? {
            hasher.update(fingerprint(function)?.as_bytes());
        }
        (hasher.update(&stored.bytes).finalize() == stored.hash).then(|| Self::read(&mut rest))?
    }
}

trait Encoding: Sized {
    fn write(&self, out: &mut Vec<u8>);
    fn read(bytes: &mut &[u8]) -> Option<Self>;

    fn write_all(items: &[Self], out: &mut Vec<u8>) {
        items.iter().for_each(|item| item.write(out));
    }

    /// Every item takes at least a byte.
    fn read_all(count: usize, bytes: &mut &[u8]) -> Option<Vec<Self>> {
        let mut items = Vec::with_capacity(count.min(bytes.len()));
        for _ in 0..count {
            items.push(Self::read(bytes)?);
        }
        Some(items)
    }
}

impl Encoding for u8 {
    fn write(&self, out: &mut Vec<u8>) {
        out.push(*self);
    }

    fn read(bytes: &mut &[u8]) -> Option<Self> {
        bytes.split_off_first().copied()
    }

    fn write_all(items: &[Self], out: &mut Vec<u8>) {
        out.extend_from_slice(items);
    }

    fn read_all(count: usize, bytes: &mut &[u8]) -> Option<Vec<Self>> {
        bytes.split_off(..count).map(Vec::from)
    }
}

/// Seven bits to a byte, the lowest first, since most numbers are small.
impl Encoding for u32 {
    fn write(&self, out: &mut Vec<u8>) {
        let mut rest = *self;
        while rest >= 0x80 {
            out.push(rest as u8 | 0x80);
            rest >>= 7;
        }
        out.push(rest as u8);
    }

    #[inline]
    fn read(bytes: &mut &[u8]) -> Option<Self> {
        let mut number = 0;
        for shift in [0, 7, 14, 21, 28] {
            let byte = u8::read(bytes)?;
            number |= Self::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Some(number);
            }
        }
        None
    }
}

impl Encoding for Option<u32> {
    fn write(&self, out: &mut Vec<u8>) {
        self.map_or(0, |number| number + 1).write(out);
    }

    fn read(bytes: &mut &[u8]) -> Option<Self> {
        u32::read(bytes).map(|number| number.checked_sub(1))
    }
}

impl Encoding for TrapCode {
    fn write(&self, out: &mut Vec<u8>) {
        out.push(*self as u8);
    }

    fn read(bytes: &mut &[u8]) -> Option<Self> {
        Self::ALL.get(usize::from(u8::read(bytes)?)).copied()
    }
}

impl<T: Encoding> Encoding for Vec<T> {
    fn write(&self, out: &mut Vec<u8>) {
        (self.len() as u32).write(out);
        T::write_all(self, out);
    }

    fn read(bytes: &mut &[u8]) -> Option<Self> {
        T::read_all(u32::read(bytes)? as usize, bytes)
    }
}

impl<A: Encoding, B: Encoding> Encoding for (A, B) {
    fn write(&self, out: &mut Vec<u8>) {
        self.0.write(out);
        self.1.write(out);
    }

    fn read(bytes: &mut &[u8]) -> Option<Self> {
        Some((A::read(bytes)?, B::read(bytes)?))
    }
}

impl Encoding for u64 {
    fn write(&self, out: &mut Vec<u8>) {
        (*self as u32, (*self >> 32) as u32).write(out);
    }

    fn read(bytes: &mut &[u8]) -> Option<Self> {
        <(u32, u32)>::read(bytes).map(|(low, high)| Self::from(high) << 32 | Self::from(low))
    }
}

impl Encoding for bool {
    fn write(&self, out: &mut Vec<u8>) {
        out.push((*self).into());
    }

    fn read(bytes: &mut &[u8]) -> Option<Self> {
        u8::read(bytes).map(|byte| byte != 0)
    }
}

/// Each variant has a number, and at most one field.
macro_rules! enums {
    ($($name:ident { $($number:literal $variant:ident { $($field:tt)? })* })*) => {$(
        impl Encoding for $name {
            fn write(&self, out: &mut Vec<u8>) {
                match self {$(
                    Self::$variant { $($field: value)? } => {
                        out.push($number);
                        $(enums!(@with $field value).write(out);)?
                    }
                )*}
            }

            fn read(bytes: &mut &[u8]) -> Option<Self> {
                match u8::read(bytes)? {
                    $($number => Some(Self::$variant { $($field: Encoding::read(bytes)?)? }),)*
                    _ => None,
                }
            }
        }
    )*};
    (@with $field:tt $value:ident) => { $value };
}

enums! {
    Compiled { 0 Bytecode { 0 } 1 Native { 0 } }
    Counted { 0 Branch { jumps_when } 1 Switch { 0 } 2 Targets {} }
    Location { 0 Slot { 0 } 1 Constant { 0 } }
}

/// A field that is added to one of these and not here does not compile.
macro_rules! structures {
    ($($name:ident { $($field:ident)* })*) => {$(
        impl Encoding for $name {
            fn write(&self, out: &mut Vec<u8>) {
                $(self.$field.write(out);)*
            }

            fn read(bytes: &mut &[u8]) -> Option<Self> {
                Some(Self { $($field: Encoding::read(bytes)?),* })
            }
        }
    )*};
}

structures! {
    Record { code statistics recompilations }
    NativeCode { bytes instruction_bytes instructions traps calls relocations inlined stack_maps frame_bytes spills vectorized_loops }
    StackMaps { safepoints roots }
    PortableBytecode { words sites landings inlined stack_maps counters patchpoints }
    Counters { offset at kind }
    Statistics { free fixed no_ssa indirect phis dead_phis ssa_rounds }
    TrapSite { pc code position }
    CallSite { return_pc position landing }
    Relocation { at function }
    InlinedCall { function call }
    Position { offset inlined }
}
