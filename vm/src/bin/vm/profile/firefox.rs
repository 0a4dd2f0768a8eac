//! A profile in the format of the Firefox Profiler. Each frame's category is its tier, and its subcategory says if it was inlined.

use std::time::{Duration, SystemTime};

use fxprof_processed_profile::{CategoryColor, CategoryPairHandle, Frame, FrameFlags, FrameInfo, Timestamp};
use patchpoint::inspect::{Profile, ProfiledFrame};

use super::{ENGAGED, position};

const COLORS: [CategoryColor; ENGAGED.len()] =
    [CategoryColor::Red, CategoryColor::Orange, CategoryColor::Yellow, CategoryColor::Green, CategoryColor::Gray];

pub fn json(title: &str, start: SystemTime, interval: Duration, profile: &Profile) -> serde_json::Result<String> {
    let at = |time: Duration| Timestamp::from_nanos_since_reference(time.as_nanos() as u64);
    let mut written = fxprof_processed_profile::Profile::new(title, start.into(), interval.into());
    let process = written.add_process(title, std::process::id(), at(Duration::ZERO));
    let thread = written.add_thread(process, std::process::id(), at(Duration::ZERO), true);
    let categories: Vec<[CategoryPairHandle; 2]> = (ENGAGED.iter().zip(COLORS))
        .map(|((_, name), color)| {
            let category = written.add_category(name, color);
            [category.into(), written.add_subcategory(category, "inlined")]
        })
        .collect();
    let add_frame = |frame: &ProfiledFrame| {
        let name = frame.source.as_ref().map_or(frame.name.clone(), |source| format!("{} ({source})", frame.name));
        let category_pair = categories[position(frame.engaged)][usize::from(frame.is_inlined)];
        let frame = Frame::Label(written.intern_string(&name));
        written.intern_frame(thread, FrameInfo { frame, category_pair, flags: FrameFlags::empty() })
    };
    let frames: Vec<_> = profile.frames.iter().map(add_frame).collect();
    for sample in &profile.samples {
        let stack =
            sample.stack.iter().fold(None, |outer, &frame| Some(written.intern_stack(thread, outer, frames[frame])));
        written.add_sample(thread, at(sample.time), stack, sample.processor_time.into(), 1);
    }
    serde_json::to_string(&written)
}
