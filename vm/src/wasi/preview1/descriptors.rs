//! The table of open descriptors, and the calls that deal with descriptors rather than with what they refer to.

use std::borrow::Cow;
use std::ffi::{OsStr, OsString};
use std::ops::Deref;
use std::os::unix::ffi::OsStrExt;
use std::sync::{Arc, Mutex};

use super::WasiP1Ctx;
use super::failure::{Errno, Outcome};
use super::filestat::encode_file_type;
use super::guest_memory::{GuestMemory, Structure};
use super::listing::Listing;
use super::rights::Rights;
use crate::wasi::host::{Descriptor, Directory, FileType, Mode, Stream, lock};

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
    /// Not every host has the weaker two, and the strongest gives all that they promise.
    const ANY_SYNC: Self = Self::DSYNC.union(Self::RSYNC).union(Self::SYNC);

    pub fn decode(bits: u32) -> Result<Self, Errno> {
        u16::try_from(bits).ok().and_then(Self::from_bits).ok_or(Errno::INVAL)
    }

    pub fn mode(self) -> Mode {
        Mode {
            append: self.contains(Self::APPEND),
            nonblocking: self.contains(Self::NONBLOCK),
            synchronized: self.intersects(Self::ANY_SYNC),
        }
    }
}

/// A descriptor of the host's, with what preview 1 adds to it.
#[derive(Clone)]
pub(super) struct Slot {
    pub descriptor: Arc<Descriptor>,
    pub flags: Flags,
    pub rights: Rights,
    /// The most that a descriptor opened through this one may have.
    pub inheriting: Rights,
    preopened_as: Option<Arc<OsStr>>,
    pub listing: Option<Arc<Listing>>,
}

impl Slot {
    pub fn new(descriptor: Descriptor, flags: Flags, rights: Rights, inheriting: Rights) -> Self {
        Self { descriptor: descriptor.into(), flags, rights, inheriting, preopened_as: None, listing: None }
    }

    fn require(&self, needed: Rights) -> Result<(), Errno> {
        let missing = needed - self.rights;
        if missing.is_empty() {
            Ok(())
        } else if missing.intersects(Rights::ACCESS) || !Rights::suiting(self.descriptor.kind()).contains(missing) {
            // As in POSIX, which has no rights, for a descriptor of the wrong kind or opened in the wrong mode.
            Err(Errno::BADF)
        } else {
            Err(Errno::NOTCAPABLE)
        }
    }
}

/// The program's descriptors, by number.
pub(super) enum Descriptors {
    Own(Slots),
    /// No call blocks under this lock: it works on a copy of its slot. So a descriptor that another thread closes stays open until
    /// the calls that use it have ended, as on Linux.
    Shared(Arc<Mutex<Slots>>),
}

type Slots = Vec<Option<Slot>>;

/// A slot's descriptor, for the length of a call.
pub(super) struct Held<'d>(Cow<'d, Slot>);

/// The same for one that is a directory.
pub(super) struct HeldDirectory<'d>(Cow<'d, Slot>);

impl Deref for Held<'_> {
    type Target = Descriptor;

    fn deref(&self) -> &Descriptor {
        &self.0.descriptor
    }
}

impl Deref for HeldDirectory<'_> {
    type Target = Directory;

    fn deref(&self) -> &Directory {
        self.0.descriptor.directory().unwrap_or_else(|_| unreachable!("it was found to be a directory"))
    }
}

fn place_of(slots: &mut Slots, fd: u32) -> Result<&mut Option<Slot>, Errno> {
    slots.get_mut(fd as usize).filter(|place| place.is_some()).ok_or(Errno::BADF)
}

impl Descriptors {
    pub fn new(streams: [Stream; 3], directories: Vec<(Directory, OsString)>) -> Self {
        let access = [Rights::FD_READ, Rights::FD_WRITE, Rights::FD_WRITE];
        let streams = Descriptor::standard_streams(streams).into_iter().zip(access);
        let streams =
            streams.map(|(stream, access)| Slot::new(stream, Flags::empty(), Rights::STREAM | access, Rights::empty()));
        // A read-only grant has every right too, and it is the host that refuses. wasi-libc asks only for the rights that
        // a directory passes on, so without them `open` for writing would succeed, and only the writes fail.
        let directories = directories.into_iter().map(|(directory, name)| Slot {
            preopened_as: Some(name.into()),
            ..Slot::new(directory.into(), Flags::empty(), Rights::DIRECTORY, Rights::all())
        });
        Self::Own(streams.chain(directories).map(Some).collect())
    }

    /// The same table, for another thread.
    pub fn share(&mut self) -> Self {
        let shared = match self {
            Self::Own(slots) => Arc::new(Mutex::new(std::mem::take(slots))),
            Self::Shared(shared) => shared.clone(),
        };
        *self = Self::Shared(shared.clone());
        Self::Shared(shared)
    }

    fn with_slots<R>(&mut self, work: impl FnOnce(&mut Slots) -> R) -> R {
        match self {
            Self::Own(slots) => work(slots),
            Self::Shared(shared) => work(&mut lock(shared)),
        }
    }

