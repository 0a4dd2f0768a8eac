//! The text form of a function, which [`super::parse`] reads back.
//!
//! ```text
//! function 7, locals 2
//!   variable $9: i32, slot 1, has_phi
//! b0:
//!   v4: i32 = param[0]
//!   $9.5 = i32.load[8] v4
//!   branch v4 -> b1, b2
//! b1:
//!   $9.6 = i32.add $9.5, 1
//!   jump -> b2
//! b2:
//!   $9.7 = phi b0 $9.5, b1 $9.6
//!   return $9.7
//! ```
//!
//! `v4` is a free value, `$9` a variable, and `$9.5` the value 5 as a version of the fixed variable 9. A constant is an
//! `i32` unless a suffix says otherwise. Immediates stand in brackets. The alternate form, `{:#}`, adds each edge's
//! probability and each instruction's position.

use std::fmt::{self, Display, Formatter};

use super::{Block, Callee, EnteredAt, Function, Id, Inst, Op, Position, Value, ValueFlags};
use crate::wasm::Type;

/// The reasons for a variable's kind, as they are written.
pub(super) const REASONS: [(ValueFlags, &str); 3] = [
    (ValueFlags::HAS_PHI, "has_phi"),
    (ValueFlags::AT_PATCHPOINT, "at_patchpoint"),
    (ValueFlags::IN_HANDLER, "in_handler"),
];

impl Display for Function<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "function {}, locals {}", self.index, self.locals)?;
        if let EnteredAt::Patchpoint(offset) = self.entry {
            write!(f, ", entry {offset:#x}")?;
        }
        writeln!(f, "{}", if self.is_lowered { ", lowered" } else { "" })?;
        for call in &self.inlined {
            writeln!(f, "  inlined {} {}", call.function, call.call)?;
        }
        self.write_variables(f)?;
        self.blocks.ids().try_for_each(|block| self.write_block(f, block))
    }
}

