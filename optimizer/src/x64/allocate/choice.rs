//! Which register a value gets, and which value gives one up. No choice made here can make the code wrong.
//!
//! Costs are in loads and stores, for each time that the block at hand runs.

use super::colour::Colourer;
use super::liveness::{Future, Heat};
use crate::ir::Value;
use crate::x64::register::{Reg, RegSet};

/// The cost of saving and restoring a callee-save; a little more than two, so that a tie leaves it alone.
const OPENING: f32 = 2.1;

/// The least gain for which a value goes to a callee-save that is free.
const WORTH_SHELTER: f32 = 0.2;

/// By how much a value must gain more from a callee-save than its holder, to take it over.
const DISPLACEMENT: f32 = 0.5;

/// A constant is cheaper to make again than a value is to load.
const CONSTANT: f32 = 0.4;

/// For about this many instructions, a store has not reached the cache.
const IN_FLIGHT: usize = 80;

impl Colourer<'_> {
    /// An empty register among `allowed` for a value that is needed now.
    pub fn choose(&mut self, value: Value, future: Future, allowed: RegSet, overwritable: RegSet) -> Reg {
        let habit = self.habits[self.groups.followed[value]];
        self.choose_with(value, self.heat(future), allowed, overwritable, habit)
    }

    /// The same for the result of the instruction at hand, which best takes over a register that is `overwritable`.
    #[inline]
    pub fn choose_for_result(&mut self, value: Value, future: Future, allowed: RegSet, overwritable: RegSet) -> Reg {
        let followed = self.groups.followed[value];
        let habit = self.habits[followed].filter(|_| self.groups.is_joined[followed]);
        self.choose_with(value, self.heat(future), allowed, overwritable, habit)
    }

    fn choose_with(
        &mut self,
        value: Value,
        heat: Heat,
        allowed: RegSet,
        overwritable: RegSet,
        habit: Option<Reg>,
    ) -> Reg {
        let mut free = allowed - self.state.occupied;
        if let Some(register) = self.promised_to(value, free) {
            return register;
        }
        let followed = self.groups.followed[value];
        let mut demand = self.groups.demands[followed];
        let mut avoided = RegSet::CALLEE_SAVES;
        if heat.later > WORTH_SHELTER && !self.input.function.values.is_constant(value) {
            (demand, avoided) = (None, RegSet::EMPTY);
            let gain = self.shelter_gain(value, heat, false);
            if !(free & RegSet::CALLEE_SAVES).is_empty() {
                free = free & RegSet::CALLEE_SAVES;
            } else if let Some(register) = self.open_callee_save(gain, allowed) {
                return register;
            }
        }
        if self.policy.coalesces {
            let unpromised = free - self.promised_registers;
            if let Some(register) = (free & habit).first().or((unpromised & demand).first()) {
                return register;
            }
            free = free.preferring(overwritable).preferring(unpromised).preferring(free - avoided);
        }
        free.first().unwrap_or_else(|| {
            let (victim, _) =
                self.coldest(allowed).expect("an instruction has fewer operands than there are registers");
            self.evict(victim);
            victim
        })
    }

    /// The register among these in which the loop's header expects a value's group.
    #[inline]
    pub fn promised_to(&self, value: Value, among: RegSet) -> Option<Reg> {
        let group = Some(self.groups.followed[value]);
        (among & self.promised_registers).find(|&register| self.promised[register] == group)
    }

    /// Whether an operand that could be read from its slot is needed again soon enough to get a register.
    pub fn is_worth_loading(&self, value: Value, future: Future, allowed: RegSet) -> bool {
        let free = allowed - self.state.occupied;
        if !self.policy.keeps_registers {
            return false;
        }
        if !allowed.is_empty() && self.is_fresh(value) {
            return true;
        }
        if future.is_dead() {
            return false;
        }
        let soon = self.heat(future).soon;
        if self.input.function.values.is_constant(value) {
            return soon > 0.8 && (free - self.promised_registers).len() > 2;
        }
        if free.is_empty() {
            return soon > 0.5 && self.coldest(allowed).is_some_and(|(_, loss)| loss < 0.25 * soon);
        }
        soon > 0.5 || self.promised_to(value, free).is_some()
    }

    /// Whether a value's slot may have been written just now. Some CPUs hand a store to a plain load in no time, but to
    /// an operand in memory only after several cycles, which costs more than evicting another value.
    fn is_fresh(&self, value: Value) -> bool {
        let age = self.position.saturating_sub(self.liveness.extents[value].start as usize / 2);
        age < IN_FLIGHT && self.store_cost(value) > 0.5 && !self.input.function.values.is_constant(value)
    }

    /// Another register for a value that an instruction drives out, if it deserves one.
    pub fn refuge(&mut self, from: Reg, allowed: RegSet) -> Option<Reg> {
        let value = self.state.values[from]?;
        let allowed = allowed & RegSet::holding(self.input.function.values[value].ty);
        let is_operand = self.futures[from].is_dead();
        let has_room = !(allowed - self.state.occupied).is_empty();
        (is_operand || has_room || self.coldest(allowed)?.1 < self.loss(from))
            .then(|| self.choose(value, self.futures[from], allowed, RegSet::EMPTY))
    }

    /// An empty callee-save for a value that lives across the call at hand, if it deserves one.
    pub fn refuge_from_call(&mut self, from: Reg, allowed: RegSet) -> Option<Reg> {
        let value = self.state.values[from]?;
        if from.is_xmm() || self.input.function.values.is_constant(value) {
            return None;
        }
        let gain = self.shelter_gain(value, self.heat(self.futures[from]), self.state.stored.contains(from));
        let allowed = allowed & RegSet::CALLEE_SAVES;
        let free = allowed - self.state.occupied;
        if !free.is_empty() {
            let best = self.promised_to(value, free).or(free.preferring(free - self.promised_registers).first());
            return best.filter(|_| gain > WORTH_SHELTER);
        }
        self.open_callee_save(gain, allowed).or_else(|| {
            let holders = self.state.within(allowed).filter(|&(register, _)| !self.is_inherited(register));
            let held = holders.map(|(register, holder)| {
                let is_stored = self.state.stored.contains(register);
                (register, self.shelter_gain(holder, self.heat(self.futures[register]), is_stored))
            });
            let (victim, loss) = held.min_by(|first, second| first.1.total_cmp(&second.1))?;
            (gain > loss + DISPLACEMENT).then(|| {
                self.evict(victim);
                victim
            })
        })
    }

    /// What a callee-save spares a value.
    pub fn shelter_gain(&self, value: Value, heat: Heat, is_stored: bool) -> f32 {
        heat.later + if is_stored { 0.0 } else { heat.later.min(1.0) * self.store_cost(value) }
    }

    /// The cost of taking a callee-save from the caller, which is paid at most once however often this block runs.
    pub fn opening_cost(&self, is_stored: bool) -> f32 {
        OPENING * self.frequency.recip().min(1.0) * if is_stored { 0.25 } else { 1.0 }
    }

    /// Takes one of these registers from the caller, if that costs less than `gain`.
    fn open_callee_save(&mut self, gain: f32, allowed: RegSet) -> Option<Reg> {
        let inherited: RegSet =
            (allowed & RegSet::CALLEE_SAVES).filter(|&register| self.is_inherited(register)).collect();
        let register = inherited.preferring(self.state.stored).first()?;
        (gain > self.opening_cost(self.state.stored.contains(register))).then(|| {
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
        let Heat { soon, later } = self.heat(self.futures[register]);
        if self.input.function.values.is_constant(value) {
            return CONSTANT * soon;
        }
        // What a call will evict anyway is hardly worth keeping until then.
        let (reload, stays) = if RegSet::CALLEE_SAVES.contains(register) {
            ((soon + later).min(1.0) + 0.1 * later, 1.0)
        } else {
            (soon + 0.1 * later.min(1.0), 1.0 - later.min(1.0))
        };
        let store = if self.state.stored.contains(register) { 0.0 } else { stays * self.store_cost(value) };
        reload + store * (reload + 0.1)
    }

    /// The one of these occupied registers whose eviction costs least, and that cost.
    fn coldest(&self, among: RegSet) -> Option<(Reg, f32)> {
        among.map(|register| (register, self.loss(register))).min_by(|first, second| first.1.total_cmp(&second.1))
    }

    /// The one of these occupied registers whose value most needs another. The `operands` of the instruction come first.
    pub fn hottest(&self, among: RegSet, operands: RegSet) -> Option<Reg> {
        let among = among.preferring(operands).preferring(RegSet::FLOATS);
        if among.len() < 2 || !(among & RegSet::FLOATS).is_empty() {
            return among.first();
        }
        let heats = among.map(|register| (register, self.heat(self.futures[register])));
        heats.max_by_key(|(_, heat)| (heat.soon + heat.later).to_bits()).map(|(register, _)| register)
    }
}
