//! Inlining of direct calls, and for native code of the likely [`targets`] of indirect ones.
//! The sites that gain most for their size come first, and leaves before other callees.
//!
//! Bytecode has only call counts to go by, and takes in no loop, which would have no frame to leave from. Native code
//! compares how often a site runs with the rest of its function. A tail call is never inlined, nor a callee that makes
//! one, since the frame that it gives up must not be seen in a backtrace.
//!
//! Needs a function outside SSA. Changes edges.

use bumpalo::collections::Vec as ArenaVec;
use hashbrown::HashMap;

use super::{Context, Outcome, targets};
use crate::analysis::{self, Frequencies, Loops};
use crate::decode::{decode_callee, rank_exits};
use crate::ir::{
    Block, Callee, Continuation, Function, Id, IdVec, InlinedCall, Inst, MOST_INLINED_DEPTH, Op, Position, Successor,
    Value,
};
use crate::job::{Budget, Error, Exits, Job, TINY_BYTES, Target};

/// Native code takes in a body of up to this size even within itself, which saves most calls of a recursion.
const MOST_RECURSIVE_BYTES: usize = 120;

/// Bytecode takes in a body only if it was called once for each so many of its bytes.
const BYTES_PER_CALL: usize = 2;

/// Native code takes in a body of this size where the site runs as often as the function's average instruction.
const BYTES_AT_AVERAGE: f32 = 250.0;

/// An instruction with more operands than this counts as one more for each eight.
const MOST_OPERANDS: usize = 32;

/// A callee that makes no call ranks this many times higher: taking it in may leave a loop with no call at all.
const LEAF_BONUS: f32 = 4.0;

/// A function may grow by half, and by this many instructions more in bytecode and in native code, so that a small one
/// has room too.
const LEAST_ROOM: [usize; 2] = [100, 400];

/// The chance that an inlined call throws.
const THROWS: f32 = 1e-4;

pub(super) fn run(function: &mut Function, context: &Context) -> Result<Outcome, Error> {
    let job = context.job;
    let mut callees = HashMap::new();
    let mut room = function.size() / 2 + LEAST_ROOM[usize::from(job.target == Target::Native)];
    let (mut changed_edges, mut first_new) = (0, 0);
    for depth in 1..=MOST_INLINED_DEPTH {
        if job.target == Target::Native
            && !job.options.defers_inlining
            && let guarded @ 1.. = targets::guard(function, context, first_new, job.most_inlined_bytes())
        {
            changed_edges += guarded;
            analysis::order(function);
        }
        let sites = choose(function, job, first_new, &mut callees, &mut room)?;
        first_new = function.inlined.len() as u32 + 1;
        changed_edges += sites.len();
        // From the last site to the first, so that splitting a block leaves the earlier sites where they are.
        sites.iter().rev().for_each(|site| inline(function, site, &callees[&site.callee].function));
        rank_exits(function, job);
        if depth == MOST_INLINED_DEPTH || sites.iter().all(|site| callees[&site.callee].is_leaf) {
            break;
        }
        analysis::order(function);
    }
    Ok(Outcome::changed(changed_edges))
}

struct Site {
    block: Block,
    index: usize,
    /// The function, and whether it may have exits here.
    callee: (u32, bool),
    bytes: usize,
    /// Above 1 if inlining pays.
    worth: f32,
}

struct Decoded<'a> {
    function: Function<'a>,
    size: usize,
    is_leaf: bool,
    can_be_inlined: bool,
}

/// The sites to inline, in order, among the calls whose [`Position::inlined`] is at least `first_new`.
fn choose<'a>(
    function: &Function<'a>,
    job: &Job,
    first_new: u32,
    callees: &mut HashMap<(u32, bool), Decoded<'a>>,
    room: &mut usize,
) -> Result<Vec<Site>, Error> {
    let mut sites = candidates(function, job, first_new);
    if job.target == Target::Native && !sites.is_empty() {
        weigh_by_frequency(function, &mut sites);
    }
    sites.retain(|site| site.worth >= 1.0);
    for site in &sites {
        if !callees.contains_key(&site.callee) {
            callees.insert(site.callee, decode(function, job, site.callee)?);
        }
    }
    let rank = |site: &Site| site.worth * if callees[&site.callee].is_leaf { LEAF_BONUS } else { 1.0 };
    sites.sort_by(|first, second| rank(second).total_cmp(&rank(first)));
    sites.retain(|site| {
        let callee = &callees[&site.callee];
        let left = room.checked_sub(callee.size).filter(|_| callee.can_be_inlined);
        left.map(|left| *room = left).is_some()
    });
    job.spend(sites.iter().map(|site| Budget::PART * callees[&site.callee].size).sum())?;
    sites.sort_unstable_by_key(|site| (site.block, site.index));
    Ok(sites)
}

