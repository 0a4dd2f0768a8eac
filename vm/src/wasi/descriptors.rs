//! The table of open descriptors, and the calls that deal with descriptors rather than with what they refer to.

use std::cell::OnceCell;
use std::ffi::{OsStr, OsString};
use std::io::IsTerminal;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;

use cap_std::fs::Dir;
use rustix::fs::OFlags;

use super::WasiP1Ctx;
use super::failure::{Errno, Outcome};
use super::filestat::FileType;
use super::guest_memory::{GuestMemory, Record};
use super::listing::Listing;
use super::pipes::Stream;
use super::rights::Rights;

bitflags::bitflags! {
    /// WASI's `fdflags`.
    #[derive(Clone, Copy, PartialEq, Eq)]
    pub(super) struct Flags: u16 {
        const APPEND = 1 << 0;
        const DSYNC = 1 << 1;
        const NONBLOCK = 1 << 2;
        const RSYNC = 1 << 3;
        const SYNC = 1 << 4;
    }
}

impl Flags {
    pub fn decode(bits: u32) -> Result<Self, Errno> {
        u16::try_from(bits).ok().and_then(Self::from_bits).ok_or(Errno::INVAL)
    }

    pub fn to_host(self) -> OFlags {
        let mut host = OFlags::empty();
        host.set(OFlags::APPEND, self.contains(Self::APPEND));
        host.set(OFlags::NONBLOCK, self.contains(Self::NONBLOCK));
        // Not every host has the weaker two, and this one gives all that they promise.
        host.set(OFlags::SYNC, self.intersects(Self::DSYNC | Self::RSYNC | Self::SYNC));
        host
    }
}

/// What a descriptor refers to.
pub(super) enum Resource {
    /// A standard stream that was not inherited. One that leads nowhere is at its end, and takes anything.
    Supplied(Stream),
    /// One of the host's standard streams. Even if it is a directory, no path is resolved from it.
    Stream {
        fd: BorrowedFd<'static>,
        file_type: OnceCell<FileType>,
    },
    File {
        fd: OwnedFd,
        file_type: FileType,
    },
    Directory {
        dir: Dir,
        preopened_as: Option<OsString>,
        listing: Option<Listing>,
    },
}

pub(super) struct Descriptor {
    pub resource: Resource,
    pub flags: Flags,
    pub rights: Rights,
    /// The most that a descriptor opened through this one may have.
    pub inheriting: Rights,
}

impl Descriptor {
    pub fn standard_streams([input, output, error]: [Stream; 3]) -> [Self; 3] {
        use rustix::stdio::{stderr, stdin, stdout};
        let (read, write) = (Rights::FD_READ, Rights::FD_WRITE);
        [(input, stdin(), read), (output, stdout(), write), (error, stderr(), write)].map(|(stream, fd, access)| {
            let resource = match stream {
                Stream::Inherited => Resource::Stream { fd, file_type: OnceCell::new() },
                stream => Resource::Supplied(stream),
            };
            Self { resource, flags: Flags::empty(), rights: Rights::STREAM | access, inheriting: Rights::empty() }
        })
    }

    pub fn preopened(dir: Dir, name: OsString) -> Self {
        let resource = Resource::Directory { dir, preopened_as: Some(name), listing: None };
        Self { resource, flags: Flags::empty(), rights: Rights::DIRECTORY, inheriting: Rights::all() }
    }

    pub fn require(&self, needed: Rights) -> Result<(), Errno> {
        let missing = needed - self.rights;
        if missing.is_empty() {
            Ok(())
        } else if missing.intersects(Rights::ACCESS) || !self.could_have(missing) {
            // As in POSIX, which has no rights, for a descriptor of the wrong kind or opened in the wrong mode.
            Err(Errno::BADF)
        } else {
            Err(Errno::NOTCAPABLE)
        }
    }

    fn could_have(&self, rights: Rights) -> bool {
        match self.resource {
            Resource::Supplied(_) | Resource::Stream { .. } => Rights::STREAM.contains(rights),
            Resource::File { .. } => Rights::FILE.contains(rights),
            Resource::Directory { .. } => Rights::DIRECTORY.contains(rights),
        }
    }

    /// The host's descriptor, which only a supplied stream lacks.
    pub fn host(&self) -> Option<BorrowedFd<'_>> {
        match &self.resource {
            Resource::Supplied(_) => None,
            Resource::Stream { fd, .. } => Some(*fd),
            Resource::File { fd, .. } => Some(fd.as_fd()),
            Resource::Directory { dir, .. } => Some(dir.as_fd()),
        }
    }

    pub fn file_type(&self) -> FileType {
        match &self.resource {
            Resource::Supplied(_) => FileType::Unknown,
            Resource::Stream { fd, file_type } => *file_type.get_or_init(|| FileType::of(*fd).unwrap_or_default()),
            Resource::File { file_type, .. } => *file_type,
            Resource::Directory { .. } => FileType::Directory,
        }
    }
}

/// The guest's descriptors, by number.
pub(super) struct Descriptors {
    slots: Vec<Option<Descriptor>>,
}

impl Descriptors {
    pub fn new(descriptors: impl Iterator<Item = Descriptor>) -> Self {
        Self { slots: descriptors.map(Some).collect() }
    }

    /// Takes the lowest free number, as programs written for POSIX expect when they reopen a standard stream.
    pub fn insert(&mut self, descriptor: Descriptor) -> usize {
        let fd = self.slots.iter().position(Option::is_none).unwrap_or_else(|| {
            self.slots.push(None);
            self.slots.len() - 1
        });
        self.slots[fd] = Some(descriptor);
        fd
    }

    fn remove(&mut self, fd: u32) -> Result<Descriptor, Errno> {
        self.slots.get_mut(fd as usize).and_then(Option::take).ok_or(Errno::BADF)
    }

