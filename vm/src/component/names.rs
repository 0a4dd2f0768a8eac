//! Finds an interface by its name, in any version that is compatible.

use hashbrown::HashMap;
use semver::Version;

#[derive(Clone)]
pub struct ByName<T> {
    exact: HashMap<Box<str>, T>,
    /// For each line of compatible versions, such as `wasi:io/poll@0.2`, the latest that is here.
    latest: HashMap<Box<str>, (Version, Box<str>)>,
}

impl<T> Default for ByName<T> {
    fn default() -> Self {
        Self { exact: HashMap::new(), latest: HashMap::new() }
    }
}

impl<T> ByName<T> {
    pub fn insert(&mut self, name: &str, item: T) {
        if let Some((line, version)) = line_of(name)
            && self.latest.get(&*line).is_none_or(|(latest, _)| version > *latest)
        {
            self.latest.insert(line.into(), (version, name.into()));
        }
        self.exact.insert(name.into(), item);
    }

    /// The item with this name, or else that of the latest compatible version.
    pub fn get(&self, name: &str) -> Option<&T> {
        self.exact.get(self.resolve(name)?)
    }

    pub fn resolve(&self, name: &str) -> Option<&str> {
        self.exact.get_key_value(name).map(|(own, _)| &**own).or_else(|| Some(&*self.latest.get(&*line_of(name)?.0)?.1))
    }

    pub fn exactly(&mut self, name: &str) -> Option<&mut T> {
        self.exact.get_mut(name)
    }

    /// The names that differ from this one at most in their versions.
    pub fn other_versions(&self, name: &str) -> Vec<Box<str>> {
        let mut names: Vec<_> =
            self.exact.keys().filter(|own| own.split('@').next() == name.split('@').next()).cloned().collect();
        names.sort();
        names
    }
}

/// A prerelease and a version 0.0.x are compatible with no other.
fn line_of(name: &str) -> Option<(String, Version)> {
    let (interface, version) = name.split_once('@')?;
    let version = Version::parse(version).ok().filter(|version| version.pre.is_empty())?;
    match (version.major, version.minor) {
        (0, 0) => None,
        (0, minor) => Some((format!("{interface}@0.{minor}"), version)),
        (major, _) => Some((format!("{interface}@{major}"), version)),
    }
}
