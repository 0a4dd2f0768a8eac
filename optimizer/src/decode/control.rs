//! Structured control flow becomes blocks and edges, each edge with its probability.
//!
//! A block's rank is the offset at which its code starts, so the blocks of a loop are those ranked within it.

use hashbrown::HashMap;
use wasmparser::{BlockType, BrTable, Catch};

use super::builder::Builder;
use super::patchpoints::Root;
use crate::ir::{Block, EnteredAt, Op, Patchpoint};
use crate::job::Error;
use crate::wasm::{Instruction, Type};

/// The chance that a loop goes round again, where nothing was measured.
const LOOP_CONTINUES: f32 = 0.88;

/// The same for any other `br_if`. Most skip or leave something in a special case, so it is a little under a half.
const BRANCH_TAKEN: f32 = 0.4;

/// No outcome is less likely than this, however often the other was counted, so that frequencies keep their range.
const LEAST_CHANCE: f32 = 1e-5;

/// Each outcome is taken to have happened this much more often than was counted, so that none is impossible.
const UNSEEN: f32 = 0.05;

/// An open `block`, `loop`, `if` or `try_table`, or the function itself.
pub(super) struct Construct<'m> {
    pub kind: Kind,
    /// The height of the stack below its parameters.
    pub height: usize,
    params: &'m [Type],
    results: &'m [Type],
    /// Where a branch to it goes, made when the first is seen.
    label: Option<Block>,
    /// The index of the innermost construct, this one included, that catches what is thrown in it.
    pub enclosing_try: Option<usize>,
}

pub(super) enum Kind {
    Function,
    Block,
    Loop {
        offset: u32,
        holds_root: bool,
    },
    /// It has no block for its `else` if an exit stands for that.
    If {
        otherwise: Option<Block>,
    },
    Try {
        catches: Vec<Catch>,
        landing: Option<Block>,
    },
    /// A legacy `try` that is past its body. An exception that no clause has taken yet goes on in `unmatched`.
    Catching {
        unmatched: Option<Block>,
    },
}

impl<'m> Construct<'m> {
    pub fn function(results: &'m [Type]) -> Self {
        Self { kind: Kind::Function, height: 0, params: &[], results, label: None, enclosing_try: None }
    }

    /// The types of the values that a branch to it carries.
    fn carried(&self) -> &'m [Type] {
        if matches!(self.kind, Kind::Loop { .. }) { self.params } else { self.results }
    }
}

impl Builder<'_, '_> {
    /// Follows the nesting of code that cannot be reached, to find where it ends.
    pub fn skip(&mut self, instruction: &Instruction) -> Result<(), Error> {
        use Instruction::*;
        match instruction {
            Block(_) | Loop(_) | If(_) | TryTable(_) | Try(_) => self.skipped += 1,
            End | Delegate(_) if self.skipped > 0 => self.skipped -= 1,
            End => self.close(0)?,
            Delegate(depth) => self.close(*depth)?,
            Catch(tag) if self.skipped == 0 => self.open_catch(*tag),
            Else if self.skipped == 0 => self.open_else(),
            _ => {}
        }
        Ok(())
    }

    pub fn open(&mut self, kind: Kind, ty: BlockType, label: Option<Block>) {
        let (params, results) = self.module.block_signature(ty);
        let enclosing_try = match kind {
            Kind::Try { .. } => Some(self.constructs.len()),
            _ => self.constructs.last().and_then(|outer| outer.enclosing_try),
        };
        let height = self.stack.len() - params.len();
        self.constructs.push(Construct { kind, height, params, results, label, enclosing_try });
    }

    pub fn open_block(&mut self, ty: BlockType) {
        self.settle();
        self.open(Kind::Block, ty, None);
    }

