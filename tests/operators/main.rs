//! Tests that go through the whole instruction set, with operands in each form that a tier may treat specially.

mod agreement;
mod atomics;
mod bulk;
mod catalog;
mod combinations;
mod int128;
mod loops;
mod native_stack;
mod shuffles;
