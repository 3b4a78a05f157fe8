//! Files, schema versions, profiles and modules to one resolved [`Project`].

mod de;
mod defaults;
pub mod global;
mod load;
pub mod model;
mod project;
mod support;

pub use load::{Selection, load};
pub use project::{Module, Project};
pub use support::Stage;
