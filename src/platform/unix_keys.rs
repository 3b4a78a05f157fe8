//! Reads keys from the terminal as they are pressed, unless another program has the terminal.

use std::os::fd::AsRawFd;
use std::sync::{Condvar, Mutex, MutexGuard, OnceLock, PoisonError};

use nix::errno::Errno;
use nix::fcntl::{OFlag, open};
use nix::libc;
use nix::sys::stat::Mode;
use nix::sys::termios::{
    FlushArg, LocalFlags, SetArg, SpecialCharacterIndices, Termios, tcflush, tcgetattr, tcsetattr,
};
use nix::unistd::{getpgrp, tcgetpgrp};

use crate::mutex::lock;

struct Terminal {
    /// Whether a [`SingleKeys`] is alive.
    wants_keys: bool,
    /// The settings to put back, while they are changed.
    original: Option<libc::termios>,
    loans: usize,
}

static TERMINAL: Mutex<Terminal> = Mutex::new(Terminal {
    wants_keys: false,
    original: None,
    loans: 0,
});
static LOAN_ENDED: Condvar = Condvar::new();
/// Set if there is a panel under the cursor. It draws the panel again.
static REDRAW_PANEL: OnceLock<Box<dyn Fn() + Send + Sync>> = OnceLock::new();

fn terminal() -> MutexGuard<'static, Terminal> {
    lock(&TERMINAL)
}

impl Terminal {
    /// Makes the terminal's settings fit the state.
    fn update_settings(&mut self) {
        let stdin = std::io::stdin();
        if !is_in_foreground() {
            return;
        }
        if !self.wants_keys || self.loans > 0 {
            if let Some(original) = self.original.take() {
                erase_panel();
                let _ = tcsetattr(&stdin, SetArg::TCSANOW, &Termios::from(original));
            }
        } else if let Ok(mut settings) = tcgetattr(&stdin) {
            self.original.get_or_insert_with(|| settings.clone().into());
            (settings.local_flags).remove(LocalFlags::ICANON | LocalFlags::ECHO);
            // Ctrl-C and Ctrl-Z would drop unwritten output, and leave half a panel.
            settings.local_flags.insert(LocalFlags::NOFLSH);
            settings.control_chars[SpecialCharacterIndices::VMIN as usize] = 1;
            settings.control_chars[SpecialCharacterIndices::VTIME as usize] = 0;
            let _ = tcsetattr(&stdin, SetArg::TCSANOW, &settings);
        }
    }
}

/// While it lives, the terminal neither waits for Enter nor echoes. Ctrl-C works as before.
pub struct SingleKeys(());

impl SingleKeys {
    /// None unless [`can_read_terminal`].
    pub fn enter() -> Option<Self> {
        can_read_terminal().then(|| {
            super::unix_signals::restore_on_crash();
            let mut terminal = terminal();
            terminal.wants_keys = true;
            terminal.update_settings();
            Self(())
        })
    }

    /// Whether keys are being read, and no other program has the terminal.
    pub fn has_terminal() -> bool {
        let terminal = terminal();
        terminal.wants_keys && terminal.loans == 0 && is_in_foreground()
    }

    /// From now on, what is below the cursor is erased whenever the terminal is given up.
    pub fn pin_panel(&self, redraw: impl Fn() + Send + Sync + 'static) {
        let _ = REDRAW_PANEL.set(Box::new(redraw));
    }

    /// For an exit that runs no destructors.
    pub fn restore() {
        let mut terminal = terminal();
        terminal.wants_keys = false;
        terminal.update_settings();
    }

    /// Blocks until a key is pressed, and returns its bytes. None once the terminal has closed, or
    /// keys are no longer wanted.
    pub fn read() -> Option<Vec<u8>> {
        loop {
            // A blocked `read` could not be called off, and would take a password's first letter.
            has_input(true)?;
            let waited = LOAN_ENDED.wait_while(terminal(), |terminal| terminal.loans > 0);
            let terminal = waited.unwrap_or_else(PoisonError::into_inner);
            if !terminal.wants_keys {
                return None;
            }
            if has_input(false)? {
                let mut press = [0; 64];
                let length = nix::unistd::read(std::io::stdin(), &mut press).ok()?;
                return (length > 0).then(|| press[..length].to_vec());
            }
        }
    }
}

impl Drop for SingleKeys {
    fn drop(&mut self) {
        Self::restore();
    }
}

/// While it lives, the terminal has its usual settings and no key is read.
pub struct TerminalLoan(());

impl TerminalLoan {
    pub fn begin() -> Self {
        let mut terminal = terminal();
        terminal.loans += 1;
        terminal.update_settings();
        Self(())
    }
}

impl Drop for TerminalLoan {
    fn drop(&mut self) {
        let mut terminal = terminal();
        terminal.loans -= 1;
        if terminal.loans == 0 && terminal.wants_keys && is_in_foreground() {
            // What the program left unread was meant for it.
            let _ = tcflush(std::io::stdin(), FlushArg::TCIFLUSH);
        }
        terminal.update_settings();
        LOAN_ENDED.notify_all();
        if let Some(redraw) = REDRAW_PANEL.get() {
            redraw();
        }
    }
}

pub(super) fn has_panel() -> bool {
    REDRAW_PANEL.get().is_some()
}

/// It takes no lock and never waits, so it suits a signal handler and a stalled terminal.
pub(super) fn erase_panel() {
    let flags = OFlag::O_WRONLY | OFlag::O_NONBLOCK | OFlag::O_CLOEXEC;
    if has_panel()
        && let Ok(screen) = open(c"/dev/tty", flags, Mode::empty())
    {
        let _ = nix::unistd::write(screen, b"\x1b[J");
    }
}

/// Whether stdin is a terminal that this process may read: the system stops a background job that tries.
pub fn can_read_terminal() -> bool {
    tcgetattr(std::io::stdin()).is_ok() && is_in_foreground()
}

pub(super) fn is_in_foreground() -> bool {
    tcgetpgrp(std::io::stdin()) == Ok(getpgrp())
}

/// Uses `select`, since `poll` does not work for every terminal on macOS. None on an error.
fn has_input(waits: bool) -> Option<bool> {
    let stdin = std::io::stdin().as_raw_fd();
    let mut at_once = libc::timeval {
        tv_sec: 0,
        tv_usec: 0,
    };
    let limit = if waits {
        std::ptr::null_mut()
    } else {
        &raw mut at_once
    };
    // SAFETY: an all-zero set is empty, stdin's number fits in it, and the other sets may be null.
    let ready = unsafe {
        let (mut set, none) = (std::mem::zeroed(), std::ptr::null_mut());
        libc::FD_SET(stdin, &raw mut set);
        libc::select(stdin + 1, &raw mut set, none, none, limit)
    };
    match Errno::result(ready) {
        Ok(count) => Some(count > 0),
        Err(Errno::EINTR) => Some(false),
        Err(_) => None,
    }
}
