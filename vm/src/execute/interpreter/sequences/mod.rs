//! Superinstructions, and copies of hot handlers.
//!
//! Dispatch is most of what an instruction costs, and costs most where one handler has many successors. So the
//! sequences of instructions that run most have a handler for the whole, and the hottest handlers have copies, which are
//! given out in turn. The code stays as it is: only the handler of a sequence's first instruction changes, so a jump
//! into the middle still finds one.
//!
//! `table.txt` lists them, and `tools/superinstructions` writes that from measured runs.

mod table;

use std::marker::PhantomData;
use std::sync::LazyLock;

use hashbrown::HashMap;
use patchpoint_optimizer::bytecode::form::{Arms, Counts};
use patchpoint_optimizer::bytecode::{HANDLER_UNITS, Opcode};

use super::machine::{Continuation, Flow, Handler, Machine, Step, Stop, handler};

/// Some instructions, and what gives a handler for them all when asked for the n-th time; for `None`, the one
/// that takes a profile.
type Sequence = (&'static [Opcode], fn(Option<u8>) -> Handler);

/// The step for an instruction and the one after it, whose own handler is passed over.
pub(super) struct Joined<First, Second>(PhantomData<(First, Second)>);

// SAFETY: one of its two steps follows its own outcome.
unsafe impl<First: Step, Second: Step> Step for Joined<First, Second> {
    #[inline(always)]
    unsafe fn run<Then: Continuation>(m: &mut Machine) -> Then::Output {
        // SAFETY: this step's operands are the first's, and then the second instruction.
        unsafe { First::run::<ToSecond<Second, Then>>(m) }
    }
}

/// It expects that the next instruction is one for `Second`.
struct ToSecond<Second, Then>(PhantomData<(Second, Then)>);

impl<Second: Step, Then: Continuation> Continuation for ToSecond<Second, Then> {
    type Output = Then::Output;

    #[inline(always)]
    unsafe fn follow(m: &mut Machine, outcome: Result<Flow, Stop>) -> Then::Output {
        // SAFETY: the caller's, and past its handler the next instruction has the operands of `Second`.
        unsafe {
            match outcome {
                Ok(Flow::Next) => {
                    m.skip(HANDLER_UNITS);
                    Second::run::<Then>(m)
                }
                Ok(Flow::Jumped) => Then::follow(m, Ok(Flow::Jumped)),
                Err(stop) => Then::follow(m, Err(stop)),
            }
        }
    }
}

/// A step that differs from its original only in having a handler of its own.
struct Replica<Original, const NUMBER: u8>(PhantomData<Original>);

// SAFETY: its original follows its outcome.
unsafe impl<Original: Step, const NUMBER: u8> Step for Replica<Original, NUMBER> {
    #[inline(always)]
    unsafe fn run<Then: Continuation>(m: &mut Machine) -> Then::Output {
        // SAFETY: its operands are its original's. The assembly is only a comment, which keeps the compiler from merging
        // the copies.
        unsafe {
            #[cfg(tail_calls)]
            std::arch::asm!("/* {} */", const NUMBER, options(nomem, nostack, preserves_flags));
            Original::run::<Then>(m)
        }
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

fn is_counted(opcode: &Opcode) -> bool {
    matches!(opcode, Opcode::Branch(.., Counts::On) | Opcode::Switch(.., Arms::Targets(Counts::On)))
}

fn uncounted(mut opcode: Opcode) -> Opcode {
    if let Opcode::Branch(.., counts) | Opcode::Switch(.., Arms::Targets(counts)) = &mut opcode {
        *counts = Counts::Off;
    }
    opcode
}

/// For each instruction, the handler of the sequence that it starts, if any. They are chosen so that falling through
/// from there takes the fewest dispatches.
pub(super) fn choose(code: &[Opcode]) -> impl Iterator<Item = Option<Handler>> + use<> {
    let (tree, takes_profile) = (&*TREE, code.iter().any(is_counted));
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
