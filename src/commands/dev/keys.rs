//! What the user asks for on stdin: single keys on a terminal, and whole lines from a pipe.

use std::io::{BufRead, IsTerminal, Read};

use tokio::sync::mpsc::{Receiver, Sender, channel};

use crate::event::Reporter;
use crate::platform::SingleKeys;

/// A later one includes or overrides an earlier one.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Key {
    /// Do what is waiting, or what failed.
    Go,
    Rebuild,
    Quit,
}

pub struct Keys {
    typed: Receiver<Vec<u8>>,
    terminal: Option<SingleKeys>,
    confirms_quit: bool,
    /// The next key answers the question that `q` has raised.
    is_asking: bool,
    reporter: Reporter,
}

impl Keys {
    /// With `confirms_quit`, a `q` from a terminal needs a `y` after it. One from a pipe never does.
    pub fn listen(confirms_quit: bool, reporter: &Reporter) -> Self {
        let (sender, typed) = channel(8);
        let terminal = SingleKeys::enter();
        let is_terminal = std::io::stdin().is_terminal();
        if terminal.is_some() {
            std::thread::spawn(move || read_keys(&sender));
        } else if !is_terminal || cfg!(windows) {
            std::thread::spawn(move || read_lines(&sender));
        }
        Self {
            typed,
            terminal,
            confirms_quit: confirms_quit && is_terminal,
            is_asking: false,
            reporter: reporter.clone(),
        }
    }

    pub fn is_on_terminal(&self) -> bool {
        self.terminal.is_some()
    }

    /// It is cancel-safe, and never returns once stdin has ended.
    pub async fn next(&mut self) -> Key {
        while let Some(text) = self.typed.recv().await {
            if let Some(key) = self.key(&text) {
                return key;
            }
        }
        std::future::pending().await
    }

    fn key(&mut self, text: &[u8]) -> Option<Key> {
        let is_answer = std::mem::take(&mut self.is_asking);
        match text.trim_ascii() {
            b"y" | b"Y" if is_answer => return Some(Key::Quit),
            _ if is_answer => self.reporter.notice("Still running."),
            b"q" | b"Q" if self.confirms_quit => {
                self.is_asking = true;
                self.reporter.notice(
                    "Quit and delete what was deployed? Press y, or any other key to stay.",
                );
            }
            b"q" | b"Q" => return Some(Key::Quit),
            b"r" | b"R" => return Some(Key::Rebuild),
            b"" => return Some(Key::Go),
            _ => {}
        }
        None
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
