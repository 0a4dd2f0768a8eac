//! Random functions against the disassembler: any operands, among jumps, padding, calls and the pool. `SEEDS=A..B` tries
//! others than the usual.

#[allow(dead_code)]
#[path = "../../../../../tests/passes/random.rs"]
mod random;

use fastrand::Rng;
use iced_x86::{OpKind, Register};

use self::random::Choices;
use super::*;

/// An operand, as the disassembler should find it.
#[derive(Clone, Copy, Debug)]
enum Operand {
    Place(Rm, Size),
    /// Compared in as many bits as the size has.
    Number(i64, Size),
    Target(Label),
    /// A call's, which the runtime fills in.
    Unlinked,
}
use Operand::{Number, Place};

fn register(random: &mut Rng, set: RegSet) -> Reg {
    random.pick(&set.collect::<Vec<_>>())
}

/// One of `registers`, an address, or a constant whose first word is its offset in the pool.
fn operand(random: &mut Rng, asm: &mut Assembler, registers: RegSet) -> Rm {
    match random.usize(..8) {
        0 | 1 => register(random, registers).into(),
        2 => asm.constant(asm.pool.len() as u128),
        _ => {
            let base = (random.usize(..8) > 0).then(|| register(random, integers() | RSP));
            let index = (random.usize(..2) > 0).then(|| register(random, integers()));
            let scale = index.map_or(0, |_| random.usize(..4) as u8);
            Rm::Memory(Memory { base, index, scale, displacement: random.integer() as i32, is_nearby: false })
        }
    }
}

