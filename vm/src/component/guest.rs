//! One component's side of one call: reads and writes its values, and checks all that it reads.

use super::calls::Running;
use super::handles::{Entry, Handle};
use super::layout::{Elements, MOST_FLAT_PARAMS, Place, Slot};
use super::plan::{Options, ResourceOrigin};
use super::resources::HostState;
use super::{CanonicalTrap, Type};
use crate::runtime::{LinearMemory, Runtime};
use crate::{Result, Trap, Val};

/// The most bytes in a string or a list.
const LONGEST: usize = (1 << 28) - 1;

/// The store is borrowed exclusively for `'s`.
pub struct Guest<'s> {
    pub(super) runtime: &'s Runtime,
    pub(super) instance: &'s Running,
    pub(super) options: Options,
    memory: Option<&'s LinearMemory>,
    pub(super) flat: [u64; MOST_FLAT_PARAMS + 1],
    pub(super) ledger: Ledger,
    /// The bytes that the host has allocated for its values.
    pub(super) lifted_bytes: usize,
}

/// The loans of one side of a call.
#[derive(Default)]
pub struct Ledger {
    /// The handles that it has lent for the call, and the borrows that it got, with the number that those carry.
    lent: Vec<u32>,
    borrowed: Vec<u32>,
    scope: u32,
    /// The host's own handles that were lent to it, or that stand for its loans.
    pub host_loans: Vec<u64>,
}

impl<'s> Guest<'s> {
    pub(super) fn new(runtime: &'s Runtime, instance: &'s Running, options: Options) -> Result<Self> {
        let memory = options.memory.map(|index| instance.memory(runtime, index)).transpose()?;
        let calls = &instance.nested[options.owner.0].calls;
        let ledger = Ledger { scope: calls.replace(calls.get().wrapping_add(1)), ..Ledger::default() };
        Ok(Self { runtime, instance, options, memory, flat: Default::default(), ledger, lifted_bytes: 0 })
    }

    /// Its loans, for a call that goes on without it.
    pub(super) fn into_ledger(mut self) -> Ledger {
        std::mem::take(&mut self.ledger)
    }

    /// Takes such a call up again.
    pub(super) fn with_ledger(mut self, ledger: Ledger) -> Self {
        self.ledger = ledger;
        self
    }

    #[inline]
    pub(super) fn bytes(&self, start: usize, length: usize) -> Result<&[u8], CanonicalTrap> {
        // SAFETY: Wasm runs only while `self` is borrowed exclusively, and no other guest writes this memory meanwhile.
        let all = self.memory.map_or(&[][..], |memory| unsafe { &*memory.bytes() });
        all.get(start..).and_then(|rest| rest.get(..length)).ok_or(CanonicalTrap::OutOfBounds)
    }

    #[inline]
    pub(super) fn bytes_mut(&mut self, start: usize, length: usize) -> Result<&mut [u8], CanonicalTrap> {
        // SAFETY: as above. The two sides of a call may have one memory, and never hold slices of it at once.
        let all = self.memory.map_or(&mut [][..], |memory| unsafe { &mut *memory.bytes() });
        all.get_mut(start..).and_then(|rest| rest.get_mut(..length)).ok_or(CanonicalTrap::OutOfBounds)
    }

    /// Copies bytes from another guest, which may have the same memory.
    pub(super) fn copy_from(&mut self, start: usize, other: &Guest, other_start: usize, length: usize) -> Result<()> {
        other.bytes(other_start, length).and(self.bytes(start, length))?;
        if let (Some(from), Some(to)) = (other.memory, self.memory) {
            // SAFETY: both ranges are in bounds, and nothing else uses the memories.
            unsafe {
                std::ptr::copy(from.bytes().cast::<u8>().add(other_start), to.bytes().cast::<u8>().add(start), length)
            };
        }
        Ok(())
    }

    #[inline]
    fn load(&self, place: Place, size: usize) -> Result<u64, CanonicalTrap> {
        Ok(match place {
            Place::Flat(index) => self.flat[index] & u64::MAX >> (64 - 8 * size),
            Place::Memory(address) => {
                self.bytes(address, size)?.iter().rfold(0, |bits, &byte| bits << 8 | u64::from(byte))
            }
        })
    }

    #[inline]
    fn store(&mut self, place: Place, size: usize, bits: u64) -> Result<(), CanonicalTrap> {
        match place {
            Place::Flat(index) => self.flat[index] = if size == 8 { bits } else { u64::from(bits as u32) },
            Place::Memory(address) => {
                self.bytes_mut(address, size)?.iter_mut().zip(bits.to_le_bytes()).for_each(|(to, byte)| *to = byte)
            }
        }
        Ok(())
    }

