//! The rewrites on integers that are written as code. No rule says what they do, so each has examples in `code.txt`,
//! which the virtual machine compiles. The proof is that the native code computes the example, for all inputs.

use super::expression::Lowered;
use super::prove::{PROOF_TIME, Standing, describe, differ};
use super::{division, native};
use crate::domain::Terms;
use crate::effects::liveness;
use crate::isa::Isa;
use crate::isa::ir::Ir;
use crate::machine::{State, after};
use crate::solver::{Answer, Limit, Solver};
use crate::{Error, Result};

/// A rewrite that is written as code.
pub struct Rewrite<'r> {
    /// Its file, and what it does.
    pub title: &'r str,
    /// Programs in the IR that it applies to, with `;` between instructions.
    pub examples: Vec<&'r str>,
}

/// All that are shipped.
pub fn rewrites() -> impl Iterator<Item = Rewrite<'static>> {
    include_str!("code.txt").split("\n\n").filter(|paragraph| !paragraph.starts_with('#')).map(|paragraph| {
        let mut lines = paragraph.lines();
        Rewrite { title: lines.next().unwrap_or_default(), examples: lines.collect() }
    })
}

impl Rewrite<'_> {
    /// Proves its examples.
    pub fn prove(&self, solver: &mut Solver) -> Result<Standing> {
        if self.examples.is_empty() {
            return Ok(Standing::Skipped("it needs memory or several blocks, and is only tested"));
        }
        if !native::is_available() {
            return Ok(Standing::Skipped("this build or this machine has no native code"));
        }
        for example in &self.examples {
            if let Some(operation) = example.strip_prefix("by each constant: i64.") {
                return division::check_code(operation, solver, Limit::after(PROOF_TIME));
            }
            for ty in ["i32", "i64"].into_iter().take(1 + usize::from(example.contains("int."))) {
                let example = example.replace("int.", &format!("{ty}."));
                match prove_example(&example, solver).map_err(|error| Error::new(format!("{example}: {error}")))? {
                    Standing::Proved => {}
                    standing => return Ok(standing),
                }
            }
        }
        Ok(Standing::Proved)
    }
}

fn prove_example(example: &str, solver: &mut Solver) -> Result<Standing> {
    let mut isa = Ir::default();
    let program = isa.parse(&example.replace(';', "\n"))?;
    let result = program.last().map_or(0, |inst| inst.operands[0] as usize);
    let live = liveness(&isa, &program, &isa.live_out([isa.cells()[result].name.as_str()])?).swap_remove(0);
    let inputs = (0..live.len()).filter(|&cell| live[cell] != 0).collect();
    prove_compiled(&Lowered { isa, program, inputs, result }, solver)
}

/// Proves that the native code for a program computes it.
pub(super) fn prove_compiled(lowered: &Lowered, solver: &mut Solver) -> Result<Standing> {
    let example =
        lowered.isa.print(&lowered.program, &vec![0; lowered.isa.cells().len()]).trim_end().replace('\n', "; ");
    let terms = Terms::default();
    let before = State::unknown(&terms, lowered.isa.cells());
    let arguments: Vec<_> = lowered.inputs.iter().map(|&cell| before.cells[cell]).collect();
    let end = after(&lowered.isa, &terms, &lowered.program, &before);
    let sides =
        [(end.cells[lowered.result], end.trap), native::evaluate(&terms, &native::compile(lowered)?, &arguments)];
    Ok(match solver.refute(&terms, differ(&terms, sides[0], sides[1]), Limit::after(PROOF_TIME))? {
        Answer::Never => Standing::Proved,
        Answer::Unknown => Standing::Unproved(format!("the solver does not know about `{example}`")),
        Answer::When(model) => {
            let name = |&cell: &usize| {
                format!("{} = {:#x}, ", lowered.isa.cells()[cell].name, model.value(before.cells[cell]))
            };
            let [meant, got] = sides.map(|(value, trap)| describe((model.value(value), model.value(trap))));
            Standing::Wrong(format!(
                "with {}`{example}` {meant} and its code {got}",
                String::from_iter(lowered.inputs.iter().map(name))
            ))
        }
    })
}
