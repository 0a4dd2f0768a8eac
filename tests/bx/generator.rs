//! Writes a random well-typed script that ends. It leans on what is hard to optimize: variables whose address is taken
//! and then kept or not, pointers that alias, indices near the ends of arrays and of rows, strings that share their bytes, and
//! handlers in loops.

use fastrand::Rng;

const PROCEDURES: usize = 4;

const PRELUDE: &str = "
exception A; exception B;
type pair = struct { a : int, b : bool, p : int*, x : float, s : string };
type box = struct { inner : pair, cells : int[4], next : box* };
var fuel = 600, zero = 0, g = 3 : int;
var kept = null : int*;
var row = 0 : int[4];
var shared = 0 : box;
const ROWS = 2 : int;
var grid = [[1, 2, 3, 4], 0] : int[4][ROWS];
var names = [\"\", \"-12\"] : string[2];
def part(s : string, n : int) : string { return slice(s, lesser(n & 3, len(s)), lesser(20 + (n & 15), len(s))); }
def lesser(a, b : int) : int { if (a < b) { return a; } return b; }
def byte(s : string, n : int) : int { if (len(s) == 0) { return -1; } return s[(n & 255) % len(s)]; }
def whole(x : float) : int { if (abs(x) < 1e18) { return toint(x); } return 0; }
def swap(a, b : int*) { var old = *a : int; *a = *b; *b = old; }
def add(to : int*, n : int) : int { *to = *to + n; return *to; }
def int_or(p, q : int*) : int* { if (p == null) { return q; } return p; }
def box_or(p, q : box*) : box* { if (p == null) { return q; } return p; }
def filled() : int** { var p = &g : int*; return &p; }
def odd(n : int) raises A { if ((n & 3) == 1) { raise A; } }
";

/// A procedure that nothing calls, but that gives each type of pointer its widest form, and each row an object of its own.
pub const WIDENER: &str = "
def widen() {
  &(alloc int[2])[1]; &(alloc bool[2])[1]; &(alloc int*[2])[1]; &(alloc pair[2])[1]; &(alloc box[2])[1];
  &(alloc int[4][2])[1][1]; &(alloc float[2])[1]; &(alloc string[2])[1];
}";

/// The types of variables, and how likely each is. No variable holds a null pointer, though fields and `kept` may.
const TYPES: [&str; 25] = [
    "int",
    "int",
    "int",
    "int",
    "bool",
    "int*",
    "int*",
    "bool*",
    "int**",
    "pair",
    "pair*",
    "box",
    "box*",
    "int[4]",
    "int[4]*",
    "pair[2]",
    "float",
    "float",
    "float*",
    "string",
    "string",
    "string",
    "string*",
    "string[2]",
    "int[4][2]",
];

const EDGES: [i64; 14] = [0, 0, 1, 1, -1, 2, 3, 4, 7, 63, 64, 1 << 32, i64::MAX, i64::MIN];
const FLOATS: [&str; 8] = ["0.0", "(-0.0)", "1.0", "0.1", "(-2.5)", "1e300", "5e-324", "(1.0 / 0.0)"];
const TEXTS: [&str; 6] = ["", "a", "7", "-1.5e3", r"é\n", "abracadabra abracadabra"];

struct Writer {
    random: Rng,
    variables: Vec<(String, &'static str)>,
    /// The counters of the loops around this point, which nothing else assigns.
    counters: Vec<String>,
    signatures: Vec<Vec<&'static str>>,
    named: usize,
    /// Whether pointers may point into arrays, and if so whether past the start.
    has_arrays: bool,
    has_offsets: bool,
    /// Whether they may point into the rows of an array of arrays.
    enters_rows: bool,
    may_fault: bool,
}

pub fn generate(seed: u64) -> String {
    let (variables, counters, signatures) = Default::default();
    let (has_arrays, has_offsets, may_fault) = (!seed.is_multiple_of(3), seed % 3 == 2, seed % 5 == 4);
    let mut writer = Writer {
        random: Rng::with_seed(seed),
        variables,
        counters,
        signatures,
        named: 0,
        has_arrays,
        has_offsets,
        enters_rows: seed % 4 == 1,
        may_fault,
    };
    let procedures: String = (0..PROCEDURES).map(|_| writer.procedure()).collect();
    writer.start(&[]);
    let calls: String = (0..PROCEDURES).map(|callee| format!("print({});", writer.call(callee, 1))).collect();
    let turn = format!("try {{ {calls} }} except A {{ print(true); }} except B {{ print(false); }}");
    format!(
        "{PRELUDE}{procedures}def main() {{ var n = 0 : int; while (n < 4) {{ {turn} fuel = 600; n = n + 1; }} }}\n"
    )
}

fn is_aggregate(ty: &str) -> bool {
    !ty.ends_with('*') && !["int", "bool", "float", "string"].contains(&ty)
}

impl Writer {
    fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.random.usize(..choices.len())].clone()
    }

    fn one_in(&mut self, count: usize) -> bool {
        self.random.usize(..count) == 0
    }

    fn name(&mut self) -> String {
        self.named += 1;
        format!("v{}", self.named)
    }

    fn start(&mut self, parameters: &[&'static str]) {
        self.variables =
            [("g", "int"), ("row", "int[4]"), ("shared", "box"), ("grid", "int[4][2]"), ("names", "string[2]")]
                .map(|(name, ty)| (name.into(), ty))
                .into();
        self.variables.extend(parameters.iter().enumerate().map(|(index, &ty)| (format!("p{index}"), ty)));
    }

    fn procedure(&mut self) -> String {
        let count = self.random.usize(..4);
        let parameters: Vec<_> = (0..count)
            .map(|_| self.pick(&["int", "int", "bool", "float", "string", "int*", "pair*", "box*"]))
            .collect();
        self.start(&parameters);
        let declarations: String = (0..4).map(|_| self.declaration()).collect();
        let (body, result) = (self.statements(3), self.value("int", 3));
        let listed: Vec<_> = parameters.iter().enumerate().map(|(index, ty)| format!("p{index} : {ty}")).collect();
        self.signatures.push(parameters);
        let (index, listed) = (self.signatures.len() - 1, listed.join(", "));
        format!("def f{index}({listed}) : int raises A, B {{\n{declarations}{body}return {result};\n}}\n")
    }

    fn call(&mut self, callee: usize, depth: usize) -> String {
        let arguments: Vec<_> = self.signatures[callee].clone().into_iter().map(|ty| self.value(ty, depth)).collect();
        format!("f{callee}({})", arguments.join(", "))
    }

    fn statements(&mut self, depth: usize) -> String {
        let count = 2 + self.random.usize(..4);
        (0..count).map(|_| self.statement(depth)).collect()
    }

    /// It ends by printing some variable, so that what it did can be seen.
    fn block(&mut self, depth: usize) -> String {
        let outer = self.variables.len();
        let (statements, seen) = (self.statements(depth), self.place("int", 1));
        self.variables.truncate(outer);
        format!("{{\n{statements}g = g * 31 + {seen};\n}}")
    }

    fn declaration(&mut self) -> String {
        let (ty, name) = (self.pick(&TYPES), self.name());
        let value = if is_aggregate(ty) && (!self.has(ty) || self.one_in(2)) { "0".into() } else { self.value(ty, 2) };
        self.variables.push((name.clone(), ty));
        format!("var {name} = {value} : {ty};\n")
    }

    fn statement(&mut self, depth: usize) -> String {
        let text = match self.random.usize(..if depth == 0 { 18 } else { 26 }) {
            0 | 1 => return self.declaration(),
            2..=6 => {
                let ty = self.pick(&TYPES);
                match self.has(ty) || ty == "int" {
                    true => format!("{} = {};", self.place(ty, 2), self.value(ty, 3)),
                    false => return self.declaration(),
                }
            }
            7 => format!("print({});", self.value("int", 2)),
            8 => format!("print({});", self.value("bool", 2)),
            9 | 10 => format!("swap({}, {});", self.value("int*", 1), self.value("int*", 1)),
            11 => match self.random.usize(..3) {
                0 => format!("{}.p = {};", self.place("pair", 1), self.value("int*", 1)),
                1 => format!("{}.next = {};", self.place("box", 1), self.value("box*", 1)),
                _ => format!("kept = {};", self.value("int*", 1)),
            },
            12 | 13 => {
                let mut exits = vec!["raise B;".into(), format!("return {};", self.value("int", 1))];
                exits.extend(["break;", "continue;"].repeat(3 * self.counters.len()).into_iter().map(String::from));
                format!("if (({} & 15) == 5) {{ {} }}", self.value("int", 2), self.pick(&exits))
            }
            14 | 15 => {
                let forms =
                    [("int", "+"), ("int", "^"), ("int", "<<"), ("float", "*"), ("float", "-"), ("string", "+")];
                let (ty, op) = self.pick(&forms);
                let (place, value) = (self.place(ty, 2), self.value(ty, 2));
                format!("{place} {op}= {};", if ty == "string" { format!("part({value}, 0)") } else { value })
            }
            16 | 17 => format!("write({}, \" \", part({}, 0));", self.value("float", 2), self.value("string", 2)),
            18 => {
                let (first, text, last) = (self.block(depth - 1), self.value("string", 1), self.block(0));
                format!("try {{ {first} print(tofloat({text})); {last} }} except FormatError {}", self.block(depth - 1))
            }
            19 => format!("if ({}) {}", self.value("bool", 2), self.block(depth - 1)),
            20 => {
                let arms = [(); 2].map(|()| format!("if ({}) {} else ", self.value("bool", 2), self.block(depth - 1)));
                arms.concat() + &self.block(depth - 1)
            }
            21 => {
                let (first, test, last) = (self.block(depth - 1), self.value("int", 1), self.block(0));
                format!("try {{ {first} odd({test}); {last} }} except A {}", self.block(depth - 1))
            }
            _ => self.counted_loop(depth - 1),
        };
        text + "\n"
    }

    fn counted_loop(&mut self, depth: usize) -> String {
        let (counter, turns) = (self.name(), self.pick(&[2, 3, 4, 5, 12]));
        self.counters.push(counter.clone());
        let body = self.block(depth);
        self.counters.pop();
        if self.one_in(2) {
            let head = format!("var {counter} = 0 : int; {counter} < {turns} && fuel > 0; {counter} += 1");
            return format!("for ({head}) {{ fuel -= 1; {body} }}");
        }
        let step = format!("{counter} = {counter} + 1; fuel = fuel - 1;");
        format!("var {counter} = -1 : int; while ({counter} < {turns} - 1 && fuel > 0) {{ {step} {body} }}")
    }

    fn has(&self, ty: &str) -> bool {
        self.variables.iter().any(|&(_, own)| own == ty)
    }

    /// An index below `length`, which is a power of two; rarely, one that may not be.
    fn index(&mut self, length: usize, depth: usize) -> String {
        let counter = self.counters.last().cloned().unwrap_or("zero".into());
        match self.random.usize(..5) {
            0 if self.may_fault && self.one_in(8) => counter,
            0 => format!("{counter} % {length}"),
            1 => format!("{} & {}", self.value("int", depth), length - 1),
            _ => self.random.usize(..length).to_string(),
        }
    }

    fn place(&mut self, ty: &str, depth: usize) -> String {
        self.place_among(ty, depth, true)
    }

    /// A place, which is an element of an array only if that is allowed.
    fn place_among(&mut self, ty: &str, depth: usize, elements: bool) -> String {
        let variables: Vec<_> = self.variables.iter().filter(|(_, own)| *own == ty).map(|it| it.0.clone()).collect();
        if !variables.is_empty() && (depth == 0 || self.one_in(2)) {
            return self.pick(&variables);
        }
        let (depth, pointer) = (depth.saturating_sub(1), format!("{ty}*"));
        match (ty, self.random.usize(..3)) {
            (_, 0) if self.has(&pointer) && self.one_in(4) => format!("{}[zero]", self.place(&pointer, 0)),
            (_, 0) if self.has(&pointer) => format!("(*{})", self.value(&pointer, depth)),
            ("int", 1) if elements => format!("{}[{}]", self.place("int[4]", depth), self.index(4, depth)),
            ("int[4]", 1) if elements => format!("{}[{}]", self.place("int[4][2]", 0), self.index(2, depth)),
            ("string", 1) if elements => format!("{}[{}]", self.place("string[2]", 0), self.index(2, depth)),
            ("string", _) => format!("{}.s", self.place("pair", depth)),
            ("float", _) => format!("{}.x", self.place("pair", depth)),
            ("int", _) => format!("{}.a", self.place("pair", depth)),
            ("bool", _) => format!("{}.b", self.place("pair", depth)),
            ("pair", 1) if elements && self.has("pair[2]") => {
                format!("{}[{}]", self.place("pair[2]", 0), self.index(2, depth))
            }
            ("pair", _) => format!("{}.inner", self.place("box", depth)),
            ("int[4]", _) => format!("{}.cells", self.place("box", depth)),
            _ => self.pick(&variables),
        }
    }

    fn value(&mut self, ty: &str, depth: usize) -> String {
        match ty {
            "int" => self.integer(depth),
            "bool" => self.boolean(depth),
            "float" => self.float(depth),
            "string" => self.string(depth),
            "int[4]" if self.one_in(3) => format!("[{}]", [(); 4].map(|()| self.integer(0)).join(", ")),
            "int[4][2]" if self.one_in(3) => format!("[{}]", [(); 2].map(|()| self.value("int[4]", 1)).join(", ")),
            _ if is_aggregate(ty) => self.place(ty, depth),
            _ => self.pointer(ty, depth),
        }
    }

    fn integer(&mut self, depth: usize) -> String {
        let Some(depth) = depth.checked_sub(1) else {
            return match self.random.usize(..4) {
                0 => self.pick(&EDGES).to_string(),
                1 if !self.counters.is_empty() => self.pick(&self.counters.clone()),
                _ => self.place("int", 0),
            };
        };
        match self.random.usize(..15) {
            0 => format!("{}({})", self.pick(&["-", "~"]), self.integer(depth)),
            1 => {
                let (left, op, right) = (self.integer(depth), self.pick(&["/", "%"]), self.integer(depth));
                let is_wild = self.may_fault && self.one_in(10);
                format!("({left} {op} {})", if is_wild { right } else { format!("(({right} & 7) + 1)") })
            }
            2 => format!("add({}, {})", self.value("int*", depth), self.integer(depth)),
            3 if !self.signatures.is_empty() && self.signatures.len() < PROCEDURES && self.one_in(2) => {
                let callee = self.random.usize(..self.signatures.len());
                self.call(callee, depth)
            }
            4 if self.has_offsets => format!("(&{}[1])[{} - 1]", self.addressed_row(depth), self.counter_or_two()),
            5..=7 => self.place("int", depth + 1),
            8 => format!("byte({}, {})", self.string(depth), self.integer(depth)),
            9 => format!("whole({})", self.float(depth)),
            10 => match self.random.usize(..3) {
                0 => format!("find({}, {})", self.string(depth), self.string(0)),
                1 => format!("len({})", self.string(depth)),
                _ => format!("len({})", self.pointer("int[4]*", depth)),
            },
            _ => {
                let op = self.pick(&["+", "+", "-", "*", "&", "|", "^", "<<", ">>"]);
                format!("({} {op} {})", self.integer(depth), self.integer(depth))
            }
        }
    }

    fn float(&mut self, depth: usize) -> String {
        match (self.random.usize(..8), depth.checked_sub(1)) {
            (0, _) => self.pick(&FLOATS).into(),
            (1, Some(depth)) => format!("tofloat({})", self.integer(depth)),
            (2, Some(depth)) => {
                format!(
                    "{}({})",
                    self.pick(&["-", "sqrt", "abs", "floor", "exp", "log", "sin", "cos"]),
                    self.float(depth)
                )
            }
            (3, Some(depth)) if self.one_in(3) => format!("pow({}, {})", self.float(depth), self.float(0)),
            (3..=5, Some(depth)) => {
                format!("({} {} {})", self.float(depth), self.pick(&["+", "-", "*", "/"]), self.float(depth))
            }
            _ => self.place("float", depth),
        }
    }

    /// It is never more than a few parts longer than the longest so far.
    fn string(&mut self, depth: usize) -> String {
        match (self.random.usize(..8), depth.checked_sub(1)) {
            (0 | 1, _) => format!("\"{}\"", self.pick(&TEXTS)),
            (2, Some(depth)) => {
                let ty = self.pick(&["int", "float", "bool"]);
                format!("str({})", self.value(ty, depth))
            }
            (3, Some(depth)) => format!("chr({} & 127)", self.integer(depth)),
            (4 | 5, Some(depth)) => {
                format!("({} + part({}, {}))", self.string(depth), self.string(depth), self.integer(0))
            }
            _ => self.place("string", depth),
        }
    }

    /// An `int[4]` into which a pointer may lead.
    fn addressed_row(&mut self, depth: usize) -> String {
        if self.enters_rows { self.place("int[4]", depth) } else { format!("{}.cells", self.place("box", depth)) }
    }

    fn counter_or_two(&self) -> String {
        self.counters.last().map_or("2".into(), |counter| format!("{counter} % 4"))
    }

    fn boolean(&mut self, depth: usize) -> String {
        match (self.random.usize(..8), depth.checked_sub(1)) {
            (0, _) => self.place("bool", depth),
            (1, Some(depth)) => format!("!({})", self.boolean(depth)),
            (2 | 3, Some(depth)) => {
                format!("({} {} {})", self.boolean(depth), self.pick(&["&&", "||"]), self.boolean(depth))
            }
            (4, Some(depth)) => {
                let ty = self.pick(&["int*", "pair*", "box*", "int[4]*"]);
                format!("{} {} {}", self.value(ty, depth), self.pick(&["==", "!="]), self.value(ty, depth))
            }
            (_, depth) => {
                let (op, depth) = (self.pick(&["<", "<=", ">", ">=", "==", "!="]), depth.unwrap_or(0));
                let ty = self.pick(&["int", "int", "int", "float", "string"]);
                format!("{} {op} {}", self.value(ty, depth), self.value(ty, depth))
            }
        }
    }

    fn pointer(&mut self, ty: &str, depth: usize) -> String {
        let (target, below) = (&ty[..ty.len() - 1], depth.saturating_sub(1));
        match (ty, self.random.usize(..10)) {
            (_, 0..=2) if self.has(ty) => self.place(ty, below),
            ("int**", _) if self.has(target) => format!("&{}", self.place(target, 0)),
            ("int**", _) => "filled()".into(),
            (_, 3) => format!("(alloc {target}[{}])", if self.has_arrays { self.pick(&[1, 1, 3]) } else { 1 }),
            ("int*", 4) if self.may_fault && self.one_in(10) => "kept".into(),
            ("int*", 4) if depth > 0 => format!("int_or({}.p, {})", self.place("pair", below), self.pointer(ty, below)),
            ("int*", 5) if depth > 0 => format!("int_or(kept, {})", self.pointer(ty, below)),
            ("box*", 4) if depth > 0 => format!("box_or({}.next, &shared)", self.place("box", below)),
            ("int*", 6) if self.has_arrays => format!("(&{}[0])", self.addressed_row(below)),
            ("int*", _) if !self.enters_rows => format!("(&{})", self.place_among(target, below, false)),
            _ => format!("(&{})", self.place_among(target, below, self.has_offsets)),
        }
    }
}
