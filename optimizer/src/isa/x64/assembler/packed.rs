//! The opcodes of the AVX and AVX2 instructions, named as in the manual without their `v`.

use super::encode::{Map, Opcode, Prefix};

/// An instruction on whole `xmm` registers.
#[derive(Clone, Copy, Debug)]
pub struct Packed {
    pub(super) opcode: Opcode,
    /// Whether its general register has 64 bits.
    pub(super) wide: bool,
    /// Whether it works on `ymm` registers instead.
    pub(super) long: bool,
}

impl Packed {
    /// Its form for `ymm` registers. A move from a general register has none, and clears the upper half.
    pub fn long(self) -> Self {
        Self { long: self.opcode != MOVD.opcode, ..self }
    }

    pub fn is_long(self) -> bool {
        self.long
    }
}

macro_rules! opcodes {
    ($($prefix:ident $map:ident: $($name:ident $byte:literal $($wide:ident)?),*;)*) => {
        #[cfg(test)]
        pub(super) const ALL: &[(&str, Packed)] = &[$($((stringify!($name), $name),)*)*];
        $($(
            pub const $name: Packed = Packed {
                opcode: Opcode(Prefix::$prefix, Map::$map, $byte),
                wide: !concat!($(stringify!($wide))?).is_empty(),
                long: false,
            };
        )*)*
    };
}

opcodes! {
    X66 X0F: PADDB 0xfc, PADDW 0xfd, PADDD 0xfe, PADDQ 0xd4, PSUBB 0xf8, PSUBW 0xf9, PSUBD 0xfa, PSUBQ 0xfb;
    X66 X0F: PADDSB 0xec, PADDSW 0xed, PADDUSB 0xdc, PADDUSW 0xdd, PSUBSB 0xe8, PSUBSW 0xe9, PSUBUSB 0xd8, PSUBUSW 0xd9;
    X66 X0F: PMULLW 0xd5, PMULUDQ 0xf4, PMADDWD 0xf5, PAVGB 0xe0, PAVGW 0xe3;
    X66 X0F38: PMULLD 0x40, PMULDQ 0x28, PMADDUBSW 0x04, PMULHRSW 0x0b, PABSB 0x1c, PABSW 0x1d, PABSD 0x1e;
    X66 X0F: PMINSW 0xea, PMINUB 0xda, PMAXSW 0xee, PMAXUB 0xde;
    X66 X0F38: PMINSB 0x38, PMINSD 0x39, PMINUW 0x3a, PMINUD 0x3b, PMAXSB 0x3c, PMAXSD 0x3d, PMAXUW 0x3e, PMAXUD 0x3f;
    X66 X0F: PCMPEQB 0x74, PCMPEQW 0x75, PCMPEQD 0x76, PCMPGTB 0x64, PCMPGTW 0x65, PCMPGTD 0x66;
    X66 X0F38: PCMPEQQ 0x29, PCMPGTQ 0x37;
    X66 X0F: PAND 0xdb, PANDN 0xdf, POR 0xeb, PXOR 0xef;
    X66 X0F: PSLLW 0xf1, PSLLD 0xf2, PSLLQ 0xf3, PSRLW 0xd1, PSRLD 0xd2, PSRLQ 0xd3, PSRAW 0xe1, PSRAD 0xe2;
    // Shifts by an immediate, whose kind is a digit.
    X66 X0F: SHIFTW 0x71, SHIFTD 0x72, SHIFTQ 0x73;
    X66 X0F: PACKSSWB 0x63, PACKUSWB 0x67, PACKSSDW 0x6b, PSHUFD 0x70;
    X66 X0F: PUNPCKLBW 0x60, PUNPCKLWD 0x61, PUNPCKLDQ 0x62, PUNPCKLQDQ 0x6c;
    X66 X0F: PUNPCKHBW 0x68, PUNPCKHWD 0x69, PUNPCKHDQ 0x6a, PUNPCKHQDQ 0x6d;
    X66 X0F3A: PBLENDW 0x0e, PALIGNR 0x0f;
    X66 X0F38: PACKUSDW 0x2b, PSHUFB 0x00;
    X66 X0F38: PMOVSXBW 0x20, PMOVSXWD 0x23, PMOVSXDQ 0x25, PMOVZXBW 0x30, PMOVZXWD 0x33, PMOVZXDQ 0x35;
    X66 X0F38: PMOVSXBD 0x21, PMOVSXBQ 0x22, PMOVSXWQ 0x24, PMOVZXBD 0x31, PMOVZXBQ 0x32, PMOVZXWQ 0x34;
    // These exist only for `ymm` registers.
    X66 X0F3A: INSERTI128 0x38, EXTRACTI128 0x39, PERM2I128 0x46, PERMQ 0x00 wide;
    X66 X0F38: PBROADCASTB 0x78, PBROADCASTW 0x79, PBROADCASTD 0x58, PBROADCASTQ 0x59;
    X66 X0F: MOVD 0x6e, MOVQ 0x6e wide, PINSRW 0xc4, PMOVMSKB 0xd7, MOVMSKPD 0x50;
    X66 X0F3A: PEXTRB 0x14, PEXTRW 0x15, PEXTRD 0x16, PEXTRQ 0x16 wide, PINSRB 0x20, PINSRD 0x22, PINSRQ 0x22 wide;
    X66 X0F3A: INSERTPS 0x21, ROUNDPS 0x08, ROUNDPD 0x09;
    None X0F: ADDPS 0x58, SUBPS 0x5c, MULPS 0x59, DIVPS 0x5e, MINPS 0x5d, MAXPS 0x5f, SQRTPS 0x51, CMPPS 0xc2;
    X66 X0F: ADDPD 0x58, SUBPD 0x5c, MULPD 0x59, DIVPD 0x5e, MINPD 0x5d, MAXPD 0x5f, SQRTPD 0x51, CMPPD 0xc2;
    None X0F: MOVUPS 0x10, MOVMSKPS 0x50, SHUFPS 0xc6, CVTDQ2PS 0x5b, CVTPS2PD 0x5a;
    X66 X0F: CVTPD2PS 0x5a, CVTTPD2DQ 0xe6;
    XF3 X0F: CVTTPS2DQ 0x5b, CVTDQ2PD 0xe6;
    XF2 X0F: MOVSD 0x10;
}
