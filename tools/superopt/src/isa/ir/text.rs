//! The IR as `vm explain` writes it: `v3 = i32.add v1, 4`. Any name will do, and one that is read before it is assigned
//! is an input. A constant has the type that its place asks for, with or without `_i64`.

use std::fmt::Write;

use hashbrown::HashMap;
use patchpoint_optimizer::ir::Op;

use super::{Form, Ir};
use crate::Result;
use crate::domain::signed;
use crate::isa::{Inst, Isa, Kind, parse_lines};

pub(super) fn parse(isa: &mut Ir, text: &str) -> Result<Vec<Inst>> {
    let mut reader = Reader { isa, widths: HashMap::new() };
    let mut has_returned = false;
    parse_lines(text, &[";", "#", "//"], |line| match line.split_whitespace().next() {
        _ if has_returned => Err("nothing may follow `return`".into()),
        Some("return") => {
            has_returned = true;
            Ok(None)
        }
        Some("function") if !line.contains('=') => Ok(None),
        Some(label) if label == line && label.ends_with(':') => Ok(None),
        _ => reader.line(line),
    })
}

struct Reader<'r> {
    isa: &'r mut Ir,
    /// Of the values of this program.
    widths: HashMap<String, u32>,
}

impl Reader<'_> {
    fn line(&mut self, line: &str) -> Result<Option<Inst>, String> {
        let (dest, rest) = line.split_once('=').map_or((None, line), |(dest, rest)| (Some(dest.trim()), rest.trim()));
        let (dest, declared) = match dest.and_then(|dest| dest.split_once(':')) {
            Some((dest, ty)) if ty.trim() == "i32" => (Some(dest.trim()), Some(32)),
            Some((dest, ty)) if ty.trim() == "i64" => (Some(dest.trim()), Some(64)),
            Some((_, ty)) => return Err(format!("a value is an i32 or an i64, not `{}`", ty.trim())),
            None => (dest, None),
        };
        let (head, rest) = rest.split_once(char::is_whitespace).unwrap_or((rest, ""));
        let bracketed = head.strip_suffix(']').and_then(|head| head.split_once('['));
        let (name, offset) = bracketed.map_or((head, None), |(name, offset)| (name, Some(offset)));
        if let ("param", Some(dest), "") = (name, dest, rest) {
            return self.value(dest, declared.unwrap_or(32)).map(|_| None);
        }
        let args: Vec<_> = rest.split(',').map(str::trim).filter(|_| !rest.is_empty()).collect();

        // `copy` and `select` do not say their type.
        let known = |word: &&str| self.widths.get(*word).copied().or(word.ends_with("_i64").then_some(64));
        let implied = declared.or(args.iter().take(2).chain(&dest).find_map(known)).unwrap_or(32);
        let named = self.isa.opcodes().iter().enumerate().filter(|(_, opcode)| opcode.name == name);
        let mut named = named.map(|(index, _)| (index, &self.isa.forms()[index])).peekable();
        named.peek().ok_or_else(|| format!("`{name}` is not an integer operation of the IR"))?;
        let fits = |form: &Form| {
            let has_type = matches!(form.op, Op::Copy | Op::Select).then_some(implied).or(declared);
            form.args.iter().map(|&(_, is_constant)| is_constant).eq(args.iter().map(|arg| !is_name(arg)))
                && form.result.is_some() == dest.is_some()
                && has_type.is_none_or(|bits| form.result == Some(bits))
                && (offset.is_none() || form.is_access())
        };
        let found = named.find(|(_, form)| fits(form));
        let (opcode, form) = found.ok_or_else(|| format!("`{name}` does not have such a result and such arguments"))?;

        let mut operands = Vec::new();
        for (place, (&arg, &(bits, is_constant))) in args.iter().zip(&form.args).enumerate() {
            let kind = self.isa.opcodes()[opcode].operands[usize::from(dest.is_some()) + place];
            operands.push(match (is_constant, kind) {
                (true, Kind::Count(_)) => constant(arg, bits)? % u64::from(bits),
                (true, _) => constant(arg, bits)?,
                (false, _) => self.value(arg, bits)?,
            });
        }
        if let Some((dest, bits)) = dest.zip(form.result) {
            operands.insert(0, self.value(dest, bits)?);
        }
        if form.is_access() {
            operands.push(constant(offset.unwrap_or("0"), 32)?);
        }
        Ok(Some(Inst::new(opcode, &operands)))
    }

    fn value(&mut self, name: &str, bits: u32) -> Result<u64, String> {
        if !is_name(name) {
            return Err(format!("`{name}` is not a name"));
        }
        match *self.widths.entry(name.into()).or_insert(bits) {
            own if own == bits => Ok(self.isa.value(name, bits) as u64),
            own => Err(format!("`{name}` is an i{own}, where an i{bits} is needed")),
        }
    }
}

fn is_name(word: &str) -> bool {
    word.starts_with(|first: char| first.is_alphabetic() || "$_%".contains(first))
        && word.chars().all(|letter| letter.is_alphanumeric() || "$_%.".contains(letter))
}

fn constant(word: &str, bits: u32) -> Result<u64, String> {
    let plain = word.strip_suffix(&format!("_i{bits}")).unwrap_or(word);
    let (sign, unsigned) = plain.strip_prefix('-').map_or((1, plain), |rest| (-1, rest));
    let magnitude = unsigned.strip_prefix("0x").map_or(unsigned.parse(), |digits| u64::from_str_radix(digits, 16));
    let encoded = magnitude.ok().and_then(|it| Kind::Immediate { bits, encoded: bits }.encode(sign * i128::from(it)));
    encoded.ok_or_else(|| format!("`{word}` is not an i{bits}"))
}

/// A search assigns a cell as often as it likes. Here only the last assignment keeps the name, and only if that matters.
pub(super) fn print(isa: &Ir, program: &[Inst], live_out: &[u64]) -> String {
    let mut names: Vec<String> = isa.cells().iter().map(|cell| cell.name.clone()).collect();
    let mut fresh = (0..).map(|number| format!("t{number}")).filter(|name| isa.place(name).is_none());
    let dest = |inst: &Inst| isa.forms()[inst.opcode].result.map(|_| inst.operands[0] as usize);
    let mut text = String::new();
    for (place, inst) in program.iter().enumerate() {
        let form = &isa.forms()[inst.opcode];
        let operands = &inst.operands[usize::from(form.result.is_some())..];
        let mut args = Vec::new();
        for (&(bits, is_constant), &operand) in form.args.iter().zip(operands) {
            if !is_constant && names[operand as usize].is_empty() {
                names[operand as usize].extend(fresh.next());
            }
            args.push(match is_constant {
                true => format!("{}{}", signed(bits, operand), if bits == 64 { "_i64" } else { "" }),
                false => names[operand as usize].clone(),
            });
        }
        if let Some((cell, bits)) = dest(inst).zip(form.result) {
            let is_final = live_out[cell] != 0 && program[place + 1..].iter().all(|later| dest(later) != Some(cell));
            names[cell] = if is_final { isa.cells()[cell].name.clone() } else { fresh.next().unwrap_or_default() };
            let ty = if matches!(form.op, Op::Copy | Op::Select) { format!(": i{bits}") } else { String::new() };
            let _ = write!(text, "{}{ty} = ", names[cell]);
        }
        let offset = Some(operands[form.args.len()]).filter(|&offset| offset != 0).map(|offset| format!("[{offset}]"));
        let _ = writeln!(text, "{}{} {}", isa.opcodes()[inst.opcode].name, offset.unwrap_or_default(), args.join(", "));
    }
    text
}
