//! A first config for the files in a folder.
//!
//! [`Found`] lists the files, and [`Survey`] renders each chart, kustomization and folder of
//! manifests into a [`Candidate`]. [`choose`] picks one set of those, and [`Dockerfiles`] pairs its
//! images. Where there are no manifests, [`generate`] writes some. Only [`Changes`] touches the disk.
//!
//! Paths are text, relative to the working directory, with `/` between their parts.

mod analysis;
mod artifact_flag;
mod candidate;
mod changes;
pub mod check;
mod choose;
pub mod config_text;
mod dockerfile;
mod found;
pub mod generate;
mod images;
mod names;
mod pairing;
pub mod paths;
mod placeholders;
mod plain;
mod survey;

pub use analysis::analysis;
pub use artifact_flag::from_flag;
pub use candidate::{Candidate, Form, State};
pub use changes::Changes;
pub use choose::{Choice, Reason, choose};
pub use found::{Found, Reach};
pub use names::{Purpose, label};
pub use pairing::{Dockerfiles, Pairing, dockerfile_of};
pub use survey::Survey;
