//! The instructions on integers and single floats, each as a word without its registers.
//!
//! The encodings are those of the Arm Architecture Reference Manual, "A64 Instruction Set Encoding".

use crate::isa::aarch64::register::number;
use crate::processor::Reg;
use crate::wasm::Type;

/// An instruction with zeros in the fields of its destination and of its up to three inputs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Opcode(pub(super) u32);

/// Where the fields of the inputs start. That of the destination starts at bit 0.
const INPUT_FIELDS: [u32; 3] = [5, 16, 10];

/// The width of an integer operation, or of a float.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Width {
    W,
    X,
}

impl Width {
    pub fn of(ty: Type) -> Self {
        if ty.is_wide() { Self::X } else { Self::W }
    }

    pub const fn bits(self) -> u32 {
        32 << self as u32
    }

    /// The integer of this width that has all its bits set.
    pub const fn mask(self) -> u64 {
        u64::MAX >> (64 - self.bits())
    }

    /// The bit that makes an integer instruction wide.
    pub(super) const fn flag(self) -> u32 {
        (self as u32) << 31
    }

    /// The one that makes a float instruction wide.
    const fn float_flag(self) -> u32 {
        (self as u32) << 22
    }
}

/// A condition on the flags, by its number. `Below` and `Above` are unsigned, `Less` and `Greater` signed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Condition {
    Equal,
    NotEqual,
    AboveOrEqual,
    Below,
    Negative,
    NotNegative,
    Overflow,
    NoOverflow,
    Above,
    BelowOrEqual,
    GreaterOrEqual,
    Less,
    Greater,
    LessOrEqual,
}

impl Condition {
    #[rustfmt::skip]
    pub const ALL: [Self; 14] = [
        Self::Equal, Self::NotEqual, Self::AboveOrEqual, Self::Below, Self::Negative, Self::NotNegative, Self::Overflow,
        Self::NoOverflow, Self::Above, Self::BelowOrEqual, Self::GreaterOrEqual, Self::Less, Self::Greater, Self::LessOrEqual,
    ];

    pub fn negated(self) -> Self {
        Self::ALL[self as usize ^ 1]
    }

    /// Flags for which it holds: N, Z, C and V, from the highest bit down.
    fn flags(self) -> u32 {
        match self {
            Self::Equal | Self::LessOrEqual => 0b0100,
            Self::AboveOrEqual | Self::Above => 0b0010,
            Self::Negative | Self::Less => 0b1000,
            Self::Overflow => 0b0001,
            _ => 0,
        }
    }
}

/// Those whose names end in `s` set the flags.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Arithmetic {
    Add,
    Adds,
    Sub,
    Subs,
}

impl Arithmetic {
    /// The one that does the same with the negated operand, unless that is zero or the lowest integer.
    pub fn opposite(self) -> Self {
        [Self::Sub, Self::Subs, Self::Add, Self::Adds][self as usize]
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Logic {
    And,
    Or,
    Xor,
    /// An `And` that sets the flags.
    Ands,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shift {
    Left,
    Right,
    RightSigned,
    /// To the right. An addition cannot do it to its operand.
    Rotate,
}

/// Which low bytes of an operand count, and whether they are extended with their sign.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Extension {
    pub bytes: u8,
    pub signed: bool,
}

/// What a conditional selection does to its second input.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Otherwise {
    Same = 0x1a80_0000,
    Incremented = 0x1a80_0400,
    Inverted = 0x5a80_0000,
    Negated = 0x5a80_0400,
}

/// Operations on integers that have no variants but their width.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum IntegerOp {
    DivideUnsigned = 0x1ac0_0800,
    DivideSigned = 0x1ac0_0c00,
    ReverseBits = 0x5ac0_0000,
    LeadingZeros = 0x5ac0_1000,
    /// The third input plus the product of the first two.
    MultiplyAdd = 0x1b00_0000,
    MultiplySubtract = 0x1b00_8000,
    AddWithCarry = 0x1a00_0000,
    SubtractWithCarry = 0x5a00_0000,
    /// These three are only wide. The last reads the low halves of its factors, with their signs.
    MultiplyHighSigned = 0x1b40_7c00,
    MultiplyHighUnsigned = 0x1bc0_7c00,
    MultiplyAddLong = 0x1b20_0000,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FloatOp {
    Mul = 0x1e20_0800,
    Div = 0x1e20_1800,
    Add = 0x1e20_2800,
    Sub = 0x1e20_3800,
    /// Like Wasm's, these two give a NaN if either input is one, and take -0 to be less than 0.
    Max = 0x1e20_4800,
    Min = 0x1e20_5800,
    Abs = 0x1e20_c000,
    Neg = 0x1e21_4000,
    Sqrt = 0x1e21_c000,
    Nearest = 0x1e24_4000,
    Ceil = 0x1e24_c000,
    Floor = 0x1e25_4000,
    Trunc = 0x1e25_c000,
    /// These two have the width of their input.
    Promote = 0x1e22_c000,
    Demote = 0x1e22_4000,
    /// These two have no destination.
    Compare = 0x1e20_2000,
    CompareWithZero = 0x1e20_2008,
}

/// Between a float and an integer. One to an integer saturates, and gives 0 for a NaN.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Conversion {
    FromSigned = 0x1e22_0000,
    FromUnsigned = 0x1e23_0000,
    ToSigned = 0x1e38_0000,
    ToUnsigned = 0x1e39_0000,
    ToBits = 0x1e26_0000,
    /// It clears the rest of the vector register.
    FromBits = 0x1e27_0000,
}

