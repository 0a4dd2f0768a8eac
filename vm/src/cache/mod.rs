//! Compiled code that outlives the process: a folder of [images](crate::image), which hold no module.
//!
//! A module has one *entry*, which its [`identity`] ties to it. Native code for calls is in the linked block, and bytecode and
//! the code for patchpoints are records. The entry also has the profile of all runs so far, by which the next one compiles what
//! is still missing, and then writes the entry anew with its [`additions`].
//!
//! An image's header has a checksum of all else in it, and the header has a [`seal`]. So whatever is wrong with an entry, the
//! worst that follows is that code is compiled again.

mod additions;
mod directory;
mod identity;
mod seal;

use std::io;
use std::path::PathBuf;
use std::sync::Mutex;
use std::time::Duration;

use patchpoint_optimizer::machine::NativeCode;

pub(crate) use directory::clear;

use self::additions::Additions;
use self::identity::Sources;
use crate::Config;
use crate::code::{Code, Compilation, EntryPoint, Function, Lineage, LinkedBytecode, PackedCode, StoredProfile};
use crate::image::{Draft, Image, ImageLoader, PortableBytecode, Record, Section, Target};
use crate::module::Decoded;
use crate::sys::lock;

/// An entry is written only if that saves at least this much compiling, and this many times what the writing takes.
const WORTH_KEEPING: Duration = Duration::from_millis(10);
const LEAST_RETURN: u32 = 3;

/// A cautious estimate of what writing takes for each KiB.
const TIME_PER_KIB: Duration = Duration::from_micros(2);

/// The most bytes in an entry.
const LARGEST: usize = directory::LARGEST as usize / 4;

/// A module's entry. Each method takes the code of the module that it was opened for.
pub(crate) struct CacheClient {
    directory: PathBuf,
    name: String,
    /// The entry as it was when it was opened.
    stored: Option<ImageLoader>,
    additions: Mutex<Additions>,
    /// The functions that were called while they had no native code, in the order of their first calls.
    called: Mutex<Vec<u32>>,
}

impl CacheClient {
    /// Gives a module the linked block and the profile of its entry, unless the settings ask for a run that is the same every
    /// time or that compiles all by itself.
    ///
    /// # Safety
    /// Nothing of the module may have run yet, and only instances with a guarded memory may run this code.
    pub unsafe fn open(config: &Config, code: &mut Code) -> Option<Self> {
        let is_plain = !config.eager && config.tier_up_after.is_none() && config.only_functions.is_none();
        let mut cache = Self::new(config, &code.module).filter(|_| is_plain || config.cache_stress)?;
        let _span = tracing::debug_span!("cache opened", name = cache.name).entered();
        if let Some((image, profile)) = cache.find(&code.module) {
            // SAFETY: the seal says that this build wrote the header under this name, and the bodies are the same. Only native
            // code that already runs as this user, or as root, can forge a seal.
            cache.stored = unsafe { ImageLoader::new(image, code) }.ok().flatten();
            code.stored_profile = profile;
        }
        Some(cache)
    }

    /// The profile that the cache holds for a module.
    pub fn profile(config: &Config, module: &Decoded) -> Option<StoredProfile> {
        Some(Self::new(config, module)?.find(module)?.1)
    }

    /// `None` if there is no cache, or if this build cannot be told from others.
    fn new(config: &Config, module: &Decoded) -> Option<Self> {
        let directory = config.cache_directory.clone()?;
        let name = identity::name(&Target::of(config)?, config, module);
        Some(Self { directory, name, stored: None, additions: Mutex::default(), called: Mutex::default() })
    }

    /// The entry and its profile, if it is sealed and was compiled from this module's bodies.
    fn find(&self, module: &Decoded) -> Option<(Image, StoredProfile)> {
        let (file, header) = directory::open(&self.directory, &self.name).ok()?;
        let image = Image::with_header(&header, file).ok()?;
        let profile = image.profile().ok()?;
        image.decode::<Sources>(Section::Bodies).ok()?.are_in(module).then_some((image, profile))
    }

    /// As [`ImageLoader::restore`]. Records that are damaged are passed over.
    pub fn restore(&self, code: &Code, function: &Function) -> Option<EntryPoint> {
        self.stored.as_ref()?.restore(code, function).ok()?
    }

    pub fn note_first_call(&self, function: u32) {
        lock(&self.called).push(function);
    }

    pub fn first_calls(&self) -> Vec<u32> {
        lock(&self.called).clone()
    }

    pub fn add_native(&self, code: &Code, compilation: Compilation, native: &NativeCode) {
        let packed = PackedCode::new(native.clone(), lineage(code, &compilation));
        let size = packed.bytes.len() + packed.tables.len();
        self.add(Record::native(compilation.entry, packed), size, compilation);
    }

    /// The bytecode must not have run yet.
    pub fn add_bytecode(&self, code: &Code, compilation: Compilation, bytecode: &LinkedBytecode) {
        if let Some(portable) = PortableBytecode::of(bytecode) {
            let record = Record::bytecode(compilation.entry, portable, lineage(code, &compilation));
            self.add(record, bytecode.map.length, compilation);
        }
    }

    fn add(&self, record: Record, size: usize, Compilation { function, bodies, time, .. }: Compilation) {
        let mut additions = lock(&self.additions);
        additions.add(function, record, bodies);
        additions.size += size;
        additions.compile_time += time;
    }

    /// Writes the entry anew if that pays, and tells whether it did.
    pub fn save(&self, config: &Config, code: &Code, profile: impl FnOnce() -> StoredProfile) -> io::Result<bool> {
        let mut additions = lock(&self.additions);
        let size = additions.size + self.stored.as_ref().map_or(0, |stored| stored.image().size());
        let cost = TIME_PER_KIB * (size / 1024) as u32;
        let pays = additions.compile_time >= WORTH_KEEPING.max(LEAST_RETURN * cost);
        if size > LARGEST || !(pays || config.cache_stress) {
            return Ok(false);
        }
        let _span = tracing::debug_span!("cache saved", size).entered();
        let (mut draft, profile) = (Draft::new(Target::of(config), &[]), profile());
        *draft.section(Section::Profile) = profile.encode();
        additions.merge(self.stored.as_ref(), code, &profile, &mut draft);
        let write = |out: &mut dyn io::Write| draft.write_sections(out);
        directory::replace(&self.directory, &self.name, &draft.header(), draft.sections_len() as u64, write)?;
        additions.compile_time = Duration::ZERO;
        Ok(true)
    }
}

fn lineage(code: &Code, compilation: &Compilation) -> Lineage {
    let recompilations = code.functions[compilation.function as usize].state().progress().recompilations;
    Lineage { statistics: compilation.statistics, recompilations }
}
