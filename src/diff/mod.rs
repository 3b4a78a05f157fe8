//! Compares objects with the cluster or with a git revision, and says what differs.
//!
//! A [`Comparison`] is cleaned and masked as it is made, so no format can print a secret.

mod comparison;
mod format;
mod mask;
mod noise;
mod pair;
mod revision;

pub use comparison::{Action, Comparison};
pub use format::Format;
pub use noise::without_noise;
pub use pair::pair;
pub use revision::Checkout;
