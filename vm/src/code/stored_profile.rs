//! What earlier runs counted in a module. It is part of the format of images, which later releases read too.

use hashbrown::HashMap;
use patchpoint_optimizer::Profile;
use serde::{Deserialize, Serialize};

use super::encode;

/// The functions that have run, in the order of their first calls where that is known. It is only ever a hint.
#[derive(Default)]
pub(crate) struct StoredProfile {
    functions: Vec<ProfiledFunction>,
    /// The position of each among those.
    positions: HashMap<u32, usize>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct ProfiledFunction {
    pub index: u32,
    /// Its calls, while they were counted.
    pub calls: u32,
    /// Its calls and loop turns in the interpreters.
    pub heat: u64,
    /// Its [`Counts`], which stay encoded until it is compiled, or nothing.
    #[serde(with = "serde_bytes")]
    counts: Vec<u8>,
}

/// By offset, the outcomes of each branch, and each indirect call's targets with their counts.
type Counts = (Vec<(u32, Vec<u32>)>, Vec<(u32, Vec<(u32, u32)>)>);

impl StoredProfile {
    pub fn new(functions: Vec<ProfiledFunction>) -> Self {
        let positions = functions.iter().enumerate().map(|(position, function)| (function.index, position)).collect();
        Self { functions, positions }
    }

    pub fn decode(bytes: &[u8]) -> Option<Self> {
        postcard::from_bytes(bytes).ok().map(Self::new)
    }

    pub fn encode(&self) -> Vec<u8> {
        encode(&self.functions)
    }

    pub fn functions(&self) -> &[ProfiledFunction] {
        &self.functions
    }

    /// `None` for a function that has not run.
    pub fn get(&self, function: u32) -> Option<&ProfiledFunction> {
        self.positions.get(&function).map(|&position| &self.functions[position])
    }

    pub fn calls(&self, function: u32) -> u32 {
        self.get(function).map_or(0, |function| function.calls)
    }

    pub fn counts(&self, function: u32) -> Profile {
        let counts = self.get(function).and_then(|function| postcard::from_bytes::<Counts>(&function.counts).ok());
        let (outcomes, targets) = counts.unwrap_or_default();
        let mut profile = Profile::default();
        outcomes.into_iter().for_each(|(offset, counts)| profile.add_outcomes(offset, counts.into_iter()));
        for (offset, targets) in targets {
            targets.into_iter().for_each(|(target, count)| profile.add_target(offset, target, count));
        }
        profile
    }
}

impl ProfiledFunction {
    pub fn new(index: u32, calls: u32, heat: u64, profile: &Profile) -> Self {
        // Most branches of a large function never run.
        let mut outcomes: Vec<_> = profile.all_outcomes().filter(|(_, counts)| counts.iter().any(|&n| n > 0)).collect();
        let mut targets: Vec<_> = profile.all_targets().collect();
        outcomes.sort_unstable();
        targets.sort_unstable();
        let is_empty = outcomes.is_empty() && targets.is_empty();
        Self { index, calls, heat, counts: if is_empty { Vec::new() } else { encode(&(outcomes, targets)) } }
    }
}
