//! What ties an entry to a module.
//!
//! The entry's name covers all that a body's validity and its code depend on, but for the bodies: that is cheap however large
//! the module's code and data are. The entry itself lists the bodies that it was compiled from, with a hash of them. They were
//! valid then, so where both match they need not be validated again.

use serde::{Deserialize, Serialize};

use crate::code::encode;
use crate::image::Target;
use crate::module::Decoded;
use crate::{Config, sys};

/// The name of a module's entry.
pub(super) fn name(target: &Target, config: &Config, module: &Decoded) -> String {
    let options = format!("{:?}", config.optimizer);
    let settings = encode(&(target, sys::processor_signature(), options, module.source.len(), module.outline().len()));
    blake3::Hasher::new().update(module.outline()).update(&settings).finalize().to_string()
}

/// The bodies that an entry's code was compiled from.
#[derive(Serialize, Deserialize)]
pub(super) struct Sources {
    /// In order.
    pub functions: Vec<u32>,
    hash: [u8; blake3::OUT_LEN],
}

impl Sources {
    pub fn new(functions: Vec<u32>, module: &Decoded) -> Self {
        Self { hash: hash_bodies(&functions, module), functions }
    }

    /// Whether a module of the entry's name has the same bodies, in the same places.
    pub fn are_in(&self, module: &Decoded) -> bool {
        self.hash == hash_bodies(&self.functions, module)
    }
}

fn hash_bodies(functions: &[u32], module: &Decoded) -> [u8; blake3::OUT_LEN] {
    /// BLAKE3 is several times as fast on aligned runs of this size as on single bodies, so those are gathered first.
    const RUN: usize = 32 << 10;
    let (mut hasher, mut gathered) = (blake3::Hasher::new(), Vec::with_capacity(2 * RUN));
    for &function in functions {
        let (bytes, offset) = module.body(function);
        gathered.extend([offset, bytes.len() as u32].map(u32::to_le_bytes).as_flattened());
        gathered.extend_from_slice(bytes);
        let whole = gathered.len() / RUN * RUN;
        if whole > 0 {
            hasher.update(&gathered[..whole]);
            gathered.drain(..whole);
        }
    }
    module.source.release_pages();
    hasher.update(&gathered).finalize().into()
}
