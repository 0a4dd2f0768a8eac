//! The stores of one program's threads, which end together and have one supply of fuel and of bytes.
//!
//! To end them, the group lowers the deadline in each of their instances to 0, which the checks in their code then find passed, and
//! rouses those that wait. A store sets those deadlines only under the group's lock, so it never undoes that.

use std::cell::OnceCell;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, Mutex, Weak};

use hashbrown::HashMap;

use super::waiters::Sleeper;
use super::{Context, Runtime, SharedBytes, StoreId};
use crate::error::bail;
use crate::sys::lock;
use crate::{Engine, Result};

/// Beyond what it owes, a store draws this part of its even share of the fuel, and no more than the second. So it seldom has
/// to draw, and those that hold some without running hold little of the whole.
const DRAWN: (u64, u64) = (16, 1 << 24);

pub(crate) struct Group {
    pub engine: Engine,
    has_ended: AtomicBool,
    /// What no store has drawn.
    pub(super) fuel: AtomicU64,
    /// What all have taken, with the shared memories that they import.
    pub(super) bytes: AtomicU64,
    /// Those memories.
    memories: Mutex<Vec<Weak<SharedBytes>>>,
    members: Mutex<HashMap<StoreId, Member>>,
}

struct Member {
    sleeper: Arc<Sleeper>,
    /// That of each of its instances.
    deadlines: Vec<*const AtomicU64>,
}

// SAFETY: the deadlines are atomic, and a store takes its member out before it frees them.
unsafe impl Send for Member {}

impl Group {
    pub fn new(engine: &Engine) -> Self {
        let (has_ended, fuel, bytes, memories, members) = Default::default();
        Self { engine: engine.clone(), has_ended, fuel, bytes, memories, members }
    }

    pub fn has_ended(&self) -> bool {
        self.has_ended.load(SeqCst)
    }

    pub fn end(&self) {
        let members = lock(&self.members);
        self.has_ended.store(true, SeqCst);
        for Member { sleeper, deadlines } in members.values() {
            // SAFETY: a member's instances live as long as it is one.
            deadlines.iter().for_each(|&deadline| unsafe { &*deadline }.store(0, Relaxed));
            sleeper.rouse();
        }
    }

    /// Takes what a store owes and some more, or all that there is.
    pub(super) fn draw_fuel(&self, owed: u64) -> u64 {
        let parts = DRAWN.0 * lock(&self.members).len() as u64;
        let drawn = |left: u64| left.min(owed + (left / parts).min(DRAWN.1));
        let (Ok(left) | Err(left)) = self.fuel.fetch_update(Relaxed, Relaxed, |left| Some(left - drawn(left)));
        drawn(left)
    }

    pub(super) fn add_fuel(&self, fuel: u64) {
        _ = self.fuel.fetch_update(Relaxed, Relaxed, |left| Some(left.saturating_add(fuel).min(i64::MAX as u64)));
    }

    /// Runs `count`, unless that has succeeded for this memory before.
    pub(super) fn count_once(&self, memory: &Arc<SharedBytes>, count: impl FnOnce() -> Result<()>) -> Result<()> {
        let mut memories = lock(&self.memories);
        if memories.iter().all(|known| known.as_ptr() != Arc::as_ptr(memory)) {
            count()?;
            memories.push(Arc::downgrade(memory));
        }
        Ok(())
    }
}

/// What a store keeps for the threads beside it. It must be dropped before the store's instances.
#[derive(Default)]
pub(crate) struct Membership {
    group: OnceCell<(Arc<Group>, StoreId)>,
    sleeper: OnceCell<Arc<Sleeper>>,
}

impl Membership {
    #[inline]
    pub fn group(&self) -> Option<&Arc<Group>> {
        self.group.get().map(|(group, _)| group)
    }

    pub(super) fn sleeper(&self) -> &Arc<Sleeper> {
        self.sleeper.get_or_init(Arc::default)
    }
}

impl Drop for Membership {
    fn drop(&mut self) {
        self.group.get().into_iter().for_each(|(group, store)| _ = lock(&group.members).remove(store));
    }
}

impl Runtime {
    /// Brings the store's fuel and bytes into a group. It must have no instance yet.
    pub fn join(&self, group: &Arc<Group>) -> Result<()> {
        let mut is_new = self.membership.group().is_none();
        self.roots.each_instance(|_| is_new = false);
        if !Engine::same(&self.engine, &group.engine) {
            bail!("the store and the group of threads have different engines");
        } else if !is_new {
            bail!("a store can join only one group of threads, and only before it has an instance");
        }
        self.limiter.join(group)?;
        let member = Member { sleeper: self.membership.sleeper().clone(), deadlines: Vec::new() };
        lock(&group.members).insert(self.id, member);
        self.membership.group.get_or_init(|| (group.clone(), self.id));
        self.give_back_fuel();
        Ok(())
    }

    /// Lets the other threads of its group have the fuel that it has drawn and not used.
    pub fn give_back_fuel(&self) {
        if let (Some(group), unused @ 1..) = (self.membership.group(), self.fuel_balance()) {
            self.set_fuel_balance(0);
            group.add_fuel(unused.cast_unsigned());
        }
    }

    /// All the fuel that it could use.
    pub fn fuel_within_reach(&self) -> u64 {
        let undrawn = self.membership.group().map_or(0, |group| group.fuel.load(Relaxed));
        undrawn.saturating_add_signed(self.fuel_balance())
    }

    /// Sets that.
    pub fn set_fuel_within_reach(&self, fuel: u64) {
        let fuel = fuel.min(i64::MAX as u64);
        let group = self.membership.group().inspect(|group| group.fuel.store(fuel, Relaxed));
        self.set_fuel_balance(if group.is_some() { 0 } else { fuel.cast_signed() });
    }

    #[inline]
    pub(super) fn has_group_ended(&self) -> bool {
        self.membership.group().is_some_and(|group| group.has_ended())
    }

    /// The epoch at which the checks in its code fail. A module with a shared memory has those in any engine.
    pub(super) fn deadline_of_code(&self) -> u64 {
        match self.engine.config().epoch_interruption {
            _ if self.has_group_ended() => 0,
            true => self.deadline(),
            false => u64::MAX,
        }
    }

    /// Gives its instances their copies of that.
    pub(super) fn spread_deadline(&self) {
        let _members = self.membership.group().map(|group| lock(&group.members));
        let deadline = self.deadline_of_code();
        self.roots.each_instance(|instance| instance.native.deadline.store(deadline, Relaxed));
    }

    /// The same for an instance that it has just made.
    pub(super) fn enlist(&self, instance: &Context) {
        let mut members = self.membership.group().map(|group| lock(&group.members));
        if let Some(member) = members.as_mut().and_then(|members| members.get_mut(&self.id)) {
            member.deadlines.push(&instance.native.deadline);
        }
        instance.native.deadline.store(self.deadline_of_code(), Relaxed);
    }
}
