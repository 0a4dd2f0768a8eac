//! `superopt optimize`. Each search stops at the length that is asked of it, so the time limit is never the point.

use crate::{check, skips, superopt};

/// Gives the result, which must have at most `length` instructions and pass `superopt check`.
fn solve(search: &str, isa: &str, live_out: &str, program: &str, length: usize) -> String {
    let arguments =
        format!("optimize --isa {isa} --live-out {live_out} --search {search} --seconds 120 --stop-at {length} a");
    let run = superopt(&arguments, &[("a", &program.replace(';', "\n"))]);
    assert!(run.status == 0 && run.stderr.is_empty() && run.stdout.lines().count() <= length, "{program}: {run:?}");
    assert_eq!(check(isa, live_out, program, &run.stdout).status, 0, "{program}: {run:?}");
    run.stdout
}

#[test]
fn each_search_solves_problems_alone() {
    if skips("the searches") {
        return;
    }
    for search in ["symbolic", "stochastic", "enumerative", "cooperative"] {
        let lowest = "mov ecx, edi; not ecx; add ecx, 1; and ecx, edi; mov eax, ecx";
        assert_eq!(solve(search, "x64", "eax", lowest, 1), "blsi eax, edi\n");
        solve(search, "ir", "r", "a = i32.and x, y; b = i32.or x, y; r = i32.add a, b", 1);
    }
}

#[test]
fn the_symbolic_search_finds_a_constant() {
    if !skips("the symbolic search") {
        let program = "a = i32.xor x, 0x1234; b = i32.rotl a, 8; c = i32.xor b, 0x777; r = i32.rotr c, 8";
        assert_eq!(solve("symbolic", "ir", "r", program, 1), format!("r = i32.xor x, {}\n", 0x7700_1233));
    }
}

#[test]
fn the_enumerative_search_widens_what_it_finds_at_four_bits() {
    if !skips("the enumerative search") {
        // The absolute value takes three instructions, which is more than are enumerated at full width.
        let program = "s = i32.shr_s x, 31; d = i32.add x, x; a = i32.and d, s; r = i32.sub x, a";
        solve("enumerative", "ir", "r", program, 3);
    }
}

#[test]
fn memory_flags_and_traps_are_kept() {
    if !skips("searches with memory") {
        solve("cooperative", "x64", "ebx", "mov eax, [rdi]; add eax, esi; mov [rdi], eax", 1);
        solve("cooperative", "x64", "eax,zf", "mov eax, edi; and eax, esi; test eax, eax", 2);
        assert!(
            solve("cooperative", "ir", "r", "q = i32.div_u x, y; z = i32.and q, 0; r = i32.add x, z", 2)
                .contains("_u x, y")
        );
    }
}

#[test]
fn a_window_is_improved_in_its_context() {
    if skips("windows") {
        return;
    }
    // Only the start shows that the mask does nothing, and only the end that `ecx` is dead.
    let mixing = "rol esi, 5; add esi, edx; xor edx, esi;".repeat(5);
    let program = format!("shr edi, 24; {mixing} and edi, 255; mov ecx, esi; xor edx, ecx; lea eax, [rdi+rdx]");
    assert!(!solve("enumerative", "x64", "eax", &program, 18).contains("255"));
}

#[test]
fn a_search_ends_when_nothing_is_left_to_try() {
    if !skips("the end of a search") {
        let run = superopt("optimize --isa x64 --live-out eax --seconds 100000 a", &[("a", "lea eax, [rdi+rsi*4-7]")]);
        assert_eq!((run.status, &*run.stdout), (0, "lea eax, [rdi+rsi*4-7]\n"));
    }
}