    /// Takes the lowest free number, as programs written for POSIX expect when they reopen a standard stream.
    pub fn insert(&mut self, slot: Slot) -> usize {
        self.with_slots(|slots| {
            let fd = slots.iter().position(Option::is_none).unwrap_or_else(|| {
                slots.push(None);
                slots.len() - 1
            });
            slots[fd] = Some(slot);
            fd
        })
    }

    pub fn slot(&self, fd: u32) -> Result<Cow<'_, Slot>, Errno> {
        let slot = match self {
            Self::Own(slots) => slots.get(fd as usize).and_then(Option::as_ref).map(Cow::Borrowed),
            Self::Shared(shared) => lock(shared).get(fd as usize).cloned().flatten().map(Cow::Owned),
        };
        slot.ok_or(Errno::BADF)
    }

    /// `change` must not block.
    pub fn change(&mut self, fd: u32, change: impl FnOnce(&mut Slot) -> Outcome) -> Outcome {
        self.with_slots(|slots| place_of(slots, fd)?.as_mut().map_or(Ok(()), change))
    }

    pub fn get(&self, fd: u32, needed: Rights) -> Result<Held<'_>, Errno> {
        let slot = self.slot(fd)?;
        slot.require(needed).map(|()| Held(slot))
    }

    /// The directory from which a path is resolved.
    pub fn directory(&self, fd: u32, needed: Rights) -> Outcome<HeldDirectory<'_>> {
        let slot = self.slot(fd)?;
        slot.descriptor.directory()?;
        Ok(slot.require(needed).map(|()| HeldDirectory(slot))?)
    }

    fn preopened_name(&self, fd: u32) -> Result<Arc<OsStr>, Errno> {
        self.slot(fd)?.preopened_as.clone().ok_or(Errno::BADF)
    }
}

impl HeldDirectory<'_> {
    pub fn slot(&self) -> &Slot {
        &self.0
    }
}

// These two close the host's descriptor once the lock is released.
pub(super) fn fd_close(wasi: &mut WasiP1Ctx, _: &mut GuestMemory, fd: u32) -> Outcome {
    wasi.descriptors.with_slots(|slots| place_of(slots, fd).map(Option::take))?;
    Ok(())
}

pub(super) fn fd_renumber(wasi: &mut WasiP1Ctx, _: &mut GuestMemory, from: u32, to: u32) -> Outcome {
    wasi.descriptors.with_slots(|slots| {
        place_of(slots, to)?;
        place_of(slots, from).map(Option::take).map(|moved| std::mem::replace(&mut slots[to as usize], moved))
    })?;
    Ok(())
}

pub(super) fn fd_fdstat_get(wasi: &mut WasiP1Ctx, memory: &mut GuestMemory, fd: u32, out: u32) -> Outcome {
    let slot = wasi.descriptors.slot(fd)?;
    let file_type = slot.descriptor.file_type();
    // `isatty` takes a character device that cannot seek for a terminal, so `/dev/null` must keep these rights.
    let has_position = match file_type {
        FileType::RegularFile | FileType::BlockDevice => true,
        FileType::CharacterDevice => !slot.descriptor.is_terminal(),
        _ => false,
    };
    let rights = if has_position { slot.rights } else { slot.rights - Rights::POSITION };
    let fdstat = Structure::<24>::zeroed()
        .with(0, [encode_file_type(file_type)])
        .with(2, slot.flags.bits().to_le_bytes())
        .with(8, rights.bits().to_le_bytes())
        .with(16, slot.inheriting.bits().to_le_bytes());
    memory.write(out, &fdstat.0)
}

pub(super) fn fd_fdstat_set_flags(wasi: &mut WasiP1Ctx, _: &mut GuestMemory, fd: u32, flags: u32) -> Outcome {
    wasi.descriptors.change(fd, |slot| {
        slot.require(Rights::FD_FDSTAT_SET_FLAGS)?;
        let flags = Flags::decode(flags)?;
        if (flags ^ slot.flags).intersects(Flags::ANY_SYNC) {
            return Err(Errno::NOTSUP.into());
        }
        slot.descriptor.set_mode(flags.mode(), &wasi.deadline)?;
        slot.flags = flags;
        Ok(())
    })
}

pub(super) fn fd_fdstat_set_rights(
    wasi: &mut WasiP1Ctx,
    _: &mut GuestMemory,
    fd: u32,
    base: u64,
    inheriting: u64,
) -> Outcome {
    wasi.descriptors.change(fd, |slot| {
        let (base, inheriting) = (Rights::from_bits_retain(base), Rights::from_bits_retain(inheriting));
        if !slot.rights.contains(base) || !slot.inheriting.contains(inheriting) {
            return Err(Errno::NOTCAPABLE.into());
        }
        // The right to seek implies the right to tell.
        slot.rights = if base.contains(Rights::FD_SEEK) { base | Rights::FD_TELL } else { base };
        slot.inheriting = inheriting;
        Ok(())
    })
}

pub(super) fn fd_prestat_get(wasi: &mut WasiP1Ctx, memory: &mut GuestMemory, fd: u32, out: u32) -> Outcome {
    let len = u32::try_from(wasi.descriptors.preopened_name(fd)?.len()).map_err(|_| Errno::NAMETOOLONG)?;
    // The tag is zero, for a directory.
    memory.write(out, &Structure::<8>::zeroed().with(4, len.to_le_bytes()).0)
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
