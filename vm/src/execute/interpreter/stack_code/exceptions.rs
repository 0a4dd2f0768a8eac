//! Writes the code that throw and catch.
//!
//! Landing code keeps the exception just above the stack that its `try` started with, and tests the clauses in turn.

use patchpoint_optimizer::bytecode::UNTYPED;
use patchpoint_optimizer::wasm::BuiltinKind::*;
use patchpoint_optimizer::wasm::{Field, Storage};
use wasmparser::{BlockType, Catch};

use super::control::{BranchWhen, Chain, Label};
use super::emitter::Emitter;
use super::references::reader;
use crate::execute::interpreter::instructions as i;
use crate::execute::interpreter::operands::{Offset, ResultSlot, Slot};

/// What a `try` has yet to write.
pub(super) enum Handler {
    /// In its body: the clauses of a `try_table`, and where each call returns to.
    Trying { catches: Vec<Catch>, calls: Vec<u32> },
    /// In a legacy clause.
    Catching,
}

impl Handler {
    /// Whether code follows the end of the construct, which its last instruction must not fall into.
    pub fn has_code(&self) -> bool {
        !matches!(self, Self::Trying { calls, .. } if calls.is_empty())
    }
}

impl Emitter<'_> {
    pub fn open_try(&mut self, ty: BlockType, catches: Vec<Catch>) {
        let index = self.labels.len();
        let label = self.open(ty);
        label.enclosing_try = Some(index);
        label.handler = Some(Box::new(Handler::Trying { catches, calls: Vec::new() }));
    }

    /// Starts a legacy clause.
    pub fn open_catch(&mut self, tag: Option<u32>, offset: u32) {
        if self.skipped > 0 {
            return;
        }
        if self.is_reachable {
            self.branch(0);
        }
        let [.., outer, label] = &mut self.labels[..] else { unreachable!("validation found the `try`") };
        label.enclosing_try = outer.enclosing_try;
        let (exception, unmatched) = (label.height, std::mem::take(&mut label.otherwise));
        match label.handler.replace(Box::new(Handler::Catching)).as_deref() {
            Some(Handler::Trying { calls, .. }) if !calls.is_empty() => self.land(calls, exception, offset),
            _ => self.bind(unmatched),
        }
        if self.is_reachable {
            let (unmatched, top) = self.unpack(exception, tag);
            self.labels.last_mut().expect("validation found the `try`").otherwise = unmatched;
            self.set_top(top);
        }
    }

    /// Writes what follows the `try` that has just been closed.
    pub fn close_handler(&mut self, label: &mut Label, delegate: u32, offset: u32) {
        let exception = label.height;
        match label.handler.as_deref() {
            Some(Handler::Trying { catches, calls }) => {
                self.land(calls, exception, offset);
                catches.iter().for_each(|catch| self.catch(exception, catch));
            }
            _ => self.bind(std::mem::take(&mut label.otherwise)),
        }
        if self.is_reachable {
            self.throw(exception, delegate);
        }
    }

    /// Makes the exceptions of these calls land here, at the depth `exception`. The body of their `try` ends at `offset`.
    fn land(&mut self, calls: &[u32], exception: u32, offset: u32) {
        let landing = self.here();
        self.map.landings.extend(calls.iter().map(|&call| (call, landing)));
        // A branch that goes on either way counts the landings, and is where their exits lead.
        self.set_top(exception);
        self.push_number(0);
        self.height -= 1;
        let next = self.fork::<true, _>(Some(offset), |this| this.link(Chain::default()));
        self.bind(next);
        self.builtin(ExceptionCaught.with(0, 0), &[], exception);
        self.is_reachable = true;
    }

    fn catch(&mut self, exception: u32, catch: &Catch) {
        let (tag, depth, keeps) = match *catch {
            Catch::One { tag, label } => (Some(tag), label, false),
            Catch::OneRef { tag, label } => (Some(tag), label, true),
            Catch::All { label } => (None, label, false),
            Catch::AllRef { label } => (None, label, true),
        };
        let (unmatched, top) = self.unpack(exception, tag);
        self.set_height(top + u32::from(keeps));
        self.emit::<i::Carry, _>([self.slot(exception), self.slot(top), u32::from(keeps)]);
        self.branch(depth);
        self.bind(unmatched);
    }

    /// Puts the payload above the exception if it has this tag. It gives the jump for when it has not, and the depth above
    /// the payload.
    fn unpack(&mut self, exception: u32, tag: Option<u32>) -> (Chain, u32) {
        let Some(tag) = tag else { return (Chain::default(), exception + 1) };
        self.builtin(ExceptionIs.with(tag, 0), &[self.slot(exception)], exception + 1);
        self.set_top(exception + 2);
        self.emit::<BranchWhen<false>, _>([]);
        let (unmatched, count) = (self.link(Chain::default()), self.module.payload(tag).len() as u32);
        for index in 0..count {
            let operands =
                [self.slot(exception), Field::payload(index, UNTYPED).offset, self.slot(exception + 1 + index)];
            self.emit_handler(reader::<Offset<Slot>, ResultSlot>(Storage::I64), operands);
        }
        self.reach(exception + 1 + count);
        (unmatched, exception + 1 + count)
    }

    pub fn throw_new(&mut self, tag: u32) {
        let (exception, count) = (self.height, self.module.payload(tag).len() as u32);
        self.builtin(ExceptionNew.with(tag, 0), &[], exception);
        for index in 0..count {
            self.initialize(exception, Field::payload(index, UNTYPED), exception - count + index);
        }
        self.throw(exception, 0);
    }

    /// Throws the exception of the legacy clause at `depth` again.
    pub fn rethrow(&mut self, depth: u32) {
        self.throw(self.labels[self.labels.len() - 1 - depth as usize].height, 0);
    }

    /// Throws the operand at the depth `exception`, as from within the label at `depth`.
    pub fn throw(&mut self, exception: u32, depth: u32) {
        self.emit::<i::Throw, _>([self.slot(exception)]);
        self.may_throw(depth);
        self.is_reachable = false;
    }

    /// Lets the handler of the label at `depth` catch what the instruction just added throws.
    pub fn may_throw(&mut self, depth: u32) {
        let here = self.here();
        let handler = self.labels[self.labels.len() - 1 - depth as usize].enclosing_try;
        if let Some(Handler::Trying { calls, .. }) = handler.and_then(|index| self.labels[index].handler.as_deref_mut())
        {
            calls.push(here);
        }
    }
}
