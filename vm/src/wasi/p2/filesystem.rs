//! `wasi:filesystem`. What a program may change is decided by its grant, as in preview 1, and not by a directory's flags.

use std::io::{IoSlice, IoSliceMut};
use std::path::Path;
use std::sync::Arc;

use super::WasiView;
use super::cli::text;
use super::file_streams::{FileStream, Position, buffer_for};
use super::file_types::{
    Advice, DescriptorFlags, DescriptorStat, DescriptorType, DirectoryEntry, ErrorCode, MetadataHashValue,
    NewTimestamp, OpenFlags, PathFlags, new_times,
};
use super::interface::{Code, Failure, Host, Interfaces};
use super::streams::{Cause, InputStream, OutputStream};
use crate::Result;
use crate::component::Resource;
use crate::wasi::FsPerms;
use crate::wasi::host::{self, Descriptor, Direction, Directory, Entries, Kind, Mode, OpenOptions};

struct Opened {
    descriptor: Arc<Descriptor>,
    flags: DescriptorFlags,
}

type Handle = Resource<Opened>;
type Outcome<T> = Result<T, Failure<ErrorCode>>;

impl Opened {
    fn new(descriptor: Arc<Descriptor>, mut flags: DescriptorFlags) -> Self {
        let may_change = descriptor.directory().is_ok_and(|directory| directory.perms() == FsPerms::ReadWrite);
        flags.set(DescriptorFlags::MUTATE_DIRECTORY, may_change);
        Self { descriptor, flags }
    }
}

impl Host<'_> {
    fn descriptor(&self, handle: &Handle) -> Result<&Descriptor> {
        Ok(&self.table.get(handle)?.descriptor)
    }

    fn directory(&self, handle: &Handle) -> Outcome<&Directory> {
        Ok(self.descriptor(handle)?.directory()?)
    }

    /// One that was opened for this.
    fn file(&self, handle: &Handle, access: DescriptorFlags) -> Outcome<&Arc<Descriptor>> {
        let Opened { descriptor, flags } = self.table.get(handle)?;
        if descriptor.kind() == Kind::File && flags.contains(access) {
            Ok(descriptor)
        } else {
            Err(ErrorCode::BadDescriptor.into())
        }
    }

    fn open_at(
        &self,
        start: &Handle,
        path: &Path,
        follow: bool,
        how: OpenFlags,
        mut flags: DescriptorFlags,
    ) -> Outcome<Opened> {
        let [create, directory, exclusive, truncate] =
            [OpenFlags::CREATE, OpenFlags::DIRECTORY, OpenFlags::EXCLUSIVE, OpenFlags::TRUNCATE]
                .map(|flag| how.contains(flag));
        if directory && how != OpenFlags::DIRECTORY {
            return Err(ErrorCode::Invalid.into());
        }
        let (start, write) = (self.directory(start)?, flags.contains(DescriptorFlags::WRITE));
        if flags.contains(DescriptorFlags::MUTATE_DIRECTORY) && start.perms() == FsPerms::ReadOnly {
            return Err(ErrorCode::ReadOnly.into());
        }
        flags.set(DescriptorFlags::READ, flags.contains(DescriptorFlags::READ) || !write);
        let synchronized =
            flags.intersects(DescriptorFlags::FILE_INTEGRITY_SYNC | DescriptorFlags::DATA_INTEGRITY_SYNC);
        let (read, mode) = (flags.contains(DescriptorFlags::READ), Mode { synchronized, ..Mode::default() });
        let options = OpenOptions { read, write, create, exclusive, truncate, directory, follow, mode };
        Ok(Opened::new(Arc::new(start.open(path, options, &self.waiting.deadline)?), flags))
    }
}

