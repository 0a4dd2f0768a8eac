//! Gives the listings of a function the names and the lines of its source.

use std::cell::RefCell;
use std::sync::Arc;

use hashbrown::HashMap;
use patchpoint_optimizer::analysis::{Frequencies, Loops};
use patchpoint_optimizer::ir::{Callee, Function, InlinedCall, Inst, Op, Position, Value};
use patchpoint_optimizer::{Body, bytecode, wasm};

use super::listing::{Heat, Line, LineKind, Listing, Origin};
use crate::Result;
use crate::error::Printable;
use crate::module::symbols::Lines;
use crate::module::{Decoded, names};

/// The Wasm instructions after which a straight run ends.
const RUN_ENDS: [&str; 8] = ["block", "loop", "if", "else", "end", "br", "return", "catch"];

pub struct Symbols<'m> {
    pub module: &'m Decoded,
    lines: Option<Lines<'m>>,
    locals: HashMap<u32, &'m str>,
    globals: HashMap<u32, &'m str>,
    /// The local that each tier-0 slot starts.
    slots: HashMap<u32, u32>,
    /// As [`wasm::list`] gives it.
    stack_code: String,
    /// The offsets at which straight runs start, in order.
    runs: Vec<u32>,
    /// By the offset of an instruction, which also tells its function.
    origins: RefCell<HashMap<u32, Origin>>,
}

impl<'m> Symbols<'m> {
    pub fn new(module: &'m Decoded, function: u32, body: Body) -> Result<Self> {
        let mut declared = Vec::new();
        wasm::Reader::new(body, &mut declared)?;
        let (slots, _) = module.info.function_signature(function).locals(&declared);
        let slots = slots.into_iter().map(|(_, slot)| slot).zip(0..).collect();
        let ([locals, globals], stack_code) = (names::variables(module, function), wasm::list(body)?);
        let (mut runs, mut has_ended) = (Vec::new(), true);
        for (offset, name, _) in stack_code.lines().filter_map(parse_stack_code) {
            runs.extend(has_ended.then_some(offset));
            has_ended = RUN_ENDS.iter().any(|end| name.starts_with(end));
        }
        Ok(Self {
            module,
            lines: Lines::new(module),
            locals,
            globals,
            slots,
            stack_code,
            runs,
            origins: RefCell::default(),
        })
    }

    /// What follows "at" in a sentence about the instruction at an offset.
    pub fn place(&self, offset: u32) -> String {
        self.line(offset).map_or(format!("{offset:#x}"), |(_, number)| format!("line {number}"))
    }

    fn line(&self, offset: u32) -> Option<(&str, u32)> {
        self.lines.as_ref()?.line(offset)
    }

    pub fn function(&self, function: u32) -> String {
        Printable(&super::label_in(self.module, function)).to_string()
    }

