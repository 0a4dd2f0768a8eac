//! Every path call treats the end of a path as Linux does: slashes, dots, and links of each kind.
//!
//! Each operation is made through WASI in one tree and directly in its twin, and must give the same error number and
//! leave the same tree.

use std::fs;
use std::os::fd::OwnedFd;
use std::os::unix::fs::{MetadataExt, symlink};
use std::path::{Path, PathBuf};

use rustix::fs::{AtFlags, Mode, OFlags, Timespec, Timestamps};
use rustix::io::Errno as Linux;

use crate::guest::*;

const NAMES: [&str; 11] =
    ["file", "empty", "full", "absent", "to-file", "to-empty", "to-absent", "to-itself", "to-slash", "to-link", "."];
const ENDINGS: [&str; 7] = ["", "/", "//", "/.", "/./", "/..", "/../"];

/// The time that `path_filestat_set_times` gives, in seconds.
const LONG_AGO: i64 = 7;

/// They are one level down, so that `..` stays inside the grant.
fn paths() -> impl Iterator<Item = String> {
    NAMES.iter().flat_map(|name| ENDINGS.map(|ending| format!("top/{name}{ending}")))
}

fn plant(root: &Path) {
    root.read_dir().unwrap().for_each(|entry| fs::remove_dir_all(entry.unwrap().path()).unwrap());
    let top = root.join("top");
    ["empty", "full", "other-empty"].iter().for_each(|name| fs::create_dir_all(top.join(name)).unwrap());
    ["file", "other-file", "full/inner"].iter().for_each(|name| fs::write(top.join(name), name).unwrap());
    let links = [("file", "file"), ("empty", "empty"), ("absent", "absent"), ("to-itself", "itself")];
    for (target, name) in links.into_iter().chain([("file/", "slash"), ("../top/to-empty", "link")]) {
        symlink(target, top.join(format!("to-{name}"))).unwrap();
    }
}

/// A line for each thing in a tree.
fn describe(root: &Path, path: &Path) -> Vec<String> {
    let full = root.join(path);
    let metadata = full.symlink_metadata().unwrap();
    let contents = if metadata.is_file() { fs::read_to_string(&full).ok() } else { None };
    let facts = (metadata.nlink(), metadata.mtime() == LONG_AGO, contents, full.read_link().ok());
    let mut lines = vec![format!("{path:?} {facts:?}")];
    if metadata.is_dir() {
        lines.extend(full.read_dir().unwrap().flat_map(|entry| describe(root, &path.join(entry.unwrap().file_name()))));
    }
    lines.sort();
    lines
}

struct Twins {
    guest: Guest,
    twin: PathBuf,
    twin_fd: OwnedFd,
    untouched: Vec<String>,
    differences: Vec<String>,
}

impl Twins {
    fn new() -> Self {
        let guest = Guest::new();
        let twin = guest.host_path("../twin");
        fs::create_dir(&twin).unwrap();
        [&guest.host_path(""), &twin].into_iter().for_each(|root| plant(root));
        let (twin_fd, untouched) = (fs::File::open(&twin).unwrap().into(), describe(&twin, Path::new("")));
        Self { guest, twin, twin_fd, untouched, differences: Vec::new() }
    }

    fn compare<T: PartialEq + std::fmt::Debug>(
        &mut self,
        what: String,
        through_wasi: impl FnOnce(&mut Guest) -> Result<T, Errno>,
        directly: impl FnOnce(&OwnedFd) -> Result<T, Linux>,
    ) {
        let ours = through_wasi(&mut self.guest);
        let linux = directly(&self.twin_fd).map_err(|error| match error {
            Linux::BUSY => BUSY,
            Linux::EXIST => EXIST,
            Linux::INVAL => INVAL,
            Linux::ISDIR => ISDIR,
            Linux::LOOP => LOOP,
            Linux::NOENT => NOENT,
            Linux::NOTDIR => NOTDIR,
            Linux::NOTEMPTY => NOTEMPTY,
            Linux::PERM => PERM,
            other => panic!("{what}: {other}"),
        });
        let roots = [self.guest.host_path(""), self.twin.clone()];
        let trees = roots.each_ref().map(|root| describe(root, Path::new("")));
        if ours != linux || trees[0] != trees[1] {
            self.differences.push(format!("{what}: {ours:?}, not {linux:?}; same tree: {}", trees[0] == trees[1]));
        }
        if trees.iter().any(|tree| *tree != self.untouched) {
            for root in &roots {
                plant(root);
                // `top/..` may have been given the old time.
                fs::File::open(root).unwrap().set_modified(std::time::SystemTime::now()).unwrap();
            }
        }
    }

    #[track_caller]
    fn assert_alike(self) {
        assert!(self.differences.is_empty(), "{}", self.differences.join("\n"));
    }
}

