//! Kubernetes objects as declared: what they are called and where they came from.

mod id;
mod object;
mod read;

pub use id::ObjectId;
pub use object::Object;
pub use read::{documents, objects_in, parse, read};
