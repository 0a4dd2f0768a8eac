//! Moves a value from one component straight into another, with no form of it in the host but for one string at a time.

use super::guest::Guest;
use super::layout::{Elements, Form, Slot};
use crate::Result;

/// Both slots have the same type.
pub fn copy(source: &mut Guest, from: Slot, target: &mut Guest, to: Slot) -> Result<()> {
    match from.ty.form() {
        Form::Bits => target.write_bits(to, source.read_bits(from)?),
        Form::Handle => target.write_handle(to, source.read_handle(from)?),
        Form::Reader => target.write_reader(to, source.read_reader(from)?),
        Form::Fields => from.fields().zip(to.fields()).try_for_each(|(from, to)| copy(source, from, target, to)),
        Form::Cases => {
            let case = source.read_case(from)?;
            let payload = target.write_case(to, case)?;
            copy(source, from.part(case), target, payload)
        }
        Form::String => {
            // The target's `realloc` could change the source's memory, if they share that.
            let (text, origin) = source.read_string(from).map(|(text, origin)| (text.into_owned(), origin))?;
            target.write_string(to, &text, origin)
        }
        Form::List => {
            let from = source.read_list(from)?;
            let to = target.write_list(to, from.count)?;
            copy_elements(source, from, target, to)
        }
    }
}

/// There are as many of each.
pub fn copy_elements(source: &mut Guest, from: Elements, target: &mut Guest, to: Elements) -> Result<()> {
    if from.ty.is_plain() {
        return target.copy_from(to.start, source, from.start, from.size());
    }
    from.slots().zip(to.slots()).try_for_each(|(from, to)| copy(source, from, target, to))
}
