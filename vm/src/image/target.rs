//! What an image's code depends on, beside its module.

use serde::{Deserialize, Serialize};

use crate::{Config, sys};

/// It is part of the format, and so is made of strings and bytes that a later release can fill in its own way.
#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Target {
    /// The linker's hash of the program that wrote the image. It is empty in one that has no code.
    build: Vec<u8>,
    /// The instruction set, and the extensions that the code may use.
    processor: Vec<String>,
    /// The settings that are compiled into the code.
    settings: Vec<String>,
}

impl Target {
    /// That of the code which this process compiles; `None` if it compiles none, or if its build cannot be told from others.
    pub fn of(config: &Config) -> Option<Self> {
        let settings = [
            ("fuel", config.consume_fuel),
            ("deadline", config.epoch_interruption),
            ("canonical NaNs", config.canonical_nans),
        ];
        Some(Self {
            build: sys::build_id().filter(|_| sys::runs_native_code())?.into(),
            processor: sys::processor_features().into_iter().map(String::from).collect(),
            settings: settings.into_iter().filter(|&(_, is_on)| is_on).map(|(name, _)| name.into()).collect(),
        })
    }

    /// Why its code cannot run here, if it cannot.
    pub fn mismatch(&self, config: &Config) -> Option<&'static str> {
        match Self::of(config) {
            None => Some("this build runs no stored code on this processor"),
            Some(own) if own.build != self.build => Some("it was made by another build"),
            Some(own) if own.processor != self.processor => Some("it was made for another processor"),
            Some(own) if own.settings != self.settings => {
                Some("it was made with other settings for fuel, deadlines or NaNs")
            }
            Some(_) => None,
        }
    }
}
