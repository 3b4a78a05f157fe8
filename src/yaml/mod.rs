//! Text to a node tree that keeps positions and spelling, and back.
//!
//! kubectl, kustomize and Skaffold read the same text differently (`yes`, `0644`, repeated keys),
//! so scalars stay as written until a [`Dialect`] gives them a meaning.

mod comments;
mod emit;
mod folding;
#[cfg(test)]
pub mod fuzz;
mod node;
mod parse;
mod quoting;
mod resolve;
mod rewrite;
mod tags;

pub use comments::comment_columns;
pub use emit::emit;
pub use folding::refolded;
pub use node::{Entry, Map, Node, Scalar, Style, Value};
pub use parse::{MAX_DEPTH, parse, read};
pub use quoting::needs_quotes;
pub use resolve::{Dialect, is_string_when_plain, timestamp};
pub use rewrite::rewrite;
pub use tags::local_tags;
