//! Native code as text, in the syntax of GNU `as`.

#[cfg_attr(not(target_arch = "aarch64"), path = "x64.rs")]
#[cfg_attr(target_arch = "aarch64", path = "aarch64.rs")]
mod isa;

use std::collections::{BTreeSet, HashMap};
use std::ops::Range;

use patchpoint_optimizer::layout::{Layout, WORD};
use patchpoint_optimizer::machine::NativeCode;
use patchpoint_optimizer::wasm::TrapCode;

use super::listing::{Line, LineKind, Listing};
use super::symbols::{Symbols, listed};
use crate::runtime::native_layout;

/// One instruction.
struct Decoded {
    bytes: Range<u64>,
    /// With [`TARGET`] in place of the name of its target.
    text: String,
    /// The place that it jumps to or reads, by its distance.
    target: Option<u64>,
    /// The offset that it reads or writes in the context.
    in_context: Option<u32>,
}

const TARGET: &str = "{}";

/// What `as` would read as a function's name: only some of its letters, and its index, so that it is like no other name and no register.
fn symbol(symbols: &Symbols, function: u32) -> String {
    const LONGEST: usize = 60;
    if symbols.module.function_name(function).is_none() {
        return format!("function_{function}");
    }
    let plain = |(at, letter): (usize, char)| {
        if letter.is_ascii_alphabetic() || letter.is_ascii_digit() && at > 0 { letter } else { '_' }
    };
    format!(
        "{}.{function}",
        symbols.function(function).chars().enumerate().map(plain).take(LONGEST).collect::<String>()
    )
}

/// Every place that is jumped to or read has a label, named after its offset. The code must have its trace.
pub(super) fn disassemble(symbols: &Symbols, function: u32, code: &NativeCode) -> Listing {
    let (text, data) = code.bytes.split_at(code.instruction_bytes as usize);
    let instructions = isa::decode(text);
    let callees: HashMap<_, _> = code.relocations.iter().map(|call| (u64::from(call.at) + 4, call.function)).collect();
    // Every access to memory may trap, so only the other traps are named.
    let traps = code
        .traps
        .iter()
        .filter(|trap| isa::always_faults(&text[trap.pc as usize..]) || trap.code != TrapCode::MemoryOutOfBounds);
    let traps: HashMap<_, _> = traps.map(|trap| (u64::from(trap.pc), trap.code)).collect();
    let (layout, mut origins) =
        (native_layout(symbols.module), code.trace.iter().flat_map(|trace| &trace.origins).peekable());
    let local_target =
        |instruction: &Decoded| instruction.target.filter(|_| !callees.contains_key(&instruction.bytes.end));
    let landings = code.calls.iter().filter_map(|call| call.landing).map(u64::from);
    let labels: BTreeSet<u64> = instructions.iter().filter_map(local_target).chain(landings).collect();

    let mut lines = vec![Line::new(LineKind::Label, format!("{}:", symbol(symbols, function)))];
    for Decoded { bytes, text, target, in_context } in instructions {
        if labels.contains(&bytes.start) {
            lines.push(Line::new(LineKind::Label, format!(".L{:x}:", bytes.start)));
        }
        let callee = callees.get(&bytes.end).map(|&callee| symbol(symbols, callee));
        let name = callee.or(target.map(|target| format!(".L{target:x}"))).unwrap_or_default();
        let text = format!("    {}", text.replace(TARGET, &name));
        let trap = traps.get(&bytes.start).map(|code| code.name());
        lines.push(match origins.next_if(|&&(at, _)| u64::from(at) < bytes.end) {
            Some(&(_, position)) => Line {
                names: listed(trap.into_iter().chain(in_context.and_then(|offset| field(symbols, &layout, offset)))),
                origin: symbols.origin(position, &code.inlined),
                ..Line::new(LineKind::Instruction, text)
            },
            None => Line::new(LineKind::Other, text),
        });
    }
    add_data(&mut lines, data, text.len() as u64, &labels);
    Listing { lines }
}

/// What the context has at an offset.
fn field<'m>(symbols: &Symbols<'m>, layout: &Layout, offset: u32) -> Option<&'m str> {
    let position =
        |first: u32, count: usize| Some(offset.checked_sub(first)? / WORD).filter(|&index| (index as usize) < count);
    let (info, stubs) = (&symbols.module.info, layout.stubs);
    let fields = [
        (layout.stack_limit, "the stack's limit"),
        (layout.memory_length, "the memory's length"),
        (layout.shared_length, "where the memory's length is"),
        (layout.runs, "the heap's free runs"),
        (layout.cards, "the write barrier"),
        (layout.descriptors, "the types"),
        (layout.deadline, "the deadline"),
        (layout.unseen_edge_countdown, "an edge that the profile never saw"),
        (layout.flat_keys, "the table"),
        (stubs.builtin, "the runtime"),
        (stubs.refill, "the collector"),
        (stubs.memory_copy, "memory.copy"),
        (stubs.memory_fill, "memory.fill"),
        (stubs.throw, "throw"),
        (stubs.exit, "back to tier 0"),
    ];
    (position(layout.globals, info.globals.len()).and_then(|word| symbols.global(word)))
        .or_else(|| symbols.module.function_name(position(layout.imports, info.imported_functions as usize)?))
        .or_else(|| fields.into_iter().find(|&(own, _)| own == offset).map(|(_, name)| name))
}

/// Adds the constants and jump tables, which start at `offset`.
fn add_data(lines: &mut Vec<Line>, mut data: &[u8], mut offset: u64, labels: &BTreeSet<u64>) {
    while !data.is_empty() {
        if labels.contains(&offset) {
            lines.push(Line::new(LineKind::Label, format!(".L{offset:x}:")));
        }
        let until_label = labels.range(offset + 1..).next().map_or(usize::MAX, |&next| (next - offset) as usize);
        let (row, rest) = data.split_at(data.len().min(until_label).min(16));
        let row: Vec<_> = row.iter().map(|byte| format!("{byte:#04x}")).collect();
        lines.push(Line::new(LineKind::Other, format!("    .byte {}", row.join(", "))));
        (data, offset) = (rest, offset + row.len() as u64);
    }
}