fn next_entry(entries: &mut Entries) -> Outcome<Option<DirectoryEntry>> {
    for entry in entries {
        let entry = entry.map_err(host::Error::from)?;
        let name = entry.file_name().to_str().map_err(|_| ErrorCode::IllegalByteSequence)?;
        if name != "." && name != ".." {
            return Ok(Some(DirectoryEntry { r#type: entry.file_type().into(), name: name.into() }));
        }
    }
    Ok(None)
}

pub fn add<T: WasiView + 'static>(all: &mut Interfaces<T>) -> Result<()> {
    let mut preopens = all.named("filesystem/preopens")?;
    functions! { preopens, host:
        "get-directories"() -> Vec<(Handle, String)> {
            let open = |(descriptor, name): &(Arc<Descriptor>, std::ffi::OsString)| {
                Ok((host.table.push(Opened::new(descriptor.clone(), DescriptorFlags::READ))?, text(name, name)?))
            };
            host.ctx.directories.iter().map(open).collect::<Result<_>>()?
        }
    }

    let mut types = all.named("filesystem/types")?;
    types.resource::<Opened>("descriptor")?;
    types.resource::<Entries>("directory-entry-stream")?;
    functions! { types, host:
        "[method]descriptor.read-via-stream"(this: Handle, offset: u64) -> InputStream, ErrorCode {
            host.input(FileStream::new(host.file(&this, DescriptorFlags::READ)?, Direction::Read, Position::Own(offset.into())))?
        }
        "[method]descriptor.write-via-stream"(this: Handle, offset: u64) -> OutputStream, ErrorCode {
            host.output(FileStream::new(host.file(&this, DescriptorFlags::WRITE)?, Direction::Write, Position::Own(offset.into())))?
        }
        "[method]descriptor.append-via-stream"(this: Handle) -> OutputStream, ErrorCode {
            host.output(FileStream::new(host.file(&this, DescriptorFlags::WRITE)?, Direction::Write, Position::End))?
        }
        "[method]descriptor.read"(this: Handle, most: u64, offset: u64) -> (Vec<u8>, bool), ErrorCode {
            let file = host.file(&this, DescriptorFlags::READ)?;
            let mut bytes = buffer_for(file, most.try_into().unwrap_or(usize::MAX));
            let count = file.read_at(&mut [IoSliceMut::new(&mut bytes)], offset)?;
            bytes.truncate(count);
            (bytes, count == 0 && most > 0)
        }
        "[method]descriptor.write"(this: Handle, bytes: Vec<u8>, offset: u64) -> u64, ErrorCode {
            host.file(&this, DescriptorFlags::WRITE)?.write_at(&[IoSlice::new(&bytes)], offset)? as u64
        }
        // Advice changes no result, and would let a program empty the host's page cache.
        "[method]descriptor.advise"(this: Handle, _offset: u64, _length: u64, _advice: Advice) -> (), ErrorCode {
            host.file(&this, DescriptorFlags::empty())?;
        }
        "[method]descriptor.set-size"(this: Handle, size: u64) -> (), ErrorCode { host.file(&this, DescriptorFlags::empty())?.set_size(size)? }
        "[method]descriptor.sync"(this: Handle) -> (), ErrorCode { host.descriptor(&this)?.sync()? }
        "[method]descriptor.sync-data"(this: Handle) -> (), ErrorCode { host.descriptor(&this)?.sync_data()? }
        "[method]descriptor.get-flags"(this: Handle) -> DescriptorFlags, ErrorCode { host.table.get(&this)?.flags }
        "[method]descriptor.get-type"(this: Handle) -> DescriptorType, ErrorCode { host.descriptor(&this)?.file_type().into() }
        "[method]descriptor.stat"(this: Handle) -> DescriptorStat, ErrorCode { host.descriptor(&this)?.metadata()?.into() }
        "[method]descriptor.metadata-hash"(this: Handle) -> MetadataHashValue, ErrorCode { host.descriptor(&this)?.metadata()?.into() }
        "[method]descriptor.set-times"(this: Handle, accessed: NewTimestamp, modified: NewTimestamp) -> (), ErrorCode {
            host.descriptor(&this)?.set_times(new_times(accessed, modified)?)?
        }
        "[method]descriptor.is-same-object"(this: Handle, other: Handle) -> bool {
            let identity = |handle| host.descriptor(handle).map(|it| it.metadata().ok().map(|it| (it.device, it.inode)));
            identity(&this)?.zip(identity(&other)?).is_some_and(|(this, other)| this == other)
        }

        "[method]descriptor.read-directory"(this: Handle) -> Resource<Entries>, ErrorCode {
            let entries = host.directory(&this)?.entries()?;
            host.table.push(entries)?
        }
        "[method]directory-entry-stream.read-directory-entry"(this: Resource<Entries>) -> Option<DirectoryEntry>, ErrorCode {
            next_entry(host.table.get_mut(&this)?)?
        }

        "[method]descriptor.open-at"(this: Handle, lookup: PathFlags, path: String, how: OpenFlags, flags: DescriptorFlags) -> Handle, ErrorCode {
            let opened = host.open_at(&this, path.as_ref(), lookup.follows(), how, flags)?;
            host.table.push(opened)?
        }
        "[method]descriptor.stat-at"(this: Handle, lookup: PathFlags, path: String) -> DescriptorStat, ErrorCode {
            host.directory(&this)?.metadata(path.as_ref(), lookup.follows())?.into()
        }
        "[method]descriptor.metadata-hash-at"(this: Handle, lookup: PathFlags, path: String) -> MetadataHashValue, ErrorCode {
            host.directory(&this)?.metadata(path.as_ref(), lookup.follows())?.into()
        }
        "[method]descriptor.set-times-at"(this: Handle, lookup: PathFlags, path: String, accessed: NewTimestamp, modified: NewTimestamp) -> (), ErrorCode {
            host.directory(&this)?.set_times(path.as_ref(), lookup.follows(), new_times(accessed, modified)?)?
        }
        "[method]descriptor.readlink-at"(this: Handle, path: String) -> String, ErrorCode {
            let target = host.directory(&this)?.read_link(path.as_ref())?.into_string().map_err(|_| ErrorCode::IllegalByteSequence)?;
            Some(target).filter(|target| !target.starts_with('/')).ok_or(ErrorCode::NotPermitted)?
        }
        "[method]descriptor.link-at"(this: Handle, lookup: PathFlags, old: String, other: Handle, new: String) -> (), ErrorCode {
            host.directory(&this)?.hard_link(old.as_ref(), lookup.follows(), host.directory(&other)?, new.as_ref())?
        }
        "[method]descriptor.rename-at"(this: Handle, old: String, other: Handle, new: String) -> (), ErrorCode {
            host.directory(&this)?.rename(old.as_ref(), host.directory(&other)?, new.as_ref())?
        }
        "[method]descriptor.symlink-at"(this: Handle, target: String, path: String) -> (), ErrorCode {
            host.directory(&this)?.symlink(target.as_ref(), path.as_ref())?
        }
        "[method]descriptor.create-directory-at"(this: Handle, path: String) -> (), ErrorCode { host.directory(&this)?.create_directory(path.as_ref())? }
        "[method]descriptor.remove-directory-at"(this: Handle, path: String) -> (), ErrorCode { host.directory(&this)?.remove_directory(path.as_ref())? }
        "[method]descriptor.unlink-file-at"(this: Handle, path: String) -> (), ErrorCode { host.directory(&this)?.remove_file(path.as_ref())? }

        "filesystem-error-code"(cause: Resource<Cause>) -> Option<ErrorCode> { host.table.get(&cause)?.system().map(ErrorCode::of) }
    }
    Ok(())
}
