//! The container, which `docs/images.md` lays out: a header, and then [`Section`]s, with a checksum in the header for each
//! piece of each. The header and the first two sections are the same for every build that writes this [`VERSION`].

use std::fs::File;
use std::io::{self, Write};
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;
use std::time::SystemTime;

use serde::de::DeserializeOwned;

use super::Target;
use crate::code::{StoredProfile, encode};
use crate::module::{
    COMPONENT_IMAGE_MAGIC, Checksum, IMAGE_MAGIC, PIECE, Source, check_pieces, checksums_of, damaged, pieces_of,
};
use crate::sys::{self, FileContents};
use crate::{Error, InvalidModule, Result};

const VERSION: u32 = 1;

/// The magic, the version, the length of the whole header, and the checksum of the rest of it.
const PREFIX: usize = IMAGE_MAGIC.len() + 2 * size_of::<u32>() + size_of::<Checksum>();

/// A smaller file is read whole, which is about as fast as reading its parts, and keeps no descriptor open.
const WORTH_KEEPING_OPEN: u64 = 256 << 10;

/// What a pipe or a device is read up to, since it may have no end.
const LARGEST_STREAM: u64 = 1 << 32;

/// In the order in which they lie. Only the build that wrote an image reads more than the first two.
#[derive(Clone, Copy)]
pub(crate) enum Section {
    /// The module in the binary format. In the cache it is empty.
    Module,
    /// A [`StoredProfile`].
    Profile,
    /// Where the module's bodies are; in the cache, which of them the code was compiled from.
    Bodies,
    /// The linked block, and its [`LinkedTables`](crate::code::LinkedTables).
    Block,
    BlockIndex,
    BlockTables,
    BlockCallers,
    /// A directory of the next section, which has a list of [`Record`](super::Record)s for each other function.
    RecordIndex,
    Records,
}

const SECTIONS: usize = Section::Records as usize + 1;

/// The header of an image of either kind, which has these fields.
pub(crate) fn header(magic: &[u8; 8], fields: &[u8]) -> Vec<u8> {
    let (version, length) = (VERSION.to_le_bytes(), ((PREFIX + fields.len()) as u32).to_le_bytes());
    [&magic[..], &version, &length, blake3::hash(fields).as_bytes(), fields].concat()
}

/// The reverse.
pub(crate) fn checked_fields(header: &[u8]) -> Result<&[u8]> {
    let parts =
        header.split_at_checked(PREFIX).filter(|(prefix, fields)| prefix.ends_with(blake3::hash(fields).as_bytes()));
    parts.map(|(_, fields)| fields).ok_or_else(|| damaged("its header is wrong"))
}

/// An image that is being put together.
pub(crate) struct Draft<'m> {
    target: Target,
    module: &'m [u8],
    sections: [Vec<u8>; SECTIONS],
}

impl<'m> Draft<'m> {
    /// An image with no target can have no code.
    pub fn new(target: Option<Target>, module: &'m [u8]) -> Self {
        Self { target: target.unwrap_or_default(), module, sections: Default::default() }
    }

    /// The bytes of any section but the module.
    pub fn section(&mut self, section: Section) -> &mut Vec<u8> {
        &mut self.sections[section as usize]
    }

    fn sections(&self) -> impl Iterator<Item = &[u8]> {
        [self.module].into_iter().chain(self.sections[1..].iter().map(Vec::as_slice))
    }

    /// The size of all that follows the header.
    pub fn sections_len(&self) -> usize {
        self.sections().map(<[u8]>::len).sum()
    }

    pub fn header(&self) -> Vec<u8> {
        let lengths: Vec<u64> = self.sections().map(|section| section.len() as u64).collect();
        let mut rest = encode(&(&self.target, lengths));
        self.sections().flat_map(checksums_of).for_each(|checksum| rest.extend_from_slice(&checksum));
        header(IMAGE_MAGIC, &rest)
    }

    pub fn write_sections(&self, out: &mut dyn Write) -> io::Result<()> {
        self.sections().try_for_each(|section| out.write_all(section))
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        let mut bytes = self.header();
        bytes.reserve_exact(self.sections_len());
        self.sections().for_each(|section| bytes.extend_from_slice(section));
        bytes
    }
}

/// An image whose header is checked. The rest is checked as it is read.
pub(crate) struct Image {
    pub target: Target,
    /// The bytes of each section, and the position of its first checksum.
    sections: Vec<(Range<u64>, usize)>,
    checksums: Vec<Checksum>,
    storage: Storage,
}

enum Storage {
    Memory(Arc<FileContents>),
    /// With its length and the time of its last change, when it was opened.
    File(File, Stamp),
}

type Stamp = (u64, Option<SystemTime>);

fn stamp(file: &File) -> io::Result<Stamp> {
    file.metadata().map(|metadata| (metadata.len(), metadata.modified().ok()))
}

impl Image {
    pub fn from_contents(contents: FileContents) -> Result<Self> {
        let whole = 0..contents.len();
        Self::within(Arc::new(contents), whole)
    }

    /// One that takes up a range of some bytes.
    pub fn within(contents: Arc<FileContents>, range: Range<usize>) -> Result<Self> {
        let bytes = &contents[range.clone()];
        let header = &bytes[..header_length(IMAGE_MAGIC, bytes, bytes.len() as u64)?];
        Self::new(header, range.start as u64..range.end as u64, Storage::Memory(contents.clone()))
    }

