//! What only 0.2 has of `wasi:filesystem`.

use std::io::{IoSlice, IoSliceMut};

use super::streams::{InputStream, OutputStream};
use crate::Result;
use crate::component::{ComponentType, Lift, Lower, Resource};
use crate::wasi::common::file_streams::{Position, buffer_for};
use crate::wasi::common::file_types::{DescriptorFlags, DirectoryEntry, Face};
use crate::wasi::common::filesystem;
use crate::wasi::common::filesystem::{Handle, next_entry};
use crate::wasi::common::interface::{Code, Interfaces};
use crate::wasi::common::streams::Cause;
use crate::wasi::host::{Direction, Entries};
use crate::wasi::{WasiView, host};

file_error_codes!(enum, [WouldBlock = AGAIN,], []);
descriptor_types!(enum, [Unknown,], [], Self::Unknown);

enum P2 {}

impl Face for P2 {
    type ErrorCode = ErrorCode;
    type DescriptorType = DescriptorType;
    type Seconds = u64;
}

pub fn add<T: WasiView + 'static>(all: &mut Interfaces<T>) -> Result<()> {
    filesystem::add::<T, P2>(all)?;
    let mut types = all.named("filesystem/types")?;
    types.resource::<Entries>("directory-entry-stream")?;
    functions! { types, host:
        "[method]descriptor.read-via-stream"(this: Handle, offset: u64) -> InputStream, ErrorCode {
            host.input(host.file_stream::<ErrorCode>(&this, Direction::Read, Position::Own(offset.into()))?)?
        }
        "[method]descriptor.write-via-stream"(this: Handle, offset: u64) -> OutputStream, ErrorCode {
            host.output(host.file_stream::<ErrorCode>(&this, Direction::Write, Position::Own(offset.into()))?)?
        }
        "[method]descriptor.append-via-stream"(this: Handle) -> OutputStream, ErrorCode {
            host.output(host.file_stream::<ErrorCode>(&this, Direction::Write, Position::End)?)?
        }
        "[method]descriptor.read"(this: Handle, most: u64, offset: u64) -> (Vec<u8>, bool), ErrorCode {
            let file = host.file::<ErrorCode>(&this, DescriptorFlags::READ)?;
            let mut bytes = buffer_for(file, most.try_into().unwrap_or(usize::MAX));
            let count = file.read_at(&mut [IoSliceMut::new(&mut bytes)], offset)?;
            bytes.truncate(count);
            (bytes, count == 0 && most > 0)
        }
        "[method]descriptor.write"(this: Handle, bytes: Vec<u8>, offset: u64) -> u64, ErrorCode {
            host.file::<ErrorCode>(&this, DescriptorFlags::WRITE)?.write_at(&[IoSlice::new(&bytes)], offset)? as u64
        }
        "[method]descriptor.read-directory"(this: Handle) -> Resource<Entries>, ErrorCode {
            let entries = host.directory::<ErrorCode>(&this)?.entries()?;
            host.table.push(entries)?
        }
        "[method]directory-entry-stream.read-directory-entry"(this: Resource<Entries>) -> Option<DirectoryEntry<DescriptorType>>, ErrorCode {
            next_entry(host.table.get_mut(&this)?)?
        }


        "filesystem-error-code"(cause: Resource<Cause>) -> Option<ErrorCode> { host.table.get(&cause)?.system().map(ErrorCode::of) }
    }
    Ok(())
}
