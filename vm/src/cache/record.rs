//! One function's code as bytes: the indices of the functions that it was compiled from, and its fields.
//!
//! Its hash covers these bytes and those functions' bodies. Only the list of indices is read before that is checked.

use patchpoint_optimizer::Statistics;
use patchpoint_optimizer::machine::NativeCode;
use serde::{Deserialize, Serialize};

use super::entry::RecordBytes;
use super::portable::PortableBytecode;
use crate::Tier;

#[derive(Serialize, Deserialize)]
pub(crate) struct Record {
    pub code: Compiled,
    pub statistics: Statistics,
    /// How often the function's profile had proved wrong.
    pub recompilations: u32,
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Compiled {
    Bytecode(PortableBytecode),
    Native(NativeCode),
}

impl Record {
    pub(super) fn tier(&self) -> Tier {
        if let Compiled::Native(_) = self.code { Tier::Native } else { Tier::Bytecode }
    }

    pub(super) fn encode(&self, sources: &[(u32, blake3::Hash)]) -> RecordBytes {
        let functions: Vec<u32> = sources.iter().map(|&(function, _)| function).collect();
        let mut bytes =
            postcard::to_allocvec(&(functions, self)).expect("postcard can write numbers and lists of them");
        bytes.shrink_to_fit();
        let mut hasher = start_hash(&bytes);
        sources.iter().for_each(|(_, fingerprint)| _ = hasher.update(fingerprint.as_bytes()));
        RecordBytes { hash: hasher.finalize().into(), bytes }
    }

    pub(super) fn decode(stored: &RecordBytes, fingerprint: impl Fn(u32) -> Option<blake3::Hash>) -> Option<Self> {
        let (functions, rest) = postcard::take_from_bytes::<Vec<u32>>(&stored.bytes).ok()?;
        let mut hasher = start_hash(&stored.bytes);
        for function in functions {
            hasher.update(fingerprint(function)?.as_bytes());
        }
        (hasher.finalize() == stored.hash).then(|| postcard::from_bytes(rest).ok())?
    }
}

/// The bytes come before the fingerprints, since BLAKE3 works on several chunks at once only where they are aligned.
fn start_hash(bytes: &[u8]) -> blake3::Hasher {
    let mut hasher = blake3::Hasher::new();
    hasher.update(bytes);
    hasher
}
