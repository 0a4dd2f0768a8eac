//! Draws lines on two logarithmic axes.

use crate::Series;

const WIDTH: f64 = 760.0;
const HEIGHT: f64 = 400.0;

/// The edges of the plot. The legend is to its right.
const LEFT: f64 = 64.0;
const RIGHT: f64 = 600.0;
const TOP: f64 = 44.0;
const BOTTOM: f64 = 350.0;

/// Okabe and Ito's, which people with colour blindness can tell apart.
const COLOURS: [&str; 7] = ["#d55e00", "#0072b2", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#555555"];

struct Axis {
    least: f64,
    greatest: f64,
    pixels: [f64; 2],
}

impl Axis {
    fn around(values: impl Iterator<Item = f64> + Clone, pixels: [f64; 2]) -> Self {
        Self {
            least: values.clone().fold(f64::MAX, f64::min) / 1.2,
            greatest: values.fold(0.0, f64::max) * 1.2,
            pixels,
        }
    }

    fn place(&self, value: f64) -> f64 {
        let share = (value / self.least).ln() / (self.greatest / self.least).ln();
        (self.pixels[0] + share * (self.pixels[1] - self.pixels[0])).round()
    }

    /// The values 1 and 3 times a power of ten, each with its place.
    fn ticks(&self) -> impl Iterator<Item = (f32, f64)> {
        let values = (-4..9).flat_map(|power| [1.0, 3.0].map(|digit| digit * 10f64.powi(power)));
        values
            .filter(|value| (self.least..self.greatest).contains(value))
            .map(|value| (value as f32, self.place(value)))
    }
}

pub fn draw(title: &str, all: &[Series]) -> String {
    let points = all.iter().flat_map(|(_, points)| points);
    let sizes = Axis::around(points.clone().map(|point| point.0), [LEFT, RIGHT]);
    let times = Axis::around(points.map(|point| point.1), [BOTTOM, TOP]);
    let mut parts = vec![
        format!(
            r#"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {HEIGHT}" font-family="sans-serif" font-size="13">"#
        ),
        format!(r#"<rect width="{WIDTH}" height="{HEIGHT}" fill="white"/>"#),
        text(LEFT, 24.0, "start", title),
        text((LEFT + RIGHT) / 2.0, HEIGHT - 10.0, "middle", "size of the job"),
    ];
    for (size, x) in sizes.ticks() {
        parts.extend([
            line(&[(x, TOP), (x, BOTTOM)], "#e4e4e4", 1),
            text(x, BOTTOM + 18.0, "middle", &size.to_string()),
        ]);
    }
    for (time, y) in times.ticks() {
        parts.extend([
            line(&[(LEFT, y), (RIGHT, y)], "#e4e4e4", 1),
            text(LEFT - 8.0, y + 4.0, "end", &format!("{time} s")),
        ]);
    }
    for (index, (name, points)) in all.iter().enumerate().rev() {
        let (colour, width, y) =
            (COLOURS[index % COLOURS.len()], if index == 0 { 4 } else { 2 }, TOP + 12.0 + 22.0 * index as f64);
        let points: Vec<_> = points.iter().map(|&(size, time)| (sizes.place(size), times.place(time))).collect();
        parts.extend([line(&points, colour, width), line(&[(RIGHT + 16.0, y), (RIGHT + 40.0, y)], colour, width)]);
        parts.push(text(RIGHT + 48.0, y + 4.0, "start", name));
    }
    parts.join("\n") + "\n</svg>\n"
}

fn line(points: &[(f64, f64)], colour: &str, width: u32) -> String {
    let points: Vec<_> = points.iter().map(|(x, y)| format!("{x},{y}")).collect();
    format!(r#"<polyline points="{}" fill="none" stroke="{colour}" stroke-width="{width}"/>"#, points.join(" "))
}

fn text(x: f64, y: f64, anchor: &str, words: &str) -> String {
    format!(
        r#"<text x="{x}" y="{y}" text-anchor="{anchor}">{}</text>"#,
        words.replace('&', "&amp;").replace('<', "&lt;")
    )
}
