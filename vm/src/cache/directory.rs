//! The folder of entries. Another user who can write to a file can also seal it, so no such file is used.

use std::fs::{self, DirEntry, File};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::seal;
use crate::sys;

/// The most bytes that all files take together. Past that, those go that were used longest ago.
pub(super) const LARGEST: u64 = 512 << 20;

const EXTENSION: &str = "native";

fn path(directory: &Path, name: &str) -> PathBuf {
    directory.join(format!("{name}.{EXTENSION}"))
}

/// The file, and its header.
pub(super) fn open(directory: &Path, name: &str) -> io::Result<(File, Vec<u8>)> {
    let file = sys::open_private_file(&path(directory, name))?;
    let header = seal::read_header(&file, name)?;
    // Only the order of eviction depends on this.
    let _ = file.set_modified(SystemTime::now());
    Ok((file, header))
}

/// Writes a file under a name of its own and then renames it, so that a reader sees all of one or of the other.
pub(super) fn replace(
    directory: &Path,
    name: &str,
    header: &[u8],
    rest_len: u64,
    write_rest: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> io::Result<()> {
    if !sys::allows_file_size(header.len() as u64 + rest_len) {
        return Err(io::ErrorKind::FileTooLarge.into());
    }
    sys::create_private_folder(directory)?;
    let (prefix, suffix) = (format!("{name}-"), format!(".{EXTENSION}"));
    let draft = tempfile::Builder::new().prefix(&prefix).suffix(&suffix).tempfile_in(directory)?;
    seal::apply(draft.as_file(), name, header)?;
    let mut out = BufWriter::with_capacity(256 << 10, draft.as_file());
    out.write_all(header).and_then(|()| write_rest(&mut out)).and_then(|()| out.flush())?;
    drop(out);
    draft.persist(path(directory, name))?;
    evict(directory, LARGEST)
}

/// Removes files, and drafts that were left behind, until the rest take at most `room` bytes.
fn evict(directory: &Path, mut room: u64) -> io::Result<()> {
    let files = fs::read_dir(directory)?.flatten().filter(is_ours);
    let mut files: Vec<_> = files.filter_map(|file| Some((file.metadata().ok()?, file.path()))).collect();
    files.sort_by_key(|(metadata, _)| std::cmp::Reverse(metadata.modified().ok()));
    for (metadata, path) in files {
        // However small they are, there are never so many that listing them is slow.
        let left = room.checked_sub(metadata.len().max(LARGEST / 256));
        room = left.unwrap_or(0);
        if left.is_none() {
            fs::remove_file(path).or_else(unless_gone)?;
        }
    }
    Ok(())
}

/// A program that was granted the folder may have made it a link to one that holds other files.
fn is_ours(file: &DirEntry) -> bool {
    let name = file.file_name();
    let starts_with_hash =
        name.as_encoded_bytes().get(..2 * blake3::OUT_LEN).is_some_and(|start| blake3::Hash::from_hex(start).is_ok());
    starts_with_hash && Path::new(&name).extension().is_some_and(|extension| extension == EXTENSION)
}

/// Removes every entry, and nothing else.
pub(crate) fn clear(directory: &Path) -> io::Result<()> {
    evict(directory, 0).or_else(unless_gone)
}

fn unless_gone(error: io::Error) -> io::Result<()> {
    if error.kind() == io::ErrorKind::NotFound { Ok(()) } else { Err(error) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_entries_that_were_used_last_stay() {
        let folder = tempfile::tempdir().unwrap();
        let [new, old, older] = ['1', '2', '3'].map(|digit| format!("{}.0.native", digit.to_string().repeat(64)));
        for (age, name) in (1..).zip([&new, &old, &older, "notes.native"]) {
            let file = File::create(folder.path().join(name)).unwrap();
            file.set_len(LARGEST / 2).unwrap();
            file.set_modified(SystemTime::now() - std::time::Duration::from_secs(60 * age)).unwrap();
        }
        evict(folder.path(), LARGEST).unwrap();
        let mut left: Vec<_> = fs::read_dir(&folder).unwrap().map(|file| file.unwrap().file_name()).collect();
        left.sort();
        assert_eq!(left, [&new, &old, "notes.native"]);
    }
}