/// Adds one instruction, and gives its name and operands.
fn instruction(random: &mut Rng, asm: &mut Assembler, labels: &[Label]) -> (String, Vec<Operand>) {
    let (any, full) = (random.pick(&INTEGER_SIZES), random.pick(&FULL_SIZES));
    let ([a, b], [x, y]) =
        ([(); 2].map(|()| register(random, integers())), [(); 2].map(|()| register(random, floats())));
    let (rm, xm) = (operand(random, asm, integers()), operand(random, asm, floats()));
    let (bits, byte, label) = (random.integer(), random.usize(..256) as u8, random.pick(labels));
    let (number, condition) = (bits as i32, random.usize(..16));
    let (precision, suffix) = random.pick(&PRECISIONS);
    let alu =
        random.pick(&[AluOp::Add, AluOp::Or, AluOp::Adc, AluOp::Sbb, AluOp::And, AluOp::Sub, AluOp::Xor, AluOp::Cmp]);
    let shift = random.pick(&[ShiftOp::Shl, ShiftOp::Shr, ShiftOp::Sar]);
    let count = random.pick(&[CountOp::Popcnt, CountOp::Tzcnt, CountOp::Lzcnt]);
    let float = random.pick(&[FloatOp::Sqrt, FloatOp::Add, FloatOp::Mul, FloatOp::Sub, FloatOp::Min, FloatOp::Div]);
    let (lowest, single) =
        (random.pick(&[BitOp::Blsr, BitOp::Blsmsk, BitOp::Blsi]), random.pick(&[BitOp::Bts, BitOp::Btr, BitOp::Btc]));
    let (narrow, vector) = (random.pick(&[Size::Byte, Size::Word]), random.pick(&[Size::Vector, Size::Long]));
    let sized = |packed: packed::Packed| if vector == Size::Long { packed.long() } else { packed };
    let (immediate, byte_operand) = (|size| Number(number.into(), size), Number(byte.into(), Size::Byte));
    let (r, dword) = (|register: Reg, size| Place(register.into(), size), Size::Dword);
    let holding_bits = if bits >> 32 == 0 { dword } else { Size::Qword };
    let xmm = |register: Reg| r(register, Size::Vector);
    let when = |stem: &str| format!("{stem}{}", CONDITIONS[condition]);

    macro_rules! one_of {
        ($($encode:expr => $name:expr, [$($operand:expr),*];)*) => {{
            let mut choice = random.usize(..[$(stringify!($name)),*].len());
            $(
                if choice == 0 {
                    $encode;
                    return ($name.to_string(), vec![$($operand),*]);
                }
                choice -= 1;
            )*
            unreachable!("{choice}")
        }};
    }
    one_of! {
        asm.mov(full, a, rm) => "mov", [r(a, full), Place(rm, full)];
        asm.mov(narrow, a, rm) => "movzx", [r(a, dword), Place(rm, narrow)];
        asm.load(Extension::Sign(narrow, full), a, rm) => "movsx", [r(a, full), Place(rm, narrow)];
        asm.store(any, rm, a) => "mov", [Place(rm, any), r(a, any)];
        asm.store_immediate(any, rm, number) => "mov", [Place(rm, any), immediate(any)];
        asm.mov_immediate(a, bits) => "mov", [r(a, holding_bits), Number(bits as i64, holding_bits)];
        asm.move_if(Condition::ALL[condition], full, a, rm) => when("cmov"), [r(a, full), Place(rm, full)];
        asm.set_if(Condition::ALL[condition], a) => when("set"), [r(a, Size::Byte)];
        asm.alu(alu, any, a, rm) => mnemonic(alu), [r(a, any), Place(rm, any)];
        asm.alu_into(alu, any, rm, a) => mnemonic(alu), [Place(rm, any), r(a, any)];
        asm.alu_immediate(alu, any, rm, number) => mnemonic(alu), [Place(rm, any), immediate(any)];
        asm.test_immediate(any, rm, number) => "test", [Place(rm, any), immediate(any)];
        asm.multiply_immediate(full, a, rm, number) => "imul", [r(a, full), Place(rm, full), immediate(full)];
        asm.divide(true, full, rm) => "idiv", [Place(rm, full)];
        asm.shift(shift, full, a, Some(byte)) => mnemonic(shift), [r(a, full), byte_operand];
        asm.shift_by(shift, full, a, rm, b) => mnemonic(shift) + "x", [r(a, full), Place(rm, full), r(b, full)];
        asm.rotate_right(full, a, rm, byte) => "rorx", [r(a, full), Place(rm, full), byte_operand];
        asm.and_not(full, a, b, rm) => "andn", [r(a, full), r(b, full), Place(rm, full)];
        asm.count(count, full, a, rm) => mnemonic(count), [r(a, full), Place(rm, full)];
        asm.bits(lowest, full, a, rm, None) => mnemonic(lowest), [r(a, full), Place(rm, full)];
        asm.bits(single, full, a, a.into(), Some(b)) => mnemonic(single), [r(a, full), r(b, full)];
        asm.bits(BitOp::Bzhi, full, a, rm, Some(b)) => "bzhi", [r(a, full), Place(rm, full), r(b, full)];
        asm.float(float, precision, x, y, xm) => format!("v{}{suffix}", mnemonic(float)), [xmm(x), xmm(y), Place(xm, precision.size())];
        asm.order(precision, x, xm) => format!("vucomi{suffix}"), [xmm(x), Place(xm, precision.size())];
        asm.integer_to_float(precision, full, x, rm) => format!("vcvtsi2{suffix}"), [xmm(x), xmm(x), Place(rm, full)];
        asm.packed(sized(packed::PMULLD), x, Some(y), xm, None) => "vpmulld", [r(x, vector), r(y, vector), Place(xm, vector)];
        asm.packed(sized(packed::PSHUFD), x, None, xm, Some(byte)) => "vpshufd", [r(x, vector), Place(xm, vector), byte_operand];
        asm.packed(packed::PINSRQ, x, Some(y), rm, Some(byte)) => "vpinsrq", [xmm(x), xmm(y), Place(rm, Size::Qword), byte_operand];
        asm.call_through(rm, None) => "call", [Place(rm, Size::Qword)];
        asm.call_function(1, None) => "call", [Operand::Unlinked];
        asm.jump(label) => "jmp", [Operand::Target(label)];
        asm.jump_if(Condition::ALL[condition], label) => when("j"), [Operand::Target(label)];
    }
}

