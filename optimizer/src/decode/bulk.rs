//! Copies and fills of a short constant length, written out as reads and writes.
//!
//! One that traps writes nothing, so all checks come first. Then it takes its fuel, as the runtime would. A copy does all its reads
//! before its writes, since the two runs may overlap. The near memory's are left to the back ends, which need no checks for them.

use super::builder::Builder;
use crate::ir::{Op, Value};
use crate::wasm::BinaryOp::*;
use crate::wasm::{Builtin, BuiltinKind, Field, Part, Storage, Type, UnaryOp};

/// More elements than this are filled or copied by the runtime.
pub const LONGEST_WRITTEN_OUT: u64 = 8;

/// And so are more bytes of a far memory than this.
const MOST_BYTES: u64 = 64;

impl Builder<'_, '_> {
    pub fn any_builtin(&mut self, builtin: Builtin) {
        let builtin = builtin.in_module(self.module);
        let length = self.stack.last().and_then(|&top| self.function.values.bits(top));
        match (builtin.kind, length) {
            (BuiltinKind::ArrayCopy, Some(count @ 1..=LONGEST_WRITTEN_OUT)) => self.copy_elements(builtin.first, count),
            // Pieces that overlap would read some bytes twice, and another thread may write in between.
            (BuiltinKind::MemoryFarCopy, Some(length @ 1..=MOST_BYTES))
                if length.is_power_of_two() || !self.module.is_shared(builtin.second) =>
            {
                self.copy_bytes(builtin, length)
            }
            (BuiltinKind::MemoryFarFill, Some(length @ 1..=MOST_BYTES)) => self.fill_bytes(builtin.first, length),
            _ => {
                let builtin = self.prepay(builtin);
                self.apply(Op::Builtin(builtin), builtin.kind.params().len(), builtin.result(self.module));
            }
        }
    }

    /// `array.fill`, of which the count is off the stack.
    pub fn fill_elements(&mut self, ty: u32, count: u64) {
        let (value, start, array) = (self.pop_value(), self.pop(), self.pop_non_null());
        let targets = self.checked_elements(array, start, count);
        self.charge_length(count);
        for [array, index] in targets {
            self.emit(Op::Write(self.module.shape(ty).element()), None, &[array, index, value]);
        }
    }

    fn copy_elements(&mut self, ty: u32, count: u64) {
        let element = self.module.shape(ty).element();
        let (_, from_start, from) = (self.pop(), self.pop(), self.pop_non_null());
        let (to_start, to) = (self.pop(), self.pop_non_null());
        let [sources, targets] =
            [(from, from_start), (to, to_start)].map(|(array, start)| self.checked_elements(array, start, count));
        self.charge_length(count);
        let read = |place: &[Value; 2]| self.compute(Op::Read(element), element.storage.ty(), place);
        for ([array, index], value) in targets.into_iter().zip(sources.iter().map(read).collect::<Vec<_>>()) {
            self.emit(Op::Write(element), None, &[array, index, value]);
        }
    }

    /// No index wraps, since the one before it is below the length.
    fn checked_elements(&mut self, array: Value, start: Value, count: u64) -> Vec<[Value; 2]> {
        let place = |step| {
            let step = self.constant(Type::I32, step);
            let index = self.binary(I32Add, start, step);
            self.checked_element(array, index)
        };
        (0..count).map(place).collect()
    }

    fn copy_bytes(&mut self, Builtin { first, second, .. }: Builtin, length: u64) {
        let (_, from, to) = (self.pop(), self.pop(), self.pop());
        let (from, to) = (self.checked_bytes(second, from, length), self.checked_bytes(first, to, length));
        self.charge_length(length);
        let read = |piece: Field| (piece, self.compute(Op::Read(piece), piece.storage.ty(), &[from]));
        for (piece, value) in pieces(length, Storage::V128).map(read).collect::<Vec<_>>() {
            self.emit(Op::Write(piece), None, &[to, value]);
        }
    }

    fn fill_bytes(&mut self, memory: u32, length: u64) {
        let (_, value, to) = (self.pop(), self.pop(), self.pop());
        let to = self.checked_bytes(memory, to, length);
        self.charge_length(length);
        let (mask, ones) = (self.constant(Type::I32, 0xff), self.constant(Type::I64, u64::MAX / 0xff));
        let byte = self.binary(I32And, value, mask);
        let byte = self.unary(UnaryOp::I64ExtendI32U, byte);
        let bytes = self.binary(I64Mul, byte, ones);
        let bytes = if length < Storage::I64.width().into() { self.unary(UnaryOp::I32WrapI64, bytes) } else { bytes };
        pieces(length, Storage::I64).for_each(|piece| self.emit(Op::Write(piece), None, &[to, bytes]));
    }
}

/// Places of one width that cover just so many bytes. The last may overlap the one before.
fn pieces(length: u64, widest: Storage) -> impl Iterator<Item = Field> {
    let (length, narrower) = (length as u32, [Storage::I64, Storage::I32, Storage::I16]);
    let storage = std::iter::once(widest).chain(narrower).find(|it| it.width() <= length).unwrap_or(Storage::I8);
    let offsets = (0..length).step_by(storage.width() as usize);
    offsets.map(move |offset| Field { part: Part::Memory, storage, offset: offset.min(length - storage.width()) })
}
