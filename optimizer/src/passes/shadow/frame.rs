//! Finds a function's shadow frame by its shape, and what each instruction means for its slots.

use hashbrown::HashMap;

use super::slots::Slots;
use crate::analysis::{Frequencies, Loops};
use crate::ir::{Block, Effects, Function, IdVec, Inst, Op, Value};
use crate::wasm::BinaryOp::{I32Add, I32And, I32Sub};
use crate::wasm::{LoadOp, Type};

/// A function is left alone unless one in so many of its instructions loads from what may be a frame.
const INSTRUCTIONS_FOR_A_LOAD: usize = 24;

/// A greater offset is not that of a variable.
const LARGEST_FRAME: u32 = 1 << 20;

pub struct Frame {
    pub base: Value,
    /// Those that are loaded most often, by their ends.
    pub slots: Vec<Slot>,
    /// For each block, the instructions that matter, by their indices.
    pub steps: IdVec<Block, Vec<(usize, Step)>>,
}

/// Some bytes of the frame, as one kind of load reads them.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Slot {
    pub offset: u32,
    pub load: LoadOp,
}

#[derive(Clone, Copy)]
pub enum Step {
    /// The base has got its value. Nothing is known of its frame, but at a patchpoint that some slots are in bounds.
    Start { reached: Slots },
    /// An access from the base shows that the slots which it `reaches` are in bounds.
    Load { slot: usize, reaches: Slots },
    /// A store at a known distance from the base, which may be of just one slot.
    Store { slot: Option<usize>, changes: Slots, reaches: Slots },
    /// A store that can have a guard.
    Foreign,
    /// Any slot may change.
    Forget,
}

/// A value that is a constant away from a global, or from the base that a patchpoint hands over.
#[derive(Clone, Copy)]
struct Origin {
    root: Value,
    shift: u32,
}

type Origins = IdVec<Value, Option<Origin>>;

/// The frame that is loaded from most often, and the frequencies by which it was chosen.
pub fn find(function: &Function) -> Option<(Frame, Frequencies)> {
    let origins = origins(function)?;
    let loops = Loops::new(function);
    let frequencies = Frequencies::new(function, &loops);
    let mut weights = HashMap::<Value, HashMap<Slot, f32>>::new();
    for (block, data) in function.blocks.entries() {
        for inst in &data.insts {
            let Op::Load(load, offset) = inst.op else { continue };
            if origins[inst.args[0]].is_some() && offset < LARGEST_FRAME {
                let slots = weights.entry(inst.args[0]).or_default();
                *slots.entry(Slot { offset, load }).or_default() += frequencies.block(block);
            }
        }
    }
    // The order of a map must not show in the code, nor in a sum.
    let ranked = |(base, slots): (Value, HashMap<Slot, f32>)| {
        let mut slots: Vec<_> = slots.into_iter().collect();
        slots.sort_by(|a, b| b.1.total_cmp(&a.1).then((a.0.offset, a.0.load as u8).cmp(&(b.0.offset, b.0.load as u8))));
        (slots.iter().map(|&(_, weight)| weight).sum::<f32>(), base, slots)
    };
    let (_, base, slots) = weights.into_iter().map(ranked).max_by(|a, b| a.0.total_cmp(&b.0).then(a.1.cmp(&b.1)))?;
    let mut slots: Vec<Slot> = slots.into_iter().take(Slots::MOST).map(|(slot, _)| slot).collect();
    slots.sort_by_key(Slot::end);
    let mut frame = Frame { base, slots, steps: function.block_table(Vec::new()) };
    frame.find_steps(function, &origins, &loops);
    Some((frame, frequencies))
}

