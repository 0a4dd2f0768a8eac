//! When a group of values is live, in a form that a small group can join in time that does not depend on the large one.

use std::collections::BTreeMap;

use super::liveness::Span;

/// More spans than this are kept in a tree, since a list has to move them all to take one in.
const LONGEST_LIST: usize = 512;

/// Spans that do not overlap, in order.
pub enum Spans {
    List(Vec<Span>),
    /// Each end by its start.
    Tree(BTreeMap<u32, u32>),
}

impl Spans {
    pub const NONE: Self = Self::List(Vec::new());

    pub fn len(&self) -> usize {
        match self {
            Self::List(list) => list.len(),
            Self::Tree(tree) => tree.len(),
        }
    }

    pub fn overlaps(&self, few: &Self) -> bool {
        match self {
            Self::List(list) => {
                let mut rest = &list[..];
                few.iter().any(|span| {
                    rest = &rest[rest.partition_point(|other| other.end <= span.start)..];
                    rest.first().is_some_and(|other| other.start < span.end)
                })
            }
            Self::Tree(tree) => {
                few.iter().any(|span| tree.range(..span.end).next_back().is_some_and(|(_, &end)| end > span.start))
            }
        }
    }

    /// Takes in spans that do not overlap its own.
    pub fn unite(&mut self, few: &Self) {
        match (&mut *self, few) {
            (Self::Tree(tree), _) => tree.extend(few.iter().map(|span| (span.start, span.end))),
            (Self::List(list), Self::List(few)) if list.len() <= LONGEST_LIST => merge(list, few),
            _ => *self = Self::Tree(self.iter().chain(few.iter()).map(|span| (span.start, span.end)).collect()),
        }
    }

    fn iter(&self) -> impl Iterator<Item = Span> {
        let (list, tree) = match self {
            Self::List(list) => (&list[..], None),
            Self::Tree(tree) => (&[][..], Some(tree)),
        };
        list.iter().copied().chain(tree.into_iter().flatten().map(|(&start, &end)| Span { start, end }))
    }
}

/// Merges from the back, so that each span moves once.
fn merge(many: &mut Vec<Span>, few: &[Span]) {
    let mut unmoved = many.len();
    many.extend_from_slice(few);
    for (before, &span) in few.iter().enumerate().rev() {
        let place = many[..unmoved].partition_point(|other| other.start < span.start);
        many.copy_within(place..unmoved, place + before + 1);
        many[place + before] = span;
        unmoved = place;
    }
}
