//! The values of settings.

use std::time::Duration;

pub fn parse_switch(value: Option<&str>) -> Result<bool, String> {
    match value {
        None | Some("y" | "yes" | "true") => Ok(true),
        Some("n" | "no" | "false") => Ok(false),
        Some(_) => Err("expected y or n".into()),
    }
}

pub fn parse_number(text: &str) -> Option<u64> {
    let digits = text.replace('_', "");
    digits.strip_prefix("0x").map_or_else(|| digits.parse(), |digits| u64::from_str_radix(digits, 16)).ok()
}

/// A number of seconds, or of the unit that follows it.
pub fn parse_time(text: &str) -> Option<Duration> {
    const UNITS: [(&str, f64); 7] =
        [("", 1.0), ("s", 1.0), ("ms", 1e-3), ("us", 1e-6), ("ns", 1e-9), ("m", 60.0), ("h", 3600.0)];
    let (number, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
    let (_, seconds) = UNITS.iter().find(|(name, _)| *name == unit)?;
    Duration::try_from_secs_f64(number.parse::<f64>().ok()? * seconds).ok()
}
