//! What tells this build from every other: the note in which the linker hashed the file that holds this code.

use std::ffi::{c_int, c_void};
use std::slice;

const NT_GNU_BUILD_ID: u32 = 3;

/// `None` if the linker wrote no such note.
pub(crate) fn build_id() -> Option<&'static [u8]> {
    let mut found: Option<&'static [u8]> = None;
    // SAFETY: `visit` takes the pointer as what it is.
    unsafe { libc::dl_iterate_phdr(Some(visit), (&raw mut found).cast()) };
    found
}

unsafe extern "C" fn visit(object: *mut libc::dl_phdr_info, _: usize, found: *mut c_void) -> c_int {
    // SAFETY: the loader describes a file that it has mapped, and the one that holds this code stays while that runs.
    unsafe {
        let segments = slice::from_raw_parts((*object).dlpi_phdr, (*object).dlpi_phnum.into());
        let start = |segment: &libc::Elf64_Phdr| (*object).dlpi_addr.wrapping_add(segment.p_vaddr);
        let of_kind = |kind| segments.iter().filter(move |segment| segment.p_type == kind);
        let here = build_id as *const () as u64;
        if !of_kind(libc::PT_LOAD).any(|segment| here.wrapping_sub(start(segment)) < segment.p_memsz) {
            return 0;
        }
        let notes = |segment| slice::from_raw_parts(start(segment) as *const u8, segment.p_filesz as usize);
        found.cast::<Option<&[u8]>>().write(of_kind(libc::PT_NOTE).map(notes).find_map(find_in_notes));
    }
    1
}

/// Each note is the sizes of its name and its contents, its kind, and those two, padded to whole words.
fn find_in_notes(mut notes: &[u8]) -> Option<&[u8]> {
    loop {
        let (words, rest) = notes.split_first_chunk::<12>()?;
        let [name, size, kind] = std::array::from_fn(|index| u32::from_ne_bytes(words.as_chunks().0[index]));
        let (name, rest) = rest.split_at_checked((name as usize).next_multiple_of(4))?;
        if kind == NT_GNU_BUILD_ID && name == b"GNU\0" {
            return rest.get(..size as usize);
        }
        notes = rest.get((size as usize).next_multiple_of(4)..)?;
    }
}
