//! Which register a value gets, and which value gives one up. No choice made here can make the code wrong.
//!
//! Costs are in loads and stores, for each time that the block at hand runs.

use super::colour::Colourer;
use super::liveness::{NextUse, Worth};
use crate::ir::Value;
use crate::processor::{Processor, Reg, RegSet};

/// The cost of saving and restoring a callee-save; a little more than two, so that a tie leaves it alone.
const SAVE_AND_RESTORE: f32 = 2.1;

/// The least gain for which a value goes to a callee-save that is free. It takes a move, and a better value may follow.
const WORTH_A_CALLEE_SAVE: f32 = 0.2;

/// By how much a value must gain more from a callee-save than its holder, to take it over. That pays for
/// the move, and keeps two values from driving each other out.
const DISPLACEMENT: f32 = 0.5;

/// A constant is cheaper to make again than a value is to load.
const CONSTANT: f32 = 0.4;

/// For about this many instructions, a store has not reached the cache.
const IN_FLIGHT: usize = 80;

/// A value that is more likely than this to be read again is loaded, since that then saves more reads than it costs.
const LIKELY: f32 = 0.5;

/// A constant can be an operand for next to nothing, so it is loaded only if it is this sure to be read again, and if
/// more than that many registers are to spare.
const NEARLY_SURE: f32 = 0.8;
const SPARE_REGISTERS: usize = 2;

/// A load that was not needed evicts another value only if that loses less than this share of what it gains. Both are
/// guesses, and a wrong eviction costs a store as well.
const CHEAP_EVICTION: f32 = 0.25;

/// A value whose definition runs more than this often, for each run of the block at hand, was likely stored just before.
const OFTEN_DEFINED: f32 = 0.5;

/// The share of [`SAVE_AND_RESTORE`] that is left to pay once the caller's value is in its slot: at most the load, and
/// another path may need that anyway.
const ALREADY_SAVED: f32 = 0.25;

/// What it costs for a value to be in another register than its loop's header has it in.
const MOVE_BACK: f32 = 0.25;

/// The weight of what should only break ties between evictions: uses after a call, and a store that no load soon follows.
const TIE_BREAK: f32 = 0.1;

