//! Intel syntax, as GNU `as` reads it after `.intel_syntax noprefix`.

use std::fmt::Write;

use super::{ABSENT, Form, Mnemonic, RCX, REGISTERS, RSP, Shape, X64};
use crate::Result;
use crate::domain::signed;
use crate::isa::{Inst, Isa, Kind, parse_lines};

const SIZES: [(u32, &str); 4] = [(8, "byte"), (16, "word"), (32, "dword"), (64, "qword")];

/// The names of each condition, the usual one first.
const CONDITIONS: [&str; 16] = [
    "o", "no", "b c nae", "ae nb nc", "e z", "ne nz", "be na", "a nbe", "s", "ns", "p pe", "np po", "l nge", "ge nl",
    "le ng", "g nle",
];

/// Directives that put nothing between the instructions.
const HARMLESS: [&str; 8] = [".intel_syntax", ".text", ".globl", ".global", ".type", ".size", ".file", ".cfi_"];

pub(super) fn register_name(number: usize, bits: u32) -> String {
    let stem = ["ax", "cx", "dx", "bx", "sp", "bp", "si", "di"].get(number);
    match (stem, bits) {
        (Some(stem), 64) => format!("r{stem}"),
        (Some(stem), 32) => format!("e{stem}"),
        (Some(stem), 16) => stem.to_string(),
        (Some(stem), _) => format!("{}l", stem.trim_end_matches('x')),
        (None, _) => format!("r{number}{}", ["b", "w", "d", ""][bits.ilog2() as usize - 3]),
    }
}

/// The number and the width of a register.
pub(super) fn register(name: &str) -> Option<(usize, u32)> {
    static NAMES: std::sync::LazyLock<hashbrown::HashMap<String, (usize, u32)>> = std::sync::LazyLock::new(|| {
        let all = (0..REGISTERS).flat_map(|number| SIZES.map(|(bits, _)| (number, bits)));
        all.map(|(number, bits)| (register_name(number, bits), (number, bits))).collect()
    });
    NAMES.get(name).copied()
}

pub(super) fn print(form: &Form, inst: &Inst) -> String {
    let (mut name, mut operands) = (form.name(), Vec::new());
    for &(shape, at) in &form.shapes {
        let fields = &inst.operands[at..];
        operands.push(match shape {
            Shape::Register(bits) => register_name(fields[0] as usize, bits),
            Shape::Memory(bits) => format!("{} ptr {}", SIZES[bits.ilog2() as usize - 3].1, print_address(fields)),
            Shape::Address => print_address(fields),
            Shape::Immediate(_) => print_number(signed(form.bits, fields[0])),
            Shape::Count => fields[0].to_string(),
            Shape::Cl => "cl".into(),
            Shape::Condition => {
                name.extend(CONDITIONS[fields[0] as usize].split(' ').next());
                continue;
            }
        });
    }
    format!("{name} {}", operands.join(", ")).trim_end().into()
}

fn print_number(number: i64) -> String {
    match number {
        -256..=256 => number.to_string(),
        ..-256 => format!("-{:#x}", number.unsigned_abs()),
        _ => format!("{number:#x}"),
    }
}

fn print_address(fields: &[u64]) -> String {
    let (base, index, displacement) = (fields[0] as usize, fields[1] as usize, signed(32, fields[3]));
    let mut text = if base == ABSENT { String::new() } else { register_name(base, 64) };
    if index != ABSENT {
        let _ = write!(text, "+{}", register_name(index, 64));
        if fields[2] != 0 || base == ABSENT {
            let _ = write!(text, "*{}", 1 << fields[2]);
        }
    }
    if displacement != 0 || text.is_empty() {
        let _ = write!(text, "{}{}", if displacement < 0 { "" } else { "+" }, print_number(displacement));
    }
    format!("[{}]", text.trim_start_matches('+'))
}

/// An operand as it was written.
#[derive(Clone, Copy)]
enum Written {
    Register(usize, u32),
    Number(i128),
    Memory(Option<u32>, Address),
    Condition(u64),
}

