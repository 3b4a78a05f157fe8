//! Compares objects with the cluster or with a git revision, and says what differs.
//!
//! A [`Comparison`] is cleaned and masked as it is made, so no format can print a secret.

mod base;
mod comparison;
mod format;
mod mask;
mod noise;
mod pair;
mod revision;

pub use base::against_revision;
pub use comparison::{Action, Comparison};
pub use format::Format;
pub use mask::masked;
pub use noise::without_noise;
use pair::pair;
