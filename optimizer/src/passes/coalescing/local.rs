//! Merges a value that lives within one block into the variable that it is copied to, which needs no liveness.
//!
//! That is exact if the variable is not touched between the value's assignment and the copy, and not assigned between the copy and
//! the value's last use.

use crate::ir::{Function, Op, Value};

/// Times count the instructions of the whole function, from 1.
#[derive(Clone, Copy, PartialEq)]
enum Life {
    Unseen,
    Local { assigned: u32, last: u32 },
    Other,
}

/// Tells whether it merged any.
pub(super) fn merge(function: &mut Function) -> bool {
    let mut lives = function.values.table(Life::Unseen);
    // For each instruction, the time at which its destination is assigned next.
    let (mut reassigned, mut assigned_at) = (vec![u32::MAX], function.values.table(0));
    for block in function.blocks.iter() {
        let start = reassigned.len() as u32;
        for inst in &block.insts {
            let now = reassigned.len() as u32;
            reassigned.push(u32::MAX);
            for &arg in inst.args.iter() {
                lives[arg] = match lives[arg] {
                    Life::Local { assigned, .. } if assigned >= start => Life::Local { assigned, last: now },
                    _ => Life::Other,
                };
            }
            let Some(dest) = inst.dest else { continue };
            let is_first = lives[dest] == Life::Unseen && !matches!(inst.op, Op::Param(_));
            lives[dest] = if is_first { Life::Local { assigned: now, last: now } } else { Life::Other };
            reassigned[std::mem::replace(&mut assigned_at[dest], now) as usize] = now;
        }
    }

    let (mut names, mut touched) = (function.values.table(None::<Value>), function.values.table(0));
    for (now, inst) in (1..).zip(function.blocks.iter().flat_map(|block| &block.insts)) {
        if let (Op::Copy, Some(dest), &[source]) = (inst.op, inst.dest, &*inst.args)
            && let Life::Local { assigned, last } = lives[source]
            && lives[dest] == Life::Other
            && names[source].is_none()
            && touched[dest] <= 2 * assigned
            && reassigned[now as usize] >= last
        {
            (names[source], touched[dest]) = (Some(dest), 2 * last);
        }
        // An instruction reads before it writes.
        inst.args.iter().for_each(|&arg| touched[arg] = touched[arg].max(2 * now));
        inst.dest.into_iter().for_each(|dest| touched[dest] = touched[dest].max(2 * now + 1));
    }
    function.rename_values(|_, value| names[value].unwrap_or(value));
    names.iter().any(Option::is_some)
}
