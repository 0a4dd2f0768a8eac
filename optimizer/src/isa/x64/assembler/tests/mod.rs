//! The encoder against a disassembler: every form, with every register and every kind of address.

mod fuzzing;

use iced_x86::{Decoder, DecoderOptions, Formatter, Instruction, IntelFormatter, MemorySizeOptions, Mnemonic};

use super::*;
use crate::isa::x64::register::{
    CONTEXT, Encoded, MEMORY, PROCESSOR, R8, R9, R12, R13, RAX, RBP, RSI, RSP, SCRATCH, SLOT_SCRATCH, xmm,
};
use crate::processor::{Reg, RegSet};

const INTEGER_SIZES: [Size; 4] = [Size::Byte, Size::Word, Size::Dword, Size::Qword];
const FULL_SIZES: [Size; 2] = [Size::Dword, Size::Qword];
const PRECISIONS: [(Precision, &str); 2] = [(Precision::Single, "ss"), (Precision::Double, "sd")];
const CONDITIONS: [&str; 16] = ["o", "no", "b", "ae", "e", "ne", "be", "a", "s", "ns", "p", "np", "l", "ge", "le", "g"];

fn decode(code: &NativeCode) -> Vec<Instruction> {
    Decoder::new(64, &code.bytes[..code.instruction_bytes as usize], DecoderOptions::NONE).into_iter().collect()
}

#[track_caller]
fn expect(text: &str, encode: impl FnOnce(&mut Assembler)) {
    let mut asm = Assembler::default();
    encode(&mut asm);
    let code = asm.finish();
    let mut formatter = IntelFormatter::new();
    formatter.options_mut().set_number_base(iced_x86::NumberBase::Decimal);
    formatter.options_mut().set_signed_immediate_operands(true);
    formatter.options_mut().set_memory_size_options(MemorySizeOptions::Always);
    let mut lines = Vec::new();
    for instruction in decode(&code) {
        lines.push(String::new());
        formatter.format(&instruction, lines.last_mut().unwrap());
    }
    assert_eq!(lines.join("; "), text, "encoded as {:02x?}", code.bytes);
    assert_eq!(code.instructions as usize, lines.len());
}

fn spelled(register: Reg) -> String {
    match register.index() {
        index @ 0..8 => ["rax", "rcx", "rdx", "rbx", "rsp", "rbp", "rsi", "rdi"][index].into(),
        index @ 8..16 => format!("r{index}"),
        _ => format!("xmm{}", register.number()),
    }
}

fn integers() -> RegSet {
    PROCESSOR.integers | RBP | MEMORY | CONTEXT
}

fn floats() -> RegSet {
    PROCESSOR.floats | SLOT_SCRATCH | SCRATCH
}

/// Every kind of address, and these registers.
fn operands(registers: RegSet) -> Vec<Rm> {
    let mut all: Vec<Rm> = registers.map(Rm::Reg).collect();
    for base in integers() | RSP {
        all.extend([0, -128, 128].map(|displacement| Rm::at(base, displacement)));
        all.push(Rm::indexed(base, R12, 0, 0));
    }
    for (index, scale) in integers().zip((1..4).cycle()) {
        all.push(Rm::indexed(MEMORY, index, scale, i32::MAX));
        all.push(Rm::Memory(Memory { base: None, index: Some(index), scale, displacement: 8, is_nearby: false }));
    }
    all
}

fn pairs(registers: RegSet, others: RegSet) -> impl Iterator<Item = (Reg, Rm)> {
    registers.flat_map(move |register| operands(others).into_iter().map(move |rm| (register, rm)))
}

fn show(rm: impl Into<Rm>, size: Size) -> String {
    let Memory { base, index, scale, displacement, .. } = match rm.into() {
        Rm::Reg(register) => return register_name(register, size),
        Rm::Memory(memory) => memory,
        Rm::Pool(_) => unreachable!(),
    };
    let index =
        index.map(
            |index| if scale == 0 { spelled(index) } else { format!("{index}*{}", 1 << scale, index = spelled(index)) },
        );
    let terms: Vec<String> = base.map(spelled).into_iter().chain(index).collect();
    let displacement = if displacement == 0 { String::new() } else { format!("{displacement:+}") };
    let width = ["byte", "word", "dword", "qword", "xmmword", "ymmword"][size.bytes().ilog2() as usize];
    format!("{width} ptr [{}{displacement}]", terms.join("+"))
}

