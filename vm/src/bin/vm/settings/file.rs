//! `--config`: a table for each group of settings.

use std::fs::File;
use std::io::Read;
use std::path::PathBuf;

use toml::{Table, Value};

use super::{Group, Setting};

/// No file of settings comes near this, and a device may have no end.
const LARGEST: u64 = 1 << 20;

pub fn read(path: PathBuf) -> Result<(PathBuf, Vec<Setting>), String> {
    let mut bytes = Vec::new();
    File::open(&path)
        .and_then(|file| file.take(LARGEST + 1).read_to_end(&mut bytes))
        .map_err(|error| error.to_string())?;
    if bytes.len() as u64 > LARGEST {
        return Err("it is larger than the limit of 1 MiB".into());
    }
    let tables: Table = patchpoint::text::decode(&bytes).parse().map_err(|error: toml::de::Error| printable(&error))?;
    let mut settings = Vec::new();
    for (name, table) in &tables {
        let group = Group::ALL.iter().find(|(own, _)| own == name).map(|&(_, group)| group);
        let Some((group, table)) = group.zip(table.as_table()) else {
            return Err(printable(&format_args!(
                "`{name}` is none of the tables wasm, wasi, optimize, codegen and debug"
            )));
        };
        for (key, value) in table {
            for value in value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice) {
                let setting = text(value).and_then(|value| Setting::new(group, key, Some(&value)));
                settings.push(setting.map_err(|error| printable(&format_args!("{name}.{key}: {error}")))?);
            }
        }
    }
    Ok((path, settings))
}

/// A value as the command line would have it.
fn text(value: &Value) -> Result<String, String> {
    const EXPECTED: &str = "expected a number, a string, `true` or `false`";
    let part = |table: &Table, name| table.get(name).map_or(Some(0), Value::as_integer).filter(|&part| part >= 0);
    Ok(match value {
        Value::String(text) => text.clone(),
        Value::Integer(number) => number.to_string(),
        Value::Float(number) => number.to_string(),
        Value::Boolean(is_on) => is_on.to_string(),
        // A time, as Rust writes one.
        Value::Table(time) if time.contains_key("secs") => {
            let (seconds, nanoseconds) = part(time, "secs").zip(part(time, "nanos")).ok_or(EXPECTED)?;
            (seconds as f64 + nanoseconds as f64 / 1e9).to_string()
        }
        _ => return Err(EXPECTED.into()),
    })
}

fn printable(message: &dyn std::fmt::Display) -> String {
    message.to_string().lines().map(|line| patchpoint::text::Printable(line).to_string()).collect::<Vec<_>>().join("\n")
}
