//! Files and folders that no other user can write to, as the code cache needs them.

use std::fs::{DirBuilder, File, Metadata};
use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};
use std::path::Path;

use rustix::fs::XattrFlags;

fn check_private(metadata: &Metadata) -> io::Result<()> {
    let is_private = metadata.uid() == rustix::process::geteuid().as_raw() && metadata.mode() & 0o022 == 0;
    if is_private { Ok(()) } else { Err(io::Error::other("others can write to it")) }
}

/// Makes a folder with its parents if it is missing, and fails unless it is private.
pub(crate) fn create_private_folder(path: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(path)?;
    check_private(&path.metadata()?)
}

/// Opens a file for reading if both it and its folder are private. It neither follows a link nor waits for a pipe.
pub(crate) fn open_private_file(path: &Path) -> io::Result<File> {
    let file = File::options().read(true).custom_flags(libc::O_NOFOLLOW | libc::O_NONBLOCK).open(path)?;
    check_private(&file.metadata()?)?;
    check_private(&path.parent().unwrap_or(path).metadata()?)?;
    Ok(file)
}

/// An extended attribute of at most `SIZE` bytes, padded with zeros.
pub(crate) fn attribute<const SIZE: usize>(file: &File, name: &str) -> io::Result<[u8; SIZE]> {
    let mut value = [0; SIZE];
    rustix::fs::fgetxattr(file, name, &mut value[..])?;
    Ok(value)
}

pub(crate) fn set_attribute(file: &File, name: &str, value: &[u8]) -> io::Result<()> {
    Ok(rustix::fs::fsetxattr(file, name, value, XattrFlags::empty())?)
}
