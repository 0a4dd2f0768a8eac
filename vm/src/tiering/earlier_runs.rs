//! What a run takes from earlier ones, through an image or the cache, and what it leaves for later ones.

use std::cell::RefCell;
use std::io;
use std::sync::Arc;

use hashbrown::HashSet;
use patchpoint_optimizer::{EnteredAt, Program};

use super::Tiering;
use super::view::View;
use crate::code::{EntryPoint, Function, IsWanted, ProfiledFunction, State, StoredProfile};
use crate::engine::has_one_core;
use crate::execute::{new_code, validated};
use crate::image::{Image, ImageLoader};
use crate::module::Decoded;
use crate::{Engine, Result, Tier};

impl Tiering {
    /// For the module in an image whose code is not used.
    pub fn with_profile(engine: &Engine, module: &Arc<Decoded>, profile: StoredProfile) -> Arc<Self> {
        let mut code = new_code(module, engine.config());
        code.stored_profile = profile;
        Self::with_code(engine, code, true, None, None)
    }

    /// For the module in an image, and instances whose memory is guarded.
    ///
    /// # Safety
    /// This build must have written the image's header, for this module and the engine's settings.
    pub unsafe fn with_image(
        engine: &Engine,
        module: &Arc<Decoded>,
        image: Image,
        profile: StoredProfile,
    ) -> Result<Arc<Self>> {
        let mut code = new_code(module, engine.config());
        code.stored_profile = profile;
        // SAFETY: the caller's, and the code is new.
        let loader = unsafe { ImageLoader::new(image, &code)? };
        Ok(Self::with_code(engine, code, true, None, loader))
    }

    /// Gives a function the code that an image or the cache has for it. If that needs no state, this gives its entry.
    pub(super) fn restore(&self, function: &Function) -> Result<Option<EntryPoint>> {
        match &self.image {
            Some(image) => image.restore(&self.code, function),
            None => Ok(self.cache.as_ref().and_then(|cache| cache.restore(&self.code, function))),
        }
    }

    /// Has spare cores work on the functions that earlier runs called, and for which there is no native code yet.
    pub(super) fn catch_up(&self) {
        let is_own_choice = !self.policy.config().eager && self.policy.config().tier_up_after.is_none();
        if self.image.is_none() && self.missing().next().is_some() && is_own_choice && !has_one_core() {
            self.in_background(u64::MAX, 0, |this, is_wanted| {
                this.prepare(is_wanted);
                this.queue_missing();
            });
        }
    }

    fn missing(&self) -> impl Iterator<Item = (&Function, &ProfiledFunction)> {
        let called = self.code.stored_profile.functions().iter().filter(|called| !self.code.is_linked(called.index));
        let called = called.filter_map(|called| Some((self.code.own_function(called.index)?, called)));
        called.filter(|(function, _)| self.policy.may_move_to(function, Tier::Native))
    }

    /// Does the work of their first calls, in the order in which those came, so as to keep ahead of the program. What fails is
    /// left for the call to report.
    fn prepare(&self, is_wanted: IsWanted) {
        let _span = tracing::debug_span!("prepare").entered();
        for (function, _) in self.missing().take_while(|_| is_wanted()) {
            if validated(&self.code, function).is_ok() {
                let _ = self.restore(function);
            }
        }
    }

    /// Even a function that ran once is worth compiling, since every later run gains by it. The hottest for its size goes first.
    fn queue_missing(&self) {
        for (function, called) in self.missing().filter(|(function, _)| function.try_state().is_some()) {
            let (index, heat) = (called.index as usize, called.heat.saturating_add(called.calls.into()));
            let wish = super::policy::Wish::new(Tier::Native, EnteredAt::Call, heat, function.body().bytes.len());
            self.in_background(wish.priority, wish.cost, move |this, is_wanted| {
                this.compiler().compile_now(&this.code.functions[index], wish.tier, wish.entry, is_wanted);
            });
        }
    }

    /// What this run and the earlier ones have counted.
    pub fn profile(&self) -> StoredProfile {
        let (code, stored) = (&self.code, &self.code.stored_profile);
        let first_calls = self.cache.as_ref().map(|cache| cache.first_calls()).unwrap_or_default();
        let order = stored.functions().iter().map(|function| function.index).chain(first_calls);
        let mut listed = HashSet::new();
        let profile_of = |index: u32| {
            // One that ran only where it was inlined has counts too, if an exit led to its stack code. Most are too cold for a
            // sample, and add little to what they counted the first time.
            let has_news = |state: &&State| {
                let progress = state.progress();
                match stored.get(index) {
                    Some(_) => progress.heat != [0; 2] || progress.exits > 0 || progress.tier.is_none(),
                    None => progress.tier.is_some(),
                }
            };
            let state = code.own_function(index)?.try_state().filter(has_news);
            let Some(state) = state else { return stored.get(index).filter(|_| listed.insert(index)).cloned() };
            let earlier_heat = stored.get(index).map_or(0, |function| function.heat);
            let heat = state.progress().heat.into_iter().fold(earlier_heat, u64::saturating_add);
            let view =
                View { run: &self.policy, compiled: index, seen: RefCell::default(), is_wanted: &|| true, apart: None };
            listed.insert(index).then(|| ProfiledFunction::new(index, view.calls(index), heat, &view.profile(index)))
        };
        StoredProfile::new(order.chain(0..code.functions.len() as u32).filter_map(profile_of).collect())
    }

    /// Writes the cache's entry anew if that pays, and tells whether it did.
    pub fn save_to_cache(&self) -> io::Result<bool> {
        self.cache.as_ref().map_or(Ok(false), |cache| cache.save(self.policy.config(), &self.code, || self.profile()))
    }
}