fn register_name(register: Reg, size: Size) -> String {
    let full = spelled(register);
    match (size, register.number() >= 8) {
        (Size::Long, _) => full.replace('x', "y"),
        _ if register.is_xmm() => full,
        (Size::Qword | Size::Vector, _) => full,
        (Size::Dword, true) => full + "d",
        (Size::Word, true) => full + "w",
        (Size::Byte, true) => full + "b",
        (Size::Dword, false) => full.replace('r', "e"),
        (Size::Word, false) => full[1..].to_owned(),
        (Size::Byte, false) => full[1..].replace('x', "") + "l",
    }
}

fn mnemonic(op: impl std::fmt::Debug) -> String {
    format!("{op:?}").to_lowercase()
}

#[test]
fn integer_moves() {
    for (register, rm) in pairs(integers(), integers()) {
        for size in INTEGER_SIZES {
            let (narrow, other) = (show(register, size), show(rm, size));
            let (name, wide) = if size < Size::Dword { ("movzx", Size::Dword) } else { ("mov", size) };
            expect(&format!("{name} {},{other}", show(register, wide)), |asm| asm.mov(size, register, rm));
            expect(&format!("mov {other},{narrow}"), |asm| asm.store(size, rm, register));
            expect(&format!("mov {other},-7"), |asm| asm.store_immediate(size, rm, -7));
            for wide in FULL_SIZES.into_iter().filter(|&wide| wide > size) {
                let name = if size == Size::Dword { "movsxd" } else { "movsx" };
                let text = format!("{name} {},{other}", show(register, wide));
                expect(&text, |asm| asm.load(Extension::Sign(size, wide), register, rm));
            }
        }
    }
    for register in integers() {
        let (narrow, wide) = (show(register, Size::Dword), show(register, Size::Qword));
        expect(&format!("mov {narrow},-1"), |asm| asm.mov_immediate(register, u32::MAX.into()));
        expect(&format!("mov {wide},-1"), |asm| asm.mov_immediate(register, u64::MAX));
        expect(&format!("mov {wide},4294967296"), |asm| asm.mov_immediate(register, 1 << 32));
        expect(&format!("xchg {wide},r9"), |asm| asm.exchange(register, R9));
        expect(&format!("lea {narrow},[r13+rsi*4-1]"), |asm| {
            asm.lea(Size::Dword, register, Rm::indexed(R13, RSI, 2, -1));
        });
        for (condition, name) in Condition::ALL.into_iter().zip(CONDITIONS) {
            expect(&format!("set{name} {}", show(register, Size::Byte)), |asm| asm.set_if(condition, register));
            expect(&format!("cmov{name} {wide},r8"), |asm| asm.move_if(condition, Size::Qword, register, R8.into()));
        }
    }
}

#[test]
fn locked_instructions() {
    for (register, rm) in pairs(integers(), RegSet::EMPTY) {
        for size in INTEGER_SIZES {
            let operands = format!("{},{}", show(rm, size), show(register, size));
            expect(&format!("lock and {operands}"), |asm| asm.locked_alu(AluOp::And, size, rm, register));
            for (name, kind) in
                [("xchg", Exchange::Plain), ("lock xadd", Exchange::Adding), ("lock cmpxchg", Exchange::Comparing)]
            {
                expect(&format!("{name} {operands}"), |asm| asm.locked_exchange(kind, size, rm, register));
            }
        }
    }
    expect("mfence", Assembler::fence);
}

