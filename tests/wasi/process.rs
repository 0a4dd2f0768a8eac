//! Arguments, variables, clocks, waiting and random bytes.

use std::time::SystemTime;

use patchpoint::wasi::WasiCtxBuilder;

use crate::guest::*;

const REALTIME: u32 = 0;
const MONOTONIC: u32 = 1;
const MILLISECOND: u64 = 1_000_000;
const HOUR: u64 = 3_600_000 * MILLISECOND;

#[test]
fn arguments_and_variables() {
    let mut builder = WasiCtxBuilder::new();
    builder.arg("name").args(["", "é"]).env("A", "old").env("B", "x=y").env("A", "new");
    let mut guest = Guest::with(&mut builder);
    for (list, text, starts) in [("args", "name\0\0é\0", &[0, 5, 6][..]), ("environ", "B=x=y\0A=new\0", &[0, 6])] {
        guest.call(&format!("{list}_sizes_get"), &[&OUT, &(OUT + 4)]).unwrap();
        assert_eq!([guest.u32_at(OUT), guest.u32_at(OUT + 4)], [starts.len() as u32, text.len() as u32]);
        guest.call(&format!("{list}_get"), &[&OUT, &100u32]).unwrap();
        assert_eq!(guest.text(100, text.len() as u32), text);
        for (index, start) in (0..).zip(starts) {
            assert_eq!(guest.u32_at(OUT + 4 * index), 100 + start);
        }
    }
}

fn time(guest: &mut Guest, clock: u32) -> u64 {
    guest.call("clock_time_get", &[&clock, &0u64, &OUT]).unwrap();
    guest.u64_at(OUT)
}

#[test]
fn clocks() {
    let mut guest = Guest::new();
    let host_time = SystemTime::UNIX_EPOCH.elapsed().unwrap().as_nanos() as u64;
    assert!(time(&mut guest, REALTIME).abs_diff(host_time) < HOUR);
    for clock in 1..4u32 {
        assert_ne!(time(&mut guest, clock), 0);
        assert!(time(&mut guest, clock) <= time(&mut guest, clock));
        guest.call("clock_res_get", &[&clock, &OUT]).unwrap();
        assert_ne!(guest.u64_at(OUT), 0);
    }
    assert_eq!(guest.call("clock_time_get", &[&4u32, &0u64, &OUT]), Err(INVAL));
    assert_eq!(guest.call("clock_res_get", &[&4u32, &OUT]), Err(INVAL));
}

/// A subscription as six words, less the first, which is its user data.
type Subscription = [u64; 5];

fn after(nanoseconds: u64) -> Subscription {
    [0, MONOTONIC.into(), nanoseconds, 0, 0]
}

fn at(clock: u32, time: u64) -> Subscription {
    [0, clock.into(), time, 0, 1]
}

fn readable(fd: u32) -> Subscription {
    [1, fd.into(), 0, 0, 0]
}

/// The events, each as its subscription's index, its error and its count of bytes.
fn poll(guest: &mut Guest, subscriptions: &[Subscription]) -> Result<Vec<(u64, Errno, u64)>, Errno> {
    let words = (0u64..).zip(subscriptions).flat_map(|(index, rest)| [index].into_iter().chain(*rest));
    let address = guest.place(&words.flat_map(u64::to_le_bytes).collect::<Vec<_>>());
    guest.call("poll_oneoff", &[&address, &8u32, &(subscriptions.len() as u32), &OUT])?;
    let events = (0..guest.u32_at(OUT)).map(|index| 8 + 32 * index);
    Ok(events.map(|at| (guest.u64_at(at), guest.u32_at(at + 8) & 0xffff, guest.u64_at(at + 16))).collect())
}

#[test]
fn a_sleep_ends_with_its_first_deadline_and_not_before() {
    let mut guest = Guest::new();
    let start = time(&mut guest, MONOTONIC);
    assert_eq!(poll(&mut guest, &[after(u64::MAX), after(5 * MILLISECOND), after(HOUR)]), Ok(vec![(1, 0, 0)]));
    assert!(time(&mut guest, MONOTONIC) >= start + 5 * MILLISECOND);

    let deadline = time(&mut guest, MONOTONIC) + 5 * MILLISECOND;
    assert_eq!(poll(&mut guest, &[at(MONOTONIC, deadline)]), Ok(vec![(0, 0, 0)]));
    assert!(time(&mut guest, MONOTONIC) >= deadline);
    assert_eq!(poll(&mut guest, &[at(REALTIME, HOUR), after(0)]), Ok(vec![(0, 0, 0), (1, 0, 0)]));
}

#[test]
fn a_file_is_ready_at_once_and_so_is_a_mistake() {
    let mut guest = Guest::new();
    guest.create_on_host("file", "12345");
    let fd = guest.open("file", 0, READ).unwrap();
    guest.read(fd, 2).unwrap();
    assert_eq!(poll(&mut guest, &[after(HOUR), readable(fd)]), Ok(vec![(1, 0, 3)]));
    assert_eq!(poll(&mut guest, &[after(HOUR), readable(99), at(7, 0)]), Ok(vec![(1, BADF, 0), (2, INVAL, 0)]));
    assert_eq!(poll(&mut guest, &[]), Err(INVAL));
    assert_eq!(poll(&mut guest, &[[3, 0, 0, 0, 0]]), Err(INVAL));
}

#[test]
fn random_bytes_fill_the_buffer_and_no_more() {
    let mut guest = Guest::new();
    guest.call("random_get", &[&32u32, &60_000u32]).unwrap();
    let blocks: std::collections::HashSet<_> = guest.bytes(32, 60_000).chunks(32).collect();
    assert_eq!(blocks.len(), 60_000 / 32);
    assert_eq!([guest.bytes(0, 32), guest.bytes(60_032, 32)], [[0; 32]; 2]);
}

#[test]
fn a_program_may_yield_but_not_signal() {
    let mut guest = Guest::new();
    assert_eq!(guest.call("sched_yield", &[]), Ok(()));
    assert_eq!(guest.call("proc_raise", &[&0u32]), Err(NOTSUP));
}
