//! Calls all that a module exports, and notes all that can be seen of it.

use std::borrow::Cow;

use fastrand::Rng;
use patchpoint::{ExternType, FuncType, Module, Trap, Val, ValType};

/// How often each function is called, which lets it climb through the tiers and then leave its profile.
const ROUNDS: usize = 5;

/// An instance of the module, in some engine.
pub trait Subject {
    /// Each argument is a number's bits, or zero for a null reference.
    fn call(&mut self, name: &str, ty: &FuncType, arguments: &[u128]) -> Outcome;
    fn global(&mut self, name: &str, ty: &ValType) -> Outcome;
    fn table_size(&mut self, name: &str) -> u64;
    fn memory(&mut self, name: &str) -> Cow<'_, [u8]>;
}

#[derive(Debug, PartialEq)]
pub enum Ending {
    /// The bits of numbers, and for a reference whether it is not null.
    Values(Vec<u128>),
    Trap(Trap),
    Exception,
    Error(String),
}

#[derive(Debug, PartialEq)]
pub struct Outcome {
    pub ending: Ending,
    /// What only our tiers must agree on, such as a backtrace or the fuel that is left.
    pub detail: String,
}

impl From<Ending> for Outcome {
    fn from(ending: Ending) -> Self {
        Self { ending, detail: String::new() }
    }
}

pub struct Event {
    pub cause: String,
    pub outcome: Outcome,
}

/// It stops after `most` events, or where the stack or the heap runs out, which may come sooner in one tier than in another.
pub fn observe(module: &Module, subject: Result<&mut dyn Subject, Ending>, most: usize) -> Vec<Event> {
    let is_exhausted = |ending: &Ending| matches!(ending, Ending::Trap(Trap::StackOverflow | Trap::AllocationTooLarge));
    let started = |ending: Ending| Event { cause: "instantiating".into(), outcome: ending.into() };
    let subject = match subject {
        Ok(subject) => subject,
        Err(ending) => return Some(ending).filter(|ending| !is_exhausted(ending)).map(started).into_iter().collect(),
    };
    let (mut events, mut random) = (vec![started(Ending::Values(Vec::new()))], Rng::with_seed(0));
    for export in (0..ROUNDS).flat_map(|_| module.exports()) {
        if events.len() >= most {
            break;
        }
        let (name, mut arguments) = (export.name(), Vec::new());
        let outcome = match export.ty() {
            ExternType::Func(ty) if ty.params().all(|ty| Val::default_for_ty(&ty).is_some()) => {
                arguments.extend(ty.params().map(|ty| argument(&ty, &mut random)));
                subject.call(name, &ty, &arguments)
            }
            ExternType::Global(ty) => subject.global(name, ty.content()),
            ExternType::Table(_) => Ending::Values(vec![subject.table_size(name).into()]).into(),
            ExternType::Memory(_) => Ending::Values(vec![digest(&subject.memory(name)).into()]).into(),
            _ => continue,
        };
        if is_exhausted(&outcome.ending) {
            break;
        }
        events.push(Event { cause: format!("{name:?} {arguments:x?}"), outcome });
    }
    events
}

fn argument(ty: &ValType, random: &mut Rng) -> u128 {
    let bits = random.u64(..) >> [0, 48, 58, 63][random.usize(..4)];
    match ty {
        ValType::I32 => (bits as u32).into(),
        ValType::I64 => bits.into(),
        ValType::F32 => (f32::from(bits as i16) / 4.0).to_bits().into(),
        ValType::F64 => (f64::from(bits as i32) / 4.0).to_bits().into(),
        ValType::V128 => u128::from(bits) << 32,
        _ => 0,
    }
}

/// Each step is a bijection of the sum so far, so a change in any one word shows.
fn digest(memory: &[u8]) -> u64 {
    let step = |sum: u64, word: &[u8; 8]| (sum.rotate_left(23) ^ u64::from_le_bytes(*word)).wrapping_mul(0x9e37_79b9);
    let (words, rest) = memory.as_chunks();
    rest.iter().fold(words.iter().fold(memory.len() as u64, step), |sum, &byte| step(sum, &[byte; 8]))
}
