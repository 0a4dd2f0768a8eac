//! A `vm serve` on loopback, and a client for it.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::process::Child;
use std::thread::JoinHandle;

use patchpoint_tests::Vm;

pub struct Server {
    pub process: Child,
    pub address: SocketAddr,
    log: Option<JoinHandle<String>>,
}

pub fn command(options: &str) -> Vm {
    Vm::new(["serve", "--addr", "127.0.0.1:0"]).args(options.split_whitespace())
}

impl Server {
    pub fn start(component: &[u8], command: Vm) -> Self {
        let mut process = command.args(["-"]).spawn();
        process.stdin.take().unwrap().write_all(component).unwrap();
        let (mut log, mut line) = (BufReader::new(process.stderr.take().unwrap()), String::new());
        log.read_line(&mut line).unwrap();
        let address =
            line.trim().trim_start_matches("Serving HTTP on http://").trim_end_matches('/').parse().expect(&line);
        Self { process, address, log: Some(std::thread::spawn(|| std::io::read_to_string(log).unwrap())) }
    }

    pub fn send(&self, request: &str) -> TcpStream {
        let mut stream = TcpStream::connect(self.address).unwrap();
        stream.write_all(request.as_bytes()).unwrap();
        stream
    }

    pub fn begin(&self, path: &str) -> TcpStream {
        self.send(&format!("GET {path} HTTP/1.1\r\nhost: test\r\nconnection: close\r\n\r\n"))
    }

    pub fn get(&self, path: &str) -> String {
        std::io::read_to_string(self.begin(path)).unwrap()
    }

    pub fn status(&self, path: &str) -> String {
        self.get(path)[9..12].into()
    }

    /// A request whose body is still to come, once its answer has begun.
    pub fn converse(&self, path: &str) -> TcpStream {
        let mut stream = self.send(&format!(
            "POST {path} HTTP/1.1\r\nhost: test\r\nconnection: close\r\ntransfer-encoding: chunked\r\n\r\n"
        ));
        read_until(&mut stream, "hello 1\n\r\n");
        stream
    }

    pub fn signal(&self) {
        // SAFETY: it is our own child, which has not been waited for.
        unsafe { libc::kill(self.process.id() as i32, libc::SIGTERM) };
    }

    /// Waits for it to end well, and gives its log.
    pub fn finish(mut self) -> String {
        assert!(self.process.wait().unwrap().success());
        self.log.take().unwrap().join().unwrap()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.process.kill().and_then(|()| self.process.wait());
    }
}

pub fn read_until(stream: &mut impl Read, end: &str) {
    let (mut read, mut byte) = (Vec::new(), [0]);
    while !read.ends_with(end.as_bytes()) {
        stream.read_exact(&mut byte).unwrap();
        read.extend(byte);
    }
}

/// That of a whole answer. It comes in chunks if the handler's time slice happened to end before the body did.
pub fn body(answer: &str) -> String {
    let (head, body) = answer.split_once("\r\n\r\n").unwrap();
    match head.contains(&format!("content-length: {}\r\n", body.len())) {
        true => body.into(),
        false => body.strip_suffix("0\r\n\r\n").expect(answer).split("\r\n").skip(1).step_by(2).collect(),
    }
}