impl Colourer<'_> {
    /// An empty register among `allowed` for a value that is needed now.
    pub fn choose(&mut self, value: Value, next_use: NextUse, allowed: RegSet, overwritable: RegSet) -> Reg {
        let hint = self.last_registers[self.groups.followed[value]];
        self.choose_with(value, self.worth(next_use), allowed, overwritable, hint)
    }

    /// The same for the result of the instruction at hand, which best takes over a register that is `overwritable`.
    #[inline]
    pub fn choose_for_result(&mut self, value: Value, next_use: NextUse, allowed: RegSet, overwritable: RegSet) -> Reg {
        let followed = self.groups.followed[value];
        let hint = self.last_registers[followed].filter(|_| self.groups.is_joined[followed]);
        self.choose_with(value, self.worth(next_use), allowed, overwritable, hint)
    }

    fn choose_with(
        &mut self,
        value: Value,
        worth: Worth,
        allowed: RegSet,
        overwritable: RegSet,
        hint: Option<Reg>,
    ) -> Reg {
        let mut free = allowed - self.state.occupied;
        if let Some(register) = self.expected_by_header(value, free) {
            return register;
        }
        let followed = self.groups.followed[value];
        let mut fixed_hint = self.groups.fixed_hints[followed];
        let mut avoided = self.processor.callee_saves;
        if worth.later > WORTH_A_CALLEE_SAVE && !self.input.function.values.is_constant(value) {
            (fixed_hint, avoided) = (None, RegSet::EMPTY);
            let gain = self.callee_save_gain(value, worth, false);
            if !(free & self.processor.callee_saves).is_empty() {
                free = free & self.processor.callee_saves;
            } else if let Some(register) = self.take_callee_save(gain, allowed) {
                return register;
            }
        }
        if self.policy.coalesces {
            let unexpected = free - self.header_registers;
            if let Some(register) = (free & hint).first().or((unexpected & fixed_hint).first()) {
                return register;
            }
            free = free.preferring(overwritable).preferring(unexpected).preferring(free - avoided);
        }
        free.first().unwrap_or_else(|| {
            let (victim, loss) =
                self.least_valuable(allowed).expect("an instruction has fewer operands than there are registers");
            let expected = self.expected_by_header(value, allowed).filter(|&it| self.loss(it) <= loss + MOVE_BACK);
            let victim = expected.unwrap_or(victim);
            self.evict(victim);
            victim
        })
    }

    /// The register among these in which the loop's header expects a value's group.
    #[inline]
    pub fn expected_by_header(&self, value: Value, among: RegSet) -> Option<Reg> {
        let group = Some(self.groups.followed[value]);
        (among & self.header_registers).find(|&register| self.header_groups[register] == group)
    }

    /// Whether an operand that could be read from its slot is needed again soon enough to get a register.
    pub fn is_worth_loading(&self, value: Value, next_use: NextUse, allowed: RegSet) -> bool {
        let free = allowed - self.state.occupied;
        if !self.policy.keeps_registers {
            return false;
        }
        if !allowed.is_empty() && self.is_fresh(value) {
            return true;
        }
        if next_use.is_dead() {
            return false;
        }
        let soon = self.worth(next_use).soon;
        if self.input.function.values.is_constant(value) {
            return soon > NEARLY_SURE && (free - self.header_registers).len() > SPARE_REGISTERS;
        }
        if free.is_empty() {
            return soon > LIKELY && self.least_valuable(allowed).is_some_and(|(_, loss)| loss < CHEAP_EVICTION * soon);
        }
        soon > LIKELY || self.expected_by_header(value, free).is_some()
    }

    /// Whether a value's slot may have been written just now. Some CPUs hand a store to a plain load in no time, but to
    /// an operand in memory only after several cycles, which costs more than evicting another value.
    fn is_fresh(&self, value: Value) -> bool {
        let age = self.position.saturating_sub(self.liveness.extents[value].start as usize / 2);
        age < IN_FLIGHT && self.store_cost(value) > OFTEN_DEFINED && !self.input.function.values.is_constant(value)
    }

    /// Another register for a value that an instruction drives out, if it deserves one.
    pub fn other_register_for(&mut self, from: Reg, allowed: RegSet) -> Option<Reg> {
        let value = self.state.values[from]?;
        let allowed = allowed & self.processor.holding(self.input.function.values[value].ty);
        let is_operand = self.next_uses[from].is_dead();
        let has_room = !(allowed - self.state.occupied).is_empty();
        (is_operand || has_room || self.least_valuable(allowed)?.1 < self.loss(from))
            .then(|| self.choose(value, self.next_uses[from], allowed, RegSet::EMPTY))
    }

    /// An empty callee-save for a value that lives across the call at hand, if it deserves one.
    pub fn callee_save_for(&mut self, from: Reg, allowed: RegSet) -> Option<Reg> {
        let value = self.state.values[from]?;
        let allowed =
            allowed & self.processor.callee_saves & self.processor.holding(self.input.function.values[value].ty);
        if allowed.is_empty() || self.input.function.values.is_constant(value) {
            return None;
        }
        let gain = self.callee_save_gain(value, self.worth(self.next_uses[from]), self.state.stored.contains(from));
        let free = allowed - self.state.occupied;
        if !free.is_empty() {
            let best = self.expected_by_header(value, free).or(free.preferring(free - self.header_registers).first());
            return best.filter(|_| gain > WORTH_A_CALLEE_SAVE);
        }
        self.take_callee_save(gain, allowed).or_else(|| {
            let holders = self.state.within(allowed).filter(|&(register, _)| !self.holds_caller_value(register));
            let held = holders.map(|(register, holder)| {
                let is_stored = self.state.stored.contains(register);
                (register, self.callee_save_gain(holder, self.worth(self.next_uses[register]), is_stored))
            });
            let (victim, loss) = held.min_by(|first, second| first.1.total_cmp(&second.1))?;
            (gain > loss + DISPLACEMENT).then(|| {
                self.evict(victim);
                victim
            })
        })
    }

    /// What a callee-save spares a value.
    pub fn callee_save_gain(&self, value: Value, worth: Worth, is_stored: bool) -> f32 {
        worth.later + if is_stored { 0.0 } else { worth.later.min(1.0) * self.store_cost(value) }
    }

    /// The cost of taking a callee-save from the caller, which is paid at most once however often this block runs.
    pub fn saving_cost(&self, is_stored: bool) -> f32 {
        SAVE_AND_RESTORE * self.frequency.recip().min(1.0) * if is_stored { ALREADY_SAVED } else { 1.0 }
    }

    /// Takes one of these registers from the caller, if that costs less than `gain`.
    fn take_callee_save(&mut self, gain: f32, allowed: RegSet) -> Option<Reg> {
        let untouched: RegSet =
            (allowed & self.processor.callee_saves).filter(|&register| self.holds_caller_value(register)).collect();
        let register = untouched.preferring(self.state.stored).first()?;
        (gain > self.saving_cost(self.state.stored.contains(register))).then(|| {
            self.evict(register);
            register
        })
    }

    /// A value can be stored here or at its definition, whichever runs less often.
    pub fn store_cost(&self, value: Value) -> f32 {
        (self.input.frequencies.block(self.liveness.homes[value]) / self.frequency).min(1.0)
    }

    /// What it costs to evict a register's value.
    fn loss(&self, register: Reg) -> f32 {
        let Some(value) = self.state.values[register] else { return 0.0 };
        let Worth { soon, later } = self.worth(self.next_uses[register]);
        if self.input.function.values.is_constant(value) {
            return CONSTANT * soon;
        }
        // What a call will evict anyway is hardly worth keeping until then.
        let (reload, stays) = if self.processor.callee_saves.contains(register) {
            ((soon + later).min(1.0) + TIE_BREAK * later, 1.0)
        } else {
            (soon + TIE_BREAK * later.min(1.0), 1.0 - later.min(1.0))
        };
        let store = if self.state.stored.contains(register) { 0.0 } else { stays * self.store_cost(value) };
        reload + store * (reload + TIE_BREAK)
    }

    /// The one of these occupied registers whose eviction costs least, and that cost.
    fn least_valuable(&self, among: RegSet) -> Option<(Reg, f32)> {
        among.map(|register| (register, self.loss(register))).min_by(|first, second| first.1.total_cmp(&second.1))
    }

    /// The one of these occupied registers whose value most needs another. The `operands` of the instruction come first.
    pub fn most_valuable(&self, among: RegSet, operands: RegSet) -> Option<Reg> {
        // Floats need no ranking where there is no callee-save for them to compete for.
        let Processor { floats, callee_saves, .. } = *self.processor;
        let unranked = if (floats & callee_saves).is_empty() { floats } else { RegSet::EMPTY };
        let among = among.preferring(operands).preferring(unranked);
        if among.len() < 2 || !(among & unranked).is_empty() {
            return among.first();
        }
        let worths = among.map(|register| (register, self.worth(self.next_uses[register])));
        worths.max_by_key(|(_, worth)| (worth.soon + worth.later).to_bits()).map(|(register, _)| register)
    }
}
