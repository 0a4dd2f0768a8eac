//! The instructions of x86-64, in Intel's syntax.

use iced_x86::{Decoder, DecoderOptions, Formatter, Instruction, IntelFormatter, MemorySizeOptions, OpKind, Register};

use super::{Decoded, TARGET};

/// Whether some code starts with `ud2`.
pub(super) fn always_faults(code: &[u8]) -> bool {
    code.starts_with(&[0x0f, 0x0b])
}

pub(super) fn decode(code: &[u8]) -> Vec<Decoded> {
    let mut formatter = IntelFormatter::new();
    let options = formatter.options_mut();
    options.set_hex_prefix("0x");
    options.set_hex_suffix("");
    options.set_uppercase_hex(false);
    options.set_space_after_operand_separator(true);
    options.set_memory_size_options(MemorySizeOptions::Always);
    let decode = |instruction: Instruction| {
        let (mut text, mut target) = (String::new(), None);
        if instruction.op0_kind() == OpKind::NearBranch64 {
            formatter.format_mnemonic(&instruction, &mut text);
            text.extend([" ", TARGET]);
            target = Some(instruction.near_branch_target());
        } else {
            formatter.format(&instruction, &mut text);
            if let (true, Some(open), Some(close)) =
                (instruction.is_ip_rel_memory_operand(), text.find('['), text.find(']'))
            {
                text.replace_range(open..=close, &format!("[rip+{TARGET}]"));
                target = Some(instruction.ip_rel_memory_address());
            }
        }
        let in_context = (instruction.memory_base() == Register::R15).then(|| instruction.memory_displacement32());
        Decoded { bytes: instruction.ip()..instruction.next_ip(), text, target, in_context }
    };
    Decoder::new(64, code, DecoderOptions::NONE).into_iter().map(decode).collect()
}
