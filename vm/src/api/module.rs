//! Modules.

use std::fmt;
use std::path::Path;
use std::sync::Arc;

use crate::module::{Decoded, Import, Item, Source, into_binary, read_file};
use crate::sys::{FileContents, Once};
use crate::tiering::Tiering;
use crate::{Engine, ExternType, FunctionStats, Result};

/// A module, with the code that has been compiled for it. Clones are cheap, and share that code among threads and stores.
#[derive(Clone)]
pub struct Module(Arc<Shared>);

struct Shared {
    engine: Engine,
    decoded: Arc<Decoded>,
    /// The code of the instances whose memory has no guard, which stay interpreted, and that of all the others.
    tierings: [Once<Arc<Tiering>>; 2],
}

impl Drop for Shared {
    /// A cache that cannot be written costs only speed.
    fn drop(&mut self) {
        if let Some(tiering) = self.tierings[1].get().filter(|_| self.engine.config().saves_to_cache) {
            let _ = tiering.save_to_cache();
        }
    }
}

impl Module {
    /// Loads a module in the binary format, or in the text format if the `wat` feature is on. It refuses an
    /// [image](Module::deserialize).
    pub fn new(engine: &Engine, bytes: impl AsRef<[u8]>) -> Result<Self> {
        Self::load(engine, into_binary(FileContents::Read(bytes.as_ref().to_vec()))?)
    }

    /// Loads a module in the binary format.
    pub fn from_binary(engine: &Engine, bytes: &[u8]) -> Result<Self> {
        Self::load(engine, FileContents::Read(bytes.to_vec()))
    }

    /// Loads a file, as [`Module::new`] does its bytes. What happens to the file afterwards does not affect it.
    pub fn from_file(engine: &Engine, path: impl AsRef<Path>) -> Result<Self> {
        Self::load(engine, into_binary(read_file(path.as_ref())?)?)
    }

    /// Checks all of a module in either format, whether or not validation is lazy.
    pub fn validate(engine: &Engine, bytes: &[u8]) -> Result<()> {
        Decoded::new(engine, into_binary(FileContents::Read(bytes.to_vec()))?, false).map(drop)
    }

    pub(crate) fn load(engine: &Engine, binary: impl Into<Source>) -> Result<Self> {
        let binary = binary.into();
        let _span = tracing::debug_span!("load", bytes = binary.len()).entered();
        let decoded = Arc::new(Decoded::new(engine, binary, engine.config().lazy_validation)?);
        Ok(Self(Arc::new(Shared { engine: engine.clone(), decoded, tierings: Default::default() })))
    }

    /// The module of this code, which is for instances whose memory is guarded.
    pub(super) fn with_tiering(engine: &Engine, tiering: Arc<Tiering>) -> Self {
        let shared =
            Shared { engine: engine.clone(), decoded: tiering.code.module.clone(), tierings: Default::default() };
        shared.tierings[1].get_or_init(|| tiering);
        Self(Arc::new(shared))
    }

    /// Its engine.
    pub fn engine(&self) -> &Engine {
        &self.0.engine
    }