    pub fn open_loop(&mut self, ty: BlockType) {
        self.settle();
        let header = self.function.add_block(self.offset);
        self.jump(header);
        self.block = Some(header);
        self.open(Kind::Loop { offset: self.offset, holds_root: false }, ty, Some(header));
        if self.function.entry == EnteredAt::Patchpoint(self.offset) {
            self.root = Some(Root { header, operands: self.stack.clone(), loops: Vec::new() });
            for construct in &mut self.constructs {
                if let Kind::Loop { holds_root, .. } = &mut construct.kind {
                    *holds_root = true;
                }
            }
        }
        if self.profiling {
            self.emit(Op::Patchpoint(self.function.patchpoints.len() as u32), None, &[]);
            self.function.patchpoints.push(Patchpoint { offset: self.offset, slots: Vec::new(), boxes: Vec::new() });
        }
        self.check_deadline();
    }

    pub fn open_if(&mut self, ty: BlockType) {
        let condition = self.pop();
        self.settle();
        let exits = [true, false].map(|holds| self.exit_when(holds));
        let [then, otherwise] = exits.map(|exit| exit.unwrap_or_else(|| self.function.add_block(self.offset)));
        self.stack.push(condition);
        self.fork(then, otherwise, self.probability(0.5));
        self.block = exits[0].is_none().then_some(then);
        self.open(Kind::If { otherwise: exits[1].is_none().then_some(otherwise) }, ty, None);
    }

    pub fn open_else(&mut self) {
        self.fall_to_label();
        let construct = self.constructs.last_mut().expect("validation matched this `else`");
        let Kind::If { otherwise } = std::mem::replace(&mut construct.kind, Kind::Block) else {
            unreachable!("validation matched this `else`")
        };
        let (height, params) = (construct.height, construct.params);
        self.reset(height, params);
        otherwise.into_iter().for_each(|otherwise| self.start(otherwise));
    }

    /// Ends a construct. If it is a `try`, what it does not catch goes to the handler of the label at `delegate` outside it.
    pub fn close(&mut self, delegate: u32) -> Result<(), Error> {
        let innermost = self.constructs.len() - 1;
        match self.constructs[innermost].kind {
            Kind::Function => {
                self.fall_to_label();
                return Ok(());
            }
            Kind::If { .. } => self.open_else(),
            Kind::Loop { offset, holds_root } => {
                self.close_loop(offset, holds_root);
                return Ok(());
            }
            Kind::Catching { .. } => self.fall_to_label(),
            Kind::Block | Kind::Try { .. } => {}
        }
        if self.constructs[innermost].label.is_some() {
            self.fall_to_label();
        }
        let construct = self.constructs.pop().expect("validation matched this `end`");
        match construct.kind {
            Kind::Try { catches, landing: Some(landing) } => {
                self.land(landing, construct.height, &catches, delegate)?
            }
            Kind::Catching { unmatched: Some(unmatched) } => {
                self.start(unmatched);
                self.rethrow(construct.height);
            }
            _ => {}
        }
        if let Some(label) = construct.label {
            self.reset(construct.height, construct.results);
            self.start(label);
        }
        Ok(())
    }

    /// No block and no temporary spans the end of a loop that may be peeled.
    fn close_loop(&mut self, offset: u32, holds_root: bool) {
        let header = self.constructs.pop().and_then(|construct| construct.label).expect("a loop has its header");
        if let (true, Some(root)) = (holds_root, &mut self.root) {
            root.loops.push((header, offset..self.offset));
        }
        if self.block.is_some() && holds_root {
            self.settle();
            let after = self.function.add_block(self.offset);
            self.jump(after);
            self.block = Some(after);
        }
    }

    /// Goes on in `block`, whose code starts here.
    pub fn start(&mut self, block: Block) {
        self.function.blocks[block].rank = self.offset;
        self.block = Some(block);
    }

    /// Leaves the innermost construct by its end.
    pub fn fall_to_label(&mut self) {
        if self.block.is_some() {
            self.branch(0);
        }
    }

    /// Branches with values that are not needed afterwards.
    pub fn branch(&mut self, depth: u32) {
        let index = self.constructs.len() - 1 - depth as usize;
        self.split_vectors(self.constructs[index].carried().len());
        if let (true, &[ty]) = (index > 0, self.constructs[index].carried()) {
            let (variable, value) = (self.operand(self.constructs[index].height, ty), self.pop());
            self.assign(variable, value);
            self.stack.push(variable);
        }
        self.carry_to(index);
    }