impl Function<'_> {
    /// A value as the text form writes it.
    pub fn show_value(&self, value: Value) -> impl Display {
        let data = self.values[value];
        fmt::from_fn(move |f| match data.variable {
            _ if data.flags.contains(ValueFlags::CONSTANT) => write_constant(f, data.ty, data.bits),
            _ if data.flags.contains(ValueFlags::NO_SSA) => write!(f, "${}", value.index()),
            Some(variable) => write!(f, "${}.{}", variable.index(), value.index()),
            None => write!(f, "{value}"),
        })
    }

    /// An instruction as the text form writes it, without its successors.
    pub fn show_inst(&self, inst: &Inst) -> impl Display {
        fmt::from_fn(move |f| {
            if let Some(dest) = inst.dest {
                self.write_dest(f, dest, inst.op.result().is_none())?;
            }
            self.write_op(f, inst.op)?;
            write_list(f, " ", inst.args.iter().map(|&arg| self.show_value(arg)), "")
        })
    }

    fn write_variables(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let mut mentioned = self.values.table(false);
        for block in self.blocks.iter() {
            let in_insts = block.insts.iter().flat_map(|inst| inst.args.iter().chain(&inst.dest));
            for &value in in_insts.chain(block.phis.iter().map(|phi| &phi.dest)) {
                mentioned[self.values[value].variable.unwrap_or(value)] = true;
            }
        }
        for variable in self.values.ids().filter(|&value| mentioned[value] && self.values.is_variable(value)) {
            let data = self.values[variable];
            write!(f, "  variable {}: {}", self.show_value(variable), data.ty)?;
            if let Some(slot) = data.slot {
                write!(f, ", slot {slot}")?;
            }
            let reasons = REASONS.iter().filter(|(flag, _)| data.flags.contains(*flag));
            write_list(f, ", ", reasons.map(|(_, name)| name), "")?;
            writeln!(f)?;
        }
        Ok(())
    }

    fn write_block(&self, f: &mut Formatter<'_>, block: Block) -> fmt::Result {
        let (data, details) = (&self.blocks[block], f.alternate());
        writeln!(f, "{block}:{}", if data.is_landing { " landing" } else { "" })?;
        for phi in &data.phis {
            f.write_str("  ")?;
            self.write_dest(f, phi.dest, true)?;
            f.write_str(if phi.args.is_empty() { "dead_phi" } else { "phi" })?;
            let mut args: Vec<_> = data.preds.iter().map(|edge| edge.block).zip(phi.args.iter().copied()).collect();
            args.sort_by_key(|&(from, _)| from);
            write_list(f, " ", args.iter().map(|&(from, arg)| format!("{from} {}", self.show_value(arg))), "")?;
            writeln!(f)?;
        }
        for inst in &data.insts {
            write!(f, "  {}", self.show_inst(inst))?;
            let succs = data.succs.iter().filter(|_| inst.op.is_terminator());
            let succs = succs.map(|edge| match details && data.succs.len() > 1 {
                true => format!("{} {:.1}%", edge.block, edge.probability * 100.0),
                false => edge.block.to_string(),
            });
            write_list(f, " -> ", succs, "")?;
            if details {
                write!(f, " {}", inst.position)?;
            }
            writeln!(f)?;
        }
        Ok(())
    }

    fn write_dest(&self, f: &mut Formatter<'_>, dest: Value, needs_type: bool) -> fmt::Result {
        write!(f, "{}", self.show_value(dest))?;
        if needs_type && self.values[dest].flags.is_empty() {
            write!(f, ": {}", self.values[dest].ty)?;
        }
        f.write_str(" = ")
    }

    fn write_op(&self, f: &mut Formatter<'_>, op: Op) -> fmt::Result {
        match op {
            Op::Param(slot) => write!(f, "param[{slot}]"),
            Op::Copy => f.write_str("copy"),
            Op::Unary(op) => write_name(f, op.name(), '.'),
            Op::Binary(op) => write_name(f, op.name(), '.'),
            Op::Select => f.write_str("select"),
            Op::Load(op, offset) => write_with_immediates(f, op.name(), &[offset]),
            Op::Store(op, offset) => write_with_immediates(f, op.name(), &[offset]),
            Op::Atomic(op, memory) => write_with_immediates(f, op.name(), &[memory]),
            Op::Vector(op, lane) => write_with_immediates(f, op.name(), &[lane.into()]),
            Op::VectorLoad(offset) => write_with_immediates(f, "V128Load", &[offset]),
            Op::VectorStore(offset) => write_with_immediates(f, "V128Store", &[offset]),
            Op::Wide(wide) => {
                let (name, immediates) = wide.spelling();
                write_name(f, &format!("Wide{name}"), '.')?;
                write_list(f, "[", immediates.into_iter().map(|immediate| immediate as i32), "]")
            }
            Op::ReferenceTarget => f.write_str("ref.target"),
            Op::TableTarget(table) => write!(f, "table.target[{table}]"),
            Op::Locate(memory) => write!(f, "locate[{memory}]"),
            Op::Allocate { ty, size } => write!(f, "allocate[{ty}, {size}]"),
            Op::Read(field) | Op::Write(field) | Op::Barrier(field) => {
                f.write_str(match op {
                    Op::Read(_) => "read.",
                    Op::Write(_) => "write.",
                    _ => "barrier.",
                })?;
                write_name(f, field.part.name(), '_')?;
                write!(f, ".{}[{}]", field.storage.name().to_lowercase(), field.offset)
            }
            Op::Nearby(distance) => write!(f, "nearby[{}]", distance.cast_unsigned()),
            Op::Header => f.write_str("header"),
            Op::Descriptor(ty) => write!(f, "descriptor[{ty}]"),
            Op::TrapIf(code) => {
                f.write_str("trap_if.")?;
                write_name(f, code.name(), '_')
            }
            Op::Charge => f.write_str("charge"),
            Op::CheckDeadline => f.write_str("check_deadline"),
            Op::GlobalGet(global) => write!(f, "global.get[{global}]"),
            Op::GlobalSet(global) => write!(f, "global.set[{global}]"),
            Op::Builtin(builtin) => write_with_immediates(
                f,
                builtin.kind.name(),
                &[builtin.first, builtin.second, builtin.is_metered.into()],
            ),
            Op::Call(callee) => write_call(f, "call", callee),
            Op::Invoke(callee) => write_call(f, "invoke", callee),
            Op::TailCall(callee) => write_call(f, "tail_call", callee),
            Op::Result(index) => write!(f, "result[{index}]"),
            Op::Patchpoint(index) => {
                let patchpoint = &self.patchpoints[index as usize];
                write!(f, "patchpoint[{:#x}", patchpoint.offset)?;
                write_list(f, ", ", &patchpoint.slots, "")?;
                f.write_str("]")?;
                patchpoint.boxes.iter().try_for_each(|boxed| {
                    write!(f, " box[{}, {}]", boxed.ty, boxed.length)?;
                    write_list(f, " slots[", &boxed.slots, "]")?;
                    write_list(f, " holders[", boxed.holders.as_flattened(), "]")?;
                    write_list(f, " fields[", &boxed.fields, "]")
                })
            }
            Op::Jump => f.write_str("jump"),
            Op::Branch { flipped } => f.write_str(if flipped { "branch.flipped" } else { "branch" }),
            Op::Switch(table) => {
                let name = if self.bounded_switches.contains(&table) { "switch.bounded[" } else { "switch[" };
                write_list(f, name, &self.switches[table as usize], "]")
            }
            Op::Return => f.write_str("return"),
            Op::Exit(index) => {
                f.write_str("exit")?;
                self.exits[index as usize].iter().try_for_each(|frame| {
                    write!(f, " frame[{}, {:#x}", frame.function, frame.offset)?;
                    write_list(f, ", ", frame.slots, "")?;
                    f.write_str("]")
                })
            }
            Op::Trap(code) => {
                f.write_str("trap.")?;
                write_name(f, &format!("{code:?}"), '_')
            }
        }
    }
}