    pub fn open(path: &Path) -> Result<Self> {
        let file = File::open(path)?;
        let metadata = file.metadata()?;
        if !metadata.is_file() || metadata.len() < WORTH_KEEPING_OPEN {
            return Self::from_contents(FileContents::of(&file, LARGEST_STREAM)?);
        }
        let length = header_length(IMAGE_MAGIC, &sys::read_range(&file, 0, PREFIX)?, metadata.len())?;
        Self::with_header(&sys::read_range(&file, 0, length)?, file)
    }

    /// A file that starts with `header`, which is not read from it again.
    pub fn with_header(header: &[u8], file: File) -> Result<Self> {
        let stamp = stamp(&file)?;
        Self::new(header, 0..stamp.0, Storage::File(file, stamp))
    }

    fn new(header: &[u8], Range { start, end: size }: Range<u64>, storage: Storage) -> Result<Self> {
        let (wrong, rest) = (|| damaged("its header is wrong"), checked_fields(header)?);
        let ((target, lengths), checksums) = postcard::take_from_bytes::<(_, Vec<u64>)>(rest).map_err(|_| wrong())?;
        let (mut sections, mut end, mut pieces) = (Vec::new(), start + header.len() as u64, 0);
        for length in lengths {
            let start = end;
            end = start.checked_add(length).filter(|&end| end <= size).ok_or_else(|| damaged("it is cut short"))?;
            sections.push((start..end, pieces));
            pieces += usize::try_from(length)?.div_ceil(PIECE);
        }
        if end < size {
            return Err(damaged("something follows its end"));
        }
        if checksums.len() != pieces * size_of::<Checksum>() || sections.len() <= Section::Profile as usize {
            return Err(wrong());
        }
        Ok(Self { target, sections, checksums: checksums.as_chunks().0.into(), storage })
    }

    /// The module's bytes, which never change from now on. They are not checked yet.
    pub fn module(&self) -> Result<Source> {
        let (Range { start, end }, _) = self.sections[Section::Module as usize];
        if start == end {
            return Err(InvalidModule("the image holds no module: it may be an entry of the cache".into()).into());
        }
        let contents = match &self.storage {
            Storage::Memory(contents) => contents.clone(),
            Storage::File(file, _) => Arc::new(FileContents::of(file, end)?),
        };
        if (contents.len() as u64) < end {
            return Err(damaged("it is cut short"));
        }
        let checksums = &self.checksums[..self.len(Section::Module).div_ceil(PIECE)];
        Ok(Source::in_image(contents, start as usize..end as usize, checksums))
    }

    pub fn profile(&self) -> Result<StoredProfile> {
        StoredProfile::decode(&self.read_all(Section::Profile)?).ok_or_else(|| damaged("its profile is wrong"))
    }

    /// The size of the whole image.
    pub fn size(&self) -> usize {
        self.sections.last().map_or(0, |(bytes, _)| bytes.end as usize)
    }

    pub fn len(&self, section: Section) -> usize {
        self.sections.get(section as usize).map_or(0, |(bytes, _)| (bytes.end - bytes.start) as usize)
    }

    /// The value that a section holds.
    pub fn decode<T: DeserializeOwned>(&self, section: Section) -> Result<T> {
        postcard::from_bytes(&self.read_all(section)?).map_err(damaged)
    }

    pub fn read_all(&self, section: Section) -> Result<Vec<u8>> {
        self.read(section, 0..self.len(section))
    }

    /// Some bytes of a section, once the pieces that hold them are checked.
    pub fn read(&self, section: Section, range: Range<usize>) -> Result<Vec<u8>> {
        let found = self.sections.get(section as usize).filter(|_| range.end <= self.len(section));
        let (whole, first_checksum) = found.ok_or_else(|| damaged("a section is missing"))?;
        let pieces = pieces_of(&range);
        let (start, end) = (pieces.start * PIECE, self.len(section).min(pieces.end * PIECE));
        let offset = whole.start + start as u64;
        let mut bytes = match &self.storage {
            Storage::Memory(contents) => contents[offset as usize..][..end - start].to_vec(),
            Storage::File(file, _) => sys::read_range(file, offset, end - start)?,
        };
        check_pieces(&bytes, &self.checksums[first_checksum + pieces.start..], offset)?;
        bytes.truncate(range.end - start);
        bytes.drain(..range.start - start);
        Ok(bytes)
    }

    /// Whether its file was written to since it was opened.
    pub fn was_rewritten(&self) -> bool {
        matches!(&self.storage, Storage::File(file, then) if stamp(file).is_ok_and(|now| now != *then))
    }
}

/// The length of the header of an image that starts with these bytes, and has `size` in all.
pub(crate) fn header_length(magic: &[u8; 8], start: &[u8], size: u64) -> Result<usize> {
    let Some(rest) = start.strip_prefix(magic) else {
        if start.starts_with(IMAGE_MAGIC) || start.starts_with(COMPONENT_IMAGE_MAGIC) {
            return Err(invalid(
                "this image is of the other kind: `Module` loads a module's, and `Component` a component's",
            ));
        }
        return Err(invalid(
            "this is not an image: it does not start as those of `vm compile` and `Module::serialize` do",
        ));
    };
    let &[version, length, ..] = rest.as_chunks().0 else { return Err(damaged("it is cut short")) };
    match [version, length].map(u32::from_le_bytes) {
        [VERSION, length] if u64::from(length) <= size => Ok(length as usize),
        [VERSION, _] => Err(damaged("it is cut short")),
        [other, _] => Err(invalid(format!(
            "the image has format {other}, and this release reads format {VERSION}: it is from a later release, or damaged"
        ))),
    }
}

fn invalid(message: impl Into<String>) -> Error {
    InvalidModule(message.into()).into()
}
