//! Gives a module the code of an image.

use std::sync::{Arc, mpsc};
use std::thread;

use super::{Image, Record, Section};
use crate::Result;
use crate::code::{Attempt, Code, Directory, EntryPoint, Function, LinkedTables, Version, decode};
use crate::engine::has_one_core;
use crate::execute::{native_entry, validated};
use crate::module::PIECE;

/// The block is read so much at a time, which stays in the processor's cache from reading it to checking and copying it.
const STRIDE: usize = 4 * PIECE;

/// A block of this size takes a millisecond or two to load, of which a second thread can do half.
const WORTH_A_THREAD: usize = 1 << 20;

/// The most strides that wait to be copied. They last for the time that it takes to get a huge page.
const MOST_WAITING: usize = 16;

/// An image whose code is right for a module. Each method takes the code of that module.
pub(crate) struct ImageLoader {
    image: Image,
    records: Directory,
}

impl ImageLoader {
    /// Loads the linked block, whose functions can then be called. It gives `None` if there is no memory for code.
    ///
    /// # Safety
    /// This build must have written the image's header, for this target and from the bodies that the module has. Nothing of the
    /// module may have run yet, and only instances with a guarded memory may run it.
    pub unsafe fn new(image: Image, code: &Code) -> Result<Option<Self>> {
        let length = image.len(Section::Block);
        let _span = tracing::debug_span!("linked block", bytes = length).entered();
        let records = image.decode(Section::RecordIndex)?;
        let read = |write: &mut dyn FnMut(&[u8])| {
            let is_shared = length >= WORTH_A_THREAD && !has_one_core();
            let shared = is_shared.then(|| read_block_on_another_thread(&image, write)).flatten();
            shared.unwrap_or_else(|| read_block(&image, |stride| write(&stride)))
        };
        // SAFETY: the caller vouches for the header, and all that is read matches its checksums.
        let Some(functions) = (unsafe { code.add_linked(length, read)? }) else { return Ok(None) };
        for function in functions.iter().map(|linked| &code.functions[linked.index as usize]) {
            function.set_entry(native_entry(code.signature(function)));
        }
        Ok(Some(Self { image, records }))
    }

    pub fn image(&self) -> &Image {
        &self.image
    }

    /// Comes before a function's first call, and gives it the code of its records. If that is native code for calls, and the
    /// function has no state, it is left without one, and this gives its entry.
    pub fn restore(&self, code: &Code, function: &Function) -> Result<Option<EntryPoint>> {
        let index = code.index(function);
        let is_restored = function.try_state().is_some_and(|state| {
            let progress = state.progress();
            progress.is_cached || progress.tier.is_some()
        });
        let Some(range) = self.records.find(index).filter(|_| !is_restored) else { return Ok(None) };
        let records: Vec<Record> = match self.image.read(Section::Records, range) {
            Ok(bytes) => decode(&bytes),
            // The module is still as it was, so the function can be compiled again.
            Err(_) if self.image.was_rewritten() => return Ok(None),
            Err(damage) => return Err(damage),
        };
        for record in records {
            let entry = record.entry();
            // SAFETY: the record matches the checksums of the header, for which the maker of this loader vouched.
            let Some((version, lineage)) = (unsafe { record.place(code, index) }) else { continue };
            if let Version::Native(native) = &version
                && native.is_for_calls
                && function.try_state().is_none()
            {
                code.install_from_image(Arc::clone(native), lineage);
                let entry = native_entry(code.signature(function));
                function.set_entry(entry);
                return Ok(Some(entry));
            }
            let state = validated(code, function)?;
            let mut progress = state.progress();
            // Another thread may have been here first.
            if progress.attempt(version.tier(), entry).is_none() {
                progress.attempts.push(Attempt { tier: version.tier(), entry, stage: state.done(version) });
                lineage.apply(&mut progress);
            }
        }
        Ok(None)
    }

    /// The records of each function that has any.
    pub fn all_records(&self) -> Result<Vec<(u32, Vec<Record>)>> {
        let bytes = self.image.read_all(Section::Records)?;
        Ok(self.records.iter().map(|(function, range)| (function, decode(&bytes[range]))).collect())
    }
}

/// Gives `write` the linked block, stride by stride and checked, and then reads its tables.
fn read_block(image: &Image, mut write: impl FnMut(Vec<u8>)) -> Result<LinkedTables> {
    let length = image.len(Section::Block);
    for start in (0..length).step_by(STRIDE) {
        write(image.read(Section::Block, start..length.min(start + STRIDE))?);
    }
    Ok(LinkedTables {
        index: image.decode(Section::BlockIndex)?,
        tables: image.read_all(Section::BlockTables)?,
        callers: image.read_all(Section::BlockCallers)?,
    })
}

/// The same, with only the writing left to this thread; `None` if no other can be had.
fn read_block_on_another_thread(image: &Image, write: &mut dyn FnMut(&[u8])) -> Option<Result<LinkedTables>> {
    thread::scope(|scope| {
        let (sender, strides) = mpsc::sync_channel(MOST_WAITING);
        let read = move || read_block(image, |stride| _ = sender.send(stride));
        let reader = thread::Builder::new().name("patchpoint-image".into()).spawn_scoped(scope, read).ok()?;
        strides.into_iter().for_each(|stride| write(&stride));
        Some(reader.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
    })
}
