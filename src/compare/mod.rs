//! Says how two versions of an object differ.
//!
//! A [`Comparison`] is cleaned and masked as it is made, so no format can print a secret.

mod comparison;
mod pair;

pub use comparison::{Action, Comparison};
pub use pair::pair;