impl Opcode {
    /// The whole instruction.
    #[inline]
    pub fn with(self, dest: Option<Reg>, inputs: [Option<Reg>; 3]) -> u32 {
        let field = |register: Option<Reg>| register.map_or(0, number);
        (0..3).fold(self.0 | field(dest), |word, index| word | field(inputs[index]) << INPUT_FIELDS[index])
    }

    /// Whether register 31 is the stack pointer as its first input, and not zero.
    pub fn reads_stack_pointer(self) -> bool {
        self.0 & 0x1f00_0000 == 0x1100_0000 || self.0 & 0x1fe0_0000 == 0x0b20_0000
    }

    /// It shifts its second input first.
    pub fn arithmetic(op: Arithmetic, width: Width, shift: Shift, count: u32) -> Self {
        debug_assert!(shift != Shift::Rotate && count < width.bits());
        Self(0x0b00_0000 | width.flag() | (op as u32) << 29 | (shift as u32) << 22 | count << 10)
    }

    /// With two registers as they are.
    pub fn plain_arithmetic(op: Arithmetic, width: Width) -> Self {
        Self::arithmetic(op, width, Shift::Left, 0)
    }

    /// It extends its second input, and shifts that left by up to 4.
    pub fn extending(op: Arithmetic, width: Width, extension: Extension, count: u32) -> Self {
        debug_assert!(count <= 4);
        let option = u32::from(extension.signed) << 2 | extension.bytes.ilog2();
        Self(0x0b20_0000 | width.flag() | (op as u32) << 29 | option << 13 | count << 10)
    }

    /// With a number, if that or its opposite has 12 bits, perhaps shifted by 12.
    pub fn arithmetic_immediate(op: Arithmetic, width: Width, number: u64) -> Option<Self> {
        let encode = |op: Arithmetic, number: u64| {
            let is_shifted = number >> 12 != 0;
            let field = if is_shifted { number.rotate_right(12) } else { number };
            let rest = 0x1100_0000 | width.flag() | (op as u32) << 29 | u32::from(is_shifted) << 22;
            (field >> 12 == 0).then_some(Self(rest | (field as u32) << 10))
        };
        encode(op, number & width.mask()).or_else(|| encode(op.opposite(), number.wrapping_neg() & width.mask()))
    }

    /// It shifts its second input first, and then perhaps inverts it.
    pub fn logic(op: Logic, width: Width, inverts: bool, shift: Shift, count: u32) -> Self {
        debug_assert!(count < width.bits());
        Self(
            0x0a00_0000
                | width.flag()
                | (op as u32) << 29
                | (shift as u32) << 22
                | u32::from(inverts) << 21
                | count << 10,
        )
    }

    /// With two registers as they are. An `Or` with zero is a move.
    pub fn plain_logic(op: Logic, width: Width) -> Self {
        Self::logic(op, width, false, Shift::Left, 0)
    }

