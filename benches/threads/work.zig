//! `work sort THREADS`, `work matrix THREADS` or `work spawn COUNT`. It prints a checksum, and how long the parallel part took.

const std = @import("std");
const wasi = std.os.wasi;

// The usual one needs an allocator, which Zig lacks for threads on WASI.
pub const panic = std.debug.no_panic;

const numbers_count = 1 << 23;
var numbers: [numbers_count]u32 = undefined;
var merged: [numbers_count]u32 = undefined;

const order = 512;
const repeats = 32;
var left: [order][order]f64 = undefined;
var right: [order][order]f64 = undefined;
var product: [order][order]f64 = undefined;

var room: [2 << 20]u8 = undefined;
var stacks = std.heap.FixedBufferAllocator.init(&room);

var spawned = std.atomic.Value(u32).init(0);

fn sortPart(part: usize, parts: usize) void {
    std.sort.pdq(u32, numbers[numbers_count / parts * part ..][0 .. numbers_count / parts], {}, std.sort.asc(u32));
}

/// Merges the two sorted halves: part 0 takes the smaller half of the result from the front, and part 1 the greater from the back.
fn mergePart(part: usize, _: usize) void {
    const half = numbers_count / 2;
    var a: usize = if (part == 0) 0 else half - 1;
    var b: usize = a + half;
    for (0..half) |index| {
        const is_less = numbers[a] <= numbers[b];
        if (part == 0) {
            merged[index] = @min(numbers[a], numbers[b]);
            a += @intFromBool(is_less);
            b += @intFromBool(!is_less);
        } else {
            merged[numbers_count - 1 - index] = @max(numbers[a], numbers[b]);
            a -%= @intFromBool(!is_less);
            b -%= @intFromBool(is_less);
        }
    }
}

fn multiplyPart(part: usize, parts: usize) void {
    for (0..repeats) |_| for (order / parts * part..order / parts * (part + 1)) |row| {
        for (0..order) |inner| {
            const factor = left[row][inner];
            for (&product[row], &right[inner]) |*sum, other| sum.* += factor * other;
        }
    };
}

fn count(part: usize, _: usize) void {
    _ = spawned.fetchAdd(part, .seq_cst);
}

fn inParallel(parts: usize, comptime work: fn (usize, usize) void) !void {
    if (parts == 1) return work(0, 1);
    // `spawn` notes a thread's number after it has started, and `join` waits for ever if the thread has ended by then.
    const second = struct {
        var may_end = std.atomic.Value(bool).init(false);

        fn run() void {
            work(1, 2);
            while (!may_end.swap(false, .seq_cst)) _ = wasi.sched_yield();
        }
    };
    const thread = try std.Thread.spawn(.{ .allocator = stacks.allocator(), .stack_size = 1 << 20 }, second.run, .{});
    second.may_end.store(true, .seq_cst);
    work(0, 2);
    thread.join();
    stacks.reset();
}

fn now() u64 {
    var time: u64 = undefined;
    _ = wasi.clock_time_get(.MONOTONIC, 1, &time);
    return time;
}

pub fn main() void {
    run() catch wasi.proc_exit(1);
}

fn run() !void {
    var words: [8][*:0]u8 = undefined;
    var text: [512]u8 = undefined;
    _ = wasi.args_get(&words, &text);
    const job = std.mem.span(words[1]);
    const parts = try std.fmt.parseInt(usize, std.mem.span(words[2]), 10);
    var random = std.Random.DefaultPrng.init(1);
    var checksum: u64 = 0;
    var time = now();
    if (std.mem.eql(u8, job, "sort")) {
        for (&numbers) |*number| number.* = random.random().int(u32);
        time = now();
        try inParallel(parts, sortPart);
        if (parts == 2) try inParallel(parts, mergePart);
        time = now() - time;
        for (if (parts == 2) &merged else &numbers) |number| checksum = checksum *% 31 +% number;
    } else if (std.mem.eql(u8, job, "matrix")) {
        for (0..order) |row| for (0..order) |column| {
            left[row][column] = @floatFromInt(random.random().int(u4));
            right[row][column] = @floatFromInt(random.random().int(u4));
            product[row][column] = 0;
        };
        time = now();
        try inParallel(parts, multiplyPart);
        time = now() - time;
        for (&product) |*row| for (row) |sum| {
            checksum = checksum *% 31 +% @as(u64, @intFromFloat(sum));
        };
    } else {
        for (0..parts) |_| try inParallel(2, count);
        time = now() - time;
        checksum = spawned.load(.seq_cst);
    }
    const line = try std.fmt.bufPrint(&text, "{x} {d} ms\n", .{ checksum, time / std.time.ns_per_ms });
    var written: usize = undefined;
    _ = wasi.fd_write(1, &.{.{ .base = line.ptr, .len = line.len }}, 1, &written);
}
