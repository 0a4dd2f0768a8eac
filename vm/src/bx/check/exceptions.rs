//! Checks that each exception is handled or listed, and that each handler can be reached.
//!
//! The two built-in exceptions need be neither handled nor listed, so any procedure may raise them.

use hashbrown::HashMap;

use super::statements::Body;
use super::{Checker, Origin};
use crate::bx::program::{Callee, Expression, ExpressionKind, StatementKind};
use crate::bx::source::Span;
use crate::bx::syntax::tree::{self, Name};
use crate::bx::types::Type;

/// Each with the library's procedure that raises it for a script. The first has the bit 1, and the second the bit 2.
pub const BUILT_IN_EXCEPTIONS: [(&str, &str); 2] =
    [("IOError", "raise_io_error"), ("FormatError", "raise_format_error")];

impl<'s> Checker<'s, '_> {
    pub fn exception(&mut self, name: Name<'s>, origin: Origin) -> Option<u32> {
        if let Some(&(index, _)) = self.exceptions.get(name.text).filter(|_| origin == Origin::Script) {
            return Some(index);
        }
        let built_in = BUILT_IN_EXCEPTIONS.map(|(name, _)| name);
        if let Some(position) = built_in.iter().position(|&own| own == name.text) {
            return Some(*self.built_in_exceptions[position].get_or_insert_with(|| {
                self.program.exceptions.push(name.text);
                self.program.exceptions.len() as u32 - 1
            }));
        }
        let meant = self.errors.closest(name.text, self.exceptions.keys().copied().chain(built_in));
        let error = self.errors.error(name.span, format!("there is no exception named `{}`", name.text));
        error.help(format!("declare it with `exception {};`", name.text)).suggest(meant);
        error.help_if((name.text == "ValueError").then_some("text that is no number raises `FormatError`"));
        None
    }

    /// Its position among the built-in ones, if it is one.
    fn built_in_position(&self, exception: u32) -> Option<usize> {
        self.built_in_exceptions.iter().position(|&own| own == Some(exception))
    }
}

impl<'s> Body<'_, 's, '_> {
    #[inline(never)]
    pub fn raise_statement(&mut self, name: Name<'s>, keyword: Span) -> StatementKind<'s> {
        let Some(exception) = self.script.exception(name, self.origin) else { return StatementKind::Raise(0) };
        self.raise(exception, keyword.to(name.span));
        match self.script.built_in_position(exception) {
            Some(position) if self.origin == Origin::Script => {
                let callee = Callee::Procedure(self.script.library_procedure(BUILT_IN_EXCEPTIONS[position].1));
                StatementKind::Evaluate(Expression {
                    kind: ExpressionKind::Call(callee, &[]),
                    ty: Type::VOID,
                    span: keyword,
                })
            }
            _ => StatementKind::Raise(exception),
        }
    }

    /// Notes that a call raises what its procedure lists.
    pub fn raise_from(&mut self, procedure: u32, span: Span) {
        self.script.signatures[procedure as usize].raises.clone().into_iter().for_each(|it| self.raise(it, span));
    }

    /// Notes that it can also raise the built-in exceptions.
    pub fn raise_unlisted(&mut self, span: Span) {
        self.script.built_in_exceptions.into_iter().flatten().for_each(|exception| self.raise(exception, span));
    }

    #[inline(never)]
    pub fn try_statement(
        &mut self,
        body: &[tree::Statement<'s>],
        written: &[(Name<'s>, tree::Block<'s>)],
    ) -> (StatementKind<'s>, bool) {
        let mut seen = HashMap::new();
        let caught: Vec<_> = written.iter().map(|&(name, _)| self.open_handler(name, &mut seen)).collect();
        let built_in = caught.iter().filter_map(|&exception| self.script.built_in_position(exception?));
        let built_in = built_in.fold(0, |bits, position| bits | 1 << position);
        self.script.program.handles_built_in |= built_in != 0;
        self.has_try = true;
        let (body, mut all_leave) = self.block(body);
        for (&(name, _), exception) in written.iter().zip(&caught) {
            if exception.and_then(|exception| self.handlers.get_mut(&exception)?.pop()) == Some(false) {
                let error = self.script.errors.error(name.span, "nothing can reach this handler");
                error.label(format!("the `try` never raises `{}`", name.text));
                if self.script.exceptions.contains_key(name.text)
                    && BUILT_IN_EXCEPTIONS.iter().any(|it| it.0 == name.text)
                {
                    error.help("the script's own exception hides the built-in one of that name");
                }
            }
        }
        let mut handlers = Vec::new();
        for ((_, block), exception) in written.iter().zip(caught) {
            let (block, leaves) = self.block(block);
            handlers.push((exception.unwrap_or(0), block));
            all_leave &= leaves;
        }
        (StatementKind::Try(body, self.keep(handlers), built_in), all_leave)
    }

    fn open_handler(&mut self, name: Name<'s>, seen: &mut HashMap<&'s str, Span>) -> Option<u32> {
        if let Some(first) = seen.insert(name.text, name.span) {
            let error = self.script.errors.error(name.span, format!("`{}` is handled twice", name.text));
            error.context(first, "first here");
            return None;
        }
        let exception = self.script.exception(name, self.origin)?;
        self.handlers.entry(exception).or_default().push(false);
        Some(exception)
    }

    /// Notes that what stands at `span` can raise an exception.
    fn raise(&mut self, exception: u32, span: Span) {
        if let Some(is_reached) = self.handlers.get_mut(&exception).and_then(|handlers| handlers.last_mut()) {
            *is_reached = true;
        } else if self.signature().raises.binary_search(&exception).is_err()
            && self.script.built_in_position(exception).is_none()
        {
            let (name, procedure) = (self.script.program.exceptions[exception as usize], self.signature().name.text);
            let mut help = format!("catch it with `try {{ … }} except {name} {{ … }}`");
            if procedure != "main" {
                help += &format!(", or add `raises {name}` to `{procedure}`");
            }
            let error = self.script.errors.error(span, format!("the exception `{name}` is not caught"));
            error.label("this can raise it").help(help);
        }
    }
}
