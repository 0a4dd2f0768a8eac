//! The explanation as a page.

use std::fmt::{self, Formatter};

use patchpoint::inspect::{Compilation, Explanation};

use super::graph::graph;
use crate::html::{self, text};

pub fn page(title: &str, explanation: &Explanation) -> String {
    let body = fmt::from_fn(|f| {
        writeln!(f, "<p>{}</p>", text(&explanation.history.join(" ")))?;
        writeln!(f, "<h2>Tier 0: stack code</h2>\n<pre>{}</pre>", text(&explanation.stack_code))?;
        explanation.compilations.iter().try_for_each(|compilation| section(f, compilation))
    });
    html::page(title, body).to_string()
}

fn section(f: &mut Formatter, compilation: &Compilation) -> fmt::Result {
    writeln!(f, "<h2>{}</h2>", text(&super::heading(compilation)))?;
    write!(f, "<div class=\"scroll\"><table class=\"words\"><thead><tr><th>variable<th>of<th>kind<th>reason<tbody>")?;
    for variable in &compilation.variables {
        let (name, origin, reason) = (text(&variable.name), text(&variable.origin), text(&variable.reason));
        writeln!(f, "<tr><td>{name}<td>{origin}<td>{}<td>{reason}", variable.kind)?;
    }
    writeln!(f, "</table></div>")?;
    compilation.loops.iter().try_for_each(|verdict| writeln!(f, "<p>{}</p>", text(verdict)))?;
    writeln!(f, "<div class=\"columns\">")?;
    for stage in &compilation.stages {
        writeln!(f, "<div><h3>After {}</h3><pre>{}</pre></div>", text(&stage.pass), text(&stage.text))?;
    }
    writeln!(f, "</div>\n<div class=\"columns\">")?;
    if let Some(last) = compilation.stages.last() {
        writeln!(f, "<div><h3>Control-flow graph</h3><div class=\"scroll\">{}</div></div>", graph(&last.blocks))?;
    }
    let (name, code) = super::result(compilation);
    writeln!(f, "<div><h3>{name}</h3><pre>{}</pre></div></div>", text(code))
}
