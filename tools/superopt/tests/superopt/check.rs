//! `superopt check`.

use crate::{check, skips, superopt};

#[test]
fn equivalent_programs_are_proved() {
    if skips("proofs of equivalence") {
        return;
    }
    for (isa, live_out, a, b) in [
        ("x64", "eax", "lea eax, [rdi-1]; and eax, edi", "blsr eax, edi"),
        ("x64", "rax", "mov eax, edi; shl eax, 33", "lea eax, [edi+edi]"),
        ("x64", "rax", "and ecx, 63; shl rax, cl", "shlx rax, rax, rcx"),
        ("x64", "eax,zf,sf,cf,of", "cmp eax, 0", "test eax, eax"),
        ("x64", "al", "cmp edi, esi; setl al", "xor eax, eax; cmp esi, edi; setg al"),
        ("x64", "eax", "mov [rdi], esi; mov eax, [rdi]", "mov dword ptr [rdi], esi; mov eax, esi"),
        ("x64", "eax", "mov dword ptr [rdi], 0; mov DWORD PTR 4[rdi], 0", "mov qword ptr [rdi], 0"),
        ("x64", "eax", "xor edx, edx; mov ecx, 8; div ecx", "shr eax, 3"),
        ("x64", "eax", "\u{feff}.intel_syntax noprefix\r\nf:\r\n\tADD EAX, 010 # octal\r\n\tret\r\n", "sub eax, -8"),
        ("ir", "r", "r = i32.shl x, 33", "r = i32.add x, x"),
        ("ir", "r", "m = i64.and n, 63_i64; r = i64.shr_u x, m", "r = i64.shr_u x, n"),
        ("ir", "r", "r = i32.rem_s x, -1", "r: i32 = copy 0"),
        ("ir", "r", "i32.store8[4] p, x; r = i32.load8_u[4] p", "i32.store8[4] p, x; r = i32.and x, 0xff"),
    ] {
        let run = check(isa, live_out, a, b);
        assert_eq!((run.status, &*run.stdout), (0, "equivalent\n"), "{a}: {run:?}");
    }
}

#[test]
fn a_difference_comes_with_its_counterexample() {
    if skips("counterexamples") {
        return;
    }
    for (isa, live_out, a, b, expected) in [
        // No test input finds this one.
        ("x64", "eax", "xor edi, 0x1234567; xor eax, eax; cmp edi, 0x7654321; sete al", "mov eax, 0", "6460646"),
        ("x64", "rax", "mov eax, eax", "", "rax is"),
        ("x64", "eax,cf", "inc eax", "add eax, 1", "cf is"),
        ("x64", "eax,zf", "imul eax, eax, 2", "add eax, eax", "zf is undefined after A"),
        (
            "x64",
            "eax",
            "mov [rdi], esi; mov [rdx], ecx; mov eax, [rdi]",
            "mov [rdi], esi; mov [rdx], ecx; mov eax, esi",
            "eax",
        ),
        ("x64", "eax", "mov [rdi], esi", "mov [rdi], si", "the byte at"),
        ("x64", "eax", "mov eax, [rdi]; mov eax, 0", "mov eax, 0", "A faults on memory"),
        ("x64", "ebx", "xor edx, edx; div ecx", "", "A traps in a division"),
        ("ir", "r", "r = i32.div_s x, 2", "r = i32.shr_s x, 1", "r is"),
        ("ir", "r", "r = i32.div_s x, -1", "r = i32.sub 0, x", "x = 0x80000000\nA traps on an overflow"),
    ] {
        let run = check(isa, live_out, a, b);
        assert!(
            run.status == 1 && run.stdout.replace("eax", "rax").contains(&expected.replace("eax", "rax")),
            "{a}: {run:?}"
        );
    }
}

#[test]
fn unknown_is_not_equivalent() {
    if skips("the solver's time limit") {
        return;
    }
    let files = [("a", "mov ecx, 7\nmov rax, rdi\nxor edx, edx\ndiv rcx\nimul rax, rdx"), ("b", DIVIDES_BY_SEVEN)];
    let run = superopt("check --isa x64 --live-out rax --seconds 0.3 a b", &files);
    assert!(run.status == 3 && run.stdout.starts_with("unknown"), "{run:?}");
}

const DIVIDES_BY_SEVEN: &str = "mov rax, 0x2492492492492493\nmul rdi\nmov rax, rdi\nsub rax, rdx\nshr rax\nadd rax, rdx
shr rax, 2\nimul rcx, rax, 7\nsub rdi, rcx\nimul rax, rdi";

#[test]
fn bad_input_is_named() {
    for (isa, live_out, program, expected) in [
        ("x64", "eax", "inc eax; jmp away", "a: line 2: `jmp` is not an instruction"),
        ("x64", "eax", "add eax, rbx", "no `add` with the operands `eax, rbx`"),
        ("x64", "eax", "add rax, 0x80000000", "no `add` with"),
        ("x64", "eax", "mov eax, 0x100000000", "no `mov` with"),
        ("x64", "eax", "inc [rdi]", "size of the memory operand"),
        ("x64", "eax", "mov eax, [rdi+rsi*3]", "is no register, number or address"),
        ("x64", "eax", "mov eax, [edi]", "no `mov` with"),
        ("x64", "eax", "mov al, ah", "`ah` is no register"),
        ("x64", "eax", "addl %esi, %eax", "Intel syntax"),
        ("x64", "eax", "ret; inc eax", "nothing may follow"),
        ("x64", "eax", &"inc eax;".repeat(300), "at most 256 instructions"),
        ("x64", "ezx", "inc eax", "`ezx` names no register"),
        ("ir", "r", "r = f32.add x, y", "not an integer operation"),
        ("ir", "r", "r = i32.add x", "such arguments"),
        ("ir", "r", "r = i32.add x, 1; s = i64.add r, 1", "line 2: `r` is an i32"),
        ("ir", "r", "r = i32.add x, 4294967296", "is not an i32"),
        ("ir", "q", "r = i32.add x, 1", "`q` names no"),
    ] {
        let run = check(isa, live_out, program, "");
        assert!(run.status == 2 && run.stdout.is_empty() && run.stderr.contains(expected), "{program}: {run:?}");
    }
    let run = superopt("check --isa ir --live-out r a b", &[]);
    assert!(run.status == 2 && run.stderr.starts_with("error: a: "), "{run:?}");
    if !skips("undefined flags") {
        let run = check("x64", "eax", "imul eax, esi; sete al", "imul eax, esi; sete al");
        assert!(run.status == 2 && run.stderr.contains("undefined"), "{run:?}");
    }
}
