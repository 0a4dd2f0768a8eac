//! What a run has compiled, and the entry that it makes together with what earlier runs left.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use patchpoint_optimizer::EnteredAt;

use super::identity::Sources;
use crate::Tier;
use crate::code::{Code, LinkedFunction, StoredProfile, encode};
use crate::image::{Draft, ImageLoader, Record, Section, Unlinked, add_block, add_records};

#[derive(Default)]
pub(super) struct Additions {
    /// The latest version for each function, entry and tier.
    records: BTreeMap<(u32, EnteredAt, Tier), Record>,
    /// The functions whose bodies they were compiled from.
    sources: BTreeSet<u32>,
    /// About how many bytes they take.
    pub size: usize,
    /// What it took to compile those that are not written yet.
    pub compile_time: Duration,
}

impl Additions {
    pub fn add(&mut self, function: u32, record: Record, sources: Vec<u32>) {
        self.records.insert((function, record.entry(), record.tier()), record);
        self.sources.extend(sources);
    }

    /// Puts these and the code of the `stored` entry into a draft. What can no longer be read of that is left out.
    pub fn merge(&self, stored: Option<&ImageLoader>, code: &Code, profile: &StoredProfile, draft: &mut Draft) {
        let stored = stored.and_then(|loader| Some((loader, loader.image().decode::<Sources>(Section::Bodies).ok()?)));
        let mut sources = self.sources.clone();
        sources.extend(stored.iter().flat_map(|(_, sources)| &sources.functions));
        *draft.section(Section::Bodies) = encode(&Sources::new(sources.into_iter().collect(), &code.module));

        let stored = stored.map(|(loader, _)| loader);
        let old_block = stored.and_then(|loader| loader.image().read_all(Section::Block).ok());
        let mut linked = BTreeMap::new();
        if let (Some(block), Some(old)) = (&old_block, code.linked_tables()) {
            for &LinkedFunction { index: function, start, length } in &old.index.functions {
                let tables = &old.tables[old.index.tables.find(function).expect("a linked function has tables")];
                linked.insert(
                    function,
                    Unlinked { function, bytes: &block[start as usize..][..length as usize], tables },
                );
            }
        }
        for (&(function, ..), record) in &self.records {
            linked.extend(record.native_for_calls().map(|native| (function, Unlinked::new(function, native))));
        }

        let old_records = stored.and_then(|loader| loader.all_records().ok()).unwrap_or_default();
        let mut others: BTreeMap<u32, Vec<Record>> = old_records.into_iter().collect();
        others.retain(|function, _| !linked.contains_key(function));
        for (&(function, entry, tier), record) in self.records.iter().filter(|(key, _)| !linked.contains_key(&key.0)) {
            let records = others.entry(function).or_default();
            records.retain(|old| (old.entry(), old.tier()) != (entry, tier));
            records.push(record.clone());
        }
        add_records(draft, others);
        add_block(draft, code, linked.into_values().collect(), profile);
    }
}