/// The calls of small functions, weighed by call counts.
fn candidates(function: &Function, job: &Job, first_new: u32) -> Vec<Site> {
    let most_bytes = job.most_inlined_bytes();
    let most_recursive = if job.target == Target::Native { MOST_RECURSIVE_BYTES } else { 0 };
    let mut sites = Vec::new();
    for (block, data) in function.blocks.entries() {
        for (index, inst) in data.insts.iter().enumerate() {
            if let Op::Call(Callee::Function(callee)) | Op::Invoke(Callee::Function(callee)) = inst.op
                && inst.position.inlined >= first_new
                && let Some(bytes) = job.program.body(callee).map(|body| body.bytes.len())
                && bytes <= most_bytes
                && (bytes <= most_recursive || !is_running(function, callee, inst.position))
            {
                let counted = (job.program.calls(callee) as usize * BYTES_PER_CALL) as f32 / bytes as f32;
                let worth = if bytes <= TINY_BYTES { counted.max(1.0) } else { counted };
                let callee = (callee, function.continuations.contains_key(&inst.position));
                sites.push(Site { block, index, callee, bytes, worth });
            }
        }
    }
    sites
}

/// Whether code at `position` runs within `callee`.
fn is_running(function: &Function, callee: u32, position: Position) -> bool {
    let call_around = |position: Position| function.inlined.get((position.inlined as usize).checked_sub(1)?);
    let mut calls = std::iter::successors(call_around(position), |inner| call_around(inner.call));
    callee == function.index || calls.any(|call| call.function == callee)
}

fn weigh_by_frequency(function: &Function, sites: &mut [Site]) {
    let frequencies = Frequencies::new(function, &Loops::new(function));
    let average = frequencies.instructions(function) / function.size() as f32;
    for site in sites {
        let measured = frequencies.block(site.block) / average * BYTES_AT_AVERAGE / site.bytes as f32;
        site.worth = if site.bytes <= TINY_BYTES { measured.max(1.0) } else { measured.min(site.worth * 1e3) };
    }
}

fn decode<'a>(caller: &Function<'a>, job: &Job, (callee, may_exit): (u32, bool)) -> Result<Decoded<'a>, Error> {
    let function = decode_callee(caller.arena, job, callee, if may_exit { job.options.exits } else { Exits::Never })?;
    let has =
        |wanted: fn(Op) -> bool| function.blocks.iter().flat_map(|block| &block.insts).any(|inst| wanted(inst.op));
    // A call or a `br_table` may have hundreds, and each copy repeats them.
    let is_long = |length: &usize| *length > MOST_OPERANDS;
    let lengths = function.blocks.iter().flat_map(|block| &block.insts).map(|inst| inst.args.len());
    let operands: usize = lengths.chain(function.switches.iter().map(Vec::len)).filter(is_long).sum();
    let is_leaf = !has(|op| matches!(op, Op::Call(_) | Op::Invoke(_)));
    let can_be_inlined =
        !has(|op| matches!(op, Op::TailCall(_))) && (job.target == Target::Native || !function.has_cycles());
    Ok(Decoded { size: function.size() + operands / 8, function, is_leaf, can_be_inlined })
}

fn inline<'a>(function: &mut Function<'a>, site: &Site, callee: &Function<'a>) {
    let (call, after, landing) = cut_out_call(function, site);
    function.inlined.push(InlinedCall { function: site.callee.0, call: call.position });
    let (first, rank) = (function.blocks.len(), function.blocks[site.block].rank);
    for data in callee.blocks.iter() {
        let block = function.add_block(rank);
        function.blocks[block].is_landing = data.is_landing;
    }
    let mut graft = Graft {
        inlined: function.inlined.len() as u32,
        names: callee.values.table(None),
        outer: function.continuations.get(&call.position).copied(),
        function,
        callee,
        arguments: call.args,
        results: Vec::new(),
        first,
        after,
        landing,
    };
    callee.blocks.ids().for_each(|block| graft.copy_block(block));
    // The order of a map would show in the numbers of the values.
    let mut continuations: Vec<_> = callee.continuations.iter().collect();
    continuations.sort_unstable_by_key(|(position, _)| position.offset);
    for (&position, &inner) in continuations {
        let continuation = graft.within_caller(inner);
        graft.function.continuations.insert(Position { inlined: graft.inlined, ..position }, continuation);
    }
    let results = graft.results;
    function.end_with_jump(site.block, Block::new(first), call.position);
    for inst in function.blocks[after].insts.iter_mut() {
        let Op::Result(index) = inst.op else { break };
        // A callee that never returns leaves this block unreachable.
        if let Some(&result) = results.get(index as usize) {
            inst.rewrite(Op::Copy, &[result], function.arena);
        }
    }
}

/// Leaves the site's block without its call and without successors. Gives the call, the block that takes its results
/// with [`Op::Result`], and the block where its exceptions land.
fn cut_out_call<'a>(function: &mut Function<'a>, site: &Site) -> (Inst<'a>, Block, Option<Block>) {
    let mut rest = function.blocks[site.block].insts.split_off(site.index + 1);
    let call = function.blocks[site.block].insts.pop().expect("the site is a call");
    if let (Op::Invoke(_), &[after, landing]) = (call.op, &function.blocks[site.block].succs[..]) {
        function.remove_successors(site.block);
        return (call, after.block, Some(landing.block));
    }
    if call.dest.is_some() {
        rest.insert(0, function.inst(Op::Result(0), call.dest, &[], call.position));
    }
    let after = function.add_block(function.blocks[site.block].rank);
    function.blocks[after].insts = rest;
    function.move_successors(site.block, after);
    (call, after, None)
}

