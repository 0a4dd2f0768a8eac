//! The vector operations that take the place of some stores and of what only those need.

use std::ops::Range;

use super::accesses::Accesses;
use crate::ir::{Block, Function, Id, IdVec, Inst, Op, Position, Value};
use crate::passes::vectorizer::lane_ops::LaneOp;
use crate::wasm::{Type, VectorOp};

const DEEPEST: u32 = 8;

/// A division or a root counts as this many instructions.
const SLOW: i32 = 4;

pub struct Tree {
    /// Its operands come before each node, and the last is what is stored.
    nodes: Vec<(Vec<Value>, Node)>,
    stores: Vec<usize>,
    removed: Vec<usize>,
    is_double: bool,
    /// The instructions that it saves.
    pub gain: i32,
}

enum Node {
    /// Put together from its lanes.
    Gathered,
    /// Loaded at the address of the first of these loads, just after the second.
    Loaded(usize, usize),
    Computed(VectorOp, Vec<usize>),
}

impl Tree {
    pub fn grow(accesses: &Accesses, uses: &IdVec<Value, u32>, stores: Vec<usize>) -> Self {
        let lanes = stores.iter().map(|&store| accesses.insts[store].args[1]).collect();
        let (is_double, gain) = (stores.len() == 2, stores.len() as i32 - 1);
        let mut tree = Self { nodes: Vec::new(), removed: stores.clone(), stores, is_double, gain };
        tree.add(accesses, uses, lanes, 0);
        tree
    }

    /// Gives the position of the node that has these lanes.
    fn add(&mut self, accesses: &Accesses, uses: &IdVec<Value, u32>, lanes: Vec<Value>, depth: u32) -> usize {
        if let Some(known) = self.nodes.iter().position(|(own, _)| *own == lanes) {
            return known;
        }
        let Accesses { insts, values, .. } = *accesses;
        let is_sole = |value: Value| uses.get(value.index()) == Some(&1);
        let has_variable = |inst: &Inst| inst.args.iter().chain(&inst.dest).any(|&value| values.is_variable(value));
        let definition = |&value: &Value| insts.iter().position(|inst| inst.dest == Some(value) && !has_variable(inst));
        let made: Option<Vec<usize>> = lanes.iter().map(definition).collect();
        let op = made.as_ref().and_then(|made| packed(insts[made[0]].op, self.is_double));
        let node = match (made, op) {
            // A load that stays for another reader is repeated, and in a shared memory the two could disagree.
            (Some(loads), _)
                if accesses.are_loads(&loads, values[lanes[0]].ty)
                    && (!accesses.is_shared || lanes.iter().all(|&lane| is_sole(lane))) =>
            {
                let highest = loads[loads.len() - 1];
                let may_go = |&(&load, &lane): &(&usize, &Value)| {
                    is_sole(lane) && (load >= highest || accesses.is_safe(load, load))
                };
                let before = self.removed.len();
                self.removed.extend(loads.iter().zip(&lanes).filter(may_go).map(|(&load, _)| load));
                self.gain += (self.removed.len() - before) as i32 - 1;
                Node::Loaded(loads[0], highest)
            }
            (Some(made), Some((op, weight)))
                if depth < DEEPEST
                    && made.iter().all(|&index| insts[index].op == insts[made[0]].op)
                    && lanes.iter().all(|&lane| is_sole(lane)) =>
            {
                let operand = |position| {
                    self.add(accesses, uses, made.iter().map(|&index| insts[index].args[position]).collect(), depth + 1)
                };
                let operands = (0..op.params().len()).map(operand).collect();
                self.gain += weight * (made.len() as i32 - 1);
                self.removed.extend(made);
                Node::Computed(op, operands)
            }
            _ if lanes.iter().all(|&lane| values.is_constant(lane)) => Node::Gathered,
            _ => {
                self.gain -= 1 + lanes.iter().filter(|&&lane| lane != lanes[0]).count() as i32;
                Node::Gathered
            }
        };
        self.nodes.push((lanes, node));
        self.nodes.len() - 1
    }

