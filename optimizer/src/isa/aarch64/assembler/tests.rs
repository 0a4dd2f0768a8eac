//! Holds the encoder against a disassembler.

use fastrand::Rng;
use yaxpeax_arch::{Decoder, U8Reader};
use yaxpeax_arm::armv8::a64::{InstDecoder, Instruction, Opcode as Mnemonic, Operand, SizeCode};

use super::Width::{W, X};
use super::neon::{Bitwise, Floats, Integers, Lane};
use super::*;
use crate::isa::aarch64::register::{STACK, ZERO, v, x};

fn decode(code: &NativeCode) -> Vec<Instruction> {
    let words = code.bytes[..code.instruction_bytes as usize].as_chunks::<4>().0;
    words.iter().map(|word| InstDecoder::default().decode(&mut U8Reader::new(word)).unwrap()).collect()
}

fn assemble(write: impl FnOnce(&mut Assembler)) -> NativeCode {
    let mut asm = Assembler::default();
    write(&mut asm);
    asm.finish()
}

fn text(write: impl FnOnce(&mut Assembler)) -> String {
    decode(&assemble(write)).iter().map(ToString::to_string).collect::<Vec<_>>().join("; ")
}

/// Each line has an opcode, its registers, and what that should read as.
macro_rules! check {
    ($($opcode:expr, $dest:expr, $inputs:expr => $expected:literal;)*) => {
        let wrong: Vec<_> = [$((text(|asm| asm.op($opcode, $dest, &$inputs)), $expected)),*].into_iter().filter(|(found, expected)| found != expected).collect();
        assert!(wrong.is_empty(), "{wrong:#?}");
    };
}

