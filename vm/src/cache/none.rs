//! What stands in for the cache in a build without native code.

use std::io;
use std::path::Path;

use patchpoint_optimizer::machine::NativeCode;

use crate::Config;
use crate::code::{Code, Compilation, EntryPoint, Function, LinkedBytecode, StoredProfile};
use crate::module::Decoded;

pub(crate) enum CacheClient {}

impl CacheClient {
    pub unsafe fn open(_: &Config, _: &mut Code) -> Option<Self> {
        None
    }

    pub fn profile(_: &Config, _: &Decoded) -> Option<StoredProfile> {
        None
    }

    pub fn restore(&self, _: &Code, _: &Function) -> Option<EntryPoint> {
        match *self {}
    }

    pub fn note_first_call(&self, _: u32) {}

    pub fn first_calls(&self) -> Vec<u32> {
        match *self {}
    }

    pub fn add_native(&self, _: &Code, _: Compilation, _: &NativeCode) {}

    pub fn add_bytecode(&self, _: &Code, _: Compilation, _: &LinkedBytecode) {}

    pub fn save(&self, _: &Config, _: &Code, _: impl FnOnce() -> StoredProfile) -> io::Result<bool> {
        match *self {}
    }
}

pub(crate) fn clear(_: &Path) -> io::Result<()> {
    Ok(())
}
