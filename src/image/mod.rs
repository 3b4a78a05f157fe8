//! Image references, the names that they get in a registry, and the set of images that a deploy uses.

mod default_repo;
pub mod helper;
mod images;
mod layout;
mod reference;

pub use default_repo::DefaultRepo;
#[cfg(test)]
pub use images::BuildsFile;
pub use images::{GivenImage, Images, NodePlatforms};
pub use layout::{AutoSync, Layout, Placement};
pub use reference::Reference;