#[test]
#[rustfmt::skip]
fn integer_instructions_read_back() {
    use {Arithmetic::*, Condition::*};
    let (d, one, two, three) = (x(1), [x(2)], [x(2), x(23)], [x(2), x(23), x(4)]);
    let byte = Extension { bytes: 1, signed: false };
    // A comparison has no destination, and its flags in that field.
    let none = x(0);
    check! {
        Opcode::arithmetic(Add, W, Shift::Left, 3), d, two => "add w1, w2, w23, lsl #3";
        Opcode::arithmetic(Subs, X, Shift::RightSigned, 40), d, two => "subs x1, x2, x23, asr #40";
        Opcode::plain_arithmetic(Adds, X).discarding(), none, two => "cmn x2, x23";
        Opcode::extending(Sub, W, byte, 2), d, two => "sub w1, w2, w23, uxtb #2";
        Opcode::extending(Add, X, Extension { bytes: 4, signed: true }, 4), d, two => "add x1, x2, w23, sxtw #4";
        Opcode::arithmetic_immediate(Add, W, 0xffff_fff0).unwrap(), d, one => "sub w1, w2, #0x10";
        Opcode::arithmetic_immediate(Sub, X, 0x123000).unwrap(), d, one => "sub x1, x2, #0x123, lsl #12";
        Opcode::logic(Logic::And, W, true, Shift::Rotate, 5), d, two => "bic w1, w2, w23, ror #5";
        Opcode::logic(Logic::Xor, X, false, Shift::Right, 33), d, two => "eor x1, x2, x23, lsr #33";
        Opcode::plain_logic(Logic::Ands, X), d, two => "ands x1, x2, x23";
        Opcode::plain_logic(Logic::Or, W), d, [ZERO, x(2)] => "mov w1, w2";
        Opcode::extract(W, false, 7, 8), d, one => "ubfx w1, w2, #0x7, #0x8";
        Opcode::extract(X, true, 0, 32), d, one => "sxtw x1, w2";
        Opcode::deposit(X, true, 3, 32), d, one => "sbfiz x1, x2, #0x3, #0x20";
        Opcode::deposit(W, false, 5, 27), d, one => "lsl w1, w2, #0x5";
        Opcode::funnel(X, 9), d, two => "extr x1, x2, x23, #0x9";
        Opcode::shift(Shift::Left, W), d, two => "lsl w1, w2, w23";
        Opcode::shift(Shift::Right, X), d, two => "lsr x1, x2, x23";
        Opcode::shift(Shift::RightSigned, W), d, two => "asr w1, w2, w23";
        Opcode::shift(Shift::Rotate, X), d, two => "ror x1, x2, x23";
        Opcode::integer(IntegerOp::DivideUnsigned, W), d, two => "udiv w1, w2, w23";
        Opcode::integer(IntegerOp::DivideSigned, X), d, two => "sdiv x1, x2, x23";
        Opcode::integer(IntegerOp::ReverseBits, W), d, one => "rbit w1, w2";
        Opcode::integer(IntegerOp::LeadingZeros, X), d, one => "clz x1, x2";
        Opcode::integer(IntegerOp::MultiplyAdd, W), d, three => "madd w1, w2, w23, w4";
        Opcode::integer(IntegerOp::MultiplySubtract, X), d, three => "msub x1, x2, x23, x4";
        Opcode::integer(IntegerOp::MultiplyAddLong, X), d, three => "smaddl x1, w2, w23, x4";
        Opcode::integer(IntegerOp::MultiplyHighSigned, X), d, two => "smulh x1, x2, x23";
        Opcode::integer(IntegerOp::MultiplyHighUnsigned, X), d, two => "umulh x1, x2, x23";
        Opcode::integer(IntegerOp::AddWithCarry, X), d, two => "adc x1, x2, x23";
        Opcode::integer(IntegerOp::SubtractWithCarry, X), d, two => "sbc x1, x2, x23";
        Opcode::select(Otherwise::Same, X, Above), d, two => "csel x1, x2, x23, hi";
        Opcode::select(Otherwise::Incremented, W, Less), d, two => "csinc w1, w2, w23, lt";
        Opcode::select(Otherwise::Inverted, W, Negative), d, two => "csinv w1, w2, w23, mi";
        Opcode::select(Otherwise::Negated, X, LessOrEqual), d, two => "csneg x1, x2, x23, le";
        Opcode::compare_if(W, Below, Equal), none, two => "ccmp w2, w23, #0x4, lo";
        Opcode::compare_immediate_if(X, 31, Overflow, Less).unwrap(), none, one => "ccmp x2, #0x1f, #0x8, vs";
        Opcode::compare_immediate_if(W, 0xffff_fffe, Equal, Above).unwrap(), none, one => "ccmn w2, #0x2, #0x2, eq";
    }
    assert_eq!(Opcode::arithmetic_immediate(Add, X, 0x1001), None);
    assert_eq!(Opcode::compare_immediate_if(X, 32, Equal, Equal), None);
}

#[test]
#[rustfmt::skip]
fn float_instructions_read_back() {
    use FloatOp::*;
    let (d, one, two, none) = (v(1), [v(2)], [v(2), v(23)], v(0));
    check! {
        Opcode::float(Add, W), d, two => "fadd s1, s2, s23";
        Opcode::float(Sub, X), d, two => "fsub d1, d2, d23";
        Opcode::float(Mul, W), d, two => "fmul s1, s2, s23";
        Opcode::float(Div, X), d, two => "fdiv d1, d2, d23";
        Opcode::float(Min, W), d, two => "fmin s1, s2, s23";
        Opcode::float(Max, X), d, two => "fmax d1, d2, d23";
        Opcode::float(Abs, W), d, one => "fabs s1, s2";
        Opcode::float(Neg, X), d, one => "fneg d1, d2";
        Opcode::float(Sqrt, W), d, one => "fsqrt s1, s2";
        Opcode::float(Nearest, X), d, one => "frintn d1, d2";
        Opcode::float(Ceil, W), d, one => "frintp s1, s2";
        Opcode::float(Floor, X), d, one => "frintm d1, d2";
        Opcode::float(Trunc, W), d, one => "frintz s1, s2";
        Opcode::float(Promote, W), d, one => "fcvt d1, s2";
        Opcode::float(Demote, X), d, one => "fcvt s1, d2";
        Opcode::float(Compare, X), none, two => "fcmp d2, d23";
        Opcode::float(CompareWithZero, W), none, one => "fcmp s2, #0.0";
        Opcode::compare_floats_if(X, Condition::Greater, Condition::Overflow), none, two => "fccmp d2, d23, #0x1, gt";
        Opcode::select_float(W, Condition::NotEqual), d, two => "fcsel s1, s2, s23, ne";
        Opcode::convert(Conversion::FromSigned, X, W), d, [x(2)] => "scvtf d1, w2";
        Opcode::convert(Conversion::FromUnsigned, W, X), d, [x(2)] => "ucvtf s1, x2";
        Opcode::convert(Conversion::ToSigned, W, X), x(1), one => "fcvtzs x1, s2";
        Opcode::convert(Conversion::ToUnsigned, X, W), x(1), one => "fcvtzu w1, d2";
        Opcode::convert(Conversion::ToBits, X, X), x(1), one => "fmov x1, d2";
        Opcode::convert(Conversion::FromBits, W, W), d, [x(2)] => "fmov s1, w2";
    }
}

