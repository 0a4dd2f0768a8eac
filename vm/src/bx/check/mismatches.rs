//! Says that a value has the wrong type, and what was probably meant.

use super::expressions::Reason;
use super::statements::Body;
use crate::bx::program::{Expression, ExpressionKind};
use crate::bx::types::{Shape, Type};

impl Body<'_, '_, '_> {
    #[inline(never)]
    pub fn require(&mut self, value: &Expression, wanted: Type, reason: Reason) {
        if value.ty == wanted || value.ty == Type::UNKNOWN || wanted == Type::UNKNOWN {
            return;
        }
        let is_namesake = self.show(value.ty) == self.show(wanted);
        let describe = |ty| match ty {
            Type::VOID => "a call with no result".into(),
            Type::FLOAT | Type::STRING if is_namesake => format!("the built-in `{}`", self.show(ty)),
            _ => format!("`{}`", self.show(ty)),
        };
        let message = format!("expected {}, found {}", describe(wanted), describe(value.ty));
        let help = self.conversion(value, wanted).or_else(|| self.other_remedy(value.ty, wanted).map(Into::into));
        let error = self.script.errors.error(value.span, message).help_if(help);
        reason.map(|(span, label)| error.context(span, label));
    }

    fn conversion(&self, value: &Expression, wanted: Type) -> Option<String> {
        let help = match (value.ty, value.kind, wanted) {
            (Type::INT, ExpressionKind::Constant(number), Type::FLOAT) => {
                return Some(format!("write `{number}.0`, or convert an integer with `tofloat(x)`"));
            }
            (Type::STRING, ExpressionKind::Text(text), Type::INT) if text.len() == 1 => {
                let character = char::from(text.as_bytes()[0]);
                return Some(format!("a character is written `{character:?}`, and `toint(s)` reads a number"));
            }
            (Type::INT, ExpressionKind::Byte(_), Type::STRING) => "`chr(s[i])` is the string of that byte",
            (Type::INT, ExpressionKind::Constant(0), Type::STRING) => {
                "the empty string is `\"\"`, and `str(x)` has a number's digits"
            }
            (Type::INT, _, Type::STRING) => "convert it: `str(x)` has its digits, and `chr(x)` is that one byte",
            (Type::FLOAT | Type::BOOL, _, Type::STRING) => "convert it with `str(x)`",
            (Type::NULL, _, Type::STRING) => "the empty string is `\"\"`",
            (Type::INT | Type::STRING, _, Type::FLOAT) => "convert it with `tofloat(x)`",
            (Type::FLOAT | Type::STRING, _, Type::INT) => "convert it with `toint(x)`",
            _ => return None,
        };
        Some(help.into())
    }

    fn other_remedy(&self, found: Type, wanted: Type) -> Option<&'static str> {
        let types = &self.script.program.types;
        Some(match (found, wanted) {
            (Type::INT, Type::BOOL) => "compare it, as in `x != 0`",
            (Type::FLOAT, Type::BOOL) => "compare it, as in `x != 0.0`",
            (Type::STRING, Type::BOOL) => "compare it, as in `s != \"\"`",
            (_, Type::BOOL) if types.target(found).is_some() => "compare it, as in `p != null`",
            _ if types.target(wanted) == Some(found) => "take its address with `&`",
            _ if types.target(found) == Some(wanted) => "read what it points to with `*`",
            _ if matches!(types[found], Shape::Array(element, _) if types.target(wanted) == Some(element)) => {
                "take the address of its first element, as in `&a[0]`"
            }
            (Type::INT, _) if types.target(wanted).is_some() => "a pointer to nothing is `null`",
            (Type::INT, _) if types.is_aggregate(wanted) => "an array or a struct is declared with `= 0`",
            _ => return None,
        })
    }
}
