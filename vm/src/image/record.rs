//! One version of a function that is not in its image's linked block.

use std::sync::Arc;

use patchpoint_optimizer::EnteredAt;
use patchpoint_optimizer::machine::NativeCode;
use serde::{Deserialize, Serialize};

use super::PortableBytecode;
use crate::Tier;
use crate::code::{Code, Lineage, PackedCode, Version};

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Record {
    /// The offset of the patchpoint where it is entered, unless that is by calls.
    patchpoint: Option<u32>,
    code: Compiled,
}

#[derive(Clone, Serialize, Deserialize)]
enum Compiled {
    Bytecode(Box<PortableBytecode>, Lineage),
    Native(PackedCode),
}

impl Record {
    pub fn native(entry: EnteredAt, code: PackedCode) -> Self {
        Self::new(entry, Compiled::Native(code))
    }

    pub fn bytecode(entry: EnteredAt, code: PortableBytecode, lineage: Lineage) -> Self {
        Self::new(entry, Compiled::Bytecode(Box::new(code), lineage))
    }

    fn new(entry: EnteredAt, code: Compiled) -> Self {
        Self { patchpoint: if let EnteredAt::Patchpoint(offset) = entry { Some(offset) } else { None }, code }
    }

    pub fn entry(&self) -> EnteredAt {
        self.patchpoint.map_or(EnteredAt::Call, EnteredAt::Patchpoint)
    }

    pub fn tier(&self) -> Tier {
        if let Compiled::Native(_) = self.code { Tier::Native } else { Tier::Bytecode }
    }

    /// Its code, if that is native and entered by calls. A function that has such code needs no other.
    pub fn native_for_calls(&self) -> Option<&PackedCode> {
        if let (None, Compiled::Native(code)) = (self.patchpoint, &self.code) { Some(code) } else { None }
    }

    /// Makes it runnable, unless there is no memory for it.
    ///
    /// # Safety
    /// This build must have compiled it for this function, from the bodies that the module has.
    pub(super) unsafe fn place(self, code: &Code, function: u32) -> Option<(Version, Lineage)> {
        let entry = self.entry();
        match self.code {
            Compiled::Bytecode(bytecode, lineage) => {
                // SAFETY: the caller's.
                let linked = unsafe { bytecode.link() };
                Some((Version::Bytecode(Arc::new(linked)), lineage))
            }
            Compiled::Native(PackedCode { bytes, tables }) => {
                let (native, lineage) = PackedCode::unpack(&tables);
                // SAFETY: the caller's.
                let native = unsafe { code.add_native(function, entry, NativeCode { bytes, ..native }) };
                Some((Version::Native(native.ok()?), lineage))
            }
        }
    }
}