/// `None` if too few loads have one.
fn origins(function: &Function) -> Option<Origins> {
    let (values, mut origins, mut loads) = (&function.values, function.values.table(None::<Origin>), 0);
    for inst in function.blocks.iter().flat_map(|data| &data.insts) {
        loads += usize::from(matches!(inst.op, Op::Load(..)) && origins[inst.args[0]].is_some());
        let Some(dest) = inst.dest.filter(|&dest| values[dest].ty == Type::I32 && !values.is_variable(dest)) else {
            continue;
        };
        let own = Origin { root: dest, shift: 0 };
        origins[dest] = match (inst.op, &*inst.args) {
            (Op::GlobalGet(_), _) => Some(own),
            (Op::Param(slot), _) if function.shadow_frame.is_some_and(|frame| frame.slot == slot) => Some(own),
            (Op::Binary(op @ (I32Add | I32Sub | I32And)), &[left, right]) => {
                let Some((from, bits)) = origins[left].zip(values.bits(right)) else { continue };
                match op {
                    I32Add => Some(Origin { shift: from.shift.wrapping_add(bits as u32), ..from }),
                    I32Sub => Some(Origin { shift: from.shift.wrapping_sub(bits as u32), ..from }),
                    // A frame with a greater alignment than the stack's.
                    _ => Some(own),
                }
            }
            _ => continue,
        };
    }
    (loads > 1 && loads * INSTRUCTIONS_FOR_A_LOAD >= function.size()).then_some(origins)
}

impl Frame {
    fn find_steps(&mut self, function: &Function, origins: &Origins, loops: &Loops) {
        // A guard would keep a loop from being vectorized. One that stores to its frame is not anyway.
        let mut may_have_guards = loops.table(false);
        for (block, data) in function.blocks.entries() {
            if data.insts.iter().any(|inst| matches!(inst.op, Op::Store(..)) && inst.args[0] == self.base) {
                loops.innermost(block).into_iter().for_each(|id| may_have_guards[id] = true);
            }
        }
        for (block, data) in function.blocks.entries() {
            let may_guard = loops.innermost(block).is_none_or(|id| may_have_guards[id]);
            let step = |(index, inst): (usize, &Inst)| match (self.step(inst, origins)?, inst.op, function.shadow_frame)
            {
                // Nothing may stand between the parameters.
                (Step::Start { .. }, Op::Param(_), Some(frame)) => {
                    let later = data.insts[index + 1..].iter().take_while(|inst| matches!(inst.op, Op::Param(_)));
                    Some((index + later.count(), Step::Start { reached: self.below(frame.reached, 0) }))
                }
                (Step::Foreign, ..) if !may_guard => Some((index, Step::Forget)),
                (step, ..) => Some((index, step)),
            };
            self.steps[block] = data.insts.iter().enumerate().filter_map(step).collect();
        }
    }

    fn step(&self, inst: &Inst, origins: &Origins) -> Option<Step> {
        let (offset, width, ty) = match inst.op {
            _ if inst.dest == Some(self.base) => return Some(Step::Start { reached: Slots::default() }),
            Op::Load(load, offset) if inst.args[0] == self.base => {
                let slot = self.slots.iter().position(|&slot| slot == Slot { offset, load })?;
                return Some(Step::Load { slot, reaches: self.below(offset, load.width()) });
            }
            Op::Store(store, offset) => (offset, store.width(), store.ty()),
            Op::VectorStore(offset) => (offset, 16, Type::V128),
            op => return op.effects().contains(Effects::WRITES_MEMORY).then_some(Step::Forget),
        };
        let own = origins[self.base].expect("a base has an origin");
        let shift = match origins[inst.args[0]] {
            Some(other) if other.root == own.root => other.shift.wrapping_sub(own.shift),
            // The frame of an inlined callee lies below, so its guard would always hit.
            Some(_) => return Some(Step::Forget),
            None => return Some(Step::Foreign),
        };
        // Whatever is in bounds lies below 2³², so distances that wrap there are exact.
        let start = shift.wrapping_add(offset);
        let overlaps = |slot: &Slot| {
            slot.offset.wrapping_sub(start) < width || start.wrapping_sub(slot.offset) < slot.load.width()
        };
        let changes = Slots::of(self.slots.iter().map(overlaps));
        if inst.args[0] != self.base {
            return Some(Step::Store { slot: None, changes, reaches: Slots::default() });
        }
        let is_whole = width == if ty.is_wide() { 8 } else { 4 };
        let is_same = |slot: &Slot| (slot.offset, slot.load.width(), slot.load.ty()) == (offset, width, ty);
        let slot = self.slots.iter().position(is_same).filter(|_| is_whole);
        Some(Step::Store { slot, changes, reaches: self.below(offset, width) })
    }

    /// The slots that end no later than an access.
    fn below(&self, offset: u32, width: u32) -> Slots {
        Slots::first(self.slots.partition_point(|slot| slot.end() <= offset.saturating_add(width)))
    }
}

impl Slot {
    pub fn end(&self) -> u32 {
        self.offset + self.load.width()
    }
}
