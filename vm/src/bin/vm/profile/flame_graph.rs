//! A profile as a picture. Each call lies on its caller, as wide as its share of the samples, in the colour of its tier.

use std::fmt::{self, Display, Formatter};

use patchpoint::inspect::Profile;

use super::{ENGAGED, position};
use crate::html::text;
use crate::words::{counted, cut, shortened};

const WIDTH: f64 = 1200.0;
const ROW: usize = 17;
const HEADING: usize = 52;
const LETTER: f64 = 6.7;

/// A narrower box would not be seen.
const NARROWEST: f64 = 0.3;

/// With less room than this, a name keeps its start rather than both ends.
const SHORTEST_NAME: usize = 24;

const COLORS: [&str; ENGAGED.len()] = ["#f29b8d", "#f6bd7d", "#efdc7e", "#9fd49a", "#cdd2da"];

/// A frame that some neighbouring samples share, with all its callers.
struct Call {
    frame: usize,
    depth: usize,
    first: usize,
    samples: usize,
}

pub fn draw(title: &str, profile: &Profile) -> impl Display {
    fmt::from_fn(move |f| {
        let (total, calls) = (profile.samples.len(), calls(profile));
        let height = HEADING + ROW * calls.iter().map(|call| call.depth + 1).max().unwrap_or(0);
        write!(f, "<svg xmlns=\"http://www.w3.org/2000/svg\" viewBox=\"0 0 {WIDTH} {height}\" ")?;
        writeln!(
            f,
            "font-family=\"monospace\" font-size=\"11\">\n<rect width=\"100%\" height=\"100%\" fill=\"white\"/>"
        )?;
        writeln!(f, "<text x=\"4\" y=\"16\" font-size=\"14\">{}: {}</text>", text(title), counted(total, "sample"))?;
        let legend = ENGAGED.iter().zip(COLORS).map(|(&(_, name), color)| (name, color, false));
        for (place, (name, color, is_inlined)) in (0..).zip(legend.chain([("inlined", COLORS[3], true)])) {
            draw_box(f, (4.0 + 180.0 * f64::from(place), 24), 170.0, (color, is_inlined), name, name)?;
        }
        for call in calls {
            let (frame, scale) = (&profile.frames[call.frame], WIDTH / total as f64);
            let (tier, percent) = (position(frame.engaged), 100.0 * call.samples as f64 / total as f64);
            let source = frame.source.as_ref().map(|source| format!(" ({source})")).unwrap_or_default();
            let (inlined, samples) = (if frame.is_inlined { ", inlined" } else { "" }, counted(call.samples, "sample"));
            let details = format!("{}{source}: {}{inlined}, {samples}, {percent:.1}%", frame.name, ENGAGED[tier].1);
            let corner = (scale * call.first as f64, height - ROW * (call.depth + 1));
            draw_box(f, corner, scale * call.samples as f64, (COLORS[tier], frame.is_inlined), &frame.name, &details)?;
        }
        write!(f, "</svg>")
    })
}

fn draw_box(
    f: &mut Formatter,
    (x, y): (f64, usize),
    width: f64,
    (color, is_inlined): (&str, bool),
    name: &str,
    details: &str,
) -> fmt::Result {
    let (opacity, style) = if is_inlined { (0.5, "italic") } else { (1.0, "normal") };
    write!(
        f,
        "<g><title>{}</title><rect x=\"{x:.1}\" y=\"{y}\" width=\"{width:.1}\" height=\"{ROW}\" ",
        text(details)
    )?;
    write!(f, "fill=\"{color}\" fill-opacity=\"{opacity}\" stroke=\"white\" stroke-width=\"0.5\"/>")?;
    if let letters @ 4.. = ((width - 4.0) / LETTER) as usize {
        let name = cut(&shortened(name, letters.max(SHORTEST_NAME)), letters);
        write!(f, "<text x=\"{:.1}\" y=\"{}\" font-style=\"{style}\">{}</text>", x + 3.0, y + 12, text(&name))?;
    }
    writeln!(f, "</g>")
}

/// Those that are wide enough to draw.
fn calls(profile: &Profile) -> Vec<Call> {
    let mut stacks: Vec<&[usize]> = profile.samples.iter().map(|sample| &sample.stack[..]).collect();
    stacks.sort_unstable();
    let fewest = NARROWEST / WIDTH * stacks.len() as f64;
    let (mut open, mut calls) = (Vec::<Call>::new(), Vec::new());
    for (number, stack) in stacks.into_iter().chain([&[][..]]).enumerate() {
        let shared = open.iter().zip(stack).take_while(|(call, frame)| call.frame == **frame).count();
        let ended = open.drain(shared..).map(|call| Call { samples: number - call.first, ..call });
        calls.extend(ended.filter(|call| call.samples as f64 >= fewest));
        open.extend((shared..stack.len()).map(|depth| Call { frame: stack[depth], depth, first: number, samples: 0 }));
    }
    calls
}
