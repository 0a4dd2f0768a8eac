//! Measures and draws the README's chart.
//!
//! ```text
//! chart measure SIZE,SIZE... 'NAME=COMMAND'... > docs/chart.csv    each command gets the size as its last argument
//! chart draw TITLE < docs/chart.csv > docs/chart.svg               the first engine stands out
//! ```

mod svg;

use std::error::Error;
use std::process::Command;
use std::time::Instant;

const RUNS: usize = 3;

/// An engine that takes longer than this is given no larger job.
const MOST_SECONDS: f64 = 2.5;

/// An engine's name, and its seconds for each size.
type Series<'a> = (&'a str, Vec<(f64, f64)>);

fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    match &arguments[..] {
        [action, sizes, engines @ ..] if action == "measure" => measure(sizes, engines),
        [action, title] if action == "draw" => {
            let figures = std::io::read_to_string(std::io::stdin())?;
            print!("{}", svg::draw(title, &parse(&figures).ok_or("expected lines of engine,size,seconds")?));
            Ok(())
        }
        _ => Err("usage: chart measure SIZES NAME=COMMAND..., or chart draw TITLE".into()),
    }
}

/// The engines take turns, a time is the best of its runs, and all must print the same.
fn measure(sizes: &str, engines: &[String]) -> Result<(), Box<dyn Error>> {
    let engines = engines.iter().map(|engine| engine.split_once('=').ok_or("expected NAME=COMMAND"));
    let mut engines = engines.collect::<Result<Vec<_>, _>>()?;
    println!("engine,size,seconds");
    for size in sizes.split(',') {
        let (mut best, mut expected) = (vec![f64::INFINITY; engines.len()], None);
        for _ in 0..RUNS {
            for ((name, command), best) in engines.iter().zip(&mut best) {
                let (mut words, start) = (command.split_whitespace(), Instant::now());
                let output = Command::new(words.next().unwrap_or_default()).args(words).arg(size).output()?;
                *best = best.min(start.elapsed().as_secs_f64());
                if !output.status.success() || *expected.get_or_insert(output.stdout.clone()) != output.stdout {
                    return Err(format!("{name} failed at the size {size}, or printed something else").into());
                }
            }
        }
        engines.iter().zip(&best).for_each(|((name, _), seconds)| println!("{name},{size},{seconds:.4}"));
        let mut best = best.into_iter();
        engines.retain(|_| best.next() < Some(MOST_SECONDS));
    }
    Ok(())
}

fn parse(figures: &str) -> Option<Vec<Series<'_>>> {
    let mut all: Vec<Series> = Vec::new();
    for line in figures.lines().skip(1) {
        let [name, size, seconds] = line.split(',').collect::<Vec<_>>()[..] else { return None };
        let positive = |word: &str| word.parse().ok().filter(|&number: &f64| number.is_normal() && number > 0.0);
        let point = positive(size).zip(positive(seconds))?;
        match all.iter_mut().find(|(known, _)| *known == name) {
            Some((_, points)) => points.push(point),
            None => all.push((name, vec![point])),
        }
    }
    (!all.is_empty()).then_some(all)
}
