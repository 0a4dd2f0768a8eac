//! The instructions of AArch64.

use yaxpeax_arch::{Decoder, U8Reader};
use yaxpeax_arm::armv8::a64::{InstDecoder, Opcode, Operand};

use super::{Decoded, TARGET};

/// The register that has the context.
const CONTEXT: u16 = 28;

/// Whether some code starts with `udf`.
pub(super) fn always_faults(code: &[u8]) -> bool {
    code.starts_with(&[0; 4])
}

pub(super) fn decode(code: &[u8]) -> Vec<Decoded> {
    let decode = |(start, word): (u64, &[u8; 4])| {
        let text = format!(".inst {:#010x}", u32::from_le_bytes(*word));
        let mut decoded = Decoded { bytes: start..start + 4, text, target: None, in_context: None };
        let Ok(instruction) = InstDecoder::default().decode(&mut U8Reader::new(word)) else { return decoded };
        decoded.text = instruction.to_string();
        // The disassembler has an alias here that `as` lacks.
        if instruction.opcode == Opcode::DUP {
            decoded.text = decoded.text.replace("mov v", "dup v");
        }
        for operand in instruction.operands {
            match operand {
                Operand::PCOffset(distance) => {
                    decoded.text = decoded.text.replace(&operand.to_string(), TARGET);
                    decoded.target = Some(start.wrapping_add_signed(distance));
                }
                Operand::RegPreIndex(CONTEXT, offset, _) => decoded.in_context = offset.try_into().ok(),
                _ => {}
            }
        }
        decoded
    };
    (0..).step_by(4).zip(code.as_chunks().0).map(decode).collect()
}