#[test]
#[rustfmt::skip]
fn vector_instructions_read_back() {
    let (d, one, two) = (v(1), [v(2)], [v(2), v(23)]);
    check! {
        Integers::Add.on(Lane::D), d, two => "add v1.2d, v2.2d, v23.2d";
        Integers::Sqxtn.on(Lane::H).upper(true), d, one => "sqxtn2 v1.8h, v2.4s";
        Integers::Umull.on(Lane::B), d, two => "umull v1.8h, v2.8b, v23.8b";
        Floats::Fdiv.on(Lane::D), d, two => "fdiv v1.2d, v2.2d, v23.2d";
        Floats::Fcvtn.on(Lane::D), d, one => "fcvtn v1.2s, v2.2d";
        Opcode::shift_lanes_left(Lane::H, 3), d, one => "shl v1.8h, v2.8h, #0x3";
        Opcode::shift_lanes_right(Lane::D, true, 63), d, one => "sshr v1.2d, v2.2d, #0x3f";
        Opcode::shift_lanes_right(Lane::B, false, 1), d, one => "ushr v1.16b, v2.16b, #0x1";
        Opcode::widen_lanes(Lane::S, false).upper(true), d, one => "ushll2 v1.2d, v2.4s, #0x0";
        Opcode::splat(Lane::H), d, [x(2)] => "dup v1.8h, w2";
        Opcode::splat_lane(Lane::S, 3), d, one => "mov v1.4s, v2.s[3]";
        Opcode::extract_lane(Lane::B, true, 15), x(1), one => "smov w1, v2.b[15]";
        Opcode::extract_lane(Lane::D, false, 1), x(1), one => "mov x1, v2.d[1]";
        Opcode::insert(Lane::H, 5), d, [x(2)] => "mov v1.h[5], w2";
        Opcode::insert_lane(Lane::S, 2), d, one => "mov v1.s[2], v2.s[0]";
        Opcode::slide(9), d, two => "ext v1.16b, v2.16b, v23.16b, #0x9";
        Opcode::look_up(2), d, two => "tbl v1.16b, {v2.16b, v3.16b}, v23.16b";
        Opcode::vector_immediate(u128::MAX / 0xff * 0xa5).unwrap(), d, [] => "movi v1.16b, #0xa5";
        Opcode::vector_immediate(0xff_0000_ff00 * (1 << 64 | 1)).unwrap(), d, [] => "movi v1.2d, #0xff0000ff00";
    }
    assert_eq!(Opcode::vector_immediate(0xff), None);
}

#[test]
fn each_vector_instruction_has_its_name() {
    let lane = |op| if matches!(op, Integers::Cnt | Integers::Rev16) { Lane::B } else { Lane::H };
    let integers = Integers::ALL.iter().map(|&op| (format!("{op:?}"), op.on(lane(op))));
    let floats = Floats::ALL.iter().map(|&op| (format!("{op:?}"), op.on(Lane::D)));
    for (name, opcode) in Bitwise::ALL.iter().map(|&op| (format!("{op:?}"), op.opcode())).chain(integers).chain(floats)
    {
        let name = name.replace("Zero", "").replace("Not", "Mvn").to_lowercase();
        assert_eq!(text(|asm| asm.op(opcode, v(1), &[v(2)])).split(' ').next(), Some(&*name));
    }
}