    /// With a mask, if that repeats one rotated run of ones in each 2, 4, 8, 16, 32 or 64 bits.
    pub fn logic_immediate(op: Logic, width: Width, mask: u64) -> Option<Self> {
        let mask = if width == Width::W { (mask & width.mask()) * (1 << 32 | 1) } else { mask };
        if mask == 0 || mask == u64::MAX {
            return None;
        }
        // This rotation brings the start of a run to bit 0, and leaves a zero at the top.
        let start = (mask & !mask.rotate_left(1)).trailing_zeros();
        let turned = mask.rotate_right(start);
        let (ones, zeros) = (turned.trailing_ones(), turned.leading_zeros());
        let period = ones + zeros;
        if !period.is_power_of_two() || mask.rotate_right(period) != mask {
            return None;
        }
        let (rotation, length) = (start.wrapping_neg() % period, (!(2 * period - 1) | (ones - 1)) % 64);
        Some(Self(0x1200_0000 | width.flag() | (op as u32) << 29 | (period / 64) << 22 | rotation << 16 | length << 10))
    }

    /// Takes `length` bits from bit `from` on, and extends them.
    pub fn extract(width: Width, signed: bool, from: u32, length: u32) -> Self {
        Self::bit_field(width, signed, from, from + length - 1)
    }

    /// Extends the low `length` bits, and shifts them left to bit `to`.
    pub fn deposit(width: Width, signed: bool, to: u32, length: u32) -> Self {
        Self::bit_field(width, signed, to.wrapping_neg() % width.bits(), length - 1)
    }

    fn bit_field(width: Width, signed: bool, rotation: u32, highest: u32) -> Self {
        debug_assert!(rotation < width.bits() && highest < width.bits());
        let kind = if signed { 0x1300_0000 } else { 0x5300_0000 };
        Self(kind | width.flag() | (width as u32) << 22 | rotation << 16 | highest << 10)
    }

    /// The two inputs side by side, the first above, shifted right. With one register as both, that is a rotation.
    pub fn funnel(width: Width, count: u32) -> Self {
        Self(0x1380_0000 | width.flag() | (width as u32) << 22 | count << 10)
    }

    /// By its second input, modulo the width.
    pub fn shift(shift: Shift, width: Width) -> Self {
        Self(0x1ac0_2000 | width.flag() | (shift as u32) << 10)
    }

    pub fn integer(op: IntegerOp, width: Width) -> Self {
        Self(op as u32 | width.flag())
    }

    /// The first input if the condition holds, and else the second.
    pub fn select(otherwise: Otherwise, width: Width, condition: Condition) -> Self {
        Self(otherwise as u32 | width.flag() | (condition as u32) << 12)
    }

    pub fn select_float(width: Width, condition: Condition) -> Self {
        Self(0x1e20_0c00 | width.float_flag() | (condition as u32) << 12)
    }

    /// Compares two registers `when` a condition holds. Otherwise it makes `instead` hold. It has no destination.
    pub fn compare_if(width: Width, when: Condition, instead: Condition) -> Self {
        Self(0x7a40_0000 | width.flag() | (when as u32) << 12 | instead.flags())
    }

    /// The same with a number from -31 to 31.
    pub fn compare_immediate_if(width: Width, number: u64, when: Condition, instead: Condition) -> Option<Self> {
        let Self(compare) = Self::compare_if(width, when, instead);
        let encode = |word: u32, number: u64| (number < 32).then_some(Self(word | 1 << 11 | (number as u32) << 16));
        encode(compare, number & width.mask()).or(encode(compare ^ 1 << 30, number.wrapping_neg() & width.mask()))
    }

    pub fn compare_floats_if(width: Width, when: Condition, instead: Condition) -> Self {
        Self(0x1e20_0400 | width.float_flag() | (when as u32) << 12 | instead.flags())
    }

    /// The same instruction with the zero register as its destination.
    pub fn discarding(self) -> Self {
        Self(self.0 | 31)
    }

    pub fn float(op: FloatOp, width: Width) -> Self {
        Self(op as u32 | width.float_flag())
    }

    pub fn convert(conversion: Conversion, float: Width, integer: Width) -> Self {
        Self(conversion as u32 | float.float_flag() | integer.flag())
    }

    /// Sets a float, if that has a sign, an exponent from -3 to 4, and four bits of fraction.
    pub fn float_immediate(width: Width, bits: u64) -> Option<Self> {
        let (lowest, repeated) = if width == Width::X { (48, 8) } else { (19, 5) };
        let exponent = bits >> (lowest + 6) & ((2 << repeated) - 1);
        let fits = bits.trailing_zeros() >= lowest && (exponent == 1 << repeated || exponent == (1 << repeated) - 1);
        let byte = (bits >> (width.bits() - 1) << 7 | bits >> lowest & 0x7f) as u32;
        fits.then_some(Self(0x1e20_1000 | width.float_flag() | byte << 13))
    }
}
