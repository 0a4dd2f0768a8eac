//! What holds for all code for AArch64.

use fastrand::Rng;
use patchpoint_optimizer::isa::aarch64::{Extensions, compile};
use patchpoint_optimizer::layout::Layout;
use patchpoint_optimizer::machine::NativeCode;
use patchpoint_optimizer::{EnteredAt, PassOptions, Target};
use yaxpeax_arch::{Decoder, U8Reader};
use yaxpeax_arm::armv8::a64::{InstDecoder, Operand};

use crate::allocation::shuffle;
use crate::checked;

/// Each instruction, with the offset of the place that it refers to.
pub fn listing(code: &NativeCode) -> Vec<String> {
    let show = |(start, word): (i64, &[u8; 4])| {
        let instruction = InstDecoder::default().decode(&mut U8Reader::new(word)).unwrap();
        instruction.operands.iter().fold(instruction.to_string(), |text, operand| match operand {
            Operand::PCOffset(distance) => text.replace(&operand.to_string(), &format!("{:#x}", start + distance)),
            _ => text,
        })
    };
    (0..).step_by(4).zip(code.bytes[..code.instruction_bytes as usize].as_chunks().0).map(show).collect()
}

#[test]
fn the_checker_accepts_every_allocation_and_only_the_platforms_register_is_never_used() {
    let (mut random, mut is_used) = (Rng::with_seed(5), [false; 31]);
    for round in 0..200 {
        let module = shuffle(&mut random, ["i32", "f64"][round % 2], 3 + round / 2 % 45, round % 7 > 0);
        let options = PassOptions { level: [6, 6, 6, 3, 0][round % 5], ssa: round % 3 > 0, ..checked() };
        let job = module.job(module.functions().end - 1, EnteredAt::Call, Target::Native, &options);
        let text = listing(&compile(&job, &Layout::default(), Extensions::default()).unwrap().0).join(" ");
        let names = text.split([' ', ',', '[', ']']).filter_map(|word| word.strip_prefix(['w', 'x']));
        names.filter_map(|number| number.parse().ok()).for_each(|number: usize| is_used[number] = true);
    }
    assert!(!is_used[18]);
    assert!(is_used[..14].iter().chain(&is_used[19..]).all(|&is_used| is_used), "{is_used:?}");
}
