//! The module as the compilation of one function sees it.

use std::cell::RefCell;

use patchpoint_optimizer::wasm::ModuleInfo;
use patchpoint_optimizer::{Body, Profile, Program};

use super::Policy;
use crate::Tier;
use crate::code::{Function, IsWanted, Version};
use crate::execute::validated;

pub(super) struct View<'a> {
    /// The run whose bodies and counts are shown.
    pub run: &'a Policy,
    pub compiled: u32,
    /// A function that is not to be inlined.
    pub apart: Option<u32>,
    /// The functions whose bodies were shown.
    pub seen: RefCell<Vec<u32>>,
    pub is_wanted: IsWanted<'a>,
}

impl Program for View<'_> {
    fn module(&self) -> &ModuleInfo {
        &self.run.code.module.info
    }

    fn body(&self, index: u32) -> Option<Body<'_>> {
        let function = &self.run.code.functions[index as usize];
        let is_callee = index != self.compiled;
        if is_callee
            && (index < self.module().imported_functions
                || self.apart == Some(index)
                || self.run.ceiling(function) == Tier::Stack)
        {
            return None;
        }
        // An eager compilation comes before its callees have run. If one is invalid, its own call will say so.
        let state = if self.run.config().eager || !is_callee || self.run.code.stored_profile.get(index).is_some() {
            validated(&self.run.code, function).ok()
        } else {
            function.try_state()
        };
        self.seen.borrow_mut().extend(state.map(|_| index));
        state.map(|state| state.body())
    }

    /// What a function's own code counted, and what the compiled function's bytecode did where it had inlined it.
    fn profile(&self, index: u32) -> Profile {
        let mut profile = self.run.code.stored_profile.counts(index);
        let function = &self.run.code.functions[index as usize];
        let Some(Body { bytes, offset }) = function.try_state().map(|state| state.body()) else { return profile };
        profile.is_provisional = self.run.may_revise(function);
        function.stack_code().add_counts(&mut profile);
        function.state().baseline().into_iter().for_each(|baseline| baseline.add_counts(&mut profile));
        let caller = (index != self.compiled).then(|| &self.run.code.functions[self.compiled as usize]);
        for source in [Some(function), caller].into_iter().flatten().filter_map(Function::try_state) {
            let versions: Vec<_> = source.progress().versions().filter_map(Version::bytecode).cloned().collect();
            versions.iter().for_each(|version| version.add_counts(offset..offset + bytes.len() as u32, &mut profile));
        }
        profile
    }

    fn calls(&self, index: u32) -> u32 {
        self.run.code.functions[index as usize].calls().saturating_add(self.run.code.stored_profile.calls(index))
    }

    fn needs_stack_maps(&self) -> bool {
        self.run.code.module.may_hold_objects()
    }

    fn is_wanted(&self) -> bool {
        (self.is_wanted)()
    }
}