/// A callee being copied into its caller.
struct Graft<'g, 'a> {
    function: &'g mut Function<'a>,
    callee: &'g Function<'a>,
    /// How tier 0 would go on after the call. A callee has no exits where that is not known.
    outer: Option<Continuation<'a>>,
    /// The caller's value for each of the callee's.
    names: IdVec<Value, Option<Value>>,
    arguments: &'g [Value],
    /// The variables in which the results are left.
    results: Vec<Value>,
    /// The number of the copy of the callee's entry, which the copies of its other blocks follow.
    first: usize,
    after: Block,
    landing: Option<Block>,
    inlined: u32,
}

impl<'a> Graft<'_, 'a> {
    fn copy_block(&mut self, original: Block) {
        let (data, mut block) = (&self.callee.blocks[original], Block::new(self.first + original.index()));
        self.function.blocks[block].insts.reserve(data.insts.len());
        for inst in &data.insts {
            let position = Position { inlined: self.inlined, ..inst.position };
            let mut copy = self.function.inst(inst.op, inst.dest, inst.args, position);
            copy.args.iter_mut().chain(&mut copy.dest).for_each(|value| *value = self.name(*value));
            match (inst.op, self.landing) {
                (Op::Return, _) => return self.leave(block, copy.args, position),
                (Op::Call(callee), Some(landing)) => {
                    block = self.invoke(block, Inst { op: Op::Invoke(callee), ..copy }, landing);
                    continue;
                }
                (Op::Param(slot), _) => copy.rewrite(Op::Copy, &[self.arguments[slot as usize]], self.function.arena),
                (Op::Exit(index), _) => {
                    let exit = self.within_caller(Continuation {
                        frames: self.callee.exits[index as usize],
                        values: self.function.arena.alloc_slice_copy(inst.args),
                    });
                    copy.rewrite(Op::Exit(self.function.exits.len() as u32), exit.values, self.function.arena);
                    self.function.exits.push(exit.frames);
                }
                (Op::Switch(table), _) => {
                    copy.op = Op::Switch(self.function.switches.len() as u32);
                    self.function.switches.push(self.callee.switches[table as usize].clone());
                }
                _ => {}
            }
            self.function.blocks[block].insts.push(copy);
        }
        for &Successor { block: target, probability, .. } in &data.succs {
            self.function.add_edge(block, Block::new(self.first + target.index()), probability);
        }
    }

    fn name(&mut self, value: Value) -> Value {
        let (theirs, ours) = (&self.callee.values, &mut self.function.values);
        *self.names[value].get_or_insert_with(|| match theirs.bits(value) {
            Some(bits) => ours.constant(theirs[value].ty, bits),
            None if theirs.is_variable(value) => ours.variable(theirs[value].ty, None),
            None => ours.temporary(theirs[value].ty),
        })
    }

    fn leave(&mut self, block: Block, results: &[Value], position: Position) {
        for (index, &result) in results.iter().enumerate() {
            if index == self.results.len() {
                self.results.push(self.function.values.variable(self.function.values[result].ty, None));
            }
            let copy = self.function.inst(Op::Copy, Some(self.results[index]), &[result], position);
            self.function.blocks[block].insts.push(copy);
        }
        self.function.end_with_jump(block, self.after, position);
    }

    /// Some frames of the callee's, and their values, after those of the caller's.
    fn within_caller(&mut self, inner: Continuation<'a>) -> Continuation<'a> {
        let (outer, arena) =
            (self.outer.expect("the callee has exits only where the call has its state"), self.function.arena);
        let frames = ArenaVec::from_iter_in(outer.frames.iter().chain(inner.frames).copied(), arena);
        let values = outer.values.iter().copied().chain(inner.values.iter().map(|&value| self.name(value)));
        Continuation {
            frames: frames.into_bump_slice(),
            values: ArenaVec::from_iter_in(values, arena).into_bump_slice(),
        }
    }

    /// Ends `block` with what was a plain call, and gives the block where it returns.
    fn invoke(&mut self, block: Block, mut invoke: Inst<'a>, landing: Block) -> Block {
        let next = self.function.add_block(self.function.blocks[block].rank);
        if let Some(dest) = invoke.dest.take() {
            let result = self.function.inst(Op::Result(0), Some(dest), &[], invoke.position);
            self.function.blocks[next].insts.push(result);
        }
        let throws = if invoke.op == Op::Invoke(Callee::Throw) { 1.0 - THROWS } else { THROWS };
        self.function.blocks[block].insts.push(invoke);
        self.function.add_edge(block, next, 1.0 - throws);
        self.function.add_edge(block, landing, throws);
        next
    }
}
