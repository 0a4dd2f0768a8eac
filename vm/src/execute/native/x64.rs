//! The assembly between Rust and native code on x86-64.
//!
//! Every stub that calls anything keeps a frame pointer, so that the walker in [`super::frames`] gets from any frame to
//! the one that entered native code. Rust preserves `rbx` and `r12` to `r15`; `r11` is saved here.
//!
//! Code that counts fuel has it in `r13`. The store has it whenever Rust may read or change it, and while frames are unwound.

use std::arch::global_asm;
use std::mem::offset_of;

use patchpoint_optimizer::bytecode::COUNTED_TARGETS;
pub(super) use patchpoint_optimizer::isa::x64::{FLOAT_ARGUMENTS, INTEGER_ARGUMENTS, processor};

use super::adapters::{self, Registers, Verdict};
use super::frames::Frame;
use super::stubs::{place, symbol};
use super::{baseline, exits, unwind};
use crate::code::{Function, THUNK};
use crate::runtime::{Context, FunctionReference};
use crate::types::Descriptor;

/// What a stub that calls out pushes after the frame pointer, by register number: the callee-saves and the instance, and
/// then all the others if it [must keep them](crate::runtime::NativeFrames::has_all_registers).
pub(super) const PUSHED: [usize; 13] = [11, 3, 12, 13, 15, 0, 1, 2, 6, 7, 8, 9, 10];
pub(super) const ALWAYS_PUSHED: usize = 5;

/// How many registers there are, and how many of them are general.
pub(super) const REGISTERS: usize = 32;
pub(super) const GENERAL_REGISTERS: usize = 16;

pub(super) fn thunk(index: u32) -> [u8; THUNK] {
    let functions = offset_of!(Context, functions) as u32;
    let function = index * size_of::<Function>() as u32;
    let parts: [&[u8]; 6] = [
        &[0xe9, 0, 0, 0, 0], // jmp to the next instruction, until it is patched
        &[0x49, 0x8b, 0x87], // mov rax, [r15 + functions]
        &functions.to_le_bytes(),
        &[0x48, 0x05], // add rax, function
        &function.to_le_bytes(),
        &[0xff, 0x20], // jmp [rax]
    ];
    let (mut thunk, code) = ([0; THUNK], parts.concat());
    thunk[..code.len()].copy_from_slice(&code);
    thunk
}

/// The description of the exit whose call returns to `pc`.
///
/// # Safety
/// There must be such a call.
pub(super) unsafe fn exit_description(pc: *const u8) -> *const u8 {
    /// The size of the `lea` that follows the call. It ends in the distance to the description.
    const LEA: usize = 7;
    // SAFETY: the back end has put the `lea` there.
    unsafe { pc.add(LEA).offset(pc.add(LEA).cast::<i32>().sub(1).read_unaligned() as isize) }
}

/// The return address, if a function has yet to make its frame or has just dropped it. `read` reads the stack.
#[cfg(feature = "inspect")]
pub(super) fn frameless(thread: &crate::sys::Interrupted, read: impl Fn(usize) -> Option<usize>) -> Option<usize> {
    const PUSH_RBP: u8 = 0x55;
    const RET: u8 = 0xc3;
    // SAFETY: the thread is about to run this byte, and a function starts at a multiple of its alignment.
    let byte = |pc: usize| unsafe { std::ptr::with_exposed_provenance::<u8>(pc).read_volatile() };
    match thread.pc % crate::code::FUNCTION_ALIGNMENT {
        _ if matches!(byte(thread.pc), PUSH_RBP | RET) => read(thread.stack_pointer),
        1 if byte(thread.pc - 1) == PUSH_RBP => read(thread.stack_pointer + size_of::<usize>()),
        _ => None,
    }
}

macro_rules! load_arguments {
    ($registers:literal) => {
        concat!(
            ".irp n, 0, 1, 2, 3, 4, 5, 6, 7\n vmovq xmm\\n, qword ptr [",
            $registers,
            " + 48 + 8 * \\n]\n .endr\n",
            "mov rdi, [",
            $registers,
            "]\n mov rsi, [",
            $registers,
            " + 8]\n mov rdx, [",
            $registers,
            " + 16]\n",
            "mov rcx, [",
            $registers,
            " + 24]\n mov r8, [",
            $registers,
            " + 32]\n mov r9, [",
            $registers,
            " + 40]\n",
        )
    };
}

/// Saves the argument registers in a [`Registers`] at `rsp`.
macro_rules! save_arguments {
    () => {
        "mov [rsp], rdi; mov [rsp + 8], rsi; mov [rsp + 16], rdx; mov [rsp + 24], rcx; mov [rsp + 32], r8; mov [rsp + 40], r9
        .irp n, 0, 1, 2, 3, 4, 5, 6, 7\n vmovq qword ptr [rsp + 48 + 8 * \\n], xmm\\n\n .endr"
    };
}

