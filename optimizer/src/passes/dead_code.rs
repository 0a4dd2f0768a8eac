//! Dead code removal, by marking what an observable instruction needs and sweeping the rest. That takes unused phis,
//! cycles of them, parameters, results, and the zeroing of locals that are assigned before they are read.
//!
//! A read of a variable needs the assignment before it in its block. If there is none, it needs the last assignment
//! in every block.
//!
//! Needs nothing. Keeps the edges, and invalidates live limits.

use super::{Context, Outcome};
use crate::ir::{Function, Id, IdVec, Op, Value, id};
use crate::job::Error;

pub(super) fn run(function: &mut Function, context: &Context) -> Result<Outcome, Error> {
    let mut marks = Graph::new(function).mark(function).into_iter();
    let mut next_mark = || marks.next().expect("each phi and instruction has a node");
    for block in function.blocks.iter_mut() {
        if !block.phis.is_empty() {
            block.phis.retain(|phi| !phi.args.is_empty() && next_mark() != Mark::Unneeded);
        }
        block.retain_insts(|inst| {
            let mark = next_mark();
            if mark == Mark::Runs && matches!(inst.op, Op::Call(_) | Op::Builtin(_)) {
                inst.dest = None;
            }
            mark != Mark::Unneeded
        });
    }
    context.invalidate_live_limits();
    Ok(Outcome::SAME_EDGES)
}

id! {
    /// A live phi or an instruction, in the order of the function.
    Node, "node"
}

#[derive(Clone, Copy, PartialEq)]
enum Mark {
    Unneeded,
    /// It has an effect, but nothing reads its result.
    Runs,
    Read,
}

struct NodeData<'f> {
    args: &'f [Value],
    /// Where the assignments that reach its variables start in [`Graph::reaching`].
    first_read: u32,
    /// If it is the last assignment of a variable in its block, the last in an earlier block.
    earlier: Option<Node>,
}

struct Graph<'f> {
    nodes: IdVec<Node, NodeData<'f>>,
    marks: Vec<Mark>,
    /// The last assignment of each value.
    definitions: IdVec<Value, Option<Node>>,
    /// For each read of a variable, the assignment before it in its block.
    reaching: Vec<Option<Node>>,
    /// The sweep has yet to reach the nodes before this one.
    swept: usize,
    /// The nodes that were marked behind the sweep.
    pending: Vec<Node>,
}

impl<'f> Graph<'f> {
    fn new(function: &'f Function) -> Self {
        let size = function.blocks.iter().map(|block| block.phis.len() + block.insts.len()).sum();
        let mut graph = Self {
            nodes: Vec::with_capacity(size).into(),
            marks: Vec::with_capacity(size),
            definitions: function.values.table(None),
            reaching: Vec::new(),
            swept: 0,
            pending: Vec::new(),
        };
        for block in function.blocks.iter() {
            let first = Node::new(graph.nodes.len());
            for phi in block.live_phis() {
                graph.add(Some(phi.dest), &phi.args, first, Mark::Unneeded, function);
            }
            for inst in &block.insts {
                let mark = if function.effects(inst).are_observable() { Mark::Runs } else { Mark::Unneeded };
                graph.add(inst.dest, inst.args, first, mark, function);
            }
        }
        graph
    }

    #[inline(always)]
    fn add(&mut self, dest: Option<Value>, args: &'f [Value], first_in_block: Node, mark: Mark, function: &Function) {
        let first_read = self.reaching.len() as u32;
        for &arg in args.iter().filter(|&&arg| function.values.is_variable(arg)) {
            self.reaching.push(self.definitions[arg].filter(|&node| node >= first_in_block));
        }
        let node = Node::new(self.nodes.len());
        let earlier = match dest.and_then(|dest| self.definitions[dest].replace(node)) {
            Some(previous) if previous >= first_in_block => self.nodes[previous].earlier,
            previous => previous,
        };
        self.nodes.push(NodeData { args, first_read, earlier });
        self.marks.push(mark);
    }

    fn mark(mut self, function: &Function) -> Vec<Mark> {
        self.swept = self.marks.len();
        while let Some(node) = self.pending.pop().or_else(|| self.sweep()) {
            let mut read = self.nodes[node].first_read as usize;
            for &arg in self.nodes[node].args {
                if function.values.is_variable(arg) {
                    read += 1;
                    if let Some(assignment) = self.reaching[read - 1] {
                        self.need(assignment);
                        continue;
                    }
                }
                let mut next = self.definitions[arg].take();
                while let Some(definition) = next {
                    self.need(definition);
                    next = self.nodes[definition].earlier;
                }
            }
        }
        self.marks
    }

    /// The next marked node, going backwards. A search along the phis would instead miss the cache at every step.
    #[inline]
    fn sweep(&mut self) -> Option<Node> {
        self.swept = self.marks[..self.swept].iter().rposition(|&mark| mark != Mark::Unneeded)?;
        Some(Node::new(self.swept))
    }

    #[inline]
    fn need(&mut self, node: Node) {
        if std::mem::replace(&mut self.marks[node.index()], Mark::Read) == Mark::Unneeded && node.index() >= self.swept
        {
            self.pending.push(node);
        }
    }
}
