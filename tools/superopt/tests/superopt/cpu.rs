//! Every form of every x86-64 instruction, against the real CPU. `as` reads the instructions as they are printed.
#![cfg(all(target_os = "linux", target_arch = "x86_64"))]

use std::fmt::Write;
use std::process::Command;

use fastrand::Rng;

use superopt::domain::{Concrete, UNMAPPED};
use superopt::equivalence::Input;
use superopt::isa::x64::{ABSENT, REGISTERS, Shape, X64};
use superopt::isa::{Inst, Isa};
use superopt::machine::{Trap, UNDEFINED};
use superopt::random::Choices;

use crate::say_skipped;
use crate::semantics::random_inst;

const INSTS_PER_OPCODE: usize = 6;
const INPUTS_PER_INST: usize = 40;

/// A record holds the registers, `rflags`, a signal's number, and two words of memory. The program runs each instruction
/// on some records, and then writes them all out. While it runs on one, that is at `WORK`.
const WORDS: usize = REGISTERS + 4;
const WORK: u64 = 0x1000_0000;
const MEMORY: u64 = WORK + 8 * (REGISTERS as u64 + 2);

/// The bit in `rflags` of each flag's cell.
const FLAG_BITS: [u32; 5] = [0, 6, 7, 11, 2];

#[test]
fn the_semantics_are_those_of_the_cpu() {
    if !(is_x86_feature_detected!("bmi1") && is_x86_feature_detected!("bmi2") && is_x86_feature_detected!("lzcnt")) {
        return say_skipped("the comparison with the CPU", "it lacks BMI");
    }
    let (mut isa, random) = (X64::default(), &mut Rng::with_seed(1));
    let opcodes = (0..isa.opcodes().len()).flat_map(|opcode| [opcode; INSTS_PER_OPCODE]);
    let conditional =
        (0..isa.opcodes().len()).filter(|&it| isa.forms()[it].shapes.iter().any(|it| it.0 == Shape::Condition));
    let mut insts: Vec<Inst> = opcodes.map(|opcode| instruction(opcode, None, random)).collect();
    insts.extend(
        conditional
            .flat_map(|opcode| (0..16).map(move |code| (opcode, code)))
            .map(|(opcode, code)| instruction(opcode, Some(code), random)),
    );
    let cases: Vec<(Inst, Input)> =
        insts.iter().flat_map(|&inst| inputs(inst, random).into_iter().map(move |it| (inst, it))).collect();

    let records = execute(&insts, &cases.iter().flat_map(|(_, input)| record(input)).collect::<Vec<_>>());
    assert_eq!(records.len(), WORDS * cases.len());
    let mut traps = [0; 5];
    for ((inst, input), record) in cases.iter().zip(records.chunks(WORDS)) {
        let expected = input.run(&isa, &[*inst]);
        let context = || format!("{} from {:x?}", isa.print(&[*inst], &[]), input.state.cells);
        let trap = [(8, Trap::Division), (11, Trap::Memory)].into_iter().find(|it| it.0 == record[REGISTERS + 1]);
        assert_eq!(trap.map_or(0, |(_, trap)| trap as u64), expected.trap, "{}", context());
        traps[expected.trap as usize] += 1;
        if trap.is_none() {
            assert_eq!(record[..REGISTERS], expected.cells[..REGISTERS], "{}", context());
            for (&flag, bit) in expected.cells[REGISTERS..].iter().zip(FLAG_BITS) {
                assert!(flag == UNDEFINED || flag == record[REGISTERS] >> bit & 1, "bit {bit}: {}", context());
            }
            let bytes = record[REGISTERS + 2..].iter().flat_map(|word| word.to_le_bytes()).map(u64::from);
            assert!(
                bytes.eq((MEMORY..MEMORY + 16).map(|at| expected.byte(&Concrete(&input.memory), at))),
                "{}",
                context()
            );
        }
    }
    assert!(traps[Trap::Division as usize] > 100 && traps[Trap::Memory as usize] > 100, "{traps:?}");
    for inst in insts {
        let text = isa.print(&[inst], &[]);
        let read = isa.parse(&text).unwrap();
        assert_eq!((read[0].opcode, isa.print(&read, &[])), (inst.opcode, text));
    }
}

/// Where the fields of an instruction's memory operand start.
fn access(opcode: usize) -> Option<usize> {
    X64::default().forms()[opcode].shapes.iter().find(|(shape, _)| matches!(shape, Shape::Memory(_))).map(|&(_, at)| at)
}

fn instruction(opcode: usize, condition: Option<u64>, random: &mut Rng) -> Inst {
    let isa = X64::default();
    loop {
        // With few registers, operands are often the same.
        let mut inst = random_inst(&isa, opcode, random.pick(&[3, ABSENT + 1]), random);
        for &(shape, at) in &isa.forms()[opcode].shapes {
            match shape {
                Shape::Condition => inst.operands[at] = condition.unwrap_or(inst.operands[at]),
                Shape::Count if random.usize(..4) == 0 => inst.operands[at] = random.integer(7),
                _ => {}
            }
        }
        // An access needs a base of its own, to be aimed with.
        if access(opcode).is_none_or(|at| ![ABSENT as u64, inst.operands[at + 1]].contains(&inst.operands[at])) {
            return inst;
        }
    }
}

