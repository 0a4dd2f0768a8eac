//! Superinstructions, and copies of hot handlers.
//!
//! Dispatch is most of what an instruction costs, and costs most where one handler has many successors. So the
//! sequences of instructions that run most have a handler for the whole, and the hottest handlers have copies, which are
//! given out in turn. The code stays as it is: only the handler of a sequence's first instruction changes, so a jump
//! into the middle still finds one.
//!
//! `tools/superinstructions` writes [`table`] from measured runs.

mod spelling;
#[rustfmt::skip]
mod table;

use std::marker::PhantomData;
use std::sync::LazyLock;

use hashbrown::HashMap;
use patchpoint_optimizer::bytecode::{HANDLER_WORDS, Opcode};

use super::compute::steps;
use super::machine::{Flow, Handler, Machine, Step, Stop, handler};

/// Some instructions, and what gives a handler for them all when asked for the n-th time; for `None`, the one
/// that takes a profile.
type Sequence = (&'static [Opcode], fn(Option<u8>) -> Handler);

steps! {
    Then<First: Step, Second: Step>(m) {
        match First::run(m)? {
            Flow::Next => m.skip(HANDLER_WORDS),
            Flow::Jumped => return Ok(Flow::Jumped),
        }
        Second::run(m)
    }

    Replica<Original: Step>[NUMBER: u8](m) {
        // SAFETY: it is only a comment, which keeps the compiler from merging the copies.
        #[cfg(tail_calls)]
        unsafe {
            std::arch::asm!("/* {} */", const NUMBER, options(nomem, nostack, preserves_flags))
        };
        Original::run(m)
    }
}

/// One of the `COPIES` handlers of a step, or that of its form which counts.
fn copy<S: Step, Counting: Step, const COPIES: u8>(turn: Option<u8>) -> Handler {
    let Some(turn) = turn else { return handler::<Counting>() };
    macro_rules! among {
        ($($number:literal)*) => {$(
            if const { cfg!(tail_calls) && $number < COPIES } {
                if turn % COPIES == $number {
                    return handler::<Replica<S, $number>>();
                }
            }
        )*};
    }
    among!(1 2 3 4 5 6 7);
    handler::<S>()
}

/// The table as a tree: from a node and the next instruction to the next node, and the sequence that ends there.
type Tree = HashMap<(u16, Opcode), (u16, Option<u16>)>;

static TREE: LazyLock<Tree> = LazyLock::new(|| {
    let mut tree = Tree::with_capacity(2 * table::SEQUENCES.len());
    for (index, (opcodes, _)) in (0..).zip(table::SEQUENCES) {
        let mut node = 0;
        for (position, &opcode) in opcodes.iter().enumerate() {
            let fresh = tree.len() as u16 + 1;
            let (next, sequence) = tree.entry((node, opcode)).or_insert((fresh, None));
            *sequence = if position + 1 == opcodes.len() { Some(index) } else { *sequence };
            node = *next;
        }
    }
    tree
});

fn uncounted(mut opcode: Opcode) -> Opcode {
    if let Opcode::Branch { counted, .. } | Opcode::Switch { counted, .. } = &mut opcode {
        *counted = false;
    }
    opcode
}

/// For each instruction, the handler of the sequence that it starts, if any. They are chosen so that falling through
/// from there takes the fewest dispatches.
pub(super) fn choose(code: &[Opcode]) -> impl Iterator<Item = Option<Handler>> + use<> {
    let (tree, takes_profile) = (&*TREE, code.iter().any(|&opcode| uncounted(opcode) != opcode));
    let mut best = vec![(0u32, None); code.len() + 1];
    for start in (0..code.len()).rev() {
        let (mut node, mut found) = (0, (best[start + 1].0 + 1, None));
        for (end, &opcode) in (start + 1..).zip(&code[start..]) {
            let Some(&(next, sequence)) = tree.get(&(node, uncounted(opcode))) else { break };
            if sequence.is_some() && best[end].0 < found.0 {
                found = (best[end].0 + 1, sequence);
            }
            node = next;
        }
        best[start] = found;
    }
    // An instruction inside a sequence is seldom dispatched to, so it uses up no copy.
    let (mut turns, mut next_start) = (vec![0u8; table::SEQUENCES.len()], 0);
    best.into_iter().take(code.len()).enumerate().map(move |(position, (_, sequence))| {
        let index = usize::from(sequence?);
        let (opcodes, handler) = table::SEQUENCES[index];
        if position >= next_start {
            (turns[index], next_start) = (turns[index].wrapping_add(1), position + opcodes.len());
        }
        Some(handler((!takes_profile).then_some(turns[index])))
    })
}
