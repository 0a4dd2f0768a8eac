//! `vm serve`: its options, and the server's life from listening to its last request.

mod requests;
mod reuse;

use std::convert::Infallible;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use clap::{Args, value_parser};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::server::graceful::GracefulShutdown;
use patchpoint::Engine;
use patchpoint::wasi::p2;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::net::{TcpListener, TcpSocket};
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::Semaphore;

use self::requests::{Handler, Server};
use self::reuse::ReuseOptions;
use crate::code::Code;
use crate::engine_options::EngineOptions;
use crate::failure::Failure;
use crate::host::{GrantOptions, Host};
use crate::input_file::InputFile;
use crate::output::Outputs;
use crate::settings::SettingOptions;
use crate::stats::Stats;
use crate::{cache, terminal};

/// The limits on one request, unless `-W` and `-S` give others.
const TIMEOUT: Duration = Duration::from_secs(30);
const MAX_STORE_SIZE: u64 = 1 << 30;
const MAX_RESOURCES: usize = 10_000;

/// The most bytes and headers in the head of a request, and the time that a connection has for sending one.
const LARGEST_HEAD: usize = 64 << 10;
const MOST_HEADERS: usize = 100;
const HEAD_TIMEOUT: Duration = Duration::from_secs(30);

/// A request that computes lets others run this often.
const TIME_SLICE: Duration = Duration::from_millis(10);

#[derive(Args)]
pub struct ServeOptions {
    /// Where to listen. The port 0 means any that is free
    #[arg(long, value_name = "HOST:PORT", default_value = "127.0.0.1:8080")]
    addr: String,

    /// Answer with 503 while so many requests are being handled
    #[arg(long, value_name = "N", default_value = "1000", value_parser = value_parser!(u32).range(1..=1_000_000))]
    max_concurrent_requests: u32,

    /// Accept an image from `vm compile -W timeout=1`. It is native code that no sandbox holds, so serve only one that you trust
    #[arg(long)]
    allow_precompiled: bool,

    #[command(flatten)]
    reuse: ReuseOptions,

    #[command(flatten)]
    grants: GrantOptions,

    #[command(flatten)]
    settings: SettingOptions,

    /// A component that exports wasi:http/incoming-handler or wasi:http/handler, as binary or text
    file: InputFile,

    #[command(flatten)]
    engine: EngineOptions,
}

pub fn run(options: ServeOptions) -> Result<(), Failure> {
    let inputs = [options.file.path()].into_iter().chain(options.settings.file().map(Some));
    let output = Outputs::beside(inputs).optional(&options.engine.stats)?;
    let mut settings = options.settings.settings();
    let timeout = *settings.timeout.get_or_insert(TIMEOUT);
    settings.max_store_size.get_or_insert(MAX_STORE_SIZE);
    settings.max_resources.get_or_insert(MAX_RESOURCES);
    settings.hidden_streams[0] = true;
    let mut config = settings.config();
    config.cache_directory(cache::directory().filter(|_| !options.engine.no_cache && !settings.no_cache));
    let (engine, file) = (options.engine.engine(config)?, &options.file);

    Stats::collect(output, |stats| {
        // SAFETY: by `--allow-precompiled`, the user vouches for the file.
        let code = if options.allow_precompiled { unsafe { file.code_or_image(&engine) } } else { file.code(&engine) }?;
        let Code::Component(component) = &code else {
            return Err(
                file.failure("this is a core module, and only a component of the world wasi:http/proxy or wasi:http/service can be served")
            );
        };
        stats.watch(None, &code);
        let handler =
            Host::link(component, &settings, p2::add_to_linker_async).and_then(|pre| Handler::new(pre, options.reuse));
        let handler = handler.map_err(|error| Failure::of_program(file, &error))?;
        options.grants.builder(&settings)?;

        let (most, places) =
            (options.max_concurrent_requests, Arc::new(Semaphore::new(options.max_concurrent_requests as usize)));
        let server =
            Server { engine: engine.clone(), handler, grants: options.grants, settings, timeout, places, most };
        let cannot = |error| Failure::input(format!("cannot serve at {}: {error}", options.addr));
        let runtime = tokio::runtime::Builder::new_multi_thread().enable_all().build().map_err(cannot)?;
        let served = keep_time(engine.clone()).and_then(|()| runtime.block_on(serve(&options.addr, Arc::new(server))));
        runtime.shutdown_background();
        code.save_to_cache();
        served.map_err(cannot)
    })
}

fn keep_time(engine: Engine) -> std::io::Result<()> {
    let tick = move || loop {
        std::thread::sleep(TIME_SLICE);
        engine.increment_epoch();
    };
    std::thread::Builder::new().name("time".into()).spawn(tick).map(drop)
}

async fn listen(address: &str, timeout: Duration) -> std::io::Result<TcpListener> {
    // The usual soft limit would not allow for as many connections as requests. Where it cannot be raised, it stands.
    let limit = getrlimit(Resource::Nofile);
    let _ = setrlimit(Resource::Nofile, Rlimit { current: limit.maximum, ..limit });
    let address: SocketAddr =
        tokio::net::lookup_host(address).await?.next().ok_or(std::io::ErrorKind::AddrNotAvailable)?;
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    socket.set_reuseaddr(true)?;
    // Each connection inherits these. One whose client stops reading ends after the timeout, and frees its response.
    socket.set_nodelay(true)?;
    #[cfg(target_os = "linux")]
    rustix::net::sockopt::set_tcp_user_timeout(
        &socket,
        timeout.max(HEAD_TIMEOUT).as_millis().min(i32::MAX as u128) as u32,
    )?;
    socket.bind(address)?;
    socket.listen(4096)
}

/// Ends after SIGTERM or SIGINT, once the requests in flight have, or at a second signal.
async fn serve(address: &str, server: Arc<Server>) -> std::io::Result<()> {
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    let mut stop = async || tokio::select! { _ = terminate.recv() => (), _ = interrupt.recv() => () };
    let (listener, connections, mut http) =
        (listen(address, server.timeout).await?, GracefulShutdown::new(), http1::Builder::new());
    http.timer(TokioTimer::new())
        .header_read_timeout(HEAD_TIMEOUT)
        .max_header_size(LARGEST_HEAD)
        .max_headers(MOST_HEADERS);
    terminal::complain(format_args!("Serving HTTP on http://{}/", listener.local_addr()?));
    loop {
        let accepted = tokio::select! { accepted = listener.accept() => accepted, () = stop() => break };
        let Ok((stream, _)) = accepted else {
            // Most likely there are no descriptors left, until a connection ends.
            tokio::time::sleep(TIME_SLICE).await;
            continue;
        };
        let server = server.clone();
        let service = service_fn(move |request| {
            let answer = server.clone().answer(request);
            async { Ok::<_, Infallible>(answer.await) }
        });
        tokio::spawn(connections.watch(http.serve_connection(TokioIo::new(stream), service)));
    }
    drop(listener);
    let finished = async {
        connections.shutdown().await;
        server.places.acquire_many(server.most).await
    };
    tokio::select! { _ = tokio::time::timeout(server.timeout.saturating_add(Duration::from_secs(1)), finished) => (), () = stop() => () }
    Ok(())
}
