//! Records what the host's functions answered a component, and gives the same answers again without calling them.
//!
//! A call is the position of its import, and then its results: each number, case, length and representation as eight bytes.

use std::io::{self, Read, Write};

use super::calls::HostCall;
use super::concurrent::Pipe;
use super::guest::Guest;
use super::layout::{Elements, Form, Slot};
use super::resources::HostState;
use super::strings::Origin;
use crate::api::runtime_mut;
use crate::error::bail;
use crate::{AsContextMut, Result};

#[derive(Default)]
pub enum Journal {
    #[default]
    Off,
    Recording(Box<dyn Write + Send>),
    Replaying(Box<dyn Read + Send>),
}

impl Journal {
    pub fn is_replaying(&self) -> bool {
        matches!(self, Self::Replaying(_))
    }

    /// If that fails, the recording ends.
    pub fn record(&mut self, write: impl FnOnce(&mut dyn Write) -> Result<()>) {
        if let Self::Recording(output) = self
            && write(output).is_err()
        {
            *self = Self::Off;
        }
    }
}

/// From now on, writes to `output` what each host function returns to a store's components. If writing fails, the recording ends there,
/// and the program goes on.
pub fn record(mut store: impl AsContextMut, output: impl Write + Send + 'static) {
    HostState::of(runtime_mut(&mut store)).journal.replace(Journal::Recording(Box::new(output)));
}

/// Answers a store's components from a [recording](record), so that neither the host's functions nor its destructors run. Only the call
/// that ended the recorded run by failing, such as an exit, is made again.
pub fn replay(mut store: impl AsContextMut, input: impl Read + Send + 'static) {
    HostState::of(runtime_mut(&mut store)).journal.replace(Journal::Replaying(Box::new(input)));
}

#[inline]
pub fn around(import: usize, mut call: HostCall, body: &dyn Fn(&mut HostCall) -> Result<()>) -> Result<()> {
    let journal = &HostState::of(call.guest.runtime).journal;
    if let Journal::Off = *journal.borrow() {
        return body(&mut call);
    }
    if let Journal::Replaying(input) = &mut *journal.borrow_mut()
        && let Ok(recorded) = read_number(input)
    {
        if recorded != import as u64 {
            bail!("this call of the host is not the one that was recorded");
        }
        if call.ty.params.has_handles() {
            take_handles(call.guest, call.arguments)?;
        }
        return restore(input, call.guest, call.results);
    }
    body(&mut call)?;
    journal
        .borrow_mut()
        .record(|output| write_number(output, import as u64).and_then(|()| save(call.guest, call.results, output)));
    Ok(())
}

pub fn write_number(output: &mut dyn Write, number: u64) -> Result<()> {
    Ok(output.write_all(&number.to_le_bytes())?)
}

pub fn read_number(input: &mut dyn Read) -> io::Result<u64> {
    let mut bytes = [0; 8];
    input.read_exact(&mut bytes).map(|()| u64::from_le_bytes(bytes))
}

/// Does to the guest's table what reading these arguments would.
pub fn take_handles(guest: &mut Guest, slot: Slot) -> Result<()> {
    match slot.ty.form() {
        _ if !slot.ty.has_handles() => Ok(()),
        Form::Fields => slot.fields().try_for_each(|field| take_handles(guest, field)),
        Form::Cases => take_handles(guest, slot.part(guest.read_case(slot)?)),
        Form::List => guest.read_list(slot)?.slots().try_for_each(|element| take_handles(guest, element)),
        Form::Reader => guest.read_reader(slot).map(|pipe| pipe.leave_to_host()),
        _ => guest.read_handle(slot).map(drop),
    }
}

pub fn save(guest: &Guest, slot: Slot, output: &mut dyn Write) -> Result<()> {
    match slot.ty.form() {
        Form::Bits => write_number(output, guest.read_bits(slot)?),
        Form::Handle => write_number(output, guest.peek_handle(slot)?.into()),
        Form::Reader => write_number(output, 0),
        Form::Fields => slot.fields().try_for_each(|field| save(guest, field, output)),
        Form::Cases => {
            let case = guest.read_case(slot)?;
            write_number(output, case as u64).and_then(|()| save(guest, slot.part(case), output))
        }
        Form::String => {
            let text = guest.read_string(slot)?.0;
            write_number(output, text.len() as u64).and_then(|()| Ok(output.write_all(text.as_bytes())?))
        }
        Form::List => {
            let list = guest.read_list(slot)?;
            write_number(output, list.count as u64).and_then(|()| save_all(guest, list, output))
        }
    }
}

pub fn save_all(guest: &Guest, list: Elements, output: &mut dyn Write) -> Result<()> {
    if list.ty.is_plain() {
        return Ok(output.write_all(guest.bytes(list.start, list.size())?)?);
    }
    list.slots().try_for_each(|element| save(guest, element, output))
}

pub fn restore(input: &mut dyn Read, guest: &mut Guest, slot: Slot) -> Result<()> {
    if let Form::Fields = slot.ty.form() {
        return slot.fields().try_for_each(|field| restore(input, guest, field));
    }
    let number = read_number(input)?;
    match slot.ty.form() {
        Form::Handle => guest.write_handle(slot, number as u32),
        Form::Cases if number >= slot.ty.parts().len() as u64 => bail!("the recording is damaged"),
        Form::Cases => guest.write_case(slot, number as usize).and_then(|payload| restore(input, guest, payload)),
        Form::String => {
            let text = io::read_to_string(input.take(number))?;
            guest.write_string(slot, &text, Origin::Utf8(text.len()))
        }
        Form::List => guest.write_list(slot, number as usize).and_then(|list| restore_all(input, guest, list)),
        Form::Reader => guest.write_reader(slot, Pipe::replayed()),
        _ => guest.write_bits(slot, number),
    }
}

pub fn restore_all(input: &mut dyn Read, guest: &mut Guest, list: Elements) -> Result<()> {
    if list.ty.is_plain() {
        return Ok(input.read_exact(guest.bytes_mut(list.start, list.size())?)?);
    }
    list.slots().try_for_each(|element| restore(input, guest, element))
}