fn inputs(inst: Inst, random: &mut Rng) -> Vec<Input> {
    let mut inputs = Input::samples(&X64::default(), &[inst], INPUTS_PER_INST, random);
    for input in &mut inputs {
        let words = [random.integer(64), random.integer(64)];
        input.memory.bytes.extend((MEMORY..).zip(words.into_iter().flat_map(u64::to_le_bytes).map(u64::from)));
        input.memory.bytes.extend((0..8).map(|address| (address, UNMAPPED)));
        if let Some(at) = access(inst.opcode) {
            let [base, index, scale, displacement] = inst.operands[at..at + 4] else { unreachable!() };
            let target = if random.usize(..20) == 0 { 0 } else { MEMORY + random.pick(&[0, 0, 3, 8]) };
            let cells = &mut input.state.cells;
            cells[base as usize] = target.wrapping_sub(cells[index as usize] << scale).wrapping_sub(displacement);
        }
    }
    inputs
}

fn record(input: &Input) -> Vec<u64> {
    let (registers, flags) = input.state.cells.split_at(REGISTERS);
    let word = |at: u64| (0..8).map(|byte| input.memory.byte(at + byte) << (8 * byte)).sum();
    [registers, &[flags.iter().zip(FLAG_BITS).map(|(flag, bit)| flag << bit).sum(), 0, word(MEMORY), word(MEMORY + 8)]]
        .concat()
}

/// Builds and runs the program, and gives the records as it left them.
fn execute(insts: &[Inst], records: &[u64]) -> Vec<u64> {
    let (isa, directory) = (X64::default(), tempfile::tempdir().unwrap());
    let registers = || isa.cells()[..REGISTERS].iter().enumerate().map(|(number, cell)| (8 * number, &cell.name));
    let loads: String = registers().map(|(at, name)| format!("mov {name}, [work+{at}]\n")).collect();
    let stores: String = registers().map(|(at, name)| format!("mov [work+{at}], {name}\n")).collect();
    let (flags, signal, size) = (8 * REGISTERS, 8 * REGISTERS + 8, 8 * records.len());
    let mut source = format!(
        ".intel_syntax noprefix
        .bss
        work: .zero {WORDS}*8
        stack: .zero 65536
        .data
        next: .quad records
        code: .quad insts
        left: .quad {INPUTS_PER_INST}
        alternate: .quad stack, 0, 65536
        action: .quad handler, 0x4c000000, handler, 0  # SA_NODEFER, SA_ONSTACK, SA_RESTORER
        records: .incbin \"records\"
        end:
        .text
        .globl _start
        _start: mov eax, 131; lea rdi, [alternate]; xor esi, esi; syscall  # sigaltstack
        lea rsi, [action]; xor edx, edx; mov r10d, 8
        mov eax, 13; mov edi, 8; syscall; mov eax, 13; mov edi, 11; syscall  # rt_sigaction
        again: mov rsi, [next]; lea rdi, [work]; mov ecx, {WORDS}; rep movsq
        lea rsp, [work+{flags}]; popfq
        {loads}
        jmp qword ptr [code]
        handler: mov [work+{signal}], rdi; jmp save
        done: {stores}
        lea rsp, [work+{signal}]; pushfq
        save: lea rsi, [work]; mov rdi, [next]; mov ecx, {WORDS}; rep movsq; mov [next], rdi
        dec qword ptr [left]; jnz again
        mov qword ptr [left], {INPUTS_PER_INST}; add qword ptr [code], 32; cmp rdi, offset end; jb again
        mov eax, 1; mov edi, 1; lea rsi, [records]; mov edx, {size}; syscall  # write
        mov eax, 60; xor edi, edi; syscall  # exit
        .balign 32
        insts:\n"
    );
    for inst in insts {
        let _ = writeln!(source, "{}jmp done\n.balign 32", isa.print(&[*inst], &[]));
    }
    std::fs::write(directory.path().join("cpu.s"), source).unwrap();
    std::fs::write(
        directory.path().join("records"),
        Vec::from_iter(records.iter().flat_map(|word| word.to_le_bytes())),
    )
    .unwrap();
    let bss = format!("-Wl,-Tbss={WORK:#x}");
    let build = Command::new("cc")
        .args(["-nostdlib", "-static", &bss, "cpu.s", "-o", "cpu"])
        .current_dir(&directory)
        .output()
        .unwrap();
    assert!(build.status.success(), "{}", String::from_utf8_lossy(&build.stderr));
    let output = Command::new(directory.path().join("cpu")).output().unwrap();
    assert!(output.status.success(), "{:?}", output.status);
    output.stdout.as_chunks().0.iter().copied().map(u64::from_le_bytes).collect()
}