#[derive(Clone, Copy)]
struct Address {
    base: usize,
    index: usize,
    scale: u64,
    displacement: i128,
    /// Whether its registers have 32 bits, which makes no difference only to a `lea` of 32 bits.
    is_short: bool,
}

pub(super) fn parse(isa: &X64, text: &str) -> Result<Vec<Inst>> {
    let mut has_returned = false;
    parse_lines(text, &["#", "//"], |line| {
        let line = line.to_ascii_lowercase();
        let is_label = |label: &str| label.chars().all(|letter| letter.is_alphanumeric() || "_.$".contains(letter));
        let line = line.split_once(':').filter(|(label, _)| is_label(label)).map_or(&*line, |(_, rest)| rest.trim());
        match line {
            "" | "nop" => Ok(None),
            _ if HARMLESS.iter().any(|directive| line.starts_with(directive)) => Ok(None),
            _ if has_returned => Err("nothing may follow `ret`".into()),
            "ret" => {
                has_returned = true;
                Ok(None)
            }
            _ if line.contains(';') => Err("write one instruction to a line; a comment starts with `#`".into()),
            _ if line.contains('%') => Err("write Intel syntax, without `%`".into()),
            "cdqe" => instruction(isa, "movsxd rax, eax").map(Some),
            "cwde" => instruction(isa, "movsx eax, ax").map(Some),
            _ => instruction(isa, line).map(Some),
        }
    })
}

fn instruction(isa: &X64, line: &str) -> Result<Inst, String> {
    let (name, rest) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
    let conditional = ["set", "cmov"].into_iter().find_map(|stem| {
        let suffix = name.strip_prefix(stem)?;
        Some((stem, CONDITIONS.iter().position(|names| names.split(' ').any(|name| name == suffix))?))
    });
    let mut stem = match name {
        "sal" => "shl",
        "movabs" => "mov",
        _ => conditional.map_or(name, |(stem, _)| stem),
    };
    if !isa.opcodes().iter().any(|opcode| opcode.name == stem) {
        return Err(format!("`{name}` is not an instruction that superopt knows"));
    }
    let operands = rest.split(',').filter(|_| !rest.is_empty()).map(|text| operand(text.trim()));
    let mut written = operands.collect::<Result<Vec<_>, _>>()?;
    written.extend(conditional.map(|(_, code)| Written::Condition(code as u64)));
    match (stem, &written[..]) {
        ("shl" | "shr" | "sar" | "rol" | "ror", [_]) => written.push(Written::Number(1)),
        ("imul", &[dest, Written::Number(_)]) => written.insert(0, dest),
        ("movsx", [_, Written::Register(_, 32) | Written::Memory(Some(32), _)]) => stem = "movsxd",
        _ => {}
    }
    let named = isa.opcodes().iter().enumerate().filter(|(_, opcode)| opcode.name == stem);
    let fitting = named.filter_map(|(index, opcode)| {
        Some(Inst::new(index, &fields(&isa.forms()[index], &opcode.operands, &written)?))
    });
    match fitting.collect::<Vec<_>>()[..] {
        [inst] => Ok(inst),
        [] => Err(format!("superopt knows no `{name}` with the operands `{}`", rest.trim())),
        _ => Err("the size of the memory operand is not clear: write `dword ptr`, say".into()),
    }
}

/// The operands of an instruction, if they are of this form.
fn fields(form: &Form, kinds: &[Kind], written: &[Written]) -> Option<Vec<u64>> {
    let mut fields = Vec::new();
    for (&(shape, at), &written) in form.shapes.iter().zip(written) {
        match (shape, written) {
            (Shape::Register(wanted), Written::Register(number, bits)) if bits == wanted => fields.push(number as u64),
            (Shape::Immediate(_) | Shape::Count, Written::Number(number)) => fields.push(kinds[at].encode(number)?),
            (Shape::Cl, Written::Register(RCX, 8)) => {}
            (Shape::Condition, Written::Condition(code)) => fields.push(code),
            (Shape::Memory(wanted), Written::Memory(Some(bits), _)) if bits != wanted => return None,
            (Shape::Memory(_) | Shape::Address, Written::Memory(_, address))
                if !address.is_short || (form.mnemonic, form.bits) == (Mnemonic::Lea, 32) =>
            {
                let displacement = kinds[at + 3].encode(address.displacement)?;
                fields.extend([address.base as u64, address.index as u64, address.scale, displacement]);
            }
            _ => return None,
        }
    }
    (form.shapes.len() == written.len()).then_some(fields)
}

