//! Joins versions into webs, and gives each web its kind.
//!
//! Each version starts as a web of its own. Every phi unites its destination with its arguments, in a union-find forest, and
//! may give the web a reason not to be free. Reasons add up as webs unite, and a handler's outranks the others. A web with a
//! reason then gets one variable, which all its versions name.
//!
//! Versions of one local that no phi connects never stand for each other, so nothing is lost by keeping them apart. Those
//! that phis do connect can share a variable, since they came from one and no pass has yet moved any.
//!
//! With `x3 = phi(x1, x2)` and, in a landing block, `x5 = phi(x3, x4)`, all five are one web, which is taken out of SSA again.
//! A later `x6 = 0` is free.

use crate::ir::{Block, EnteredAt, Function, Id, Op, Value, ValueData, ValueFlags};
use crate::job::{Statistics, Target};

/// Classifies the versions, which are the values from `first_version` on.
pub(super) fn classify(function: &mut Function, first_version: usize, target: Target) -> Statistics {
    let versions = (first_version..function.values.count()).map(Value::new);
    if function.entry == EnteredAt::Call && function.blocks.iter().all(|block| block.phis.is_empty()) {
        return Statistics { free: versions.len() as u32, ..Statistics::default() };
    }
    let mut webs = Webs { first_version, versions: versions.clone().map(Web::of).collect() };
    webs.find_reasons(function, target);

    let mut statistics = Statistics::default();
    for version in versions {
        let Web { leader, reasons, variable } = *webs.web(version);
        let is_no_ssa = reasons.contains(ValueFlags::IN_HANDLER);
        if reasons.is_empty() {
            statistics.free += u32::from(leader == version);
            continue;
        }
        let reasons = if is_no_ssa { ValueFlags::IN_HANDLER } else { reasons };
        let variable = variable.unwrap_or_else(|| {
            *if is_no_ssa { &mut statistics.no_ssa } else { &mut statistics.fixed } += 1;
            function.values.add(ValueData { flags: ValueFlags::NO_SSA | reasons, ..function.values[version] })
        });
        webs.web(version).variable = Some(variable);
        function.values[version].flags = ValueFlags::FIXED | reasons;
        function.values[version].variable = Some(variable);
    }
    if statistics.no_ssa > 0 {
        take_out_of_ssa(function);
    }
    statistics.phis = function.blocks.iter().map(|block| block.phis.len() as u32).sum();
    statistics
}

/// A union-find forest over the versions.
struct Webs {
    first_version: usize,
    versions: Vec<Web>,
}

/// Only a version that is its own leader speaks for its web.
#[derive(Clone, Copy)]
struct Web {
    leader: Value,
    reasons: ValueFlags,
    variable: Option<Value>,
}

impl Web {
    fn of(version: Value) -> Self {
        Self { leader: version, reasons: ValueFlags::empty(), variable: None }
    }
}

impl Webs {
    fn find_reasons(&mut self, function: &Function, target: Target) {
        let is_bytecode = target != Target::Native;
        for block in function.blocks.iter() {
            for phi in &block.phis {
                phi.args.iter().for_each(|&arg| self.join(arg, phi.dest));
                if block.is_landing {
                    self.web(phi.dest).reasons |= ValueFlags::IN_HANDLER;
                } else if is_bytecode {
                    self.web(phi.dest).reasons |= ValueFlags::HAS_PHI;
                }
            }
        }
        if is_bytecode && function.entry != EnteredAt::Call {
            let params = function.blocks[Block::ENTRY].insts.iter().take_while(|inst| matches!(inst.op, Op::Param(_)));
            let first_version = self.first_version;
            for version in params.filter_map(|inst| inst.dest).filter(|dest| dest.index() >= first_version) {
                self.web(version).reasons |= ValueFlags::AT_PATCHPOINT;
            }
        }
    }

    fn join(&mut self, first: Value, second: Value) {
        let (first, second) = (*self.web(first), *self.web(second));
        let leader = first.leader.min(second.leader);
        let joined = Web { leader, reasons: first.reasons | second.reasons, variable: None };
        *self.entry(first.leader) = joined;
        *self.entry(second.leader) = joined;
    }

    /// The web of a version. Halves the path to its leader.
    fn web(&mut self, mut version: Value) -> &mut Web {
        while self.entry(version).leader != version {
            let parent = self.entry(version).leader;
            let grandparent = self.entry(parent).leader;
            self.entry(version).leader = grandparent;
            version = grandparent;
        }
        self.entry(version)
    }

    fn entry(&mut self, version: Value) -> &mut Web {
        &mut self.versions[version.index() - self.first_version]
    }
}

/// Turns the versions that handlers read back into their variables.
fn take_out_of_ssa(function: &mut Function) {
    let values = &function.values;
    let is_in_handler = |value: Value| values[value].flags.contains(ValueFlags::IN_HANDLER);
    for block in function.blocks.iter_mut() {
        block.phis.retain(|phi| !is_in_handler(phi.dest));
        for inst in block.insts.iter_mut() {
            for value in inst.args.iter_mut().chain(&mut inst.dest).filter(|value| is_in_handler(**value)) {
                *value = values[*value].variable.unwrap_or(*value);
            }
        }
    }
}
