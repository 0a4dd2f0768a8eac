//! Writes the code for structured control flow.

use hashbrown::HashMap;
use patchpoint_optimizer::bytecode::{Counted, Counters};
use wasmparser::{BlockType, BrTable, Result};

use super::emitter::Emitter;
use super::exceptions::Handler;
use super::prefixes::joinable;
use crate::execute::interpreter::instructions as i;
use crate::execute::interpreter::operands::{Bool, Consecutive, NotZero, Off, On, Stack, Targets};

pub(super) type BranchWhen<const WHEN: bool> = i::Branch<Bool<WHEN>, NotZero<Stack>, Off>;

/// An open `block`, `loop`, `if` or `try_table`, or the function itself.
pub(super) struct Label {
    /// The height of the stack below its parameters.
    pub height: u32,
    /// How many words it takes and gives, and how many a branch to it carries.
    params: u32,
    results: u32,
    carried: u32,
    /// The code unit that starts it, if it is a loop.
    header: Option<u32>,
    /// The targets that wait for its end, and for its `else` or its next legacy clause.
    exits: Chain,
    pub otherwise: Chain,
    /// The index of the innermost label, this one included, that catches what is thrown in it.
    pub enclosing_try: Option<usize>,
    pub handler: Option<Box<Handler>>,
}

/// Targets that are not known yet. Each holds the index of the one before it, and the first holds 0.
#[derive(Clone, Copy, Default)]
pub(super) struct Chain(u32);

impl Label {
    pub fn function(results: u32) -> Self {
        let none = Chain::default();
        Self {
            height: 0,
            params: 0,
            results,
            carried: results,
            header: None,
            exits: none,
            otherwise: none,
            enclosing_try: None,
            handler: None,
        }
    }
}

