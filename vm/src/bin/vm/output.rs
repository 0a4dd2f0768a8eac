//! The files that a command is asked to write.
//!
//! An output is checked before the work starts, so that a wrong path does not come to light only after a long run. It
//! is written when its contents are complete, and until then whatever was there stays as it is.

use std::fmt::Display;
use std::fs::{File, Metadata};
use std::io::{self, ErrorKind, Write};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, fchown};
use std::path::{Path, PathBuf};

use clap::builder::{PathBufValueParser, TypedValueParser};
use tempfile::NamedTempFile;

use crate::failure::Failure;

/// What tells a file from all others, whatever path leads to it.
#[derive(PartialEq)]
enum Identity {
    Existing {
        device: u64,
        inode: u64,
    },
    /// A file that is yet to be made, by its path without links.
    Absent(PathBuf),
}

impl Identity {
    fn of(metadata: &Metadata) -> Self {
        Self::Existing { device: metadata.dev(), inode: metadata.ino() }
    }
}

/// Hands out a command's outputs, and sees to it that none is one of its inputs or another output.
pub struct Outputs<'a> {
    /// `None` is standard input.
    inputs: Vec<Option<&'a Path>>,
    taken: Vec<(Identity, &'a Path)>,
}

impl<'a> Outputs<'a> {
    /// For a command that reads these files, of which `None` is standard input.
    pub fn beside(inputs: impl IntoIterator<Item = Option<&'a Path>>) -> Self {
        Self { inputs: inputs.into_iter().collect(), taken: Vec::new() }
    }

    /// Adds an input.
    pub fn spare(&mut self, input: &'a Path) {
        self.inputs.push(Some(input));
    }

    pub fn optional(&mut self, path: &'a Option<PathBuf>) -> Result<Option<Output<'a>>, Failure> {
        path.as_deref().map(|path| self.prepare(path)).transpose()
    }

    pub fn prepare(&mut self, path: &'a Path) -> Result<Output<'a>, Failure> {
        let cannot = |error| cannot_write(path, error);
        let existing = match path.metadata() {
            Err(error) if error.kind() == ErrorKind::NotFound => None,
            metadata => Some(metadata.map_err(cannot)?),
        };
        let open = || File::options().write(true).open(path).map_err(cannot);
        let Some(existing) = existing else {
            let resolved =
                resolve(path).and_then(|resolved| resolved.ok_or(ErrorKind::NotFound.into())).map_err(cannot)?;
            self.take(Identity::Absent(resolved.clone()), path)?;
            // Only to see that it can be made. None is kept, so none is left behind if the process is killed.
            temporary_beside(&resolved, PRIVATE).and_then(NamedTempFile::close).map_err(cannot)?;
            return Ok(Output { path, target: Target::replacing(resolved, None).map_err(cannot)? });
        };

        if existing.is_file() {
            self.refuse_input(&Identity::of(&existing), path)?;
        }
        let target = if let Some(stream) = standard_stream(&existing) {
            Target::Stream(stream)
        } else if !existing.is_file() {
            Target::Stream(open()?)
        } else {
            self.take(Identity::of(&existing), path)?;
            let file = open()?;
            // An empty file has nothing to lose, and whoever made it, as with `mkstemp`, may still have it open.
            match resolve(path).map_err(cannot)?.filter(|_| existing.len() > 0) {
                Some(resolved) => Target::replacing(resolved, Some(file)).map_err(cannot)?,
                None => Target::InPlace(file),
            }
        };
        Ok(Output { path, target })
    }

    fn refuse_input(&self, identity: &Identity, path: &Path) -> Result<(), Failure> {
        for input in &self.inputs {
            let metadata = input.map_or_else(|| duplicate(io::stdin().as_fd())?.metadata(), Path::metadata);
            if metadata.is_ok_and(|metadata| Identity::of(&metadata) == *identity) {
                let (path, input) = (path.display(), input.unwrap_or("standard input".as_ref()).display());
                return Err(Failure::usage(format!("writing {path} would overwrite {input}: give another name")));
            }
        }
        Ok(())
    }

    fn take(&mut self, identity: Identity, path: &'a Path) -> Result<(), Failure> {
        if let Some((_, other)) = self.taken.iter().find(|(taken, _)| *taken == identity) {
            let (path, other) = (path.display(), other.display());
            return Err(Failure::usage(format!(
                "writing {path} would overwrite the output {other}: give another name"
            )));
        }
        self.taken.push((identity, path));
        Ok(())
    }
}

pub struct Output<'a> {
    path: &'a Path,
    target: Target,
}

enum Target {
    /// A device, a pipe, or whatever standard output or standard error leads to: it is written from where it stands.
    Stream(File),
    /// A file whose name cannot or need not be given to a new one.
    InPlace(File),
    /// A name that a finished temporary file is renamed to.
    Replaced {
        path: PathBuf,
        /// The program may have been granted a folder on the way, and have put a link in its place since.
        folder: Identity,
        /// The file that has the name now, open for writing.
        old: Option<File>,
    },
}

impl Target {
    fn replacing(path: PathBuf, old: Option<File>) -> io::Result<Self> {
        Ok(Self::Replaced { folder: Identity::of(&folder_of(&path).metadata()?), path, old })
    }