#[test]
fn atomic_instructions_read_back() {
    let cell = |bytes| Cell { bytes, pointer: x(3), may_trap: true };
    assert_eq!(text(|asm| asm.load_acquire(x(1), cell(2))), "ldarh w1, [x3]");
    assert_eq!(text(|asm| asm.store_release(x(1), cell(8))), "stlr x1, [x3]");
    assert_eq!(text(Assembler::fence), "dmb ish");
    assert_eq!(text(|asm| asm.compare_exchange(x(1), x(2), x(4), cell(1))), "mov x1, x2; casalb w1, w4, [x3]");
    let updates = [
        (Update::Add, "ldaddal w2, w1, [x3]"),
        (Update::Sub, "neg x17, x2; ldaddal w17, w1, [x3]"),
        (Update::And, "mvn x17, x2; ldclral w17, w1, [x3]"),
        (Update::Or, "ldsetal w2, w1, [x3]"),
        (Update::Xor, "ldeoral w2, w1, [x3]"),
        (Update::Exchange, "swpal w2, w1, [x3]"),
    ];
    updates
        .into_iter()
        .for_each(|(update, expected)| assert_eq!(text(|asm| asm.update(update, x(1), x(2), cell(4))), expected));
    assert_eq!(
        text(|asm| asm.update_in_loop(Update::Sub, x(1), x(2), cell(4))),
        "ldaxr w1, [x3]; sub x30, x1, x2; stlxr w17, w30, [x3]; cbnz w17, $-0xc"
    );
}

/// Runs the few instructions that make constants and addresses, which start at address 0. Gives the general registers, and the address of the
/// last access.
fn run(code: &NativeCode, instructions: &[Instruction], mut registers: [u64; 32]) -> ([u64; 32], Option<u64>) {
    let mut accessed = None;
    for (pc, instruction) in (0u64..).step_by(4).zip(instructions) {
        let value = |index: usize| match instruction.operands[index] {
            Operand::Register(_, 31) => 0,
            Operand::Register(_, number) | Operand::RegisterOrSP(_, number) => registers[usize::from(number)],
            Operand::RegShift(.., 0, _, number) => registers[usize::from(number)],
            Operand::Immediate(bits) => bits.into(),
            Operand::Imm64(bits) => bits,
            Operand::ImmShift(bits, count) => u64::from(bits) << count,
            Operand::PCOffset(distance) => pc.wrapping_add_signed(distance),
            Operand::RegPreIndex(base, offset, false) => {
                registers[usize::from(base)].wrapping_add_signed(offset.into())
            }
            other => panic!("{other:?} in {instruction}"),
        };
        let (Operand::Register(size, dest) | Operand::RegisterOrSP(size, dest)) = instruction.operands[0] else {
            accessed = Some(value(1));
            continue;
        };
        let result = match (instruction.opcode, instruction.operands[1]) {
            (Mnemonic::MOVZ | Mnemonic::ADR, _) => value(1),
            (Mnemonic::MOVN, _) => !value(1),
            (Mnemonic::MOVK, Operand::ImmShift(_, count)) => value(0) & !(0xffff << count) | value(1),
            (Mnemonic::ORR, _) => value(1) | value(2),
            (Mnemonic::ADD, _) => value(1).wrapping_add(value(2)),
            (Mnemonic::SUB, _) => value(1).wrapping_sub(value(2)),
            _ => {
                accessed = Some(value(1));
                code.bytes
                    .get(value(1) as usize..)
                    .and_then(<[u8]>::first_chunk)
                    .map_or(0, |&bytes| u64::from_le_bytes(bytes))
            }
        };
        registers[usize::from(dest)] = if size == SizeCode::W { result & W.mask() } else { result };
    }
    (registers, accessed)
}

