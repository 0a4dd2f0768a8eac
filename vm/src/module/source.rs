//! The bytes of a module, from a file or from text.

use std::fs::File;
use std::path::Path;

use super::features::check_size;
use crate::Result;
use crate::sys::FileContents;

/// The contents of a file, as they are now.
pub(crate) fn read_file(path: &Path) -> Result<FileContents> {
    let file = File::open(path)?;
    check_size(file.metadata()?.len())?;
    let contents = FileContents::of(&file, 1 << u32::BITS)?;
    check_size(contents.len() as u64).map(|()| contents)
}

/// The binary form of a module in either format. Text cannot start with a zero byte, and binary must.
pub(crate) fn into_binary(module: FileContents) -> Result<FileContents> {
    #[cfg(feature = "wat")]
    if module.first().is_some_and(|&byte| byte != 0) {
        return crate::text::assemble(&module).map(FileContents::Read);
    }
    Ok(module)
}
