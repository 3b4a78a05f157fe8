//! What the user asks for on stdin: single keys on a terminal, and whole lines from a pipe.

use std::convert::Infallible;
use std::io::{BufRead, IsTerminal, Read};

use futures::future::OptionFuture;
use tokio::sync::mpsc::{Receiver, Sender, channel};

use crate::api::{Handle, Page};
use crate::dev::Command;
use crate::error::Error;
use crate::event::{LogRange, Reporter};
use crate::platform::{SingleKeys, TerminalSignals, open_in_browser};
use crate::report::Panel;

const REPEATED_LINES: usize = 20;
const QUIT_QUESTION: &str = "Quit and delete what was deployed? Press y, or any other key to stay.";

/// Dropping it takes the panel down and gives the terminal back.
pub struct Keys<'a> {
    typed: Receiver<Vec<u8>>,
    panel: Option<Panel>,
    terminal: Option<SingleKeys>,
    confirms_quit: bool,
    /// The next key answers the question that `q` has raised.
    is_asking: bool,
    handle: &'a Handle,
    page: Option<&'a Page>,
    reporter: &'a Reporter,
}

impl<'a> Keys<'a> {
    /// With `confirms_quit`, a `q` from a terminal needs a `y` after it. One from a pipe never does.
    pub fn listen(
        confirms_quit: bool,
        handle: &'a Handle,
        page: Option<&'a Page>,
        reporter: &'a Reporter,
    ) -> Self {
        let (sender, typed) = channel(8);
        let terminal = SingleKeys::enter();
        let is_terminal = std::io::stdin().is_terminal();
        if terminal.is_some() {
            std::thread::spawn(move || read_keys(&sender));
        } else if !is_terminal || cfg!(windows) {
            std::thread::spawn(move || read_lines(&sender));
        }
        let panel = (terminal.as_ref()).and_then(|keys| Panel::open(keys, page.is_some()));
        if terminal.is_some() && panel.is_none() {
            reporter.notice("Press r to rebuild and redeploy, Enter to retry, q to quit.");
        }
        Self {
            typed,
            panel,
            terminal,
            confirms_quit: confirms_quit && is_terminal,
            is_asking: false,
            handle,
            page,
            reporter,
        }
    }

    /// Does what each key asks for. It does not return when stdin ends.
    pub async fn obey(mut self) -> Infallible {
        let mut signals = (self.terminal.as_ref()).and_then(|_| TerminalSignals::listen().ok());
        loop {
            tokio::select! {
                Some(text) = self.typed.recv() => {
                    if let Some(command) = self.press(text.trim_ascii()) {
                        self.handle.send_and_forget(command);
                    }
                }
                Some(()) = OptionFuture::from(signals.as_mut().map(TerminalSignals::next)) => {
                    self.panel.iter().for_each(Panel::redraw);
                }
                else => return std::future::pending().await,
            }
        }
    }

    fn press(&mut self, key: &[u8]) -> Option<Command> {
        let is_answer = std::mem::take(&mut self.is_asking);
        if let Some(panel) = &self.panel {
            panel.prompt(None);
        }
        match key {
            b"y" | b"Y" if is_answer => return Some(Command::Stop),
            _ if is_answer => self.reporter.notice("Still running."),
            b"q" | b"Q" if self.confirms_quit => {
                self.is_asking = true;
                self.prompt(QUIT_QUESTION);
            }
            b"q" | b"Q" => return Some(Command::Stop),
            b"r" | b"R" => return Some(Command::Rebuild(Vec::new())),
            b"" => return Some(Command::Go),
            b"o" if self.terminal.is_some() => self.open_page(),
            _ => return self.press_in_panel(self.panel.as_ref()?, key),
        }
        None
    }

    fn press_in_panel(&self, panel: &Panel, key: &[u8]) -> Option<Command> {
        let chosen = Vec::from_iter(panel.chosen());
        match key {
            b"j" | b"\x1b[B" | b"\x1bOB" => panel.choose(true),
            b"k" | b"\x1b[A" | b"\x1bOA" => panel.choose(false),
            b"\x1b" => panel.choose_all(),
            b"l" | b"b" | b"s" if chosen.is_empty() => {
                self.prompt("Choose a service first, with ↑ and ↓.");
            }
            b"l" => {
                if let Some(name) = panel.toggle_filter() {
                    self.repeat_log(&name);
                }
            }
            b"b" => return Some(Command::Rebuild(chosen)),
            b"s" => return Some(Command::Restart(chosen)),
            b"p" => {
                let mut services = self.handle.overview().services;
                services.retain(|it| chosen.is_empty() || chosen.contains(&it.name));
                let is_paused = services.iter().all(|it| it.paused);
                return Some(if is_paused {
                    Command::Resume(chosen)
                } else {
                    Command::Pause(chosen)
                });
            }
            _ => {}
        }
        None
    }

    /// A quiet service would otherwise show nothing.
    fn repeat_log(&self, name: &str) {
        let range = LogRange {
            before: Some(u64::MAX),
            limit: Some(REPEATED_LINES),
            ..LogRange::default()
        };
        let mut text = format!("The log of {name}:");
        let kept = self.handle.logs(&[name.into()], range, |_| true);
        for line in kept.map(|page| page.lines).unwrap_or_default() {
            text += &format!("\n[{name}] {}", line.text);
        }
        self.reporter.notice(text);
    }

    /// In the panel, a log cannot push the text out of sight.
    fn prompt(&self, text: &str) {
        match &self.panel {
            Some(panel) => panel.prompt(Some(text)),
            None => self.reporter.notice(text),
        }
    }

    fn open_page(&self) {
        let Some(page) = self.page else {
            return self.prompt("This dev serves no page.");
        };
        let chosen = self.panel.as_ref().and_then(Panel::chosen);
        let single_use = page.single_use_address(chosen.as_deref());
        let (address, reporter) = (page.address(), self.reporter.clone());
        std::thread::spawn(move || {
            if let Err(error) = single_use.and_then(|it| Ok(open_in_browser(&it)?)) {
                let error = Error::new(format!("cannot open a browser: {error}"));
                reporter.warn(error.hint(format!("open {address}")));
            }
        });
    }
}

fn read_keys(sender: &Sender<Vec<u8>>) {
    // One read is one key press, so the letters in an escape sequence or a paste mean nothing.
    while let Some(press) = SingleKeys::read() {
        if sender.blocking_send(press).is_err() {
            return;
        }
    }
}

fn read_lines(sender: &Sender<Vec<u8>>) {
    let mut line = Vec::new();
    while let Ok(1..) = std::io::stdin()
        .lock()
        .take(1024)
        .read_until(b'\n', &mut line)
    {
        if sender.blocking_send(std::mem::take(&mut line)).is_err() {
            return;
        }
    }
}
