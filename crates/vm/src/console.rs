//! Turning a serial console's bytes into lines that are safe to show.

use std::io::{BufReader, PipeReader, Read};
use std::os::fd::AsFd;

use nix::poll::{PollFd, PollFlags, poll};
use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};

/// How the prompts of login and of a shell end. The second fits `Password: ` in either case.
const PROMPT_ENDINGS: [&str; 4] = ["login: ", "assword: ", "# ", "$ "];
/// How long the console must be silent for such an ending to count as a prompt.
const PROMPT_SILENCE_MS: u16 = 1000;
const ESCAPE: char = '\x1b';

/// The lines of `output`, read by a thread of their own. The channel closes when `output` does.
pub fn lines(output: PipeReader) -> UnboundedReceiver<String> {
    let (sender, receiver) = unbounded_channel();
    std::thread::spawn(move || {
        let mut output = BufReader::new(output);
        loop {
            let mut line = Vec::new();
            let result = read_line_or_prompt(&mut output, &mut line);
            // What came before the end of the output is sent too.
            let sent = sender.send(printable(&line));
            if result.is_err() || sent.is_err() {
                return;
            }
        }
    });
    receiver
}

/// Reads up to a line break, or up to a prompt, after which none would come until someone types.
/// It fails at the end of the output.
fn read_line_or_prompt(
    output: &mut BufReader<PipeReader>,
    line: &mut Vec<u8>,
) -> std::io::Result<()> {
    loop {
        let mut byte = [0];
        output.read_exact(&mut byte)?;
        line.extend(byte);
        if line.ends_with(b"\n") || (looks_like_prompt(line) && stays_silent(output)) {
            return Ok(());
        }
    }
}

fn looks_like_prompt(line: &[u8]) -> bool {
    PROMPT_ENDINGS.iter().any(|ending| line.ends_with(ending.as_bytes()))
}

/// Waits for more output, and tells whether none came.
fn stays_silent(output: &BufReader<PipeReader>) -> bool {
    let mut descriptors = [PollFd::new(output.get_ref().as_fd(), PollFlags::POLLIN)];
    output.buffer().is_empty() && poll(&mut descriptors, PROMPT_SILENCE_MS) == Ok(0)
}

/// A console line without the control sequences that would act on the user's terminal.
fn printable(line: &[u8]) -> String {
    let line = String::from_utf8_lossy(line);
    let mut pieces = line.split(ESCAPE);
    let mut text = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        // A control sequence runs from its escape character to the first letter.
        if let Some((_sequence, after)) = piece.split_once(|last: char| last.is_ascii_alphabetic())
        {
            text += after;
        }
    }
    text.retain(|character| character == '\t' || !character.is_control());
    text
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    #[test]
    fn console_lines_lose_their_control_sequences() {
        assert_eq!(printable(b"\x1bc\x1b[?7l\x1b[0;32m  OK \x1b[0mdone\r"), "  OK done");
    }

    #[test]
    fn a_prompt_and_the_last_output_arrive_without_a_line_break() {
        let (output, mut guest) = std::io::pipe().unwrap();
        let mut console = lines(output);
        guest.write_all(b"costs $ 5\nhost login: ").unwrap();
        assert_eq!(console.blocking_recv().unwrap(), "costs $ 5");
        assert_eq!(console.blocking_recv().unwrap(), "host login: ");

        guest.write_all(b"Power down").unwrap();
        drop(guest);
        assert_eq!(console.blocking_recv().unwrap(), "Power down");
        assert_eq!(console.blocking_recv(), None);
    }
}