    /// A number, a `bool`, a `char` or a set of flags. A small number with a sign is extended.
    #[inline]
    pub fn read_bits(&self, slot: Slot) -> Result<u64> {
        // All 32 bits of a flat `bool` count.
        let size = if let (Type::Bool, Place::Flat(_)) = (slot.ty, slot.place) { 4 } else { slot.ty.size() };
        let bits = self.load(slot.place, size)?;
        Ok(match slot.ty {
            Type::Bool => (bits != 0).into(),
            Type::S8 => bits as i8 as u64,
            Type::S16 => bits as i16 as u64,
            Type::Char => char::from_u32(bits as u32).ok_or(CanonicalTrap::InvalidChar)?.into(),
            Type::Flags(_) => bits & ((1 << slot.ty.parts().len()) - 1),
            _ => bits,
        })
    }

    /// The reverse.
    #[inline]
    pub fn write_bits(&mut self, slot: Slot, bits: u64) -> Result<()> {
        Ok(self.store(slot.place, slot.ty.size(), bits)?)
    }

    /// Which case it is. [`Slot::part`] then gives the payload.
    #[inline]
    pub fn read_case(&self, slot: Slot) -> Result<usize> {
        let case =
            self.load(slot.place, if let Place::Flat(_) = slot.place { 4 } else { slot.ty.tag_size() })? as usize;
        if case < slot.ty.parts().len() { Ok(case) } else { Err(CanonicalTrap::InvalidCase.into()) }
    }

