//! Files, schema versions, profiles and modules to one resolved [`Project`].

mod contexts;
mod copy_back;
pub mod de;
mod defaults;
mod document;
pub mod edit;
pub mod env_file;
pub mod fix;
#[cfg(test)]
pub mod fuzz;
mod git;
pub mod global;
mod load;
mod mode;
pub mod model;
mod patch;
mod print;
mod profiles;
mod project;
pub mod rules;
pub mod schema;
mod selection;
mod skaffold_defaults;
mod source;
mod summary;
mod support;
mod tree;
mod upgrade;
pub mod user_contexts;
mod validate;
mod version;
pub mod write;

pub use contexts::ContextPattern;
pub use git::{Refresh, RemoteCache};
pub use load::load;
pub use mode::Mode;
pub use profiles::BUILDERS;
pub use project::{Module, Project};
pub use selection::Selection;
pub use source::{Source, USUAL_NAMES};
pub use support::Stage;
pub use version::Version;
