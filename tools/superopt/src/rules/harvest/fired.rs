//! Counts the rules that the optimizer applies, from the event that it logs for each.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use tracing::field::{Field, Visit};
use tracing::{Event, Metadata, Subscriber};
use tracing_subscriber::Layer;
use tracing_subscriber::layer::{Context, SubscriberExt};

use super::{Items, Tally};

use crate::rules::SHIPPED;

/// Does some work, and gives the rules that were applied on this thread meanwhile.
pub(super) fn count<T>(work: impl FnOnce() -> T) -> (T, Items) {
    let counter = Counter::default();
    let outcome = tracing::subscriber::with_default(tracing_subscriber::registry().with(counter.clone()), work);
    let item = |(Place { file, line }, &count): (&Place, &usize)| {
        let text = SHIPPED.iter().find(|it| it.path == file)?.text.lines().nth(line.checked_sub(1)?)?;
        Some((format!("{file}:{line} {text}"), Tally { heat: 0.0, sites: count, alone: 0 }))
    };
    (outcome, counter.0.lock().unwrap().iter().filter_map(item).collect())
}

#[derive(Clone, Default)]
struct Counter(Arc<Mutex<BTreeMap<Place, usize>>>);

#[derive(Default, PartialEq, Eq, PartialOrd, Ord)]
struct Place {
    file: String,
    line: usize,
}

impl<S: Subscriber> Layer<S> for Counter {
    fn enabled(&self, metadata: &Metadata, _: Context<S>) -> bool {
        metadata.target() == "patchpoint_optimizer::rules"
    }

    fn on_event(&self, event: &Event, _: Context<S>) {
        let mut place = Place::default();
        event.record(&mut place);
        *self.0.lock().unwrap().entry(place).or_default() += 1;
    }
}

impl Visit for Place {
    fn record_str(&mut self, _: &Field, file: &str) {
        self.file = file.into();
    }

    fn record_u64(&mut self, _: &Field, line: u64) {
        self.line = line as usize;
    }

    fn record_debug(&mut self, _: &Field, _: &dyn std::fmt::Debug) {}
}
