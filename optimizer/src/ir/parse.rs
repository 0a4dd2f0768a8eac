//! Reads the text form that [`super::print`] describes. `;;` starts a comment.
//!
//! Values and blocks keep their numbers. The text is only read here: [`crate::analysis::check`] says whether it is valid.

use std::fmt;

use bumpalo::Bump;
use bumpalo::collections::Vec as ArenaVec;

use super::print::REASONS;
use super::{
    Block, Callee, EnteredAt, ExitFrame, Function, Id, InlinedCall, Op, Patchpoint, Phi, Position, RemovedBox, Value,
    ValueData, ValueFlags,
};
use crate::wasm::{
    AtomicOp, BinaryOp, Builtin, BuiltinKind, Field, LoadOp, Part, Storage, StoreOp, TrapCode, Type, UnaryOp, VectorOp,
};

/// Values and blocks are numbered below this, which bounds what a short text can allocate.
const MOST_IDS: usize = 1 << 20;

/// What is wrong with a text, and where.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ParseError {
    /// The line, from 1.
    pub line: usize,
    /// The fault.
    pub message: String,
}

impl fmt::Display for ParseError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "line {}: {}", self.line, self.message)
    }
}

impl std::error::Error for ParseError {}

/// Reads one function.
pub fn parse<'a>(arena: &'a Bump, text: &str) -> Result<Function<'a>, ParseError> {
    let lines = text.lines().enumerate().map(|(index, line)| Line::new(index + 1, line));
    let lines: Vec<Line> = lines.filter(|line| !line.words.is_empty()).collect();
    let mut parser = Parser { function: Function::new(arena, 0, EnteredAt::Call), block: None, phis: Vec::new() };
    // Constants are numbered after every value that has a name.
    let numbers = lines.iter().flat_map(|line| &line.words).filter_map(|word| value_number(word));
    for _ in 0..numbers.filter(|&number| number < MOST_IDS).max().map_or(0, |last| last + 1) {
        parser.function.values.temporary(Type::I32);
    }
    for _ in 1..lines.iter().filter(|line| line.is_label()).count() {
        parser.function.add_block(parser.function.blocks.len() as u32);
    }
    let last = lines.last().map_or(1, |line| line.number);
    for mut line in lines {
        // A message quotes the line, which may hold anything.
        let outcome = parser.line(&mut line).map_err(|message| message.escape_debug().to_string());
        outcome.map_err(|message| ParseError { line: line.number, message })?;
    }
    parser.block.ok_or_else(|| ParseError { line: last, message: "expected a block, such as `b0:`".into() })?;
    parser.finish()
}

type Parse<T = ()> = Result<T, String>;

/// The words of a line that are still to be read, last first.
struct Line<'t> {
    number: usize,
    words: Vec<&'t str>,
}

impl<'t> Line<'t> {
    fn new(number: usize, text: &'t str) -> Self {
        let mut words = Vec::new();
        for mut rest in text.split(";;").next().unwrap_or("").split([' ', '\t', ',']) {
            while let Some(at) = rest.find(['[', ']', ':', '=', '@']) {
                words.extend([&rest[..at], &rest[at..=at]]);
                rest = &rest[at + 1..];
            }
            words.push(rest);
        }
        Self { number, words: words.into_iter().rev().filter(|word| !word.is_empty()).collect() }
    }

    fn is_label(&self) -> bool {
        matches!(self.words[..], [.., ":", name] if name.starts_with('b'))
    }

    fn peek(&self) -> Option<&'t str> {
        self.words.last().copied()
    }

    fn accept(&mut self, word: &str) -> bool {
        self.words.pop_if(|next| *next == word).is_some()
    }

    /// Takes the next word, which `read` must understand.
    fn take<T>(&mut self, what: &str, read: impl FnOnce(&'t str) -> Option<T>) -> Parse<T> {
        let word = self.words.pop().ok_or_else(|| format!("expected {what} at the end of the line"))?;
        read(word).ok_or_else(|| format!("expected {what}, found `{word}`"))
    }

    fn expect(&mut self, wanted: &str) -> Parse {
        self.take(&format!("`{wanted}`"), |word| (word == wanted).then_some(()))
    }

    fn number(&mut self) -> Parse<u32> {
        self.take("a number", |word| integer(word)?.try_into().ok())
    }

    fn ty(&mut self) -> Parse<Type> {
        self.take("a type", type_named)
    }

    fn position(&mut self) -> Parse<Position> {
        let offset = if self.accept("@") { self.number()? } else { 0 };
        Ok(Position { offset, inlined: if self.accept("in") { self.number()? } else { 0 } })
    }
}

struct Parser<'a> {
    function: Function<'a>,
    block: Option<Block>,
    phis: Vec<WrittenPhi>,
}

