//! Tests of native code: that of x86-64 and of AArch64 as disassemblers see it, and that of a made-up processor. The checkers run
//! in every compilation here.

#![cfg(feature = "native")]

mod aarch64;
mod allocation;
#[path = "../passes/expectations.rs"]
mod expectations;
mod listings;
#[path = "../passes/processor.rs"]
mod processor;
#[allow(dead_code, reason = "the tests of the passes use the rest")]
#[path = "../passes/program.rs"]
mod program;
mod second_processor;
mod shared;
mod stack_maps;

use iced_x86::{Decoder, DecoderOptions, Instruction};
use patchpoint_optimizer::isa::x64;
use patchpoint_optimizer::layout::Layout;
use patchpoint_optimizer::machine::NativeCode;
use patchpoint_optimizer::{EnteredAt, PassOptions, Target};
use program::Module;

fn checked() -> PassOptions {
    PassOptions { verify: true, ..PassOptions::default() }
}

/// Compiles the module's last function.
fn compile(module: &Module, options: &PassOptions) -> NativeCode {
    let job = module.job(module.functions().end - 1, EnteredAt::Call, Target::Native, options);
    x64::compile(&job, &Layout::default()).unwrap().0
}

fn listing(code: &NativeCode) -> Vec<Instruction> {
    Decoder::new(64, &code.bytes[..code.instruction_bytes as usize], DecoderOptions::NONE).into_iter().collect()
}
