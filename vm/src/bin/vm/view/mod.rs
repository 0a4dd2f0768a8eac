//! One function in a page, from its source to its code, as columns that `view.js` draws. Both pages have it.
//!
//! Most lines are the same in many stages, so each is stored once.

use std::collections::HashMap;
use std::fmt::{self, Display};

use patchpoint::Tier;
use patchpoint::inspect::{Compilation, Explanation, Heat, Line, LineKind, Listing, Origin};
use serde_json::{Value, json};

use crate::source::{self, SourceLine, Sources};
use crate::terminal::plain;
use crate::words::grouped;

/// What every page with a view has once, after the data.
pub const SCRIPT: &str = concat!("<script>\n", include_str!("view.js"), "</script>");

/// What a view shows.
pub struct Subject<'a> {
    pub index: u32,
    pub title: &'a str,
    pub explanation: &'a Explanation,
    /// The names of two settings, and the code under the second.
    pub against: Option<([&'a str; 2], &'a Compilation)>,
}

/// A line's text, its comment, its origin's number and whether it is a label.
type Stored = (String, String, Option<usize>, bool);

#[derive(Default)]
struct Columns {
    origins: HashMap<Origin, usize>,
    lines: HashMap<Stored, usize>,
    columns: Vec<Value>,
}

/// The element that holds a view's data.
pub fn data(subject: &Subject, sources: &mut Sources) -> impl Display + use<> {
    let Subject { index, title, explanation, against } = *subject;
    let (mut columns, compilations) = (Columns::default(), &explanation.compilations);
    let main = principal(explanation);
    let codes = main.into_iter().chain(against.map(|(_, other)| other)).filter_map(|it| it.code.as_ref().ok());
    let stages = main.iter().flat_map(|it| &it.stages).map(|stage| &stage.listing);
    let own = sources.lines([&explanation.stack_code]);
    if !own.is_empty() {
        let source = sources.lines([&explanation.stack_code].into_iter().chain(stages).chain(codes.clone()));
        columns.add_source(&source, codes.clone().next());
    }
    let has_source = own.iter().any(|line| line.text.is_some());
    columns.add_listing("stack code", !has_source, &explanation.stack_code);
    for compilation in compilations {
        let is_main = main.is_some_and(|main| std::ptr::eq(main, compilation));
        let prefix = if compilations.len() > 1 { format!("{}: ", heading(compilation)) } else { String::new() };
        for (number, stage) in (1..).zip(&compilation.stages) {
            let is_open = is_main && against.is_none() && number == compilation.stages.len();
            columns.add_listing(&format!("{prefix}{}", stage.pass), is_open, &stage.listing);
        }
        columns.add_code(&prefix, against.filter(|_| is_main).map(|(sides, _)| sides[0]), is_main, compilation);
    }
    against.into_iter().for_each(|(sides, other)| columns.add_code("", Some(sides[1]), true, other));

    let mut lines: Vec<_> = columns.lines.into_iter().collect();
    lines.sort_by_key(|&(_, number)| number);
    let variables = main.iter().flat_map(|it| &it.variables);
    let notes = explanation.history.iter().chain(main.iter().flat_map(|it| &it.loops));
    let data = json!({
        "title": plain(title),
        "notes": notes.map(plain).collect::<Vec<_>>(),
        "variables": variables.map(|it| [&*it.name, &it.origin, it.kind, &it.reason].map(plain)).collect::<Vec<_>>(),
        "lines": lines.into_iter().map(|(line, _)| line).collect::<Vec<_>>(),
        "columns": columns.columns,
    });
    // Without that character, nothing in it can end the element.
    let data = data.to_string().replace('<', "\\u003c");
    fmt::from_fn(move |f| write!(f, "<script type=\"application/json\" id=\"data-f{index}\">{data}</script>"))
}

/// The compilation for calls in the highest tier.
pub fn principal(explanation: &Explanation) -> Option<&Compilation> {
    explanation.compilations.iter().rfind(|compilation| compilation.patchpoint.is_none())
}

