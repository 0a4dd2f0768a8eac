//! From a path to a directory and one name in it, which is what the `*at` system calls can be trusted with.
//!
//! The directory is opened by `cap-std`, which keeps it beneath the grant. The name is never `..` and has no slash, so
//! no system call follows it anywhere. A slash at the end of the path is only noted: each operation gives it the
//! meaning that Linux does.

use std::ffi::{OsStr, OsString};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::Path;

use cap_std::fs::Dir;
use rustix::fs::AtFlags;

use super::{Error, FileType, Result, SystemError};

/// As many as Linux follows in one path.
const MOST_LINKS: usize = 40;

pub(super) struct Location<'a> {
    start: &'a Dir,
    /// `None` if that is `start`.
    parent: Option<Dir>,
    pub name: OsString,
    pub ending: Ending,
}

/// How a path ended.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Ending {
    Name,
    NameAndSlash,
    /// In `.`, with or without slashes. The name is then `.`.
    Dot,
    /// In `..`, with or without slashes. The name is then `.`, in the directory that the whole path leads to.
    DotDot,
}

impl<'a> Location<'a> {
    /// Where the last name of `path` is, or would be. This is for operations that make, move or remove that name.
    pub fn of_name(start: &'a Dir, path: &Path) -> Result<Self> {
        let path = path.as_os_str().as_bytes();
        if path.starts_with(b"/") {
            return Err(Error::NotGranted);
        }
        let (parent, name, slashes) = split(path);
        let (parent, name, ending) = match name {
            b"." => (parent, name, Ending::Dot),
            b".." => (path, &b"."[..], Ending::DotDot),
            _ => (parent, name, if slashes.is_empty() { Ending::Name } else { Ending::NameAndSlash }),
        };
        let parent = (!parent.is_empty()).then(|| start.open_dir(OsStr::from_bytes(parent))).transpose()?;
        Ok(Self { start, parent, name: OsStr::from_bytes(name).into(), ending })
    }

    /// Where the file is that `path` names. A link at its end is followed if `follow` says so or a slash comes after it.
    ///
    /// Nothing but directories is opened on the way, so a named pipe or a device notices nothing.
    pub fn of_file(start: &'a Dir, path: &Path, follow: bool) -> Result<Self> {
        let mut path = path.as_os_str().as_bytes().to_vec();
        for _ in 0..=MOST_LINKS {
            let location = Self::of_name(start, Path::new(OsStr::from_bytes(&path)))?;
            let needs_directory = location.ending == Ending::NameAndSlash;
            match location.file_type()? {
                FileType::Symlink if follow || needs_directory => {
                    let target = location.read_link()?;
                    if Path::new(&target).is_absolute() {
                        return Err(Error::NotGranted);
                    }
                    let (parent, _, slashes) = split(&path);
                    path = [parent, target.as_bytes(), slashes].concat();
                }
                other if needs_directory && other != FileType::Directory => return Err(SystemError::NOTDIR.into()),
                _ => return Ok(location),
            }
        }
        Err(SystemError::LOOP.into())
    }

    pub fn parent(&self) -> BorrowedFd<'_> {
        self.parent.as_ref().unwrap_or(self.start).as_fd()
    }

    /// The type of what has the name, which may be a link.
    pub fn file_type(&self) -> Result<FileType> {
        Ok(FileType::from_raw_mode(rustix::fs::statat(self.parent(), &self.name, AtFlags::SYMLINK_NOFOLLOW)?.st_mode))
    }

    pub fn read_link(&self) -> Result<OsString> {
        Ok(OsString::from_vec(rustix::fs::readlinkat(self.parent(), &self.name, Vec::new())?.into_bytes()))
    }
}

/// Cuts `a/b//` into `a/`, `b` and `//`.
fn split(path: &[u8]) -> (&[u8], &[u8], &[u8]) {
    let (rest, slashes) = path.split_at(path.iter().rposition(|&byte| byte != b'/').map_or(0, |last| last + 1));
    let (parent, name) = rest.split_at(rest.iter().rposition(|&byte| byte == b'/').map_or(0, |slash| slash + 1));
    (parent, name, slashes)
}