#[test]
fn integer_arithmetic() {
    for (register, rm) in pairs(integers(), integers()) {
        for size in INTEGER_SIZES {
            let (own, other) = (show(register, size), show(rm, size));
            for op in [AluOp::Add, AluOp::Or, AluOp::Adc, AluOp::Sbb, AluOp::And, AluOp::Sub, AluOp::Xor, AluOp::Cmp] {
                expect(&format!("{} {own},{other}", mnemonic(op)), |asm| asm.alu(op, size, register, rm));
                expect(&format!("{} {other},{own}", mnemonic(op)), |asm| asm.alu_into(op, size, rm, register));
                let value = if size > Size::Byte && register.number() > 7 { 128 } else { -128 };
                expect(&format!("{} {other},{value}", mnemonic(op)), |asm| asm.alu_immediate(op, size, rm, value));
            }
            expect(&format!("test {other},{own}"), |asm| asm.test(size, rm, register));
            expect(&format!("test {other},5"), |asm| asm.test_immediate(size, rm, 5));
        }
        for size in FULL_SIZES {
            let (own, other) = (show(register, size), show(rm, size));
            expect(&format!("imul {own},{other}"), |asm| asm.multiply(size, register, rm));
            for factor in [-3, 1000] {
                let text =
                    if own == other { format!("imul {own},{factor}") } else { format!("imul {own},{other},{factor}") };
                expect(&text, |asm| asm.multiply_immediate(size, register, rm, factor));
            }
            expect(&format!("div {other}"), |asm| asm.divide(false, size, rm));
            expect(&format!("idiv {other}"), |asm| asm.divide(true, size, rm));
            expect(&format!("neg {own}"), |asm| asm.negate(size, register));
            for op in [CountOp::Popcnt, CountOp::Tzcnt, CountOp::Lzcnt] {
                expect(&format!("{} {own},{other}", mnemonic(op)), |asm| asm.count(op, size, register, rm));
            }
        }
        expect(&format!("mul {}", show(rm, Size::Qword)), |asm| asm.multiply_wide(false, rm));
        expect(&format!("imul {}", show(rm, Size::Qword)), |asm| asm.multiply_wide(true, rm));
    }
    expect("cdq; cqo", |asm| FULL_SIZES.into_iter().for_each(|size| asm.extend_dividend(size)));
}

#[test]
fn shifts() {
    for ((register, rm), third) in pairs(integers(), integers()).zip(integers().cycle()) {
        for size in FULL_SIZES {
            let (own, other, last) = (show(register, size), show(rm, size), show(third, size));
            for op in [ShiftOp::Shl, ShiftOp::Shr, ShiftOp::Sar] {
                let text = format!("{}x {own},{other},{last}", mnemonic(op));
                expect(&text, |asm| asm.shift_by(op, size, register, rm, third));
            }
            for op in [ShiftOp::Shl, ShiftOp::Shr, ShiftOp::Sar, ShiftOp::Rol, ShiftOp::Ror] {
                for (count, text) in [(None, "cl"), (Some(1), "1"), (Some(31), "31")] {
                    expect(&format!("{} {own},{text}", mnemonic(op)), |asm| asm.shift(op, size, register, count));
                }
            }
            expect(&format!("rorx {own},{other},9"), |asm| asm.rotate_right(size, register, rm, 9));
            expect(&format!("andn {own},{last},{other}"), |asm| asm.and_not(size, register, third, rm));
        }
    }
}

