//! The procedures that a script can call without declaring them.

use super::expressions::{Typed, UNKNOWN};
use super::statements::Body;
use crate::bx::diagnostics::counted;
use crate::bx::intrinsics::Intrinsic;
use crate::bx::program::{Callee, Expression, ExpressionKind};
use crate::bx::source::Span;
use crate::bx::types::{Shape, Type};

const INT: Type = Type::INT;
const BOOL: Type = Type::BOOL;
const FLOAT: Type = Type::FLOAT;
const STRING: Type = Type::STRING;

/// A procedure that gives back its argument.
const SAME: &str = "";

/// The types of the arguments, and the library's procedure or the intrinsic that takes them.
type Form = (&'static [Type], &'static str);

const WRITE: &[Form] =
    &[(&[INT], "write_int"), (&[BOOL], "write_bool"), (&[FLOAT], "write_float"), (&[STRING], "write_string")];

/// Each with its forms, the shortest first. `write` and `ewrite` take any number of theirs, and `len` has its own rule.
pub const BUILT_IN: &[(&str, &[Form])] = &[
    (
        "print",
        &[(&[INT], "print_int"), (&[BOOL], "print_bool"), (&[FLOAT], "print_float"), (&[STRING], "print_string")],
    ),
    ("write", WRITE),
    ("ewrite", WRITE),
    ("readint", &[(&[], "readint")]),
    ("hasint", &[(&[], "hasint")]),
    ("readline", &[(&[], "readline")]),
    ("hasline", &[(&[], "hasline")]),
    ("readfile", &[(&[STRING], "readfile")]),
    ("writefile", &[(&[STRING, STRING], "writefile")]),
    ("argc", &[(&[], "argc")]),
    ("arg", &[(&[INT], "arg")]),
    ("getenv", &[(&[STRING], "getenv")]),
    ("gettime", &[(&[], "gettime")]),
    ("exit", &[(&[INT], "exit")]),
    ("len", &[(&[STRING], "")]),
    ("slice", &[(&[STRING, INT, INT], "checked_slice")]),
    ("find", &[(&[STRING, STRING], "find"), (&[STRING, STRING, INT], "find_from")]),
    ("chr", &[(&[INT], "chr")]),
    ("str", &[(&[INT], "int_text"), (&[BOOL], "bool_text"), (&[FLOAT], "float_text"), (&[STRING], SAME)]),
    ("toint", &[(&[INT], SAME), (&[FLOAT], "float_to_int"), (&[STRING], "parse_int")]),
    ("tofloat", &[(&[INT], "convert"), (&[FLOAT], SAME), (&[STRING], "parse_float")]),
    ("abs", &[(&[INT], "int_magnitude"), (&[FLOAT], "magnitude")]),
    ("sqrt", &[(&[FLOAT], "square_root")]),
    ("floor", &[(&[FLOAT], "round_down")]),
    ("pow", &[(&[FLOAT, FLOAT], "pow")]),
    ("exp", &[(&[FLOAT], "exp")]),
    ("log", &[(&[FLOAT], "log")]),
    ("sin", &[(&[FLOAT], "sin")]),
    ("cos", &[(&[FLOAT], "cos")]),
];

const WRITE_SEVERAL: &str = "`write(a, \" \", b, \"\\n\")` takes several values, and adds nothing to them";

/// What to write in place of a procedure that other languages have.
pub fn translation(name: &str) -> Option<&'static str> {
    Some(match name {
        "printf" | "format" | "putchar" => WRITE_SEVERAL,
        "println" | "puts" => "write `print(x)`",
        "input" | "gets" | "getline" | "scanf" => "input is read with `readline()` and `readint()`",
        "strlen" | "length" | "size" | "sizeof" => "write `len(x)`",
        "substr" | "substring" => "write `slice(s, from, to)`",
        "float" | "double" | "atof" => "write `tofloat(x)`",
        "atoi" => "write `toint(s)`",
        "string" | "tostring" | "itoa" => "write `str(x)`",
        "strcmp" => "strings are compared with `==` and `<`",
        "ord" => "`s[0]` is the first byte of a string",
        "fabs" => "write `abs(x)`",
        "malloc" | "calloc" => "write `alloc T[n]`",
        "open" | "fopen" => "a file is read with `readfile(path)`, and written with `writefile(path, text)`",
        _ => return None,
    })
}