impl Display for Type {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::I32 => "i32",
            Self::I64 => "i64",
            Self::F32 => "f32",
            Self::F64 => "f64",
            Self::Ref => "ref",
            Self::V128 => "v128",
            Self::V256 => "v256",
            Self::Half => "half",
        })
    }
}

impl Display for Position {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "@{:#x}", self.offset)?;
        if self.inlined > 0 { write!(f, " in {}", self.inlined) } else { Ok(()) }
    }
}

/// A NaN is written as its bits, since it has a payload.
fn write_constant(f: &mut Formatter<'_>, ty: Type, bits: u64) -> fmt::Result {
    match ty {
        Type::I32 => write!(f, "{}", bits as i32),
        Type::I64 => write!(f, "{}_i64", bits as i64),
        Type::F32 if !f32::from_bits(bits as u32).is_nan() => write!(f, "{:?}_f32", f32::from_bits(bits as u32)),
        Type::F64 if !f64::from_bits(bits).is_nan() => write!(f, "{:?}_f64", f64::from_bits(bits)),
        _ => write!(f, "{bits:#x}_{ty}"),
    }
}

/// Writes `I32TruncF32S` as `i32.trunc_f32_s`, with `separator` after the first word.
fn write_name(f: &mut Formatter<'_>, name: &str, mut separator: char) -> fmt::Result {
    for (index, letter) in name.char_indices() {
        if index > 0 && letter.is_ascii_uppercase() {
            write!(f, "{}", std::mem::replace(&mut separator, '_'))?;
        }
        write!(f, "{}", letter.to_ascii_lowercase())?;
    }
    Ok(())
}

/// Leaves out the zeros at the end of the immediates.
fn write_with_immediates(f: &mut Formatter<'_>, name: &str, immediates: &[u32]) -> fmt::Result {
    write_name(f, name, '.')?;
    let count = immediates.iter().rposition(|&immediate| immediate != 0).map_or(0, |last| last + 1);
    write_list(f, "[", &immediates[..count], "]")
}

fn write_call(f: &mut Formatter<'_>, name: &str, callee: Callee) -> fmt::Result {
    match callee {
        Callee::Function(function) => write!(f, "{name}[{function}]"),
        Callee::Indirect { ty, table } => write!(f, "{name}.indirect[{ty}, {table}]"),
        Callee::Reference { ty } => write!(f, "{name}.reference[{ty}]"),
        Callee::Throw => write!(f, "{name}.throw"),
    }
}

/// Writes the items between `open` and `close`, or nothing if there are none.
fn write_list(f: &mut Formatter<'_>, open: &str, items: impl IntoIterator<Item: Display>, close: &str) -> fmt::Result {
    let mut items = items.into_iter();
    let Some(first) = items.next() else { return Ok(()) };
    write!(f, "{open}{first}")?;
    items.try_for_each(|item| write!(f, ", {item}"))?;
    f.write_str(close)
}
