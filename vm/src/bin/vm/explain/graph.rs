//! Draws a control-flow graph.
//!
//! Each block is a row, in the order of the code. An edge to the next block goes straight down. Other edges run in lanes
//! beside the rows, forward ones on the right and backward ones on the left, so no edge crosses a block; the edges into
//! one block from one side share a lane.

use std::collections::BTreeMap;
use std::fmt::{self, Display, Formatter};

use patchpoint::inspect::BasicBlock;

use crate::html::text;

const LINE: usize = 14;
const GAP: usize = 20;
const LANE: usize = 10;
const WIDTH: usize = 350;
const MOST_COLUMNS: usize = 50;
const MOST_LINES: usize = 24;

/// The lane of the edges into each block, on one side.
type Lanes = BTreeMap<usize, usize>;

pub fn graph(blocks: &[BasicBlock]) -> impl Display {
    fmt::from_fn(move |f| {
        let edges = || {
            (0..)
                .zip(blocks)
                .flat_map(|(from, block)| block.successors.iter().map(move |&(to, chance)| (from, to, chance)))
        };
        let back = lanes(edges().filter(|&(from, to, _)| to <= from).map(|(from, to, _)| (from, to)));
        let forward = lanes(edges().filter(|&(from, to, _)| to > from + 1).map(|(from, to, _)| (from, to)));
        let margin = |lanes: &Lanes| LANE * (lanes.values().max().map_or(0, |lane| lane + 1) + 2);
        let (left, right) = (margin(&back), margin(&back) + WIDTH);
        let mut tops = vec![1];
        for block in blocks {
            tops.push(tops[tops.len() - 1] + LINE * block.text.lines().count().min(MOST_LINES) + LINE / 2 + GAP);
        }

        writeln!(f, "<svg class=\"graph\" width=\"{}\" height=\"{}\">", right + margin(&forward), tops[blocks.len()])?;
        write!(f, "<marker id=\"tip\" markerUnits=\"userSpaceOnUse\" markerWidth=\"8\" markerHeight=\"8\" ")?;
        writeln!(f, "refX=\"8\" refY=\"4\" orient=\"auto\"><path d=\"M0 0L8 4L0 8\"/></marker>")?;
        for (block, span) in blocks.iter().zip(tops.windows(2)) {
            draw_block(f, block, left, span[0], span[1] - span[0] - GAP)?;
        }
        for (from, to, chance) in edges() {
            let (bottom, top) = (tops[from + 1] - GAP, tops[to]);
            let (class, path) = match to {
                _ if to == from + 1 => ("next", format!("M{} {bottom}V{top}", left + WIDTH / 2)),
                _ if to > from => {
                    ("on", format!("M{right} {}H{}V{}H{right}", bottom - 5, right + LANE * (forward[&to] + 2), top + 6))
                }
                _ => {
                    ("back", format!("M{left} {}H{}V{}H{left}", bottom - 5, left - LANE * (back[&to] + 2) + 2, top + 6))
                }
            };
            write!(
                f,
                "<path class=\"{class}\" d=\"{path}\" stroke-width=\"{:.1}\" marker-end=\"url(#tip)\">",
                0.6 + 1.6 * chance
            )?;
            writeln!(f, "<title>b{from} to b{to}: {:.1}%</title></path>", 100.0 * chance)?;
        }
        write!(f, "</svg>")
    })
}

fn draw_block(f: &mut Formatter, block: &BasicBlock, x: usize, y: usize, height: usize) -> fmt::Result {
    write!(
        f,
        "<g><title>{}</title><rect x=\"{x}\" y=\"{y}\" width=\"{WIDTH}\" height=\"{height}\" rx=\"4\"/>",
        text(&block.text)
    )?;
    let mut lines: Vec<&str> = block.text.lines().collect();
    if lines.len() > MOST_LINES {
        lines.splice(MOST_LINES - 2..lines.len() - 1, ["  …"]);
    }
    for (number, line) in (1..).zip(lines) {
        let cut = line.char_indices().nth(MOST_COLUMNS).map_or(line.into(), |(at, _)| format!("{}…", &line[..at]));
        write!(f, "<text x=\"{}\" y=\"{}\">{}</text>", x + 6, y + LINE * number, text(&cut))?;
    }
    writeln!(f, "</g>")
}

/// Gives each target the innermost lane that is free over the rows that its edges span.
fn lanes(edges: impl Iterator<Item = (usize, usize)>) -> Lanes {
    let mut spans = BTreeMap::new();
    for (from, to) in edges {
        let (first, last) = spans.entry(to).or_insert((to, to));
        (*first, *last) = (from.min(*first), from.max(*last));
    }
    let mut spans: Vec<_> = spans.into_iter().collect();
    spans.sort_by_key(|&(_, (first, last))| (last, std::cmp::Reverse(first)));
    // The last row that each lane is taken until.
    let mut ends: Vec<usize> = Vec::new();
    let assign = |(to, (first, last))| {
        let lane = ends.iter().position(|&end| end < first).unwrap_or(ends.len());
        ends.resize(ends.len().max(lane + 1), 0);
        ends[lane] = last;
        (to, lane)
    };
    spans.into_iter().map(assign).collect()
}
