//! `z3`, as a process. It is started when first needed, and ended whenever its answer is no longer wanted.

use std::io::{BufRead, BufReader, ErrorKind, Write};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

use hashbrown::HashMap;

use crate::domain::{Arithmetic, Domain, Model, Term, Terms};
use crate::{Error, Result};

/// How often a wait asks whether to go on.
const POLLING_PERIOD: Duration = Duration::from_millis(20);

/// When to give up.
#[derive(Clone, Copy)]
pub struct Limit<'l> {
    /// At this time.
    pub deadline: Instant,
    /// Or as soon as this says so.
    pub is_cancelled: &'l dyn Fn() -> bool,
}

impl Limit<'_> {
    /// After this long.
    pub fn after(time: Duration) -> Self {
        Self { deadline: Instant::now() + time, is_cancelled: &|| false }
    }

    /// The same, but after `time` at the latest.
    pub fn at_most(self, time: Duration) -> Self {
        Self { deadline: self.deadline.min(Instant::now() + time), ..self }
    }

    /// Whether it is time.
    pub fn is_reached(&self) -> bool {
        Instant::now() >= self.deadline || (self.is_cancelled)()
    }
}

/// Whether a term can be other than zero.
pub enum Answer {
    /// It cannot.
    Never,
    /// It is in this model.
    When(Model),
    /// The solver gave up, or ran out of time.
    Unknown,
}

/// The solver.
#[derive(Default)]
pub struct Solver {
    process: Option<Process>,
}

impl Solver {
    /// Fails, saying how to install `z3`, if there is none.
    pub fn require() -> Result<()> {
        Command::new("z3").arg("--version").output().map(drop).map_err(cannot_start)
    }

    /// Looks for a difference between two programs, which more often than not do the same multiplications.
    pub fn refute(&mut self, terms: &Terms, root: Term, limit: Limit) -> Result<Answer> {
        if terms.is_nonlinear(root) {
            let (script, _) = terms.script(root, Arithmetic::Opaque);
            if self.ask(&script, limit)?.as_deref() == Some("unsat") {
                return Ok(Answer::Never);
            }
        }
        self.solve(terms, root, limit)
    }

    /// Looks for variables that make `root` other than zero.
    pub fn solve(&mut self, terms: &Terms, root: Term, limit: Limit) -> Result<Answer> {
        if let Some(bits) = terms.known(root) {
            return Ok(if bits == 0 { Answer::Never } else { Answer::When(terms.evaluate(|_| 0)) });
        }
        let (script, variables) = terms.script(root, Arithmetic::Exact);
        match self.ask(&script, limit)?.as_deref() {
            Some("unsat") => return Ok(Answer::Never),
            Some("sat") => {}
            _ => return Ok(Answer::Unknown),
        }
        let Some(reply) = self.exchange(&format!("(get-value ({}))", variables.join(" ")), limit)? else {
            return Ok(Answer::Unknown);
        };
        let words: Vec<_> = reply.split(['(', ')', ' ']).filter(|word| !word.is_empty()).collect();
        let values: HashMap<_, _> =
            words.chunks_exact(2).filter_map(|pair| Some((pair[0], number(pair[1])?))).collect();
        let model = terms.evaluate(|variable| values.get(variable.name().as_str()).copied().unwrap_or(0));
        match model.value(root) {
            0 => Err(Error::new(format!("z3 gave a model that is none: {reply}"))),
            _ => Ok(Answer::When(model)),
        }
    }

    /// What the solver says of a script, if it does in time.
    fn ask(&mut self, script: &str, limit: Limit) -> Result<Option<String>> {
        // Its own limit ends it if this process is killed meanwhile.
        let time = limit.deadline.saturating_duration_since(Instant::now()).as_millis().min(1 << 30) + 1000;
        self.exchange(&format!("(pop)\n(push)\n(set-option :timeout {time})\n{script}"), limit)
    }

    fn exchange(&mut self, commands: &str, limit: Limit) -> Result<Option<String>> {
        const END: &str = "end of reply";
        let mut process = self.process.take().map_or_else(Process::start, Ok)?;
        let input = process.child.stdin.as_mut().expect("its input is a pipe");
        let sent = input.write_all(format!("{commands}\n(echo \"{END}\")\n").as_bytes());
        sent.map_err(|error| Error::new(format!("z3 does not listen: {error}")))?;
        let mut reply = Vec::new();
        loop {
            match process.lines.recv_timeout(POLLING_PERIOD) {
                Ok(line) if line.contains(END) => break,
                Ok(line) if line.starts_with("(error") => return Err(Error::new(format!("z3 says {line}"))),
                Ok(line) => reply.push(line),
                Err(RecvTimeoutError::Timeout) if limit.is_reached() => return Ok(None),
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => return Err(Error::new("z3 ended without an answer")),
            }
        }
        self.process = Some(process);
        Ok(Some(reply.join(" ")))
    }
}

fn number(word: &str) -> Option<u64> {
    let (digits, radix) = word.strip_prefix("#x").map(|rest| (rest, 16)).or(word.strip_prefix("#b").zip(Some(2)))?;
    u64::from_str_radix(digits, radix).ok()
}

fn cannot_start(error: std::io::Error) -> Error {
    Error::new(match error.kind() {
        ErrorKind::NotFound => "proofs need z3, which is not on the path: install it with `apt-get install z3`".into(),
        _ => format!("cannot start z3: {error}"),
    })
}

struct Process {
    child: Child,
    lines: Receiver<String>,
}

impl Process {
    fn start() -> Result<Self> {
        let mut command = Command::new("z3");
        let mut child =
            command.arg("-in").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().map_err(cannot_start)?;
        // Each question starts by dropping the last.
        child.stdin.as_mut().expect("its input is a pipe").write_all(b"(push)").map_err(cannot_start)?;
        let output = BufReader::new(child.stdout.take().expect("its output is a pipe"));
        let (sender, lines) = mpsc::channel();
        std::thread::spawn(move || output.lines().map_while(Result::ok).try_for_each(|line| sender.send(line)));
        Ok(Self { child, lines })
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