/// A phi whose block does not have all its edges yet.
struct WrittenPhi {
    line: usize,
    block: Block,
    dest: Value,
    args: Vec<(Block, Value)>,
}

impl<'a> Parser<'a> {
    fn line(&mut self, line: &mut Line) -> Parse {
        match self.block {
            _ if line.is_label() => self.label(line)?,
            Some(block) => self.instruction(line, block)?,
            None => self.declaration(line)?,
        }
        line.peek().map_or(Ok(()), |word| Err(format!("expected the end of the line, found `{word}`")))
    }

    fn declaration(&mut self, line: &mut Line) -> Parse {
        if line.accept("function") {
            self.function.index = line.number()?;
            self.function.locals = if line.accept("locals") { line.number()? } else { 0 };
            if line.accept("entry") {
                self.function.entry = EnteredAt::Patchpoint(line.number()?);
            }
            self.function.is_lowered = line.accept("lowered");
        } else if line.accept("inlined") {
            self.function.inlined.push(InlinedCall { function: line.number()?, call: line.position()? });
        } else {
            line.take("`function`, `inlined`, `variable` or a block", |word| (word == "variable").then_some(()))?;
            let variable = line.take("a variable, such as `$1`", |word| value_named(word.strip_prefix('$')?))?;
            line.expect(":")?;
            let (ty, slot) = (line.ty()?, if line.accept("slot") { Some(line.number()?) } else { None });
            let reasons = REASONS.iter().filter(|(_, name)| line.accept(name));
            let flags = reasons.fold(ValueFlags::NO_SSA, |flags, &(reason, _)| flags | reason);
            self.function.values[variable] = ValueData { ty, flags, slot, variable: None, bits: 0 };
        }
        Ok(())
    }

    fn label(&mut self, line: &mut Line) -> Parse {
        let block = Block::new(self.block.map_or(0, |block| block.index() + 1));
        line.expect(&block.to_string())?;
        line.expect(":")?;
        self.function.blocks[block].is_landing = line.accept("landing");
        self.block = Some(block);
        Ok(())
    }

    fn instruction(&mut self, line: &mut Line, block: Block) -> Parse {
        if self.function.blocks[block].insts.last().is_some_and(|last| last.op.is_terminator()) {
            return Err(format!("{block} has ended, so a new block must come first"));
        }
        let dest = if line.words.contains(&"=") { Some(self.destination(line)?) } else { None };
        let name = line.take("an operation", Some)?;
        if let ("phi" | "dead_phi", Some(dest)) = (name, dest) {
            let mut args = Vec::new();
            while name == "phi" && (args.is_empty() || line.peek().is_some()) {
                args.push((self.block_named(line)?, self.value(line)?));
            }
            self.phis.push(WrittenPhi { line: line.number, block, dest, args });
            return Ok(());
        }
        let immediates = immediates(line)?;
        let op = self.op(name, &immediates).ok_or_else(|| match immediates.len() {
            0 => format!("there is no operation `{name}` without immediates"),
            count => format!("there is no operation `{name}` with {count} immediates"),
        })?;
        if let Some((dest, ty)) = dest.filter(|&dest| self.function.values[dest].flags.is_empty()).zip(op.result()) {
            self.function.values[dest].ty = ty;
        }
        while let Op::Patchpoint(index) = op
            && line.accept("box")
        {
            self.function.patchpoints[index as usize].boxes.push(removed_box(line)?);
        }
        if let Op::Exit(_) = op {
            self.function.exits.push(exit_frames(line, self.function.arena)?);
        }
        let mut args = Vec::new();
        while !matches!(line.peek(), None | Some("->" | "@")) {
            args.push(self.value(line)?);
        }
        if op.is_terminator() && line.accept("->") {
            self.successors(line, block)?;
        }
        let inst = self.function.inst(op, dest, &args, line.position()?);
        self.function.blocks[block].insts.push(inst);
        Ok(())
    }

    fn destination(&mut self, line: &mut Line) -> Parse<Value> {
        let dest = self.value(line)?;
        if self.function.values[dest].flags.is_empty() && line.accept(":") {
            self.function.values[dest].ty = line.ty()?;
        }
        line.expect("=").map(|()| dest)
    }

    fn successors(&mut self, line: &mut Line, block: Block) -> Parse {
        let mut edges = Vec::new();
        while !matches!(line.peek(), None | Some("@")) {
            let target = self.block_named(line)?;
            let has_share = line.peek().is_some_and(|word| word.ends_with('%'));
            let share = has_share.then(|| line.take("a share", |word| word.strip_suffix('%')?.parse::<f32>().ok()));
            edges.push((target, share.transpose()?));
        }
        for &(target, share) in &edges {
            self.function.add_edge(block, target, share.map_or(1.0 / edges.len() as f32, |share| share / 100.0));
        }
        Ok(())
    }

