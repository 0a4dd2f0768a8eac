//! Terms in SMT-LIB. The term at place `N` is called `tN`.

use std::collections::BTreeSet;
use std::fmt::Write;

use super::terms::Node;
use super::{Binary, Term, Terms, Unary, mask};

/// What the solver is told about products and quotients.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Arithmetic {
    /// Everything.
    Exact,
    /// Only that equal operands give equal results. What cannot be true even so cannot be true, and is quick to refute.
    Opaque,
}

impl Terms {
    /// Whether a term depends on a product or a quotient.
    pub fn is_nonlinear(&self, root: Term) -> bool {
        let nodes = self.nodes();
        reachable(&nodes, root).into_iter().any(|place| opaque_name(nodes[place].0).is_some())
    }

    /// Commands that ask whether `root` can be other than zero, and the names of their variables.
    pub fn script(&self, root: Term, arithmetic: Arithmetic) -> (String, Vec<String>) {
        let nodes = self.nodes();
        let writer = Writer { nodes: &nodes };
        let (mut declarations, mut variables, mut body, mut depth) = (BTreeSet::new(), Vec::new(), String::new(), 0);
        for place in reachable(&nodes, root) {
            let (node, bits) = nodes[place];
            let sort = format!("(_ BitVec {bits})");
            let definition = match (node, opaque_name(node).filter(|_| arithmetic == Arithmetic::Opaque)) {
                (Node::Constant(_), _) => continue,
                (Node::Variable(_), _) => {
                    declarations.insert(format!("(declare-const t{place} {sort})\n"));
                    variables.push(format!("t{place}"));
                    continue;
                }
                (_, Some(name)) => {
                    let sorts = sort.repeat(node.operands().len());
                    declarations.insert(format!("(declare-fun {name} ({sorts}) {sort})\n"));
                    let operands: Vec<_> = node.operands().iter().map(|&term| writer.word(term, bits)).collect();
                    format!("({name} {})", operands.join(" "))
                }
                (_, None) => writer.definition(node, bits),
            };
            let _ = writeln!(body, "(let ((t{place} {definition}))");
            depth += 1;
        }
        let tactic = if arithmetic == Arithmetic::Opaque { "qfufbv" } else { "qfbv" };
        let (declarations, truth) = (String::from_iter(declarations), writer.truth(root));
        (format!("{declarations}(assert {body}{truth}{})\n(check-sat-using {tactic})", ")".repeat(depth)), variables)
    }
}

impl Term {
    /// Its name in a script.
    pub fn name(self) -> String {
        format!("t{}", self.0)
    }
}

/// The places of the terms that `root` depends on, in order.
fn reachable(nodes: &[(Node, u32)], root: Term) -> Vec<usize> {
    let mut is_reached = vec![false; root.0 as usize + 1];
    is_reached[root.0 as usize] = true;
    for place in (0..is_reached.len()).rev() {
        if is_reached[place] {
            nodes[place].0.operands().iter().for_each(|operand| is_reached[operand.0 as usize] = true);
        }
    }
    (0..is_reached.len()).filter(|&place| is_reached[place]).collect()
}

fn opaque_name(node: Node) -> Option<String> {
    match node {
        Node::Binary(op @ (Binary::Mul | Binary::MulHigh | Binary::MulHighSigned), bits, _) => {
            Some(format!("{op:?}{bits}"))
        }
        Node::Divide(bits, _) => Some(format!("Divide{bits}")),
        _ => None,
    }
}

struct Writer<'t> {
    nodes: &'t [(Node, u32)],
}

impl Writer<'_> {
    /// A term that is at most this wide, made just this wide.
    fn word(&self, term: Term, bits: u32) -> String {
        match self.nodes[term.0 as usize] {
            (Node::Constant(value), _) => format!("(_ bv{} {bits})", value & mask(bits)),
            (_, own) if own == bits => term.name(),
            (_, own) => format!("((_ zero_extend {}) {})", bits - own, term.name()),
        }
    }

    fn truth(&self, term: Term) -> String {
        let bits = self.nodes[term.0 as usize].1;
        format!("(not (= {} (_ bv0 {bits})))", self.word(term, bits))
    }

    fn definition(&self, node: Node, width: u32) -> String {
        match node {
            Node::Constant(_) | Node::Variable(_) => unreachable!("a leaf has no definition"),
            Node::Unary(Unary::Low, bits, word) => format!("((_ extract {} 0) {})", bits - 1, word.name()),
            Node::Unary(Unary::SignExtend(from), bits, word) => {
                format!("((_ sign_extend {}) {})", bits - from, self.word(word, from))
            }
            Node::Unary(op, bits, word) => count(op, bits, width, &self.word(word, bits)),
            Node::Binary(op, bits, [left, right]) => binary(op, bits, &self.word(left, bits), &self.word(right, bits)),
            Node::Divide(bits, [high, low, divisor]) if self.nodes[high.0 as usize].0 == Node::Constant(0) => {
                format!("(bvudiv {} {})", self.word(low, bits), self.word(divisor, bits))
            }
            Node::Divide(bits, [high, low, divisor]) => {
                let (high, low, divisor) = (self.word(high, bits), self.word(low, bits), self.word(divisor, 2 * bits));
                format!("((_ extract {} 0) (bvudiv (concat {high} {low}) {divisor}))", bits - 1)
            }
            Node::Choose([condition, then, otherwise]) => {
                format!("(ite {} {} {})", self.truth(condition), self.word(then, width), self.word(otherwise, width))
            }
        }
    }
}

/// A count among `bits` bits, as a word of `width`.
fn count(op: Unary, bits: u32, width: u32, word: &str) -> String {
    (0..bits).rev().fold(format!("(_ bv{} {width})", if op == Unary::Ones { 0 } else { bits }), |rest, passed| {
        let place = if op == Unary::LeadingZeros { bits - 1 - passed } else { passed };
        let bit = format!("((_ extract {place} {place}) {word})");
        match op {
            Unary::Ones => format!("(bvadd ((_ zero_extend {}) {bit}) {rest})", width - 1),
            _ => format!("(ite (= {bit} #b1) (_ bv{passed} {width}) {rest})"),
        }
    })
}

fn binary(op: Binary, bits: u32, left: &str, right: &str) -> String {
    let high = |extension: &str| {
        let [left, right] = [left, right].map(|word| format!("((_ {extension} {bits}) {word})"));
        format!("((_ extract {} {bits}) (bvmul {left} {right}))", 2 * bits - 1)
    };
    let plain = |name: &str| format!("({name} {left} {right})");
    let test = |name: &str| format!("(ite {} #b1 #b0)", plain(name));
    match op {
        Binary::Add => plain("bvadd"),
        Binary::Sub => plain("bvsub"),
        Binary::Mul => plain("bvmul"),
        Binary::MulHigh => high("zero_extend"),
        Binary::MulHighSigned => high("sign_extend"),
        Binary::And => plain("bvand"),
        Binary::Or => plain("bvor"),
        Binary::Xor => plain("bvxor"),
        Binary::Shl => plain("bvshl"),
        Binary::Shr => plain("bvlshr"),
        Binary::Sar => plain("bvashr"),
        Binary::Equal => test("="),
        Binary::Below => test("bvult"),
        Binary::Less => test("bvslt"),
    }
}
