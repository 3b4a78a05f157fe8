//! The only writer of output. It reads events on a thread of its own, so a stalled terminal or
//! pipe never holds up a deploy.

mod debugging;
mod excerpt;
pub mod json;
mod line;
mod live;
mod mute;
mod panel;
mod printer;
pub mod table;
pub mod view;
mod wording;

use std::io::{self, Write};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

pub use mute::Stage;
pub use panel::Panel;
use printer::Printer;

use crate::error::{Code, Error, Result};
use crate::event::{Event, Queue, Reporter, Status};
use crate::mutex::lock;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Format {
    /// Live progress on a terminal, and plain lines anywhere else.
    Auto,
    Plain,
    Json,
}

/// However fast lines come, the panel is drawn only this often.
const BETWEEN_FRAMES: Duration = Duration::from_millis(25);

/// A process has one stdout and one stderr, so it has one printer.
static OUTPUT: OnceLock<(Arc<Queue>, Mutex<Printer>)> = OnceLock::new();

/// Starts to print the events of the reporter that it returns. Call it once.
pub fn start(format: Format, timestamps: bool, warnings: bool) -> Reporter {
    let reporter = Reporter::default();
    let (status, queue) = reporter.subscribe();
    let printer = Printer::new(status, format, timestamps, warnings);
    let (queue, printer) = OUTPUT.get_or_init(|| (queue, Mutex::new(printer)));
    std::thread::spawn(|| {
        loop {
            let mut has_panel = false;
            queue.read(|events| {
                let mut printer = lock(printer);
                for event in events {
                    printer.print(event);
                }
                has_panel = printer.draw_panel();
            });
            if has_panel {
                std::thread::sleep(BETWEEN_FRAMES);
            }
        }
    });
    reporter
}

/// Prints the events so far and takes down the live lines, so that another writer may follow.
pub fn flush() {
    after_events(Printer::clear_progress);
}

/// Sends events to stderr from now on, for a command whose stdout is data.
pub fn reserve_stdout() {
    after_events(Printer::reserve_stdout);
}

/// Hides the output of these stages from people. JSON events stay whole.
pub fn mute(stages: impl IntoIterator<Item = Stage>) {
    with_printer(|printer| printer.mute(stages));
}

pub fn ring_after_deploys() {
    with_printer(Printer::ring_after_deploys);
}

/// Writes a command's result to stdout, exactly as given.
pub fn data(text: &str) -> Result<()> {
    flush();
    let mut stdout = io::stdout().lock();
    let written = stdout.write_all(text.as_bytes());
    match written.and_then(|()| stdout.flush()) {
        Ok(()) => Ok(()),
        // The reader, such as `head`, has all that it wants.
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => {
            Err(Error::of(Code::Exit(0), "the pipe is closed"))
        }
        Err(error) => Err(Error::new(format!("cannot write the output: {error}"))),
    }
}

/// Writes a question to stderr, and returns the next line of stdin. None if stdin has ended.
pub async fn ask(question: String) -> Option<io::Result<String>> {
    let answer = tokio::task::spawn_blocking(move || {
        flush();
        let _ = io::stderr().write_all(question.as_bytes());
        io::stdin().lines().next()
    });
    answer.await.ok().flatten()
}

/// The line that an event is printed as, if any, for readers that get no text of the user's files.
/// `status` is that before the event.
pub fn line_for(event: &Event, status: &Status, colour: bool) -> Option<String> {
    let formatter = line::Formatter {
        colour,
        shows_source: false,
        status,
    };
    formatter.text(event)
}

/// Whether what [`data`] writes may be coloured.
pub fn data_has_colour() -> bool {
    printer::stdout_has_colour()
}

fn after_events(act: fn(&mut Printer)) {
    if let Some((queue, _)) = OUTPUT.get() {
        queue.flush();
        with_printer(act);
    }
}

fn with_printer<T>(act: impl FnOnce(&mut Printer) -> T) -> Option<T> {
    let (_, printer) = OUTPUT.get()?;
    Some(act(&mut lock(printer)))
}
