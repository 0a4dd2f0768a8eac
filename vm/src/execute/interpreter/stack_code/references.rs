//! Writes the code for the instructions on references.

use patchpoint_optimizer::wasm::BuiltinKind::{self, New};
use patchpoint_optimizer::wasm::{BinaryOp, Builtin, Cast, Field, ReferenceInstruction, Storage, TrapCode, UnaryOp};

use super::control::{BranchWhen, Chain};
use super::emitter::{Emitter, ZERO};
use crate::execute::interpreter::instructions as i;
use crate::execute::interpreter::machine::{Handler, handler};
use crate::execute::interpreter::operands::{
    self, Element, Input, Member, Narrow, NotZero, Offset, Output, Pointer, Slot, Stack, ToStack,
};

impl Emitter<'_> {
    #[inline(never)]
    pub fn reference(&mut self, instruction: ReferenceInstruction) {
        use ReferenceInstruction::*;
        let module = self.module;
        let field = |ty: u32, index: u32| module.shape(ty).fields[index as usize];
        let fill = BuiltinKind::ArrayFill.with(0, 0);
        match instruction {
            StructNew(ty) => self.new_object(ty, 0, module.shape(ty).fields.iter().copied()),
            StructNewDefault(ty) => self.new_object(ty, 0, [].into_iter()),
            StructGet(ty, index) => self.get::<Member>(field(ty, index), 1, false),
            StructGetS(ty, index) => self.get::<Member>(field(ty, index), 1, true),
            StructSet(ty, index) => self.write::<Member>(field(ty, index).storage, &[field(ty, index).offset], 1),
            ArrayNew(ty) => {
                let (array, length) = (self.height, self.height - 1);
                let value = length - words(field(ty, 0).storage);
                self.builtin(New.with(ty, 0).in_module(module), &[self.slot(length)], array);
                self.set_height(array + 1);
                self.fill(fill, [self.slot(array), ZERO, self.slot(length)], value, field(ty, 0).storage);
                self.replace_from(value, array);
            }
            ArrayNewDefault(ty) => self.builtin_on_stack(New.with(ty, 0).in_module(module)),
            ArrayNewFixed(ty, length) => {
                let element = field(ty, 0);
                // Where an offset would overflow, the frame is larger than any stack.
                let offsets = (0..length).map(|index| element.offset_at(index.into()).unwrap_or(element.offset));
                self.new_object(ty, length, offsets.map(|offset| Field { offset, ..element }));
            }
            ArrayGet(ty) => self.get::<Element>(field(ty, 0), 2, false),
            ArrayGetS(ty) => self.get::<Element>(field(ty, 0), 2, true),
            ArraySet(ty) => self.write::<Element>(field(ty, 0).storage, &[field(ty, 0).offset], 2),
            ArrayLen => self.get::<Member>(Field::LENGTH, 1, false),
            ArrayFill(ty) => {
                let count = self.height - 1;
                let value = count - words(field(ty, 0).storage);
                let range = [value - 2, value - 1, count].map(|depth| self.slot(depth));
                self.fill(fill.in_module(module), range, value, field(ty, 0).storage);
                self.set_top(value - 2);
            }
            RefI31 => [BinaryOp::I32Shl, BinaryOp::I32Or].into_iter().for_each(|op| self.with_one(op)),
            I31GetS | I31GetU => {
                self.refuse_null();
                self.with_one(if matches!(instruction, I31GetS) { BinaryOp::I32ShrS } else { BinaryOp::I32ShrU });
            }
            RefAsNonNull => self.refuse_null(),
            RefTest(cast) => self.builtin_on_stack(cast.builtin()),
            RefCast(cast) => {
                self.push_test(cast, false);
                self.trap_if(TrapCode::CastFailure);
            }
            BrOnNull(depth) => {
                let height = self.height;
                self.push_is_null();
                self.emit::<BranchWhen<false>, _>([]);
                let over = self.link(Chain::default());
                self.set_top(height - 1);
                self.branch(depth);
                self.bind(over);
                self.height = height;
            }
            BrOnNonNull(depth) => {
                self.push_is_null();
                self.unary(UnaryOp::I32Eqz);
                self.branch_if(depth, None);
                self.set_top(self.height - 1);
            }
            BrOnCast(depth, cast) | BrOnCastFail(depth, cast) => {
                self.push_test(cast, matches!(instruction, BrOnCast(..)));
                self.branch_if(depth, None);
            }
        }
    }

    /// Replaces the values of these fields, on the stack, by an object that holds them.
    fn new_object(&mut self, ty: u32, length: u32, fields: impl DoubleEndedIterator<Item = Field>) {
        let object = self.height;
        self.push::<i::Push<Narrow>, _>([length]);
        self.builtin(New.with(ty, 0), &[self.slot(object)], object);
        let mut value = object;
        for field in fields.rev() {
            value -= words(field.storage);
            self.initialize(object, field, value);
        }
        self.replace_from(value, object);
    }

    /// Sets a field of the object at one depth to the value at another.
    pub fn initialize(&mut self, object: u32, field: Field, value: u32) {
        let handler = writer::<Offset<Slot>, Slot>(field.storage);
        self.emit_handler(handler, [self.slot(value), self.slot(object), field.offset]);
    }

    /// Replaces all from the depth `first` on by the operand at `kept`.
    fn replace_from(&mut self, first: u32, kept: u32) {
        self.emit::<i::Carry, _>([self.slot(kept), self.slot(first), 1]);
        self.set_height(first + 1);
    }

    /// Fills a range, given by its array, start and count, with the value at a depth.
    fn fill(&mut self, fill: Builtin, [array, start, count]: [u32; 3], value: u32, storage: Storage) {
        let high = if storage == Storage::V128 { self.slot(value + 1) } else { ZERO };
        self.builtin(fill, &[array, start, count, self.slot(value), high], self.height);
    }

    fn get<Place: Pointer>(&mut self, field: Field, taken: u32, is_signed: bool) {
        self.read::<Place>(field.storage, &[field.offset], taken);
        field.storage.sign_extension().filter(|_| is_signed).into_iter().for_each(|op| self.unary(op));
    }

    /// Adds a read whose place has these code units, and takes this many operands.
    pub fn read<Place: Pointer>(&mut self, storage: Storage, units: &[u32], taken: u32) {
        self.emit_handler(reader::<Place, ToStack>(storage), []);
        self.units.extend(units);
        let result = self.height - taken;
        if storage == Storage::V128 {
            self.units.push(self.slot(result));
            self.set_top(result + 2);
        } else {
            self.height = result + 1;
        }
    }

    /// Adds a write whose place has these code units, and takes this many operands besides the value.
    pub fn write<Place: Pointer>(&mut self, storage: Storage, units: &[u32], taken: u32) {
        let value = self.height - words(storage);
        let vector = (storage == Storage::V128).then(|| self.slot(value));
        if vector.is_some() {
            self.set_top(value);
        }
        self.emit_handler(writer::<Place, Stack>(storage), []);
        self.units.extend(vector.iter().chain(units));
        self.height = value - taken;
    }

    /// Applies an operation to the top of the stack and the number 1.
    fn with_one(&mut self, op: BinaryOp) {
        self.push::<i::Push<Narrow>, _>([1]);
        self.binary(op);
    }

    fn duplicate(&mut self) {
        self.push::<i::Push<Slot>, _>([self.slot(self.height - 1)]);
    }

    fn push_is_null(&mut self) {
        self.duplicate();
        self.unary(UnaryOp::RefIsNull);
    }

    /// Pushes whether the top of the stack `passes` a cast, or fails it if that is false.
    fn push_test(&mut self, cast: Cast, passes: bool) {
        self.duplicate();
        self.builtin_on_stack(cast.builtin());
        if !passes {
            self.unary(UnaryOp::I32Eqz);
        }
    }

    fn refuse_null(&mut self) {
        self.push_is_null();
        self.trap_if(TrapCode::NullReference);
    }

    fn trap_if(&mut self, code: TrapCode) {
        self.pop::<i::TrapIf<NotZero<Stack>>>(code as u32);
    }
}

fn words(storage: Storage) -> u32 {
    storage.ty().words().len() as u32
}

/// Tier 0 moves floats as integers of their width.
macro_rules! by_width {
    ($storage:ident, $step:ident<_, $first:ty, $second:ty>, $for_vectors:ty) => {
        match $storage.width() {
            1 => handler::<i::$step<operands::I8, $first, $second>>(),
            2 => handler::<i::$step<operands::I16, $first, $second>>(),
            4 => handler::<i::$step<operands::I32, $first, $second>>(),
            8 => handler::<i::$step<operands::I64, $first, $second>>(),
            _ => handler::<$for_vectors>(),
        }
    };
}

/// The handler of a read. A vector goes to the slot that is its last operand.
pub(super) fn reader<Place: Pointer, To: Output>(storage: Storage) -> Handler {
    by_width!(storage, Read<_, Place, To>, i::ReadVector<Place>)
}

/// The handler of a write. A vector comes from the slot that is its first operand.
fn writer<Place: Pointer, From: Input>(storage: Storage) -> Handler {
    if storage == Storage::Ref {
        return handler::<i::Write<operands::Ref, From, Place>>();
    }
    by_width!(storage, Write<_, From, Place>, i::WriteVector<Place>)
}