pub fn heading(compilation: &Compilation) -> String {
    let entry = compilation.patchpoint.as_ref().map_or("a call".into(), |place| format!("the patchpoint at {place}"));
    format!("Tier {}, from {entry}", compilation.tier as u8)
}

pub fn code_name(tier: Tier) -> &'static str {
    if tier == Tier::Native { "native code" } else { "bytecode" }
}

/// For each line, how often it runs if that is news: at the start of a block, or after a branch.
pub fn heats(lines: &[Line]) -> impl Iterator<Item = Option<Heat>> {
    let mut last = None;
    lines.iter().map(move |line| {
        last = last.filter(|_| line.kind != LineKind::Label);
        line.heat.filter(|&heat| last.replace(heat) != Some(heat))
    })
}

pub fn show_heat(heat: Heat) -> String {
    match heat {
        Heat::Count(count) => grouped(count),
        Heat::PerCall(times @ 9.95..) => format!("{}×", grouped(times.round() as u64)),
        Heat::PerCall(times) => format!("{times:.2}×"),
        _ => String::new(),
    }
}

impl Columns {
    fn line(&mut self, text: &str, comment: &str, origin: Option<&Origin>, is_label: bool) -> usize {
        let (origins, lines) = (self.origins.len(), self.lines.len());
        let origin = origin.map(|origin| *self.origins.entry(origin.clone()).or_insert(origins));
        *self.lines.entry((plain(text), plain(comment), origin, is_label)).or_insert(lines)
    }

    /// Each of the `heats` has a line's position, a text, and a weight for the lines from there on.
    fn add(&mut self, title: &str, kind: &str, is_open: bool, lines: &[usize], heats: &[(usize, String, f64)]) {
        let column = json!({"title": plain(title), "kind": kind, "isOpen": is_open, "lines": lines, "heats": heats});
        self.columns.push(column);
    }

    /// With the instructions that ran in some code.
    fn add_source(&mut self, source: &[SourceLine], code: Option<&Listing>) {
        let groups = code.map(source::by_origin).unwrap_or_default();
        let (mut lines, mut heats) = (Vec::new(), Vec::new());
        for (position, line) in source.iter().enumerate() {
            let (last, (file, number)) = (position.checked_sub(1).map(|last| &source[last]), line.file_and_number());
            if last.is_none_or(|last| last.file_and_number().0 != file) {
                lines.push(self.line(file, "", None, true));
            } else if line.text.is_some() && last.is_some_and(|last| !line.follows(last)) {
                lines.push(self.line("    …", "", None, false));
            }
            let executed = source::executed(groups.get(&Some(&line.origin)).into_iter().flatten());
            heats.push((lines.len(), if executed > 0 { grouped(executed) } else { String::new() }, executed as f64));
            let text = format!("{number:5}  {}", line.text.as_deref().unwrap_or_default());
            lines.push(self.line(&text, "", Some(&line.origin), false));
        }
        self.add("source", "source", true, &lines, &heats);
    }

    fn add_listing(&mut self, title: &str, is_open: bool, listing: &Listing) {
        let store =
            |line: &Line| self.line(&line.text, &line.names, line.origin.as_ref(), line.kind == LineKind::Label);
        let lines: Vec<usize> = listing.lines.iter().map(store).collect();
        let weight = |heat| match heat {
            Heat::Count(count) => count as f64,
            Heat::PerCall(times) => (f64::from(times) * 100.0).round(),
            _ => 0.0,
        };
        let heats = heats(&listing.lines).enumerate();
        let heats: Vec<_> = heats.filter_map(|(at, heat)| Some((at, show_heat(heat?), weight(heat?)))).collect();
        self.add(title, "code", is_open, &lines, &heats);
    }

    fn add_code(&mut self, prefix: &str, side: Option<&str>, is_open: bool, compilation: &Compilation) {
        let side = side.map(|side| format!(", {side}")).unwrap_or_default();
        let title = format!("{prefix}{}{side}", code_name(compilation.tier));
        match &compilation.code {
            Ok(code) => self.add_listing(&title, is_open, code),
            Err(reason) => {
                let line = self.line(reason, "", None, false);
                self.add(&title, "source", is_open, &[line], &[]);
            }
        }
    }
}
