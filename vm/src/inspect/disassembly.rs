//! Native code as text that GNU `as` reads.

use std::collections::{BTreeSet, HashMap};
use std::fmt::Write;

use iced_x86::{Decoder, DecoderOptions, Formatter, Instruction, IntelFormatter, MemorySizeOptions, OpKind};
use patchpoint_optimizer::machine::NativeCode;

/// Every place that is jumped to or read has a label, named after its offset. Function `N` is `function_N`.
pub(super) fn disassemble(function: u32, code: &NativeCode) -> String {
    let (text, data) = code.bytes.split_at(code.instruction_bytes as usize);
    let instructions: Vec<Instruction> = Decoder::new(64, text, DecoderOptions::NONE).into_iter().collect();
    let callees: HashMap<_, _> = code.relocations.iter().map(|call| (u64::from(call.at) + 4, call.function)).collect();
    let mut notes = HashMap::new();
    notes.extend(
        code.traps.iter().map(|trap| (trap.pc, format!("{} at {:#x}", trap.code.name(), trap.position.offset))),
    );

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

    let mut out = format!(".intel_syntax noprefix\nfunction_{function}:\n");
    for instruction in &instructions {
        if labels.contains(&instruction.ip()) {
            let _ = writeln!(out, ".L{:x}:", instruction.ip());
        }
        let mut line = String::new();
        if is_branch(instruction) {
            formatter.format_mnemonic(instruction, &mut line);
            let _ = match callees.get(&instruction.next_ip()) {
                Some(callee) => write!(line, " function_{callee}"),
                None => write!(line, " .L{:x}", instruction.near_branch_target()),
            };
        } else {
            formatter.format(instruction, &mut line);
            if let (Some(target), Some(open), Some(close)) = (reference(instruction), line.find('['), line.find(']')) {
                line.replace_range(open..=close, &format!("[rip+.L{target:x}]"));
            }
        }
        let _ = match notes.get(&(instruction.ip() as u32)) {
            Some(note) => writeln!(out, "    {line:44} # {note}"),
            None => writeln!(out, "    {line}"),
        };
    }
    write_data(&mut out, data, text.len() as u64, &labels);
    out
}

/// Writes the constants and jump tables, which start at `offset`.
fn write_data(out: &mut String, mut data: &[u8], mut offset: u64, labels: &BTreeSet<u64>) {
    while !data.is_empty() {
        if labels.contains(&offset) {
            let _ = writeln!(out, ".L{offset:x}:");
        }
        let until_label = labels.range(offset + 1..).next().map_or(usize::MAX, |&next| (next - offset) as usize);
        let (row, rest) = data.split_at(data.len().min(until_label).min(16));
        let row: Vec<_> = row.iter().map(|byte| format!("{byte:#04x}")).collect();
        let _ = writeln!(out, "    .byte {}", row.join(", "));
        (data, offset) = (rest, offset + row.len() as u64);
    }
}