fn outcome(registers: [u64; 32], write: impl FnOnce(&mut Assembler)) -> ([u64; 32], Option<u64>) {
    let code = assemble(write);
    run(&code, &decode(&code), registers)
}

/// A number whose quarters are often all zeros or all ones.
fn number(random: &mut Rng) -> u64 {
    (0..4).fold(0, |bits, _| bits << 16 | [0, 0xffff, random.u64(..1 << 16)][random.usize(..3)])
        >> (random.u32(..4) * random.u32(..16))
}

#[test]
fn just_the_repeated_runs_of_ones_are_masks() {
    let mut masks = std::collections::HashSet::new();
    for period in [2, 4, 8, 16, 32, 64] {
        for (ones, rotation) in (1..period).flat_map(|ones| (0..period).map(move |rotation| (ones, rotation))) {
            let mask =
                (0..64).filter(|bit| bit % period < ones).fold(0u64, |mask, bit| mask | 1 << bit).rotate_left(rotation);
            for width in [W, X].into_iter().filter(|width| period <= width.bits()) {
                let opcode = Opcode::logic_immediate(Logic::Or, width, mask).unwrap();
                assert_eq!(outcome([0; 32], |asm| asm.op(opcode, x(1), &[x(2)])).0[1], mask & width.mask());
            }
            masks.insert(mask);
        }
    }
    let mut random = Rng::with_seed(1);
    let near = masks.iter().flat_map(|mask| [0, 17, 63].map(|bit| mask ^ 1 << bit));
    for mask in near.chain((0..10_000).map(|_| number(&mut random))) {
        assert_eq!(Opcode::logic_immediate(Logic::And, X, mask).is_some(), masks.contains(&mask), "{mask:#x}");
    }
}

#[test]
fn every_number_is_made_added_and_reached() {
    let mut random = Rng::with_seed(2);
    for _ in 0..20_000 {
        let (bits, start) = (number(&mut random), std::array::from_fn(|_| random.u64(1 << 40..)));
        assert_eq!(outcome(start, |asm| asm.mov_immediate(x(1), bits)).0[1], bits);
        let sum = outcome(start, |asm| asm.add_number(X, x(1), STACK, bits as i64)).0[1];
        assert_eq!(sum, start[31].wrapping_add(bits), "{bits:#x}");
        let (offset, bytes) = (i64::from(bits as i32) >> random.u32(..28), 1 << random.u8(..5));
        let (transfer, register) = match random.u8(..3) {
            0 if bytes < 8 => (Transfer::LoadSigned(bytes, X), x(1)),
            1 if bytes < 16 => (Transfer::Store(bytes), x(1)),
            _ => (Transfer::Load(bytes), v(1)),
        };
        let address = outcome(start, |asm| asm.access(transfer, register, x(2), offset)).1;
        assert_eq!(address, Some(start[2].wrapping_add_signed(offset)), "{transfer:?} {offset}");
    }
}

#[test]
fn the_floats_that_are_immediates_read_back() {
    for (sixteenths, exponent) in
        (-31..32i32).flat_map(|sixteenths| (-6..8).map(move |exponent| (sixteenths, exponent)))
    {
        let value = f64::from(sixteenths) / 16.0 * 2f64.powi(exponent);
        for (width, bits) in [(X, value.to_bits()), (W, (value as f32).to_bits().into())] {
            let opcode = Opcode::float_immediate(width, bits);
            assert_eq!(opcode.is_some(), (0.125..32.0).contains(&value.abs()), "{value}");
            let read = opcode.map(|opcode| decode(&assemble(|asm| asm.op(opcode, v(1), &[])))[0].operands[1]);
            assert!(read.is_none_or(|read| read == Operand::ImmediateDouble(value)), "{value}");
        }
    }
}

