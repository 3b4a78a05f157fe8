//! Reads keys from the terminal as they are pressed.

use std::sync::OnceLock;

use nix::libc;
use nix::sys::termios::{
    LocalFlags, SetArg, SpecialCharacterIndices, Termios, tcgetattr, tcsetattr,
};
use nix::unistd::{getpgrp, tcgetpgrp};

static ORIGINAL: OnceLock<libc::termios> = OnceLock::new();

/// While it lives, the terminal neither waits for Enter nor echoes. Ctrl-C works as before.
pub struct SingleKeys(());

impl SingleKeys {
    /// None unless stdin is a terminal that this process may read: the system stops a background
    /// job that tries.
    pub fn enter() -> Option<Self> {
        let mut settings = tcgetattr(std::io::stdin())
            .ok()
            .filter(|_| is_in_foreground())?;
        ORIGINAL.get_or_init(|| settings.clone().into());
        settings
            .local_flags
            .remove(LocalFlags::ICANON | LocalFlags::ECHO);
        settings.control_chars[SpecialCharacterIndices::VMIN as usize] = 1;
        settings.control_chars[SpecialCharacterIndices::VTIME as usize] = 0;
        tcsetattr(std::io::stdin(), SetArg::TCSANOW, &settings).ok()?;
        Some(Self(()))
    }

    /// For an exit that runs no destructors.
    pub fn restore() {
        if let Some(original) = ORIGINAL.get().filter(|_| is_in_foreground()) {
            let _ = tcsetattr(std::io::stdin(), SetArg::TCSANOW, &Termios::from(*original));
        }
    }
}

impl Drop for SingleKeys {
    fn drop(&mut self) {
        Self::restore();
    }
}

fn is_in_foreground() -> bool {
    tcgetpgrp(std::io::stdin()) == Ok(getpgrp())
}