    fn op(&mut self, name: &str, immediates: &[u32]) -> Option<Op> {
        let (head, tail) = name.split_once('.').unwrap_or((name, ""));
        let joined = name.replace(['.', '_'], "");
        let callee = || match (tail, immediates) {
            ("", &[function]) => Some(Callee::Function(function)),
            ("indirect", &[ty, table]) => Some(Callee::Indirect { ty, table }),
            ("reference", &[ty]) => Some(Callee::Reference { ty }),
            ("throw", []) => Some(Callee::Throw),
            _ => None,
        };
        Some(match (head, tail, immediates) {
            ("param", "", &[slot]) => Op::Param(slot),
            ("copy", "", []) => Op::Copy,
            ("select", "", []) => Op::Select,
            ("v128", "load", [] | [_]) => Op::VectorLoad(immediates.iter().sum()),
            ("v128", "store", [] | [_]) => Op::VectorStore(immediates.iter().sum()),
            ("wide", ..) => Op::Wide(super::Wide::from_spelling(&joined["wide".len()..], immediates)?),
            ("ref", "target", []) => Op::ReferenceTarget,
            ("table", "target", &[table]) => Op::TableTarget(table),
            ("locate", "", &[memory]) => Op::Locate(memory),
            ("allocate", "", &[ty, size]) => Op::Allocate { ty, size },
            ("read" | "write" | "barrier", _, &[offset]) => {
                let (part, storage) = tail.split_once('.')?;
                let (part, storage) = (Part::from_name(&part.replace('_', ""))?, Storage::from_name(storage)?);
                let field = Field { part, storage, offset };
                match head {
                    "read" => Op::Read(field),
                    "write" => Op::Write(field),
                    _ => Op::Barrier(field),
                }
            }
            ("nearby", "", &[distance]) => Op::Nearby(distance.cast_signed()),
            ("header", "", []) => Op::Header,
            ("descriptor", "", &[ty]) => Op::Descriptor(ty),
            ("trap_if", _, []) => Op::TrapIf(TrapCode::from_name(&tail.replace('_', ""))?),
            ("charge", "", []) => Op::Charge,
            ("check_deadline", "", []) => Op::CheckDeadline,
            ("global", "get", &[global]) => Op::GlobalGet(global),
            ("global", "set", &[global]) => Op::GlobalSet(global),
            ("call", ..) => Op::Call(callee()?),
            ("invoke", ..) => Op::Invoke(callee()?),
            ("tail_call", ..) => Op::TailCall(callee()?),
            ("result", "", &[index]) => Op::Result(index),
            ("patchpoint", "", &[offset, ref slots @ ..]) => {
                self.function.patchpoints.push(Patchpoint { offset, slots: slots.to_vec(), boxes: Vec::new() });
                Op::Patchpoint(self.function.patchpoints.len() as u32 - 1)
            }
            ("jump", "", []) => Op::Jump,
            ("branch", "" | "flipped", []) => Op::Branch { flipped: !tail.is_empty() },
            ("switch", "" | "bounded", [_, ..]) => {
                let table = self.function.switches.len() as u32;
                self.function.switches.push(immediates.to_vec());
                self.function.bounded_switches.extend((!tail.is_empty()).then_some(table));
                Op::Switch(table)
            }
            ("return", "", []) => Op::Return,
            ("exit", "", []) => Op::Exit(self.function.exits.len() as u32),
            ("trap", _, []) => Op::Trap(TrapCode::from_name(&joined["trap".len()..])?),
            _ => {
                let immediate = |index: usize| immediates.get(index).copied().unwrap_or(0);
                let with = |most: usize| if immediates.len() <= most { joined.as_str() } else { "" };
                None.or(UnaryOp::from_name(with(0)).map(Op::Unary))
                    .or(BinaryOp::from_name(with(0)).map(Op::Binary))
                    .or(LoadOp::from_name(with(1)).map(|op| Op::Load(op, immediate(0))))
                    .or(StoreOp::from_name(with(1)).map(|op| Op::Store(op, immediate(0))))
                    .or(AtomicOp::from_name(with(1)).map(|op| Op::Atomic(op, immediate(0))))
                    .or(VectorOp::from_name(with(1))
                        .zip(immediate(0).try_into().ok())
                        .map(|(op, lane)| Op::Vector(op, lane)))
                    .or(BuiltinKind::from_name(with(3)).map(|kind| {
                        Op::Builtin(Builtin { is_metered: immediate(2) != 0, ..kind.with(immediate(0), immediate(1)) })
                    }))?
            }
        })
    }

    fn block_named(&self, line: &mut Line) -> Parse<Block> {
        let number = |word: &str| word.strip_prefix('b')?.parse().ok();
        let exists = |&number: &usize| number < self.function.blocks.len();
        line.take("a block of this function", |word| number(word).filter(exists).map(Block::new))
    }