    fn write(self, contents: &[u8]) -> io::Result<()> {
        match self {
            Self::Stream(mut stream) => stream.write_all(contents),
            Self::InPlace(mut file) => {
                file.set_len(0)?;
                file.write_all(contents).inspect_err(|_| _ = file.set_len(0))
            }
            Self::Replaced { path, folder, old } => {
                if Identity::of(&folder_of(&path).metadata()?) != folder {
                    return Err(io::Error::other("its folder was replaced meanwhile"));
                }
                match (replace(&path, old.as_ref(), contents), old) {
                    // Its folder is not ours to change, or the file is mounted there, as in a container.
                    (Err(error), Some(old)) if FOLDER_REFUSES.contains(&error.kind()) => {
                        Self::InPlace(old).write(contents)
                    }
                    (outcome, _) => outcome,
                }
            }
        }
    }
}

const FOLDER_REFUSES: [ErrorKind; 3] =
    [ErrorKind::PermissionDenied, ErrorKind::ReadOnlyFilesystem, ErrorKind::ResourceBusy];

fn replace(path: &Path, old: Option<&File>, contents: &[u8]) -> io::Result<()> {
    let temporary = temporary_beside(path, if old.is_some() { PRIVATE } else { AS_UMASK_ALLOWS })?;
    temporary.as_file().write_all(contents)?;
    if let Some(old) = old.map(File::metadata).transpose()? {
        // Only root may give a file away. Anyone else keeps it, with the old group if they belong to that.
        let _ = fchown(&temporary, None, Some(old.gid()));
        let _ = fchown(&temporary, Some(old.uid()), None);
        temporary.as_file().set_permissions(old.permissions())?;
    }
    temporary.persist(path).map(drop).map_err(|failed| failed.error)
}

impl Output<'_> {
    /// Whether writing it does away with earlier contents.
    pub fn would_overwrite(&self) -> bool {
        match &self.target {
            Target::Stream(_) => false,
            Target::InPlace(file) => file.metadata().is_ok_and(|metadata| metadata.len() > 0),
            Target::Replaced { old, .. } => old.is_some(),
        }
    }

    pub fn write(self, contents: &[u8]) -> Result<(), Failure> {
        self.target.write(contents).map_err(|error| cannot_write(self.path, error))
    }

    /// Ends the text with a line feed.
    pub fn write_text(self, text: impl Display) -> Result<(), Failure> {
        self.write(format!("{text}\n").as_bytes())
    }
}

const PRIVATE: u32 = 0o600;
const AS_UMASK_ALLOWS: u32 = 0o666;

fn temporary_beside(path: &Path, mode: u32) -> io::Result<NamedTempFile> {
    let create = |path: &Path| File::options().write(true).create_new(true).mode(mode).open(path);
    // Opening it ourselves keeps the temporary name out of the error.
    tempfile::Builder::new().make_in(folder_of(path), create)
}

fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(".".as_ref())
}

/// The path without links, of which the last may dangle. `None` for a path such as `/dev/fd/3`, which names a file that
/// is open and not a place in a folder.
fn resolve(path: &Path) -> io::Result<Option<PathBuf>> {
    /// As many as Linux follows in one path.
    const MOST_LINKS: usize = 40;
    let mut path = path.to_owned();
    for _ in 0..=MOST_LINKS {
        // `file_name` passes over a final `/` or `/.`, after which the path can only name a folder.
        let is_last = |name: &&std::ffi::OsStr| path.as_os_str().as_encoded_bytes().ends_with(name.as_encoded_bytes());
        let name = path.file_name().filter(is_last).ok_or(rustix::io::Errno::ISDIR)?;
        let folder = folder_of(&path).canonicalize()?;
        if folder.starts_with("/proc") || folder == Path::new("/dev/fd") {
            return Ok(None);
        }
        let resolved = folder.join(name);
        let Ok(target) = resolved.read_link() else { return Ok(Some(resolved)) };
        path = folder.join(target);
    }
    Err(rustix::io::Errno::LOOP.into())
}

/// Standard output or standard error, if it leads to this file. What the program wrote there must stay.
fn standard_stream(file: &Metadata) -> Option<File> {
    let streams = [duplicate(io::stdout().as_fd()), duplicate(io::stderr().as_fd())];
    streams
        .into_iter()
        .flatten()
        .find(|stream| stream.metadata().is_ok_and(|it| Identity::of(&it) == Identity::of(file)))
}

fn duplicate(stream: BorrowedFd<'_>) -> io::Result<File> {
    stream.try_clone_to_owned().map(File::from)
}

pub fn cannot_write(path: &Path, error: io::Error) -> Failure {
    Failure::input(format!("cannot write {}: {error}", path.display()))
}

/// Reads the path of an output. Someone who takes its option for a switch would otherwise overwrite their program.
pub fn path() -> impl TypedValueParser<Value = PathBuf> {
    PathBufValueParser::new().try_map(|path: PathBuf| match path.extension() {
        Some(extension) if ["wasm", "wat", "wast", "bx"].iter().any(|known| extension.eq_ignore_ascii_case(known)) => {
            Err("this names the file to write, not the program")
        }
        _ => Ok(path),
    })
}
