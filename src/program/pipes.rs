//! Reads a program's stdout and stderr. A read that is dropped loses no line.

use std::io;
use std::pin::pin;
use std::time::Duration;

use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, BufReader};
use tokio::process::Child;

const MAX_LINE_BYTES: usize = 1 << 20;
/// Something that a program left in the background may hold its pipes open for ever, so after
/// the program's end a pause this long ends the reading.
const LAST_PAUSE: Duration = Duration::from_millis(50);

pub struct Pipes {
    stdout: Pipe,
    stderr: Pipe,
}

struct Pipe {
    reader: BufReader<Box<dyn AsyncRead + Send + Sync + Unpin>>,
    partial_line: Vec<u8>,
}

impl Pipes {
    pub fn of(child: &mut Child) -> Self {
        Self {
            stdout: Pipe::new(child.stdout.take().expect("stdout is piped")),
            stderr: Pipe::new(child.stderr.take().expect("stderr is piped")),
        }
    }

    /// All of stdout, and all of stderr.
    pub async fn read_to_end(&mut self) -> io::Result<(Vec<u8>, Vec<u8>)> {
        let mut stdout = Vec::new();
        let mut stderr = Vec::new();
        tokio::try_join!(
            self.stdout.reader.read_to_end(&mut stdout),
            self.stderr.reader.read_to_end(&mut stderr),
        )?;
        Ok((stdout, stderr))
    }

    /// Passes on each line until `end` is ready, and then those that are left in the pipes.
    pub async fn read_lines_until<T>(
        &mut self,
        end: impl Future<Output = T>,
        mut on_line: impl FnMut(String),
    ) -> T {
        let mut end = pin!(end);
        let outcome = loop {
            tokio::select! {
                Some(line) = self.next_line() => on_line(line),
                outcome = &mut end => break outcome,
            }
        };
        while let Ok(Some(line)) = tokio::time::timeout(LAST_PAUSE, self.next_line()).await {
            on_line(line);
        }
        outcome
    }

    async fn next_line(&mut self) -> Option<String> {
        tokio::select! {
            Some(line) = self.stdout.next_line() => Some(line),
            Some(line) = self.stderr.next_line() => Some(line),
            else => None,
        }
    }
}

impl Pipe {
    fn new(pipe: impl AsyncRead + Send + Sync + Unpin + 'static) -> Self {
        Self {
            reader: BufReader::new(Box::new(pipe)),
            partial_line: Vec::new(),
        }
    }

    async fn next_line(&mut self) -> Option<String> {
        let room = MAX_LINE_BYTES - self.partial_line.len();
        let mut reader = (&mut self.reader).take(room as u64);
        reader
            .read_until(b'\n', &mut self.partial_line)
            .await
            .ok()?;
        let line = std::mem::take(&mut self.partial_line);
        let text = String::from_utf8_lossy(&line);
        (!line.is_empty()).then(|| text.trim_end_matches(['\r', '\n']).to_owned())
    }
}
