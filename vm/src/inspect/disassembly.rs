//! Native code as text, in the Intel syntax of GNU `as`.

use std::collections::{BTreeSet, HashMap};

use iced_x86::{Decoder, DecoderOptions, Formatter, Instruction, IntelFormatter, MemorySizeOptions, OpKind, Register};
use patchpoint_optimizer::layout::{Layout, WORD};
use patchpoint_optimizer::machine::NativeCode;

use super::listing::{Line, LineKind, Listing};
use super::symbols::{Symbols, listed};
use crate::runtime::native_layout;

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
    let instructions: Vec<Instruction> = Decoder::new(64, text, DecoderOptions::NONE).into_iter().collect();
    let callees: HashMap<_, _> = code.relocations.iter().map(|call| (u64::from(call.at) + 4, call.function)).collect();
    let traps: HashMap<_, _> = code.traps.iter().map(|trap| (u64::from(trap.pc), trap.code)).collect();
    let (layout, mut origins) =
        (native_layout(symbols.module), code.trace.iter().flat_map(|trace| &trace.origins).peekable());

    let is_branch = |instruction: &Instruction| instruction.op0_kind() == OpKind::NearBranch64;
    let reference = |instruction: &Instruction| match is_branch(instruction) {
        true => (!callees.contains_key(&instruction.next_ip())).then(|| instruction.near_branch_target()),
        false => instruction.is_ip_rel_memory_operand().then(|| instruction.ip_rel_memory_address()),
    };
    let landings = code.calls.iter().filter_map(|call| call.landing).map(u64::from);
    let labels: BTreeSet<u64> = instructions.iter().filter_map(reference).chain(landings).collect();

    let mut formatter = IntelFormatter::new();
    let options = formatter.options_mut();
    options.set_hex_prefix("0x");
    options.set_hex_suffix("");
    options.set_uppercase_hex(false);
    options.set_space_after_operand_separator(true);
    options.set_memory_size_options(MemorySizeOptions::Always);

    let mut lines = vec![Line::new(LineKind::Label, format!("{}:", symbol(symbols, function)))];
    for instruction in &instructions {
        if labels.contains(&instruction.ip()) {
            lines.push(Line::new(LineKind::Label, format!(".L{:x}:", instruction.ip())));
        }
        let mut text = String::from("    ");
        if is_branch(instruction) {
            formatter.format_mnemonic(instruction, &mut text);
            let callee = callees.get(&instruction.next_ip()).map(|&callee| symbol(symbols, callee));
            text.extend([" ", &callee.unwrap_or_else(|| format!(".L{:x}", instruction.near_branch_target()))]);
        } else {
            formatter.format(instruction, &mut text);
            if let (Some(target), Some(open), Some(close)) = (reference(instruction), text.find('['), text.find(']')) {
                text.replace_range(open..=close, &format!("[rip+.L{target:x}]"));
            }
        }
        // Every access to memory may trap, so only the other traps are named.
        let trap =
            traps.get(&instruction.ip()).filter(|_| instruction.memory_base() != Register::R14).map(|code| code.name());
        let field = (instruction.memory_base() == Register::R15)
            .then(|| field(symbols, &layout, instruction.memory_displacement32()));
        lines.push(match origins.next_if(|&&(at, _)| u64::from(at) < instruction.next_ip()) {
            Some(&(_, position)) => Line {
                names: listed(trap.into_iter().chain(field.flatten())),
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
