//! Where an object came from, and each step that changed it.

mod trace;

pub use trace::{Step, Trace};
