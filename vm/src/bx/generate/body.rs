//! The function that is being written: its code, its locals, and where each instruction came from.

use hashbrown::HashMap;
use wasm_encoder::{Function, InstructionSink, ValType};

use super::layout::Layout;
use super::places::Home;
use super::{Generator, MOST_BODY_BYTES, MOST_LOCALS};
use crate::bx::source::Span;

pub struct Body<'g, 'p, 's> {
    pub module: &'g mut Generator<'p, 's>,
    pub layout: &'p Layout<'p, 's>,
    pub bytes: Vec<u8>,
    /// The type of each local, parameters first.
    pub locals: Vec<ValType>,
    parameters: usize,
    scratch: HashMap<(ValType, Scratch), u32>,
    /// The locals that were [borrowed](Self::borrow) and have been given back.
    spare: HashMap<ValType, Vec<u32>>,
    /// The name of each local that has one, in order.
    pub names: Vec<(u32, String)>,
    /// Where each of the procedure's variables is, in the order of their declarations.
    pub homes: Vec<Home>,
    /// From each offset in `bytes` on, the offset in the script that the code came from.
    marks: Vec<(u32, u32)>,
}

/// What a local holds for some instructions, among which none of the script's expressions is evaluated.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Scratch {
    Object,
    Reference,
    Index,
    Position,
    End,
}

/// A function that has been written.
pub struct Finished {
    pub function: Function,
    pub names: Vec<(u32, String)>,
    /// As [`Body::marks`], from the start of `function`.
    pub marks: Vec<(u32, u32)>,
}

impl<'g, 'p, 's> Body<'g, 'p, 's> {
    pub fn new(module: &'g mut Generator<'p, 's>, parameters: &[ValType]) -> Self {
        let (bytes, scratch, spare, names, homes, marks) = Default::default();
        let (layout, locals) = (module.layout, parameters.to_vec());
        Self { module, layout, bytes, locals, parameters: parameters.len(), scratch, spare, names, homes, marks }
    }

    pub fn code(&mut self) -> InstructionSink<'_> {
        InstructionSink::new(&mut self.bytes)
    }

    /// Says that the next instructions come from `span`.
    pub fn at(&mut self, span: Span) -> InstructionSink<'_> {
        let offset = self.bytes.len() as u32;
        self.marks.pop_if(|(last, _)| *last == offset);
        if self.marks.last().is_none_or(|&(_, start)| start != span.start) {
            self.marks.push((offset, span.start));
        }
        self.code()
    }

    pub fn add_local(&mut self, ty: ValType) -> u32 {
        self.locals.push(ty);
        self.locals.len() as u32 - 1
    }

    pub fn scratch(&mut self, ty: ValType, role: Scratch) -> u32 {
        self.scratch.get(&(ty, role)).copied().unwrap_or_else(|| {
            let local = self.add_local(ty);
            self.scratch.insert((ty, role), local);
            local
        })
    }

    /// A local that keeps its value while expressions are evaluated, until it is given back.
    pub fn borrow(&mut self, ty: ValType) -> u32 {
        self.spare.get_mut(&ty).and_then(Vec::pop).unwrap_or_else(|| self.add_local(ty))
    }

    pub fn give_back(&mut self, local: u32) {
        self.spare.entry(self.locals[local as usize]).or_default().push(local);
    }

    /// Whether it is within Wasm's limits, with room for the declarations of its locals and for its last instructions.
    pub fn fits(&self) -> bool {
        const BYTES_PER_LOCAL: usize = 5;
        self.locals.len() <= MOST_LOCALS
            && self.bytes.len() + BYTES_PER_LOCAL * (self.locals.len() + 4) <= MOST_BODY_BYTES
    }

    /// Ends the function. If it has marks, its start is said to come from `span`.
    pub fn finish(mut self, span: Option<Span>) -> Finished {
        self.code().end();
        let mut function = Function::new_with_locals_types(self.locals.drain(self.parameters..));
        let header = function.byte_len() as u32;
        function.raw(self.bytes);
        let marks = self.marks.into_iter().map(|(offset, start)| (header + offset, start));
        let marks = span.map(|span| [(0, span.start)].into_iter().chain(marks).collect()).unwrap_or_default();
        Finished { function, names: self.names, marks }
    }
}
