//! `wasi:filesystem`. What a program may change is decided by its grant, as in preview 1, and not by a directory's flags.

use std::path::Path;
use std::sync::Arc;

use super::cli::text;
use super::file_streams::{FileStream, Position};
use super::file_types::{
    Advice, DescriptorFlags, DescriptorStat, DirectoryEntry, Face, MetadataHashValue, NewTimestamp, OpenFlags,
    PathFlags, new_times,
};
use super::interface::{Code, Failure, Host, Interfaces};
use crate::Result;
use crate::component::Resource;
use crate::wasi::host::{Descriptor, Direction, Directory, Entries, FileType, Kind, Mode, OpenOptions, SystemError};
use crate::wasi::{FsPerms, WasiView, host};

pub struct Opened {
    descriptor: Arc<Descriptor>,
    flags: DescriptorFlags,
}

pub type Handle = Resource<Opened>;
type Outcome<T, C> = Result<T, Failure<C>>;
type Stat<F> = DescriptorStat<<F as Face>::DescriptorType, <F as Face>::Seconds>;

fn directory<'h, F: Face>(host: &'h Host, handle: &Handle) -> Outcome<&'h Directory, F::ErrorCode> {
    host.directory(handle)
}

impl Opened {
    fn new(descriptor: Arc<Descriptor>, mut flags: DescriptorFlags) -> Self {
        let may_change = descriptor.directory().is_ok_and(|directory| directory.perms() == FsPerms::ReadWrite);
        flags.set(DescriptorFlags::MUTATE_DIRECTORY, may_change && flags.contains(DescriptorFlags::MUTATE_DIRECTORY));
        Self { descriptor, flags }
    }
}

impl Host<'_> {
    fn descriptor(&self, handle: &Handle) -> Result<&Descriptor> {
        Ok(&self.table.get(handle)?.descriptor)
    }

    pub fn directory<C: Code>(&self, handle: &Handle) -> Outcome<&Directory, C> {
        Ok(self.descriptor(handle)?.directory()?)
    }

    /// One that was opened for this.
    pub fn file<C: Code>(&self, handle: &Handle, access: DescriptorFlags) -> Outcome<&Arc<Descriptor>, C> {
        let Opened { descriptor, flags } = self.table.get(handle)?;
        if descriptor.kind() == Kind::File && flags.contains(access) {
            Ok(descriptor)
        } else {
            Err(SystemError::BADF.into())
        }
    }

    /// A stream that reads or writes one.
    pub fn file_stream<C: Code>(
        &self,
        handle: &Handle,
        direction: Direction,
        position: Position,
    ) -> Outcome<Arc<FileStream>, C> {
        let access = if direction == Direction::Read { DescriptorFlags::READ } else { DescriptorFlags::WRITE };
        Ok(FileStream::new(self.file::<C>(handle, access)?, direction, position))
    }

    fn open_at<C: Code>(
        &self,
        start: &Handle,
        path: &Path,
        follow: bool,
        how: OpenFlags,
        mut flags: DescriptorFlags,
    ) -> Outcome<Opened, C> {
        let [create, directory, exclusive, truncate] =
            [OpenFlags::CREATE, OpenFlags::DIRECTORY, OpenFlags::EXCLUSIVE, OpenFlags::TRUNCATE]
                .map(|flag| how.contains(flag));
        if directory && how != OpenFlags::DIRECTORY {
            return Err(SystemError::INVAL.into());
        }
        let (start, write) = (self.directory::<C>(start)?, flags.contains(DescriptorFlags::WRITE));
        if flags.contains(DescriptorFlags::MUTATE_DIRECTORY) && start.perms() == FsPerms::ReadOnly {
            return Err(SystemError::ROFS.into());
        }
        flags.set(DescriptorFlags::READ, flags.contains(DescriptorFlags::READ) || !write);
        let write = write || create;
        flags.set(DescriptorFlags::WRITE, write);
        let synchronized =
            flags.intersects(DescriptorFlags::FILE_INTEGRITY_SYNC | DescriptorFlags::DATA_INTEGRITY_SYNC);
        let (read, mode) = (flags.contains(DescriptorFlags::READ), Mode { synchronized, ..Mode::default() });
        let options = OpenOptions { read, write, create, exclusive, truncate, directory, follow, mode };
        Ok(Opened::new(Arc::new(start.open(path, options, &self.waiting.deadline)?), flags))
    }
}