/// Starts the frame of a stub that may lead to a collection, with what [`super::roots`] expects there.
macro_rules! push_exit {
    () => {
        "push rbp; mov rbp, rsp; push r11; push rbx; push r12; push r13; push r15"
    };
}

/// Moves the fuel to the store or from there, if any is counted. It changes the flags and the register that it is given.
macro_rules! move_fuel {
    (to_store, $scratch:literal) => {
        move_fuel!($scratch, concat!("[", $scratch, "], r13"))
    };
    (from_store, $scratch:literal) => {
        move_fuel!($scratch, concat!("r13, [", $scratch, "]"))
    };
    ($scratch:literal, $operands:expr) => {
        concat!(
            "mov ",
            $scratch,
            ", [r15 + {fuel}]; test ",
            $scratch,
            ", ",
            $scratch,
            "; jz 9f; mov ",
            $operands,
            "; 9:"
        )
    };
}

const _: () = assert!(offset_of!(Registers, integers) == 0 && offset_of!(Registers, floats) == 48);

/// Calls the adapter in `r10` with the arguments in a [`Registers`], the context and `rax`, and does as its verdict says.
macro_rules! call_out {
    ($adapter:literal) => {
        concat!("lea r10, [rip + ", $adapter, "]\n jmp .Lcall_out")
    };
}

/// Fails unless `rax` is a reference of the type in `r10d`, or of a subtype.
macro_rules! check_type {
    () => {
        "test rax, rax
        jz .Lwrong_reference
        shl r10d, 3
        add r10, [r15 + {descriptors}]
        mov r10, [r10]
        push rcx; mov rcx, [rax]
        4: cmp rcx, r10; je 5f
        mov rcx, [rcx + {supertype}]; test rcx, rcx; jnz 4b
        pop rcx; jmp .Lwrong_reference
        5: pop rcx"
    };
}

