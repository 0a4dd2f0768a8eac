//! Finds the locals of reference type that a tier-0 frame will never read again, so that they keep no object alive.
//!
//! Tier 0 analyses nothing ahead of time, so this runs only when a collection meets the frame. It reduces the body to a
//! graph of its branches and its uses of such locals. Then it follows every path from the frame's instruction with the
//! set of locals that the path has not written yet; one that is read while in that set is live. In
//!
//! ```text
//! call $f   local.get $a   local.set $b   local.get $b
//! ```
//!
//! `$a` is live during the call and `$b` is dead. The graph has every edge that can be taken, and some that cannot: any
//! instruction in a `try` leads to all the clauses around it. More edges only make more locals live, which is safe.

use patchpoint_optimizer::Body;
use patchpoint_optimizer::wasm::{Instruction, Reader, ReferenceInstruction, Signature, Type};
use wasmparser::Result;

/// The most steps for each node of the graph. Past that, the locals that are not decided yet count as live.
const STEPS_PER_NODE: usize = 32;

/// The slots of the locals that are dead during the instruction at `offset`, in order.
pub(super) fn dead_locals(signature: &Signature, body: Body, offset: u32) -> Vec<usize> {
    let (graph, slots) = Graph::new(signature, body).expect("the body was validated");
    let start = graph.order[graph.order.partition_point(|&(at, _)| at < offset)].1;
    let (mut dead, mut steps) = (Vec::new(), STEPS_PER_NODE * graph.nodes.len());
    for (group, slots) in slots.chunks(u64::BITS as usize).enumerate() {
        let Some(live) = graph.live_at(start, group, &mut steps) else { break };
        dead.extend((0..).zip(slots).filter(|(bit, _)| live >> bit & 1 == 0).map(|(_, &slot)| slot));
    }
    dead
}

#[derive(Default)]
struct Graph {
    nodes: Vec<Node>,
    /// The offset and the node of each instruction that has one, in order.
    order: Vec<(u32, usize)>,
}

/// An instruction, with the straight code that comes just before it; or a place where paths meet.
#[derive(Default)]
struct Node {
    /// The position, among the locals of reference type, of the one that it reads or writes.
    reads: Option<usize>,
    writes: Option<usize>,
    /// Where an exception from the code before it goes.
    handler: Option<usize>,
    successors: Vec<usize>,
}

/// A construct that is open. Each field is a node.
struct Label {
    /// Where a branch to it goes, and where its end is.
    target: usize,
    end: usize,
    /// What leads to its `else` or its legacy clauses.
    fork: Option<usize>,
    /// Where exceptions within it go.
    handler: Option<usize>,
}

impl Graph {
    /// The graph of a body, and the slots of its locals of reference type.
    fn new(signature: &Signature, body: Body) -> Result<(Self, Vec<usize>)> {
        let (mut declared, mut slots, mut graph) = (Vec::new(), Vec::new(), Self::default());
        let mut reader = Reader::new(body, &mut declared)?;
        let mut positions = Vec::new();
        for (ty, slot) in signature.locals(&declared).0 {
            positions.push((ty == Type::Ref).then_some(slots.len()));
            slots.extend((ty == Type::Ref).then_some(slot as usize));
        }
        let end = graph.add(None);
        let (mut labels, mut last) = (vec![Label { target: end, end, fork: None, handler: None }], None);
        while let (Some(label), Some((offset, instruction))) = (labels.last(), reader.read()?) {
            let (reads, writes) = match instruction {
                Instruction::LocalGet(local) => (positions[local as usize], None),
                Instruction::LocalSet(local) | Instruction::LocalTee(local) => (None, positions[local as usize]),
                _ => (None, None),
            };
            let opens = matches!(instruction, Instruction::Block(_) | Instruction::Try(_) | Instruction::TryTable(_));
            if reads.or(writes).is_some() || opens || instruction.ends_stretch() {
                let node = graph.add(label.handler);
                (graph.nodes[node].reads, graph.nodes[node].writes) = (reads, writes);
                graph.order.push((offset, node));
                last.into_iter().for_each(|last| graph.link(last, node));
                last = graph.branch(node, instruction, &mut labels)?;
            }
        }
        Ok((graph, slots))
    }

