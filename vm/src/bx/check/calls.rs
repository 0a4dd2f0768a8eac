//! Checks calls.

use super::built_in::{BUILT_IN, translation};
use super::expressions::{Typed, UNKNOWN};
use super::statements::Body;
use super::{Item, Origin};
use crate::bx::diagnostics::counted;
use crate::bx::intrinsics::{Intrinsic, SYSTEM_CALLS, Slot};
use crate::bx::program::{Callee, Expression, ExpressionKind};
use crate::bx::source::Span;
use crate::bx::syntax::tree::{self, Name};

impl<'s> Body<'_, 's, '_> {
    #[inline(never)]
    pub fn call(&mut self, name: Name<'s>, written: &[tree::Expression<'s>], span: Span) -> Typed<'s> {
        let mut arguments = Vec::with_capacity(written.len());
        for argument in written {
            arguments.push(self.expression(argument));
        }
        self.apply(name, arguments, span)
    }

    #[inline(never)]
    fn apply(&mut self, name: Name<'s>, arguments: Vec<Expression<'s>>, span: Span) -> Typed<'s> {
        match self.item(name.text) {
            Some((Item::Procedure(index), _)) => return self.call_procedure(name, index, arguments, span),
            Some((item, declared)) => {
                let kind = if matches!(item, Item::Constant(_)) { "constant" } else { "variable" };
                let message = format!("`{}` is a {kind}, not a procedure", name.text);
                self.script.errors.error(name.span, message).context(declared, "it is declared here");
            }
            None => {
                if let Some(&found) = BUILT_IN.iter().find(|(own, _)| *own == name.text) {
                    return self.built_in(found, arguments, span);
                }
                if let Some((callee, parameters, result)) = self.primitive(name.text) {
                    assert_eq!(arguments.len(), parameters.len(), "the library miscounts for `{}`", name.text);
                    let arguments =
                        arguments.into_iter().zip(parameters).map(|(it, slot)| self.fit(it, slot.ty(), None));
                    let arguments = arguments.collect();
                    return (ExpressionKind::Call(callee, self.keep(arguments)), result.ty());
                }
                let names = self.script.names.iter();
                let declared = names.filter(|(_, (item, _))| matches!(item, Item::Procedure(_))).map(|(&own, _)| own);
                let meant = self.script.errors.closest(name.text, declared.chain(BUILT_IN.iter().map(|&(own, _)| own)));
                let message = format!("there is no procedure named `{}`", name.text);
                self.script.errors.error(name.span, message).suggest(meant).help_if(translation(name.text));
            }
        }
        UNKNOWN
    }

    fn call_procedure(&mut self, name: Name, index: u32, mut arguments: Vec<Expression<'s>>, span: Span) -> Typed<'s> {
        let signature = &self.script.signatures[index as usize];
        let (count, result) = (signature.parameters.len(), signature.result);
        if arguments.len() != count {
            let message = format!("`{}` takes {}, not {}", name.text, counted(count, "argument"), arguments.len());
            self.script.errors.error(span, message).context(signature.name.span, "it is declared here");
        } else {
            for (position, argument) in arguments.iter_mut().enumerate() {
                let parameter = self.script.signatures[index as usize].parameters[position];
                *argument = self.fit(*argument, parameter.ty, Some((parameter.name.span, "for this parameter")));
            }
        }
        self.raise_from(index, span);
        self.raise_unlisted(span);
        (ExpressionKind::Call(Callee::Procedure(index), self.keep(arguments)), result)
    }

    /// What only the library can call, with its parameters and its result.
    fn primitive(&mut self, name: &str) -> Option<(Callee<'s>, &'static [Slot], Slot)> {
        if self.origin == Origin::Script {
            return None;
        }
        if let Some(intrinsic) = Intrinsic::named(name) {
            let (parameters, result) = intrinsic.signature();
            return Some((Callee::Intrinsic(intrinsic), parameters, result));
        }
        let (call, imports) = (SYSTEM_CALLS.iter().find(|call| call.name == name)?, &mut self.script.program.imports);
        let index = imports.iter().position(|known| known.name == name).unwrap_or_else(|| {
            imports.push(call);
            imports.len() - 1
        });
        Some((Callee::Import(index as u32), call.parameters, call.result))
    }
}
