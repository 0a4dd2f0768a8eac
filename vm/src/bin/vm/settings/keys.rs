//! What each key does. One that changes what a program can see or do takes effect, or is refused. One that only tunes
//! Wasmtime's insides is accepted.

use patchpoint::wasi::{Endpoint, WasiCtxBuilder};
use patchpoint::{Config, StoreLimitsBuilder};

use super::Settings;
use super::values::{parse_number, parse_switch, parse_time};

#[derive(Clone, Copy, PartialEq)]
pub enum Group {
    Wasm,
    Wasi,
    Optimize,
    Codegen,
    Debug,
    Record,
}

impl Group {
    /// With the names of their tables in a file.
    pub const ALL: [(&str, Self); 6] = [
        ("wasm", Self::Wasm),
        ("wasi", Self::Wasi),
        ("optimize", Self::Optimize),
        ("codegen", Self::Codegen),
        ("debug", Self::Debug),
        ("record", Self::Record),
    ];
}

/// The keys of a group, apart by spaces. One that ends in `-` stands for all that start so.
struct Keys {
    /// Those that [`Settings::set`] knows.
    effective: &'static str,
    accepted: &'static str,
    /// Switches for what we do not have, which may only be off.
    missing: &'static str,
    refused: &'static str,
}

fn keys(group: Group) -> Keys {
    let (effective, accepted, missing, refused) = match group {
        Group::Wasm => (
            "timeout fuel max-store-size max-memory-size max-heap-size max-table-elements max-total-table-elements max-wasm-stack \
             max-instances max-tables max-memories trap-on-grow-failure unknown-imports-trap unknown-imports-default \
             unknown-exports-allow nan-canonicalization gc-support shared-memory all-proposals component-model component-model-async",
            // A module that needs a proposal for components is refused by that name.
            "epoch-interruption async-stack-size async-stack-zeroing relaxed-simd-deterministic branch-hinting \
             concurrency-support component-model-",
            "wmemcheck shared-everything-threads stack-switching",
            "",
        ),
        Group::Wasi => (
            "inherit-env inherit-stdin inherit-stdout inherit-stderr cli common preview0 p3 threads max-threads cwd connect listen inherit-network \
             allow-ip-name-lookup tcp udp http max-resources hostcall-fuel",
            // A component that needs an unstable function is refused by that name.
            "preview2 cli-exit-with-code network-error-code http-outgoing-",
            "nn config keyvalue listenfd tls",
            "tcplisten nn-graph config-var keyvalue-in-memory-data max-random-size max-component-handles max-http-fields-size",
        ),
        Group::Optimize => (
            "",
            "opt-level regalloc-algorithm memory-may-move memory-reservation memory-reservation-for-growth memory-guard-size \
             memory-init-cow memory-guaranteed-dense-image-size guard-before-linear-memory table-lazy-init signals-based-traps \
             gc-zeal-alloc-counter gc-heap- pooling- static-memory- dynamic-memory-",
            "",
            "pooling-max-memory-size pooling-table-elements",
        ),
        Group::Codegen => (
            "cache parallel-compilation",
            "compiler collector cache-config native-unwind-info inlining metadata-for- cranelift-",
            "",
            "cranelift-enable_nan_canonicalization",
        ),
        Group::Debug => (
            "",
            "debug-info address-map logging log-to-files max-backtrace symbols inherit-stdin inherit-stdout inherit-stderr",
            "guest-debug",
            "coredump debugger arg",
        ),
        Group::Record => ("", "validation-metadata event-window-size", "", "path"),
    };
    Keys { effective, accepted, missing, refused }
}

