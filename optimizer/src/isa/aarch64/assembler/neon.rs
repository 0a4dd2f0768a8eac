//! The instructions on vectors, under the names that Arm gives them.

use super::Opcode;

/// The size of a lane, by the logarithm of its bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lane {
    B,
    H,
    S,
    D,
}

impl Lane {
    pub const ALL: [Self; 4] = [Self::B, Self::H, Self::S, Self::D];

    pub fn of_bytes(bytes: u8) -> Self {
        Self::ALL[bytes.ilog2() as usize]
    }

    pub const fn bytes(self) -> u8 {
        1 << self as u8
    }

    pub const fn bits(self) -> u32 {
        8 << self as u32
    }

    pub fn half(self) -> Self {
        Self::ALL[self as usize - 1]
    }

    /// The field that names one lane of this size.
    fn at(self, index: u8) -> u32 {
        (2 * u32::from(index % (16 / self.bytes())) + 1) << (16 + self as u32)
    }
}

macro_rules! instructions {
    ($(#[$doc:meta])* $name:ident { $($variant:ident = $bits:literal)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum $name { $($variant = $bits),* }

        #[cfg(test)]
        impl $name {
            pub const ALL: &[Self] = &[$(Self::$variant),*];
        }
    };
}

instructions! {
    /// On all the bits. The last three also read their destination.
    Bitwise {
        And = 0x4e20_1c00 Bic = 0x4e60_1c00 Orr = 0x4ea0_1c00 Eor = 0x6e20_1c00 Not = 0x6e20_5800
        Bsl = 0x6e60_1c00 Bit = 0x6ea0_1c00 Bif = 0x6ee0_1c00
    }
}

instructions! {
    /// On lanes of integers. One that changes their size is given the smaller. It has the low half of the narrow vector, unless it is
    /// made [`Opcode::upper`].
    Integers {
        Add = 0x4e20_8400 Sub = 0x6e20_8400 Mul = 0x4e20_9c00 Abs = 0x4e20_b800 Neg = 0x6e20_b800 Cnt = 0x4e20_5800
        Cmeq = 0x6e20_8c00 Cmgt = 0x4e20_3400 Cmge = 0x4e20_3c00 Cmhi = 0x6e20_3400 Cmhs = 0x6e20_3c00
        CmeqZero = 0x4e20_9800 CmltZero = 0x4e20_a800
        Sqadd = 0x4e20_0c00 Uqadd = 0x6e20_0c00 Sqsub = 0x4e20_2c00 Uqsub = 0x6e20_2c00 Sqrdmulh = 0x6e20_b400
        Smax = 0x4e20_6400 Smin = 0x4e20_6c00 Umax = 0x6e20_6400 Umin = 0x6e20_6c00 Urhadd = 0x6e20_1400
        Sshl = 0x4e20_4400 Ushl = 0x6e20_4400
        Addp = 0x4e20_bc00 Umaxp = 0x6e20_a400 Addv = 0x4e31_b800 Saddlp = 0x4e20_2800 Uaddlp = 0x6e20_2800
        Xtn = 0x0e21_2800 Sqxtn = 0x0e21_4800 Uqxtn = 0x2e21_4800 Sqxtun = 0x2e21_2800
        Smull = 0x0e20_c000 Umull = 0x2e20_c000 Umlal = 0x2e20_8000
        Rev64 = 0x4e20_0800 Rev32 = 0x6e20_0800 Rev16 = 0x4e20_1800
        Uzp1 = 0x4e00_1800 Trn1 = 0x4e00_2800 Zip1 = 0x4e00_3800 Uzp2 = 0x4e00_5800 Trn2 = 0x4e00_6800 Zip2 = 0x4e00_7800
    }
}

instructions! {
    /// On lanes of floats. The last two change their size, and are given the larger.
    Floats {
        Fadd = 0x4e20_d400 Fsub = 0x4ea0_d400 Fmul = 0x6e20_dc00 Fdiv = 0x6e20_fc00 Fmax = 0x4e20_f400 Fmin = 0x4ea0_f400
        Fcmeq = 0x4e20_e400 Fcmge = 0x6e20_e400 Fcmgt = 0x6ea0_e400
        Fabs = 0x4ea0_f800 Fneg = 0x6ea0_f800 Fsqrt = 0x6ea1_f800
        Frintn = 0x4e21_8800 Frintm = 0x4e21_9800 Frintp = 0x4ea1_8800 Frintz = 0x4ea1_9800
        Fcvtzs = 0x4ea1_b800 Fcvtzu = 0x6ea1_b800 Scvtf = 0x4e21_d800 Ucvtf = 0x6e21_d800
        Fcvtn = 0x0e21_6800 Fcvtl = 0x0e21_7800
    }
}

impl Bitwise {
    pub fn opcode(self) -> Opcode {
        Opcode(self as u32)
    }
}

impl Integers {
    pub fn on(self, lane: Lane) -> Opcode {
        Opcode(self as u32 | (lane as u32) << 22)
    }
}

impl Floats {
    pub fn on(self, lane: Lane) -> Opcode {
        Opcode(self as u32 | u32::from(lane == Lane::D) << 22)
    }
}

impl Opcode {
    /// The form for the upper half of a narrow vector, if that is wanted.
    pub fn upper(self, is_wanted: bool) -> Self {
        Self(self.0 | u32::from(is_wanted) << 30)
    }

    pub fn shift_lanes_left(lane: Lane, count: u32) -> Self {
        Self(0x4f00_5400 | (lane.bits() + count) << 16)
    }

    /// The count is not zero.
    pub fn shift_lanes_right(lane: Lane, signed: bool, count: u32) -> Self {
        Self(0x4f00_0400 | u32::from(!signed) << 29 | (2 * lane.bits() - count) << 16)
    }

    /// Makes the low lanes of this size twice as wide.
    pub fn widen_lanes(lane: Lane, signed: bool) -> Self {
        Self(0x0f00_a400 | u32::from(!signed) << 29 | lane.bits() << 16)
    }

    /// A general register in each lane.
    pub fn splat(lane: Lane) -> Self {
        Self(0x4e00_0c00 | lane.at(0))
    }

    /// One lane of a vector in each.
    pub fn splat_lane(lane: Lane, index: u8) -> Self {
        Self(0x4e00_0400 | lane.at(index))
    }

    /// One lane to a general register. A signed one is extended to 32 bits.
    pub fn extract_lane(lane: Lane, signed: bool, index: u8) -> Self {
        Self(if signed { 0x0e00_2c00 } else { 0x0e00_3c00 } | lane.at(index)).upper(lane == Lane::D)
    }

    /// A general register to one lane.
    pub fn insert(lane: Lane, index: u8) -> Self {
        Self(0x4e00_1c00 | lane.at(index))
    }

    /// The first lane of a vector to one lane.
    pub fn insert_lane(lane: Lane, index: u8) -> Self {
        Self(0x6e00_0400 | lane.at(index))
    }

    /// Sixteen bytes of two vectors side by side, from this one on.
    pub fn slide(first: u8) -> Self {
        Self(0x6e00_0000 | u32::from(first) << 11)
    }

    /// The bytes that the second input picks from so many neighbouring registers, or zeros.
    pub fn look_up(registers: u32) -> Self {
        Self(0x4e00_0000 | (registers - 1) << 13)
    }

    /// Sets a vector whose bytes are alike, or whose halves are alike and have only bytes of zeros and of ones.
    pub fn vector_immediate(bits: u128) -> Option<Self> {
        let bytes = bits.to_le_bytes();
        let encode = |kind: u32, byte: u8| Self(kind | u32::from(byte >> 5) << 16 | u32::from(byte % 32) << 5);
        let mask = (0..8).fold(0, |mask, index| mask | (bytes[index] & 1) << index);
        if bytes == std::array::from_fn(|index| (mask >> (index % 8) & 1u8).wrapping_neg()) {
            return Some(encode(0x6f00_e400, mask));
        }
        (bytes == [bytes[0]; 16]).then(|| encode(0x4f00_e400, bytes[0]))
    }
}
