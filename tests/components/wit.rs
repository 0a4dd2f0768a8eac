//! Makes components of core modules, with WASI's WIT as its makers ship it.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use wit_component::{ComponentEncoder, StringEncoding};
use wit_parser::{Resolve, WorldId};

static WASI: LazyLock<[PathBuf; 2]> = LazyLock::new(|| {
    let output = Command::new(env!("CARGO"))
        .args(["metadata", "--format-version=1", "--offline", "--filter-platform=host-tuple"])
        .output()
        .unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let metadata: serde_json::Value = serde_json::from_slice(&output.stdout).unwrap();
    ["wasip2", "wasip3"].map(|name| {
        let package = metadata["packages"].as_array().unwrap().iter().find(|package| package["name"] == name).unwrap();
        Path::new(package["manifest_path"].as_str().unwrap()).with_file_name("wit")
    })
});

/// The one world of a package, which may use one version of WASI.
pub fn world(text: &str) -> (Resolve, WorldId) {
    let mut resolve = Resolve::default();
    resolve.push_path(&WASI[usize::from(text.contains("@0.3."))]).unwrap();
    let package = resolve.push_str("test.wit", text).unwrap();
    let world = resolve.select_world(&[package], None).unwrap();
    (resolve, world)
}

/// `module` is text, with the names that WIT's tools expect.
pub fn component((resolve, world): &(Resolve, WorldId), module: &str) -> Vec<u8> {
    let mut binary = patchpoint::text::assemble(module.as_bytes()).unwrap();
    wit_component::embed_component_metadata(&mut binary, resolve, *world, StringEncoding::UTF8, false).unwrap();
    ComponentEncoder::default().module(&binary).unwrap().encode().unwrap()
}

/// A program for preview 1, as a command.
pub fn adapted(binary: &[u8]) -> Vec<u8> {
    let adapter = wasi_preview1_component_adapter_provider::WASI_SNAPSHOT_PREVIEW1_COMMAND_ADAPTER;
    ComponentEncoder::default()
        .module(binary)
        .unwrap()
        .adapter("wasi_snapshot_preview1", adapter)
        .unwrap()
        .encode()
        .unwrap()
}
