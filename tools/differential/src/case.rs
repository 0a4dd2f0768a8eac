//! What a seed stands for: a module, and the settings in which it is run.

use std::sync::LazyLock;

use fastrand::Rng;
use patchpoint::Tier;
use patchpoint::text::assemble;

use crate::setting::Setting;
use crate::{program, smith};

/// The module whose exports a program may import.
pub static NEIGHBOUR: LazyLock<Vec<u8>> = LazyLock::new(|| assemble(include_bytes!("neighbour.wat")).unwrap());

/// What a module may use. One with everything would have little of each.
#[derive(Clone, Copy)]
pub struct Features {
    pub objects: bool,
    pub vectors: bool,
    pub handlers: bool,
    pub far_memories: bool,
    pub atomics: bool,
    /// Its memories are shared, though only one thread uses them.
    pub shared_memories: bool,
    pub wide_arithmetic: bool,
    /// The first memory has pages of one byte.
    pub byte_pages: bool,
    /// A row of loops for the vectorizer, each with its results put where they can be seen.
    pub many_loops: bool,
    /// Calls to the host and to another instance, and back.
    pub imports: bool,
    /// Legacy handlers, which Wasmtime refuses, and relaxed vector operations, for which it may choose other answers.
    pub beyond_wasmtime: bool,
    pub shadow_frames: bool,
    /// Whether it runs on fuel. Most do not, and so get the code that has no checks for it.
    pub fuel: bool,
}

pub struct Case {
    pub module: Vec<u8>,
    /// What our own generator wrote.
    text: Option<String>,
    pub features: Features,
    pub reference: Setting,
    pub settings: [Setting; 5],
}

impl Case {
    pub fn new(seed: u64, is_unchecked: bool) -> Self {
        let mut random = Rng::with_seed(seed);
        let [objects, vectors, handlers, far_memories, many_loops, imports, beyond, fuel] =
            [3, 3, 2, 5, 3, 4, 5, 6].map(|one_in| random.u8(..one_in) == 0);
        let [atomics, wide_arithmetic, byte_pages, shadow_frames] =
            [5, 5, 12, 3].map(|one_in| random.u8(..one_in) == 0);
        let is_ours = seed % 5 < 3;
        let shared_memories = is_ours && random.u8(..if atomics { 2 } else { 6 }) == 0;
        let beyond_wasmtime = beyond && (vectors || handlers && is_ours);
        let features = Features {
            objects,
            vectors,
            handlers,
            far_memories,
            atomics,
            shared_memories,
            wide_arithmetic,
            byte_pages,
            shadow_frames,
            many_loops,
            imports,
            beyond_wasmtime,
            fuel,
        };
        let text = is_ours.then(|| program::write(&mut random, features));
        let module = match &text {
            Some(text) => assemble(text.as_bytes()).unwrap_or_else(|error| panic!("{text}\nseed {seed}: {error}")),
            None => std::iter::repeat_with(|| smith::module(&mut random, features)).flatten().next().unwrap(),
        };
        let reference = Setting::reference(fuel.then(|| random.u64(..40_000)));
        let [bytecode, native] = [Tier::Bytecode, Tier::Native].map(|tier| reference.eager(tier));
        let settings =
            [bytecode, native, reference.baseline(), reference.climbing(&mut random), reference.varied(&mut random)];
        let settings = settings.map(|setting| if is_unchecked { setting.unchecked() } else { setting });
        Self { module, text, features, reference, settings }
    }

    /// The module in the folded text format.
    pub fn text(&self) -> String {
        self.text.clone().unwrap_or_else(|| {
            let mut text = String::new();
            let mut printer = wasmprinter::Config::new();
            printer.fold_instructions(true).print(&self.module, &mut wasmprinter::PrintFmtWrite(&mut text)).unwrap();
            text
        })
    }
}