impl Emitter<'_> {
    pub fn open(&mut self, ty: BlockType) -> &mut Label {
        let (params, results) = self.module.block_signature(ty);
        let enclosing_try = self.labels.last().and_then(|outer| outer.enclosing_try);
        let params = params.len() as u32;
        let height = self.height - params;
        self.labels.push(Label { height, params, enclosing_try, ..Label::function(results.len() as u32) });
        self.labels.last_mut().expect("it was just added")
    }

    pub fn open_block(&mut self, ty: BlockType) {
        self.open(ty);
    }

    pub fn open_loop(&mut self, ty: BlockType, offset: u32) {
        let header = self.units.len() as u32;
        let label = self.open(ty);
        (label.header, label.carried) = (Some(header), label.params);
        self.emit::<i::CountStackTurn, _>([offset]);
        self.check_deadline();
    }

    pub fn open_if(&mut self, ty: BlockType, offset: u32) {
        self.height -= 1;
        let otherwise = self.fork::<false, _>(Some(offset), |this| this.link(Chain::default()));
        self.open(ty).otherwise = otherwise;
    }

    pub fn open_else(&mut self) {
        if self.skipped == 0 {
            let innermost = self.labels.len() - 1;
            if self.is_reachable {
                self.branch(0);
            }
            let otherwise = std::mem::take(&mut self.labels[innermost].otherwise);
            self.bind(otherwise);
            self.height = self.labels[innermost].height + self.labels[innermost].params;
        }
    }

    /// Ends a construct. If it is a `try`, what it does not catch goes to the handler of the label at `delegate` outside it.
    pub fn close(&mut self, delegate: u32, offset: u32) {
        if self.skipped > 0 {
            self.skipped -= 1;
            return;
        }
        let innermost = self.labels.len() - 1;
        let has_more = self.labels[innermost].handler.as_ref().is_some_and(|handler| handler.has_code());
        if self.is_reachable && (innermost == 0 || has_more) {
            self.branch(0);
        }
        let mut label = self.labels.pop().expect("validation matched this `end`");
        if has_more {
            self.close_handler(&mut label, delegate, offset);
        }
        self.bind(label.otherwise);
        self.bind(label.exits);
        self.set_height(label.height + label.results);
    }

    pub fn branch(&mut self, depth: u32) {
        let index = self.labels.len() - 1 - depth as usize;
        let Label { height, carried, .. } = self.labels[index];
        let first = self.slot(self.height - carried);
        match (index, carried) {
            (0, 0) => self.emit::<i::Return, _>([]),
            (0, 1) => self.emit::<i::ReturnOne<Stack>, _>([]),
            (0, _) => self.emit::<i::ReturnMany<Consecutive>, _>([first, first, carried]),
            _ => {
                if !self.is_plain_jump(depth) {
                    self.emit::<i::Carry, _>([first, self.slot(height), carried]);
                }
                self.emit::<i::Jump, _>([]);
                self.target(depth);
            }
        }
        self.is_reachable = false;
    }

    /// Whether a branch to the label at `depth` finds its values in place.
    fn is_plain_jump(&self, depth: u32) -> bool {
        let index = self.labels.len() - 1 - depth as usize;
        index > 0 && self.labels[index].height + self.labels[index].carried == self.height
    }

    /// It counts its outcomes if it is the `br_if` at an offset.
    pub fn branch_if(&mut self, depth: u32, offset: Option<u32>) {
        self.height -= 1;
        if self.is_plain_jump(depth) {
            self.fork::<true, _>(offset, |this| this.target(depth));
        } else {
            let over = self.fork::<false, _>(offset, |this| this.link(Chain::default()));
            self.branch(depth);
            self.bind(over);
        }
    }

    /// Adds a branch that jumps when its condition is `WHEN`, to where `target` says.
    #[inline(always)]
    pub fn fork<const WHEN: bool, R>(&mut self, offset: Option<u32>, target: impl FnOnce(&mut Self) -> R) -> R {
        match offset {
            Some(_) => self.emit_joined(joinable::<i::Branch<Bool<WHEN>, NotZero<Stack>, On>>(), []),
            None => self.emit::<BranchWhen<WHEN>, _>([]),
        }
        let result = target(self);
        offset.into_iter().for_each(|offset| self.add_counts(offset, Counted::Branch { jumps_when: WHEN }));
        result
    }

    #[inline(always)]
    fn add_counts(&mut self, offset: u32, kind: Counted) {
        self.counters.push(Counters { offset, at: self.units.len() as u32, kind });
        self.units.resize(self.units.len() + kind.units(), 0);
    }

    pub fn branch_table(&mut self, table: &BrTable, offset: u32) -> Result<()> {
        self.height -= 1;
        self.emit::<i::Switch<Bool<true>, Stack, Targets<On>>, _>([table.len()]);
        let mut detours: Vec<(u32, Chain)> = Vec::new();
        let mut positions = HashMap::new();
        for depth in table.targets().chain([Ok(table.default())]) {
            let depth = depth?;
            if self.is_plain_jump(depth) {
                self.target(depth);
                continue;
            }
            let position = *positions.entry(depth).or_insert(detours.len());
            if position == detours.len() {
                detours.push((depth, Chain::default()));
            }
            detours[position].1 = self.link(detours[position].1);
        }
        self.add_counts(offset, Counted::Switch(table.len() + 1));
        for (depth, arms) in detours {
            self.bind(arms);
            self.branch(depth);
        }
        self.is_reachable = false;
        Ok(())
    }

    /// Adds the target of a branch to the label at `depth`.
    fn target(&mut self, depth: u32) {
        let index = self.labels.len() - 1 - depth as usize;
        match self.labels[index].header {
            Some(header) => self.units.push(distance(self.units.len() as u32, header)),
            None => self.labels[index].exits = self.link(self.labels[index].exits),
        }
    }

    /// Adds a target to a chain.
    pub fn link(&mut self, chain: Chain) -> Chain {
        self.units.push(chain.0);
        Chain(self.units.len() as u32 - 1)
    }

    /// Makes every target of a chain lead here.
    pub fn bind(&mut self, Chain(mut at): Chain) {
        let here = self.units.len() as u32;
        self.is_reachable |= at != 0;
        while at != 0 {
            at = std::mem::replace(&mut self.units[at as usize], distance(at, here));
        }
    }
}

/// The target that the code unit at `from` holds to lead to the code unit at `to`.
fn distance(from: u32, to: u32) -> u32 {
    to.wrapping_sub(from).wrapping_mul(size_of::<u32>() as u32)
}