#[test]
fn floats_and_conversions() {
    for ((xmm, rm), left) in pairs(floats(), floats()).zip(floats().cycle()) {
        for (precision, suffix) in PRECISIONS {
            let (size, other) = (precision.size(), show(rm, precision.size()));
            use FloatOp::*;
            for op in [Sqrt, Add, Mul, Sub, Min, Div, Max, Convert] {
                let converted = if precision == Precision::Single { "cvtss2sd" } else { "cvtsd2ss" };
                let name = if op == Convert { converted.to_owned() } else { mnemonic(op) + suffix };
                expect(&format!("v{name} {xmm},{left},{other}", xmm = spelled(xmm), left = spelled(left)), |asm| {
                    asm.float(op, precision, xmm, left, rm)
                });
            }
            expect(&format!("vucomi{suffix} {xmm},{other}", xmm = spelled(xmm)), |asm| asm.order(precision, xmm, rm));
            expect(&format!("vcmpeq{suffix} {xmm},{left},{other}", xmm = spelled(xmm), left = spelled(left)), |asm| {
                asm.mask_if_equal(precision, xmm, left, rm)
            });
            let text = format!("vround{suffix} {xmm},{left},{left},10", xmm = spelled(xmm), left = spelled(left));
            expect(&text, |asm| asm.round(Rounding::Up, precision, xmm, left));
            if let Rm::Memory(_) = rm {
                expect(&format!("vmov{suffix} {xmm},{other}", xmm = spelled(xmm)), |asm| asm.mov(size, xmm, rm));
                expect(&format!("vmov{suffix} {other},{xmm}", xmm = spelled(xmm)), |asm| asm.store(size, rm, xmm));
            }
        }
        let whole = show(rm, Size::Vector);
        for op in [BitwiseOp::And, BitwiseOp::Or, BitwiseOp::Xor] {
            expect(
                &format!("v{}ps {xmm},{left},{whole}", mnemonic(op), xmm = spelled(xmm), left = spelled(left)),
                |asm| asm.bitwise(op, xmm, left, rm),
            );
        }
        let name = if let Rm::Memory(_) = rm { "vmovups" } else { "vmovaps" };
        expect(&format!("{name} {xmm},{whole}", xmm = spelled(xmm)), |asm| asm.mov(Size::Vector, xmm, rm));
        if let Rm::Memory(_) = rm {
            expect(&format!("vmovups {whole},{xmm}", xmm = spelled(xmm)), |asm| asm.store(Size::Vector, rm, xmm));
        }
    }
    for (xmm, register) in floats().flat_map(|xmm| integers().map(move |register| (xmm, register))) {
        for (size, name) in [(Size::Dword, "vmovd"), (Size::Qword, "vmovq")] {
            let integer = show(register, size);
            expect(&format!("{name} {xmm},{integer}", xmm = spelled(xmm)), |asm| asm.mov(size, xmm, register));
            expect(&format!("{name} {integer},{xmm}", xmm = spelled(xmm)), |asm| asm.mov(size, register, xmm));
            for (precision, suffix) in PRECISIONS {
                let text = format!("vcvtsi2{suffix} {xmm},{xmm},{integer}", xmm = spelled(xmm));
                expect(&text, |asm| asm.integer_to_float(precision, size, xmm, register.into()));
                expect(&format!("vcvtt{suffix}2si {integer},{xmm}", xmm = spelled(xmm)), |asm| {
                    asm.truncate(precision, size, register, xmm)
                });
            }
        }
    }
}

#[test]
fn frames_and_calls() {
    expect("push rbp; mov rbp,rsp; leave; pop rbp; ret; ud2", |asm| {
        asm.enter();
        asm.leave(true);
        asm.leave(false);
        asm.ret();
        asm.trap(TrapCode::Unreachable);
    });
    for rm in operands(integers()) {
        expect(&format!("call {}", show(rm, Size::Qword)), |asm| asm.call_through(rm, None));
        expect(&format!("jmp {}", show(rm, Size::Qword)), |asm| asm.jump_through(rm));
    }
}

#[test]
fn jumps_are_short_just_when_they_reach() {
    for filler in 120..135 {
        let mut asm = Assembler::default();
        let (top, bottom) = (asm.label(), asm.label());
        asm.bind(top);
        asm.jump_if(Condition::Less, bottom);
        (0..filler).for_each(|_| asm.ret());
        asm.bind(bottom);
        asm.jump(top);
        let listing = decode(&asm.finish());
        let (forward, backward) = (listing[0], listing[filler + 1]);
        assert_eq!((forward.mnemonic(), forward.near_branch_target()), (Mnemonic::Jl, backward.ip()));
        assert_eq!((backward.mnemonic(), backward.near_branch_target()), (Mnemonic::Jmp, 0));
        assert_eq!((forward.len() == 2, backward.len() == 2), (filler <= 127, filler <= 124));
    }
}

