//! Dominators and frontiers against their definitions, on random graphs, most of them irreducible.

use bumpalo::Bump;
use fastrand::Rng;
use patchpoint_optimizer::analysis::{self, Dominators, Loops};
use patchpoint_optimizer::ir::{Block, Function, Id};
use patchpoint_optimizer::{Budget, EnteredAt};

#[test]
fn dominators_and_frontiers_match_their_definitions() {
    let mut irreducible = 0;
    for seed in 0..1500 {
        let arena = Bump::new();
        let function = random_graph(&arena, seed);
        let dominators = Dominators::new(&function);
        let frontiers = analysis::frontiers(&function, &dominators, &Budget::new(u64::MAX)).unwrap();
        for block in function.blocks.ids() {
            let reached = reached_without(&function, block);
            let dominates = |other: Block| !reached[other.index()];
            let is_in_frontier = |&join: &Block| {
                function.blocks[join].preds.iter().any(|edge| dominates(edge.block))
                    && (join == block || !dominates(join))
            };
            for other in function.blocks.ids() {
                assert_eq!(dominators.dominates(block, other), dominates(other), "seed {seed}: {block} and {other}");
            }
            assert_eq!(frontiers[block], Vec::from_iter(function.blocks.ids().filter(is_in_frontier)), "seed {seed}");
        }
        let loops = Loops::new(&function);
        irreducible += usize::from(loops.ids().any(|id| !loops[id].is_reducible));
    }
    assert!(irreducible > 300, "only {irreducible} graphs were irreducible");
}

/// A ladder of joins below a long chain is what makes simpler algorithms quadratic.
#[test]
fn a_deep_graph_needs_neither_stack_nor_quadratic_time() {
    const LENGTH: usize = 200_000;
    let arena = Bump::new();
    let mut function = Function::new(&arena, 0, EnteredAt::Call);
    (1..=2 * LENGTH).for_each(|rank| _ = function.add_block(rank as u32));
    for step in 0..LENGTH {
        function.add_edge(Block::new(step), Block::new(step + 1), 0.5);
        function.add_edge(Block::new(step), Block::new(LENGTH + 1 + step), 0.5);
        function.add_edge(Block::new(LENGTH), Block::new(LENGTH + 1 + step), 0.0);
    }
    let dominators = Dominators::new(&function);
    assert!((0..LENGTH).all(|step| dominators.parent(Block::new(LENGTH + 1 + step)) == Some(Block::new(step))));
}

fn random_graph(arena: &Bump, seed: u64) -> Function<'_> {
    let mut random = Rng::with_seed(seed);
    let mut function = Function::new(arena, 0, EnteredAt::Call);
    let count = 2 + random.usize(..40);
    (1..count).for_each(|_| _ = function.add_block(random.usize(..count) as u32));
    for from in 0..count {
        for _ in 0..1 + random.usize(..3) {
            let to = if random.usize(..3) > 0 { from + 1 + random.usize(..3) } else { 1 + random.usize(..count) };
            function.add_edge(Block::new(from), Block::new(to.min(count - 1)), 0.5);
        }
    }
    analysis::order(&mut function);
    function
}

fn reached_without(function: &Function, removed: Block) -> Vec<bool> {
    let (mut reached, mut pending) = (vec![false; function.blocks.len()], vec![Block::ENTRY]);
    while let Some(block) = pending.pop() {
        if block != removed && !std::mem::replace(&mut reached[block.index()], true) {
            pending.extend(function.blocks[block].succs.iter().map(|edge| edge.block));
        }
    }
    reached
}
