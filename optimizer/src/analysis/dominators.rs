//! The dominator tree.
//!
//! Nearly always, one pass finds it: a block's parent is where its forward predecessors meet in the tree so far. That is right if
//! every backward edge then leads to a dominator of its source, since such an edge opens no way round any block. Otherwise, or
//! if the climbing takes too long, it is found by the algorithm of Lengauer and Tarjan: `O(m log n)` on any graph.
//!
//! There, a depth-first search numbers the blocks. The *semidominator* of a block is the lowest-numbered block from which a
//! path leads to it through higher-numbered blocks alone. Semidominators are found from the last block to the first,
//! in a growing forest that answers "which block on this tree path has the lowest one?", and the same question then
//! tells whether a block's semidominator is its immediate dominator, or else which other block shares it.

use crate::ir::{Block, Edge, Function, IdVec};

/// The dominator tree of a function whose blocks are in reverse postorder.
pub struct Dominators {
    nodes: IdVec<Block, Node>,
    preorder: Vec<Block>,
}

#[derive(Clone, Copy)]
struct Node {
    parent: Option<Block>,
    depth: u32,
    /// Its place in the preorder, where the blocks that it dominates come next.
    place: u32,
    /// How many blocks it dominates, itself included.
    size: u32,
}

impl Node {
    const LONE: Self = Self { parent: None, depth: 0, place: 0, size: 1 };
}

/// The quick way may climb the tree this many steps for each block, which costs about as much as the sure way.
const CLIMBS_PER_BLOCK: usize = 24;

impl Dominators {
    /// Finds the dominators.
    pub fn new(function: &Function) -> Self {
        Self::by_forward_edges(function).unwrap_or_else(|| {
            let (mut nodes, vertices) = (function.block_table(Node::LONE), immediate_dominators(function));
            for vertex in &vertices[1..] {
                nodes[vertex.block].parent = Some(vertices[vertex.dominator as usize].block);
            }
            Self::from_parents(nodes)
        })
    }

    fn by_forward_edges(function: &Function) -> Option<Self> {
        let (mut nodes, mut backward) = (function.block_table(Node::LONE), Vec::new());
        let mut steps_left = CLIMBS_PER_BLOCK * nodes.len();
        for (block, data) in function.blocks.entries() {
            let mut parent = None;
            for &Edge { block: mut pred, .. } in &data.preds {
                if pred >= block {
                    backward.push((pred, block));
                    continue;
                }
                let meeting = parent.get_or_insert(pred);
                while *meeting != pred {
                    let later = if *meeting > pred { &mut *meeting } else { &mut pred };
                    (*later, steps_left) = (nodes[*later].parent?, steps_left.checked_sub(1)?);
                }
            }
            nodes[block].parent = parent;
        }
        let tree = Self::from_parents(nodes);
        backward.iter().all(|&(source, header)| tree.dominates(header, source)).then_some(tree)
    }

    /// Completes nodes that know only their parents.
    fn from_parents(mut nodes: IdVec<Block, Node>) -> Self {
        for block in nodes.ids().rev() {
            if let Some(parent) = nodes[block].parent {
                nodes[parent].size += nodes[block].size;
                nodes[block].place = nodes[parent].size - 1;
            }
        }
        let mut preorder = vec![Block::ENTRY; nodes.len()];
        for block in nodes.ids() {
            let Some(parent) = nodes[block].parent else { continue };
            // Until now its place was counted back from the end of its parent's subtree.
            let Node { place: start, size, depth, .. } = nodes[parent];
            let place = start + size - nodes[block].place;
            nodes[block] = Node { place, depth: depth + 1, ..nodes[block] };
            preorder[place as usize] = block;
        }
        Self { nodes, preorder }
    }

    /// The immediate dominator of a block; `None` for the entry.
    #[inline]
    pub fn parent(&self, block: Block) -> Option<Block> {
        self.nodes[block].parent
    }

    /// How many other blocks dominate a block.
    #[inline]
    pub fn depth(&self, block: Block) -> u32 {
        self.nodes[block].depth
    }

    /// Whether every path from the entry to `block` passes `dominator`. A block dominates itself.
    #[inline]
    pub fn dominates(&self, dominator: Block, block: Block) -> bool {
        let Node { place, size, .. } = self.nodes[dominator];
        self.nodes[block].place.wrapping_sub(place) < size
    }

