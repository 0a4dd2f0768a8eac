//! The explanation as a page.

use std::fmt;

use super::graph::graph;
use crate::html;
use crate::source::Sources;
use crate::view::{self, Subject};

pub fn page(subject: &Subject, sources: &mut Sources) -> String {
    let data = view::data(subject, sources);
    let body = fmt::from_fn(|f| {
        writeln!(f, "<div id=\"view\"></div>")?;
        if let Some(last) = view::principal(subject.explanation).and_then(|compilation| compilation.stages.last()) {
            let blocks = last.blocks();
            write!(f, "<details><summary>Control-flow graph</summary>")?;
            writeln!(f, "<div class=\"scroll\">{}</div></details>", graph(&blocks))?;
        }
        writeln!(f, "{data}\n{}", view::SCRIPT)
    });
    html::page(subject.title, body).to_string()
}