/// `places` has the address of each label.
fn is_as_meant(
    found: &Instruction,
    position: u32,
    meant: Operand,
    code: &NativeCode,
    places: &HashMap<Label, u64>,
) -> bool {
    let is = |found: Register, meant: Option<Reg>, size| {
        let name = meant.map_or("none".into(), |register| register_name(register, size));
        // The disassembler's own name for `r8b` is `r8l`.
        mnemonic(found) == name.strip_suffix('b').map_or(name.clone(), |stem| format!("{stem}l"))
    };
    let is_memory =
        |size: Size| found.op_kind(position) == OpKind::Memory && found.memory_size().size() as u32 == size.bytes();
    match meant {
        Place(Rm::Reg(register), size) => is(found.op_register(position), Some(register), size),
        Place(Rm::Memory(Memory { base, index, scale, displacement, .. }), size) => {
            is_memory(size)
                && is(found.memory_base(), base, Size::Qword)
                && is(found.memory_index(), index, Size::Qword)
                && (found.memory_index_scale(), found.memory_displacement64() as i64)
                    == (1 << scale, displacement.into())
        }
        Place(Rm::Pool(offset), size) => {
            is_memory(size) && code.bytes[found.ip_rel_memory_address() as usize..][..4] == offset.to_le_bytes()
        }
        Number(number, size) => (found.immediate(position) ^ number as u64) & size.mask() == 0,
        Operand::Target(label) => found.near_branch_target() == places[&label],
        Operand::Unlinked => code.relocations.iter().any(|relocation| relocation.at + 4 == found.next_ip32()),
    }
}

#[test]
fn a_random_function_reads_back_as_it_was_meant() {
    let seeds = std::env::var("SEEDS").unwrap_or("0..300".into());
    let (first, end) = seeds.split_once("..").expect("SEEDS is a range");
    for seed in first.parse().unwrap()..end.parse().unwrap() {
        let (mut random, mut asm) = (Rng::with_seed(seed), Assembler::default());
        let length = 1 + random.usize(..120);
        let labels: Vec<_> = (0..8).map(|_| asm.label()).collect();
        let positions: Vec<_> = labels.iter().map(|&label| (label, random.usize(..length))).collect();
        let mut meant = Vec::new();
        for position in 0..length {
            if random.usize(..16) == 0 {
                asm.align(random.pick(&[16, 32, 64]));
            }
            positions.iter().filter(|&&(_, own)| own == position).for_each(|&(label, _)| asm.bind(label));
            meant.push(instruction(&mut random, &mut asm, &labels));
        }
        let code = asm.finish();
        let mut listing = decode(&code);
        assert_eq!(listing.len(), code.instructions as usize, "seed {seed}");
        listing.retain(|found| found.mnemonic() != Mnemonic::Nop);
        assert_eq!(listing.len(), length, "seed {seed}");

        let places = positions.iter().map(|&(label, position)| (label, listing[position].ip())).collect();
        for (found, (name, operands)) in listing.iter().zip(&meant) {
            let agrees = (mnemonic(found.mnemonic()), found.op_count() as usize) == (name.clone(), operands.len())
                && (0..)
                    .zip(operands)
                    .all(|(position, &operand)| is_as_meant(found, position, operand, &code, &places));
            assert!(agrees, "seed {seed}: {name} {operands:?} became {found}");
        }
        // Each access to linear memory must be known to the signal handler, and nothing else.
        let accesses = listing.iter().filter(|found| found.memory_base() == Register::R14).map(Instruction::ip32);
        assert!(accesses.eq(code.traps.iter().map(|trap| trap.pc)), "seed {seed}");
    }
}

#[test]
fn each_vector_opcode_has_its_name() {
    for &(name, packed) in packed::ALL {
        // Whether it has a second source, an immediate or a long form is for its users to know.
        let decoded = [packed, packed.long()].map(|packed| {
            let mut asm = Assembler::default();
            asm.packed(packed, xmm(2), None, xmm(1).into(), Some(0));
            mnemonic(decode(&asm.finish())[0].mnemonic())
        });
        // With the digit 2, a shift is a logical one to the right.
        assert!(
            decoded.contains(&format!("v{}", name.to_lowercase().replace("shift", "psrl"))),
            "{name} is {decoded:?}"
        );
    }
}
