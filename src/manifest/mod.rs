//! Kubernetes objects as declared: what they are called and where they came from.

mod id;
pub mod mask;
mod noise;
mod object;
mod read;
mod secrets;
mod trace;

pub use id::ObjectId;
pub use mask::masked;
pub use noise::without_noise;
pub use object::Object;
pub use read::{documents, objects_in, parse, read};
pub use secrets::{Secrets, is_secret_key};
pub use trace::{Step, Trace};
