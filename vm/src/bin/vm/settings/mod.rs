//! `-W`, `-S`, `-O`, `-C`, `-D` and `--config`, spelled as Wasmtime spells them, since build tools already pass those.

mod file;
mod keys;
mod values;

use std::path::PathBuf;
use std::time::Duration;

use clap::Args;
use clap::builder::{PathBufValueParser, TypedValueParser};
pub use keys::Group;
use patchpoint::wasi::WasiCtxBuilder;
use patchpoint::{Config, StoreLimits, StoreLimitsBuilder};
pub use values::parse_time;

/// One `KEY[=VALUE]` that has been checked.
#[derive(Clone)]
pub struct Setting {
    group: Group,
    key: String,
    value: Option<String>,
}

impl Setting {
    fn new(group: Group, key: &str, value: Option<&str>) -> Result<Self, String> {
        Settings::default().set(group, key, value)?;
        Ok(Self { group, key: key.into(), value: value.map(Into::into) })
    }

    pub fn parse(group: Group, text: &str) -> Result<Self, String> {
        let (key, value) = text.split_once('=').map_or((text, None), |(key, value)| (key, Some(value)));
        Self::new(group, key, value)
    }

    fn parser(group: Group) -> impl Fn(&str) -> Result<Self, String> + Clone {
        move |text| Self::parse(group, text)
    }
}

#[derive(Args)]
pub struct SettingOptions {
    /// timeout=TIME, fuel=N, max-store-size=BYTES, max-memory-size=BYTES, max-wasm-stack=BYTES and other limits; unknown-imports-trap, nan-canonicalization, or a proposal's name with =n
    #[arg(short = 'W', long, value_name = "KEY[=VALUE]", value_delimiter = ',', value_parser = Setting::parser(Group::Wasm))]
    wasm: Vec<Setting>,

    /// inherit-env; inherit-stdin=n, and the same for stdout and stderr; cli=n for no WASI at all; max-threads=N, or threads=n. For a component: connect=HOST[:PORT], listen=ADDRESS[:PORT], http, inherit-network, allow-ip-name-lookup, cwd=DIR
    #[arg(short = 'S', long, value_name = "KEY[=VALUE]", value_delimiter = ',', value_parser = Setting::parser(Group::Wasi))]
    wasi: Vec<Setting>,

    /// cache=n or parallel-compilation=n. Wasmtime's other keys are accepted
    #[arg(short = 'C', long, value_name = "KEY[=VALUE]", value_delimiter = ',', value_parser = Setting::parser(Group::Codegen))]
    codegen: Vec<Setting>,

    /// Wasmtime's keys for debugging information, which are accepted
    #[arg(short = 'D', long, value_name = "KEY[=VALUE]", value_delimiter = ',', value_parser = Setting::parser(Group::Debug))]
    debug: Vec<Setting>,

    #[arg(short = 'R', long, hide = true, value_parser = Setting::parser(Group::Record))]
    record: Vec<Setting>,

    /// A TOML file with such keys, in the tables wasm, wasi, optimize, codegen and debug. The command line overrides it
    #[arg(long, value_name = "FILE", value_parser = PathBufValueParser::new().try_map(file::read))]
    config: Option<(PathBuf, Vec<Setting>)>,
}

impl SettingOptions {
    /// What they come to. Of two with one key, the later counts.
    pub fn settings(&self) -> Settings {
        let (mut settings, in_file) = (Settings::default(), self.config.iter().map(|(_, list)| list));
        for Setting { group, key, value } in in_file.chain([&self.wasm, &self.wasi, &self.codegen]).flatten() {
            settings.set(*group, key, value.as_deref()).expect("it has been checked");
        }
        settings
    }

    pub fn file(&self) -> Option<&std::path::Path> {
        self.config.as_ref().map(|(path, _)| path.as_path())
    }
}

type Switch = fn(&mut Config, bool) -> &mut Config;

/// What only a component can use: a part of the network, or a current directory.
type Grant = Box<dyn Fn(&mut WasiCtxBuilder) + Send + Sync>;

#[derive(Default)]
pub struct Settings {
    /// The engine's limits and switches, but for its proposals.
    config: Config,
    all_proposals: Option<bool>,
    proposals: Vec<(Switch, bool)>,
    /// `None` unless something needs a limiter.
    store_limits: Option<StoreLimitsBuilder>,
    pub max_wasm_stack: Option<usize>,
    pub max_store_size: Option<u64>,
    pub fuel: Option<u64>,
    pub timeout: Option<Duration>,
    pub unknown_imports_trap: bool,
    pub unknown_imports_default: bool,
    pub unknown_exports_allow: bool,
    pub no_cache: bool,
    pub no_wasi: bool,
    pub no_p3: bool,
    pub no_unstable_wasi: bool,
    no_shared_memory: bool,
    pub no_threads: bool,
    pub max_threads: Option<usize>,
    pub inherit_env: bool,
    pub inherit_network: bool,
    /// Of standard input, output and error.
    pub hidden_streams: [bool; 3],
    pub grants: Vec<Grant>,
    pub max_resources: Option<usize>,
    pub hostcall_fuel: Option<usize>,
}

impl Settings {
    pub fn config(&self) -> Config {
        let mut config = self.config.clone();
        config.lazy_validation(true).consume_fuel(self.fuel.is_some()).epoch_interruption(self.timeout.is_some());
        config.shared_memory(!self.no_shared_memory);
        if let Some(bytes) = self.max_store_size {
            config.max_store_size(bytes);
        }
        if let Some(bytes) = self.max_wasm_stack {
            config.max_wasm_stack(bytes);
        }
        // A proposal's own switch counts, wherever it stands.
        let all = self
            .all_proposals
            .into_iter()
            .flat_map(|on| Config::PROPOSALS.iter().map(move |&(_, switch)| (switch, on)));
        all.chain(self.proposals.iter().copied()).for_each(|(switch, on)| _ = switch(&mut config, on));
        config
    }

    pub fn store_limits(&self) -> Option<StoreLimits> {
        self.store_limits.clone().map(StoreLimitsBuilder::build)
    }
}