    /// What it imports, in order.
    pub fn imports(&self) -> impl ExactSizeIterator<Item = ImportType<'_>> {
        self.decoded().imports.iter().map(|import| ImportType { module: self.decoded(), import })
    }

    /// What it exports, in order.
    pub fn exports(&self) -> impl ExactSizeIterator<Item = ExportType<'_>> {
        self.decoded().exports.iter().map(|(name, item)| ExportType { module: self.decoded(), name, item: *item })
    }

    /// The type of the export with this name.
    pub fn get_export(&self, name: &str) -> Option<ExternType> {
        Some(self.decoded().type_of(self.decoded().export(name)?))
    }

    /// Its name in its name section.
    pub fn name(&self) -> Option<&str> {
        self.decoded().own_name()
    }

    /// Whether it has a function that runs as part of making an instance.
    pub fn has_start_function(&self) -> bool {
        self.decoded().start.is_some()
    }

    /// What the tiers did with each function that has run, by index. Those that were loaded together from an image or the cache
    /// count as having run.
    pub fn stats(&self) -> Vec<FunctionStats> {
        let mut stats: Vec<_> = self
            .0
            .tierings
            .iter()
            .rev()
            .filter_map(Once::get)
            .flat_map(|tiering| super::stats::of(&tiering.code))
            .collect();
        stats.sort_by_key(|function| function.index);
        stats.dedup_by_key(|function| function.index);
        stats
    }

    /// Writes the code and the profile that it has by now to the [cache](crate::Config::cache_directory), and tells whether it
    /// did. It does not if little was compiled, compared with what writing the entry anew would take.
    pub fn save_to_cache(&self) -> Result<bool> {
        Ok(self.existing_tiering().map_or(Ok(false), |tiering| tiering.save_to_cache())?)
    }

    pub(crate) fn decoded(&self) -> &Decoded {
        &self.0.decoded
    }

    pub(super) fn shared_decoded(&self) -> &Arc<Decoded> {
        &self.0.decoded
    }

    /// The code of the instances whose memory is guarded, if it has any yet.
    pub(super) fn existing_tiering(&self) -> Option<&Arc<Tiering>> {
        self.0.tierings[1].get()
    }

    /// Its code, for an instance whose memory is guarded or is not.
    pub(crate) fn tiering(&self, guarded: bool) -> Arc<Tiering> {
        self.0.tierings[usize::from(guarded)]
            .get_or_init(|| Tiering::new(self.engine(), &self.0.decoded, guarded, None))
            .clone()
    }
}

#[cfg(feature = "inspect")]
impl Module {
    /// The same module with no code yet. `engine` must agree with its own on fuel and deadlines.
    pub(crate) fn in_engine(&self, engine: &Engine) -> Self {
        Self(Arc::new(Shared { engine: engine.clone(), decoded: self.0.decoded.clone(), tierings: Default::default() }))
    }

    /// The code that its instances ran.
    pub(crate) fn used_tiering(&self) -> Arc<Tiering> {
        self.tiering(self.is_guarded())
    }

    /// Gives a module that has no code yet the code of a rerun, for instances like those of the earlier run.
    pub(crate) fn rerun(&self, rerun: crate::tiering::Rerun) -> Arc<Tiering> {
        let guarded = rerun.training_run.policy.is_guarded;
        self.0.tierings[usize::from(guarded)]
            .get_or_init(|| Tiering::new(self.engine(), &self.0.decoded, guarded, Some(rerun)))
            .clone()
    }

    fn is_guarded(&self) -> bool {
        self.0.tierings[1].get().is_some() || self.0.tierings[0].get().is_none()
    }
}

/// Removes all cached code from a [folder](crate::Config::cache_directory), and nothing else.
pub fn clear_cache(directory: &Path) -> Result<()> {
    Ok(crate::cache::clear(directory)?)
}

impl fmt::Debug for Module {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Module").field("bytes", &self.decoded().source.len()).finish_non_exhaustive()
    }
}

/// One import of a [`Module`].
#[derive(Clone, Copy)]
pub struct ImportType<'a> {
    module: &'a Decoded,
    import: &'a Import,
}

impl<'a> ImportType<'a> {
    /// The module that it comes from.
    pub fn module(&self) -> &'a str {
        &self.import.module
    }

    /// Its name in that module.
    pub fn name(&self) -> &'a str {
        &self.import.name
    }

    /// Its type.
    pub fn ty(&self) -> ExternType {
        self.module.type_of(self.import.item)
    }
}

/// One export of a [`Module`].
#[derive(Clone, Copy)]
pub struct ExportType<'a> {
    module: &'a Decoded,
    name: &'a str,
    item: Item,
}

impl<'a> ExportType<'a> {
    /// Its name.
    pub fn name(&self) -> &'a str {
        self.name
    }

    /// Its type.
    pub fn ty(&self) -> ExternType {
        self.module.type_of(self.item)
    }
}
