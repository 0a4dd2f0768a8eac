//! Keeps the host's objects under the numbers that its resources have.

use std::any::Any;

use slab::Slab;

use super::Resource;

/// The host's objects, of any types. One may have children, and cannot be deleted before them.
#[derive(Debug)]
pub struct ResourceTable {
    entries: Slab<Entry>,
    max_capacity: usize,
}

#[derive(Debug)]
struct Entry {
    object: Box<dyn Any + Send>,
    parent: Option<usize>,
    children: usize,
}

/// Why an operation on a [`ResourceTable`] failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[allow(missing_docs)]
pub enum ResourceTableError {
    #[error("the host's resources exceed their limit (max-resources)")]
    Full,
    #[error("the resource is not present")]
    NotPresent,
    #[error("the resource is of another type")]
    WrongType,
    #[error("the resource has children")]
    HasChildren,
}

type Result<T> = std::result::Result<T, ResourceTableError>;

impl Default for ResourceTable {
    fn default() -> Self {
        Self { entries: Slab::new(), max_capacity: 1_000_000 }
    }
}

impl ResourceTable {
    /// An empty one, for up to a million objects.
    pub fn new() -> Self {
        Self::default()
    }

    /// Whether it holds nothing.
    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    /// The most objects that it takes.
    pub fn set_max_capacity(&mut self, most: usize) {
        self.max_capacity = most.min(u32::MAX as usize);
    }

    /// Takes an object.
    pub fn push<T: Send + 'static>(&mut self, object: T) -> Result<Resource<T>> {
        self.insert(Box::new(object), None).map(Resource::new_own)
    }

    /// Takes an object that its parent must outlive.
    pub fn push_child<T: Send + 'static, P: 'static>(
        &mut self,
        object: T,
        parent: &Resource<P>,
    ) -> Result<Resource<T>> {
        self.get(parent)?;
        self.insert(Box::new(object), Some(parent.rep() as usize)).map(Resource::new_own)
    }

    fn insert(&mut self, object: Box<dyn Any + Send>, parent: Option<usize>) -> Result<u32> {
        if self.entries.len() >= self.max_capacity {
            return Err(ResourceTableError::Full);
        }
        parent.into_iter().for_each(|parent| self.entries[parent].children += 1);
        Ok(self.entries.insert(Entry { object, parent, children: 0 }) as u32)
    }

    /// The object of a resource.
    pub fn get<T: 'static>(&self, resource: &Resource<T>) -> Result<&T> {
        let entry = self.entries.get(resource.rep() as usize).ok_or(ResourceTableError::NotPresent)?;
        entry.object.downcast_ref().ok_or(ResourceTableError::WrongType)
    }

    /// The same, to change it.
    pub fn get_mut<T: 'static>(&mut self, resource: &Resource<T>) -> Result<&mut T> {
        let entry = self.entries.get_mut(resource.rep() as usize).ok_or(ResourceTableError::NotPresent)?;
        entry.object.downcast_mut().ok_or(ResourceTableError::WrongType)
    }

    /// Gives it back.
    pub fn delete<T: 'static>(&mut self, resource: Resource<T>) -> Result<T> {
        self.get(&resource)?;
        if self.entries[resource.rep() as usize].children > 0 {
            return Err(ResourceTableError::HasChildren);
        }
        let entry = self.entries.remove(resource.rep() as usize);
        entry.parent.into_iter().for_each(|parent| self.entries[parent].children -= 1);
        entry.object.downcast().map(|object| *object).map_err(|_| ResourceTableError::WrongType)
    }
}
