//! The machine's registers, and the part that the calling convention of [`crate::layout`] gives each.

use std::fmt;
use std::ops::{BitAnd, BitOr, BitOrAssign, Index, IndexMut, Sub, SubAssign};

use crate::layout::{FLOAT_ARGUMENTS, INTEGER_ARGUMENTS};
use crate::wasm::Type;

/// A general register (0 to 15) or an `xmm` register (16 to 31).
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Reg(u8);

impl Reg {
    pub const RAX: Self = Self(0);
    pub const RCX: Self = Self(1);
    pub const RDX: Self = Self(2);
    pub const RBX: Self = Self(3);
    pub const RSP: Self = Self(4);
    pub const RBP: Self = Self(5);
    pub const RSI: Self = Self(6);
    pub const RDI: Self = Self(7);
    pub const R8: Self = Self(8);
    pub const R9: Self = Self(9);
    pub const R10: Self = Self(10);
    pub const R11: Self = Self(11);
    pub const R12: Self = Self(12);
    pub const R13: Self = Self(13);
    /// The base of linear memory.
    pub const MEMORY: Self = Self(14);
    /// The instance's context.
    pub const CONTEXT: Self = Self(15);
    /// Never allocated: it carries a value from one slot to another.
    pub const FERRY: Self = Self::xmm(14);
    /// Never allocated: it breaks a cycle of moves, and holds intermediate results within one instruction.
    pub const SPARE: Self = Self::xmm(15);

    const ARGUMENTS: [Self; INTEGER_ARGUMENTS] = [Self::RDI, Self::RSI, Self::RDX, Self::RCX, Self::R8, Self::R9];

    pub const fn xmm(number: u8) -> Self {
        Self(16 + number)
    }

    /// Where the first result of a call is.
    pub const fn result(ty: Type) -> Self {
        if ty.is_float() { Self::xmm(0) } else { Self::RAX }
    }

    /// The register of each argument in a list of these types; `None` for one that goes through the buffer.
    pub fn arguments(types: impl Iterator<Item = Type>) -> impl Iterator<Item = Option<Self>> {
        let mut integers = Self::ARGUMENTS.into_iter();
        let mut floats = (0..FLOAT_ARGUMENTS as u8).map(Self::xmm);
        types.map(move |ty| if ty.is_float() { floats.next() } else { integers.next() })
    }

    pub const fn is_xmm(self) -> bool {
        self.0 >= 16
    }

    /// Its number in an instruction's encoding.
    pub const fn number(self) -> u8 {
        self.0 & 15
    }

    /// Its place among all registers.
    pub const fn index(self) -> usize {
        self.0 as usize & 31
    }
}

impl fmt::Debug for Reg {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            0..8 => f.write_str(["rax", "rcx", "rdx", "rbx", "rsp", "rbp", "rsi", "rdi"][self.index()]),
            8..16 => write!(f, "r{}", self.0),
            _ => write!(f, "xmm{}", self.number()),
        }
    }
}

/// A set of registers. As an iterator it gives them in order, which puts first those with the shortest encodings.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct RegSet(u32);

impl RegSet {
    pub const EMPTY: Self = Self(0);
    pub const CALLEE_SAVES: Self = Self::of(&[Reg::RBX, Reg::R11, Reg::R12, Reg::R13]);
    /// The general registers that are allocated.
    pub const INTEGERS: Self = Self(0xffff & !Self::of(&[Reg::RSP, Reg::RBP, Reg::MEMORY, Reg::CONTEXT]).0);
    /// The `xmm` registers that are allocated.
    pub const FLOATS: Self = Self(0xffff_0000 & !Self::of(&[Reg::FERRY, Reg::SPARE]).0);
    pub const CALLER_SAVES: Self = Self((Self::INTEGERS.0 | Self::FLOATS.0) & !Self::CALLEE_SAVES.0);

    pub const fn of(mut registers: &[Reg]) -> Self {
        let mut bits = 0;
        while let [first, rest @ ..] = registers {
            bits |= 1 << first.0;
            registers = rest;
        }
        Self(bits)
    }

    /// The registers that can hold a value of this type.
    pub const fn holding(ty: Type) -> Self {
        if ty.is_float() { Self::FLOATS } else { Self::INTEGERS }
    }

    pub const fn contains(self, register: Reg) -> bool {
        self.0 >> register.index() & 1 != 0
    }

    pub const fn is_empty(self) -> bool {
        self.0 == 0
    }

    pub const fn len(self) -> usize {
        self.0.count_ones() as usize
    }

    pub fn first(self) -> Option<Reg> {
        (self.0 != 0).then(|| Reg(self.0.trailing_zeros() as u8))
    }

    /// Those that are also among `wanted`, or all of them if none is.
    pub fn preferring(self, wanted: impl Into<Self>) -> Self {
        let both = self & wanted;
        if both.is_empty() { self } else { both }
    }
}

impl Iterator for RegSet {
    type Item = Reg;
    #[inline]
    fn next(&mut self) -> Option<Reg> {
        let first = self.first();
        self.0 &= self.0.wrapping_sub(1);
        first
    }
}

impl FromIterator<Reg> for RegSet {
    fn from_iter<Registers: IntoIterator<Item = Reg>>(registers: Registers) -> Self {
        registers.into_iter().fold(Self::EMPTY, BitOr::bitor)
    }
}

impl From<Reg> for RegSet {
    fn from(register: Reg) -> Self {
        Self(1 << register.index())
    }
}

impl From<Option<Reg>> for RegSet {
    fn from(register: Option<Reg>) -> Self {
        register.map_or(Self::EMPTY, Self::from)
    }
}

impl<T: Into<RegSet>> BitOr<T> for RegSet {
    type Output = Self;
    fn bitor(self, other: T) -> Self {
        Self(self.0 | other.into().0)
    }
}

impl<T: Into<RegSet>> BitAnd<T> for RegSet {
    type Output = Self;
    fn bitand(self, other: T) -> Self {
        Self(self.0 & other.into().0)
    }
}

impl<T: Into<RegSet>> Sub<T> for RegSet {
    type Output = Self;
    fn sub(self, other: T) -> Self {
        Self(self.0 & !other.into().0)
    }
}

impl<T: Into<RegSet>> BitOrAssign<T> for RegSet {
    fn bitor_assign(&mut self, other: T) {
        *self = *self | other;
    }
}

impl<T: Into<RegSet>> SubAssign<T> for RegSet {
    fn sub_assign(&mut self, other: T) {
        *self = *self - other;
    }
}

/// An item for each register.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct RegMap<T>([T; 32]);

impl<T> Index<Reg> for RegMap<T> {
    type Output = T;
    fn index(&self, register: Reg) -> &T {
        &self.0[register.index()]
    }
}

impl<T> IndexMut<Reg> for RegMap<T> {
    fn index_mut(&mut self, register: Reg) -> &mut T {
        &mut self.0[register.index()]
    }
}