    /// The name of the local in a slot.
    pub fn local(&self, slot: u32) -> Option<&'m str> {
        self.locals.get(self.slots.get(&slot)?).copied()
    }

    /// The name of the global that has this word.
    pub fn global(&self, word: u32) -> Option<&'m str> {
        self.globals.get(&word).copied().filter(|_| self.module.info.vector_globals.is_empty())
    }

    pub fn origin(&self, Position { offset, inlined }: Position, calls: &[InlinedCall]) -> Option<Origin> {
        let find = || match (self.line(offset), inlined.checked_sub(1)) {
            (Some((file, number)), _) => Origin::Line(Arc::from(file), number),
            (None, Some(call)) if !(self.runs[0]..=self.runs[self.runs.len() - 1]).contains(&offset) => {
                Origin::Inlined(self.function(calls[call as usize].function).into())
            }
            (None, _) => Origin::Wasm(self.runs[self.runs.partition_point(|&start| start <= offset).saturating_sub(1)]),
        };
        (offset > 0).then(|| self.origins.borrow_mut().entry(offset).or_insert_with(find).clone())
    }

    pub fn stack_code(&self) -> Listing {
        let line = |text: &str| {
            let Some((offset, name, operand)) = parse_stack_code(text) else { return Line::new(LineKind::Other, text) };
            let names = operand.and_then(|operand| match name {
                "local.get" | "local.set" | "local.tee" => self.locals.get(&operand).copied(),
                "global.get" | "global.set" => self.globals.get(&operand).copied(),
                "call" | "return_call" => self.module.function_name(operand),
                _ => None,
            });
            Line {
                names: listed(names),
                origin: self.origin(Position { offset, inlined: 0 }, &[]),
                ..Line::new(LineKind::Instruction, text)
            }
        };
        Listing { lines: self.stack_code.lines().map(line).collect() }
    }

    /// A function, given its text form.
    pub fn ir(&self, function: &Function, text: &str) -> Listing {
        let (mut texts, mut lines) = (text.lines().peekable(), Vec::new());
        let (local, frequencies) = (
            |value: Value| self.local(function.values[value].slot?),
            Frequencies::new(function, &Loops::new(function)),
        );
        // A block's label is the only line that is not indented, after the function's own.
        lines.extend(texts.next().map(|text| Line::new(LineKind::Other, text)));
        for (block, data) in function.blocks.entries() {
            while let Some(text) = texts.next_if(|text| text.starts_with(' ')) {
                let callee = text.trim().strip_prefix("inlined ").and_then(|rest| rest.split(' ').next()?.parse().ok());
                lines.push(Line {
                    names: listed(callee.and_then(|callee| self.module.function_name(callee))),
                    ..Line::new(LineKind::Other, text)
                });
            }
            let heat = Some(Heat::PerCall(frequencies.block(block)));
            let instruction = |text| Line { heat, ..Line::new(LineKind::Instruction, text) };
            lines.extend(texts.next().map(|text| Line::new(LineKind::Label, text)));
            for (phi, text) in data.phis.iter().zip(&mut texts) {
                lines.push(Line { names: listed(local(phi.dest)), ..instruction(text) });
            }
            for (inst, text) in data.insts.iter().zip(&mut texts) {
                let origin = self.origin(inst.position, &function.inlined).filter(|_| inst.op != Op::Jump);
                lines.push(Line {
                    names: listed(inst.dest.and_then(local).into_iter().chain(self.subject(inst))),
                    origin,
                    ..instruction(text)
                });
            }
        }
        Listing { lines }
    }

    /// The function or the global that an instruction names.
    fn subject(&self, inst: &Inst) -> Option<&'m str> {
        match inst.op {
            Op::Call(Callee::Function(callee))
            | Op::Invoke(Callee::Function(callee))
            | Op::TailCall(Callee::Function(callee)) => self.module.function_name(callee),
            Op::GlobalGet(word) | Op::GlobalSet(word) => self.global(word),
            _ => None,
        }
    }

    pub fn bytecode(&self, code: &bytecode::Listing) -> Listing {
        let (mut positions, mut last) = (code.positions.iter(), None);
        let line = |(number, text): (usize, &str)| {
            let Some(&position) = text.starts_with(' ').then(|| positions.next()).flatten() else {
                return Line::new(if number == 0 { LineKind::Other } else { LineKind::Label }, text);
            };
            last = self.origin(position, &code.inlined).or(last.take());
            let named = text.split_once("call ").and_then(|(before, rest)| {
                let (callee, after) = rest.split_once('(')?;
                let callee = callee.parse().ok().filter(|&callee| self.module.function_name(callee).is_some())?;
                Some(format!("{before}call {}({after}", self.function(callee)))
            });
            let global = text.split_once("global.").and_then(|(_, rest)| rest.split([' ', ',']).nth(1)?.parse().ok());
            let names = listed(global.and_then(|word| self.global(word)));
            Line { names, origin: last.clone(), ..Line::new(LineKind::Instruction, named.unwrap_or(text.into())) }
        };
        Listing { lines: code.text.lines().enumerate().map(line).collect() }
    }
}

/// The offset, the name and the first operand of the instruction on a line of stack code.
fn parse_stack_code(line: &str) -> Option<(u32, &str, Option<u32>)> {
    let mut words = line.split_whitespace();
    let offset = u32::from_str_radix(words.next()?.strip_prefix("0x")?, 16).ok()?;
    Some((offset, words.next()?, words.next().and_then(|word| word.parse().ok())))
}

pub fn listed<'n>(names: impl IntoIterator<Item = &'n str>) -> String {
    names.into_iter().map(|name| Printable(name).to_string()).collect::<Vec<_>>().join(", ")
}
