//! Running a program to its end, or following its log while it runs.

use std::io::{BufRead, BufReader, Read};
use std::process::{Child, ChildStdout, Stdio};

use tinplate_rig::{ActionRun, Finished};

/// Runs an action to its end, whether it succeeds or fails.
pub fn finish(mut run: ActionRun) -> Finished {
    Finished::from(run.0.output())
}

/// A program that has been started. A test waits for a line of its log, and then changes the world
/// around it.
pub struct Running {
    child: Child,
    stdout: BufReader<ChildStdout>,
    /// What has been read from `stdout` so far.
    log: String,
}

impl Running {
    pub fn start(mut run: ActionRun) -> Self {
        let mut child = run.0.stdout(Stdio::piped()).spawn().unwrap();
        let stdout = BufReader::new(child.stdout.take().unwrap());
        Self { child, stdout, log: String::new() }
    }

    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    /// Waits for the next line that holds all of `words`, and returns it. Fails the test if the
    /// program ends first.
    #[track_caller]
    pub fn wait_for_line(&mut self, words: &[&str]) -> String {
        loop {
            let mut line = String::new();
            let length = self.stdout.read_line(&mut line).unwrap();
            assert!(length > 0, "the program ended with no line with {words:?}:\n{}", self.log);
            self.log += &line;
            if words.iter().all(|word| line.contains(word)) {
                return line;
            }
        }
    }

    /// Waits for the program to end. The result has its whole log.
    pub fn wait(mut self) -> Finished {
        self.stdout.read_to_string(&mut self.log).unwrap();
        let stderr_and_code = Finished::from(self.child.wait_with_output());
        Finished { code: stderr_and_code.code, log: self.log + &stderr_and_code.log }
    }

    /// Ends the program with SIGKILL.
    pub fn kill(mut self) {
        self.child.kill().unwrap();
        self.child.wait().unwrap();
    }
}