    /// The tree in preorder, children in their own order. So a block also comes after the source of each forward edge.
    pub fn preorder(&self) -> &[Block] {
        &self.preorder
    }

    /// The index of a block in [`Dominators::preorder`].
    #[inline]
    pub fn place(&self, block: Block) -> u32 {
        self.nodes[block].place
    }
}

const NONE: u32 = u32::MAX;

/// A block under its number in the search, as are all the links here.
#[derive(Clone, Copy)]
struct Vertex {
    block: Block,
    /// Its parent in the search, and once it is in the forest, any ancestor.
    ancestor: u32,
    semidominator: u32,
    /// The vertex with the lowest semidominator on the path from here up to `ancestor`, which is left out.
    lowest: u32,
    dominator: u32,
    /// The list of the vertices whose semidominator this is, and the link in such a list.
    first_waiting: u32,
    next_waiting: u32,
}

fn immediate_dominators(function: &Function) -> Vec<Vertex> {
    let (mut vertices, numbers) = search(function);
    let mut path = Vec::new();
    for number in (0..vertices.len() as u32).rev() {
        let this = number as usize;
        let mut waiting = vertices[this].first_waiting;
        while waiting != NONE {
            let lowest = lowest_on_path(&mut vertices, waiting, number, &mut path);
            let is_settled = vertices[lowest as usize].semidominator == number;
            vertices[waiting as usize].dominator = if is_settled { number } else { lowest };
            waiting = vertices[waiting as usize].next_waiting;
        }
        let mut semidominator = number;
        for edge in &function.blocks[vertices[this].block].preds {
            let mut candidate = numbers[edge.block];
            if candidate > number {
                let lowest = lowest_on_path(&mut vertices, candidate, number, &mut path);
                candidate = vertices[lowest as usize].semidominator;
            }
            semidominator = semidominator.min(candidate);
        }
        vertices[this].semidominator = semidominator;
        // No dominator is nearer than the parent, which settles most blocks at once.
        if semidominator == vertices[this].ancestor {
            vertices[this].dominator = semidominator;
        } else {
            vertices[this].next_waiting =
                std::mem::replace(&mut vertices[semidominator as usize].first_waiting, number);
        }
    }
    for this in 1..vertices.len() {
        let Vertex { dominator, semidominator, .. } = vertices[this];
        if dominator != semidominator {
            vertices[this].dominator = vertices[dominator as usize].dominator;
        }
    }
    vertices
}

fn search(function: &Function) -> (Vec<Vertex>, IdVec<Block, u32>) {
    let mut vertices = Vec::with_capacity(function.blocks.len());
    let mut numbers = function.block_table(NONE);
    let mut pending = Vec::with_capacity(function.blocks.len());
    pending.push((Block::ENTRY, 0));
    while let Some((block, parent)) = pending.pop() {
        if numbers[block] != NONE {
            continue;
        }
        let number = vertices.len() as u32;
        numbers[block] = number;
        vertices.push(Vertex {
            block,
            ancestor: parent,
            semidominator: number,
            lowest: number,
            dominator: NONE,
            first_waiting: NONE,
            next_waiting: NONE,
        });
        for edge in function.blocks[block].succs.iter().filter(|edge| numbers[edge.block] == NONE) {
            pending.push((edge.block, number));
        }
    }
    (vertices, numbers)
}

/// The vertex with the lowest semidominator among `start` and its ancestors above `floor`. Compresses that path.
fn lowest_on_path(vertices: &mut [Vertex], start: u32, floor: u32, path: &mut Vec<u32>) -> u32 {
    let mut top = start;
    while vertices[top as usize].ancestor > floor {
        path.push(top);
        top = vertices[top as usize].ancestor;
    }
    while let Some(below) = path.pop() {
        let Vertex { ancestor, lowest, .. } = vertices[top as usize];
        let own = vertices[below as usize].lowest;
        if vertices[lowest as usize].semidominator < vertices[own as usize].semidominator {
            vertices[below as usize].lowest = lowest;
        }
        vertices[below as usize].ancestor = ancestor;
        top = below;
    }
    vertices[start as usize].lowest
}
