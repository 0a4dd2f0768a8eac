//! Seeded damage to sound input.

use std::ops::Range;
use std::panic::{self, AssertUnwindSafe};

use fastrand::Rng;

/// What parsers tend to stumble over.
#[rustfmt::skip]
const ODDITIES: [&[u8]; 28] = [
    b"0", b"-1", b"64", b"65536", b"2147483647", b"4294967295", b"4294967296", b"9223372036854775808",
    b"99999999999999999999999999999999999999999", b"0x", b"nan", b"\0", b"\r", b"\n", b"\t", b"\"", b"(", b")", b"\x1b[2J",
    b"\xff\xff\xff\xff\x0f", b"\x80\x80\x80\x80\x00", b"\xff\xfe", b"\xef\xbb\xbf", b"\xc3\xa9", b"\xc2\xa0",
    b"\xe2\x80\xae", b"\xf0\x9f\x99\x82", b"#!",
];

/// What was repeated may be repeated again, which would soon make gigabytes.
const LONGEST_INSERTION: usize = 64 << 10;

/// The seeds that `SEEDS=A..B` names, or else the `usual` ones.
pub fn seeds(usual: Range<u64>) -> Range<u64> {
    let Ok(seeds) = std::env::var("SEEDS") else { return usual };
    let (first, end) = seeds.split_once("..").expect("SEEDS is a range");
    first.parse().unwrap()..end.parse().unwrap()
}

/// Gives `is_accepted` a damaged copy of one of the `sound` inputs for each seed. It must not panic, and must both accept
/// some and refuse some, or else the damage misses what matters.
pub fn fuzz(usual: Range<u64>, sound: &[Vec<u8>], mut is_accepted: impl FnMut(&[u8], &mut Rng) -> bool) {
    let mut counts = [0; 2];
    for seed in seeds(usual) {
        let mut random = Rng::with_seed(seed);
        let mut input = sound[random.usize(..sound.len())].clone();
        for _ in 0..[1, 1, 1, 2, 3, 8][random.usize(..6)] {
            let other = if random.usize(..4) == 0 { &sound[random.usize(..sound.len())] } else { &input.clone() };
            damage(&mut input, other, &mut random);
        }
        match panic::catch_unwind(AssertUnwindSafe(|| is_accepted(&input, &mut random))) {
            Ok(is_accepted) => counts[usize::from(is_accepted)] += 1,
            Err(_) => panic!("SEEDS={seed}..{} fails, on:\n{}", seed + 1, input.escape_ascii()),
        }
    }
    let [refused, accepted] = counts;
    println!("{accepted} accepted, {refused} refused");
    assert!(refused + accepted < 100 || refused.min(accepted) > 0);
}

fn damage(input: &mut Vec<u8>, other: &[u8], random: &mut Rng) {
    let unit = random.usize(..4);
    let (place, borrowed) = (part(input, unit, random), &other[part(other, unit, random)]);
    let oddity = ODDITIES[random.usize(..ODDITIES.len())];
    match (random.usize(..16), input.get_mut(place.start)) {
        (0, Some(byte)) => *byte ^= 1 << random.usize(..8),
        (1, Some(byte)) => *byte = byte.wrapping_add([1, u8::MAX][random.usize(..2)]),
        (2, Some(byte)) => *byte = random.usize(..256) as u8,
        (3, _) => input.truncate(place.start),
        (4 | 5, _) => _ = input.drain(place),
        (6 | 7, _) => {
            let times = [1, 1, 2, 300][random.usize(..4)].min(LONGEST_INSERTION / borrowed.len().max(1));
            input.splice(place.start..place.start, borrowed.repeat(times));
        }
        (8 | 9, _) => _ = input.splice(place, oddity.iter().copied()),
        // This keeps the length, on which the rest of a binary format depends.
        (10 | 11, _) => input[place.start..].iter_mut().zip(borrowed).for_each(|(byte, new)| *byte = *new),
        _ => _ = input.splice(place, borrowed.iter().copied()),
    }
}

/// Some bytes: by `unit`, one, a run of digits, a word or a line.
fn part(bytes: &[u8], unit: usize, random: &mut Rng) -> Range<usize> {
    let belongs = |byte: &u8| match unit {
        1 => byte.is_ascii_digit(),
        2 => byte.is_ascii_alphanumeric() || b"$._".contains(byte),
        _ => *byte != b'\n',
    };
    let from = random.usize(..bytes.len() + 1);
    let Some(at) = bytes[from..].iter().position(belongs).map(|distance| from + distance).filter(|_| unit > 0) else {
        return from..bytes.len().min(from + 1);
    };
    let before = bytes[..at].iter().rev().take_while(|byte| belongs(byte)).count();
    at - before..at + bytes[at..].iter().take_while(|byte| belongs(byte)).count()
}
