//! What devloop changes in declared objects. Each step takes an object and gives an object.

pub mod debug;
mod placement;
mod selector;
mod setters;
mod substitute;

pub use placement::Placement;
pub use selector::{Rule, Selector};
pub use setters::Setters;
pub use substitute::Substitutions;
