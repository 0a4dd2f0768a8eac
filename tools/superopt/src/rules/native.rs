//! What the virtual machine makes of a program in the IR, when that is a function of its own.

use std::fmt::Write;
use std::sync::LazyLock;

use patchpoint::{Config, Engine, Module, inspect};

use super::expression::Lowered;
use crate::domain::{Domain, Term, Terms, signed};
use crate::isa::x64::{RAX, X64};
use crate::isa::{Inst, Isa};
use crate::machine::{State, after};
use crate::{Error, Result};

/// The registers of the first arguments. The result is in `rax`.
pub const ARGUMENTS: [usize; 6] = [7, 6, 2, 1, 8, 9];

/// Whether this build, on this machine, makes native code.
pub fn is_available() -> bool {
    static IS_AVAILABLE: LazyLock<bool> =
        LazyLock::new(|| listing("(module (func))").is_ok_and(|text| text.starts_with("function_0:")));
    *IS_AVAILABLE
}

/// The instructions between the function's prologue and its epilogue.
pub fn compile(lowered: &Lowered) -> Result<Vec<Inst>> {
    let text = listing(&module(lowered))?;
    // A constant in the pool is first moved to a register that the code has no use for.
    let spare = ["r11", "r12", "r13"].into_iter().find(|name| !text.contains(name)).unwrap_or("r15");
    let mut body = String::new();
    for line in text.lines().map(str::trim).take_while(|&line| line != "ret") {
        if let Some((before, (label, rest))) =
            line.split_once("word ptr [rip+").and_then(|(before, rest)| Some((before, rest.split_once(']')?)))
        {
            let (before, suffix) =
                before.strip_suffix('d').map_or((before.trim_end_matches('q'), ""), |before| (before, "d"));
            let _ = writeln!(body, "mov {spare}, {}\n{before}{spare}{suffix}{rest}", constant_at(&text, label));
        } else if !matches!(line, "push rbp" | "mov rbp, rsp" | "pop rbp" | "leave") {
            let _ = writeln!(body, "{line}");
        }
    }
    X64::default().parse(&body).map_err(|error| Error::new(format!("in its native code, {error}")))
}

/// What a native program leaves in `rax`, and its trap, given its arguments. All else is unknown.
pub fn evaluate(terms: &Terms, program: &[Inst], arguments: &[Term]) -> (Term, Term) {
    let isa = X64::default();
    let mut state = State::unknown(terms, isa.cells());
    ARGUMENTS.iter().zip(arguments).for_each(|(&register, &word)| state.cells[register] = word);
    let state = after(&isa, terms, program, &state);
    (terms.int(64).low(state.cells[RAX]), state.trap)
}

fn listing(source: &str) -> Result<String> {
    static ENGINE: LazyLock<Engine> = LazyLock::new(Engine::default);
    let listing =
        Module::new(&ENGINE, source).and_then(|module| inspect::listing(&module, Config::new().verify(true), 0));
    listing.map_err(|error| Error::new(error.to_string()))
}

fn constant_at(listing: &str, label: &str) -> u64 {
    let data = listing.split_once(&format!("{label}:")).map_or("", |(_, data)| data);
    let bytes = data.split([' ', ',', '\n']).filter_map(|word| u8::from_str_radix(word.strip_prefix("0x")?, 16).ok());
    (0..8).zip(bytes).map(|(place, byte)| u64::from(byte) << (8 * place)).sum()
}

fn module(Lowered { isa, program, inputs, result }: &Lowered) -> String {
    let declare = |what: &str, cell: usize| format!("({what} $c{cell} i{})", isa.cells()[cell].bits);
    let parameters: String = inputs.iter().map(|&cell| declare("param", cell)).collect();
    let locals: String =
        (0..isa.cells().len()).filter(|cell| !inputs.contains(cell)).map(|cell| declare("local", cell)).collect();
    let mut body = String::new();
    for inst in program {
        for (&(bits, is_constant), &operand) in isa.forms()[inst.opcode].args.iter().zip(&inst.operands[1..]) {
            let _ = match is_constant {
                true => write!(body, " i{bits}.const {}", signed(bits, operand)),
                false => write!(body, " local.get $c{operand}"),
            };
        }
        let _ =
            write!(body, " {} local.set $c{}", isa.opcodes()[inst.opcode].name.replace("copy", ""), inst.operands[0]);
    }
    format!("(module (func {parameters} (result i{}) {locals} {body} local.get $c{result}))", isa.cells()[*result].bits)
}
