//! Tests of SSA and the passes, which need no back end and no virtual machine.

mod behaviour;
mod bytecode_maps;
mod checker;
mod dominance;
mod expectations;
mod files;
mod generator;
mod growth;
mod interpreter;
mod limits;
mod order;
mod processor;
mod program;
mod random;
mod rules;
mod shapes;
