//! Gives each assignment of a variable a version, and each use the version that reaches it down the dominator tree.

use crate::analysis::{Dominators, Scoped};
use crate::ir::{Function, Value, ValueData, ValueFlags, Values};
use crate::job::Error;

/// Renames every variable but those `left_out`. All the values that this adds are versions, and so far free.
pub(super) fn rename(function: &mut Function, dominators: &Dominators, left_out: &[Value]) -> Result<(), Error> {
    // What to read in place of each value: itself, unless it is a variable.
    let at_first = |value, data: &ValueData| (!data.flags.contains(ValueFlags::NO_SSA)).then_some(value);
    let mut current = Scoped::new(function.values.table_with(at_first));
    left_out.iter().for_each(|&variable| current.set_for_good(variable, Some(variable)));
    let Function { blocks, values, .. } = function;
    for &block in dominators.preorder() {
        current.enter(dominators.depth(block));
        for phi in blocks[block].phis.iter_mut() {
            assign(&mut phi.dest, &mut current, values);
        }
        for inst in blocks[block].insts.iter_mut() {
            inst.args.iter_mut().try_for_each(|arg| read(arg, &current))?;
            if let Some(dest) = inst.dest.as_mut().filter(|dest| current[**dest] != Some(**dest)) {
                assign(dest, &mut current, values);
            }
        }
        for index in 0..blocks[block].succs.len() {
            let edge = blocks[block].succs[index];
            for phi in blocks[edge.block].phis.iter_mut() {
                read(&mut phi.args[edge.index as usize], &current)?;
            }
        }
    }
    Ok(())
}

#[inline]
fn assign(dest: &mut Value, current: &mut Scoped<Value, Option<Value>>, values: &mut Values) {
    let version = values.add(ValueData { flags: ValueFlags::empty(), ..values[*dest] });
    current.set(*dest, Some(version));
    *dest = version;
}

#[inline]
fn read(arg: &mut Value, current: &Scoped<Value, Option<Value>>) -> Result<(), Error> {
    *arg = current[*arg].ok_or_else(|| unassigned(*arg))?;
    Ok(())
}

#[cold]
fn unassigned(variable: Value) -> Error {
    Error::Broken(format!("{variable} is read before it is assigned"))
}
