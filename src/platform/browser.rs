//! Opens an address in the user's browser.

use std::io;
use std::process::{Command, Stdio};

/// The usual program for that, with its arguments.
const OPENER: &[&str] = if cfg!(windows) {
    // `cmd /C start` would read the `&` in an address.
    &["rundll32", "url.dll,FileProtocolHandler"]
} else if cfg!(target_os = "macos") {
    &["open"]
} else {
    &["xdg-open"]
};

/// `$BROWSER` names another program. This blocks until the program ends, which may be when the
/// browser is closed.
pub fn open_in_browser(address: &str) -> io::Result<()> {
    let chosen = std::env::var_os("BROWSER").filter(|program| !program.is_empty());
    let (program, arguments) = match chosen {
        Some(program) => (program, &[][..]),
        None => (OPENER[0].into(), &OPENER[1..]),
    };
    let mut command = Command::new(&program);
    command.args(arguments).arg(address);
    command.stdin(Stdio::null());
    command.stdout(Stdio::null()).stderr(Stdio::null());
    // Ctrl-C in devloop's terminal must not close the browser.
    super::lead_process_group(&mut command);
    let cause = match command.status() {
        Ok(status) if status.success() => return Ok(()),
        Ok(status) => status.to_string(),
        Err(error) => error.to_string(),
    };
    Err(io::Error::other(format!("{}: {cause}", program.display())))
}