#[test]
fn accesses_are_paired_only_where_no_trap_can_tell() {
    use Transfer::{Load, Store};
    let two = |transfer, [first, second]: [(Reg, i64, bool); 2]| {
        text(|asm| {
            [first, second]
                .into_iter()
                .for_each(|(register, offset, may_trap)| asm.access_at(transfer, register, x(3), offset, may_trap))
        })
    };
    assert_eq!(two(Load(4), [(x(1), 8, true), (x(2), 4, false)]), "ldp w2, w1, [x3, #0x4]");
    assert_eq!(two(Store(8), [(x(1), -512, false), (x(2), -504, false)]), "stp x1, x2, [x3, #-0x200]");
    assert_eq!(two(Load(16), [(v(1), 32, false), (v(2), 48, false)]), "ldp q1, q2, [x3, #0x20]");
    assert_eq!(two(Store(4), [(v(1), 0, false), (v(2), 4, false)]), "stp s1, s2, [x3]");
    assert_eq!(two(Load(4), [(x(1), 4, true), (x(2), 8, true)]), "ldr w1, [x3, #0x4]; ldr w2, [x3, #0x8]");
    assert_eq!(two(Store(4), [(x(1), 8, true), (x(2), 4, false)]), "str w1, [x3, #0x8]; str w2, [x3, #0x4]");
    assert_eq!(two(Load(8), [(x(3), 8, false), (x(2), 16, false)]), "ldr x3, [x3, #0x8]; ldr x2, [x3, #0x10]");
    assert_eq!(two(Load(8), [(x(1), 8, false), (x(1), 16, false)]), "ldr x1, [x3, #0x8]; ldr x1, [x3, #0x10]");
    assert_eq!(two(Load(8), [(x(1), 512, false), (x(2), 520, false)]), "ldr x1, [x3, #0x200]; ldr x2, [x3, #0x208]");
}

#[test]
fn a_branch_grows_just_when_it_does_not_reach() {
    type Jump = fn(&mut Assembler, Label);
    let kinds: [(Jump, usize, &str, &str); 3] = [
        (|asm, label| asm.jump_if_bit(x(1), 40, true, label), 1 << 13, "tbz x1, #0x28,", "tbnz x1, #0x28,"),
        (|asm, label| asm.jump_if_zero(W, x(1), false, label), 1 << 18, "cbnz w1,", "cbz w1,"),
        (|asm, label| asm.jump_if(Condition::Below, label), 1 << 18, "b.lo", "b.hs"),
    ];
    for (jump, reach, short, opposite) in kinds {
        let around = |before: usize, after: usize| {
            let mut code = assemble(|asm| {
                let label = asm.label();
                asm.bind(label);
                (0..before).for_each(|_| asm.word(NOP));
                jump(asm, label);
                (0..after).for_each(|_| asm.word(NOP));
                (after > 0).then(|| asm.bind(label));
            });
            code.bytes.drain(..4 * before);
            code.instruction_bytes -= 4 * (before + after) as u32;
            decode(&code).iter().map(ToString::to_string).collect::<Vec<_>>().join("; ")
        };
        assert_eq!(around(0, reach - 2), format!("{short} $+{:#x}", 4 * reach - 4));
        assert_eq!(around(0, reach - 1), format!("{opposite} $+0x8; b $+{:#x}", 4 * reach));
        assert_eq!(around(reach, 0), format!("{short} $-{:#x}", 4 * reach));
        assert_eq!(around(reach + 1, 0), format!("{opposite} $+0x8; b $-{:#x}", 4 * reach + 8));
    }
}

#[test]
fn the_pool_is_found_from_any_distance() {
    const BITS: u64 = 0x1234_5678_9abc_def1;
    for between in [0, (1 << 18) - 4, 1 << 18, 4_500_000] {
        let mut code = assemble(|asm| {
            let end = asm.label();
            asm.mov_immediate(x(1), BITS);
            asm.table(x(2), vec![end]);
            (0..between).for_each(|_| asm.word(NOP));
            asm.bind(end);
        });
        let end = code.instruction_bytes;
        code.instruction_bytes -= 4 * between;
        let [_, constant, table, ..] = run(&code, &decode(&code), [0; 32]).0;
        let entry = i32::from_le_bytes(*code.bytes[table as usize..].first_chunk().unwrap());
        assert_eq!((constant, table.wrapping_add_signed(entry.into())), (BITS, end.into()), "{between}");
    }
}
