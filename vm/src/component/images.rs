//! A component's image: the binary without its core modules, and then an image of each. `docs/images.md` has the format.

use std::path::Path;
use std::sync::Arc;

use super::Component;
use super::definitions::Modules;
use crate::code::encode;
use crate::image::{Image, header, header_length};
use crate::module::{COMPONENT_IMAGE_MAGIC, damaged};
use crate::sys::FileContents;
use crate::{Engine, Module, Result};

impl Engine {
    /// The image of a component in either format: [`Component::new`], and then [`Component::serialize`].
    pub fn precompile_component(&self, bytes: &[u8]) -> Result<Vec<u8>> {
        Component::new(self, bytes)?.serialize()
    }
}

impl Component {
    /// As [`Module::serialize`].
    pub fn serialize(&self) -> Result<Vec<u8>> {
        self.serialize_with_progress(|_, _| ())
    }

    /// As [`Module::serialize_with_progress`].
    pub fn serialize_with_progress(&self, mut report: impl FnMut(usize, usize)) -> Result<Vec<u8>> {
        let size = |module: &Module| module.decoded().source.len();
        let (total, mut before, mut images) = (self.modules().iter().map(size).sum(), 0, Vec::new());
        for module in self.modules() {
            let part = |done, all: usize| (size(module) as f64 * done as f64 / all.max(1) as f64) as usize;
            images.push(module.serialize_with_progress(|done, all| report(before + part(done, all), total))?);
            before += size(module);
        }
        let lengths: Vec<u64> = images.iter().map(|image| image.len() as u64).collect();
        images.insert(0, header(COMPONENT_IMAGE_MAGIC, &encode(&(serde_bytes::Bytes::new(&self.skeleton), lengths))));
        Ok(images.concat())
    }

    /// As [`Module::deserialize`].
    ///
    /// # Safety
    /// As for that.
    pub unsafe fn deserialize(engine: &Engine, bytes: impl AsRef<[u8]>) -> Result<Self> {
        // SAFETY: the caller's.
        unsafe { Self::from_image(engine, FileContents::Read(bytes.as_ref().to_vec())) }
    }

    /// As [`Module::deserialize_file`].
    ///
    /// # Safety
    /// As for [`Module::deserialize`].
    pub unsafe fn deserialize_file(engine: &Engine, path: impl AsRef<Path>) -> Result<Self> {
        // SAFETY: the caller's.
        unsafe { Self::from_image(engine, crate::module::read_file(path.as_ref())?) }
    }

    unsafe fn from_image(engine: &Engine, contents: FileContents) -> Result<Self> {
        let contents = Arc::new(contents);
        let mut end = header_length(COMPONENT_IMAGE_MAGIC, &contents, contents.len() as u64)?;
        let fields = crate::image::checked_fields(&contents[..end])?;
        let (skeleton, lengths): (&[u8], Vec<usize>) = postcard::from_bytes(fields).map_err(damaged)?;
        let mut modules = Vec::new();
        for length in lengths {
            let start = end;
            end = start
                .checked_add(length)
                .filter(|&end| end <= contents.len())
                .ok_or_else(|| damaged("it is cut short"))?;
            // SAFETY: the caller's.
            modules.push(unsafe { Module::from_image(engine, Image::within(contents.clone(), start..end)?) }?);
        }
        if end < contents.len() {
            return Err(damaged("something follows its end"));
        }
        Self::assemble(engine, skeleton, &Modules::Apart(&modules))
    }
}
