//! The program that `devloop dev --live` adds to an image. It needs no libc, so it runs in any.
//!
//! ```text
//! helper run COMMAND...          the entrypoint: runs the program, and restarts it on request
//! helper attach PORT GRACE_MS    takes updates on stdin, and reports on stdout
//! helper restart                 restarts the program once
//! helper list, helper scan       print the files of an image
//! ```

#![no_std]
#![no_main]

mod attach;
mod files;
mod path;
#[path = "../src/image/helper/protocol.rs"]
mod protocol;
mod runtime;
mod scan;
mod stage;
mod supervise;
mod sys;

use protocol::{Header, Kind};
use runtime::Words;
use sys::{Fd, Result};

/// Every user may write to it.
const WORK_FOLDER: &[u8] = b"/.devloop/run";
const SOCKET: &core::ffi::CStr = c"/.devloop/run/socket";

fn main(arguments: Words, environment: Words) -> Result<()> {
    let command = arguments.get(1).unwrap_or_default();
    // The file is setuid, so that files of any owner can be written. Nothing else may use that.
    sys::become_user(match command {
        b"attach" => sys::effective_user(),
        _ => sys::real_user(),
    })?;
    let number = |index| arguments.get(index).and_then(|it| path::number(it, 10));
    match command {
        b"run" => supervise::run(arguments.skip(2), environment),
        b"attach" => attach::run(number(2).unwrap_or(0), number(3).unwrap_or(0)),
        b"restart" => restart(),
        b"list" => scan::run(false),
        b"scan" => scan::run(true),
        _ => fail(&[b"this program is only for devloop to call"], 2),
    }
}

fn restart() -> Result<()> {
    let Some(supervisor) = connect() else {
        let cause = b"it was not started by the helper, or the root file system is read-only";
        fail(&[b"cannot restart the program: ", cause], 1)
    };
    supervisor.send(Header::of(Kind::Restart, 0))?;
    supervisor.receive().map(drop)
}

/// The container may have started only just now.
fn connect() -> Option<Fd> {
    (0..100).find_map(|_| sys::connect(SOCKET).inspect_err(|_| sys::sleep(20)).ok())
}

fn fail(parts: &[&[u8]], code: u64) -> ! {
    let mut line = path::Path::of(b"devloop helper: ");
    for part in parts.iter().chain([&&b"\n"[..]]) {
        let _ = line.append(part);
    }
    let _ = sys::STDERR.write_all(line.bytes());
    sys::exit(code)
}
