//! What the user asks for on stdin: single keys on a terminal, and whole lines from a pipe.

use std::io::{BufRead, IsTerminal, Read};

use tokio::sync::mpsc::{Receiver, Sender, channel};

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
    pressed: Receiver<Key>,
    terminal: Option<SingleKeys>,
}

impl Keys {
    pub fn listen() -> Self {
        let (sender, pressed) = channel(8);
        let terminal = SingleKeys::enter();
        if terminal.is_some() {
            std::thread::spawn(move || read_keys(&sender));
        } else if !std::io::stdin().is_terminal() || cfg!(windows) {
            std::thread::spawn(move || read_lines(&sender));
        }
        Self { pressed, terminal }
    }

    pub fn is_on_terminal(&self) -> bool {
        self.terminal.is_some()
    }

    /// Never ends once stdin has.
    pub async fn next(&mut self) -> Key {
        match self.pressed.recv().await {
            Some(key) => key,
            None => std::future::pending().await,
        }
    }
}

fn key(text: &[u8]) -> Option<Key> {
    match text.trim_ascii() {
        b"" => Some(Key::Go),
        b"r" | b"R" => Some(Key::Rebuild),
        b"q" | b"Q" => Some(Key::Quit),
        _ => None,
    }
}

fn read_keys(sender: &Sender<Key>) {
    // One read is one key press, so the letters in an escape sequence or a paste mean nothing.
    let mut press = [0; 64];
    while let Ok(length @ 1..) = std::io::stdin().read(&mut press) {
        if key(&press[..length]).is_some_and(|key| sender.blocking_send(key).is_err()) {
            return;
        }
    }
}

fn read_lines(sender: &Sender<Key>) {
    let mut line = Vec::new();
    while let Ok(1..) = std::io::stdin()
        .lock()
        .take(1024)
        .read_until(b'\n', &mut line)
    {
        if key(&std::mem::take(&mut line)).is_some_and(|key| sender.blocking_send(key).is_err()) {
            return;
        }
    }
}
