//! Instances that handle several requests, one after another or at once. Each is one task of the executor, so it has one thread at a time.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use clap::{Args, value_parser};
use patchpoint::component::{Accessor, AccessorTask, InstancePre};
use patchpoint::wasi::p3::http::Service;
use patchpoint::{AsContext, AsContextMut, Result, Trap, format_err};
use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc, oneshot};
use tokio::time::timeout;

use super::requests::{Exchange, Server, failed, finish_tasks, unless_exited};
use crate::host::Host;
use crate::settings::parse_time;

#[derive(Args, Clone, Copy)]
pub struct ReuseOptions {
    /// Let an instance of a component for WASI 0.3 handle so many requests in all. They share its memory, its limits and its traps
    #[arg(long, value_name = "N", default_value = "1", value_parser = value_parser!(u32).range(1..))]
    max_instance_reuse_count: u32,

    /// Let it handle so many at once, and at least so many in all
    #[arg(long, value_name = "N", default_value = "1", value_parser = value_parser!(u32).range(1..=1_000_000))]
    max_instance_concurrent_reuse_count: u32,

    /// End such an instance when it has had no request for so long
    #[arg(long, value_name = "TIME", default_value = "1s", value_parser = |text: &str| parse_time(text).ok_or("expected a time such as 1s"))]
    idle_instance_timeout: Duration,
}

impl ReuseOptions {
    pub fn in_all(self) -> u32 {
        self.max_instance_reuse_count.max(self.max_instance_concurrent_reuse_count)
    }

    fn at_once(self) -> usize {
        self.max_instance_concurrent_reuse_count as usize
    }
}

pub struct Pool {
    pre: InstancePre<Host>,
    options: ReuseOptions,
    instances: Mutex<Vec<Shared>>,
}

/// The way to an instance.
struct Shared {
    jobs: mpsc::UnboundedSender<Job>,
    /// A permit for each request that it may have at once. It is closed when one has failed, which leaves its state unknown.
    room: Arc<Semaphore>,
    left: u32,
}

struct Job {
    exchange: Exchange,
    permit: OwnedSemaphorePermit,
    outcome: oneshot::Sender<Result<()>>,
}

impl Pool {
    pub fn new(pre: InstancePre<Host>, options: ReuseOptions) -> Self {
        Self { pre, options, instances: Mutex::default() }
    }

    pub async fn handle(&self, server: &Arc<Server>, exchange: Exchange) -> Result<()> {
        let ((outcome, receiver), start) = (oneshot::channel(), Instant::now());
        self.assign(server, exchange, outcome);
        receiver.await.unwrap_or_else(|_| match start.elapsed() < server.timeout {
            true => Err(format_err!("the instance that it shared has ended")),
            false => Err(Trap::Interrupt.into()),
        })
    }

    /// Gives it to the oldest instance that has room, or to a new one.
    fn assign(&self, server: &Arc<Server>, mut exchange: Exchange, mut outcome: oneshot::Sender<Result<()>>) {
        let mut instances = self.instances.lock().expect("nothing panics here");
        loop {
            instances.retain(|it| it.left > 0 && !it.room.is_closed() && !it.jobs.is_closed());
            let with_room = instances.iter_mut().find_map(|it| Some((it.room.clone().try_acquire_owned().ok()?, it)));
            let Some((permit, instance)) = with_room else {
                let ((jobs, receiver), room) =
                    (mpsc::unbounded_channel(), Arc::new(Semaphore::new(self.options.at_once())));
                let permit = room.clone().try_acquire_owned().expect("it is new");
                drop(jobs.send(Job { exchange, permit, outcome }));
                tokio::spawn(live(server.clone(), self.pre.clone(), self.options, receiver, room.clone()));
                return instances.extend(Some(Shared { jobs, room, left: self.options.in_all() - 1 }));
            };
            instance.left -= 1;
            match instance.jobs.send(Job { exchange, permit, outcome }) {
                Ok(()) => return instances.retain(|it| it.left > 0),
                Err(refused) => Job { exchange, outcome, .. } = refused.0,
            }
        }
    }
}

/// The life of one instance.
async fn live(
    server: Arc<Server>,
    pre: InstancePre<Host>,
    options: ReuseOptions,
    mut jobs: mpsc::UnboundedReceiver<Job>,
    room: Arc<Semaphore>,
) {
    let latest = Arc::new(Mutex::new(Instant::now()));
    let life = async {
        let mut store = server.store(latest.clone())?;
        let service = timeout(server.timeout, Service::instantiate_async(&mut store, &pre))
            .await
            .map_err(|_| Trap::Interrupt)??;
        let work = async |accessor: &Accessor<Host>| {
            let (in_progress, mut all_done) = mpsc::channel::<()>(1);
            loop {
                let job = match timeout(options.idle_instance_timeout.max(Duration::from_millis(1)), jobs.recv()).await
                {
                    Ok(Some(job)) => job,
                    Ok(None) => break,
                    Err(_) if room.is_closed() || room.available_permits() == options.at_once() => {
                        jobs.close();
                        continue;
                    }
                    Err(_) => continue,
                };
                *latest.lock().expect("nothing panics here") = Instant::now();
                server
                    .settings
                    .fuel
                    .map_or(Ok(()), |fuel| refuel(accessor, fuel, options.at_once() - room.available_permits()))?;
                accessor.spawn(Handling {
                    service,
                    job,
                    timeout: server.timeout,
                    _in_progress: in_progress.clone(),
                })?;
            }
            drop(in_progress);
            all_done.recv().await;
            // What it still does counts as one request.
            if let (false, Ok(_place)) = (room.is_closed(), server.places.try_acquire()) {
                timeout(server.timeout, finish_tasks(accessor)).await.map_err(|_| Trap::Interrupt)?;
            }
            Ok(())
        };
        store.run_concurrent(work).await?
    };
    if let Err(error) = unless_exited(life.await) {
        failed("an instance that requests shared", &error);
    }
}

/// Each request brings its fuel, up to that of all which are in progress.
fn refuel(accessor: &Accessor<Host>, fuel: u64, requests: usize) -> Result<()> {
    accessor.with(|mut store| {
        let total = store.as_context().get_fuel()?.saturating_add(fuel).min(fuel.saturating_mul(requests as u64));
        store.as_context_mut().set_fuel(total)
    })
}

struct Handling {
    service: Service,
    job: Job,
    timeout: Duration,
    _in_progress: mpsc::Sender<()>,
}

impl AccessorTask<Host> for Handling {
    async fn run(self, accessor: &Accessor<Host>) -> Result<()> {
        let Job { exchange: Exchange { request, answer, place: _place }, permit, outcome } = self.job;
        // A trap drops this before the outcome, so whoever hears of that is not sent to the same instance again.
        let mut room = CloseOnDrop(Some(permit));
        let handled =
            timeout(self.timeout, self.service.handle(accessor, request, |response| drop(answer.send(response)))).await;
        let handled = handled.unwrap_or_else(|_| Err(Trap::Interrupt.into()));
        room.0.take_if(|_| handled.is_ok());
        drop(room);
        drop(outcome.send(handled));
        Ok(())
    }
}

struct CloseOnDrop(Option<OwnedSemaphorePermit>);

impl Drop for CloseOnDrop {
    fn drop(&mut self) {
        self.0.iter().for_each(|permit| permit.semaphore().close());
    }
}