    /// Ends the block with a branch to the construct at `index`, and leaves the stack as it is.
    pub fn carry_to(&mut self, index: usize) {
        let (height, types) = (self.constructs[index].height, self.constructs[index].carried());
        let first = self.stack.len() - types.len();
        if index == 0 {
            let results = self.stack[first..].to_vec();
            self.emit(Op::Return, None, &results);
            self.block = None;
            return;
        }
        // Values only move down, so none is overwritten before it is read.
        for (position, &ty) in types.iter().enumerate() {
            let variable = self.operand(height + position, ty);
            self.emit_copy(variable, self.stack[first + position]);
        }
        let label = self.label(index);
        self.jump(label);
    }

    fn label(&mut self, index: usize) -> Block {
        *self.constructs[index].label.get_or_insert_with(|| self.function.add_block(0))
    }

    /// Where an edge leads that branches to the label at `depth`: there, or to a new block that moves the values.
    fn edge_target(&mut self, depth: u32) -> Block {
        let index = self.constructs.len() - 1 - depth as usize;
        if index > 0 && self.constructs[index].carried().is_empty() {
            return self.label(index);
        }
        self.split_vectors(self.constructs[index].carried().len());
        let (here, moves) = (self.block, self.function.add_block(self.offset));
        self.block = Some(moves);
        self.carry_to(index);
        self.block = here;
        moves
    }

    pub fn branch_if(&mut self, depth: u32) {
        let condition = self.pop();
        let [taken, passed] = [true, false].map(|holds| self.exit_when(holds));
        let target = taken.unwrap_or_else(|| self.edge_target(depth));
        let next = passed.unwrap_or_else(|| self.function.add_block(self.offset));
        let is_loop = matches!(self.constructs[self.constructs.len() - 1 - depth as usize].kind, Kind::Loop { .. });
        self.stack.push(condition);
        self.fork(target, next, self.probability(if is_loop { LOOP_CONTINUES } else { BRANCH_TAKEN }));
        self.block = passed.is_none().then_some(next);
    }

    /// Ends the block with a branch on the top of the stack.
    pub fn fork(&mut self, then: Block, otherwise: Block, probability: f32) {
        self.apply(Op::Branch { flipped: false }, 1, None);
        self.function.add_edge(self.current(), then, probability);
        self.function.add_edge(self.current(), otherwise, 1.0 - probability);
    }

    /// The chance that the condition here is true. A few counts move the guess, and many replace it.
    fn probability(&self, guess: f32) -> f32 {
        match *self.profile.outcomes(self.offset) {
            [yes, no] => {
                let measured = (yes as f32 + guess * 2.0 * UNSEEN) / (yes as f32 + no as f32 + 2.0 * UNSEEN);
                measured.clamp(LEAST_CHANCE, 1.0 - LEAST_CHANCE)
            }
            _ => guess,
        }
    }

    pub fn branch_table(&mut self, table: &BrTable) -> Result<(), Error> {
        let selector = self.pop();
        let (block, exit) = (self.current(), self.exit_for_arms(selector));
        let mut positions = HashMap::new();
        let mut arms = Vec::with_capacity(table.len() as usize + 1);
        for (arm, depth) in table.targets().chain([Ok(table.default())]).enumerate() {
            let (depth, exit) = (depth?, exit.as_ref().filter(|(_, leaves)| leaves[arm]).map(|&(exit, _)| exit));
            let next = positions.len() as u32;
            let position = *positions.entry(exit.is_none().then_some(depth)).or_insert(next);
            if position == next {
                let target = exit.unwrap_or_else(|| self.edge_target(depth));
                self.function.add_edge(block, target, UNSEEN);
                self.keep_to_budget()?;
            }
            arms.push(position);
        }
        let succs = &mut self.function.blocks[block].succs;
        for (&position, &count) in arms.iter().zip(self.profile.outcomes(self.offset)) {
            succs[position as usize].probability += count as f32;
        }
        let total: f32 = succs.iter().map(|edge| edge.probability).sum();
        succs.iter_mut().for_each(|edge| edge.probability /= total);
        self.stack.push(selector);
        self.leave(Op::Switch(self.function.switches.len() as u32), 1);
        self.function.switches.push(arms);
        Ok(())
    }
}
