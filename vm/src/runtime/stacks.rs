//! The two stacks that a task runs on, how they are divided, and each thread's spare ones.
//!
//! ```text
//! interpreters:  | buffer | frames of any tier      | reserve: tier 0 only     | slack |       grows →
//! native:        | guard  | the host's reserve      | calls through the host   | native code |  ← grows
//! ```
//!
//! Optimized frames can be larger than tier 0's, since they hold inlined calls and values that were hoisted, and a call
//! between tiers takes hundreds of bytes. So no one size would let a program go as deep in every mix of tiers. Instead,
//! optimized code has a part of each stack, and a call that finds its part full runs in tier 0. That has a reserve
//! as large as its whole stack would be without the other tiers, so whatever depth tier 0 reaches alone is reached.

use std::cell::RefCell;
use std::io;

use super::MOST_WORDS;
use crate::sys::{NativeStack, ZeroedWords};
use crate::{Config, Tier};

/// Words beyond the end, so that any frame that starts below it has room for a header and its arguments or results.
const SLACK: usize = 2 * MOST_WORDS + 16;

/// What a host function can count on however deep it is called: as much as a thread of Rust's has.
const HOST_RESERVE: usize = 2 << 20;

/// For the frames between the last native one and the tier-0 call that takes over, and the least that any part has.
const MARGIN: usize = 64 << 10;

/// The system may refuse a larger stack for machine code although little of it would be touched.
const LARGEST_NATIVE_PART: usize = 256 << 20;

/// One for a call, and a few for the stores that its host functions call.
const MOST_SPARE: usize = 4;

/// So much of each stack stays resident after a deep call.
const KEPT: usize = 64 << 10;

thread_local! {
    #[allow(clippy::vec_box, reason = "a call takes one, and should move only a pointer")]
    static SPARE: RefCell<Vec<Box<Stacks>>> = const { RefCell::new(Vec::new()) };
}

/// In bytes.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct StackSizes {
    /// What a program may use in tier 0.
    pub tier_0: usize,
    /// What it may use besides in each optimized tier.
    pub optimized: usize,
}

impl StackSizes {
    pub fn of(config: &Config) -> Self {
        // The four parts then take an eighth of the store's limit.
        let share = usize::try_from(config.max_store_size / 32).unwrap_or(usize::MAX);
        let tier_0 = config.max_wasm_stack.min(share);
        Self { tier_0, optimized: if config.max_tier == Tier::Stack { 0 } else { tier_0 } }
    }

    /// The most that Wasm code can make resident.
    pub fn total(self) -> u64 {
        (self.tier_0 as u64).saturating_add(self.optimized as u64).saturating_mul(2)
    }

    /// The parts of the native stack for native code and for calls through the host. They are halved for each of the
    /// `switches` to another stack that a task has made, so that all its stacks together take little more than two.
    #[inline]
    pub fn native_parts(self, switches: u32) -> (usize, usize) {
        let part = |bytes: usize| bytes.min(LARGEST_NATIVE_PART).unbounded_shr(switches);
        (part(self.optimized), part(self.tier_0) + MARGIN + self.optimized.min(MARGIN))
    }
}

/// Addresses in the native stack that is in use, from the lowest up. All are 0 while there is no task.
#[derive(Clone, Copy, Default)]
pub(super) struct NativeBounds {
    pub bottom: usize,
    /// No call from a host function starts below this.
    pub floor: usize,
    /// No frame of native code lies below this.
    pub limit: usize,
    pub top: usize,
    /// How many stacks the task has, this one included.
    pub count: u32,
}

pub(super) struct Stacks {
    sizes: StackSizes,
    pub interpreters: ZeroedWords,
    pub native: NativeStack,
    /// While a task has them: the bounds that held before.
    pub outer: NativeBounds,
}

impl Stacks {
    /// Spare ones if this thread has any. What they hold from their last use is never read as a value.
    #[inline]
    pub fn take(sizes: StackSizes) -> io::Result<Box<Self>> {
        let spare = SPARE.try_with(|spare| spare.borrow_mut().pop_if(|stacks| stacks.sizes == sizes));
        spare.ok().flatten().map_or_else(|| Self::find_or_map(sizes), Ok)
    }

    #[cold]
    fn find_or_map(sizes: StackSizes) -> io::Result<Box<Self>> {
        let find = |spare: &mut Vec<Box<Self>>| Some(spare.remove(spare.iter().position(|it| it.sizes == sizes)?));
        if let Ok(Some(stacks)) = SPARE.try_with(|spare| find(&mut spare.borrow_mut())) {
            return Ok(stacks);
        }
        let words = (sizes.tier_0 / size_of::<u64>()) + (sizes.optimized / size_of::<u64>());
        let (for_native_code, for_host_calls) = sizes.native_parts(0);
        Ok(Box::new(Self {
            sizes,
            outer: NativeBounds::default(),
            interpreters: ZeroedWords::new(MOST_WORDS + words + SLACK)?,
            native: NativeStack::new((for_native_code + for_host_calls + HOST_RESERVE).next_multiple_of(MARGIN))?,
        }))
    }

    /// Gives back the memory that a deep call touched.
    #[cold]
    pub fn trim(&mut self) {
        self.interpreters.trim(KEPT);
        self.native.trim(KEPT);
    }

    /// Keeps them for this thread's next call. It is not inlined, since a host's coroutine may have changed threads since
    /// [`Stacks::take`], and the compiler would assume that it had not.
    #[inline(never)]
    pub fn give_back(self: Box<Self>) {
        let _ = SPARE.try_with(|spare| {
            let mut spare = spare.borrow_mut();
            if spare.len() == MOST_SPARE {
                spare.remove(0);
            }
            spare.push(self);
        });
    }
}