impl Settings {
    pub(super) fn set(&mut self, group: Group, key: &str, value: Option<&str>) -> Result<(), String> {
        let number = |unit, example: u64| {
            value.and_then(parse_number).ok_or_else(|| format!("expected a number of {unit}, as in {key}={example}"))
        };
        let count = |unit| number(unit, 100).map(|count| usize::try_from(count).unwrap_or(usize::MAX));
        let (bytes, is_on) = (|| number("bytes", 64 << 20), || parse_switch(value));
        let endpoint = || value.unwrap_or_default().parse::<Endpoint>().map_err(|error| error.to_string());
        match (group, key) {
            (Group::Wasm, "max-wasm-stack") => {
                match value.and_then(parse_number).and_then(|bytes| bytes.try_into().ok()) {
                    Some(bytes @ 1..) => self.max_wasm_stack = Some(bytes),
                    _ => return Err("expected a number of bytes, as in max-wasm-stack=8388608".into()),
                }
            }
            (Group::Wasm, "max-memory-size") => _ = self.config.max_memory_size(bytes()?),
            (Group::Wasm, "max-heap-size") => _ = self.config.max_heap_size(bytes()?),
            (Group::Wasm, "max-store-size") => self.max_store_size = Some(bytes()?),
            (Group::Wasm, "max-table-elements") => _ = self.config.max_table_elements(number("elements", 100_000)?),
            (Group::Wasm, "max-total-table-elements") => {
                _ = self.config.max_total_table_elements(number("elements", 100_000)?)
            }
            (Group::Wasm, "max-instances") => self.limit(StoreLimitsBuilder::instances, count("instances")?),
            (Group::Wasm, "max-tables") => self.limit(StoreLimitsBuilder::tables, count("tables")?),
            (Group::Wasm, "max-memories") => self.limit(StoreLimitsBuilder::memories, count("memories")?),
            (Group::Wasm, "trap-on-grow-failure") => self.limit(StoreLimitsBuilder::trap_on_grow_failure, is_on()?),
            (Group::Wasm, "fuel") => self.fuel = Some(number("instructions", 1_000_000)?),
            (Group::Wasm, "timeout") => {
                self.timeout = Some(value.and_then(parse_time).ok_or("expected a time, such as 2, 1.5s or 300ms")?);
            }
            (Group::Wasm, "unknown-imports-trap") => self.unknown_imports_trap = is_on()?,
            (Group::Wasm, "unknown-imports-default") => self.unknown_imports_default = is_on()?,
            (Group::Wasm, "unknown-exports-allow") => self.unknown_exports_allow = is_on()?,
            (Group::Wasm, "nan-canonicalization") => _ = self.config.cranelift_nan_canonicalization(is_on()?),
            (Group::Wasm, "shared-memory") => self.no_shared_memory = !is_on()?,
            (Group::Wasm, "all-proposals") => self.all_proposals = Some(is_on()?),
            (Group::Wasm, "component-model") => _ = self.config.wasm_component_model(is_on()?),
            (Group::Wasm, "component-model-async") => _ = self.config.wasm_component_model_async(is_on()?),
            (Group::Wasm, "gc-support") => self.proposals.push((Config::gc_support, is_on()?)),
            (Group::Wasm, _) => match Config::PROPOSALS.iter().find(|(name, _)| *name == key) {
                Some(&(_, switch)) => self.proposals.push((switch, is_on()?)),
                None => return without_effect(group, key, value),
            },
            (Group::Wasi, "inherit-env") => self.inherit_env = is_on()?,
            (Group::Wasi, "inherit-stdin") => self.hidden_streams[0] = !is_on()?,
            (Group::Wasi, "inherit-stdout") => self.hidden_streams[1] = !is_on()?,
            (Group::Wasi, "inherit-stderr") => self.hidden_streams[2] = !is_on()?,
            (Group::Wasi, "p3") => self.no_p3 = !is_on()?,
            (Group::Wasi, "cli" | "common") => self.no_wasi = !is_on()?,
            (Group::Wasi, "preview0") => self.no_unstable_wasi = !is_on()?,
            (Group::Wasi, "threads") => self.no_threads = !is_on()?,
            (Group::Wasi, "max-threads") => self.max_threads = Some(count("threads")?),
            (Group::Wasi, "cwd") => {
                self.grant(WasiCtxBuilder::initial_cwd, value.ok_or("expected a directory, as in cwd=/")?.to_owned())
            }
            (Group::Wasi, "connect") => self.grant(WasiCtxBuilder::allow_connect, endpoint()?),
            (Group::Wasi, "listen") => {
                let address = Some(endpoint()?)
                    .filter(Endpoint::is_address)
                    .ok_or("expected an address, as in listen=127.0.0.1:8080")?;
                self.grant(WasiCtxBuilder::allow_listen, address);
            }
            (Group::Wasi, "inherit-network") => self.inherit_network = is_on()?,
            (Group::Wasi, "allow-ip-name-lookup") => self.grant(WasiCtxBuilder::allow_ip_name_lookup, is_on()?),
            (Group::Wasi, "tcp") => self.grant(WasiCtxBuilder::allow_tcp, is_on()?),
            (Group::Wasi, "udp") => self.grant(WasiCtxBuilder::allow_udp, is_on()?),
            (Group::Wasi, "http") => self.grant(WasiCtxBuilder::allow_http, is_on()?),
            (Group::Wasi, "max-resources") => self.max_resources = Some(count("resources")?),
            (Group::Wasi, "hostcall-fuel") => self.hostcall_fuel = Some(count("bytes")?),
            (Group::Codegen, "cache") => self.no_cache = !is_on()?,
            (Group::Codegen, "parallel-compilation") => _ = self.config.parallel_compilation(is_on()?),
            _ => return without_effect(group, key, value),
        }
        Ok(())
    }

    fn grant<T: Clone + Send + Sync + 'static>(
        &mut self,
        give: fn(&mut WasiCtxBuilder, T) -> &mut WasiCtxBuilder,
        value: T,
    ) {
        self.grants.push(Box::new(move |builder| _ = give(builder, value.clone())));
    }

    fn limit<T>(&mut self, set: fn(StoreLimitsBuilder, T) -> StoreLimitsBuilder, value: T) {
        self.store_limits = Some(set(self.store_limits.take().unwrap_or_default(), value));
    }
}

fn without_effect(group: Group, key: &str, value: Option<&str>) -> Result<(), String> {
    let Keys { effective, accepted, missing, refused } = keys(group);
    let has = |list: &str| list.split_whitespace().any(|own| own == key || own.ends_with('-') && key.starts_with(own));
    if has(refused) || has(missing) && parse_switch(value)? {
        let instead = match key {
            "pooling-max-memory-size" => ": use -W max-memory-size",
            "pooling-table-elements" => ": use -W max-table-elements",
            "cranelift-enable_nan_canonicalization" => ": use -W nan-canonicalization",
            _ => "",
        };
        return Err(format!("{key} is not supported{instead}"));
    }
    if has(accepted) || has(missing) {
        return Ok(());
    }
    let proposals = Config::PROPOSALS.iter().filter(|_| group == Group::Wasm).map(|&(name, _)| name);
    let own: Vec<_> = effective.split_whitespace().chain(proposals).collect();
    let others = [accepted, missing, refused].into_iter().flat_map(str::split_whitespace);
    let listed =
        if own.is_empty() { "there is no such key".into() } else { format!("the keys are {}", own.join(", ")) };
    Err(match crate::words::closest(key, own.iter().copied().chain(others)) {
        Some(meant) => format!("did you mean {meant}? {listed}"),
        None => listed,
    })
}