pub fn next_entry<K: From<FileType>>(entries: &mut Entries) -> host::Result<Option<DirectoryEntry<K>>> {
    for entry in entries {
        let entry = entry?;
        let name = entry.file_name().to_str().map_err(|_| SystemError::ILSEQ)?;
        if name != "." && name != ".." {
            return Ok(Some(DirectoryEntry { r#type: entry.file_type().into(), name: name.into() }));
        }
    }
    Ok(None)
}

pub fn add<T: WasiView + 'static, F: Face>(all: &mut Interfaces<T>) -> Result<()> {
    let mut preopens = all.named("filesystem/preopens")?;
    functions! { preopens, host:
        "get-directories"() -> Vec<(Handle, String)> {
            let open = |(descriptor, name): &(Arc<Descriptor>, std::ffi::OsString)| {
                Ok((host.table.push(Opened::new(descriptor.clone(), DescriptorFlags::READ | DescriptorFlags::MUTATE_DIRECTORY))?, text(name, name)?))
            };
            host.ctx.directories.iter().map(open).collect::<Result<_>>()?
        }
    }

    let mut types = all.named("filesystem/types")?;
    types.resource::<Opened>("descriptor")?;
    functions! { types, host:
        // Advice changes no result, and would let a program empty the host's page cache.
        "[method]descriptor.advise"(this: Handle, _offset: u64, _length: u64, _advice: Advice) -> (), F::ErrorCode {
            host.file::<F::ErrorCode>(&this, DescriptorFlags::empty())?;
        }
        "[method]descriptor.set-size"(this: Handle, size: u64) -> (), F::ErrorCode { host.file::<F::ErrorCode>(&this, DescriptorFlags::empty())?.set_size(size)? }
        "[method]descriptor.sync"(this: Handle) -> (), F::ErrorCode { host.descriptor(&this)?.sync()? }
        "[method]descriptor.sync-data"(this: Handle) -> (), F::ErrorCode { host.descriptor(&this)?.sync_data()? }
        "[method]descriptor.get-flags"(this: Handle) -> DescriptorFlags, F::ErrorCode { host.table.get(&this)?.flags }
        "[method]descriptor.get-type"(this: Handle) -> F::DescriptorType, F::ErrorCode { host.descriptor(&this)?.file_type().into() }
        "[method]descriptor.stat"(this: Handle) -> Stat<F>, F::ErrorCode { host.descriptor(&this)?.metadata()?.into() }
        "[method]descriptor.metadata-hash"(this: Handle) -> MetadataHashValue, F::ErrorCode { host.descriptor(&this)?.metadata()?.into() }
        "[method]descriptor.set-times"(this: Handle, accessed: NewTimestamp<F::Seconds>, modified: NewTimestamp<F::Seconds>) -> (), F::ErrorCode {
            host.descriptor(&this)?.set_times(new_times(accessed, modified)?)?
        }
        "[method]descriptor.is-same-object"(this: Handle, other: Handle) -> bool {
            let identity = |handle| host.descriptor(handle).map(|it| it.metadata().ok().map(|it| (it.device, it.inode)));
            identity(&this)?.zip(identity(&other)?).is_some_and(|(this, other)| this == other)
        }

        "[method]descriptor.open-at"(this: Handle, lookup: PathFlags, path: String, how: OpenFlags, flags: DescriptorFlags) -> Handle, F::ErrorCode {
            let opened = host.open_at::<F::ErrorCode>(&this, path.as_ref(), lookup.follows(), how, flags)?;
            host.table.push(opened)?
        }
        "[method]descriptor.stat-at"(this: Handle, lookup: PathFlags, path: String) -> Stat<F>, F::ErrorCode {
            directory::<F>(&host, &this)?.metadata(path.as_ref(), lookup.follows())?.into()
        }
        "[method]descriptor.metadata-hash-at"(this: Handle, lookup: PathFlags, path: String) -> MetadataHashValue, F::ErrorCode {
            directory::<F>(&host, &this)?.metadata(path.as_ref(), lookup.follows())?.into()
        }
        "[method]descriptor.set-times-at"(this: Handle, lookup: PathFlags, path: String, accessed: NewTimestamp<F::Seconds>, modified: NewTimestamp<F::Seconds>) -> (), F::ErrorCode {
            directory::<F>(&host, &this)?.set_times(path.as_ref(), lookup.follows(), new_times(accessed, modified)?)?
        }
        "[method]descriptor.readlink-at"(this: Handle, path: String) -> String, F::ErrorCode {
            let target = directory::<F>(&host, &this)?.read_link(path.as_ref())?.into_string().map_err(|_| SystemError::ILSEQ)?;
            Some(target).filter(|target| !target.starts_with('/')).ok_or(SystemError::PERM)?
        }
        "[method]descriptor.link-at"(this: Handle, lookup: PathFlags, old: String, other: Handle, new: String) -> (), F::ErrorCode {
            directory::<F>(&host, &this)?.hard_link(old.as_ref(), lookup.follows(), directory::<F>(&host, &other)?, new.as_ref())?
        }
        "[method]descriptor.rename-at"(this: Handle, old: String, other: Handle, new: String) -> (), F::ErrorCode {
            directory::<F>(&host, &this)?.rename(old.as_ref(), directory::<F>(&host, &other)?, new.as_ref())?
        }
        "[method]descriptor.symlink-at"(this: Handle, target: String, path: String) -> (), F::ErrorCode {
            directory::<F>(&host, &this)?.symlink(target.as_ref(), path.as_ref())?
        }
        "[method]descriptor.create-directory-at"(this: Handle, path: String) -> (), F::ErrorCode { directory::<F>(&host, &this)?.create_directory(path.as_ref())? }
        "[method]descriptor.remove-directory-at"(this: Handle, path: String) -> (), F::ErrorCode { directory::<F>(&host, &this)?.remove_directory(path.as_ref())? }
        "[method]descriptor.unlink-file-at"(this: Handle, path: String) -> (), F::ErrorCode { directory::<F>(&host, &this)?.remove_file(path.as_ref())? }
    }
    Ok(())
}
