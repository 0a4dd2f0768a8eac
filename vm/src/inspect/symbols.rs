//! The names and the lines of a function's source, as comments on its listings.

use std::fmt::Write;

use hashbrown::HashMap;
use patchpoint_optimizer::ir::{Callee, Function, Inst, Op, Value};
use patchpoint_optimizer::{Body, wasm};

use crate::Result;
use crate::error::Printable;
use crate::module::symbols::Lines;
use crate::module::{Decoded, names};

/// The column at which comments start.
const COMMENT_COLUMN: usize = 44;

pub struct Symbols<'m> {
    module: &'m Decoded,
    lines: Option<Lines<'m>>,
    locals: HashMap<u32, &'m str>,
    globals: HashMap<u32, &'m str>,
    /// The local that each tier-0 slot starts.
    slots: HashMap<u32, u32>,
}

impl<'m> Symbols<'m> {
    pub fn new(module: &'m Decoded, function: u32, body: Body) -> Result<Self> {
        let mut declared = Vec::new();
        wasm::Reader::new(body, &mut declared)?;
        let (slots, _) = module.info.function_signature(function).locals(&declared);
        let slots = slots.into_iter().map(|(_, slot)| slot).zip(0..).collect();
        let [locals, globals] = names::variables(module, function);
        Ok(Self { module, lines: Lines::new(module), locals, globals, slots })
    }

    /// `file:line:column` for the instruction at an offset.
    pub fn source(&self, offset: u32) -> Option<String> {
        self.lines.as_ref()?.find(offset)
    }

    /// The name of the local in a slot.
    pub fn local(&self, slot: u32) -> Option<&'m str> {
        self.locals.get(self.slots.get(&slot)?).copied()
    }

    /// A listing from [`wasm::list`], with comments.
    pub fn stack_code(&self, listing: &str) -> String {
        let mut commented = Commented::new(self);
        for line in listing.lines() {
            let mut words = line.split_whitespace();
            let offset = words.next().and_then(|word| u32::from_str_radix(word.strip_prefix("0x")?, 16).ok());
            let name = words.next().zip(words.next().and_then(|word| word.parse().ok())).and_then(|it| match it {
                ("local.get" | "local.set" | "local.tee", local) => self.locals.get(&local).copied(),
                ("global.get" | "global.set", global) => self.globals.get(&global).copied(),
                ("call" | "return_call", function) => self.module.function_name(function),
                _ => None,
            });
            commented.add(line, name.into_iter(), offset);
        }
        commented.text
    }

    /// A function's text form, with comments.
    pub fn ir(&self, function: &Function, text: &str) -> String {
        let mut commented = Commented::new(self);
        let mut lines = text.lines().peekable();
        let local = |value: Value| self.local(function.values[value].slot?);
        // A block's label is the only line that is not indented, after the function's own.
        commented.add(lines.next().unwrap_or_default(), [].into_iter(), None);
        for block in function.blocks.iter() {
            while let Some(line) = lines.next_if(|line| line.starts_with(' ')) {
                commented.add(line, [].into_iter(), None);
            }
            commented.add(lines.next().unwrap_or_default(), [].into_iter(), None);
            commented.last_line = None;
            for (phi, line) in block.phis.iter().zip(&mut lines) {
                commented.add(line, local(phi.dest).into_iter(), None);
            }
            for (inst, line) in block.insts.iter().zip(&mut lines) {
                let offset = (!matches!(inst.op, Op::Jump)).then_some(inst.position.offset);
                commented.add(line, inst.dest.and_then(local).into_iter().chain(self.subject(inst)), offset);
            }
        }
        commented.text
    }

    /// The function or the global that an instruction names.
    fn subject(&self, inst: &Inst) -> Option<&'m str> {
        match inst.op {
            Op::Call(Callee::Function(callee))
            | Op::Invoke(Callee::Function(callee))
            | Op::TailCall(Callee::Function(callee)) => self.module.function_name(callee),
            Op::GlobalGet(word) | Op::GlobalSet(word) if self.module.info.vector_globals.is_empty() => {
                self.globals.get(&word).copied()
            }
            _ => None,
        }
    }
}

struct Commented<'c, 'm> {
    symbols: &'c Symbols<'m>,
    text: String,
    last_line: Option<u32>,
}

impl<'c, 'm> Commented<'c, 'm> {
    fn new(symbols: &'c Symbols<'m>) -> Self {
        Self { symbols, text: String::new(), last_line: None }
    }

    /// Adds a line with some names, and with its line in the source if that is not the one before.
    fn add<'n>(&mut self, line: &str, names: impl Iterator<Item = &'n str>, offset: Option<u32>) {
        let mut notes: Vec<_> = names.map(|name| Printable(name).to_string()).collect();
        if let Some(number) = offset.and_then(|offset| self.symbols.lines.as_ref()?.line(offset))
            && self.last_line.replace(number) != Some(number)
        {
            notes.push(format!("line {number}"));
        }
        let _ = match notes.is_empty() {
            true => writeln!(self.text, "{line}"),
            false => writeln!(self.text, "{line:COMMENT_COLUMN$} ; {}", notes.join(", ")),
        };
    }
}
