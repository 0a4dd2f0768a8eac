//! What stands in for the cache in a build without native code.

use std::io;
use std::path::Path;

use patchpoint_optimizer::machine::NativeCode;

use crate::Config;
use crate::code::{Code, Compilation, Function, IsWanted, LinkedBytecode};
use crate::module::Decoded;

pub(crate) enum CacheClient {}

impl CacheClient {
    pub fn open(_: &Config, _: &Decoded) -> Option<Self> {
        None
    }

    pub fn has_run_before(&self) -> bool {
        match *self {}
    }

    pub fn prepare(&self, _: &Code, _: IsWanted) {}

    pub fn before_first_call(&self, _: &Code, _: &Function) {}

    pub fn add_native(&self, _: &Code, _: Compilation, _: &NativeCode) {}

    pub fn add_bytecode(&self, _: &Code, _: Compilation, _: &LinkedBytecode) {}

    pub fn save(&self) -> io::Result<bool> {
        match *self {}
    }
}

pub(crate) fn clear(_: &Path) -> io::Result<()> {
    Ok(())
}