    fn value(&mut self, line: &mut Line) -> Parse<Value> {
        let values = &mut self.function.values;
        let Some(name) = line.peek().and_then(|word| word.strip_prefix('$')) else {
            return line.take("a value", |word| match word.strip_prefix('v') {
                Some(number) => value_named(number).filter(|&value| values[value].flags.is_empty()),
                None => constant(word).map(|(ty, bits)| values.constant(ty, bits)),
            });
        };
        let (variable, version) = name.split_once('.').map_or((name, None), |(left, right)| (left, Some(right)));
        let is_declared = |&value: &Value| value.index() < values.count() && values.is_variable(value);
        let variable = line.take("a variable that is declared", |_| value_named(variable).filter(is_declared))?;
        let Some(version) = version else { return Ok(variable) };
        let is_its_own = |&value: &Value| values[value].flags.is_empty() || values[value].variable == Some(variable);
        let version = value_named(version).filter(is_its_own).ok_or(format!("`${name}` needs a number of its own"))?;
        let flags = (values[variable].flags - ValueFlags::NO_SSA) | ValueFlags::FIXED;
        values[version] = ValueData { flags, variable: Some(variable), ..values[variable] };
        Ok(version)
    }

    fn finish(mut self) -> Result<Function<'a>, ParseError> {
        for WrittenPhi { line, block, dest, args: written } in self.phis {
            let data = &mut self.function.blocks[block];
            let mut args = ArenaVec::new_in(self.function.arena);
            for edge in data.preds.iter().filter(|_| !written.is_empty()) {
                let missing = || ParseError { line, message: format!("the phi has no argument for {}", edge.block) };
                args.push(written.iter().find(|(from, _)| *from == edge.block).ok_or_else(missing)?.1);
            }
            if args.len() < written.len() {
                return Err(ParseError { line, message: format!("the phi has more arguments than {block} has edges") });
            }
            data.phis.push(Phi { dest, args });
        }
        Ok(self.function)
    }
}

/// The numbers in the brackets that come next, if any do.
fn immediates(line: &mut Line) -> Parse<Vec<u32>> {
    let mut numbers = Vec::new();
    if line.accept("[") {
        while !line.accept("]") {
            numbers
                .push(line.take("a number", |word| Some(constant(word).filter(|(ty, _)| *ty == Type::I32)?.1 as u32))?);
        }
    }
    Ok(numbers)
}

fn removed_box(line: &mut Line) -> Parse<RemovedBox> {
    let [ty, length] = immediates(line)?[..] else { return Err("a box has a type and a length".into()) };
    let mut list = |name| if line.accept(name) { immediates(line) } else { Ok(Vec::new()) };
    let (slots, holders, fields) = (list("slots")?, list("holders")?.as_chunks().0.to_vec(), list("fields")?);
    Ok(RemovedBox { ty, length, slots, holders, fields })
}

fn exit_frames<'a>(line: &mut Line, arena: &'a Bump) -> Parse<&'a [ExitFrame<'a>]> {
    let mut frames = Vec::new();
    while line.accept("frame") {
        let [function, offset, ref slots @ ..] = immediates(line)?[..] else {
            return Err("a frame has a function and an offset".into());
        };
        frames.push(ExitFrame { function, offset, slots: arena.alloc_slice_copy(slots) });
    }
    Ok(arena.alloc_slice_copy(&frames))
}

/// The number of the value that a word names.
fn value_number(word: &str) -> Option<usize> {
    word.strip_prefix(['v', '$'])?.rsplit('.').next()?.parse().ok()
}

fn value_named(number: &str) -> Option<Value> {
    number.parse().ok().filter(|&number| number < MOST_IDS).map(Value::new)
}

fn type_named(name: &str) -> Option<Type> {
    [Type::I32, Type::I64, Type::F32, Type::F64, Type::Ref, Type::V128, Type::V256, Type::Half]
        .into_iter()
        .find(|ty| ty.to_string() == name)
}

fn integer(word: &str) -> Option<i128> {
    word.strip_prefix("0x").map_or_else(|| word.parse().ok(), |digits| i128::from_str_radix(digits, 16).ok())
}

fn constant(word: &str) -> Option<(Type, u64)> {
    let (number, ty) =
        word.split_once('_').map_or(Some((word, Type::I32)), |(left, ty)| Some((left, type_named(ty)?)))?;
    let width = if ty.is_wide() { 64 } else { 32 };
    let bits = match ty {
        Type::F32 if !number.starts_with("0x") => number.parse::<f32>().ok()?.to_bits().into(),
        Type::F64 if !number.starts_with("0x") => number.parse::<f64>().ok()?.to_bits(),
        _ => integer(number).filter(|value| (-1 << (width - 1)..1 << width).contains(value))? as u64,
    };
    Some((ty, bits & u64::MAX >> (64 - width)))
}