    pub fn get(&self, fd: u32, needed: Rights) -> Result<&Descriptor, Errno> {
        let descriptor = self.slots.get(fd as usize).and_then(Option::as_ref).ok_or(Errno::BADF)?;
        descriptor.require(needed).map(|()| descriptor)
    }

    pub fn get_mut(&mut self, fd: u32, needed: Rights) -> Result<&mut Descriptor, Errno> {
        let descriptor = self.slots.get_mut(fd as usize).and_then(Option::as_mut).ok_or(Errno::BADF)?;
        descriptor.require(needed).map(|()| descriptor)
    }

    /// The host's descriptor, for a call to which a void stream answers as a pipe would.
    pub fn host(&self, fd: u32, needed: Rights) -> Result<BorrowedFd<'_>, Errno> {
        self.get(fd, needed)?.host().ok_or(Errno::SPIPE)
    }

    /// The directory from which a path is resolved.
    pub fn directory(&self, fd: u32, needed: Rights) -> Result<&Dir, Errno> {
        let descriptor = self.get(fd, Rights::empty())?;
        let Resource::Directory { dir, .. } = &descriptor.resource else { return Err(Errno::NOTDIR) };
        descriptor.require(needed).map(|()| dir)
    }

    fn preopened_name(&self, fd: u32) -> Result<&OsStr, Errno> {
        match &self.get(fd, Rights::empty())?.resource {
            Resource::Directory { preopened_as: Some(name), .. } => Ok(name),
            _ => Err(Errno::BADF),
        }
    }
}

pub(super) fn fd_close(wasi: &mut WasiP1Ctx, _: &mut GuestMemory, fd: u32) -> Outcome {
    wasi.descriptors.remove(fd)?;
    Ok(())
}

pub(super) fn fd_renumber(wasi: &mut WasiP1Ctx, _: &mut GuestMemory, from: u32, to: u32) -> Outcome {
    wasi.descriptors.get(to, Rights::empty())?;
    wasi.descriptors.slots[to as usize] = Some(wasi.descriptors.remove(from)?);
    Ok(())
}

pub(super) fn fd_fdstat_get(wasi: &mut WasiP1Ctx, memory: &mut GuestMemory, fd: u32, out: u32) -> Outcome {
    let descriptor = wasi.descriptors.get(fd, Rights::empty())?;
    let file_type = descriptor.file_type();
    // `isatty` takes a character device that cannot seek for a terminal, so `/dev/null` must keep these rights.
    let has_position = match file_type {
        FileType::RegularFile | FileType::BlockDevice => true,
        FileType::CharacterDevice => !descriptor.host().is_some_and(|host| host.is_terminal()),
        _ => false,
    };
    let rights = if has_position { descriptor.rights } else { descriptor.rights - Rights::POSITION };
    let fdstat = Record::<24>::zeroed()
        .with(0, [file_type as u8])
        .with(2, descriptor.flags.bits().to_le_bytes())
        .with(8, rights.bits().to_le_bytes())
        .with(16, descriptor.inheriting.bits().to_le_bytes());
    memory.write(out, &fdstat.0)
}

pub(super) fn fd_fdstat_set_flags(wasi: &mut WasiP1Ctx, _: &mut GuestMemory, fd: u32, flags: u32) -> Outcome {
    let descriptor = wasi.descriptors.get_mut(fd, Rights::FD_FDSTAT_SET_FLAGS)?;
    let flags = Flags::decode(flags)?;
    let changed = flags ^ descriptor.flags;
    match &descriptor.resource {
        Resource::File { fd, .. } if (Flags::APPEND | Flags::NONBLOCK).contains(changed) => {
            rustix::fs::fcntl_setfl(fd, flags.to_host())?;
        }
        // A standard stream's host flags are shared with other processes and outlive this one, so they are left alone;
        // `fd_read` itself sees to it that it does not block.
        _ if Flags::NONBLOCK.contains(changed) => {}
        _ => return Err(Errno::NOTSUP.into()),
    }
    descriptor.flags = flags;
    Ok(())
}

pub(super) fn fd_fdstat_set_rights(
    wasi: &mut WasiP1Ctx,
    _: &mut GuestMemory,
    fd: u32,
    base: u64,
    inheriting: u64,
) -> Outcome {
    let descriptor = wasi.descriptors.get_mut(fd, Rights::empty())?;
    let (base, inheriting) = (Rights::from_bits_retain(base), Rights::from_bits_retain(inheriting));
    if !descriptor.rights.contains(base) || !descriptor.inheriting.contains(inheriting) {
        return Err(Errno::NOTCAPABLE.into());
    }
    // The right to seek implies the right to tell.
    descriptor.rights = if base.contains(Rights::FD_SEEK) { base | Rights::FD_TELL } else { base };
    descriptor.inheriting = inheriting;
    Ok(())
}

pub(super) fn fd_prestat_get(wasi: &mut WasiP1Ctx, memory: &mut GuestMemory, fd: u32, out: u32) -> Outcome {
    let len = u32::try_from(wasi.descriptors.preopened_name(fd)?.len()).map_err(|_| Errno::NAMETOOLONG)?;
    // The tag is zero, for a directory.
    memory.write(out, &Record::<8>::zeroed().with(4, len.to_le_bytes()).0)
}

pub(super) fn fd_prestat_dir_name(
    wasi: &mut WasiP1Ctx,
    memory: &mut GuestMemory,
    fd: u32,
    buffer: u32,
    len: u32,
) -> Outcome {
    let name = wasi.descriptors.preopened_name(fd)?;
    if name.len() > len as usize {
        return Err(Errno::NAMETOOLONG.into());
    }
    memory.write(buffer, name.as_bytes())
}
