//! Flags that several commands share.

pub mod api;
pub mod build;
mod choices;
pub mod cluster;
pub mod containers;
pub mod debug;
pub mod deploy;
pub mod first_config;
pub mod images;
pub mod observe;
pub mod output;
pub mod project;
pub mod render;
pub mod view;