global_asm!(
    ".pushsection .text.patchpoint_stubs, \"ax\", @progbits",
    ".p2align 4",
    place!(start),
    place!(enter),
    "push rbp; mov rbp, rsp",
    "push rbx; push r12; push r13; push r14; push r15; push rdi",
    "mov r15, rsi; mov r14, [r15 + {memory}]; mov rax, rdx; mov r10, rdi",
    move_fuel!(from_store, "r11"),
    load_arguments!("r10"),
    "call rax",
    place!(entered),
    move_fuel!(to_store, "rdi"),
    "mov rdi, [rbp - 48]; mov [rdi], rax; vmovq qword ptr [rdi + 48], xmm0",
    "mov eax, 1; jmp 2f",
    place!(unwound),
    "xor eax, eax",
    "2: lea rsp, [rbp - 40]",
    "pop r15; pop r14; pop r13; pop r12; pop rbx; pop rbp; ret",
    //
    place!(check_reference),
    check_type!(),
    "ret",
    ".Lwrong_reference:",
    "push rbp; mov rbp, rsp; and rsp, -16",
    "mov rdi, r15; mov rsi, rax; call {wrong_reference}",
    "jmp .Lfail",
    //
    // Baseline code has the address of its counts in `rbx`. The first few targets each get a pair: an index and a count.
    place!(call_counted),
    "vmovq xmm15, r10",
    check_type!(),
    "vmovq r10, xmm15; shr r10, 32; add r10, rbx",
    "cmp r15, [rax + {reference_context}]; jne 3f",
    "push rcx; mov ecx, [rax + {reference_index}]",
    ".rept {counted_targets}\n cmp ecx, [r10]; je 2f; cmp dword ptr [r10 + 4], 0; je 2f; add r10, 8\n .endr",
    "pop rcx; inc dword ptr [r10]; jmp .Lcall_reference",
    "2: mov [r10], ecx; pop rcx; inc dword ptr [r10 + 4]; mov rax, [rax + {reference_function}]; jmp [rax]",
    "3: inc dword ptr [r10 + 8 * {counted_targets}]; jmp .Lcall_reference",
    //
    place!(call_checked),
    check_type!(),
    place!(call_reference),
    "mov r10, [rax + {reference_context}]",
    "test r10, r10; jz .Lto_host",
    "mov rax, [rax + {reference_function}]",
    // Runs the function in `rax` for the instance in `r10`. A frame restores the caller's instance afterwards; a tail
    // call that would return to such a frame shares it, so a chain of them takes no more stack.
    ".Lswitch:",
    "cmp r10, r15; je 3f",
    "push rax; lea rax, [rip + .Lswitched]; cmp rax, [rsp + 8]; pop rax; je 2f",
    "push rbp; mov rbp, rsp; push r15; push r14",
    "call 2f",
    place!(switched),
    "pop r14; pop r15; pop rbp; ret",
    "2: mov r14, [r15 + {stack_limit}]; mov [r10 + {stack_limit}], r14",
    "mov r14, [r15 + {buffer}]; mov [r10 + {buffer}], r14",
    "mov r15, r10; mov r14, [r15 + {memory}]",
    "3: jmp [rax]",
    //
    ".Lto_host:",
    push_exit!(),
    move_fuel!(to_store, "r11"),
    // These are the last arguments of a `host::Entry`.
    "mov rax, [rax + {reference_function}]; push rbp; push r15; push rax; call [rax]",
    "test dl, dl; jnz .Lunwind",
    move_fuel!(from_store, "r11"),
    "mov r11, [rbp - 8]; vmovq xmm0, rax; leave; ret",
    place!(builtin),
    call_out!("{run_builtin}"),
    place!(baseline),
    call_out!("{serve_baseline}"),
    place!(throw),
    call_out!("{throw}"),
    place!(to_interpreter),
    "lea r10, [rip + {call_interpreter}]",
    ".Lcall_out:",
    push_exit!(),
    move_fuel!(to_store, "r11"),
    "sub rsp, {registers}",
    save_arguments!(),
    "mov rdi, rsp; mov rsi, r15; mov rdx, rax; call r10",
    move_fuel!(from_store, "r11"),
    "mov r11, [rbp - 8]",
    "cmp al, {jump}; ja .Lunwind; je 2f",
    "mov rax, [rsp]; vmovq xmm0, qword ptr [rsp + 48]; leave; ret",
    "2:",
    load_arguments!("rsp"),
    "mov r10, [rsp + {next_context}]; lea rax, [r10 + {jump_target}]; leave; jmp .Lswitch",
    //
    place!(refill),
    push_exit!(),
    ".irp name, rax, rcx, rdx, rsi, rdi, r8, r9, r10, r11\n push \\name\n .endr",
    "mov rdi, r15; mov rsi, rbp; sub rsp, 256",
    ".irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15\n vmovups [rsp + 16 * \\n], xmm\\n\n .endr",
    "call {refill}; cmp al, {jump}; ja .Lfail",
    ".irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15\n vmovups xmm\\n, [rsp + 16 * \\n]\n .endr",
    "add rsp, 256",
    ".irp name, r11, r10, r9, r8, rdi, rsi, rdx, rcx, rax\n pop \\name\n .endr",
    "leave; ret",
    //
    place!(memory_fill),
    "push rbp; mov rbp, rsp; push r11; push r11; mov rcx, r15; call {memory_fill}; jmp 2f",
    place!(memory_copy),
    "push rbp; mov rbp, rsp; push r11; push r11; mov rcx, r15; call {memory_copy}",
    "2: cmp al, {jump}; ja .Lfail",
    "pop r11; leave; ret",
    // The function that these two call may change any register that is not saved here, but cannot fail.
    place!(report_calls),
    "push rbp; mov rbp, rsp; push rax; lea rax, [rip + {report_calls}]; jmp 2f",
    place!(report_unseen_edges),
    "push rbp; mov rbp, rsp; push rax; lea rax, [rip + {report_unseen_edges}]",
    "2:",
    ".irp r, rcx, rdx, rsi, rdi, r8, r9, r10, r11\n push \\r\n .endr",
    "and rsp, -16; sub rsp, 256",
    ".irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13\n vmovaps [rsp + 16 * \\n], xmm\\n\n .endr",
    "mov rdi, r15; mov rsi, [rbp + 8]; call rax",
    ".irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13\n vmovaps xmm\\n, [rsp + 16 * \\n]\n .endr",
    "lea rsp, [rbp - 72]",
    ".irp r, r11, r10, r9, r8, rdi, rsi, rdx, rcx, rax\n pop \\r\n .endr",
    "pop rbp; ret",
    // These two come in the middle of any code, where a loop may be using the upper halves of the vector registers.
    place!(out_of_fuel),
    "push rbp; mov rbp, rsp; push rax; lea rax, [rip + {out_of_fuel}]; jmp 2f",
    place!(past_deadline),
    "push rbp; mov rbp, rsp; push rax; lea rax, [rip + {past_deadline}]",
    "2:",
    ".irp r, rcx, rdx, rsi, rdi, r8, r9, r10, r11\n push \\r\n .endr",
    "and rsp, -32; sub rsp, 512",
    ".irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15\n vmovaps [rsp + 32 * \\n], ymm\\n\n .endr",
    move_fuel!(to_store, "rdi"),
    "vzeroupper; mov rdi, r15; call rax",
    move_fuel!(from_store, "rdi"),
    // If the code may go on, it returns past the two bytes of the trap.
    "movzx eax, al; add eax, eax; add [rbp + 8], rax",
    // Code that had clean upper halves does not expect to clean them.
    "vpxor xmm0, xmm0, xmm0",
    ".irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15\n vpor xmm0, xmm0, [rsp + 32 * \\n + 16]\n .endr",
    "vptest xmm0, xmm0",
    ".irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15\n vmovaps ymm\\n, [rsp + 32 * \\n]\n .endr",
    "jnz 3f; vzeroupper",
    "3: lea rsp, [rbp - 72]",
    ".irp r, r11, r10, r9, r8, rdi, rsi, rdx, rcx, rax\n pop \\r\n .endr",
    "pop rbp; ret 128",
    // The registers are saved by their numbers, and the two pointers have places that nothing reads.
    place!(exit),
    "push rbp; mov rbp, rsp; and rsp, -16; sub rsp, 128",
    ".irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13\n vmovq qword ptr [rsp + 8 * \\n], xmm\\n\n .endr",
    ".irp r, r15, r14, r13, r12, r11, r10, r9, r8, rdi, rsi, rbp, rbp, rbx, rdx, rcx, rax\n push \\r\n .endr",
    "mov rdi, rsp; mov rsi, r15; mov rdx, [rbp + 8]; mov rcx, [rbp]; call {capture}",
    "mov rbx, [rsp + 8 * 3]; mov r11, [rsp + 8 * 11]; mov r12, [rsp + 8 * 12]; mov r13, [rsp + 8 * 13]",
    "mov rax, [rbp + 8]; leave; leave",
    call_out!("{resume}"),
    // Unwinds from the caller of the stub whose frame this is. The first label is for one that has not given the store its fuel.
    ".Lfail:",
    move_fuel!(to_store, "rdi"),
    ".Lunwind:",
    "mov rdi, [rbp + 8]; mov rsi, [rbp]; jmp 3f",
    // A call that found no room for its frame starts again in the interpreter, with its arguments as they came.
    place!(trapped),
    "and rsp, -16; push r11; push r10; push r10; sub rsp, {registers}",
    move_fuel!(to_store, "r11"),
    save_arguments!(),
    "mov rdi, r10; mov rsi, r15; call {diagnose_fault}; test rax, rax; jz 2f",
    load_arguments!("rsp"),
    "mov r11, [rsp + {registers} + 16]; leave",
    call_out!("{call_tier_0}"),
    "2: mov rdi, [rsp + {registers}]; inc rdi; mov rsi, rbp",
    "3: and rsp, -16; sub rsp, 32; mov rdx, r15; mov rcx, rsp; call {from_call}",
    "mov rbp, [rsp + {resume_frame}]; mov r15, [rsp + {resume_context}]; mov r14, [r15 + {memory}]",
    move_fuel!(from_store, "rdi"),
    "jmp [rsp + {resume_pc}]",
    place!(end),
    ".popsection",
    memory = const offset_of!(Context, memory_base),
    descriptors = const offset_of!(Context, descriptors),
    supertype = const offset_of!(Descriptor, supertype),
    stack_limit = const offset_of!(Context, native.stack_limit),
    fuel = const offset_of!(Context, native.fuel),
    buffer = const offset_of!(Context, native.buffer),
    jump_target = const offset_of!(Context, native.jump_target),
    reference_context = const offset_of!(FunctionReference, context),
    reference_function = const offset_of!(FunctionReference, function),
    reference_index = const offset_of!(FunctionReference, index),
    counted_targets = const COUNTED_TARGETS,
    // With the five words above it, this keeps the stack aligned.
    registers = const size_of::<Registers>().next_multiple_of(16) - 8,
    next_context = const offset_of!(Registers, next_context),
    jump = const Verdict::Jump as u8,
    resume_pc = const offset_of!(Frame, pc),
    resume_frame = const offset_of!(Frame, pointer),
    resume_context = const offset_of!(Frame, context),
    call_interpreter = sym adapters::call_interpreter::<false>,
    call_tier_0 = sym adapters::call_interpreter::<true>,
    run_builtin = sym adapters::builtin,
    serve_baseline = sym baseline::serve,
    refill = sym adapters::refill,
    throw = sym adapters::throw,
    memory_copy = sym adapters::memory_copy,
    memory_fill = sym adapters::memory_fill,
    report_unseen_edges = sym adapters::report_unseen_edges,
    report_calls = sym adapters::report_calls,
    out_of_fuel = sym adapters::out_of_fuel,
    past_deadline = sym adapters::past_deadline,
    capture = sym exits::capture,
    resume = sym exits::resume,
    wrong_reference = sym adapters::wrong_reference,
    from_call = sym unwind::from_call,
    diagnose_fault = sym unwind::diagnose_fault,
);

const _: () = assert!(size_of::<Registers>() % 16 == 8 && size_of::<Frame>() <= 32 && size_of::<exits::Saved>() == 256);