/// "a, b or c".
fn either(mut choices: Vec<String>) -> String {
    let last = choices.pop().unwrap_or_default();
    if choices.is_empty() { last } else { format!("{} or {last}", choices.join(", ")) }
}

impl<'s> Body<'_, 's, '_> {
    pub fn built_in(
        &mut self,
        (name, forms): (&str, &[Form]),
        arguments: Vec<Expression<'s>>,
        span: Span,
    ) -> Typed<'s> {
        if matches!(name, "write" | "ewrite") {
            return self.write(name, arguments, span);
        }
        let fitting: Vec<Form> = forms.iter().copied().filter(|form| form.0.len() == arguments.len()).collect();
        let form = match fitting[..] {
            [] => {
                let (fewest, most) = (forms[0].0.len(), forms[forms.len() - 1].0.len());
                let or = if fewest < most { format!("{fewest} or ") } else { String::new() };
                let message = format!("`{name}` takes {or}{}, not {}", counted(most, "argument"), arguments.len());
                let help = if arguments.is_empty() { "an empty line is `print(\"\")`" } else { WRITE_SEVERAL };
                self.script.errors.error(span, message).help_if((name == "print").then_some(help));
                None
            }
            _ if name == "len" => return self.length(arguments[0]),
            [form] => Some(form),
            _ => self.form_for(name, &fitting, &arguments[0]),
        };
        let Some((parameters, target)) = form else { return UNKNOWN };
        let arguments: Vec<_> = arguments.into_iter().zip(parameters).map(|(it, &ty)| self.fit(it, ty, None)).collect();
        if name == "slice" {
            self.script.library_procedure("refuse_slice");
        }
        let (callee, result) = match Intrinsic::named(target) {
            Some(intrinsic) => (Callee::Intrinsic(intrinsic), intrinsic.signature().1.ty()),
            // A conversion in a constant is done by the compiler, which goes by the types.
            None if self.is_constant => (Callee::Intrinsic(Intrinsic::Same), if name == "toint" { INT } else { FLOAT }),
            None if target == SAME => (Callee::Intrinsic(Intrinsic::Same), arguments[0].ty),
            None => {
                let index = self.script.library_procedure(target);
                self.raise_from(index, span);
                (Callee::Procedure(index), self.script.signatures[index as usize].result)
            }
        };
        (ExpressionKind::Call(callee, self.keep(arguments)), result)
    }

    /// The one of several forms with one parameter that takes `value`.
    fn form_for(&mut self, name: &str, forms: &[Form], value: &Expression) -> Option<Form> {
        let found = forms.iter().copied().find(|form| form.0[0] == value.ty);
        if found.is_none() {
            let named =
                |form: &Form| format!("{} `{}`", if form.0[0] == INT { "an" } else { "a" }, self.show(form.0[0]));
            self.refuse(name, &either(forms.iter().map(named).collect()), value);
        }
        found
    }

    fn refuse(&mut self, name: &str, takes: &str, value: &Expression) {
        if value.ty != Type::UNKNOWN {
            let message = format!("`{name}` takes {takes}, not `{}`", self.show(value.ty));
            self.script.errors.error(value.span, message);
        }
    }

    fn write(&mut self, name: &str, arguments: Vec<Expression<'s>>, span: Span) -> Typed<'s> {
        if arguments.len() > super::MOST_PARAMETERS {
            self.script.errors.error(span, format!("`{name}` takes at most {} arguments", super::MOST_PARAMETERS));
        }
        let mut steps: Vec<_> = arguments.iter().filter_map(|it| Some(self.form_for(name, WRITE, it)?.1)).collect();
        if name == "ewrite" {
            steps.insert(0, "to_standard_error");
            steps.push("to_standard_output");
        }
        let steps = steps.into_iter().map(|step| self.script.library_procedure(step)).collect();
        (ExpressionKind::Call(Callee::Series(self.keep(steps)), self.keep(arguments)), Type::VOID)
    }

    fn length(&mut self, value: Expression<'s>) -> Typed<'s> {
        match self.script.program.types[value.ty] {
            Shape::Pointer(_) => self.script.program.pointers.entry(value.ty).or_default().indexed = true,
            Shape::Array(..) => {}
            _ if value.ty == STRING => {}
            _ => self.refuse("len", "a string, an array or a pointer", &value),
        }
        (ExpressionKind::Length(self.script.arena.alloc(value)), INT)
    }
}