#[test]
fn long_vectors() {
    use packed::*;
    for (register, rm) in pairs(floats(), floats()) {
        let (ymm, whole, half) = (show(register, Size::Long), show(rm, Size::Long), show(rm, Size::Vector));
        let long = |packed: Packed, second, immediate| {
            move |asm: &mut Assembler| asm.packed(packed.long(), register, second, rm, immediate)
        };
        expect(&format!("vpaddd {ymm},ymm9,{whole}"), long(PADDD, Some(xmm(9)), None));
        expect(&format!("vperm2i128 {ymm},ymm2,{whole},1"), long(PERM2I128, Some(xmm(2)), Some(1)));
        expect(&format!("vpermq {ymm},{whole},8"), long(PERMQ, None, Some(8)));
        expect(&format!("vinserti128 {ymm},ymm2,{half},1"), long(INSERTI128, Some(xmm(2)), Some(1)));
        expect(&format!("vextracti128 {half},{ymm},1"), long(EXTRACTI128, None, Some(1)));
        expect(&format!("vpmovsxbd {ymm},{}", show(rm, Size::Qword)), long(PMOVSXBD, None, None));
        expect(&format!("vpmovzxbq {ymm},{}", show(rm, Size::Dword)), long(PMOVZXBQ, None, None));
        let name = if let Rm::Memory(_) = rm { "vmovups" } else { "vmovaps" };
        expect(&format!("{name} {ymm},{whole}"), |asm| asm.mov(Size::Long, register, rm));
        if let Rm::Memory(_) = rm {
            expect(&format!("vmovups {whole},{ymm}"), |asm| asm.store(Size::Long, rm, register));
        }
    }
    expect("vmovq xmm1,rax", |asm| asm.packed(MOVQ.long(), xmm(1), None, RAX.into(), None));
    expect("vzeroupper", Assembler::clear_upper_halves);
}

#[test]
fn a_displacement_can_be_patched_at_once() {
    for filler in 0..32 {
        let mut asm = Assembler::default();
        (0..filler).for_each(|_| asm.ret());
        asm.call_function(1, None);
        let code = asm.finish();
        let (call, at) = (decode(&code)[filler], code.relocations[0].at);
        assert_eq!((call.mnemonic(), call.next_ip32()), (Mnemonic::Call, at + 4));
        assert_eq!(at / 16, (at + 3) / 16);
    }
}

#[test]
fn sites_and_the_pool_follow_the_gaps() {
    for filler in 0..32 {
        let mut asm = Assembler::default();
        let aligned = asm.label();
        (0..filler).for_each(|_| asm.ret());
        asm.align(32);
        asm.bind(aligned);
        let (constant, table) = (asm.constant(0x1234), asm.table(vec![aligned]));
        asm.alu_immediate(AluOp::Cmp, Size::Dword, constant, 1000);
        asm.lea(Size::Qword, RAX, table);
        asm.mov(Size::Dword, RAX, Rm::indexed(MEMORY, RAX, 0, 0));
        asm.call_function(7, Some(aligned));
        let code = asm.finish();
        let listing = decode(&code);
        let [padding @ .., compare, lea, load, call] = &listing[filler..] else { panic!("too short") };
        let word = |at: u64| u64::from_le_bytes(code.bytes[at as usize..][..8].try_into().unwrap());

        assert!(padding.iter().all(|instruction| instruction.mnemonic() == Mnemonic::Nop));
        assert_eq!(compare.ip(), filler.next_multiple_of(32) as u64);
        assert_eq!(word(compare.ip_rel_memory_address()), 0x1234);
        assert_eq!(lea.ip_rel_memory_address().wrapping_add(word(lea.ip_rel_memory_address())), compare.ip());
        assert_eq!(code.traps.iter().map(|trap| u64::from(trap.pc)).collect::<Vec<_>>(), [load.ip()]);
        assert_eq!(code.relocations, [Relocation { at: call.next_ip32() - 4, function: 7 }]);
        assert_eq!((code.calls[0].return_pc, code.calls[0].landing), (call.next_ip32(), Some(compare.ip32())));
        assert_eq!(code.instructions as usize, listing.len());
    }
}
