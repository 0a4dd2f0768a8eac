//! What only 0.3 has of `wasi:filesystem`. The other functions, though `async` in WIT, end before they return.

use super::streams;
use super::streams::{Ending, Reading};
use crate::component::{ComponentType, Lift, Lower, StreamReader};
use crate::wasi::common::clocks::Timer;
use crate::wasi::common::file_streams::Position;
use crate::wasi::common::file_types::{DirectoryEntry, Face};
use crate::wasi::common::filesystem;
use crate::wasi::common::filesystem::{Handle, next_entry};
use crate::wasi::common::interface::{Code, Host, Interfaces};
use crate::wasi::common::streams::Stop;
use crate::wasi::host::Direction;
use crate::wasi::{WasiView, host};
use crate::{Result, StoreContextMut};

file_error_codes!(variant, [], [Other(Option<String>),]);
descriptor_types!(variant, [], [Other(Option<String>),], Self::Other(None));

enum P3 {}

impl Face for P3 {
    type ErrorCode = ErrorCode;
    type DescriptorType = DescriptorType;
    type Seconds = i64;
}

/// The most entries of a directory that are read at once.
const BATCH: usize = 256;

type Entry = DirectoryEntry<DescriptorType>;

fn list<T: WasiView + 'static>(
    store: &mut StoreContextMut<T>,
    directory: &Handle,
) -> Result<Reading<Entry, ErrorCode>> {
    let opened = Host::of(store, true).directory(directory).and_then(|directory| Ok(directory.entries()?));
    let (mut entries, mut end) = match opened {
        Ok(entries) => (entries, None),
        Err(failure) => return streams::empty(store, failure),
    };
    let step = move |_: Host, most: usize| {
        let mut batch = Vec::new();
        while end.is_none() && batch.len() < most.min(BATCH) {
            match next_entry(&mut entries) {
                Ok(Some(entry)) => batch.push(entry),
                other => end = Some(other.map_or_else(Stop::from, |_| Stop::Closed)),
            }
        }
        end.take_if(|_| batch.is_empty()).map_or(Ok(batch), Err)
    };
    let (report, ending) = streams::ending(store)?;
    Ok((streams::produce(store, Timer::after(0), Some(report), step)?, ending))
}

pub fn add<T: WasiView + 'static>(all: &mut Interfaces<T>) -> Result<()> {
    filesystem::add::<T, P3>(all)?;
    let mut types = all.named("filesystem/types")?;
    functions! { types, store:
        store "[method]descriptor.read-via-stream"(this: Handle, offset: u64) -> Reading<u8, ErrorCode> {
            streams::read(&mut store, |host| Ok(host.file_stream::<ErrorCode>(&this, Direction::Read, Position::Own(offset.into()))?))?
        }
        store "[method]descriptor.write-via-stream"(this: Handle, data: StreamReader<u8>, offset: u64) -> Ending<ErrorCode> {
            streams::write(&mut store, data, |host| Ok(host.file_stream::<ErrorCode>(&this, Direction::Write, Position::Own(offset.into()))?))?
        }
        store "[method]descriptor.append-via-stream"(this: Handle, data: StreamReader<u8>) -> Ending<ErrorCode> {
            streams::write(&mut store, data, |host| Ok(host.file_stream::<ErrorCode>(&this, Direction::Write, Position::End)?))?
        }
        store "[method]descriptor.read-directory"(this: Handle) -> Reading<Entry, ErrorCode> { list(&mut store, &this)? }
    }
    Ok(())
}