    /// Gives the payload's slot.
    #[inline]
    pub fn write_case<'t>(&mut self, slot: Slot<'t>, case: usize) -> Result<Slot<'t>> {
        self.store(slot.place, slot.ty.tag_size(), case as u64)?;
        Ok(slot.part(case))
    }

    /// The pointer and the length of a string or a list.
    pub(super) fn read_span(&self, slot: Slot) -> Result<[usize; 2]> {
        Ok([self.load(slot.place, 4)? as usize, self.load(slot.place.after(4, 1), 4)? as usize])
    }

    pub(super) fn write_span(&mut self, slot: Slot, [start, length]: [usize; 2]) -> Result<()> {
        self.store(slot.place, 4, start as u64)?;
        Ok(self.store(slot.place.after(4, 1), 4, length as u64)?)
    }

    /// Checks that there can be so many things of a size at `start`, and gives their bytes. Lists may share their elements, so a
    /// small memory can make much work, and the deadline is looked at too.
    pub(super) fn check_span(&self, start: usize, count: usize, size: usize, alignment: usize) -> Result<&[u8]> {
        let length = span_size(count, size)?;
        if !self.runtime.has_time() {
            return Err(Trap::Interrupt.into());
        }
        Ok(self.check_place(start, length, alignment)?)
    }

    pub(super) fn check_place(&self, start: usize, length: usize, alignment: usize) -> Result<&[u8], CanonicalTrap> {
        if start.is_multiple_of(alignment) { self.bytes(start, length) } else { Err(CanonicalTrap::Unaligned) }
    }

    /// The slot of some values that lie where the guest says.
    pub(super) fn slot_at<'t>(&self, ty: &'t Type, pointer: u64) -> Result<Slot<'t>> {
        let start = pointer as u32 as usize;
        self.check_place(start, ty.size(), ty.alignment())?;
        Ok(Slot { ty, place: Place::Memory(start) })
    }

    pub(super) fn read_list<'t>(&self, slot: Slot<'t>) -> Result<Elements<'t>> {
        let ([start, count], ty) = (self.read_span(slot)?, &slot.ty.parts()[0].ty);
        self.check_span(start, count, ty.size(), ty.alignment())?;
        Ok(Elements { ty, start, count })
    }

    /// Has the guest allocate a list, whose elements are still to be written.
    pub(super) fn write_list<'t>(&mut self, slot: Slot<'t>, count: usize) -> Result<Elements<'t>> {
        let ty = &slot.ty.parts()[0].ty;
        let start = self.reallocate([0, 0], ty.alignment(), span_size(count, ty.size())?)?;
        self.write_span(slot, [start, count])?;
        Ok(Elements { ty, start, count })
    }

    pub(super) fn reallocate(&mut self, [old, old_size]: [usize; 2], alignment: usize, size: usize) -> Result<usize> {
        let realloc = self.options.realloc.expect("the validator asks for `realloc` where it is needed");
        let (arguments, mut result) =
            ([old, old_size, alignment, size].map(|number| Val::I32(number as i32)), [Val::I32(0)]);
        let (instance, owner) = (self.instance, self.options.owner);
        instance.nested[owner.0]
            .turns
            .apart(|| instance.call_confined(self.runtime, owner, realloc, &arguments, &mut result))?;
        let start = result[0].i32().map_or(usize::MAX, |start| start.cast_unsigned() as usize);
        self.check_place(start, size, alignment)?;
        Ok(start)
    }

    /// Comes before the host allocates so much for a value.
    pub(super) fn charge(&mut self, count: usize, size: usize) -> Result<()> {
        self.lifted_bytes = self.lifted_bytes.saturating_add(count.saturating_mul(size));
        if self.lifted_bytes > HostState::of(self.runtime).fuel.get() {
            Err(CanonicalTrap::TooMuchForHost.into())
        } else {
            Ok(())
        }
    }

    /// Takes an owned handle from it, or borrows one until the call ends. Either gives the resource's representation.
    pub(super) fn read_handle(&mut self, slot: Slot) -> Result<u32> {
        let (index, all) = (self.load(slot.place, 4)? as u32, &self.instance.resources);
        let mut handles = self.instance.nested[self.options.owner.0].handles.borrow_mut();
        if let Type::Own(resource) = slot.ty {
            let handle = handles.remove(index, resource.index(), all)?;
            return if handle.scope.is_none() {
                Ok(handle.representation)
            } else {
                Err(CanonicalTrap::NotOwned.into())
            };
        }
        let handle = handles.get(index, slot.resource().index(), all)?;
        handle.lends += 1;
        self.ledger.lent.push(index);
        Ok(handle.representation)
    }

    /// The representation of a handle that it has just been given, and keeps.
    pub(super) fn peek_handle(&self, slot: Slot) -> Result<u32> {
        let (index, mut handles) =
            (self.load(slot.place, 4)? as u32, self.instance.nested[self.options.owner.0].handles.borrow_mut());
        Ok(handles.get(index, slot.resource().index(), &self.instance.resources)?.representation)
    }

    pub(super) fn write_handle(&mut self, slot: Slot, representation: u32) -> Result<()> {
        let (resource, own) = (slot.resource().index(), self.options.owner);
        let scope = matches!(slot.ty, Type::Borrow(_)).then_some(self.ledger.scope);
        let index = match self.instance.plan().resources[resource.0 as usize] {
            // Whoever defines a resource needs no handle to borrow it.
            ResourceOrigin::Defined { owner, .. } if owner == own && scope.is_some() => representation,
            _ => {
                let handle = Handle { resource, representation, scope, lends: 0 };
                let index =
                    self.instance.nested[own.0].handles.borrow_mut().add(self.runtime, Entry::Resource(handle))?;
                self.ledger.borrowed.extend(scope.map(|_| index));
                index
            }
        };
        self.write_bits(slot, index.into())
    }

    pub(super) fn check_borrows_dropped(&self) -> Result<(), CanonicalTrap> {
        let mut handles = self.instance.nested[self.options.owner.0].handles.borrow_mut();
        let remains = |&index: &u32| handles.any(index).is_some_and(|handle| handle.scope == Some(self.ledger.scope));
        if self.ledger.borrowed.iter().any(remains) { Err(CanonicalTrap::BorrowsRemain) } else { Ok(()) }
    }
}

/// The loans end with the call, however that ends.
impl Drop for Guest<'_> {
    fn drop(&mut self) {
        for &index in &self.ledger.lent {
            if let Some(handle) = self.instance.nested[self.options.owner.0].handles.borrow_mut().any(index) {
                handle.lends -= 1;
            }
        }
        self.ledger.host_loans.iter().for_each(|&number| HostState::of(self.runtime).end_loan(number));
    }
}

impl Slot<'_> {
    pub(super) fn resource(self) -> super::ResourceType {
        let (Type::Own(resource) | Type::Borrow(resource)) = self.ty else { unreachable!("the slot is a handle's") };
        *resource
    }
}

pub(super) fn span_size(count: usize, size: usize) -> Result<usize, CanonicalTrap> {
    count.checked_mul(size).filter(|&bytes| bytes <= LONGEST).ok_or(CanonicalTrap::TooLong)
}
