//! From repeated measurements to figures with confidence intervals of 99%.

use std::fmt;

/// With fewer samples than this on both sides together, a time is not compared.
const FEWEST_SAMPLES: u64 = 60;

/// What a normal variable stays within, either way, 99 times in 100.
const NORMAL: f64 = 2.576;

/// A mean, and half the width of its interval.
#[derive(Clone, Copy)]
pub struct Figure {
    pub value: f64,
    pub spread: f64,
}

/// How the first side differs from the second.
#[derive(Clone, Copy)]
pub enum Delta {
    /// As a part of the second; infinite if that is zero and the first is not. The margin is half the width of its interval.
    Known {
        ratio: f64,
        margin: f64,
    },
    TooFewSamples,
}

/// One side's values in each round, and for a sampled time how many samples they rest on.
pub struct Series {
    pub values: Vec<f64>,
    pub samples: Option<u64>,
}

/// Student's t for that confidence, with one degree of freedom fewer than there are values.
fn student(values: usize) -> f64 {
    const FIRST: [f64; 7] = [63.657, 9.925, 5.841, 4.604, 4.032, 3.707, 3.499];
    // The series of Cornish and Fisher, which from there on is right to a part in 200.
    let later = |freedom: f64| NORMAL + 4.916 / freedom + 8.835 / freedom.powi(2) + 12.14 / freedom.powi(3);
    FIRST.get(values.saturating_sub(2)).copied().unwrap_or_else(|| later(values as f64 - 1.0))
}

fn mean_and_spread(values: &[f64]) -> Figure {
    let count = values.len() as f64;
    let value = values.iter().sum::<f64>() / count;
    let variance = values.iter().map(|own| (own - value).powi(2)).sum::<f64>() / (count - 1.0);
    Figure { value, spread: student(values.len()) * (variance / count).sqrt() }
}

impl Series {
    pub fn figure(&self) -> Figure {
        let Figure { value, spread } = mean_and_spread(&self.values);
        Figure { value, spread: spread.max(self.chance(value)) }
    }

    /// A count of n samples varies by √n by chance alone, even if the rounds happen to agree.
    fn chance(&self, mean: f64) -> f64 {
        self.samples.map_or(0.0, |samples| NORMAL * mean / (samples.max(1) as f64).sqrt())
    }
}

impl Figure {
    pub fn exact(value: f64) -> Self {
        Self { value, spread: 0.0 }
    }
}

impl Delta {
    /// Of two sides that took turns. What slowed both in a round cancels, so this is narrower than their own intervals suggest.
    pub fn paired([first, second]: [&Series; 2]) -> Self {
        if first.samples.zip(second.samples).is_some_and(|(first, second)| first + second < FEWEST_SAMPLES) {
            return Self::TooFewSamples;
        }
        let means = [first, second].map(|series| series.figure().value);
        let factor = means[0] / means[1];
        let residues: Vec<f64> = first.values.iter().zip(&second.values).map(|(a, b)| a - factor * b).collect();
        let chance = first.chance(means[0]).hypot(factor * second.chance(means[1]));
        Self::new(means, mean_and_spread(&residues).spread.max(chance))
    }

    /// Of two figures that were taken apart, or are exact.
    pub fn unpaired([first, second]: [Figure; 2]) -> Self {
        Self::new([first.value, second.value], first.spread.hypot(second.spread * first.value / second.value))
    }

    fn new([first, second]: [f64; 2], spread: f64) -> Self {
        match second {
            0.0 => Self::Known { ratio: if first == 0.0 { 0.0 } else { f64::INFINITY }, margin: 0.0 },
            _ => Self::Known { ratio: first / second - 1.0, margin: spread / second },
        }
    }

    pub fn ratio(self) -> Option<f64> {
        if let Self::Known { ratio, .. } = self { Some(ratio) } else { None }
    }

    pub fn margin(self) -> Option<f64> {
        if let Self::Known { margin, .. } = self { Some(margin) } else { None }
    }

    /// Whether its interval leaves out zero.
    pub fn is_different(self) -> bool {
        matches!(self, Self::Known { ratio, margin } if ratio.abs() > margin)
    }
}

impl fmt::Display for Delta {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self::Known { ratio, margin } = *self else { return f.write_str("too few") };
        let (percent, within, digits) = (ratio * 100.0, margin * 100.0, usize::from(margin < 0.095));
        match margin {
            _ if ratio.is_infinite() => f.write_str("from 0"),
            0.0 => write!(f, "{percent:+.1}%"),
            _ if self.is_different() => write!(f, "{percent:+.digits$}% ±{within:.digits$}"),
            _ => write!(f, "({percent:+.digits$}% ±{within:.digits$})"),
        }
    }
}
