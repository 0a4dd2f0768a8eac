//! What happens when the fuel runs out or the deadline passes, if the host wants more than a trap.
//!
//! To the optimizer those checks have no effect but their trap, which is what makes them cheap. So code may be holding the address
//! of a memory, the value of a global or an object that no stack map lists. While it is *paused* there, nothing is collected, and
//! the store refuses to run other code, and to grow or change what that code can see.

use std::cell::{Cell, RefCell};
use std::num::NonZeroU64;
use std::pin::{Pin, pin};
use std::task::Poll;

use super::{Runtime, Suspension};
use crate::error::bail;
use crate::{Result, Trap};

/// What a store's [deadline callback](crate::Store::epoch_deadline_callback) decides. Each number is that of the ticks until
/// the next deadline.
#[non_exhaustive]
pub enum UpdateDeadline {
    /// The code traps with [`Trap::Interrupt`].
    Interrupt,
    /// It goes on.
    Continue(u64),
    /// The call, which must be async, lets its executor run others first.
    Yield(u64),
    /// The same, by awaiting this.
    YieldCustom(u64, Pin<Box<dyn Future<Output = ()> + Send>>),
}

type DeadlineCallback = Box<dyn FnMut(&Runtime) -> Result<UpdateDeadline> + Send + Sync>;

#[derive(Default)]
pub(crate) struct Pauses {
    is_paused: Cell<bool>,
    /// An async call yields after so much fuel. Code gets that much at a time, and the rest is in reserve.
    interval: Cell<Option<NonZeroU64>>,
    reserve: Cell<u64>,
    /// The callback is taken out while it runs.
    callback: RefCell<Option<DeadlineCallback>>,
    has_callback: Cell<bool>,
}

impl Pauses {
    pub fn set_callback(&self, callback: Option<DeadlineCallback>) {
        self.has_callback.set(callback.is_some());
        self.callback.replace(callback);
    }
}

impl Runtime {
    #[inline]
    pub fn check_not_paused(&self) -> Result<()> {
        if self.pauses.is_paused.get() { self.end_pause_or_refuse() } else { Ok(()) }
    }

    #[cold]
    fn end_pause_or_refuse(&self) -> Result<()> {
        self.end_dropped_resumables();
        if self.pauses.is_paused.get() {
            bail!(
                "the store cannot run code or be changed in a deadline callback, or while a call that ran out of fuel waits"
            );
        }
        Ok(())
    }

    /// Runs the host's code in the middle of Wasm's. If that fails, `trap` only starts the unwinding.
    fn pause(&self, trap: Trap, action: impl FnOnce() -> Result<()>) -> Result<(), Trap> {
        self.pauses.is_paused.set(true);
        let outcome = self.heap.paused(|| self.task.in_host_mode(|| self.limited(action)));
        self.pauses.is_paused.set(false);
        outcome.map_err(|_| trap)
    }

    /// All the fuel that is left, or below 0 what is owed.
    pub fn fuel_balance(&self) -> i64 {
        self.fuel.get().wrapping_add(self.pauses.reserve.get()).cast_signed()
    }

    pub fn set_fuel_balance(&self, balance: i64) {
        let in_use = self
            .pauses
            .interval
            .get()
            .map_or(balance, |interval| balance.min(interval.get().min(i64::MAX as u64) as i64));
        self.fuel.set(in_use.cast_unsigned());
        self.pauses.reserve.set((balance - in_use).cast_unsigned());
    }

    pub fn set_yield_interval(&self, interval: Option<NonZeroU64>) {
        self.pauses.interval.set(interval);
        self.set_fuel_balance(self.fuel_balance());
    }

    /// Code has taken more fuel than it had been given. If this succeeds, that has been paid for.
    #[cold]
    #[inline(never)]
    pub fn refuel(&self) -> Result<(), Trap> {
        if let (Some(group), balance @ ..0) = (self.membership.group(), self.fuel_balance()) {
            self.set_fuel_balance(balance + group.draw_fuel(balance.unsigned_abs()).cast_signed());
        }
        // A task that waits for this one would run on while this one is paused.
        while let owed @ 1.. = -self.fuel_balance()
            && self.is_resumable()
            && self.task.nesting.get() == 0
        {
            self.set_fuel_balance(0);
            self.pause(Trap::OutOfFuel, || self.suspend(Suspension::OutOfFuel(owed.cast_unsigned())))?;
            self.set_fuel_balance(self.fuel_balance() - owed);
        }
        self.set_fuel_balance(self.fuel_balance());
        match self.fuel_balance() {
            ..0 => Err(Trap::OutOfFuel),
            _ if self.is_async() => self.pause(Trap::OutOfFuel, || self.yield_once()),
            _ => Ok(()),
        }
    }

    /// Whether code ends at the deadline, whatever it is doing then.
    pub fn traps_at_deadline(&self) -> bool {
        self.engine.config().epoch_interruption && !self.pauses.has_callback.get()
    }

    /// Code has found that the deadline has passed. If this succeeds, there is another.
    #[cold]
    #[inline(never)]
    pub fn pass_deadline(&self) -> Result<(), Trap> {
        if self.has_group_ended() {
            return Err(Trap::Interrupt);
        }
        let Some(mut callback) = self.pauses.callback.take() else { return Err(Trap::Interrupt) };
        let scope = self.roots.open_scope();
        let outcome = self.pause(Trap::Interrupt, || {
            let ticks = match callback(self)? {
                UpdateDeadline::Interrupt => return Err(Trap::Interrupt.into()),
                UpdateDeadline::Continue(ticks) => ticks,
                UpdateDeadline::Yield(ticks) => self.yield_once().map(|()| ticks)?,
                UpdateDeadline::YieldCustom(ticks, mut future) => self.wait_for(future.as_mut()).map(|()| ticks)?,
            };
            self.set_deadline(self.engine.current_epoch().saturating_add(ticks));
            Ok(())
        });
        self.roots.close_scope(scope);
        self.pauses.callback.replace(Some(callback));
        outcome
    }

    pub fn yield_once(&self) -> Result<()> {
        let mut has_yielded = false;
        self.wait_for(pin!(std::future::poll_fn(|context| {
            if std::mem::replace(&mut has_yielded, true) {
                return Poll::Ready(());
            }
            context.waker().wake_by_ref();
            Poll::Pending
        })))
    }
}
