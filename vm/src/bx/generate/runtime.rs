//! What every script's module has besides the script: buffered output and input, the clock, and the cause of a fault.

use wasm_encoder::BlockType::Empty;
use wasm_encoder::ValType::{I32, I64};
use wasm_encoder::{Function, InstructionSink, MemArg, MemArgTarget, ValType};

use crate::bx::fault::Cause;

/// A function's name, parameters and results.
pub type Declaration = (&'static str, &'static [ValType], &'static [ValType]);

/// The WASI calls, which are the first functions.
pub const IMPORTS: [Declaration; 4] = [
    ("fd_write", &[I32; 4], &[I32]),
    ("fd_read", &[I32; 4], &[I32]),
    ("fd_fdstat_get", &[I32; 2], &[I32]),
    ("clock_time_get", &[I32, I64, I32], &[I32]),
];
const FD_WRITE: u32 = 0;
const FD_READ: u32 = 1;
const FD_FDSTAT_GET: u32 = 2;
const CLOCK_TIME_GET: u32 = 3;

macro_rules! functions {
    ($($index:ident = $body:ident $parameters:tt -> $results:tt, $locals:tt;)*) => {
        #[allow(clippy::upper_case_acronyms, non_camel_case_types)]
        enum Position { $($index,)* COUNT }

        $(pub const $index: u32 = IMPORTS.len() as u32 + Position::$index as u32;)*

        /// The index of the first function after the runtime's.
        pub const END: u32 = IMPORTS.len() as u32 + Position::COUNT as u32;

        /// The functions that follow the imports.
        pub fn functions() -> impl Iterator<Item = (Declaration, Function)> {
            [$({
                let mut function = Function::new_with_locals_types($locals);
                $body(&mut function.instructions());
                function.instructions().end();
                ((concat!("bx.", stringify!($body)), &$parameters[..], &$results[..]), function)
            }),*].into_iter()
        }
    };
}

functions! {
    BEGIN = begin [] -> [], [];
    FLUSH = flush [] -> [], [I32];
    PRINTED = printed [I32] -> [], [];
    PRINT = print [I64] -> [], [I64, I32];
    PRINT_BOOL = print_bool [I32] -> [], [];
    PEEK = peek [] -> [I32], [I32];
    READINT = readint [] -> [I64], [I32, I32, I64, I64];
    GETTIME = gettime [] -> [I64], [];
    CHECK_INDEX = check_index [I64, I32] -> [I64], [];
    AFTER_TRAP = after_trap [] -> [I32, I64, I64], [];
}

/// The first globals, with their first values.
pub const GLOBALS: [(&str, ValType, i32); 8] = [
    ("bx.cause", I32, Cause::Index as i32),
    ("bx.value", I64, 0),
    ("bx.limit", I64, 0),
    ("bx.output_start", I32, OUTPUT),
    ("bx.output_end", I32, OUTPUT),
    ("bx.output_full", I32, OUTPUT + BUFFER - LONGEST_LINE),
    ("bx.input_start", I32, INPUT),
    ("bx.input_end", I32, INPUT),
];
/// Why `unreachable` ran, with the value that was wrong and its limit.
pub const CAUSE: u32 = 0;
pub const VALUE: u32 = 1;
pub const LIMIT: u32 = 2;
/// The output that is not written yet, and the end at which it is.
const OUTPUT_START: u32 = 3;
const OUTPUT_END: u32 = 4;
const OUTPUT_FULL: u32 = 5;
/// The input that is not used yet.
const INPUT_START: u32 = 6;
const INPUT_END: u32 = 7;

// The memory is one page, and holds only these.
const IOVEC: i32 = 0;
const ANSWER: i32 = 8;
const WRITTEN: i32 = 32;
const DIGITS_END: i32 = 64;
const INPUT: i32 = DIGITS_END + LONGEST_LINE;
const OUTPUT: i32 = INPUT + BUFFER;
const BUFFER: i32 = 16 << 10;
const LONGEST_LINE: i32 = 24;

/// WASI's answer when a stream that does not block is not ready.
const TRY_AGAIN: i32 = 6;

const AT: MemArg = MemArg { offset: 0, align: 0, target: MemArgTarget::Memory(0), ordering: None };

pub fn fault(code: &mut InstructionSink, cause: Cause) {
    code.i32_const(cause as i32).global_set(CAUSE).unreachable();
}

/// A terminal is shown each line at once. As for C's `isatty`, that is a character device which cannot seek.
fn begin(code: &mut InstructionSink) {
    const CHARACTER_DEVICE: i32 = 2;
    const RIGHT_TO_SEEK: i32 = 1 << 2;
    code.i32_const(1).i32_const(ANSWER).call(FD_FDSTAT_GET).br_if(0);
    code.i32_const(ANSWER).i32_load8_u(AT).i32_const(CHARACTER_DEVICE).i32_ne().br_if(0);
    code.i32_const(ANSWER + 8).i32_load8_u(AT).i32_const(RIGHT_TO_SEEK).i32_and().br_if(0);
    code.i32_const(OUTPUT).global_set(OUTPUT_FULL);
}

/// It notes its progress, so that it can be stopped at any point, even within a write, and called again.
fn flush(code: &mut InstructionSink) {
    code.loop_(Empty).global_get(OUTPUT_START).i32_const(WRITTEN).i32_load(AT).i32_add().global_set(OUTPUT_START);
    code.i32_const(WRITTEN).i32_const(0).i32_store(AT);
    code.global_get(OUTPUT_START).global_get(OUTPUT_END).i32_lt_u().if_(Empty);
    code.i32_const(IOVEC).global_get(OUTPUT_START).i32_store(AT);
    code.i32_const(IOVEC + 4).global_get(OUTPUT_END).global_get(OUTPUT_START).i32_sub().i32_store(AT);
    code.i32_const(1).i32_const(IOVEC).i32_const(1).i32_const(WRITTEN).call(FD_WRITE);
    code.local_tee(0).i32_const(TRY_AGAIN).i32_eq().br_if(1);
    code.local_get(0).if_(Empty).global_get(OUTPUT_START).global_set(OUTPUT_END);
    fault(code, Cause::Output);
    code.end().br(1).end().end();
    code.i32_const(OUTPUT).global_set(OUTPUT_START).i32_const(OUTPUT).global_set(OUTPUT_END);
}

/// Takes in this many bytes that were put at the end of the output. It is reached by tail calls, which also keeps the
/// code of `print` from being inlined among the script's.
fn printed(code: &mut InstructionSink) {
    code.global_get(OUTPUT_END).local_get(0).i32_add().global_set(OUTPUT_END);
    code.global_get(OUTPUT_END).global_get(OUTPUT_FULL).i32_gt_u().if_(Empty).call(FLUSH).end();
}

/// Writes the line backwards from `DIGITS_END`, and copies it.
fn print(code: &mut InstructionSink) {
    let [number, rest, start] = [0, 1, 2];
    let step_back = |code: &mut InstructionSink| _ = code.local_get(start).i32_const(1).i32_sub().local_tee(start);
    code.i32_const(DIGITS_END - 1).local_tee(start).i32_const(b'\n'.into()).i32_store8(AT);
    code.i64_const(0).local_get(number).i64_sub().local_get(number);
    code.local_get(number).i64_const(0).i64_lt_s().select().local_set(rest);
    step_back(code.loop_(Empty));
    code.local_get(rest).i64_const(10).i64_rem_u().i64_const(b'0'.into()).i64_add().i64_store8(AT);
    code.local_get(rest).i64_const(10).i64_div_u().local_tee(rest).i64_const(0).i64_ne().br_if(0).end();
    step_back(code.local_get(number).i64_const(0).i64_lt_s().if_(Empty));
    code.i32_const(b'-'.into()).i32_store8(AT).end();
    for offset in (0..LONGEST_LINE as u64).step_by(8) {
        let word = MemArg { offset, ..AT };
        code.global_get(OUTPUT_END).local_get(start).i64_load(word).i64_store(word);
    }
    code.i32_const(DIGITS_END).local_get(start).i32_sub().return_call(PRINTED);
}

fn print_bool(code: &mut InstructionSink) {
    let [yes, no] = [*b"true\n\0\0\0", *b"false\n\0\0"].map(i64::from_le_bytes);
    code.global_get(OUTPUT_END).i64_const(yes).i64_const(no).local_get(0).select().i64_store(AT);
    code.i32_const(6).local_get(0).i32_sub().return_call(PRINTED);
}

/// The next byte of input, which stays there; -1 at its end.
fn peek(code: &mut InstructionSink) {
    code.global_get(INPUT_START).global_get(INPUT_END).i32_eq().if_(Empty).call(FLUSH);
    code.i32_const(IOVEC).i32_const(INPUT).i32_store(AT).i32_const(IOVEC + 4).i32_const(BUFFER).i32_store(AT);
    code.loop_(Empty).i32_const(0).i32_const(IOVEC).i32_const(1).i32_const(ANSWER).call(FD_READ);
    code.local_tee(0).i32_const(TRY_AGAIN).i32_eq().br_if(0).end();
    code.local_get(0).i32_const(ANSWER).i32_load(AT).i32_eqz().i32_or().if_(Empty).i32_const(-1).return_().end();
    code.i32_const(INPUT).global_set(INPUT_START);
    code.i32_const(INPUT).i32_const(ANSWER).i32_load(AT).i32_add().global_set(INPUT_END).end();
    code.global_get(INPUT_START).i32_load8_u(AT);
}

/// An integer is a sign and digits, up to white space or the end of the input.
fn readint(code: &mut InstructionSink) {
    let [byte, is_negative, digit, sum] = [0, 1, 2, 3];
    let advance = |code: &mut InstructionSink| {
        code.global_get(INPUT_START).i32_const(1).i32_add().global_set(INPUT_START).call(PEEK).local_set(byte);
    };
    let fault_if = |code: &mut InstructionSink, cause| {
        fault(code.if_(Empty), cause);
        code.end();
    };

    // The bytes of a byte order mark count as white space.
    code.call(PEEK).local_set(byte).loop_(Empty).local_get(byte).i32_const(b' '.into()).i32_le_u();
    for mark in "\u{feff}".bytes() {
        code.local_get(byte).i32_const(mark.into()).i32_eq().i32_or();
    }
    advance(code.if_(Empty));
    code.br(1).end().end();
    fault_if(code.local_get(byte).i32_const(-1).i32_eq(), Cause::EndOfInput);

    code.local_get(byte).i32_const(b'-'.into()).i32_eq().local_tee(is_negative);
    advance(code.local_get(byte).i32_const(b'+'.into()).i32_eq().i32_or().if_(Empty));
    code.end();

    // The sum is unsigned, and may reach 2^63 after a minus.
    code.loop_(Empty).local_get(byte).i32_const(b'0'.into()).i32_sub().i64_extend_i32_u().local_tee(digit);
    fault_if(code.i64_const(9).i64_gt_u(), Cause::NotAnInteger);
    code.local_get(sum).i64_const(i64::MAX / 10).i64_gt_u();
    code.local_get(sum).i64_const(10).i64_mul().local_get(digit).i64_add().local_tee(sum);
    code.i64_const(i64::MAX).local_get(is_negative).i64_extend_i32_u().i64_add().i64_gt_u();
    fault_if(code.i32_or(), Cause::IntegerTooLarge);
    advance(code);
    code.local_get(byte).i32_const(b' '.into()).i32_gt_s().br_if(0).end();
    code.i64_const(0).local_get(sum).i64_sub().local_get(sum).local_get(is_negative).select();
}

fn gettime(code: &mut InstructionSink) {
    const MONOTONIC: i32 = 1;
    code.i32_const(MONOTONIC).i64_const(1000).i32_const(ANSWER).call(CLOCK_TIME_GET).drop();
    code.i32_const(ANSWER).i64_load(AT).i64_const(1000).i64_div_u();
}

/// Gives back an index if it is below a length.
fn check_index(code: &mut InstructionSink) {
    code.local_get(0).local_get(0).local_get(1).i64_extend_i32_u().i64_lt_u().br_if(0);
    code.global_set(VALUE).local_get(1).i64_extend_i32_u().global_set(LIMIT).unreachable();
}

fn after_trap(code: &mut InstructionSink) {
    code.global_get(CAUSE).global_get(VALUE).global_get(LIMIT).call(FLUSH);
}