#[test]
fn making_and_removing_a_name() {
    let mut twins = Twins::new();
    for path in paths() {
        let path = path.as_str();
        let call = |name| move |guest: &mut Guest| guest.call(name, &[&ROOT, &path]);
        let mode = Mode::RWXU;
        twins.compare(format!("mkdir {path}"), call("path_create_directory"), |fd| rustix::fs::mkdirat(fd, path, mode));
        for (name, flags) in [("path_remove_directory", AtFlags::REMOVEDIR), ("path_unlink_file", AtFlags::empty())] {
            twins.compare(format!("{name} {path}"), call(name), |fd| rustix::fs::unlinkat(fd, path, flags));
        }
        twins.compare(
            format!("symlink {path}"),
            |guest| guest.call("path_symlink", &[&"target/", &ROOT, &path]),
            |fd| rustix::fs::symlinkat("target/", fd, path),
        );
    }
    twins.assert_alike();
}

#[test]
fn looking_at_a_file_and_setting_its_times() {
    let mut twins = Twins::new();
    for path in paths() {
        let path = path.as_str();
        twins.compare(
            format!("readlink {path}"),
            |guest| {
                guest.call("path_readlink", &[&ROOT, &path, &8u32, &100u32, &OUT])?;
                Ok(guest.text(8, guest.u32_at(OUT)))
            },
            |fd| Ok(rustix::fs::readlinkat(fd, path, Vec::new())?.into_string().unwrap()),
        );
        for (lookup, flags) in [(FOLLOW, AtFlags::empty()), (NO_FOLLOW, AtFlags::SYMLINK_NOFOLLOW)] {
            twins.compare(
                format!("stat {path} {flags:?}"),
                |guest| {
                    guest.call("path_filestat_get", &[&ROOT, &lookup, &path, &OUT])?;
                    Ok([24, 32].map(|field| guest.u64_at(OUT + field)))
                },
                |fd| rustix::fs::statat(fd, path, flags).map(|stat| [stat.st_nlink as _, stat.st_size as u64]),
            );
            let (time, nanoseconds) = (Timespec { tv_sec: LONG_AGO, tv_nsec: 0 }, LONG_AGO as u64 * 1_000_000_000);
            twins.compare(
                format!("utimens {path} {flags:?}"),
                |guest| {
                    guest.call("path_filestat_set_times", &[&ROOT, &lookup, &path, &nanoseconds, &nanoseconds, &5u32])
                },
                |fd| rustix::fs::utimensat(fd, path, &Timestamps { last_access: time, last_modification: time }, flags),
            );
        }
    }
    twins.assert_alike();
}

#[test]
fn opening() {
    let ways = [
        (0, READ, OFlags::RDONLY),
        (DIRECTORY, READ, OFlags::DIRECTORY),
        (TRUNCATE, WRITE, OFlags::WRONLY | OFlags::TRUNC),
        (CREATE, WRITE, OFlags::WRONLY | OFlags::CREATE),
        (CREATE | EXCLUSIVE, WRITE, OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL),
    ];
    let mut twins = Twins::new();
    for path in paths() {
        for (how, rights, flags) in ways {
            for (lookup, flags) in [(FOLLOW, flags), (NO_FOLLOW, flags | OFlags::NOFOLLOW)] {
                twins.compare(
                    format!("open {path} {flags:?}"),
                    |guest| {
                        guest.open_at(ROOT, lookup, &path, how, rights, 0).and_then(|fd| guest.call("fd_close", &[&fd]))
                    },
                    |fd| rustix::fs::openat(fd, &path, flags, Mode::RWXU).map(drop),
                );
            }
        }
    }
    twins.assert_alike();
}

#[test]
fn renaming_and_linking() {
    let mut twins = Twins::new();
    for path in paths() {
        for other in ["top/other-file", "top/other-file/", "top/other-empty", "top/other-empty/", "top/new", "top/new/"]
        {
            for (old, new) in [(path.as_str(), other), (other, path.as_str())] {
                twins.compare(
                    format!("rename {old} {new}"),
                    |guest| guest.call("path_rename", &[&ROOT, &old, &ROOT, &new]),
                    |fd| rustix::fs::renameat(fd, old, fd, new),
                );
                for (lookup, flags) in [(FOLLOW, AtFlags::SYMLINK_FOLLOW), (NO_FOLLOW, AtFlags::empty())] {
                    twins.compare(
                        format!("link {old} {new} {flags:?}"),
                        |guest| guest.call("path_link", &[&ROOT, &lookup, &old, &ROOT, &new]),
                        |fd| rustix::fs::linkat(fd, old, fd, new, flags),
                    );
                }
            }
        }
    }
    twins.assert_alike();
}
