//! `vm run`.

use std::mem::ManuallyDrop;

use crate::failure::Failure;
use crate::program::{Options, Program};

pub fn run(options: &Options) -> Result<(), Failure> {
    options.hosted(|stats| {
        let module = options.load(&options.config(), stats)?;
        // The process is about to end, which frees everything faster than dropping it would.
        ManuallyDrop::new(Program::new(options, &module)?).run(stats)
    })
}
