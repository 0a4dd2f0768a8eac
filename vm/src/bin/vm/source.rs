//! The source of a function, as far as its module names it and it can be found.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use patchpoint::inspect::{Heat, Line, Listing, Origin};

use crate::input_file::InputFile;

/// A module may name any file, and a page may be passed on. So only these are read, and only below the current folder or the module's.
const EXTENSIONS: [&str; 17] =
    ["bx", "c", "h", "inc", "cc", "cpp", "cxx", "hh", "hpp", "rs", "zig", "go", "swift", "ts", "kt", "d", "odin"];

const LARGEST_FILE: u64 = 64 << 20;

/// So many lines with no code, between two that have some, are shown with them.
const WIDEST_GAP: u32 = 6;

/// Reads each file once.
pub struct Sources {
    own: Option<PathBuf>,
    folders: Vec<PathBuf>,
    files: BTreeMap<Arc<str>, Option<Vec<String>>>,
}

pub struct SourceLine {
    pub origin: Origin,
    /// `None` if its file was not read.
    pub text: Option<String>,
}

impl Sources {
    pub fn new(file: &InputFile) -> Self {
        let own = file.path().and_then(|path| path.canonicalize().ok());
        let folders = [Path::new(".").canonicalize().ok(), own.as_ref().and_then(|own| Some(own.parent()?.into()))];
        Self { folders: folders.into_iter().flatten().collect(), own, files: BTreeMap::new() }
    }

    pub fn text(&mut self, origin: &Origin) -> Option<String> {
        let Origin::Line(file, number) = origin else { return None };
        if !self.files.contains_key(file) {
            self.files.insert(file.clone(), self.read(file));
        }
        self.files[file].as_ref()?.get(number.checked_sub(1)? as usize).cloned()
    }

    /// The lines that some code came from, with those between them. The file that the code starts in comes first.
    pub fn lines<'l>(&mut self, code: impl IntoIterator<Item = &'l Listing>) -> Vec<SourceLine> {
        let origins = code.into_iter().flat_map(|listing| &listing.lines).filter_map(|line| line.origin.as_ref());
        let mut files = Vec::<(&Arc<str>, BTreeSet<u32>)>::new();
        for origin in origins {
            let Origin::Line(file, number) = origin else { continue };
            match files.iter_mut().find(|(own, _)| *own == file) {
                Some((_, numbers)) => _ = numbers.insert(*number),
                None => files.push((file, [*number].into())),
            }
        }
        let mut lines = Vec::new();
        for (file, numbers) in files {
            let mut last = None;
            for &number in &numbers {
                // The line that opens a body has no code.
                let before = self.text(&Origin::Line(file.clone(), number.saturating_sub(1)));
                let start = number - u32::from(before.is_some_and(|text| text.ends_with('{')));
                let is_near = |last: &u32| number - last <= WIDEST_GAP + 1;
                for own in last.replace(number).filter(is_near).map_or(start, |last| last + 1)..=number {
                    let origin = Origin::Line(file.clone(), own);
                    let text = self.text(&origin);
                    lines.extend((text.is_some() || own == number).then_some(SourceLine { origin, text }));
                }
            }
        }
        lines
    }

    fn read(&self, name: &str) -> Option<Vec<String>> {
        let may_read = |path: &PathBuf| {
            let is_source = path.extension().is_some_and(|own| EXTENSIONS.iter().any(|extension| own == *extension));
            let is_near = self.folders.iter().any(|folder| path.starts_with(folder));
            (self.own.as_ref() == Some(path) || is_source && is_near)
                && path.metadata().is_ok_and(|file| file.is_file() && file.len() <= LARGEST_FILE)
        };
        let path = self.folders.iter().filter_map(|folder| folder.join(name).canonicalize().ok()).find(may_read)?;
        let bytes = std::fs::read(path).ok()?;
        let text = patchpoint::text::decode(&bytes).replace("\r\n", "\n");
        Some(text.split(['\n', '\r']).map(|line| line.trim_end().replace('\t', "    ")).collect())
    }
}

impl SourceLine {
    /// Whether it is the very next line of the same file.
    pub fn follows(&self, last: &Self) -> bool {
        matches!((&last.origin, &self.origin), (Origin::Line(a, before), Origin::Line(b, own)) if a == b && own - before == 1)
    }

    pub fn file_and_number(&self) -> (&str, u32) {
        if let Origin::Line(file, number) = &self.origin { (file, *number) } else { ("", 0) }
    }
}

/// How often a line ran, or 0 if that was not counted.
pub fn count(line: &Line) -> u64 {
    if let Some(Heat::Count(count)) = line.heat { count } else { 0 }
}

/// The instructions of some code, by what they came from. One that does not say goes with the one before it.
pub fn by_origin(code: &Listing) -> BTreeMap<Option<&Origin>, Vec<&Line>> {
    let (mut groups, mut last) = (BTreeMap::<_, Vec<_>>::new(), None);
    for line in code.instructions() {
        last = line.origin.as_ref().or(last);
        groups.entry(last).or_default().push(line);
    }
    groups
}

/// How many instructions ran.
pub fn executed<'l>(lines: impl IntoIterator<Item = &'l &'l Line>) -> u64 {
    lines.into_iter().map(|line| count(line)).sum()
}
