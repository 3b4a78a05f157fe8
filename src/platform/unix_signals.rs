//! Gives the terminal back when devloop is suspended or crashes.

use std::io;
use std::sync::OnceLock;
use std::time::Duration;

use nix::libc;
use nix::sys::signal::{SaFlags, SigAction, SigHandler, SigSet, Signal, raise, sigaction};
use nix::sys::termios::tcgetattr;
use tokio::signal::unix::{self, SignalKind, signal};

use super::unix_keys::{TerminalLoan, erase_panel, has_panel, is_in_foreground};

/// A shell sends no signal when it brings a running job to the foreground.
const BACKGROUND_CHECK: Duration = Duration::from_millis(200);

/// The terminal's first settings, where a signal handler can read them without a lock.
static ORIGINAL: OnceLock<libc::termios> = OnceLock::new();

/// Call it before the terminal's settings are changed.
pub(super) fn restore_on_crash() {
    let Ok(settings) = tcgetattr(io::stdin()) else {
        return;
    };
    if ORIGINAL.set(settings.into()).is_err() {
        return;
    }
    let print_panic = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        let _terminal = TerminalLoan::begin();
        print_panic(panic);
    }));
    let flags = SaFlags::SA_RESETHAND | SaFlags::SA_ONSTACK;
    let action = SigAction::new(SigHandler::Handler(restore_and_die), flags, SigSet::empty());
    // A stack overflow and a failed allocation end in an abort.
    for fatal in [Signal::SIGQUIT, Signal::SIGABRT] {
        // SAFETY: the handler makes only calls that are allowed in one.
        let _ = unsafe { sigaction(fatal, &action) };
    }
}

extern "C" fn restore_and_die(number: libc::c_int) {
    if is_in_foreground()
        && let Some(original) = ORIGINAL.get()
    {
        erase_panel();
        // SAFETY: the settings are valid, and never change.
        unsafe { libc::tcsetattr(libc::STDIN_FILENO, libc::TCSANOW, original) };
    }
    // SAFETY: it takes no pointer. The signal has its default action again.
    unsafe { libc::raise(number) };
}

/// Ctrl-Z, and changes of the terminal's size.
pub struct TerminalSignals {
    suspend: unix::Signal,
    resize: unix::Signal,
}

impl TerminalSignals {
    pub fn listen() -> io::Result<Self> {
        Ok(Self {
            suspend: signal(SignalKind::from_raw(libc::SIGTSTP))?,
            resize: signal(SignalKind::window_change())?,
        })
    }

    /// Returns after a resize, or once a suspended devloop is in the foreground again.
    pub async fn next(&mut self) {
        tokio::select! {
            _ = self.resize.recv() => {}
            _ = self.suspend.recv() => drop(tokio::task::spawn_blocking(suspend).await),
        }
    }
}

impl Drop for TerminalSignals {
    /// Tokio would keep its handler, and Ctrl-Z would do nothing during the cleanup.
    fn drop(&mut self) {
        let _ = suspend_by_default();
    }
}

/// Gives the handler that Ctrl-Z had.
fn suspend_by_default() -> nix::Result<SigAction> {
    let default = SigAction::new(SigHandler::SigDfl, SaFlags::empty(), SigSet::empty());
    // SAFETY: the default action runs no code.
    unsafe { sigaction(Signal::SIGTSTP, &default) }
}

fn suspend() {
    // This waits for a panel that is half drawn.
    let output = has_panel().then(|| io::stdout().lock());
    let _terminal = TerminalLoan::begin();
    drop(output);
    let Ok(handler) = suspend_by_default() else {
        return;
    };
    let _ = raise(Signal::SIGTSTP);
    while !is_in_foreground() {
        std::thread::sleep(BACKGROUND_CHECK);
    }
    // SAFETY: this is the handler that was there.
    let _ = unsafe { sigaction(Signal::SIGTSTP, &handler) };
}
