//! What a type looks like at run time, to casts and to the collector.

use std::mem::offset_of;
use std::sync::Weak;

use patchpoint_optimizer::wasm::{Field, HEADER, LISTED_ANCESTORS, MOST_ANCESTORS, Shape, Storage};

use super::defined::Group;

/// What a reference can refer to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Kind {
    Struct,
    Array,
    Exception,
    /// These are outside the heap.
    Function,
    Host,
    /// Null or an `i31`.
    Nothing,
}

/// Code reads the first three fields.
#[repr(C)]
pub(crate) struct Descriptor {
    kind_bits: u32,
    ancestors: [Header; LISTED_ANCESTORS as usize],
    /// The address of the elements of `deep_ancestors`, little-endian, or 0 if it has none.
    deep_list: u64,
    /// Its direct supertype, if it has one.
    pub supertype: Header,
    /// The ancestors, itself among them, that are too deep for the list above. If there are any, it has a place for every depth.
    deep_ancestors: Vec<Header>,
    depth: u32,
    kind: Kind,
    /// The size of an object, without an array's elements.
    pub size: u32,
    pub element_size: u32,
    pub has_reference_elements: bool,
    /// The offsets of the fields that are references.
    pub references: Vec<u32>,
    /// The group that defines it, and its position there.
    pub(super) origin: Option<(Weak<Group>, u32)>,
}

const _: () = assert!(offset_of!(Descriptor, kind_bits) == Field::KIND.offset as usize);
const _: () = assert!(offset_of!(Descriptor, ancestors) == Field::ancestor(0).offset as usize);
const _: () = assert!(offset_of!(Descriptor, deep_list) == Field::DEEP_ANCESTORS.offset as usize);

/// The address of a descriptor, or 0, as everything that a reference refers to begins with it.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(C, align(8))]
pub(crate) struct Header(u64);

impl Header {
    const NONE: Self = Self(0);

    /// The address.
    #[inline(always)]
    pub fn bits(self) -> u64 {
        u64::from_le(self.0)
    }

    /// # Safety
    /// The descriptor must live for `'a`. A store keeps those of all that it holds.
    #[inline(always)]
    pub unsafe fn descriptor<'a>(self) -> &'a Descriptor {
        // SAFETY: a header that is handed out came from `Descriptor::header`.
        unsafe { &*std::ptr::with_exposed_provenance(self.bits() as usize) }
    }
}

pub(crate) static NOTHING: Descriptor = Descriptor::plain(Kind::Nothing);
pub(crate) static HOST: Descriptor = Descriptor::plain(Kind::Host);

impl Descriptor {
    const fn plain(kind: Kind) -> Self {
        let kind_bits = match kind {
            Kind::Struct => Field::IS_STRUCT,
            Kind::Array => Field::IS_ARRAY,
            _ => 0,
        };
        Self {
            kind_bits: kind_bits.to_le(),
            ancestors: [Header::NONE; _],
            deep_list: 0,
            supertype: Header::NONE,
            deep_ancestors: Vec::new(),
            depth: 0,
            kind,
            size: HEADER,
            element_size: 0,
            has_reference_elements: false,
            references: Vec::new(),
            origin: None,
        }
    }

    /// A descriptor that fits no cast until it [has its place](Descriptor::descend_from).
    pub fn new(kind: Kind, shape: &Shape) -> Self {
        let mut descriptor = Self { size: shape.size, ..Self::plain(kind) };
        for field in &shape.fields {
            if field.is_element() {
                descriptor.element_size = field.storage.width();
                descriptor.has_reference_elements = field.storage == Storage::Ref;
            } else if field.storage == Storage::Ref {
                descriptor.references.push(field.offset);
            }
        }
        descriptor
    }

    /// Lists its ancestors. It must not move afterwards.
    pub(super) fn descend_from(&mut self, supertype: Option<&Self>) {
        if let Some(supertype) = supertype {
            (self.ancestors, self.deep_ancestors) = (supertype.ancestors, supertype.deep_ancestors.clone());
            (self.supertype, self.depth) = (supertype.header(), supertype.depth + 1);
        }
        let own = self.header();
        match self.depth.checked_sub(LISTED_ANCESTORS) {
            None => self.ancestors[self.depth as usize] = own,
            Some(beyond) => {
                self.deep_ancestors.resize((MOST_ANCESTORS - LISTED_ANCESTORS) as usize, Header::NONE);
                self.deep_ancestors[beyond as usize] = own;
                self.deep_list = (self.deep_ancestors.as_ptr().expose_provenance() as u64).to_le();
            }
        }
    }

    #[inline(always)]
    pub fn header(&self) -> Header {
        Header((std::ptr::from_ref(self).expose_provenance() as u64).to_le())
    }

    #[inline(always)]
    pub fn kind(&self) -> Kind {
        self.kind
    }

    pub fn depth(&self) -> u32 {
        self.depth
    }

    /// Whether it is `other` or a subtype.
    #[inline(always)]
    pub fn is_subtype_of(&self, other: &Self) -> bool {
        let ancestor = match other.depth.checked_sub(LISTED_ANCESTORS) {
            None => self.ancestors.get(other.depth as usize),
            Some(beyond) => self.deep_ancestors.get(beyond as usize),
        };
        matches!(ancestor, Some(ancestor) if ancestor.0 == other.header().0)
    }
}
