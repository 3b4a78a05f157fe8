//! Everything that differs between operating systems.

#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod system;
#[cfg(unix)]
mod unix_children;
#[cfg(unix)]
mod unix_keys;

pub use system::*;
#[cfg(unix)]
pub use unix_children::{Keeper, run_in_foreground};
#[cfg(unix)]
pub use unix_keys::*;
