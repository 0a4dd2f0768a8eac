//! Images: modules that are compiled ahead of time.

use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::sync::Arc;

use crate::cache::CacheClient;
use crate::code::StoredProfile;
use crate::image::{Image, Section};
use crate::module::{COMPONENT_IMAGE_MAGIC, Decoded, IMAGE_MAGIC};
use crate::sys::FileContents;
use crate::tiering::{Tiering, precompile};
use crate::{Engine, Module, Result, Tier};

/// What an image holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Precompiled {
    /// A module, for [`Module::deserialize`].
    Module,
    /// A component, for `Component::deserialize`.
    Component,
}

impl Engine {
    /// The image of a module in either format: [`Module::new`], and then [`Module::serialize`].
    pub fn precompile_module(&self, bytes: &[u8]) -> Result<Vec<u8>> {
        Module::new(self, bytes)?.serialize()
    }

    /// What these bytes are an image of, if they start as one. That does not make them safe to load.
    pub fn detect_precompiled(bytes: &[u8]) -> Option<Precompiled> {
        let kinds = [(IMAGE_MAGIC, Precompiled::Module), (COMPONENT_IMAGE_MAGIC, Precompiled::Component)];
        kinds.into_iter().find(|(magic, _)| bytes.starts_with(*magic)).map(|(_, kind)| kind)
    }

    /// [`Engine::detect_precompiled`] for a file.
    pub fn detect_precompiled_file(path: impl AsRef<Path>) -> Result<Option<Precompiled>> {
        let mut start = Vec::new();
        File::open(path)?.take(IMAGE_MAGIC.len() as u64).read_to_end(&mut start)?;
        Ok(Self::detect_precompiled(&start))
    }
}

impl Module {
    /// Compiles every function to native code, on all cores, and gives an *image* that holds the code and the module.
    ///
    /// The code is made for what was counted while this module ran, and in the runs that the
    /// [cache](crate::Config::cache_directory) knows of. It fails if any function is invalid, even under lazy validation.
    pub fn serialize(&self) -> Result<Vec<u8>> {
        self.serialize_with_progress(|_, _| ())
    }

    /// [`Module::serialize`], which keeps telling `report` on this thread how much of the work is done, and how much there is.
    pub fn serialize_with_progress(&self, mut report: impl FnMut(usize, usize)) -> Result<Vec<u8>> {
        let (config, module) = (self.engine().config(), self.shared_decoded());
        let profile = match self.existing_tiering() {
            Some(tiering) => tiering.profile(),
            None => CacheClient::profile(config, module).unwrap_or_default(),
        };
        precompile(config, module, &profile, &mut report)
    }

    /// Loads an image that [`Module::serialize`] or `vm compile` made.
    ///
    /// Its code is used only by the very build that made it, and with the same [fuel](crate::Config::consume_fuel) and
    /// [deadline](crate::Config::epoch_interruption) settings. Otherwise the module inside it is loaded like any other, and
    /// [`Module::is_precompiled`] says so. A damaged image is an error: here, or at the first call that needs the damaged part.
    ///
    /// # Safety
    /// An image is native code, which runs with all the rights of this process. Its checksums find accidents, but anyone can
    /// forge them. So the bytes must come from `serialize`, by a way that you trust.
    pub unsafe fn deserialize(engine: &Engine, bytes: impl AsRef<[u8]>) -> Result<Self> {
        let image = Image::from_contents(FileContents::Read(bytes.as_ref().to_vec()))?;
        // SAFETY: the caller's.
        unsafe { Self::from_image(engine, image) }
    }

    /// [`Module::deserialize`] for a file, of which it reads only what is needed. The module may keep the file open, but what
    /// happens to that afterwards changes only its speed.
    ///
    /// # Safety
    /// As for [`Module::deserialize`].
    pub unsafe fn deserialize_file(engine: &Engine, path: impl AsRef<Path>) -> Result<Self> {
        // SAFETY: the caller's.
        unsafe { Self::from_image(engine, Image::open(path.as_ref())?) }
    }

    /// Whether it runs the code of the image that it was loaded from.
    pub fn is_precompiled(&self) -> bool {
        self.existing_tiering().is_some_and(|tiering| tiering.image.is_some())
    }

    /// # Safety
    /// Some build must have written the image's header.
    pub(crate) unsafe fn from_image(engine: &Engine, image: Image) -> Result<Self> {
        let _span = tracing::debug_span!("load image").entered();
        let (config, source) = (engine.config(), image.module()?);
        let profile: StoredProfile = image.profile()?;
        let is_allowed = config.max_tier == Tier::Native && config.only_functions.is_none();
        let mismatch = image.target.mismatch(config).or((!is_allowed).then_some("the settings do not allow it"));
        if let Some(reason) = mismatch {
            tracing::info!("the image's code is not used: {reason}");
            source.check(0..source.len())?;
            let decoded = Arc::new(Decoded::new(engine, source, config.lazy_validation)?);
            return Ok(Self::with_tiering(engine, Tiering::with_profile(engine, &decoded, profile)));
        }
        let decoded = Arc::new(Decoded::validated_before(engine, source, image.decode(Section::Bodies)?)?);
        // SAFETY: the header names this build and these settings, and has the checksums of this module.
        Ok(Self::with_tiering(engine, unsafe { Tiering::with_image(engine, &decoded, image, profile)? }))
    }
}