fn operand(text: &str) -> Result<Written, String> {
    if let Some((number, bits)) = register(text) {
        return Ok(Written::Register(number, bits));
    }
    let sized =
        SIZES.iter().find_map(|&(bits, name)| Some((bits, text.strip_prefix(name)?.trim().strip_prefix("ptr")?)));
    let rest = sized.map_or(text, |(_, rest)| rest.trim());
    let written = match rest.strip_suffix(']').and_then(|rest| rest.split_once('[')) {
        Some((before, inside)) => address(before, inside).map(|it| Written::Memory(sized.map(|(bits, _)| bits), it)),
        None => terms(text)
            .and_then(|terms| terms.iter().map(|&(sign, term)| Some(sign * number(term)?)).sum())
            .map(Written::Number),
    };
    written.ok_or_else(|| format!("`{text}` is no register, number or address that superopt knows"))
}

/// The parts of a sum, each with its sign.
fn terms(mut text: &str) -> Option<Vec<(i128, &str)>> {
    let mut terms = Vec::new();
    loop {
        let unsigned = text.trim_start_matches(['+', '-', ' ', '\t']);
        let is_negative = text[..text.len() - unsigned.len()].matches('-').count() % 2 == 1;
        let (term, rest) = unsigned.split_at(unsigned.find(['+', '-']).unwrap_or(unsigned.len()));
        terms.push((if is_negative { -1 } else { 1 }, Some(term.trim()).filter(|term| !term.is_empty())?));
        if rest.is_empty() {
            return Some(terms);
        }
        text = rest;
    }
}

fn number(text: &str) -> Option<i128> {
    let prefixed = [("0x", 16), ("0b", 2), ("0", 8)].into_iter().filter(|_| text != "0");
    let (digits, radix) =
        { prefixed }.find_map(|(prefix, radix)| text.strip_prefix(prefix).zip(Some(radix))).unwrap_or((text, 10));
    u64::from_str_radix(digits, radix).ok().map(i128::from)
}

/// `before[inside]`, where both are added up.
fn address(before: &str, inside: &str) -> Option<Address> {
    let mut address = Address { base: ABSENT, index: ABSENT, scale: 0, displacement: 0, is_short: false };
    let mut width = None;
    for (sign, term) in terms(if before.trim().is_empty() { "0" } else { before })? {
        address.displacement += sign * number(term)?;
    }
    for (sign, term) in terms(inside)? {
        let (name, factor) = match term.split_once('*').map(|(left, right)| (left.trim(), right.trim())) {
            Some((name, factor)) if register(name).is_some() => (name, Some(factor)),
            Some((factor, name)) if register(name).is_some() => (name, Some(factor)),
            _ => (term, None),
        };
        match (register(name), factor) {
            (None, _) => address.displacement += sign * number(term)?,
            (Some((_, bits)), _) if sign < 0 || bits < 32 || *width.get_or_insert(bits) != bits => return None,
            (Some((base, _)), None) if address.base == ABSENT => address.base = base,
            (Some((RSP, _)), None) if address.index == ABSENT => (address.base, address.index) = (RSP, address.base),
            (Some((index, _)), _) if address.index == ABSENT => {
                let factor = factor.map_or(Some(1), number)?;
                (address.index, address.scale) = (index, (0..4).find(|scale| 1 << scale == factor)?);
            }
            _ => return None,
        }
    }
    (address.index != RSP).then_some(Address { is_short: width == Some(32), ..address })
}
