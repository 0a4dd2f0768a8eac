//! `try_table`, `throw` and `throw_ref`, and the legacy instructions.
//!
//! A call inside a `try` ends its block, with an edge to the landing block of that `try`. The landing block tests the
//! clauses in turn, and throws the exception again if none takes it, so an unwinder knows nothing of tags.
//!
//! A legacy clause has code of its own, which may throw its exception again. So the exception stays on the stack, below
//! the clause's operands, as it does in tier 0.

use wasmparser::{BlockType, Catch};

use super::builder::Builder;
use super::control::Kind;
use crate::ir::{Block, Callee, Op, Value};
use crate::job::Error;
use crate::wasm::BuiltinKind::{self, *};
use crate::wasm::{Field, TrapCode, Type};

/// The chance that a call throws.
const THROWS: f32 = 1e-4;

impl Builder<'_, '_> {
    pub fn open_try(&mut self, ty: BlockType, catches: Vec<Catch>) {
        self.settle();
        self.open(Kind::Try { catches, landing: None }, ty, None);
    }

    /// Starts a legacy clause.
    pub fn open_catch(&mut self, tag: Option<u32>) {
        self.fall_to_label();
        let [.., outer, construct] = &mut self.constructs[..] else { unreachable!("validation found the `try`") };
        construct.enclosing_try = outer.enclosing_try;
        let height = construct.height;
        let kind = std::mem::replace(&mut construct.kind, Kind::Catching { unmatched: None });
        self.reset(height, &[Type::Ref]);
        let exception = self.stack[height];
        match kind {
            Kind::Try { landing: Some(landing), .. } => {
                let Some(caught) = self.start_landing(landing, height) else { return };
                self.emit_copy(exception, caught);
            }
            Kind::Catching { unmatched: Some(unmatched) } => self.start(unmatched),
            _ => return,
        }
        if let Some(tag) = tag {
            let unmatched = Some(self.test_tag(exception, tag));
            self.constructs.last_mut().expect("validation found the `try`").kind = Kind::Catching { unmatched };
            self.unpack(exception, tag);
        }
    }

    /// Throws the exception of the legacy clause whose operands start at `height`.
    pub fn rethrow(&mut self, height: usize) {
        let exception = self.operand(height, Type::Ref);
        self.stack.push(exception);
        self.throw(0);
    }

    /// The block where an exception lands that is thrown within the label at `depth`, if this function has one for it.
    pub fn landing(&mut self, depth: u32) -> Option<Block> {
        let index = self.constructs[self.constructs.len() - 1 - depth as usize].enclosing_try?;
        let Kind::Try { landing, .. } = &mut self.constructs[index].kind else { unreachable!("it is a `try`") };
        Some(*landing.get_or_insert_with(|| self.function.add_block(0)))
    }

    pub fn invoke(&mut self, callee: Callee, operands: usize, landing: Block) {
        let next = self.function.add_block(self.offset);
        let throws = if callee == Callee::Throw { 1.0 - THROWS } else { THROWS };
        self.apply(Op::Invoke(callee), operands, None);
        self.function.add_edge(self.current(), next, 1.0 - throws);
        self.function.add_edge(self.current(), landing, throws);
        self.block = Some(next);
    }

    pub fn throw_new(&mut self, tag: u32) {
        self.split_vectors(self.module.payload(tag).len());
        self.builtin(ExceptionNew, tag);
        let exception = self.pop();
        for (index, &ty) in self.module.payload(tag).iter().enumerate().rev() {
            let value = self.pop();
            self.emit(Op::Write(Field::payload(index as u32, ty)), None, &[exception, value]);
        }
        self.stack.push(exception);
        self.throw(0);
    }

    /// Throws the top of the stack, as from within the label at `depth`.
    pub fn throw(&mut self, depth: u32) {
        match self.landing(depth) {
            Some(landing) => self.invoke(Callee::Throw, 1, landing),
            None => self.apply(Op::Call(Callee::Throw), 1, None),
        }
        self.leave(Op::Trap(TrapCode::Unreachable), 0);
    }

    /// Fills the landing block of the `try` that has just been closed.
    pub fn land(&mut self, landing: Block, height: usize, catches: &[Catch], delegate: u32) -> Result<(), Error> {
        let after = self.block;
        let Some(exception) = self.start_landing(landing, height) else {
            self.block = after;
            return Ok(());
        };
        for catch in catches {
            let (tag, depth, keeps) = match *catch {
                Catch::One { tag, label } => (Some(tag), label, false),
                Catch::OneRef { tag, label } => (Some(tag), label, true),
                Catch::All { label } => (None, label, false),
                Catch::AllRef { label } => (None, label, true),
            };
            let height = self.stack.len();
            let unmatched = tag.map(|tag| self.test_tag(exception, tag));
            tag.into_iter().for_each(|tag| self.unpack(exception, tag));
            self.stack.extend(keeps.then_some(exception));
            self.carry_to(self.constructs.len() - 1 - depth as usize);
            self.truncate(height);
            self.block = unmatched;
            self.keep_to_budget()?;
            if unmatched.is_none() {
                break;
            }
        }
        if self.block.is_some() {
            self.stack.push(exception);
            self.throw(delegate);
        }
        self.block = after;
        Ok(())
    }

    /// Goes on in the landing block of a `try` with `height` operands below it, and gives its exception, unless it takes an exit.
    fn start_landing(&mut self, landing: Block, height: usize) -> Option<Value> {
        self.function.blocks[landing].is_landing = true;
        self.start(landing);
        if let Some(exit) = self.exit_for_landing(height) {
            self.jump(exit);
            return None;
        }
        self.builtin(ExceptionCaught, 0);
        Some(self.pop())
    }

    /// Goes on where the exception has this tag, and gives the block for where it has not.
    fn test_tag(&mut self, exception: Value, tag: u32) -> Block {
        let (taken, unmatched) = (self.function.add_block(self.offset), self.function.add_block(self.offset));
        self.stack.push(exception);
        self.builtin(ExceptionIs, tag);
        self.fork(taken, unmatched, 0.5);
        self.block = Some(taken);
        unmatched
    }

    /// Pushes an exception's payload.
    fn unpack(&mut self, exception: Value, tag: u32) {
        for (index, &ty) in self.module.payload(tag).iter().enumerate() {
            self.stack.push(exception);
            self.apply(Op::Read(Field::payload(index as u32, ty)), 1, Some(ty));
        }
    }

    fn builtin(&mut self, kind: BuiltinKind, immediate: u32) {
        self.apply(Op::Builtin(kind.with(immediate, 0)), kind.params().len(), kind.result());
    }
}
