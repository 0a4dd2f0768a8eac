//! What is wrong with a script, and how that is shown.

use std::fmt::Write;

use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};

use super::source::{Sources, Span};

/// More errors than these are only counted.
const MOST_SHOWN: usize = 30;

/// A script has errors. It displays them in order, each with its line and the place marked.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{0}")]
pub struct InvalidScript(pub(super) String);

#[derive(Default)]
pub struct Diagnostics {
    errors: Vec<Diagnostic>,
}

pub struct Diagnostic {
    message: String,
    span: Span,
    label: String,
    /// Another place that explains it.
    context: Option<(Span, String)>,
    help: Option<String>,
}

impl Diagnostics {
    pub fn error(&mut self, span: Span, message: impl Into<String>) -> &mut Diagnostic {
        self.errors.push(Diagnostic { message: message.into(), span, label: String::new(), context: None, help: None });
        self.errors.last_mut().expect("it was just added")
    }

    pub fn is_empty(&self) -> bool {
        self.errors.is_empty()
    }

    pub fn count(&self) -> usize {
        self.errors.len()
    }

    /// The candidate that `name` is most likely a misspelling of. A flood of errors gets no suggestions, since each costs
    /// a look at every name.
    pub fn closest<'n>(&self, name: &str, candidates: impl Iterator<Item = &'n str>) -> Option<&'n str> {
        const LONGEST: usize = 100;
        if self.errors.len() > MOST_SHOWN || name.len() > LONGEST {
            return None;
        }
        let (most, name) = (name.len().max(3) / 3, name.to_ascii_lowercase());
        let near = candidates.filter(|candidate| candidate.len().abs_diff(name.len()) <= most);
        let distances = near.map(|candidate| (strsim::osa_distance(&name, &candidate.to_ascii_lowercase()), candidate));
        distances.min().filter(|&(distance, _)| distance <= most && distance < name.len()).map(|(_, found)| found)
    }

    pub fn render(mut self, sources: &Sources) -> InvalidScript {
        self.errors.sort_by_key(|error| error.span.start);
        let shown: Vec<_> = self.errors.iter().take(MOST_SHOWN).map(|error| error.render(sources)).collect();
        let (mut text, count) = (shown.join("\n\n"), self.errors.len());
        if count > 1 {
            let _ = write!(text, "\n\nerror: {} has {count} errors", sources.files[0].name);
        }
        if count > MOST_SHOWN {
            let _ = write!(text, ", of which the first {MOST_SHOWN} are shown");
        }
        InvalidScript(text)
    }
}

impl Diagnostic {
    pub fn label(&mut self, label: impl Into<String>) -> &mut Self {
        self.label = label.into();
        self
    }

    pub fn context(&mut self, span: Span, label: impl Into<String>) -> &mut Self {
        self.context = Some((span, label.into()));
        self
    }

    pub fn help(&mut self, help: impl Into<String>) -> &mut Self {
        self.help = Some(help.into());
        self
    }

    pub fn help_if(&mut self, help: Option<impl Into<String>>) -> &mut Self {
        match help {
            Some(help) => self.help(help),
            None => self,
        }
    }

    pub fn suggest(&mut self, name: Option<&str>) -> &mut Self {
        self.help_if(name.map(|name| format!("did you mean `{name}`?")))
    }

    fn render(&self, sources: &Sources) -> String {
        /// Places further apart than this many bytes get a snippet each, so that the text between is not read.
        const NEAR: u32 = 2000;
        let mut marks = vec![(AnnotationKind::Primary, self.span, self.label.as_str())];
        marks.extend(self.context.iter().map(|(span, label)| (AnnotationKind::Context, *span, label.as_str())));
        let are_near = |first: u32, second: u32| {
            first.abs_diff(second) < NEAR && sources.file_of(first) == sources.file_of(second)
        };
        let snippets = marks.chunk_by(|first, second| are_near(first.1.start, second.1.start)).map(|marks| {
            let source = &sources.files[sources.file_of(marks[0].1.start)];
            let starts = marks.iter().map(|(_, span, _)| span.start);
            let (line, first) = source.line(starts.clone().min().unwrap_or(0));
            let text = source.text.at(first.to(source.line(starts.max().unwrap_or(0)).1));
            let annotations = marks.iter().map(|&(kind, span, label)| {
                // Only the first line of a long construct is marked.
                let end = span.end.min(source.line(span.start).1.end);
                let range = (span.start - first.start) as usize..(end - first.start) as usize;
                kind.span(range).label(Some(label).filter(|label| !label.is_empty()))
            });
            Snippet::source(text).path(&source.name).line_start(line).annotations(annotations)
        });
        let group = Group::with_title(Level::ERROR.primary_title(&self.message)).elements(snippets);
        let text = Renderer::plain().render(&[group.elements(self.help.iter().map(|help| Level::HELP.message(help)))]);
        // The renderer replaces only the control characters of ASCII.
        text.replace(|character: char| character.is_control() && character != '\n', "\u{fffd}")
    }
}

/// `1 value`, `2 values`.
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
