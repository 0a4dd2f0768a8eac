//! The small expressions in a function's IR.

use hashbrown::HashMap;
use patchpoint::inspect::BasicBlock;

use super::{Items, Tally};
use crate::isa::ir;

const MOST_OPERATIONS: usize = 4;
const VARIABLES: [&str; 3] = ["x", "y", "z"];

/// Adds every expression of two operations or more that cannot trap. `heat` is the function's.
pub(super) fn gather(blocks: &[BasicBlock], heat: f64, items: &mut Items) {
    let can_trap = |operation: &_| patchpoint_optimizer::ir::Op::from(*operation).effects().are_observable();
    let names: Vec<String> = ir::operations().filter(|it| !can_trap(it)).map(|it| ir::name(it.into())).collect();
    let (mut function, mut roots) = (Function::default(), Vec::new());
    let frequencies = frequencies(blocks);
    let executed: f64 =
        blocks.iter().zip(&frequencies).map(|(block, often)| often * block.text.lines().count() as f64).sum();
    for (block, often) in blocks.iter().zip(&frequencies) {
        for line in block.text.lines().map(str::trim) {
            let (dest, rest) = line.split_once(" = ").unwrap_or(("", line));
            let words: Vec<&str> = rest.split([' ', ',']).filter(|word| !word.is_empty()).collect();
            words.iter().for_each(|word| *function.uses.entry(word).or_default() += 1);
            // What starts with `$` is a variable, which may change between two instructions.
            if dest.starts_with('v')
                && !line.contains('$')
                && names.iter().any(|name| words.first() == Some(&name.as_str()))
            {
                function.definitions.insert(dest, words);
                roots.push((dest, heat * often / executed));
            }
        }
    }
    for (root, heat) in roots {
        for tree in function.trees(root, MOST_OPERATIONS).into_iter().filter(|tree| tree.operations > 1) {
            if let Some(text) = tree.text() {
                let tally = Tally { heat: heat * tree.operations as f64, sites: 1, alone: tree.is_alone.into() };
                *items.entry(text).or_default() += tally;
            }
        }
    }
}

/// Roughly how often each block runs in one call.
fn frequencies(blocks: &[BasicBlock]) -> Vec<f64> {
    const MOST_TURNS: usize = 50;
    let (mut total, mut arriving) = (vec![0.0; blocks.len()], vec![0.0; blocks.len()]);
    arriving.iter_mut().take(1).for_each(|entry| *entry = 1.0);
    for _ in 0..MOST_TURNS {
        for (place, block) in blocks.iter().enumerate() {
            let flow = std::mem::take(&mut arriving[place]);
            total[place] += flow;
            block.successors.iter().for_each(|&(next, probability)| arriving[next] += flow * f64::from(probability));
        }
    }
    total
}

#[derive(Default)]
struct Function<'f> {
    /// The operation and the operands of each value that is plain arithmetic.
    definitions: HashMap<&'f str, Vec<&'f str>>,
    uses: HashMap<&'f str, usize>,
}

#[derive(Clone)]
struct Tree<'f> {
    words: Vec<&'f str>,
    operations: usize,
    /// Whether nothing else uses its inner values.
    is_alone: bool,
}

impl<'f> Function<'f> {
    /// The expressions for a value that have from one to `most` operations.
    fn trees(&self, value: &'f str, most: usize) -> Vec<Tree<'f>> {
        let Some(definition) = self.definitions.get(value).filter(|_| most > 0) else { return Vec::new() };
        let mut trees = vec![Tree { words: vec!["(", definition[0]], operations: 1, is_alone: true }];
        for &operand in &definition[1..] {
            let longer = trees.iter().flat_map(|tree| {
                let inner = self.trees(operand, most - tree.operations).into_iter();
                let inner = inner.map(|inner| Tree { is_alone: inner.is_alone && self.uses[operand] == 1, ..inner });
                inner.chain([Tree { words: vec![operand], operations: 0, is_alone: true }]).map(|inner| Tree {
                    words: [&tree.words[..], &inner.words].concat(),
                    operations: tree.operations + inner.operations,
                    is_alone: tree.is_alone && inner.is_alone,
                })
            });
            trees = longer.collect();
        }
        trees.iter_mut().for_each(|tree| tree.words.push(")"));
        trees
    }
}

impl Tree<'_> {
    /// As the pattern of a rule, unless it has too many variables.
    fn text(&self) -> Option<String> {
        let (mut text, mut variables) = (String::new(), Vec::new());
        for &word in &self.words {
            if !(text.is_empty() || text.ends_with('(') || word == ")") {
                text.push(' ');
            }
            if word.starts_with('v') {
                variables.extend((!variables.contains(&word)).then_some(word));
                text.push_str(VARIABLES.get(variables.iter().position(|&it| it == word)?)?);
            } else {
                text.push_str(if word.contains('.') { word } else { word.trim_end_matches("_i64") });
            }
        }
        Some(text)
    }
}
