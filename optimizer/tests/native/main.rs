//! Tests of the x86-64 back end, seen through the code that it gives. The checkers run in every compilation here.

#![cfg(feature = "x64")]

mod allocation;
#[path = "../passes/expectations.rs"]
mod expectations;
mod listings;
#[allow(dead_code, reason = "the tests of the passes use the rest")]
#[path = "../passes/program.rs"]
mod program;
mod stack_maps;

use iced_x86::{Decoder, DecoderOptions, Instruction};
use patchpoint_optimizer::layout::Layout;
use patchpoint_optimizer::x64::{self, NativeCode};
use patchpoint_optimizer::{Entry, Options, Target};
use program::Module;

fn checked() -> Options {
    Options { verify: true, ..Options::default() }
}

/// Compiles the module's last function.
fn compile(module: &Module, options: &Options) -> NativeCode {
    let job = module.job(module.functions().end - 1, Entry::Call, Target::Native, options);
    x64::compile(&job, &Layout::default()).unwrap().0
}

fn listing(code: &NativeCode) -> Vec<Instruction> {
    Decoder::new(64, &code.bytes[..code.instruction_bytes as usize], DecoderOptions::NONE).into_iter().collect()
}
