//! The nesting of blocks in the text format.
//!
//! The assembler finds a label by searching all the blocks around it, which for a `br_table` inside as many blocks as it
//! has arms takes the square of their number. So names are turned into depths here, first.

use hashbrown::HashMap;
use wast::core::{FuncKind, Instruction, ModuleField, ModuleKind};
use wast::token::{Id, Index};
use wast::{Error, Wat};

/// Compilers nest one block for each arm of a `switch`, which makes tens of thousands.
const DEEPEST: usize = 250_000;

pub(super) fn resolve(text: &mut Wat) -> Result<(), Error> {
    let Wat::Module(wast::core::Module { kind: ModuleKind::Text(fields), .. }) = text else { return Ok(()) };
    for field in fields {
        let ModuleField::Func(function) = field else { continue };
        let FuncKind::Inline { expression, .. } = &mut function.kind else { continue };
        let mut blocks = Blocks::default();
        for instruction in &mut expression.instrs {
            blocks.visit(instruction);
            if blocks.open.len() > DEEPEST {
                let message = format!("this function's blocks exceed the limit on nesting, {DEEPEST} levels");
                return Err(Error::new(function.span, message));
            }
        }
    }
    Ok(())
}

#[derive(Default)]
struct Blocks<'a> {
    /// The label of each, if it has one, with the position of the block whose label it hides.
    open: Vec<Option<(Id<'a>, Option<usize>)>>,
    positions: HashMap<Id<'a>, usize>,
}

impl<'a> Blocks<'a> {
    fn visit(&mut self, instruction: &mut Instruction<'a>) {
        use Instruction as I;
        match instruction {
            I::block(block) | I::if_(block) | I::loop_(block) | I::try_(block) => self.enter(block.label),
            I::try_table(table) => {
                table.catches.iter_mut().for_each(|catch| self.number(&mut catch.label));
                self.enter(table.block.label);
            }
            I::end(_) => self.leave(),
            I::delegate(label) => {
                self.leave();
                self.number(label);
            }
            I::br(label) | I::br_if(label) | I::br_on_null(label) | I::br_on_non_null(label) | I::rethrow(label) => {
                self.number(label);
            }
            I::br_on_cast(branch) => self.number(&mut branch.label),
            I::br_on_cast_fail(branch) => self.number(&mut branch.label),
            I::br_table(table) => {
                table.labels.iter_mut().chain([&mut table.default]).for_each(|label| self.number(label));
            }
            _ => {}
        }
    }

    fn enter(&mut self, label: Option<Id<'a>>) {
        let position = self.open.len();
        self.open.push(label.map(|label| (label, self.positions.insert(label, position))));
    }

    fn leave(&mut self) {
        match self.open.pop().flatten() {
            Some((label, Some(hidden))) => _ = self.positions.insert(label, hidden),
            Some((label, None)) => _ = self.positions.remove(&label),
            None => {}
        }
    }

    /// A name that no block has is left for the assembler to report.
    fn number(&self, label: &mut Index<'a>) {
        if let Index::Id(name) = *label
            && let Some(position) = self.positions.get(&name)
        {
            *label = Index::Num((self.open.len() - 1 - position) as u32, name.span());
        }
    }
}