    /// Rewrites the `window` of a block that it was grown in. Gives how many fewer instructions that leaves before the index `mark` there.
    pub fn apply(
        self,
        function: &mut Function,
        block: Block,
        window: Range<usize>,
        uses: &mut IdVec<Value, u32>,
        mark: usize,
    ) -> usize {
        let (first, last) = (self.stores.iter().min(), self.stores.iter().max());
        let (&first, &last) = first.zip(last).expect("there are lanes");
        let place = |function: &Function, index: usize| match function.blocks[block].insts[window.start + index] {
            Inst { op: Op::Load(_, offset) | Op::Store(_, offset), ref args, position, .. } => {
                (args[0], offset, position)
            }
            _ => unreachable!("it is an access"),
        };
        let (mut writer, mut vectors) =
            (Writer { function, added: Vec::new(), after: last, position: Position::default() }, Vec::new());
        for (lanes, node) in &self.nodes {
            (writer.after, writer.position) = (last, place(writer.function, first).2);
            vectors.push(match *node {
                Node::Gathered => writer.gather(lanes, self.is_double),
                Node::Loaded(lowest, highest) => {
                    let (address, offset, _) = place(writer.function, lowest);
                    (writer.after, writer.position) = (highest, place(writer.function, highest).2);
                    writer.compute(Op::VectorLoad(offset), &[address])
                }
                Node::Computed(op, ref operands) => writer
                    .compute(Op::Vector(op, 0), &operands.iter().map(|&operand| vectors[operand]).collect::<Vec<_>>()),
            });
        }
        let ((address, offset, _), position) =
            (place(writer.function, self.stores[0]), place(writer.function, first).2);
        let Writer { function, mut added, .. } = writer;
        added.push((
            last,
            function.inst(Op::VectorStore(offset), None, &[address, vectors[vectors.len() - 1]], position),
        ));
        added.sort_by_key(|&(after, _)| after);

        // Counts only ever err upwards, which keeps an instruction that could have gone.
        uses.resize(function.values.count(), 0);
        added.iter().flat_map(|(_, inst)| &*inst.args).for_each(|&arg| uses[arg] += 1);
        let insts = &mut function.blocks[block].insts;
        let old: Vec<Inst> = insts.drain(window.clone()).collect();
        let (mut new, mut added) = (Vec::with_capacity(old.len()), added.into_iter().peekable());
        for (index, inst) in old.into_iter().enumerate() {
            new.extend((!self.removed.contains(&index)).then_some(inst));
            new.extend(std::iter::from_fn(|| added.next_if(|&(after, _)| after == index)).map(|(_, inst)| inst));
        }
        insts.splice(window.start..window.start, new);
        self.removed.iter().filter(|&&index| index < mark).count()
    }
}

/// Collects new instructions, each with the index of the one that it follows.
struct Writer<'w, 'a> {
    function: &'w mut Function<'a>,
    added: Vec<(usize, Inst<'a>)>,
    after: usize,
    position: Position,
}

impl Writer<'_, '_> {
    fn compute(&mut self, op: Op, args: &[Value]) -> Value {
        let dest = self.function.values.temporary(Type::V128);
        self.added.push((self.after, self.function.inst(op, Some(dest), args, self.position)));
        dest
    }

    fn gather(&mut self, lanes: &[Value], is_double: bool) -> Value {
        use VectorOp::*;
        let values = &mut self.function.values;
        if let Some(bits) = lanes.iter().map(|&lane| values.bits(lane)).collect::<Option<Vec<u64>>>() {
            let halves =
                if is_double { [bits[0], bits[1]] } else { [bits[1] << 32 | bits[0], bits[3] << 32 | bits[2]] };
            let halves = halves.map(|half| values.constant(Type::Half, half));
            return self.compute(Op::Vector(V128Join, 0), &halves);
        }
        let (splat, replace) = if is_double { (F64x2Splat, F64x2ReplaceLane) } else { (F32x4Splat, F32x4ReplaceLane) };
        let start = self.compute(Op::Vector(splat, 0), &lanes[..1]);
        let others = (0..).zip(lanes).filter(|&(_, &lane)| lane != lanes[0]);
        others.fold(start, |vector, (index, &lane)| self.compute(Op::Vector(replace, index), &[vector, lane]))
    }
}

/// The operation that does the same in each lane of floats, and what one lane of it costs.
fn packed(op: Op, is_double: bool) -> Option<(VectorOp, i32)> {
    let lane_op = LaneOp::like(op)?;
    let weight = match lane_op {
        LaneOp::Add | LaneOp::Sub | LaneOp::Mul | LaneOp::Neg | LaneOp::Abs => 1,
        LaneOp::Div | LaneOp::Sqrt => SLOW,
        _ => return None,
    };
    Some((lane_op.on(true, if is_double { 8 } else { 4 })?, weight))
}