    fn add(&mut self, handler: Option<usize>) -> usize {
        self.nodes.push(Node { handler, ..Node::default() });
        self.nodes.len() - 1
    }

    fn link(&mut self, from: usize, to: usize) {
        self.nodes[from].successors.push(to);
    }

    /// Adds the edges that leave an instruction's node, and gives the node that falls into the next instruction.
    fn branch(&mut self, node: usize, instruction: Instruction, labels: &mut Vec<Label>) -> Result<Option<usize>> {
        use {Instruction::*, ReferenceInstruction::*};
        let (outer, target) = (self.nodes[node].handler, |depth: u32| labels[labels.len() - 1 - depth as usize].target);
        match instruction {
            Block(_) | Loop(_) | If(_) => {
                let end = self.add(None);
                let target = if matches!(instruction, Loop(_)) { node } else { end };
                labels.push(Label { target, end, fork: matches!(instruction, If(_)).then_some(node), handler: outer });
            }
            Try(_) | TryTable(_) => {
                let (end, clauses) = (self.add(None), self.add(outer));
                for catch in if let TryTable(table) = &instruction { &table.catches[..] } else { &[] } {
                    use wasmparser::Catch::*;
                    let (One { label, .. } | OneRef { label, .. } | All { label } | AllRef { label }) = *catch;
                    self.link(clauses, target(label));
                }
                labels.push(Label { target: end, end, fork: Some(clauses), handler: Some(clauses) });
            }
            Else | Catch(_) => {
                let label = labels.last_mut().expect("validation found the construct");
                self.link(node, label.end);
                return Ok(if matches!(instruction, Else) { label.fork.take() } else { label.fork });
            }
            End | Delegate(_) => {
                let label = labels.pop().expect("validation found the construct");
                self.link(node, label.end);
                // An `if` with no `else` skips to its end.
                if let Some(condition) = label.fork.filter(|&fork| Some(fork) != label.handler) {
                    self.link(condition, label.end);
                }
                return Ok(Some(label.end));
            }
            BrIf(depth)
            | Reference(BrOnNull(depth) | BrOnNonNull(depth) | BrOnCast(depth, _) | BrOnCastFail(depth, _)) => {
                self.link(node, target(depth));
            }
            Br(depth) => {
                self.link(node, target(depth));
                return Ok(None);
            }
            BrTable(table) => {
                for depth in table.targets().chain([Ok(table.default())]) {
                    self.link(node, target(depth?));
                }
                return Ok(None);
            }
            Return | Unreachable | Throw(_) | ThrowRef | Rethrow(_) => return Ok(None),
            Call { tail: true, .. } | CallIndirect { tail: true, .. } | CallRef { tail: true, .. } => return Ok(None),
            _ => {}
        }
        Ok(Some(node))
    }

    /// A bit for each local of a group of 64 that is live before a node, unless finding that takes too many steps.
    fn live_at(&self, start: usize, group: usize, steps: &mut usize) -> Option<u64> {
        let bit = |local: Option<usize>| local.map_or(0, |local| u64::from(local / 64 == group) << (local % 64));
        let (mut followed, mut pending, mut live) = (vec![0; self.nodes.len()], vec![(start, u64::MAX)], 0);
        while let Some((index, unwritten)) = pending.pop() {
            let (node, new) = (&self.nodes[index], unwritten & !followed[index] & !live);
            if new != 0 {
                *steps = steps.checked_sub(1 + node.successors.len() / 8)?;
                followed[index] |= new;
                live |= new & bit(node.reads);
                pending.extend(node.handler.map(|handler| (handler, new)));
                pending.extend(node.successors.iter().map(|&next| (next, new & !bit(node.writes))));
            }
        }
        Some(live)
    }
}
