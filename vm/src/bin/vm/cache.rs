//! `vm cache`, and where the cache is.

use std::path::PathBuf;

use clap::Subcommand;

use crate::failure::Failure;
use crate::terminal;

#[derive(Subcommand)]
pub enum Action {
    /// Print the folder that holds cached code
    Dir,
    /// Remove all cached code
    Clear,
}

pub fn directory() -> Option<PathBuf> {
    patchpoint::Cache::from_file(None).ok().map(|cache| cache.directory().clone())
}

pub fn run(action: &Action) -> Result<(), Failure> {
    let directory = directory().ok_or_else(|| Failure::input("there is no cache: set XDG_CACHE_HOME or HOME"))?;
    match action {
        Action::Dir => terminal::print(directory.display()),
        Action::Clear => patchpoint::clear_cache(&directory)
            .map_err(|error| Failure::input(format!("cannot clear {}: {error}", directory.display()))),
    }
}
