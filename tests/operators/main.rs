//! Tests that go through the whole instruction set, with operands in each form that a tier may treat specially.

mod agreement;
mod catalog;
mod combinations;
mod loops;
mod native_stack;
